"""The rows of a SOLVE that SQL cannot fill, as problems: one for each row, or with PER for each group."""

from __future__ import annotations

import decimal
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
from sqlglot import exp

from relix.algebra.operators.in_engine import Solve
from relix.algebra.relations import SetKind
from relix.algebra.scalars import Literal, Ref, Scalar
from relix.analysis.schema.equations import terms_of
from relix.errors import QueryExecutionError
from relix.lowering.relations import sets, tables
from relix.lowering.relations.aggregation.grouping import max_of, unnamed_heading
from relix.lowering.scalars.display import concat
from relix.lowering.scalars.mixed import choose
from relix.lowering.scalars.numbers import QUOTIENT_PLACES
from relix.lowering.select_builder import OrderKey, SelectBuilder
from relix.operators.arrays import Array, Column, columns_of, counts, decimals, numbers_in, run_starts, scale_of
from relix.operators.host import Host
from relix.operators.numbered_rows import (
    NumberedRows,
    describe_values,
    finite_number,
    first_of_group,
    over_group,
    project_values,
)
from relix.operators.solve.least_squares import NonlinearSolver, as_decimals, map_elements, solve_linear, with_digits
from relix.operators.solve.system import System, Unsolvable, degree
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import MAX_DIGITS, Plain, ValueType

_WITHIN, _ROUNDS = Decimal("1e-10"), 100
# Problems are taken from so many rows at a time, which keeps memory level and lets a run be stopped.
_BATCH_ROWS = 50_000


