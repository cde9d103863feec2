"""The nodes of the predicates that SQL users know, and of subqueries. Each function is named for a grammar rule."""

from __future__ import annotations

from relix.algebra import scalars as s
from relix.algebra.desugar import predicates
from relix.algebra.operators.subqueries import Exists, Quantified, ScalarSubquery
from relix.algebra.relations import Rel
from relix.algebra.scalars import Scalar
from relix.errors import ParseError, Span
from relix.syntax.lexer.tokens import MAX_NESTING, Token
from relix.syntax.parser.actions.scalars import compare

_Row = tuple[Scalar, ...]
_TRUTHS = {"TRUE": True, "FALSE": False, "UNKNOWN": None}


def between(span: Span, operand: Scalar, negated: bool | None, low: Scalar, high: Scalar) -> Scalar:
    return predicates.between(operand, low, high, bool(negated), span)


def matches(span: Span, operand: Scalar, negated: bool | None, pattern: Scalar) -> Scalar:
    return predicates.matches(operand, pattern, False, bool(negated), span)


def matches_by_sign(span: Span, operand: Scalar, sign: Token, pattern: Scalar) -> Scalar:
    return predicates.matches(operand, pattern, "*" in sign.kind, "!" in sign.kind, span)


def is_truth(span: Span, operand: Scalar, negated: bool | None, truth: Token) -> Scalar:
    return predicates.is_truth(operand, _TRUTHS[truth.keyword], bool(negated), span)


def comparison_is_truth(
    span: Span, left: Scalar, sign: Token, right: Scalar, negated: bool | None, truth: Token
) -> Scalar:
    compared = compare(sign.source.span(span.start, (right.span or span).end), left, sign, right)
    return is_truth(span, compared, negated, truth)


def quantified_list(span: Span, operand: Scalar, sign: Token, every: bool, members: _Row) -> Scalar:
    predicates.check_expansion_size([operand], len(members), span)
    return predicates.any_or_all([s.Compare(operand, sign.kind, each, span=span) for each in members], every, span)


def rows_compared(span: Span, left: _Row, sign: Token, right: _Row) -> Scalar:
    # Each value of an ordered row nests the rest two levels deeper.
    if sign.kind not in ("=", "≠") and len(left) > (widest := MAX_NESTING // 5):
        raise ParseError(f"rows of at most {widest} values can be compared with {sign.kind}", span)
    return predicates.compare_rows(left, sign.kind, _check_width(right, left, span), span)


def row_in_set(span: Span, row: _Row, negated: bool, *members: _Row) -> Scalar:
    predicates.check_expansion_size(row, len(members), span)
    equal = [predicates.compare_rows(row, "=", _check_width(each, row, span), span) for each in members]
    found = predicates.any_or_all(equal, False, span)
    return s.Not(found, span=span) if negated else found


def _check_width(row: _Row, other: _Row, span: Span) -> _Row:
    if len(row) != len(other):
        raise ParseError(f"a row of {len(other)} values cannot be compared with one of {len(row)}", span)
    return row


def only_value(span: Span, relation: Rel) -> Scalar:
    return ScalarSubquery(relation, span=span)


def exists(span: Span, relation: Rel) -> Scalar:
    return Exists(relation, span=span)


def quantified(span: Span, operand: Scalar, sign: Token, every: bool, relation: Rel) -> Scalar:
    return Quantified(relation, operand, sign.kind, every, span=span)
