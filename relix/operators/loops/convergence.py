"""The convergence check of ITERATE's UNTIL … WITHIN … PER."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.operators.in_engine import Iterate, UntilConverged
from relix.algebra.relations import JoinKind
from relix.analysis.labels import label_of
from relix.errors import QueryExecutionError
from relix.lowering.relations import joins, rows
from relix.lowering.relations.aggregation import grouping
from relix.lowering.scalars import numbers
from relix.lowering.scalars.comparison import make_comparable
from relix.lowering.scalars.mixed import convert, narrow_to_kind
from relix.lowering.select_builder import SelectBuilder, count_rows
from relix.operators.host import LoopHost, Stored
from relix.operators.loops.states import prepare_exists
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain, exact, is_number


class Convergence:
    def __init__(self, host: LoopHost, loop: Iterate, heading: Heading) -> None:
        assert isinstance(loop.stop, UntilConverged)
        self._host = host
        self._stop = loop.stop
        self._title = label_of(loop)
        if heading.open:
            raise QueryExecutionError(f"{self._title} needs a base with known columns; choose them with π")
        self._positions = {name: heading.position(name) or 0 for name in loop.stop.columns}
        self._repeats_a_key = prepare_exists(host, self._repeated_keys)
        self._has_changed = prepare_exists(
            host, lambda new, old: host.apply(self._changed_rows, new.read(), old.read())
        )

    def check(self, state: Stored) -> None:
        """Raises unless each key has one row, whose watched values are numbers or NULL."""
        if self._repeats_a_key(state):
            raise QueryExecutionError(f"{self._title}: two rows share a key ({', '.join(self._stop.per)})")
        for name, position in self._positions.items():
            if not is_number(state.types[position]) and self._has_other_values(state, name):
                raise QueryExecutionError(f"{self._title}: '{name}' holds a value that is not a number")

    def has_converged(self, new: Stored, old: Stored) -> bool:
        return new.rows == old.rows and not self._has_changed(new, old)

    def _repeated_keys(self, state: Stored) -> SelectBuilder:
        context, builder = self._host.context, state.read()
        builder, keys = grouping.project_keys(context, builder, [builder.named(name) for name in self._stop.per])
        sizes = grouping.group_by(
            context, builder, keys, [grouping.LoweredAggregate([count_rows()])], grouping.unnamed_heading(len(keys) + 1)
        )
        return rows.add_filter(
            context, sizes, lambda found: [sql.binary_predicate(exp.GT, found.values[-1], sql.literal(1))]
        )

    def _has_other_values(self, state: Stored, name: str) -> bool:
        def wrong(builder: SelectBuilder) -> list[Expr]:
            return [sql.is_not_null(builder.named(name)), sql.is_null(_number(builder, name))]

        return prepare_exists(self._host, lambda each: rows.add_filter(self._host.context, each.read(), wrong))(state)

    def _changed_rows(self, new: SelectBuilder, old: SelectBuilder) -> SelectBuilder:
        """The new rows that have no old one of the same key and close values."""
        context, stop = self._host.context, self._stop

        def same_key(left: SelectBuilder, right: SelectBuilder, both: SelectBuilder) -> list[Expr]:
            return [
                sql.binary_predicate(exp.NullSafeEQ, *make_comparable(context, [left.named(k), right.named(k)]))
                for k in stop.per
            ]

        def near(a: Expr, b: Expr) -> Expr:
            gap = numbers.arithmetic(context, a, "-", b)
            within = sql.binary_predicate(
                exp.LTE, *make_comparable(context, [sql.call(Op.ABS, type_of(gap), gap), sql.literal(stop.within)])
            )
            return sql.any_of([within, sql.all_of([sql.is_null(a), sql.is_null(b)])])

        def partners(left: SelectBuilder, right: SelectBuilder, both: SelectBuilder) -> list[Expr]:
            return [*same_key(left, right, both), *(near(_number(left, c), _number(right, c)) for c in stop.columns)]

        return joins.build_join(context, JoinKind.ANTI, new, old, partners)


def _number(builder: SelectBuilder, name: str) -> Expr:
    value = narrow_to_kind(builder.named(name), "number")
    return convert(value, exact(1)) if type_of(value) is Plain.NULL else value
