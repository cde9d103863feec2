"""The rows that FIX and ITERATE carry from round to round: sets, under the heading of the base."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import JoinKind
from relix.algebra.types import ANY
from relix.lowering.context import Context
from relix.lowering.relations import joins, rows
from relix.lowering.relations.aggregation import grouping
from relix.lowering.scalars.comparison import make_comparable
from relix.lowering.select_builder import SelectBuilder, ensure_inlinable
from relix.operators.host import LoopHost, Stored
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr


def store_base(host: LoopHost, loop: PlanNode) -> Stored:
    """Stores a loop's first state. The base is stored as it comes, as its duplicates count towards the row budget."""
    base = host.store(host.lower(loop.inputs[0]).unordered().but(hidden={}))
    state = host.store(grouping.distinct(host.context, base.read()))
    host.drop(base)
    return host.narrow_types(state)


def prepare_step(host: LoopHost, loop: PlanNode) -> Callable[[Stored], SelectBuilder]:
    """The loop's step over a state, under that state's heading."""
    derive = host.prepare_recursive_step(loop)
    return lambda state: conform_to_heading(host.context, derive(state), state.heading)


def conform_to_heading(context: Context, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    """`builder` under a state's heading. Columns pair as for ∪, so schema-on-read rows may bring new fields."""
    builder = ensure_inlinable(context, builder.unordered())
    if not heading.open and not builder.heading.open:
        return builder.but(heading=heading, hidden={})
    if heading.open:
        gained = [Column(name, ANY) for name in builder.heading.names if heading.position(name) is None]
        heading = heading.with_columns([*heading.columns, *gained])
    places = map(builder.heading.position, heading.names)
    return builder.but(
        heading=heading, values=tuple(sql.null() if i is None else builder.values[i] for i in places), hidden={}
    )


def new_rows(context: Context, builder: SelectBuilder, seen: SelectBuilder) -> SelectBuilder:
    """The distinct rows of a conformed SELECT that are not among those `seen`."""

    def same_row(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        pairs = zip(mine.values, theirs.values, strict=True)
        return [sql.binary_predicate(exp.NullSafeEQ, *make_comparable(context, pair)) for pair in pairs]

    # Unlike EXCEPT, this hashes only the smaller side, which is seldom the rows seen.
    new = joins.build_join(
        context, JoinKind.ANTI, builder, conform_to_heading(context, seen, builder.heading), same_row
    )
    return grouping.distinct(context, new)


def prepare_exists(host: LoopHost, build: Callable[..., SelectBuilder]) -> Callable[..., bool]:
    """Prepares an EXISTS check for many rounds: whether the SELECT built from some stored rows has any."""
    first_row = host.prepare(lambda *inputs: rows.limit(host.context, build(*inputs), 1, 0))

    def exists(*inputs: Stored) -> bool:
        found = first_row(*inputs)
        host.drop(found)
        return found.rows > 0

    return exists
