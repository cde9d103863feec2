"""The nodes of temporal syntax: INTERVAL, EXTRACT, AT TIME ZONE and a bare unit."""

from __future__ import annotations

from decimal import Decimal

from relix.algebra import scalars as s
from relix.algebra.desugar import forms
from relix.algebra.intervals import AMOUNT, FIELDS, INTERVAL_UNITS, read_interval, takes_bare_unit
from relix.algebra.scalars import Scalar
from relix.errors import ParseError, Span, did_you_mean
from relix.syntax.lexer.tokens import Token

_BEFORE_UNIT = ("number", "string")


def starts_interval(after: list[Token]) -> bool:
    """Whether the word INTERVAL is a keyword before these tokens. In `interval - 2` it is a column."""
    if after[0].kind == "-":
        return len(after) > 2 and after[1].kind == "number" and is_interval_unit(after[1], after[2])
    return after[0].kind in _BEFORE_UNIT


def is_interval_unit(before: Token, word: Token) -> bool:
    """Whether a word gives the amount before it its unit. After `'2 days'`, D is the right input of a join."""
    is_amount = before.kind == "number" or (before.kind == "string" and AMOUNT.fullmatch(before.value))
    return bool(is_amount) and word.keyword.lower() in INTERVAL_UNITS


def interval(span: Span, amount: Token | Decimal, unit: Token | None = None) -> Scalar:
    text = format(amount, "f") if isinstance(amount, Decimal) else amount.value
    text += f" {unit.value}" if unit else ""
    try:
        return forms.duration(read_interval(text), span)
    except ValueError as reason:
        raise ParseError(f"'{text}' is not a valid INTERVAL: {reason}", span) from None


def at_time_zone(span: Span, moment: Scalar, zone: Scalar) -> Scalar:
    return s.Call(("TIMEZONE",), (zone, moment), span=span)


def build_extract(span: Span, field: Scalar, value: Scalar) -> Scalar:
    """EXTRACT(field FROM value)"""
    word = _bare_word(field) or ""
    if word.upper() not in FIELDS:
        message = f"EXTRACT has no field '{word}'" if word else "EXTRACT needs the bare name of a field"
        raise ParseError(message, field.span, did_you_mean(word, FIELDS) or f"the fields are {', '.join(FIELDS)}")
    return s.Call((word.upper(),), (value,), span=span)


def with_unit_as_text(parts: tuple[str, ...], arguments: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
    """A call's arguments, with the `day` of `DATEDIFF(day, a, b)` made a string."""
    word = _bare_word(arguments[0]) if arguments else None
    if word and takes_bare_unit(parts, len(arguments), word):
        return s.Literal(word, span=arguments[0].span), *arguments[1:]
    return arguments


def _bare_word(scalar: Scalar) -> str | None:
    """The name in a reference, unless it has a dot or backticks."""
    if not isinstance(scalar, s.Ref) or scalar.span is None:
        return None
    return scalar.parts[0] if scalar.span.end - scalar.span.start == len(scalar.parts[0]) else None
