"""The rows that FIX and ITERATE carry from round to round: sets, under the heading of the base."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import JoinKind
from relix.algebra.types import ANY
from relix.lowering.block import Block, usable
from relix.lowering.context import Context
from relix.lowering.relations import grouping, joins, rows
from relix.lowering.scalars.comparison import alike
from relix.operators.host import LoopHost, Stored
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.portable import Expr


def first_state(host: LoopHost, loop: Step) -> Stored:
    """The base is stored as it comes, as its duplicates count towards the row budget."""
    base = host.store(host.lower(loop.inputs[0]).unordered().but(hidden={}))
    state = host.store(grouping.distinct(host.context, base.read()))
    host.drop(base)
    return host.narrowed(state)


def stepping(host: LoopHost, loop: Step) -> Callable[[Stored], Block]:
    """The loop's step over a state, under that state's heading."""
    derive = host.step_of(loop)
    return lambda state: conformed(host.context, derive(state), state.heading)


def conformed(context: Context, block: Block, heading: Heading) -> Block:
    """`block` under a state's heading. Columns pair as for ∪, so schema-on-read rows may bring new fields."""
    block = usable(context, block.unordered())
    if not heading.open and not block.heading.open:
        return block.but(heading=heading, hidden={})
    if heading.open:
        gained = [Column(name, ANY) for name in block.heading.names if heading.position(name) is None]
        heading = heading.with_columns([*heading.columns, *gained])
    places = map(block.heading.position, heading.names)
    return block.but(
        heading=heading, values=tuple(sql.null() if i is None else block.values[i] for i in places), hidden={}
    )


def unseen(context: Context, block: Block, seen: Block) -> Block:
    """The distinct rows of a conformed block that are not among those `seen`."""

    def same_row(mine: Block, theirs: Block, both: Block) -> list[Expr]:
        pairs = zip(mine.values, theirs.values, strict=True)
        return [sql.test(exp.NullSafeEQ, *alike(context, pair)) for pair in pairs]

    # Unlike EXCEPT, this hashes only the smaller side, which is seldom the rows seen.
    new = joins.joined(context, JoinKind.ANTI, block, conformed(context, seen, block.heading), same_row)
    return grouping.distinct(context, new)


def has_rows(host: LoopHost, build: Callable[..., Block]) -> Callable[..., bool]:
    """A test of stored rows, to be made in many rounds: whether the block built from them has any."""
    first_row = host.repeated(lambda *inputs: rows.limit(host.context, build(*inputs), 1, 0))

    def test(*inputs: Stored) -> bool:
        found = first_row(*inputs)
        host.drop(found)
        return found.rows > 0

    return test
