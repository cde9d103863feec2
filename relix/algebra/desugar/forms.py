"""Desugaring of CASE, CAST, IS DISTINCT FROM and USING, shared by the parser and the Python API."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from relix.algebra.node import node
from relix.algebra.relations import Binary, JoinKind
from relix.algebra.scalars import Call, Collate, Compare, Literal, Scalar, constant
from relix.algebra.types import (
    BINARY,
    BOOLEAN,
    DATE,
    NUMBER,
    SIZED_NUMBERS,
    STRING,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    ScalarType,
    read_sized_number,
)
from relix.errors import AnalysisError, Span
from relix_dialects.temporal_text import read_timestamptz, split_region
from relix_dialects.temporal_values import CalendarDuration

# A cast is a call whose second argument has the wanted type, so that its result is typed like any other.
# A third is a date's format, or a number's size.
CAST_SAMPLES: dict[ScalarType, Scalar] = {
    NUMBER: Literal(Decimal(0)),
    STRING: Literal(""),
    BOOLEAN: Literal(False),
    DATE: Literal(date(1970, 1, 1)),
    TIME: Literal(time()),
    TIMESTAMP: Literal(datetime(1970, 1, 1, tzinfo=UTC)),
    TIMESTAMPTZ: Call(("to_timestamptz",), (Literal("1970-01-01T00:00Z"),)),
    BINARY: Literal(b""),
}
CASTS = ("CAST", "TRY_CAST")

_STRPTIME = re.compile(r"(?:[^%]|%-?[dmHIMSj]|%[YybBaApfz%])*")
_DATE_LETTERS = re.compile(r"(?i)(?=.*y)(?=.*m)(?:yyyy|yy|m{1,4}|dd?|[^a-z%])+")


@node
class UsingJoin(Binary):
    """A join on the columns that both sides call `columns`. Binding turns it into ρ, a join and π."""

    kind: JoinKind
    columns: tuple[str, ...]
    # What picks a full join's key. It is here to be bound with the tree's other names.
    merge: Call = Call(("Coalesce",), (Literal(None), Literal(None)))


def switch(branches: Sequence[tuple[Scalar, Scalar]], otherwise: Scalar | None, span: Span | None = None) -> Call:
    """CASE WHEN … THEN … ELSE … END"""
    arguments = [part for branch in branches for part in branch] + ([otherwise] if otherwise else [])
    return Call(("Switch",), tuple(arguments), span=span)


def duration(length: timedelta | CalendarDuration, span: Span | None = None) -> Scalar:
    """A DURATION constant. One with months is a call, since Python would not compare it as the language does."""
    return constant(length).replace(span=span)


def timestamptz(text: str, span: Span | None = None) -> Scalar:
    """A TIMESTAMPTZ constant, which is a call for the same reason. Raises ValueError if the text spells none."""
    read_timestamptz(split_region(text)[0])
    return Call(("to_timestamptz",), (Literal(text, span=span),), span=span)


def distinct_from(left: Scalar, right: Scalar, negated: bool = False, span: Span | None = None) -> Compare:
    """IS [NOT] DISTINCT FROM"""
    return Compare(Call(("IsDistinct",), (left, right), span=span), "=", Literal(not negated), span=span)


def is_distinct_from(predicate: object) -> bool:
    match predicate:
        case Compare(Call(("IsDistinct",), (_, _)), "=", Literal(bool())):
            return True
    return False


def cast(value: Scalar, target: str, strict: bool, format: str | None, span: Span | None = None) -> Call:
    """CAST, or TRY_CAST if it is not `strict`."""
    if size := read_sized_number(target, span):
        if format is not None:
            raise AnalysisError(f"a cast to {target} takes no format", span)
        return Call((CASTS[not strict],), (value, CAST_SAMPLES[NUMBER], Literal(str(size).upper())), span=span)
    type_ = ScalarType.__members__.get(target.upper())
    if type_ is None or type_ not in CAST_SAMPLES:
        targets = ", ".join([*(each.name for each in CAST_SAMPLES), *SIZED_NUMBERS])
        raise AnalysisError(f"cannot cast to {target}", span, f"the types are {targets}")
    arguments = value, CAST_SAMPLES[type_]
    if format is None:
        return Call((CASTS[not strict],), arguments, span=span)
    check_format(format, type_, span)
    return Call((CASTS[not strict],), (*arguments, Literal(format)), span=span)


def check_format(format: object, target: object, span: Span | None = None) -> None:
    if target not in (DATE, TIME, TIMESTAMP):
        raise AnalysisError(f"a format reads a DATE, a TIME or a TIMESTAMP, not a {target}", span)
    if not isinstance(format, str) or not (_STRPTIME if "%" in format else _DATE_LETTERS).fullmatch(format):
        hint = 'write it like "%d/%m/%Y %H:%M", or for a date alone like "dd/mm/yyyy"'
        raise AnalysisError(f"{format!r} is not a format", span, hint)
    if target is not TIME and "%" in format and not re.search("%[Yy]", format):
        raise AnalysisError(f"the format '{format}' has no year", span)


def collate(value: Scalar, collation: str, span: Span | None = None) -> Collate:
    """`collation` is BINARY, NOCASE, or a locale such as `de` or `en-US`."""
    if collation.upper() in ("BINARY", "NOCASE"):
        return Collate(value, collation.upper(), span=span)
    if not re.fullmatch("[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,4})?", collation):
        raise AnalysisError(f"{collation} is no collation", span, "write BINARY, NOCASE or a locale such as 'en-US'")
    return Collate(value, f"'{collation}'", span=span)
