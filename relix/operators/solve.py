"""SOLVE for one equation, which is a CASE for each of its columns."""

from __future__ import annotations

from collections import Counter

from relix.algebra.heading import Column
from relix.algebra.in_engine import Solve
from relix.algebra.node import fold, postorder
from relix.algebra.scalars import Arithmetic, Negate, Ref, Scalar
from relix.algebra.types import ANY, NUMBER
from relix.analysis.resolution import resolve
from relix.lowering.block import Block, plain
from relix.lowering.context import Context
from relix.lowering.scalars.expressions import lower_value, of_type
from relix.lowering.scalars.mixed import choose
from relix.operators.host import Host
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import Plain

_OPPOSITE = {"+": "-", "-": "+", "*": "/", "/": "*"}


def solve(host: Host, step: Step) -> Block:
    node = step.node
    assert isinstance(node, Solve)
    return host.apply(lambda block: _filled(host.context, node, block), host.lower(step.inputs[0]))


def _filled(context: Context, node: Solve, block: Block) -> Block:
    block = plain(context, block)
    refs = [each for side in (node.left, node.right) for each in postorder(side) if isinstance(each, Ref)]
    block = _with_fields(block, refs)
    positions = {ref: resolve(ref, block.heading).position for ref in refs}

    def occurrences(side: Scalar) -> Counter[int | None]:
        return fold(
            side, lambda each, parts: Counter([positions[each]]) if isinstance(each, Ref) else sum(parts, Counter())
        )

    def number(ref: Ref) -> Expr:
        return of_type(context, block.read(ref), NUMBER, f"'{'.'.join(ref.parts)}' in SOLVE")

    values, hidden = list(block.values), dict(block.hidden)
    times = occurrences(node.left) + occurrences(node.right)
    for position, unknown in {position: ref for ref, position in positions.items()}.items():
        assert position is not None
        name = block.heading.names[position]
        others = [sql.is_not_null(block.values[each]) for each in times if each is not None and each != position]
        alone = sql.all_of([sql.is_null(block.values[position]), *others])
        if times[position] == 1:
            solution = lower_value(context, _isolated(unknown, node.left, node.right), number)
        else:
            solution = sql.fail(Plain.NULL, f"SOLVE cannot yet find '{name}', which the equation has more than once")
        values[position] = choose(context, [(alone, solution)], block.values[position])
        if (present := ("present", name.lower())) in hidden:
            hidden[present] = sql.any_of([hidden[present], alone])
    return block.but(values=tuple(values), hidden=hidden)


def _with_fields(block: Block, refs: list[Ref]) -> Block:
    """A field that no schema-on-read row has is NULL in all of them, and may be filled."""
    for ref in refs:
        if resolve(ref, block.heading).position is None:
            heading = block.heading.with_columns([*block.heading.columns, Column(ref.parts[-1], ANY)])
            hidden = {**block.hidden, ("present", ref.parts[-1].lower()): sql.literal(False)}
            block = block.but(heading=heading, values=(*block.values, sql.null()), hidden=hidden)
    return block


def _isolated(unknown: Ref, left: Scalar, right: Scalar) -> Scalar:
    """What `unknown` equals: the other side, with the unknown's own side undone from the outside in."""
    holding = set()
    for each in (*postorder(left), *postorder(right)):
        if each == unknown or any(part in holding for part in each.children):
            holding.add(each)
    side, value = (left, right) if left in holding else (right, left)
    while side != unknown:
        if isinstance(side, Negate):
            side, value = side.operand, Negate(value)
            continue
        assert isinstance(side, Arithmetic)
        first, operator, second = side.left, side.operator, side.right
        if first in holding:
            side, value = first, Arithmetic(value, _OPPOSITE[operator], second)
        elif operator in "+*":
            side, value = second, Arithmetic(value, _OPPOSITE[operator], first)
        else:
            side, value = second, Arithmetic(first, operator, value)
    return value