class Problems:
    """The stored input. A problem's number is the position of its first row."""

    def __init__(self, host: Host, node: Solve, columns: Sequence[Ref], builder: SelectBuilder) -> None:
        self._host, self._node, self._columns = host, node, columns
        self._is_numbered = (builder.natural or bool(builder.order)) and not host.context.batch
        self._rows = NumberedRows(host, builder, self._computed_columns, counted=bool(node.per))

    def _computed_columns(self, builder: SelectBuilder, position: Expr) -> list[Expr]:
        """A row's problem, and for each column whether that problem knows it."""
        present = [sql.is_not_null(builder.read(column)) for column in self._columns]
        if not (keys := self._node.per):
            return [position, *present]
        return [
            first_of_group(builder, keys, position),
            *(over_group(builder, keys, max_of(each)) for each in present),
        ]

    def left_join(self, answers: SelectBuilder) -> tuple[SelectBuilder, Sequence[Expr]]:
        """The rows, and for each of the columns what to fill it with, or NULL."""
        return self._rows.left_join(answers, key=0)

    def solve(self, skip: Sequence[Ref]) -> SelectBuilder:
        """Gives each solved problem's number, and a value for each column. Lone unknowns in `skip` are not sought."""
        found = [
            builder
            for unknowns in self._sets_of_unknowns()
            if unknowns[0] not in skip
            for first in range(1, self._rows.count + 1, _BATCH_ROWS)
            if (builder := self._solve_batch(unknowns, first))
        ]
        heading = unnamed_heading(1 + len(self._columns))
        if len(found) < 2:
            return found[0] if found else tables.empty(heading)
        return self._host.apply(
            lambda *all_: sets.build_compound(self._host.context, SetKind.UNION_ALL, all_, heading), *found
        )

    def _sets_of_unknowns(self) -> Iterator[list[Ref]]:
        builder, (_, _, *knows) = self._rows.read()
        patterns = self._host.to_arrow(project_values(builder, knows).unordered().but(distinct=True), counted=False)
        for pattern in sorted(zip(*(each.to_pylist() for each in patterns.arrays), strict=True)):
            unknowns = [column for column, known in zip(self._columns, pattern, strict=True) if not known]
            if unknowns and (self._node.per or len(unknowns) == len(self._node.equations)):
                yield unknowns

    def _solve_batch(self, unknowns: Sequence[Ref], first: int) -> SelectBuilder | None:
        """The answers to the problems with just these unknowns, in the batch that starts at `first`."""
        host, node = self._host, self._node
        host.checkpoint()
        terms = [each for each in terms_of(*node.equations) if each not in unknowns and not isinstance(each, Literal)]
        is_linear = all(degree(each, unknowns) < 2 for each in node.equations)
        builder = host.apply(lambda: self._select_batch(unknowns, first, terms, with_starts=not is_linear))
        fetched = host.to_arrow(builder, counted=False)
        if not fetched.rows:
            return None
        problem_of_row = numbers_in(fetched.arrays[0])
        firsts = run_starts(problem_of_row)
        numbers, sizes = problem_of_row[firsts], np.diff(firsts, append=fetched.rows)
        values = list(map(_decimals_in, fetched.arrays[1:], fetched.types[1:]))
        system = System(node.equations, unknowns, dict(zip(terms, values, strict=False)), sizes)
        if not len(enough := np.flatnonzero(sizes * len(node.equations) >= len(unknowns))):
            return None
        system, numbers = system.restrict(enough), numbers[enough]
        try:
            if is_linear:
                point, determined = solve_linear(system)
            else:
                within = _WITHIN if node.within is None else node.within
                search = NonlinearSolver(within, node.rounds or _ROUNDS, bool(node.per), host.checkpoint)
                point, determined = search.run(system, np.column_stack(values[len(terms) :])[firsts[enough]])
        except Unsolvable as error:
            raise self._unsolvable_error(unknowns, int(numbers[error.problem]), error.reason, is_linear) from None
        rounded = [_round_to_column(point[determined, i], each) for i, each in enumerate(unknowns)]
        builder = host.from_arrow(unnamed_heading(1 + len(rounded)), columns_of(counts(numbers[determined]), *rounded))
        filled = dict(zip(unknowns, builder.values[1:], strict=True))
        return project_values(
            builder, [builder.values[0], *(filled.get(column, sql.null()) for column in self._columns)]
        )

    def _select_batch(
        self, unknowns: Sequence[Ref], first: int, terms: Sequence[Scalar], with_starts: bool
    ) -> SelectBuilder:
        """Each usable row's problem, its known `terms`, and where its unknowns start."""
        context = self._host.context
        builder, (position, problem, *knows) = self._rows.read()
        known = [builder.lower(context, term) for term in terms]
        where = [
            sql.binary_predicate(exp.GTE, problem, sql.literal(first)),
            sql.binary_predicate(exp.LT, problem, sql.literal(first + _BATCH_ROWS)),
            *(sql.negation(knows[self._columns.index(each)]) for each in unknowns),
            *map(sql.is_not_null, known),
        ]
        given = {start.column.lower(): start.value for start in self._node.starts}
        values = [
            finite_number(context, v, f"'{context.quote(t)}' in SOLVE") for t, v in zip(terms, known, strict=True)
        ]
        for (name,) in (each.parts for each in unknowns) if with_starts else ():
            start = builder.lower(context, given.get(name.lower(), Literal(None)))
            values.append(sql.let(finite_number(context, start, f"START {name}"), self._or_one))
        return project_values(builder, [problem, *values]).but(
            where=tuple(where), order=(OrderKey(problem), OrderKey(position)), natural=False
        )

    def _or_one(self, start: Expr) -> Expr:
        return choose(self._host.context, [(sql.is_null(start), sql.literal(1))], start)

    def _unsolvable_error(
        self, unknowns: Sequence[Ref], problem: int, reason: str, is_linear: bool
    ) -> QueryExecutionError:
        builder, (position, *_) = self._rows.read()
        keys = self._node.per
        words = concat(describe_values(builder, keys or [column.parts[0] for column in self._columns]))
        row = (
            project_values(builder, [words])
            .unordered()
            .but(where=(sql.binary_predicate(exp.EQ, position, sql.literal(problem)),))
        )
        values = self._host.to_arrow(row, counted=False).arrays[0][0].as_py()
        which = "the group" if keys else f"row {problem}" if self._is_numbered else "the row"
        sought = ", ".join(f"'{each.parts[0]}'" for each in unknowns)
        hint = (
            "" if is_linear or "zero" in reason else "; if there is an answer, START nearer to it or allow more ROUNDS"
        )
        return QueryExecutionError(f"SOLVE {reason} for {sought} in {which} with{values}{hint}")


def _decimals_in(array: pa.Array, type_: ValueType) -> Array:
    """A column as Decimals. A double means its shortest text."""
    numbers = numbers_in(array)
    with with_digits(MAX_DIGITS):
        if type_ is Plain.FLOAT:
            return as_decimals(numbers.astype(str))
        return np.asarray(numbers.astype(object) * Decimal(1).scaleb(-scale_of(type_)))


def _round_to_column(values: Array, unknown: Ref) -> Column:
    """Rounds to 10 places, halves away from zero. Rounding to fewer digits first restores a half that division cut."""
    with with_digits(MAX_DIGITS + 2 * QUOTIENT_PLACES) as context:
        context.rounding = decimal.ROUND_HALF_UP
        units = map_elements(map_elements(values * 10**QUOTIENT_PLACES, context.to_integral), int)
    # Places that no value uses would only crowd out whole digits.
    places = QUOTIENT_PLACES
    while places and not (units % 10).any():
        units, places = units // 10, places - 1
    return decimals(units, places, f"'{unknown.parts[0]}' in SOLVE")
