"""The OPTIMIZE operator: from the rows to a problem for each group, and from the solutions back to rows."""

from __future__ import annotations

import math
from collections import Counter
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from relix.algebra.operators.in_engine import Optimize
from relix.analysis.schema.headings import derive_heading
from relix.errors import QueryExecutionError
from relix.lowering.relations.rows import with_column
from relix.lowering.scalars.numbers import QUOTIENT_PLACES
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import Array, concatenate, decimals
from relix.operators.extras import require_solvers
from relix.operators.host import Host
from relix.operators.optimize.problem import Problem, Subset
from relix.operators.optimize.terms import Terms, constraint_text, number_text
from relix.planning.plan.nodes import PlanNode

if TYPE_CHECKING:
    from relix.operators.optimize.integer_solver import IntegerSolver

_GROUPS_NAMED = 5
_OPEN_TIES = "the sum is the best, but an equally good subset may have earlier rows"


def optimize(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Optimize)
    require_solvers("OPTIMIZE")
    from relix.operators.optimize.integer_solver import IntegerSolver  # it loads OR-Tools

    terms = Terms(host, node, host.lower(plan_node.inputs[0]))
    numbers, shares, methods = [], [], Counter[str]()
    remarks: dict[int, tuple[str, str]] = {}  # by group: what an event says before its name, and after it
    with IntegerSolver() as solver:
        for rows in terms.groups():
            host.checkpoint()
            group = _Group(node, terms, rows)
            answer = group.allocate() if node.allocation else group.choose(solver)
            methods[group.method] += 1
            if answer is None and not node.skip_infeasible:
                raise group.infeasible_error()
            if answer is None:
                remarks[rows[0]] = "skipped", "the constraints cannot be met"
            elif isinstance(answer, Subset):
                numbers.append(group.used[answer.x])
                if node.gap is not None or answer.has_open_ties:
                    remarks[rows[0]] = "solved", _OPEN_TIES if answer.has_open_ties else group.describe_gap(answer)
            else:
                unused = rows[~terms.usable[rows]]
                numbers += [group.used, unused]
                shares += [answer, np.zeros(len(unused), object)]
    for name, (before, after) in zip(terms.name_groups(list(remarks)), remarks.values(), strict=True):
        host.report("OPTIMIZE", f"{before} {name}: {after}")
    for method, count in methods.items():
        host.report("SOLVER", f"{method} decided {count} problem{'s' * (count != 1)}")
    if not node.allocation:
        return terms.rows.take(concatenate(numbers))[0]
    column = decimals(concatenate(shares), QUOTIENT_PLACES, "an allocation")
    builder, (share,) = terms.rows.take(concatenate(numbers), column)
    return with_column(builder, derive_heading(node, [builder.heading]), share)


