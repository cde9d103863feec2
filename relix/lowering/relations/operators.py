"""Lowers one operator over its lowered inputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from relix.algebra.aggregates import GroupingSets
from relix.algebra.analytics import (
    AsOfJoin,
    Downsample,
    IntervalJoin,
    Pivot,
    ReservoirSample,
    Rolling,
    Sample,
    Sessionize,
    Shuffle,
    Top,
    Unpivot,
    Window,
)
from relix.algebra.heading import Heading
from relix.algebra.in_engine import Cover, Optimize, Roll, Tree
from relix.algebra.node import Node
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
    Unnest,
)
from relix.algebra.scalars import In
from relix.algebra.subqueries import Restored, Widened
from relix.analysis.headings import derive
from relix.analysis.properties import clause_parts, passes_order_on
from relix.lowering.block import Block, with_keys
from relix.lowering.context import Context
from relix.lowering.relations import (
    aggregates,
    as_of,
    documents,
    frames,
    grouping,
    grouping_sets,
    joins,
    reshaping,
    rows,
    sampling,
    sets,
    tables,
    windows,
)

# DuckDB turns a longer list into a join, which does not keep its rows in order.
_LONGEST_ORDERLY_LIST = 4


def reads_order(node: Rel, index: int, ordered: bool) -> bool:
    """Whether an operator needs the order of its input `index`, given whether its own is needed."""
    match node:
        case Limit() | Top() | Pivot() | Tree() | Optimize() | Cover():
            return True
        case Sample() | ReservoirSample() | Shuffle() | Roll() if node.seed is not None:
            return True
        case Widened(value=None):
            return True
        case Grouped():
            return any(map(aggregates.reads_order, node.aggregates))
        case Rolling():
            return node.frame.unit == "ROWS"
        case Window():
            return node.function not in windows.RANKINGS
        case Downsample():
            return node.max_rows is not None
        case AsOfJoin():
            return index == 1
    return ordered and (isinstance(node, Sort) or passes_order_on(node))


def lower_operator(
    context: Context, node: Rel, inputs: Sequence[Block], heading: Heading, needed: Collection[int], ordered: bool
) -> Block:
    """`heading` is the node's as analysed; `needed` and `ordered` say which columns are read, and if the order is."""
    inputs = [block if reads_order(node, i, ordered) else block.unordered() for i, block in enumerate(inputs)]
    if heading.open:
        heading = derive(node, [block.heading for block in inputs])
        needed = range(len(heading.columns))
    if any(block.natural for block in inputs) and _has_long_list(node):
        inputs = [with_keys(context, block).but(natural=False) for block in inputs]
    context.subject = None
    if isinstance(node, Grouped | ForAll | Downsample) and inputs[0].correlated:
        inputs = [joins.with_outer_values_as_own(context, node, inputs[0])]
    result = _lowering(context, node, heading, needed)(*inputs)
    return result if ordered else result.unordered()


def _has_long_list(node: Node) -> bool:
    return any(isinstance(part, In) and len(part.members) > _LONGEST_ORDERLY_LIST for part in clause_parts(node))


def _lowering(context: Context, node: Rel, heading: Heading, needed: Collection[int]) -> Callable[..., Block]:
    match node:
        case Name():
            return lambda body: documents.requalified(body, heading)
        case TableCall():
            return lambda body: body
        case Truth():
            return lambda: tables.truth(node.holds)
        case Select():
            return lambda block: rows.select_rows(context, node, block)
        case Project():
            return lambda block: rows.project(context, node, block, heading, needed)
        case Rename():
            return lambda block: documents.rename(context, node, block, heading)
        case Sort():
            return lambda block: rows.sort(context, block, node.keys)
        case Limit():
            return lambda block: rows.limit(context, block, node.count, node.offset)
        case Unnest():
            return lambda block: rows.unnest(context, node, block, heading)
        case Widened():
            return lambda block: rows.widened(context, node, block, heading, needed)
        case Restored():
            return lambda block: rows.restored(context, node, block, heading)
        case Distinct():
            return lambda block: grouping.distinct(context, block)
        case Aggregate():
            return lambda block: aggregates.aggregate(context, node, block, heading, needed)
        case GroupingSets():
            return lambda block: grouping_sets.grouping_sets(context, node, block, heading, needed)
        case ForAll():
            return lambda block: grouping.for_all(context, node, block, heading)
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
        case Window():
            return lambda block: windows.window_function(context, node, block, heading)
        case Rolling():
            return lambda block: frames.rolling(context, node, block, heading)
        case Top():
            return lambda block: windows.top(context, node, block)
        case Sessionize():
            return lambda block: windows.sessionize(context, node, block, heading)
        case Downsample():
            return lambda block: reshaping.downsample(context, node, block, heading)
        case Pivot():
            return lambda block: reshaping.pivot(context, node, block, heading)
        case Unpivot():
            return lambda block: reshaping.unpivot(context, node, block, heading)
        case Sample():
            return lambda block: sampling.sample(context, node, block)
        case Shuffle():
            return lambda block: sampling.shuffled(context, block, node.seed)
        case ReservoirSample():
            return lambda block: sampling.reservoir_sample(context, node, block)
    raise AssertionError(f"no lowering for {type(node).__name__}")
