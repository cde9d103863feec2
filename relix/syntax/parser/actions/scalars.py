"""The nodes of values and predicates. Each function is named for a grammar rule, and gets its span and its parts."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from relix.algebra import scalars as s
from relix.algebra.desugar import forms
from relix.algebra.desugar.predicates import check_expansion_size
from relix.algebra.operators.subqueries import Quantified, ScalarSubquery
from relix.algebra.scalars import Scalar
from relix.algebra.types import SIZED_NUMBERS, ScalarType
from relix.algebra.values import parse_value
from relix.errors import AnalysisError, ParseError, Span
from relix.syntax.foreign_names import advise_on_call
from relix.syntax.lexer.keywords import LITERAL_TYPES, RESERVED
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.actions.temporal import build_extract, with_unit_as_text
from relix_dialects.temporal_text import read_calendar_duration
from relix_dialects.temporal_values import Infinity

T = TypeVar("T")

_MAX_EXPONENT = 999


def sequence(span: Span, *parts: T) -> tuple[T, ...]:
    return parts


def present(span: Span) -> bool:
    return True


def absent(span: Span) -> bool:
    return False


def unlimited(span: Span) -> None:
    return None


def operator(span: Span, token: Token) -> Token:
    return token


def name(span: Span, token: Token) -> str:
    return token.value


def unreserved(span: Span, token: Token) -> str:
    if token.keyword in RESERVED:
        raise token.error(f"'{token.value}' is a reserved word", f"write `{token.value}`, in backticks")
    return token.value


def integer(span: Span, token: Token) -> int:
    if not token.value.isdigit():
        raise token.error(f"expected a whole number, but found {token.value}")
    if Decimal(token.value) >= 2**63:
        raise token.error("this number is too large: it must be below 2⁶³")
    return int(Decimal(token.value))


def number(span: Span, token: Token) -> s.Literal:
    exponent = token.value.lower().partition("e")[2]
    if exponent and Decimal(exponent).copy_abs() > _MAX_EXPONENT:
        raise token.error(f"this number's exponent is out of range: the limit is {_MAX_EXPONENT}")
    return s.Literal(Decimal(token.value), token.value, span=span)


def string(span: Span, token: Token) -> Scalar:
    return s.Literal(token.value, span=span)


def true(span: Span) -> Scalar:
    return s.Literal(True, span=span)


def false(span: Span) -> Scalar:
    return s.Literal(False, span=span)


def null(span: Span) -> Scalar:
    return s.Literal(None, span=span)


def typed_literal(span: Span, word: Token, text: Token) -> Scalar:
    type_ = ScalarType[LITERAL_TYPES[word.keyword]]
    if type_ in (ScalarType.DATE, ScalarType.TIMESTAMP) and text.value in map(str, Infinity):
        return s.Call((f"to_{type_}",), (s.Literal(text.value, span=span),), span=span)
    if type_ is ScalarType.TIMESTAMPTZ:
        return timestamptz_literal(span, text)
    try:
        if type_ is ScalarType.DURATION:
            return forms.duration(read_calendar_duration(text.value), span)
        return s.Literal(parse_value(type_, text.value), span=span)
    except ValueError as reason:
        raise ParseError(f"'{text.value}' is not a valid {type_.name}: {reason}", span) from None


def timestamptz_literal(span: Span, text: Token) -> Scalar:
    try:
        return forms.timestamptz(text.value, span)
    except ValueError as reason:
        raise ParseError(f"'{text.value}' is not a valid TIMESTAMPTZ: {reason}", span) from None


def parameter(span: Span, token: Token) -> Scalar:
    return s.Parameter(token.value, span=span)


def ref(span: Span, parts: tuple[str, ...]) -> s.Ref:
    return s.Ref(parts, span=span)


def call(span: Span, parts: tuple[str, ...], arguments: tuple[Scalar, ...]) -> Scalar:
    match arguments:
        case (s.InArray(sought, text, False),) if ".".join(parts).upper() == "POSITION":
            return s.Call(("STRPOS",), (text, sought), span=span)
    return s.Call(parts, with_unit_as_text(parts, arguments), span=span)


def call_from(span: Span, parts: tuple[str, ...], value: Scalar, start: Scalar, length: Scalar | None) -> Scalar:
    if ".".join(parts).upper() == "EXTRACT" and length is None:
        return build_extract(span, value, start)
    if ".".join(parts).upper() not in ("SUBSTRING", "SUBSTR"):
        raise ParseError(f"{'.'.join(parts)} takes its arguments with commas between them", span)
    return s.Call(parts, (value, start, length) if length else (value, start), span=span)


def call_for(span: Span, parts: tuple[str, ...], value: Scalar, length: Scalar) -> Scalar:
    return call_from(span, parts, value, s.Literal(Decimal(1)), length)


class TypeName(NamedTuple):
    word: Token
    text: str  # with its size


def type_name(span: Span, word: Token, *size: Token) -> TypeName:
    if size and word.keyword not in SIZED_NUMBERS:
        raise ParseError(f"{word.value} takes no size", span, "only DECIMAL(p, s) has one")
    return TypeName(word, word.value + f"({', '.join(each.value for each in size)})" * bool(size))


def cast(span: Span, parts: tuple[str, ...], value: Scalar, target: TypeName, format: Token | None) -> Scalar:
    called = ".".join(parts).upper()
    if called not in forms.CASTS:
        raise ParseError(f"only CAST and TRY_CAST take AS, not {'.'.join(parts)}", span)
    try:
        return forms.cast(value, target.text, called == "CAST", format.value if format else None, span)
    except AnalysisError as error:
        raise ParseError(error.message, span, error.hint) from None


def cast_with_zone(span: Span, parts: tuple[str, ...], value: Scalar, target: TypeName) -> Scalar:
    if target.word.keyword != "TIMESTAMP":
        raise target.word.error("only a TIMESTAMP can be WITH TIME ZONE")
    return cast(span, parts, value, target._replace(text="TIMESTAMPTZ"), None)


def collate(span: Span, value: Scalar, collation: Token) -> Scalar:
    if collation.kind != "string" and collation.keyword not in ("BINARY", "NOCASE"):
        raise collation.error(f"{collation.value} is no collation", "write BINARY, NOCASE or a locale such as 'en-US'")
    try:
        return forms.collate(value, collation.value, span)
    except AnalysisError as error:
        raise ParseError(error.message, span, error.hint) from None


def case(span: Span, subject: Scalar | None, *rest: Any) -> Scalar:
    *branches, otherwise = rest
    check_expansion_size([subject] if subject else [], len(branches), span)
    tested = [
        (s.Compare(subject, "=", when, span=when.span) if subject else test(span, when), v) for when, v in branches
    ]
    return forms.switch(tested, otherwise, span)


def array(span: Span, elements: tuple[Scalar, ...]) -> Scalar:
    return s.ArrayValue(elements, span=span)


def struct_entry(span: Span, field: str, value: Scalar | None) -> tuple[str, Scalar]:
    return field, value or s.Ref((field,), span=span)


def struct(span: Span, *entries: tuple[str, Scalar]) -> Scalar:
    return s.StructValue(tuple(field for field, _ in entries), tuple(value for _, value in entries), span=span)


def negate(span: Span, operand: Scalar) -> Scalar:
    return s.Negate(operand, span=span)


def arithmetic(span: Span, left: Scalar, sign: Token, right: Scalar) -> Scalar:
    return s.Arithmetic(left, sign.kind, right, span=span)


def concatenation(span: Span, left: Scalar, right: Scalar) -> Scalar:
    return s.Arithmetic(left, "+", right, span=span)


def remainder(span: Span, left: Scalar, right: Scalar) -> Scalar:
    return s.Call(("Mod",), (left, right), span=span)


def compare(span: Span, left: Scalar, sign: Token, right: Scalar) -> Scalar:
    bare_null = isinstance(right, s.Literal) and right.value is None and right.span and right.span.end == span.end
    if bare_null and sign.kind in ("=", "≠"):
        return s.IsNull(left, sign.kind == "≠", span=span)
    return s.Compare(left, sign.kind, right, span=span)


def is_null(span: Span, operand: Scalar, negated: bool | None) -> Scalar:
    return s.IsNull(operand, bool(negated), span=span)


def distinct_from(span: Span, left: Scalar, negated: bool | None, right: Scalar) -> Scalar:
    return forms.distinct_from(left, right, bool(negated), span)


def in_set(span: Span, operand: Scalar, negated: bool, members: tuple[Scalar, ...]) -> Scalar:
    return s.In(operand, members, negated, span=span)


def in_array(span: Span, operand: Scalar, negated: bool, elements: Scalar) -> Scalar:
    # In a second pair of brackets, a subquery is a value: the array in its only row.
    if isinstance(elements, ScalarSubquery) and elements.span and elements.span.end == span.end:
        return Quantified(elements.relation, operand, "≠" if negated else "=", negated, span=span)
    return s.InArray(operand, elements, negated, span=span)


def like(span: Span, operand: Scalar, negated: bool | None, pattern: Scalar, escape: Token | None) -> Scalar:
    if escape and len(escape.value) != 1:
        raise ParseError("ESCAPE takes one character", span)
    return s.Like(operand, pattern, bool(negated), escape.value if escape else None, span=span)


def ilike(span: Span, operand: Scalar, negated: bool | None, pattern: Scalar, escape: Token | None) -> Scalar:
    return like(span, forms.collate(operand, "NOCASE", span), negated, pattern, escape)


def in_nothing(span: Span, operand: Scalar, negated: bool) -> Scalar:
    return s.In(operand, (), negated, span=span)


def element(span: Span, elements: Scalar, position: Scalar) -> Scalar:
    return s.Call(("ELEMENT",), (elements, position), span=span)


def test(span: Span, scalar: Scalar) -> Scalar:
    if not isinstance(scalar, s.Predicate):
        raise ParseError("expected a test, but found a value", scalar.span, _advise_on_value(scalar))
    return scalar


def _advise_on_value(scalar: Scalar) -> str:
    if isinstance(scalar, s.Ref | s.Call) and scalar.parts[0].upper() == "EXISTS":
        return "a subquery is more than a name: EXISTS (δ (S))"
    if isinstance(scalar, s.Call) and (advice := advise_on_call(scalar.parts[-1])):
        return advice
    return "compare it, as in `flag = true`" + "; columns are chosen with PROJECT (π)" * isinstance(scalar, s.Ref)


def not_(span: Span, operand: Scalar) -> Scalar:
    return s.Not(test(span, operand), span=span)


def conjunction(span: Span, *terms: Scalar) -> Scalar:
    return s.And(tuple(test(span, term) for term in terms), span=span)


def disjunction(span: Span, *terms: Scalar) -> Scalar:
    return s.Or(tuple(test(span, term) for term in terms), span=span)