class _Group:
    """A PER group's problem, in terms of y from 0 to 1, where a row's x is `(low + width * y) / whole`."""

    def __init__(self, node: Optimize, terms: Terms, rows: Array) -> None:
        self._node, self._terms, self._rows = node, terms, rows
        self.used = used = rows[terms.usable[rows]]
        self._low, self._width, self._whole = np.zeros(len(used), object), np.ones(len(used), object), 1
        if node.allocation:
            self._whole = math.lcm(*(each.unit.denominator for each in terms.allocation))
            self._low, high = (each.units[used] * int(each.unit * self._whole) for each in terms.allocation)
            self._width = high - self._low
        self._gains = terms.objective.units[used] * self._width * (1 if node.maximize else -1)
        # For each constraint, its groups. One whose rows are all unusable is still there, with a sum of 0.
        self._groups = [np.unique(terms.first_rows[each.keys][rows]) for each in node.constraints]
        self._offsets = np.cumsum([0, *map(len, self._groups)])
        places, weights, lows, highs = zip(*map(self._build_rows, range(len(node.constraints))), strict=True)
        self._problem = Problem(np.array(places), np.array(weights), np.hstack(lows), np.hstack(highs)).tighten()
        self.method = "propagation"

    def _build_rows(self, index: int) -> tuple[Array, Array, Array, Array]:
        constraint, groups = self._node.constraints[index], self._groups[index]
        summed, bound = self._terms.sums[index], self._terms.bounds[index]
        places = np.searchsorted(groups, self._terms.first_rows[constraint.keys][self.used])
        ratio, units, spent = (
            bound.unit * self._whole / summed.unit,
            summed.units[self.used],
            np.zeros(len(groups), object),
        )
        np.add.at(spent, places, units * self._low)
        limits = bound.units[groups] * ratio.numerator - spent * ratio.denominator
        # A subset's sum is whole, so its bound can be rounded inward.
        factor, divisor = (ratio.denominator, 1) if self._node.allocation else (1, ratio.denominator)
        endless = np.full(len(groups), math.inf, object)
        lows = -endless if constraint.operator == "≤" else -(-limits // divisor)
        highs = endless if constraint.operator == "≥" else limits // divisor
        return places + self._offsets[index], units * self._width * factor, lows, highs

    def choose(self, solver: IntegerSolver) -> Subset | None:
        from relix.operators.optimize.subset import best_subset  # it loads OR-Tools

        gap = None if self._node.gap is None else Fraction(self._node.gap)
        found, self.method = best_subset(solver, self._problem, self._gains, gap)
        assert found is None or self._problem.admits(found.x)
        return found

    def allocate(self) -> Array | None:
        """Each usable row's allocation, in units of its last place."""
        from relix.operators.optimize.shares import best_shares  # it loads OR-Tools

        by_groups = any(each.keys for each in self._node.constraints)
        if not len(self.used) and not (by_groups and self._problem.is_infeasible):
            return np.zeros(0, object)
        if self._problem.is_infeasible:
            return None
        self.method = "LP"
        if (found := best_shares(self._problem, self._gains)) is None:
            return None
        shares, denominator = found
        scaled = (self._low * denominator + self._width * shares) * 10**QUOTIENT_PLACES
        denominator *= self._whole
        rounded: Array = np.sign(scaled) * ((2 * np.abs(scaled) + denominator) // (2 * denominator))
        return rounded

    def describe_gap(self, found: Subset) -> str:
        gain, unit = self._gains[found.x].sum(), self._terms.objective.unit * (1 if self._node.maximize else -1)
        percent = Fraction(math.ceil(Fraction(found.ceiling - gain, abs(gain) or 1) * 10**6), 10**4)
        return (
            f"the sum is {number_text(gain * unit)} and none is {'above' if self._node.maximize else 'below'} "
            f"{number_text(found.ceiling * unit)}, a proven gap of {number_text(percent)}%"
        )

    def infeasible_error(self) -> QueryExecutionError:
        from relix.operators.optimize.conflicts import find_conflict  # it loads OR-Tools

        conflict, lines = find_conflict(self._problem, whole=not self._node.allocation), []
        for constraint, groups, offset in zip(self._node.constraints, self._groups, self._offsets, strict=False):
            own = groups[conflict[(offset <= conflict) & (conflict < offset + len(groups))] - offset].tolist()
            if own and constraint.keys:
                more = [f"and {len(own) - _GROUPS_NAMED:,} more"] * (len(own) > _GROUPS_NAMED)
                names = self._terms.name_groups(own[:_GROUPS_NAMED], constraint.keys)
                lines.append(f"{constraint_text(constraint)} ({'; '.join([*names, *more])})")
            elif own:
                lines.append(constraint_text(constraint))
        cause = "These conflict:" if len(conflict) > 1 else "This one fails by itself:"
        nulls = len(self._rows) - len(self.used)
        left_out = f" ({nulls:,} row{'s' * (nulls != 1)} with a NULL in a SUM cannot be used.)" if nulls else ""
        return QueryExecutionError(
            f"OPTIMIZE has no solution for {self._terms.name_groups([self._rows[0]])[0]}: the constraints cannot be "
            f"met. {cause} {' AND '.join(lines)}.{left_out} Loosen them, or write SKIP INFEASIBLE before the input "
            "(in Python, skip_infeasible=True) to get no rows for it"
        )
