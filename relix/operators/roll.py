"""ROLL: draws with replacement, a chunk at a time."""

from __future__ import annotations

import numpy as np
from sqlglot import exp

from relix.algebra.operators.in_engine import Roll
from relix.lowering.context import Context
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.floats import nearest_double
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import numbers_in
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, finite_number
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import Plain


class RowSampler:
    """The input of a ROLL, stored, and the chance of each of its rows."""

    def __init__(self, host: Host, plan_node: PlanNode) -> None:
        node = plan_node.node
        assert isinstance(node, Roll)
        self._random = np.random.default_rng(node.seed)
        self._rows = NumberedRows(
            host, host.lower(plan_node.inputs[0]), lambda rows, _: [_weight(host.context, node, rows)]
        )
        weights = numbers_in(self._rows.fetch_computed().arrays[0])
        self.is_empty = not weights.any()
        # Scaled first, since the sum of large doubles can be infinite.
        scaled = weights if self.is_empty else weights / weights.max()
        self._chances = scaled / (scaled.sum() or 1)

    def draw(self, times: int) -> SelectBuilder:
        """Draws the next rows, in order; none if every weight is 0."""
        drawn = (
            np.zeros(0, np.int64) if self.is_empty else self._random.choice(self._rows.count, times, p=self._chances)
        )
        return self._rows.take(drawn)[0]


def _weight(context: Context, node: Roll, builder: SelectBuilder) -> Expr:
    zero = convert(sql.literal(0), Plain.FLOAT)
    if node.weight is None:
        return convert(sql.literal(1), Plain.FLOAT)
    what = f"ROLL's weight {context.quote(node.weight)}"

    def not_negative(weight: Expr) -> Expr:
        double = nearest_double(weight)
        return fail_if(
            double, [], sql.binary_predicate(exp.LT, double, zero), f"{what} cannot be negative: ", quote_value(weight)
        )

    weight = finite_number(context, builder.lower(context, node.weight), what)
    return sql.coalesce(Plain.FLOAT, sql.let(weight, not_negative), zero)
