"""The translations by which MySQL and MariaDB hash rows."""

from __future__ import annotations

from datetime import datetime

from sqlglot import exp

from relix_dialects.checksums import DIGEST_DIGITS, translate_checksums
from relix_dialects.mysql.casts_and_constants import cast_to, constant
from relix_dialects.mysql.temporal import time_in_microseconds
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, number
from relix_dialects.types import Plain


def _parse_hex(digest: Expr, start: int) -> Expr:
    digits = function("SUBSTRING", digest, number(start), number(DIGEST_DIGITS))
    return cast(function("CONV", digits, number(16), number(10)), "SIGNED")


def _as_text(value: Expr) -> Expr:
    return cast_to(value, Plain.STRING)


def _timestamp(value: Expr) -> Expr:
    return _as_text(function("TIMESTAMPDIFF", exp.Var(this="MICROSECOND"), constant(datetime(1970, 1, 1)), value))


CHECKSUMS = translate_checksums(
    _parse_hex,
    {
        **dict.fromkeys((Plain.FLOAT, Plain.DATE, Plain.DURATION, Plain.STRING, Plain.ANY), _as_text),
        Plain.TIME: lambda value: _as_text(time_in_microseconds(value)),
        Plain.TIMESTAMP: _timestamp,
    },
)
