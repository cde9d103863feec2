"""From the rows of a SOLVE to their unknowns' values, and back into the rows."""

from __future__ import annotations

from collections.abc import Mapping

from relix.algebra.heading import Column
from relix.algebra.in_engine import Equation, Solve
from relix.algebra.node import Node, transform
from relix.algebra.scalars import Ref
from relix.algebra.types import ANY
from relix.analysis.equations import expanded, operands, terms_of
from relix.analysis.resolution import resolve
from relix.lowering.block import Block, plain
from relix.lowering.context import Context
from relix.lowering.scalars.mixed import choose
from relix.operators.host import Host
from relix.operators.solve.isolating import isolated, occurring_once
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.portable import Expr


def solve(host: Host, step: Step) -> Block:
    node = step.node
    assert isinstance(node, Solve)
    block, equations = _with_columns_named(host.lower(step.inputs[0]), [expanded(each) for each in node.equations])
    columns = [term for term in terms_of(*equations) if isinstance(term, Ref)]
    simple = occurring_once(equations[0]) if len(equations) == 1 and not node.per else []

    def by_isolating(rows: Block) -> Block:
        rows = plain(host.context, rows)
        return _filled(host.context, rows, isolated(host.context, equations[0], {c: rows.read(c) for c in columns}))

    if len(simple) < len(columns):
        from relix.operators.solve.problems import Problems  # it loads NumPy

        problems = Problems(host, node.replace(equations=equations), columns, block)
        answers = problems.answers(leaving=simple)

        def by_answers(found: Block) -> Block:
            rows, values = problems.beside(found)
            return _filled(
                host.context, rows, {c: (sql.is_not_null(v), v) for c, v in zip(columns, values, strict=True)}
            )

        block = host.apply(by_answers, answers)
    return host.apply(by_isolating, block) if simple else block


def _with_columns_named(block: Block, equations: list[Equation]) -> tuple[Block, tuple[Equation, ...]]:
    """Gives each column one spelling. A field that no schema-on-read row has is NULL in all, and may be filled."""
    spelled: dict[Node, Node] = {}
    for term in terms_of(*equations):
        if not isinstance(term, Ref):
            continue
        if (position := resolve(term, block.heading).position) is None:
            heading = block.heading.with_columns([*block.heading.columns, Column(term.parts[-1], ANY)])
            hidden = {**block.hidden, ("present", term.parts[-1].lower()): sql.literal(False)}
            block, position = block.but(heading=heading, values=(*block.values, sql.null()), hidden=hidden), -1
        spelled[term] = Ref((block.heading.names[position],))
    return block, tuple(transform(each, lambda part: spelled.get(part, part), operands) for each in equations)


def _filled(context: Context, block: Block, found: Mapping[Ref, tuple[Expr, Expr]]) -> Block:
    """`found` has, for some columns, where to fill them and with what."""
    values, hidden = list(block.values), dict(block.hidden)
    for column, (where, value) in found.items():
        position = resolve(column, block.heading).position
        assert position is not None
        values[position] = choose(context, [(where, value)], block.values[position])
        if (present := ("present", column.parts[0].lower())) in hidden:
            hidden[present] = sql.any_of([hidden[present], where])
    return block.but(values=tuple(values), hidden=hidden)
