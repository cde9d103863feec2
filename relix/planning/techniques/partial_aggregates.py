"""Splits a γ above a cross-source join or ⊎ into a partial one at the source and a final one here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import (
    Aggregate,
    AggregateItem,
    Item,
    Join,
    JoinKind,
    NaturalJoin,
    Project,
    Select,
    SetKind,
    SetOperation,
)
from relix.algebra.scalars import Arithmetic, Literal, Ref, Scalar
from relix.algebra.types import ScalarType
from relix.analysis.schema.aggregate_types import aggregate_type
from relix.analysis.schema.properties import is_repeatable
from relix.analysis.schema.scalar_types import type_of
from relix.planning.plan.calls import built_in
from relix.planning.plan.column_demands import Demands, demanded_of
from relix.planning.plan.executable import Note
from relix.planning.plan.nodes import PlanNode, only_renames, top_down
from relix.planning.techniques.context import (
    Decision,
    Rewrite,
    TechniqueContext,
    column_at,
    is_movable,
    is_plain,
    rewrite_over_input,
)

# Grouping costs the source time, so it must leave at most this share of the rows.
_MOST_GROUPS = 1 / 3
_PARTS = {"SUM": ("SUM",), "COUNT": ("COUNT",), "MIN": ("MIN",), "MAX": ("MAX",), "AVG": ("SUM", "COUNT")}
_JOINED_SIDES = {JoinKind.SEMI: (0,), JoinKind.ANTI: (0,), JoinKind.UNIVERSAL_SEMI: (0,)}
_PADDED_SIDES = {JoinKind.LEFT_OUTER: (1,), JoinKind.RIGHT_OUTER: (0,), JoinKind.FULL_OUTER: (0, 1)}

# The way down from a γ: each plan node, and which of its inputs is taken.
_Path = list[tuple[PlanNode, int]]


def aggregate_early(root: PlanNode, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    for plan_node in top_down(root):
        if is_plain(plan_node) and plan_node.inputs and choices.allows("partial_aggregates", plan_node.node):
            if isinstance(plan_node.node, Aggregate) and not choices.connection_of(plan_node):
                yield from _split(plan_node, plan_node.node, demands, choices)
            elif (
                isinstance(plan_node.node, Join)
                and plan_node.node.kind.filters
                and not choices.connection_of(plan_node)
            ):
                yield from _send_distinct_partners(plan_node, demands, choices)


def _send_distinct_partners(join: PlanNode, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    """A semi-join or an anti-join only asks whether a partner exists."""
    left, source = join.inputs
    demand = demands[source]
    if demand.readers > 1 or not demand.needed or not choices.may_compute(source, exp.Group):
        return
    grouped, shown = _build_partial(source, sorted(demand.needed), [], [])
    if _is_worthwhile(source, grouped, choices, unknown=False):
        note, key = Note("PARTIAL-AGGREGATE", "only distinct keys are transferred"), ("partial_aggregates", join.node)
        yield Rewrite({join: join.with_inputs([left, shown])}, [Decision(grouped, note, key)])


def _split(plan_node: PlanNode, node: Aggregate, demands: Demands, choices: TechniqueContext) -> Iterator[Rewrite]:
    heading = plan_node.inputs[0].heading
    if not all(_can_split(item, heading) for item in node.aggregates):
        return
    arguments = [argument for item in node.aggregates for argument in item.arguments]
    found = _find_path(plan_node.inputs[0], arguments, demands, choices)
    if found is None:
        return
    path, target, arguments = found
    joined = any(len(each.inputs) == 2 for each, _ in path)
    keys = _kept_columns(plan_node, node, path, demands)
    # Without keys a partial γ gives a row even for none, which only a final γ without keys can take.
    if not keys and (joined or node.keys):
        return
    parts = [(function, index) for index, item in enumerate(node.aggregates) for function in _PARTS[item.function]]
    names = _fresh_names(
        [f"{function.lower()}_{n}" for n, (function, _) in enumerate(parts, 1)], plan_node, path, target
    )

    def partial_of(source: PlanNode, given: Sequence[Scalar]) -> tuple[PlanNode, PlanNode]:
        remaining = iter(given)
        own = [tuple(next(remaining) for _ in item.arguments) for item in node.aggregates]
        return _build_partial(source, keys, [AggregateItem(function, own[index]) for function, index in parts], names)

    if choices.connection_of(target):
        partials = [(target, *partial_of(target, arguments))]
    else:
        moved = [rewrite_over_input(target, side, arguments) for side in range(len(target.inputs))]
        computed = [each for each in arguments if not isinstance(each, Ref)]
        if None in moved or any(choices.may_round(target, side, computed) for side in range(len(moved))):
            return
        partials = [(each, *partial_of(each, given or ())) for each, given in zip(target.inputs, moved, strict=True)]
    remote = [(source, grouped) for source, grouped, _ in partials if choices.may_compute(source, exp.Group)]
    if not any(_is_worthwhile(source, grouped, choices, unknown=True) for source, grouped in remote):
        return
    shown = partials[0][2]
    extra = shown.heading.columns[-len(parts) :] if parts else ()
    if not choices.connection_of(target):
        heading = target.heading.with_columns([*target.heading.columns, *extra])
        shown = PlanNode(target.node, tuple(each for _, _, each in partials), heading)
    final = _finish(plan_node, node, _rebuild_path(path, shown, extra), extra, any(_is_padded(*each) for each in path))
    note = Note("PARTIAL-AGGREGATE", "aggregated in part at the source")
    yield Rewrite({plan_node: final}, [Decision(grouped, note, ("partial_aggregates", node)) for _, grouped in remote])


def _can_split(item: AggregateItem, heading: Heading) -> bool:
    if item.function not in _PARTS or not item.is_bare or not all(is_movable(each, heading) for each in item.arguments):
        return False
    types = [type_of(each, heading) for each in item.arguments]
    return all(isinstance(each, ScalarType) and each is not ScalarType.ANY for each in types)


def _is_padded(plan_node: PlanNode, side: int) -> bool:
    return isinstance(plan_node.node, Join) and side in _PADDED_SIDES.get(plan_node.node.kind, ())


def _find_path(
    plan_node: PlanNode, arguments: list[Scalar], demands: Demands, choices: TechniqueContext
) -> tuple[_Path, PlanNode, list[Scalar]] | None:
    """To the one-connection subtree, or the ⊎, that the aggregates' arguments come from."""
    path: _Path = []
    while not choices.connection_of(plan_node):
        node = plan_node.node
        if demands[plan_node].readers > 1 or not plan_node.inputs or not is_plain(plan_node):
            return None
        if isinstance(node, SetOperation):
            return (path, plan_node, arguments) if node.kind is SetKind.UNION_ALL else None
        # Rows that have been merged are tested once, not each by itself.
        if not all(is_repeatable(part) for part in node.children if isinstance(part, Scalar | Item)):
            return None
        sides = _JOINED_SIDES.get(node.kind, (0, 1)) if isinstance(node, Join) else range(len(plan_node.inputs))
        if not isinstance(node, Select | Project | Join | NaturalJoin) and not only_renames(node):
            return None
        options = []
        for side in sides:
            moved, source = rewrite_over_input(plan_node, side, arguments), plan_node.inputs[side]
            # A padded row has NULL for a column, but not for everything computed from one.
            safe = not _is_padded(plan_node, side) or all(isinstance(each, Ref) for each in arguments)
            if moved is not None and safe and all(is_movable(each, source.heading) for each in moved):
                options += [(choices.sizes.rows(source) or 0, side, moved)] if choices.has_remote_part(source) else []
        if not options:
            return None
        _, side, moved = max(options, key=lambda option: option[:2])
        if any(_is_padded(*each) for each in path) and not all(isinstance(each, Ref) for each in moved):
            return None
        path.append((plan_node, side))
        plan_node, arguments = plan_node.inputs[side], moved
    crosses = any(len(each.inputs) == 2 for each, _ in path)
    return (path, plan_node, arguments) if crosses and demands[plan_node].readers == 1 else None


