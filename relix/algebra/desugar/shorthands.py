"""Short forms whose meaning depends on a heading or on a parameter's value. Binding puts plain nodes in their place."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.node import Node, node, postorder
from relix.algebra.operators.aggregates import KeySets, build_aggregate
from relix.algebra.relations import AggregateItem, Item, Rel, Unary, clause_children
from relix.algebra.scalars import Call, Ref, Scalar
from relix.errors import ParseError, Span

# The words that read the clock without brackets, each with its function.
CLOCK_WORDS = {"CURRENT_DATE": "CURRENT_DATE", "CURRENT_TIME": "CURRENT_TIME", "CURRENT_TIMESTAMP": "NOW"}


@node
class AllColumns(Scalar):
    """`*` or `Q.*`, as an item of π."""

    qualifier: tuple[str, ...] = ()


@node
class ColumnOrClock(Scalar):
    """A word such as CURRENT_DATE: the column of that name if there is one, and else the call."""

    column: Ref
    call: Call


@node
class AggregateValue(Scalar):
    """An aggregate inside an expression of a γ."""

    aggregate: AggregateItem


@node
class ComputingAggregate(Unary):
    """A γ some of whose `results` are expressions over aggregates. It stands for a π over a γ."""

    keys: tuple[Item | KeySets, ...]
    results: tuple[Item, ...]


@node
class ParameterLimit(Unary):
    """A λ whose count or offset is a `$name`. With ties, its input is a τ."""

    count: Scalar
    offset: Scalar
    with_ties: bool = False


def aggregates_in(part: Node) -> list[AggregateValue]:
    """The outermost aggregates of an expression."""
    parts = postorder(part, lambda each: () if isinstance(each, AggregateValue) else clause_children(each))
    return [each for each in parts if isinstance(each, AggregateValue)]


def as_result(aggregate: AggregateItem) -> Item:
    return Item(
        AggregateValue(aggregate.replace(alias=None), span=aggregate.span), aggregate.alias, span=aggregate.span
    )


def build_group(source: Rel, keys: Sequence[Item | KeySets], results: Sequence[Item], span: Span | None = None) -> Rel:
    """A γ, whose results are aggregates or expressions over them."""
    for each in results:
        if not isinstance(each, Item) or not aggregates_in(each):
            raise ParseError("this is no aggregate, and the keys of a γ come first", each.span)
    whole = [
        each.value.aggregate.replace(alias=each.alias) for each in results if isinstance(each.value, AggregateValue)
    ]
    if len(whole) == len(results):
        return build_aggregate(source, keys, whole, span)
    return ComputingAggregate(source, tuple(keys), tuple(results), span=span)
