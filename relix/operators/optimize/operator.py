"""The OPTIMIZE operator: from the rows to a problem for each group, and from the solutions back to rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from relix.algebra.operators.in_engine import Allocation, Optimize
from relix.algebra.scalars import Scalar
from relix.analysis.schema.headings import derive_heading
from relix.errors import QueryExecutionError
from relix.lowering.context import Context
from relix.lowering.relations.rows import with_column
from relix.lowering.scalars.display import concat
from relix.lowering.scalars.numbers import QUOTIENT_PLACES
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import Array, concatenate, decimals, is_present, numbers_in, run_starts, scale_of
from relix.operators.extras import require_solvers
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, describe_values, finite_number, first_of_group
from relix.operators.optimize.problem import Problem
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import Plain, ValueType


def optimize(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Optimize)
    require_solvers("OPTIMIZE")
    rows = NumberedRows(
        host,
        host.lower(plan_node.inputs[0]),
        lambda builder, position: _computed_columns(host.context, node, builder, position),
    )
    computed = rows.fetch_computed()
    labels, usable = computed.arrays[0], np.all([is_present(each) for each in computed.arrays[2:]], axis=0)
    sums = [_to_integers(*each) for each in zip(computed.arrays[2:], computed.types[2:], strict=True)]
    gains = sums[0][0] if node.maximize else -sums[0][0]

    numbers, shares = [], []
    for group in _groups(numbers_in(computed.arrays[1])):
        used, unused = group[usable[group]], group[~usable[group]]
        answer = _solve_group(host, node, gains[used], [(units[used], unit) for units, unit in sums[1:]])
        if answer is None and not node.skip_infeasible:
            raise QueryExecutionError(
                f"OPTIMIZE has no solution for {labels[group[0]].as_py()}: the constraints cannot be met. Loosen them, "
                "or write SKIP INFEASIBLE before the input (in Python, skip_infeasible=True) to get no rows for it"
            )
        if answer is None:
            host.report("OPTIMIZE", f"skipped {labels[group[0]].as_py()}: the constraints cannot be met")
        elif node.allocation:
            numbers += [used, unused]
            shares += [answer, np.zeros(len(unused), object)]
        else:
            numbers.append(used[answer])
    if not node.allocation:
        return rows.take(concatenate(numbers))[0]
    builder, (share,) = rows.take(concatenate(numbers), decimals(concatenate(shares), QUOTIENT_PLACES, "an allocation"))
    return with_column(builder, derive_heading(node, [builder.heading]), share)


def _computed_columns(context: Context, node: Optimize, builder: SelectBuilder, position: Expr) -> list[Expr]:
    """Each row's group, in words and as its first row, and its term in each SUM."""
    words = concat(["the group", *describe_values(builder, node.per)]) if node.per else sql.literal("the input")
    terms = [
        _lower_term(context, builder, each) for each in (node.objective, *(each.value for each in node.constraints))
    ]
    return [words, first_of_group(builder, node.per, position), *terms]


def _lower_term(context: Context, builder: SelectBuilder, scalar: Scalar) -> Expr:
    return finite_number(context, builder.lower(context, scalar), f"{context.quote(scalar)} in OPTIMIZE")


def _to_integers(array: pa.Array, type_: ValueType) -> tuple[Array, Fraction]:
    """Integers with no common factor, and what one of them is worth. A double means its shortest text."""
    numbers = np.where(is_present(array), numbers_in(array), 0)
    if type_ is Plain.FLOAT:
        fractions = [Fraction(Decimal(repr(each))) for each in numbers.tolist()]
        denominator = math.lcm(*(each.denominator for each in fractions))
        units = [each.numerator * (denominator // each.denominator) for each in fractions]
    else:
        units, denominator = numbers.tolist(), 10 ** scale_of(type_)
    factor = math.gcd(*units) or 1
    return np.array(units, object) // factor, Fraction(factor, denominator)


def _groups(first_rows: Array) -> Iterator[Array]:
    order = np.argsort(first_rows, kind="stable")
    yield from np.split(order, run_starts(first_rows[order]))[1:]


def _solve_group(host: Host, node: Optimize, gains: Array, sums: list[tuple[Array, Fraction]]) -> Array | None:
    """Solves one group: gives which rows are chosen, or each one's allocation in units of its last place."""
    from relix.operators.optimize.shares import best_shares
    from relix.operators.optimize.subset import best_subset

    host.checkpoint()
    if node.allocation and not len(gains):
        return np.zeros(0, object)
    span = node.allocation or Allocation(Decimal(0), Decimal(1), "")
    low, width = Fraction(span.low), Fraction(span.high) - Fraction(span.low)
    problem = _build_problem(node, sums, low, width)
    if problem.is_infeasible:
        return None
    if not node.allocation:
        return best_subset(host, problem, gains) if len(gains) else np.zeros(0, bool)
    if (found := best_shares(host, problem, gains)) is None:
        return None
    shares, whole = found
    offset, slope = low * 10**QUOTIENT_PLACES, width * 10**QUOTIENT_PLACES / whole
    scaled = offset.numerator * slope.denominator + shares * (slope.numerator * offset.denominator)
    denominator = offset.denominator * slope.denominator
    rounded: Array = np.sign(scaled) * ((2 * np.abs(scaled) + denominator) // (2 * denominator))
    return rounded


def _build_problem(node: Optimize, sums: list[tuple[Array, Fraction]], low: Fraction, width: Fraction) -> Problem:
    """Builds the problem in terms of y from 0 to 1, where a row's x is `low + width * y`."""
    matrix, lows, highs = [], [], []
    for constraint, (units, unit) in zip(node.constraints, sums, strict=True):
        bound = Fraction(constraint.bound) / unit - low * units.sum()
        # A subset's sum is whole, so its bound can be rounded inward.
        factor = bound.denominator * width.denominator if node.allocation else 1
        matrix.append(units * int(width * factor))
        lows.append(-math.inf if constraint.operator == "≤" else math.ceil(bound * factor))
        highs.append(math.inf if constraint.operator == "≥" else math.floor(bound * factor))
    return Problem(np.array(matrix, object), np.array(lows, object), np.array(highs, object)).tighten()
