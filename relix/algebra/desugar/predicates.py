"""Desugaring of predicates, such as BETWEEN, into plain comparisons, shared by the parser and the Python API."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.desugar.forms import distinct_from
from relix.algebra.node import Node, derive_cached
from relix.algebra.scalars import (
    ALWAYS,
    NEVER,
    And,
    Call,
    Collate,
    Compare,
    IsNull,
    Literal,
    Not,
    Or,
    Predicate,
    Scalar,
)
from relix.errors import ParseError, Span

# A short form writes its operand out again, so forms inside one another would double at every step.
_MAX_NODES = 50_000


def check_expansion_size(operands: Sequence[Scalar], times: int, span: Span | None) -> None:
    if (times - 1) * sum(_size(each) - 1 for each in operands) > _MAX_NODES:
        message = f"written out for each of its comparisons, this has more than {_MAX_NODES:,} parts"
        raise ParseError(message, span, "compute what is compared once, in a π below")


def _size(root: Node) -> int:
    return derive_cached(root, "_written_size", lambda part: 1 + sum(map(_size, part.children)))


def between(operand: Scalar, low: Scalar, high: Scalar, negated: bool = False, span: Span | None = None) -> Scalar:
    check_expansion_size([operand], 2, span)
    # A collation on either bound holds for both.
    collated = next((each for each in (operand, low, high) if isinstance(each, Collate)), None)
    if collated and collated is not operand:
        operand = collated.replace(operand=operand)
    if negated:
        return Or((Compare(operand, "<", low, span=span), Compare(operand, ">", high, span=span)), span=span)
    return And((Compare(operand, "≥", low, span=span), Compare(operand, "≤", high, span=span)), span=span)


def matches(text: Scalar, pattern: Scalar, ignore_case: bool, negated: bool, span: Span | None = None) -> Scalar:
    flags = (Literal("i"),) if ignore_case else ()
    found = Compare(Call(("REGEXP_LIKE",), (text, pattern, *flags), span=span), "=", Literal(True), span=span)
    return Not(found, span=span) if negated else found


def is_truth(operand: Scalar, truth: bool | None, negated: bool, span: Span | None = None) -> Scalar:
    """IS [NOT] TRUE, FALSE or, for None, UNKNOWN."""
    if truth is not None:
        return distinct_from(operand, Literal(truth), not negated, span)
    # The comparison refuses what is no BOOLEAN.
    is_boolean = isinstance(operand, Predicate) or operand == Literal(None)
    return IsNull(operand if is_boolean else Compare(operand, "=", Literal(True), span=span), negated, span=span)


def any_or_all(predicates: Sequence[Scalar], every: bool, span: Span | None = None) -> Scalar:
    if len(predicates) > 1:
        return (And if every else Or)(tuple(predicates), span=span)
    return predicates[0] if predicates else ALWAYS if every else NEVER


def compare_rows(left: Sequence[Scalar], operator: str, right: Sequence[Scalar], span: Span | None = None) -> Scalar:
    """Compares two rows of one width lexicographically."""
    equal = [Compare(a, "=", b, span=span) for a, b in zip(left, right, strict=True)]
    if operator in ("=", "≠"):
        same = And(tuple(equal), span=span)
        return same if operator == "=" else Not(same, span=span)
    check_expansion_size([*left, *right], 2, span)
    strict = "<" if operator in ("<", "≤") else ">"
    predicate: Scalar = Compare(left[-1], operator, right[-1], span=span)
    for tie in reversed(equal[:-1]):
        predicate = Or((tie.replace(operator=strict), And((tie, predicate), span=span)), span=span)
    return predicate
