"""The translations by which Postgres hashes rows."""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, infix, number, string
from relix_dialects.translations.checksums import DIGEST_DIGITS, translate_checksums
from relix_dialects.types import Plain


def _parse_hex(digest: Expr, start: int) -> Expr:
    digits = function("SUBSTR", digest, number(start), number(DIGEST_DIGITS))
    return cast(cast(infix(exp.DPipe, string("x"), digits), f"BIT({4 * DIGEST_DIGITS})"), "BIGINT")


def _as_text(value: Expr) -> Expr:
    return cast(value, "TEXT")


def _microseconds(value: Expr) -> Expr:
    """A NUMERIC, unlike a BIGINT, holds an infinite time too."""
    seconds = exp.Extract(this=exp.Var(this="EPOCH"), expression=value)
    return _as_text(function("TRUNC", infix(exp.Mul, seconds, number(1_000_000))))


CHECKSUMS = translate_checksums(
    _parse_hex,
    {
        **dict.fromkeys((Plain.FLOAT, Plain.DATE, Plain.STRING, Plain.ANY), _as_text),
        **dict.fromkeys((Plain.TIME, Plain.TIMESTAMP, Plain.DURATION), _microseconds),
    },
)