def _kept_columns(plan_node: PlanNode, node: Aggregate, path: _Path, demands: Demands) -> list[int]:
    """The columns at the end of the path that are read for anything but the aggregates."""
    needed = set(range(len(node.keys)))
    for each, side in [(plan_node, 0), *path]:
        needed = demanded_of(each, demands[each]._replace(needed=needed))[side]
    return sorted(needed)


def _fresh_names(wanted: list[str], plan_node: PlanNode, path: _Path, target: PlanNode) -> list[str]:
    around = [plan_node, target, *(each for parent, _ in path for each in (parent, *parent.inputs))]
    taken = {name.lower() for each in around for name in each.heading.names}
    while taken.intersection(wanted):
        wanted = [f"{name}_" for name in wanted]
    return wanted


def _build_partial(
    source: PlanNode, keys: Sequence[int], items: Sequence[AggregateItem], names: Sequence[str]
) -> tuple[PlanNode, PlanNode]:
    """The γ over `source`; and above it a π back to the columns of `source`, with the aggregates after them."""
    columns = source.heading.columns
    extra = [Column(n, aggregate_type(i, source.heading)) for n, i in zip(names, items, strict=True)]
    node = Aggregate(source.node, tuple(Item(column_at(source, key)) for key in keys), tuple(items))
    grouped = PlanNode(node, (source,), Heading((*(columns[key] for key in keys), *extra)))
    values = [column_at(source, i) if i in keys else Literal(None) for i in range(len(columns))]
    heading = Heading((*columns, *extra))
    listed = tuple(map(Item, [*values, *(Ref((name,)) for name in names)], heading.names))
    return grouped, PlanNode(Project(node, listed), (grouped,), heading)


