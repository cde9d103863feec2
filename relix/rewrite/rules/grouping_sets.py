"""Grouping sets from the groups of all their keys, so that the input is aggregated once, not once for each set."""

from __future__ import annotations

from decimal import Decimal

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import GroupingSets, KeySet, KeySets
from relix.algebra.relations import Aggregate, AggregateItem, Item, Project, Rel
from relix.algebra.scalars import Arithmetic, Call, Literal, Ref, Scalar
from relix.algebra.symbols import Function
from relix.algebra.types import NUMBER
from relix.analysis.schema.grouping_keys import expand_grouping_sets, normalize_names
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.analysis.schema.scalar_types import type_of
from relix.rewrite.column_references import named_item
from relix.rewrite.driver import RewriteContext, rule

_ZERO = Literal(Decimal(0))


@rule("AGG-002", "grouped by all the keys first, then by each set", GroupingSets)
def group_by_all_keys_first(node: GroupingSets, context: RewriteContext) -> Rel | None:
    """γ ROLLUP(a, b), SUM(x) (R) = γ ROLLUP(a, b), SUM(s) (γ a, b, SUM(x) → s (R))"""
    source = heading_of(node.input)
    columns, sets = expand_grouping_sets(node.keys, source)
    if isinstance(node.input, Aggregate) or not columns or len(sets) < 2 or context.bind is None:
        return None
    coalesce = context.bind(Call(("Coalesce",), (_ZERO, _ZERO)))
    assert isinstance(coalesce, Call)
    if not isinstance(coalesce.function, Function) or coalesce.function.category == "python":
        return None
    if not all(map(is_repeatable, columns)) or not all(_adds_up(each, source) for each in node.aggregates):
        return None
    keys: dict[Scalar, Item] = {}
    partials: dict[AggregateItem, str] = {}
    totals: dict[AggregateItem, str] = {}

    def key(value: Scalar) -> Ref:
        return Ref((str(keys.setdefault(normalize_names(value, source), Item(value, f"key{len(keys)}")).alias),))

    def total(item: AggregateItem) -> Ref:
        return Ref((totals.setdefault(item, f"total{len(totals)}"),))

    def added(item: AggregateItem) -> Ref:
        partial = Ref((partials.setdefault(item.replace(alias=None), f"part{len(partials)}"),))
        return total(AggregateItem("SUM" if item.function == "COUNT" else item.function, (partial,)))

    def summary(item: AggregateItem) -> Scalar:
        if item.function == "GROUPING":
            return total(AggregateItem("GROUPING", tuple(map(key, item.arguments))))
        if item.function == "AVG":
            return Arithmetic(added(item.replace(function="SUM")), "/", added(item.replace(function="COUNT")))
        return coalesce.replace(arguments=(added(item), _ZERO)) if item.function == "COUNT" else added(item)

    def regrouped(part: Item | KeySet | KeySets) -> Item | KeySet | KeySets:
        return Item(key(part.value)) if isinstance(part, Item) else part.map_children(regrouped)

    values = [*(key(each.value) for each in columns), *map(summary, node.aggregates)]
    finest = Aggregate(node.input, tuple(keys.values()), _aliased(partials))
    coarser = node.replace(input=finest, keys=tuple(map(regrouped, node.keys)), aggregates=_aliased(totals))
    named = enumerate(zip(heading_of(node).names, values, strict=True))
    return Project(coarser, tuple(named_item(name, value, at) for at, (name, value) in named))


def _adds_up(item: AggregateItem, source: Heading) -> bool:
    """Whether an aggregate follows from its values over the parts of a group."""
    if item.distinct or not is_repeatable(item):
        return False
    if item.function in ("SUM", "AVG"):
        return type_of(item.arguments[0], source) is NUMBER
    return item.function in ("COUNT", "MIN", "MAX", "GROUPING")


def _aliased(names: dict[AggregateItem, str]) -> tuple[AggregateItem, ...]:
    return tuple(item.replace(alias=name) for item, name in names.items())
