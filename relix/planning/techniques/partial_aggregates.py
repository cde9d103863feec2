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
from relix.algebra.scalars import Arithmetic, Call, Literal, Ref, Scalar
from relix.algebra.types import ScalarType
from relix.analysis.aggregate_types import aggregate_type
from relix.analysis.properties import is_repeatable
from relix.analysis.scalar_types import type_of
from relix.lowering.functions import FUNCTIONS
from relix.planning.columns import Demands, demanded_of
from relix.planning.executable import Note
from relix.planning.steps import Step, only_renames, top_down
from relix.planning.techniques.choices import Choices, Decision, Rewrite, column_at, is_movable, is_plain, lowered_into

# Grouping costs the source time, so it must leave at most this share of the rows.
_MOST_GROUPS = 1 / 3
_PARTS = {"SUM": ("SUM",), "COUNT": ("COUNT",), "MIN": ("MIN",), "MAX": ("MAX",), "AVG": ("SUM", "COUNT")}
_JOINED_SIDES = {JoinKind.SEMI: (0,), JoinKind.ANTI: (0,), JoinKind.UNIVERSAL_SEMI: (0,)}
_PADDED_SIDES = {JoinKind.LEFT_OUTER: (1,), JoinKind.RIGHT_OUTER: (0,), JoinKind.FULL_OUTER: (0, 1)}

# The way down from a γ: each step, and which of its inputs is taken.
_Path = list[tuple[Step, int]]


def aggregate_early(root: Step, demands: Demands, choices: Choices) -> Iterator[Rewrite]:
    for step in top_down(root):
        if is_plain(step) and step.inputs and choices.allows("partial_aggregates", step.node):
            if isinstance(step.node, Aggregate) and not choices.home(step):
                yield from _split(step, step.node, demands, choices)
            elif isinstance(step.node, Join) and step.node.kind.filters and not choices.home(step):
                yield from _send_distinct_partners(step, demands, choices)


def _send_distinct_partners(join: Step, demands: Demands, choices: Choices) -> Iterator[Rewrite]:
    """A semi-join or an anti-join only asks whether a partner exists."""
    left, source = join.inputs
    demand = demands[source]
    if demand.readers > 1 or not demand.needed or not choices.may_compute(source, exp.Group):
        return
    grouped, shown = _partial(source, sorted(demand.needed), [], [])
    if _pays(source, grouped, choices, unknown=False):
        note, key = Note("PARTIAL-AGGREGATE", "only distinct keys cross"), ("partial_aggregates", join.node)
        yield Rewrite({join: join.with_inputs([left, shown])}, [Decision(grouped, note, key)])


def _split(step: Step, node: Aggregate, demands: Demands, choices: Choices) -> Iterator[Rewrite]:
    heading = step.inputs[0].heading
    if not all(_splits(item, heading) for item in node.aggregates):
        return
    arguments = [argument for item in node.aggregates for argument in item.arguments]
    found = _way_down(step.inputs[0], arguments, demands, choices)
    if found is None:
        return
    path, target, arguments = found
    joined = any(len(each.inputs) == 2 for each, _ in path)
    keys = _kept_columns(step, node, path, demands)
    # Without keys a partial γ gives a row even for none, which only a final γ without keys can take.
    if not keys and (joined or node.keys):
        return
    parts = [(function, index) for index, item in enumerate(node.aggregates) for function in _PARTS[item.function]]
    names = _fresh_names([f"{function.lower()}_{n}" for n, (function, _) in enumerate(parts, 1)], step, path, target)

    def partial_of(source: Step, given: Sequence[Scalar]) -> tuple[Step, Step]:
        remaining = iter(given)
        own = [tuple(next(remaining) for _ in item.arguments) for item in node.aggregates]
        return _partial(source, keys, [AggregateItem(function, own[index]) for function, index in parts], names)

    if choices.home(target):
        partials = [(target, *partial_of(target, arguments))]
    else:
        moved = [lowered_into(target, side, arguments) for side in range(len(target.inputs))]
        computed = [each for each in arguments if not isinstance(each, Ref)]
        if None in moved or any(choices.may_round(target, side, computed) for side in range(len(moved))):
            return
        partials = [(each, *partial_of(each, given or ())) for each, given in zip(target.inputs, moved, strict=True)]
    remote = [(source, grouped) for source, grouped, _ in partials if choices.may_compute(source, exp.Group)]
    if not any(_pays(source, grouped, choices, unknown=True) for source, grouped in remote):
        return
    shown = partials[0][2]
    extra = shown.heading.columns[-len(parts) :] if parts else ()
    if not choices.home(target):
        heading = target.heading.with_columns([*target.heading.columns, *extra])
        shown = Step(target.node, tuple(each for _, _, each in partials), heading)
    final = _finish(step, node, _carried_up(path, shown, extra), extra, any(_is_padded(*each) for each in path))
    note = Note("PARTIAL-AGGREGATE", "aggregated in part at the source")
    yield Rewrite({step: final}, [Decision(grouped, note, ("partial_aggregates", node)) for _, grouped in remote])


def _splits(item: AggregateItem, heading: Heading) -> bool:
    if item.function not in _PARTS or not item.is_bare or not all(is_movable(each, heading) for each in item.arguments):
        return False
    types = [type_of(each, heading) for each in item.arguments]
    return all(isinstance(each, ScalarType) and each is not ScalarType.ANY for each in types)


def _is_padded(step: Step, side: int) -> bool:
    return isinstance(step.node, Join) and side in _PADDED_SIDES.get(step.node.kind, ())


