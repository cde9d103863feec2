"""Lowers one operator over its lowered inputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from relix.algebra.heading import Heading
from relix.algebra.node import Node
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.analytics import (
    AsOfJoin,
    Downsample,
    IntervalJoin,
    ReservoirSample,
    Rolling,
    Sample,
    Shuffle,
    Top,
)
from relix.algebra.operators.subqueries import Widened
from relix.algebra.relations import (
    Aggregate,
    Compose,
    Distinct,
    Divide,
    ForAll,
    Grouped,
    Join,
    Limit,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Select,
    SetOperation,
    Sort,
    TableCall,
    Truth,
)
from relix.algebra.scalars import In
from relix.analysis.schema.headings import derive_heading
from relix.analysis.schema.properties import clause_parts
from relix.lowering.context import Context
from relix.lowering.relations import (
    as_of,
    grouping_sets,
    joins,
    reshaping,  # noqa: F401 (registers its lowerings)
    rolling,
    rows,
    sampling,
    schema_on_read,
    sets,
    tables,
    windows,
)
from relix.lowering.relations.aggregation import aggregates, grouping
from relix.lowering.relations.registry import UNARY_LOWERINGS
from relix.lowering.select_builder import SelectBuilder, ensure_order_keys

# DuckDB turns a longer list into a join, which does not keep its rows in order.
_LONGEST_ORDERLY_LIST = 4


def reads_order(node: Rel, index: int, ordered: bool) -> bool:
    """Whether an operator needs the order of its input `index`, given whether its own is needed."""
    return index in node.ordered_inputs or (ordered and (node.preserves_order or isinstance(node, Sort)))


def lower_operator(
    context: Context,
    node: Rel,
    inputs: Sequence[SelectBuilder],
    heading: Heading,
    needed: Collection[int],
    ordered: bool,
) -> SelectBuilder:
    """`heading` is the node's as analysed; `needed` and `ordered` say which columns are read, and if the order is."""
    inputs = [builder if reads_order(node, i, ordered) else builder.unordered() for i, builder in enumerate(inputs)]
    if heading.open:
        heading = derive_heading(node, [builder.heading for builder in inputs])
        needed = range(len(heading.columns))
    if any(builder.natural for builder in inputs) and _has_long_list(node):
        inputs = [ensure_order_keys(context, builder).but(natural=False) for builder in inputs]
    context.subject = None
    if isinstance(node, Grouped | ForAll | Downsample) and inputs[0].correlated:
        inputs = [joins.project_outer_values(context, node, inputs[0])]
    result = _choose_lowering(context, node, heading, needed)(*inputs)
    return result if ordered else result.unordered()


def _has_long_list(node: Node) -> bool:
    return any(isinstance(part, In) and len(part.members) > _LONGEST_ORDERLY_LIST for part in clause_parts(node))


def _choose_lowering(
    context: Context, node: Rel, heading: Heading, needed: Collection[int]
) -> Callable[..., SelectBuilder]:
    if lowering := UNARY_LOWERINGS.get(type(node)):
        return lambda builder: lowering(context, node, builder, heading)
    match node:
        case Name():
            return lambda body: schema_on_read.requalify(body, heading)
        case TableCall():
            return lambda body: body
        case Truth():
            return lambda: tables.truth(node.holds)
        case Select():
            return lambda builder: rows.select_rows(context, node, builder)
        case Project():
            return lambda builder: rows.project(context, node, builder, heading, needed)
        case Rename():
            return lambda builder: schema_on_read.rename(context, node, builder, heading)
        case Sort():
            return lambda builder: rows.sort(context, builder, node.keys)
        case Limit():
            return lambda builder: rows.limit(context, builder, node.count, node.offset)
        case Widened():
            return lambda builder: rows.lower_widened(context, node, builder, heading, needed)
        case Distinct():
            return lambda builder: grouping.distinct(context, builder)
        case Aggregate():
            return lambda builder: aggregates.aggregate(context, node, builder, heading, needed)
        case GroupingSets():
            return lambda builder: grouping_sets.grouping_sets(context, node, builder, heading, needed)
        case ForAll():
            return lambda builder: grouping.for_all(context, node, builder, heading)
        case Join():
            return lambda left, right: joins.join(context, node, left, right)
        case NaturalJoin() | Compose():
            return lambda left, right: joins.natural_join(context, node, left, right, heading)
        case IntervalJoin():
            return lambda left, right: joins.interval_join(context, node, left, right)
        case AsOfJoin():
            return lambda left, right: as_of.as_of_join(context, node, left, right)
        case SetOperation():
            return lambda *sides: sets.set_operation(context, node, sides, heading, needed)
        case Divide():
            return lambda left, right: sets.divide(context, left, right, heading)
        case Rolling():
            return lambda builder: rolling.rolling(context, node, builder, heading)
        case Top():
            return lambda builder: windows.top(context, node, builder)
        case Sample():
            return lambda builder: sampling.sample(context, node, builder)
        case Shuffle():
            return lambda builder: sampling.shuffle(context, builder, node.seed)
        case ReservoirSample():
            return lambda builder: sampling.reservoir_sample(context, node, builder)
    raise AssertionError(f"no lowering for {type(node).__name__}")
