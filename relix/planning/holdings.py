"""Remote temporary tables as blocks, and the rounds of a loop over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from relix.algebra.heading import Heading
from relix.algebra.in_engine import InEngine, Loop, Recur
from relix.algebra.node import postorder
from relix.algebra.relations import Lateral
from relix.lowering.block import Block, Key, share
from relix.lowering.context import Context
from relix.lowering.relations import tables
from relix.lowering.relations.grouping import unnamed
from relix.lowering.relations.operators import lower_operator
from relix.planning.columns import Demands
from relix.planning.steps import Step
from relix.syntax.render_in_engine import keyword_of
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.stored import StoredColumn
from relix_dialects.types import COUNT, Plain, ValueType, is_final


def held_rows(context: Context, name: str, heading: Heading, types: Sequence[ValueType], ordered: bool) -> Block:
    """A table with the columns c0, c1, …, none for what is always NULL, and last the rows' numbers if `ordered`."""
    if not all(map(is_final, types)):
        raise Declined("a column has no fixed type; the run sends it if its values turn out to have one")
    columns = [(StoredColumn(f"c{i}", each), each) for i, each in enumerate([*types, *[COUNT] * ordered])]
    block = tables.source_table(context, [name], columns, unnamed(len(columns)))
    values = (sql.null() if each is Plain.NULL else value for each, value in zip(types, block.values, strict=False))
    order = (Key(block.values[-1], position=True),) if ordered else ()
    return block.but(heading=heading, values=tuple(values), order=order, stored=True)


def changing_steps(loop: Step) -> list[Step]:
    """The steps of a loop's step that read its rows, inputs first."""
    if not isinstance(loop.node, Loop):
        return []
    return [step for step in postorder(loop.inputs[1], lambda each: each.inputs if each.loops else ()) if step.loops]


def fixed_steps(loop: Step) -> list[Step]:
    """What a loop or a CLOSURE reads from outside its rounds. Its base comes first."""
    read = [each for step in (loop, *changing_steps(loop)) for each in step.inputs]
    return [step for step in dict.fromkeys(read) if not step.loops]


def one_round(context: Context, loop: Step, demands: Demands, read: Callable[[Step], Block]) -> Block:
    """A loop's step as one query. Each call of `read` gives a fixed step anew, or the state for a mention of it."""
    readers: dict[Step, Callable[[], Block]] = {}

    def rows_of(step: Step) -> Block:
        return readers[step]() if step in readers else read(step)

    for step in changing_steps(loop):
        if isinstance(step.node, InEngine):
            raise Declined(f"its step holds {keyword_of(step.node)}, which runs in the engine")
        if step.correlated or step.endless or step.heading.open or isinstance(step.node, Lateral):
            raise Declined("a part of its step only runs here")
        if step.is_empty:
            readers[step] = partial(tables.empty, step.heading)
        elif not isinstance(step.node, Recur):
            inputs, demand = [rows_of(each) for each in step.inputs], demands[step]
            block = lower_operator(context, step.node, inputs, step.heading, demand.needed, demand.ordered)
            readers[step] = share(context, block) if demand.readers > 1 else block.but
    return rows_of(loop.inputs[1])
