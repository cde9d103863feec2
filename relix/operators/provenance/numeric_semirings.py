"""The semirings whose values are one number: counts and costs."""

from __future__ import annotations

from abc import abstractmethod

from sqlglot import exp

from relix.algebra.relations import JoinKind
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, min_of
from relix.lowering.relations.joins import build_join
from relix.lowering.relations.rows import add_filter
from relix.lowering.scalars.floats import nearest_double
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.numbers import to_whole
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import Host, Stored
from relix.operators.provenance.annotated_rows import merge_equal_rows
from relix.operators.provenance.leaves import Leaf, weight_of
from relix.operators.provenance.sql_semiring import NEGATIVE_CYCLE, BaseAnnotator, SqlSemiring, WalkFilter
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import Plain

# Every integer below this is a double.
EXACT_COUNTS = 2**53


def _double(value: int) -> Expr:
    return convert(sql.literal(value), Plain.FLOAT)


def _sum(value: Expr) -> Expr:
    return sql.unary(exp.Sum, Plain.FLOAT, value, constant=False)


class _NumericSemiring(SqlSemiring):
    defers_sums = True

    def __init__(self, host: Host, weight: str | None) -> None:
        super().__init__(host)
        self._weight = weight
        self.has_zeros = weight is not None

    def base(self, leaf: Leaf) -> BaseAnnotator:
        def value(builder: SelectBuilder, position: Expr) -> Expr:
            weight = weight_of(builder, self._weight)
            return self.one() if weight is None else sql.coalesce(Plain.FLOAT, self._convert_weight(weight), self.one())

        return value

    def _convert_weight(self, weight: Expr) -> Expr:
        return nearest_double(weight)

    @abstractmethod
    def _is_present(self, annotation: Expr) -> Expr: ...

    def without_zeros(self, builder: SelectBuilder) -> SelectBuilder:
        if not self.has_zeros:
            return builder
        return add_filter(self.host.context, builder, lambda rows: [self._is_present(rows.values[-2])])


class Counts(_NumericSemiring):
    """Counts in doubles, which never wrap. A result below EXACT_COUNTS in size is exact; any other must be redone."""

    refuses_cycles = "counting"

    def _convert_weight(self, weight: Expr) -> Expr:
        return nearest_double(to_whole(Op.TRUNC, weight))

    def one(self) -> Expr:
        return _double(1)

    def times(self, left: Expr, right: Expr) -> Expr:
        return sql.call(Op.UNBOUNDED_PRODUCT, Plain.FLOAT, left, right)

    def merge(self, builder: SelectBuilder) -> SelectBuilder:
        def total(count: Expr, position: Expr) -> LoweredAggregate:
            if self._weight is None:
                return LoweredAggregate([_sum(count)])
            # Negative counts could cancel, and hide that a rounded one was among them.
            return LoweredAggregate([_sum(count), _sum(sql.call(Op.ABS, Plain.FLOAT, count))], _unless_rounded)

        return self.without_zeros(merge_equal_rows(self.host.context, builder, total))

    def _is_present(self, annotation: Expr) -> Expr:
        return sql.binary_predicate(exp.NEQ, annotation, _double(0))


def _unless_rounded(total: Expr, size: Expr) -> Expr:
    limit = _double(EXACT_COUNTS)
    return sql.case(Plain.FLOAT, [(sql.binary_predicate(exp.LT, size, limit), total)], limit)


class Costs(_NumericSemiring):
    """The tropical semiring. With no weight every cost is 0, and all that it tells is which rows there are."""

    def one(self) -> Expr:
        return _double(0)

    def times(self, left: Expr, right: Expr) -> Expr:
        return sql.call(Op.UNBOUNDED_SUM, Plain.FLOAT, left, right)

    def merge(self, builder: SelectBuilder) -> SelectBuilder:
        return self.without_zeros(
            merge_equal_rows(self.host.context, builder, lambda cost, position: LoweredAggregate([min_of(cost)]))
        )

    def _is_present(self, annotation: Expr) -> Expr:
        # Zero is +∞. Added to −∞ it gives NaN, which is above every number and so goes too.
        return sql.binary_predicate(exp.LT, annotation, sql.call(Op.INFINITY, Plain.FLOAT))

    def walk_filter(self, known: Stored) -> WalkFilter:
        def no_dearer(found: SelectBuilder, earlier: SelectBuilder, both: SelectBuilder) -> list[Expr]:
            ends = [sql.binary_predicate(exp.EQ, found.values[end], earlier.values[end]) for end in (0, 1)]
            return [*ends, sql.binary_predicate(exp.LTE, earlier.values[2], found.values[2])]

        def cheaper(found: SelectBuilder, overdue: bool) -> SelectBuilder:
            builder = build_join(self.host.context, JoinKind.ANTI, found, known.read(), no_dearer)
            start, end, cost, position = builder.values
            gains = overdue or sql.all_of(
                [sql.binary_predicate(exp.EQ, start, end), sql.binary_predicate(exp.LT, cost, self.one())]
            )
            return builder.but(values=(start, end, fail_if(cost, [cost], gains, NEGATIVE_CYCLE), position))

        return cheaper
