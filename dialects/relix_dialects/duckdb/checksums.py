"""The translations by which DuckDB hashes rows."""

from __future__ import annotations

from relix_dialects.portable import Expr
from relix_dialects.sql import cast
from relix_dialects.templates import fill
from relix_dialects.translations.checksums import DIGEST_DIGITS, translate_checksums
from relix_dialects.types import Plain


def _parse_hex(digest: Expr, start: int) -> Expr:
    return fill("CAST('0x' || substr($x, $start, $digits) AS BIGINT)", x=digest, start=start, digits=DIGEST_DIGITS)


def _double(value: Expr) -> Expr:
    """The servers print a whole number without a point."""
    return fill(r"regexp_replace(CAST($x AS VARCHAR), '\.0$', '')", x=value)


def _microseconds(value: Expr) -> Expr:
    return fill("CAST(epoch_us($x) AS VARCHAR)", x=value)


def _timestamp(value: Expr) -> Expr:
    """Postgres spells the infinite ones so."""
    template = "CASE WHEN isfinite($a) THEN $count ELSE replace(CAST($b AS VARCHAR), 'inf', 'Inf') END"
    return fill(template, a=value.copy(), b=value.copy(), count=_microseconds(value))


CHECKSUMS = translate_checksums(
    _parse_hex,
    {
        Plain.FLOAT: _double,
        Plain.DATE: lambda value: cast(value, "VARCHAR"),
        Plain.TIMESTAMP: _timestamp,
        **dict.fromkeys((Plain.TIME, Plain.DURATION), _microseconds),
    },
)
