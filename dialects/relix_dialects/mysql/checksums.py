"""The translations by which MySQL and MariaDB hash rows."""

from __future__ import annotations

from functools import partial

from relix_dialects.mysql.casts_and_constants import cast_to
from relix_dialects.mysql.temporal import to_microseconds
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, number
from relix_dialects.translations.checksums import DIGEST_DIGITS, translate_checksums
from relix_dialects.types import Plain


def _parse_hex(digest: Expr, start: int) -> Expr:
    digits = function("SUBSTRING", digest, number(start), number(DIGEST_DIGITS))
    return cast(function("CONV", digits, number(16), number(10)), "SIGNED")


def _as_text(value: Expr) -> Expr:
    return cast_to(value, Plain.STRING)


def _microseconds(type_: Plain, value: Expr) -> Expr:
    return _as_text(to_microseconds(value, type_))


CHECKSUMS = translate_checksums(
    _parse_hex,
    {
        **dict.fromkeys((Plain.FLOAT, Plain.DATE, Plain.STRING, Plain.ANY), _as_text),
        **{each: partial(_microseconds, each) for each in (Plain.TIME, Plain.TIMESTAMP, Plain.DURATION)},
    },
)
