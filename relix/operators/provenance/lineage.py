"""Lineage polynomials in SQL: arrays of terms. A term's variables are sorted, and repeated to make a power."""

from __future__ import annotations

from sqlglot import exp

from relix.lowering.relations.aggregation.grouping import LoweredAggregate, max_of, min_of
from relix.lowering.relations.rows import explode
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder, wrap
from relix.operators.provenance.annotated_rows import merge_equal_rows, shift_position, with_annotation
from relix.operators.provenance.leaves import Leaf
from relix.operators.provenance.sql_semiring import BaseAnnotator, SqlSemiring
from relix.operators.provenance.values import MOST_KEPT
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, INT64, MAX_DIGITS, Exact, ListOf, Plain, StructOf

_COEFFICIENT = Exact(MAX_DIGITS)
# The name alone is a variable's identity. The id finds its row among the leaves.
_VARIABLES = ListOf(StructOf((("name", Plain.STRING), ("id", INT64))))


def field_values(record: Expr) -> list[Expr]:
    return [value for _, value in nested.fields_of(record)]


def _term(coefficient: Expr, variables: Expr, truncated: Expr) -> Expr:
    return nested.struct([("coefficient", coefficient), ("variables", variables), ("truncated", truncated)])


def _monomial(*variables: Expr) -> Expr:
    term = _term(convert(sql.literal(1), _COEFFICIENT), sql.call(Op.ARRAY, _VARIABLES, *variables), sql.literal(False))
    return sql.call(Op.ARRAY, ListOf(type_of(term)), term)


def without_repeats(variables: Expr, field: int) -> Expr:
    """That field of each variable, but NULL for one that only raises the power of the one before."""

    def unless_repeated(pair: Expr) -> Expr:
        own, previous = map(field_values, field_values(pair))
        is_new = sql.negation(sql.binary_predicate(exp.NullSafeEQ, own[0], previous[0]))
        return sql.case(type_of(own[field]), [(is_new, own[field])])

    pairs = ListOf(StructOf((("own", _VARIABLES.element), ("previous", _VARIABLES.element))))
    return nested.map_elements(sql.call(Op.WITH_PREVIOUS, pairs, variables), unless_repeated)


def _identity(term: Expr) -> Expr:
    """A monomial's key. NULL sorts last, so those of one degree sort as their (variable, exponent) lists do."""
    return without_repeats(field_values(term)[1], 0)


class Lineage(SqlSemiring):
    refuses_cycles = "lineage"

    def base(self, leaf: Leaf) -> BaseAnnotator:
        def variable(builder: SelectBuilder, position: Expr) -> Expr:
            name = concat([f"{leaf.label}#", display(shift_position(position, 1))])
            return _monomial(
                nested.struct([("name", name), ("id", convert(shift_position(position, leaf.first_id), INT64))])
            )

        return variable

    def one(self) -> Expr:
        return _monomial()

    def times(self, left: Expr, right: Expr) -> Expr:
        products = nested.map_elements(
            left, lambda mine: nested.map_elements(right, lambda theirs: _product(mine, theirs))
        )
        return sql.call(Op.FLATTEN, type_of(left), products)

    def merge(self, builder: SelectBuilder) -> SelectBuilder:
        context = self.host.context
        builder = wrap(context, builder)
        builder, (term,), _ = explode(context, with_annotation(builder, sql.null()), [builder.values[-2]])
        terms = merge_equal_rows(
            context, with_annotation(builder, term), _sum_like_terms, lambda each: [_identity(each)]
        )
        return merge_equal_rows(context, terms, _polynomial)


def _product(left: Expr, right: Expr) -> Expr:
    coefficients, variables, flags = zip(field_values(left), field_values(right), strict=True)
    together = sql.call(Op.FLATTEN, _VARIABLES, sql.call(Op.ARRAY, ListOf(_VARIABLES), *variables))
    coefficient = sql.binary(exp.Mul, _COEFFICIENT, *coefficients)
    return _term(coefficient, sql.call(Op.SORT_ELEMENTS, _VARIABLES, together), sql.any_of(flags))


def _sum_like_terms(term: Expr, position: Expr) -> LoweredAggregate:
    coefficient, variables, truncated = field_values(term)
    total = sql.unary(exp.Sum, _COEFFICIENT, coefficient, constant=False)
    return LoweredAggregate([total, min_of(variables), max_of(truncated)], _term)


def _polynomial(term: Expr, position: Expr) -> LoweredAggregate:
    _, variables, truncated = field_values(term)
    keyed = nested.struct(
        [("degree", sql.call(Op.CARDINALITY, COUNT, variables)), ("names", _identity(term)), ("term", term)]
    )
    type_ = ListOf(type_of(keyed))

    def first_terms(found: Expr, inherited: Expr) -> Expr:
        most = sql.literal(MOST_KEPT)
        flag = sql.any_of([inherited, sql.binary_predicate(exp.GT, sql.call(Op.CARDINALITY, COUNT, found), most)])
        kept = sql.call(Op.FIRST_ELEMENTS, type_, sql.call(Op.SORT_ELEMENTS, type_, found), most)
        return nested.map_elements(kept, lambda each: _with_truncated(field_values(each)[-1], flag))

    return LoweredAggregate([sql.call(Op.COLLECT, type_, keyed, constant=False), max_of(truncated)], first_terms)


def _with_truncated(term: Expr, truncated: Expr) -> Expr:
    coefficient, variables, _ = field_values(term)
    return _term(coefficient, variables, truncated)