def _is_worthwhile(source: PlanNode, grouped: PlanNode, choices: TechniqueContext, unknown: bool) -> bool:
    if choices.catalog.forced("partial_aggregates"):
        return True
    assert isinstance(grouped.node, Aggregate)
    counted = all(choices.sizes.distinct(grouped, key) for key in range(len(grouped.node.keys)))
    before, after = choices.sizes.rows(source), choices.sizes.rows(grouped)
    return unknown if before is None or after is None or not (counted or unknown) else after <= before * _MOST_GROUPS


def _rebuild_path(path: _Path, plan_node: PlanNode, extra: Sequence[Column]) -> PlanNode:
    """Rebuilds the path over `plan_node`, with the `extra` columns. Their names are fresh, so no other name moves."""
    at = len(plan_node.heading.columns) - len(extra)
    for above, side in reversed(path):
        node, inputs = above.node, list(above.inputs)
        inputs[side] = plan_node
        if isinstance(node, Project):
            at = len(node.items)
            node = node.replace(items=(*node.items, *(Item(Ref((each.name,))) for each in extra)))
        elif side == 1:
            after = plan_node.heading.columns[at + len(extra) :]
            merged = sum(inputs[0].heading.position(each.name) is not None for each in after)
            at = len(above.heading.columns) - len(after) + (merged if isinstance(node, NaturalJoin) else 0)
        columns = above.heading.columns
        plan_node = PlanNode(node, tuple(inputs), Heading((*columns[:at], *extra, *columns[at:])))
    return plan_node


def _finish(plan_node: PlanNode, node: Aggregate, source: PlanNode, parts: Sequence[Column], padded: bool) -> PlanNode:
    """Builds what replaces the γ: a π over the γ that merges the partial results in `source`."""

    def or_else(value: Scalar, number: int) -> Scalar:
        return built_in("Coalesce", value, Literal(Decimal(number)))

    merging: list[AggregateItem] = []
    results: list[Scalar] = [column_at(plan_node, position) for position in range(len(node.keys))]
    remaining = iter(parts)
    for item in node.aggregates:
        own = [Ref((next(remaining).name,)) for _ in _PARTS[item.function]]
        # A padded row stands for one row.
        merged = [or_else(own[0], 1)] if padded and not item.arguments else own
        merging += [
            AggregateItem(item.function if item.function in ("MIN", "MAX") else "SUM", (each,)) for each in merged
        ]
        results.append(
            Arithmetic(own[0], "/", own[1])
            if len(own) == 2
            else or_else(own[0], 0)
            if item.function == "COUNT"
            else own[0]
        )
    final = Aggregate(source.node, node.keys, tuple(merging))
    merger = PlanNode(final, (source,), Heading((*plan_node.heading.columns[: len(node.keys)], *parts)))
    return replace(plan_node, node=Project(final, tuple(map(Item, results, plan_node.heading.names))), inputs=(merger,))
