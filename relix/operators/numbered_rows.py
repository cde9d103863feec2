"""An operator's input, kept in the engine while Python works on the numbers of its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sqlglot import exp

from relix.algebra.relations import JoinKind
from relix.algebra.types import NUMBER
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import min_of, unnamed_heading
from relix.lowering.relations.joins import build_join
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import OrderKey, SelectBuilder, number_rows, window
from relix.operators.arrays import Array, Column, columns_of, counts
from relix.operators.host import Columns, Host
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import Plain, exact


def project_values(builder: SelectBuilder, values: Sequence[Expr]) -> SelectBuilder:
    """Projects the rows onto these values, as unnamed columns."""
    return builder.but(heading=unnamed_heading(len(values)), values=tuple(values), hidden={})


def equi_join(
    context: Context, left: SelectBuilder, mine: int, right: SelectBuilder, theirs: int, kind: JoinKind = JoinKind.INNER
) -> SelectBuilder:
    """Joins the rows that have the same value in these columns."""

    def same(a: SelectBuilder, b: SelectBuilder, _: SelectBuilder) -> list[Expr]:
        return [sql.binary_predicate(exp.NullSafeEQ, equality_key(a.values[mine]), equality_key(b.values[theirs]))]

    return build_join(context, kind, project_values(left, left.values), project_values(right, right.values), same)


def finite_number(context: Context, value: Expr, what: str) -> Expr:
    """`value` as a number or NULL. Anything else is an error, as are NaN and the infinities."""
    value = check_type(context, value, NUMBER, what)
    if type_of(value) is not Plain.FLOAT:
        return convert(value, exact(1)) if type_of(value) is Plain.NULL else value

    def finite(bound: Expr) -> Expr:
        wrong = sql.negation(sql.call(Op.IS_FINITE, Plain.BOOLEAN, bound))
        return fail_if(bound, [], wrong, f"{what} must be a finite number, not ", quote_value(bound))

    return sql.let(value, finite)


def over_group(builder: SelectBuilder, keys: Sequence[str], aggregate: Expr) -> Expr:
    """For each row, an aggregate of the rows that have its values in the columns `keys`."""
    return window(aggregate, [equality_key(key) for key in map(builder.named, keys) if not facts(key).constant])


def first_of_group(builder: SelectBuilder, keys: Sequence[str], position: Expr) -> Expr:
    return over_group(builder, keys, min_of(position))


def describe_values(builder: SelectBuilder, names: Sequence[str]) -> list[str | Expr]:
    """The parts of a text such as ` a = 1, b = 'x'`."""
    words: list[str | Expr] = []
    for name in names:
        value = sql.coalesce(Plain.STRING, quote_value(builder.named(name)), sql.literal("NULL"))
        words += [f"{',' * bool(words)} {name} = ", value]
    return words


class NumberedRows:
    """Rows numbered from 0 in their order, each with the columns that `compute` gives for it and its position."""

    def __init__(
        self,
        host: Host,
        builder: SelectBuilder,
        compute: Callable[[SelectBuilder, Expr], Sequence[Expr]],
        counted: bool = True,
    ) -> None:
        def add_columns(source: SelectBuilder) -> SelectBuilder:
            source, position = number_rows(host.context, source, from_one=True)
            assert position is not None
            values = (*source.values, *source.hidden.values(), position, *compute(source, position))
            return project_values(source, values).unordered()

        self._host, self._block = host, builder
        self._position_column = len(builder.values) + len(builder.hidden)
        self._stored = host.store(host.apply(add_columns, builder), counted)
        self.count = self._stored.rows

    def read(self) -> tuple[SelectBuilder, Sequence[Expr]]:
        """The rows, and their positions and computed columns."""
        return self._restore_heading(self._stored.read(), self._position_column)

    def _restore_heading(self, builder: SelectBuilder, extra_from: int) -> tuple[SelectBuilder, Sequence[Expr]]:
        width = len(self._block.values)
        hidden = dict(zip(self._block.hidden, builder.values[width:], strict=False))
        rows = builder.but(heading=self._block.heading, values=builder.values[:width], hidden=hidden)
        return rows, builder.values[extra_from:]

    def left_join(self, other: SelectBuilder, key: int) -> tuple[SelectBuilder, Sequence[Expr]]:
        """Left-joins the rows, in order, to `other`, on computed column `key` and its first. Also gives its others."""
        mine = self._stored.read()
        both = equi_join(self._host.context, mine, self._position_column + 1 + key, other, 0, JoinKind.LEFT_OUTER)
        return self._restore_heading(
            both.but(order=(OrderKey(both.values[self._position_column], position=True),)), len(mine.values) + 1
        )

    def read_computed(self) -> SelectBuilder:
        """The rows' positions, which count from 1, and then their computed columns."""
        builder = self._stored.read()
        return project_values(builder, builder.values[self._position_column :]).unordered()

    def fetch_computed(self) -> Columns:
        builder = self.read_computed()
        position, *computed = builder.values
        return self._host.to_arrow(
            project_values(builder, computed).but(order=(OrderKey(position, position=True),), natural=False)
        )

    def with_positions(self) -> SelectBuilder:
        """The rows' columns, and then their positions."""
        builder = self._stored.read()
        return project_values(
            builder, [*builder.values[: len(self._block.values)], builder.values[self._position_column]]
        )

    def take(self, numbers: Array, *beside: Column) -> tuple[SelectBuilder, Sequence[Expr]]:
        """The rows with these numbers, in that order, and the values that are given `beside` them."""
        wanted = columns_of(counts(numbers + 1), counts(np.arange(len(numbers))), *beside)
        listed = self._host.from_arrow(unnamed_heading(len(wanted.arrays)), wanted)
        both = equi_join(self._host.context, self._stored.read(), self._position_column, listed, 0)
        rows, (rank, *extra) = self._restore_heading(both, 1 - len(wanted.arrays))
        return rows.but(order=(OrderKey(rank, position=True),)), extra
