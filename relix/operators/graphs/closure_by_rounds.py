"""CLOSURE and RCLOSURE as the rounds of a FIX, for edges that are to stay where they are."""

from __future__ import annotations

from relix.algebra.in_engine import Closure
from relix.algebra.relations import SetKind
from relix.lowering.block import Block, plain
from relix.lowering.context import Context
from relix.lowering.relations.grouping import distinct, unnamed
from relix.lowering.relations.rows import filtered
from relix.lowering.relations.sets import combined
from relix.lowering.scalars.comparison import compare
from relix.lowering.scalars.mixed import common
from relix.operators.fix import round_by_round
from relix.operators.host import LoopHost, Stored
from relix.operators.numbered_rows import matched, working
from relix.planning.steps import Step
from relix_dialects import portable as sql


def closure_by_rounds(host: LoopHost, step: Step) -> Block:
    """Walks grow from the end that the σ above has fixed, if it has. That σ stays, so more pairs do no harm."""
    node, context = step.node, host.context
    assert isinstance(node, Closure)
    backwards = step.start is None and step.goal is not None
    edges = _edges(host, step, (node.b, node.a) if backwards else (node.a, node.b), node.undirected)
    first = edges.read()
    if (end := step.start or step.goal) is not None:
        first = filtered(
            context, first, lambda b: [compare(context, b.values[0], "=", b.lower(context, end), filtering=True)]
        )

    def longer(walks: Stored) -> Block:
        both = matched(context, walks.read(), 1, edges.read(), 0)
        return working(both, [both.values[0], both.values[3]])

    pairs = round_by_round(host, host.store(first), longer).read()
    if node.reflexive:
        pairs = _united(context, [pairs, _columns(edges.read(), 0, 0), _columns(edges.read(), 1, 1)])
    return (_columns(pairs, 1, 0) if backwards else pairs).but(heading=step.heading)


def _edges(host: LoopHost, step: Step, ends: tuple[str, str], undirected: bool) -> Stored:
    context = host.context
    block = plain(context, host.lower(step.inputs[0]))
    block = working(block, common(context, [block.named(each) for each in ends])[0])
    whole = filtered(context, block, lambda source: [sql.is_not_null(each) for each in source.values])
    edges = host.store(distinct(context, whole))
    return host.store(_united(context, [edges.read(), _columns(edges.read(), 1, 0)])) if undirected else edges


def _columns(block: Block, first: int, second: int) -> Block:
    return working(block, [block.values[first], block.values[second]])


def _united(context: Context, sides: list[Block]) -> Block:
    return plain(context, combined(context, SetKind.UNION, sides, unnamed(2)))