def _way_down(
    step: Step, arguments: list[Scalar], demands: Demands, choices: Choices
) -> tuple[_Path, Step, list[Scalar]] | None:
    """To the one-connection subtree, or the ⊎, that the aggregates' arguments come from."""
    path: _Path = []
    while not choices.home(step):
        node = step.node
        if demands[step].readers > 1 or not step.inputs or not is_plain(step):
            return None
        if isinstance(node, SetOperation):
            return (path, step, arguments) if node.kind is SetKind.UNION_ALL else None
        # Rows that have been merged are tested once, not each by itself.
        if not all(is_repeatable(part) for part in node.children if isinstance(part, Scalar | Item)):
            return None
        sides = _JOINED_SIDES.get(node.kind, (0, 1)) if isinstance(node, Join) else range(len(step.inputs))
        if not isinstance(node, Select | Project | Join | NaturalJoin) and not only_renames(node):
            return None
        options = []
        for side in sides:
            moved, source = lowered_into(step, side, arguments), step.inputs[side]
            # A padded row has NULL for a column, but not for everything computed from one.
            safe = not _is_padded(step, side) or all(isinstance(each, Ref) for each in arguments)
            if moved is not None and safe and all(is_movable(each, source.heading) for each in moved):
                options += [(choices.sizes.rows(source) or 0, side, moved)] if choices.has_remote_part(source) else []
        if not options:
            return None
        _, side, moved = max(options, key=lambda option: option[:2])
        if any(_is_padded(*each) for each in path) and not all(isinstance(each, Ref) for each in moved):
            return None
        path.append((step, side))
        step, arguments = step.inputs[side], moved
    crosses = any(len(each.inputs) == 2 for each, _ in path)
    return (path, step, arguments) if crosses and demands[step].readers == 1 else None


def _kept_columns(step: Step, node: Aggregate, path: _Path, demands: Demands) -> list[int]:
    """The columns at the end of the path that are read for anything but the aggregates."""
    needed = set(range(len(node.keys)))
    for each, side in [(step, 0), *path]:
        needed = demanded_of(each, demands[each]._replace(needed=needed))[side]
    return sorted(needed)


def _fresh_names(wanted: list[str], step: Step, path: _Path, target: Step) -> list[str]:
    around = [step, target, *(each for parent, _ in path for each in (parent, *parent.inputs))]
    taken = {name.lower() for each in around for name in each.heading.names}
    while taken.intersection(wanted):
        wanted = [f"{name}_" for name in wanted]
    return wanted


def _partial(
    source: Step, keys: Sequence[int], items: Sequence[AggregateItem], names: Sequence[str]
) -> tuple[Step, Step]:
    """The γ over `source`; and above it a π back to the columns of `source`, with the aggregates after them."""
    columns = source.heading.columns
    extra = [Column(n, aggregate_type(i, source.heading)) for n, i in zip(names, items, strict=True)]
    node = Aggregate(source.node, tuple(Item(column_at(source, key)) for key in keys), tuple(items))
    grouped = Step(node, (source,), Heading((*(columns[key] for key in keys), *extra)))
    values = [column_at(source, i) if i in keys else Literal(None) for i in range(len(columns))]
    heading = Heading((*columns, *extra))
    listed = tuple(map(Item, [*values, *(Ref((name,)) for name in names)], heading.names))
    return grouped, Step(Project(node, listed), (grouped,), heading)


def _pays(source: Step, grouped: Step, choices: Choices, unknown: bool) -> bool:
    if choices.knowledge.forced("partial_aggregates"):
        return True
    assert isinstance(grouped.node, Aggregate)
    counted = all(choices.sizes.distinct(grouped, key) for key in range(len(grouped.node.keys)))
    before, after = choices.sizes.rows(source), choices.sizes.rows(grouped)
    return unknown if before is None or after is None or not (counted or unknown) else after <= before * _MOST_GROUPS


def _carried_up(path: _Path, step: Step, extra: Sequence[Column]) -> Step:
    """The path again, over `step`, each with the `extra` columns too. Their names are fresh, so no other name moves."""
    at = len(step.heading.columns) - len(extra)
    for above, side in reversed(path):
        node, inputs = above.node, list(above.inputs)
        inputs[side] = step
        if isinstance(node, Project):
            at = len(node.items)
            node = node.replace(items=(*node.items, *(Item(Ref((each.name,))) for each in extra)))
        elif side == 1:
            after = step.heading.columns[at + len(extra) :]
            merged = sum(inputs[0].heading.position(each.name) is not None for each in after)
            at = len(above.heading.columns) - len(after) + (merged if isinstance(node, NaturalJoin) else 0)
        columns = above.heading.columns
        step = Step(node, tuple(inputs), Heading((*columns[:at], *extra, *columns[at:])))
    return step


def _finish(step: Step, node: Aggregate, source: Step, parts: Sequence[Column], padded: bool) -> Step:
    """Builds what replaces the γ: a π over the γ that merges the partial results in `source`."""

    def or_else(value: Scalar, number: int) -> Scalar:
        return Call(("Coalesce",), (value, Literal(Decimal(number))), FUNCTIONS["coalesce"])

    merging: list[AggregateItem] = []
    results: list[Scalar] = [column_at(step, position) for position in range(len(node.keys))]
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
    merger = Step(final, (source,), Heading((*step.heading.columns[: len(node.keys)], *parts)))
    return replace(step, node=Project(final, tuple(map(Item, results, step.heading.names))), inputs=(merger,))
