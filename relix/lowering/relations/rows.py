"""σ, π, ρ, τ, λ and μ: the operators that take rows one at a time, or only order them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.relations import Project, Select, SortKey, Unnest
from relix.algebra.types import ANY, ScalarType
from relix.errors import QueryExecutionError
from relix.lowering.context import Context
from relix.lowering.relations.registry import lowers
from relix.lowering.representation import members_of, require_computable
from relix.lowering.scalars import nested
from relix.lowering.scalars.comparison import UNORDERED, equality_key, kinds_of
from relix.lowering.scalars.expressions import lower_filters
from relix.lowering.scalars.guards import fail_if, fail_unless_null
from relix.lowering.scalars.mixed import kind_number, narrow_to_kind
from relix.lowering.select_builder import (
    LimitClause,
    OrderKey,
    SelectBuilder,
    ensure_inlinable,
    ensure_order_keys,
    ensure_plain,
    extend,
    is_null_literal,
    number_rows,
    window,
    wrap,
)
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import COUNT, ListOf, Mixed, Plain, ValueType

_MOST_ROWS = 2**62


def is_fallible_or_volatile(values: Sequence[Expr]) -> bool:
    """Whether a value can fail or is volatile, so that it matters on which rows, or how often, it is evaluated."""
    return any(facts(value).can_fail or facts(value).volatile for value in values)


def add_filter(
    context: Context, builder: SelectBuilder, predicates_over: Callable[[SelectBuilder], list[Expr]]
) -> SelectBuilder:
    builder = wrap(context, builder) if builder.cut else ensure_inlinable(context, builder)
    predicates = predicates_over(builder)
    if is_fallible_or_volatile(predicates) and not (
        builder.sealed and builder.is_plain and not any(facts(t).volatile for t in builder.where)
    ):
        builder = wrap(context, builder, fence=True)
        predicates = predicates_over(builder)
    if builder.group is None:
        return builder.but(where=(*builder.where, *predicates))
    if not builder.group:
        return add_filter(context, wrap(context, builder), predicates_over)
    return builder.but(having=(*builder.having, *predicates))


def select_rows(context: Context, node: Select, builder: SelectBuilder) -> SelectBuilder:
    return add_filter(context, builder, lambda source: lower_filters(context, node.where, source.read))


def project(
    context: Context, node: Project, builder: SelectBuilder, heading: Heading, needed: Collection[int]
) -> SelectBuilder:
    def values_over(source: SelectBuilder) -> list[Expr]:
        return [source.lower(context, item.value) if i in needed else sql.null() for i, item in enumerate(node.items)]

    builder = ensure_inlinable(context, builder)
    values = values_over(builder)
    # A SELECT list is computed before its LIMIT, on rows that the algebra has already dropped.
    if is_fallible_or_volatile(values) and builder.cut:
        builder = wrap(context, builder)
        values = values_over(builder)
    return builder.but(heading=heading, values=tuple(values), hidden={})


def check_one_kind(value: Expr, least: Expr, greatest: Expr, operator: str) -> Expr:
    """A mixed `value`; an error unless the least and the greatest of the kinds around it are one."""
    return fail_if(
        value, [], sql.binary_predicate(exp.NEQ, least, greatest), f"{operator} cannot order values of different types"
    )


def check_orderable(value: Expr, operator: str) -> Expr:
    """Checks that `value` can be ordered; an error where it is an array or a struct."""
    require_computable(type_of(value))
    for kind in sorted(kinds_of(value).intersection(UNORDERED)):
        wrong = sql.is_not_null(narrow_to_kind(value, kind))
        message = f"{operator} cannot order values of type {kind}"
        value = (
            fail_if(value, [], wrong, message)
            if isinstance(type_of(value), Mixed)
            else fail_unless_null([value], message)
        )
    return value


def make_orderable(
    context: Context, builder: SelectBuilder, values: Sequence[Expr], partition: Sequence[Expr], operator: str
) -> tuple[SelectBuilder, list[Expr], list[Expr]]:
    """Makes `values` fit to sort on within each partition. Gives them and the partition as the new builder has them."""
    values = [check_orderable(value, operator) for value in values]
    mixed = [index for index, value in enumerate(values) if isinstance(type_of(value), Mixed)]
    for index in mixed:
        kind = kind_number(values[index])
        least, greatest = (window(sql.unary(f, type_of(kind), kind), partition) for f in (exp.Min, exp.Max))
        values[index] = check_one_kind(values[index], least, greatest, operator)
    if not mixed and not is_fallible_or_volatile([*values, *partition]):
        return builder, values, list(partition)
    builder, outside = extend(context, builder.but(natural=False), [*values, *partition])
    return builder, outside[: len(values)], outside[len(values) :]


def prepare_sort(
    context: Context, builder: SelectBuilder, keys: Sequence[SortKey], per: Sequence[str], operator: str
) -> tuple[SelectBuilder, list[OrderKey], list[Expr]]:
    """Gives a SELECT to sort or to window, the keys as written, and the partition. Its own order breaks ties."""
    builder = ensure_order_keys(context, builder)
    simple = builder.group is not None and not builder.cut and operator == "τ"
    builder = ensure_inlinable(context, builder) if simple else ensure_plain(context, builder)
    partition = [equality_key(builder.named(name)) for name in per]
    builder, values, partition = make_orderable(
        context, builder, [builder.lower(context, k.value) for k in keys], partition, operator
    )
    return builder, build_order_keys(builder, keys, values), [each for each in partition if not facts(each).constant]


def build_order_keys(builder: SelectBuilder, keys: Sequence[SortKey], values: Sequence[Expr]) -> list[OrderKey]:
    """Gives the keys' `values` their directions. An OrderKey puts NULLs last, so NULLS FIRST takes one more."""
    found = []
    for key, value in zip(keys, values, strict=True):
        # SQL would take a constant for a position in the SELECT list.
        if not facts(value).constant:
            stored = sql.stored_column(value)
            if key.nulls_first and (stored is None or stored.nullable or builder.joins):
                found.append(OrderKey(sql.is_null(value), descending=True))
            found.append(OrderKey(value, key.descending))
    return found


def sort(context: Context, builder: SelectBuilder, keys: Sequence[SortKey]) -> SelectBuilder:
    builder, found, _ = prepare_sort(context, builder, keys, (), "τ")
    return builder.but(order=(*found, *builder.order), natural=builder.natural and not found)


def limit(context: Context, builder: SelectBuilder, count: int, offset: int) -> SelectBuilder:
    if earlier := builder.cut:
        count, offset = min(count, max(0, earlier.count - offset)), earlier.offset + offset
    order = earlier.order if earlier else () if builder.natural else builder.order
    # DuckDB takes no greater numbers, and no relation has so many rows.
    return builder.but(cut=LimitClause(min(count, _MOST_ROWS - 1), min(offset, _MOST_ROWS - 1), order))


def with_column(builder: SelectBuilder, heading: Heading, value: Expr) -> SelectBuilder:
    """`builder` under a heading that is its own with one column more, which may have replaced a field."""
    name = heading.names[-1].lower()
    kept = [each for column, each in zip(builder.heading.names, builder.values, strict=True) if column.lower() != name]
    hidden = {key: each for key, each in builder.hidden.items() if key != ("present", name)}
    return builder.but(heading=heading, values=(*kept, value), hidden=hidden)


def lower_widened(
    context: Context, node: Widened, builder: SelectBuilder, heading: Heading, needed: Collection[int]
) -> SelectBuilder:
    if len(builder.values) not in needed:
        return with_column(builder, heading, sql.null())
    if node.value is None:
        builder, value = number_rows(context, builder)
    else:
        builder = ensure_plain(context, builder)
        builder, (value,) = extend(context, builder, [builder.lower(context, node.value)])
    return with_column(builder, heading, value or sql.null())


@lowers(Restored)
def lower_restored(context: Context, node: Restored, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder = ensure_plain(context, builder)
    number = builder.named(node.number) if node.number else sql.null()
    kept = tuple(
        value for name, value in zip(builder.heading.names, builder.values, strict=True) if name not in node.added
    )
    return builder.but(
        heading=heading, values=kept, order=() if is_null_literal(number) else (OrderKey(number, position=True),)
    )


def explode(context: Context, builder: SelectBuilder, arrays: Sequence[Expr]) -> tuple[SelectBuilder, list[Expr], Expr]:
    """A row for each element of some arrays of one length. Gives the elements too, and their position from 1."""
    types: list[ValueType] = [nested.element_type(type_of(each)) for each in arrays]
    elements = [sql.call(Op.UNNEST, type_, each, constant=False) for type_, each in zip(types, arrays, strict=True)]
    position = sql.call(Op.UNNEST_POSITIONS, COUNT, arrays[0], constant=False)
    order = (*builder.order, OrderKey(position)) if builder.order else ()
    result, (*outside, number) = extend(context, builder.but(order=order), [*elements, position])
    return result, outside, number


def _check_depth(column: Column, element: Expr) -> None:
    """Refuses an array that is deeper than its type, as Postgres's can be. An aggregate would skip its elements."""
    is_scalar = isinstance(column.type, ScalarType) and column.type is not ANY
    if is_scalar and any(isinstance(each, ListOf) for each in members_of(type_of(element))):
        raise QueryExecutionError(
            f"column '{column.name}' holds arrays with more dimensions than its type has; "
            "declare it as ANY in a source's schema, and apply μ once for each dimension"
        )


def _arrays_to_explode(value: Expr, outer: bool) -> list[Expr]:
    """The array, and perhaps a second that tells its own elements from the NULL that an `outer` μ pads it with."""
    if nested.has_parts(value, "array"):
        return [sql.call(Op.PAD_EMPTY, type_of(value), value) if outer else value]
    require_computable(type_of(value))
    array = narrow_to_kind(value, "array")
    if not isinstance(type_of(array), ListOf):
        array = sql.null(ListOf(Plain.NULL))
    if not outer:
        return [array]
    filled = sql.binary_predicate(exp.GT, sql.call(Op.CARDINALITY, COUNT, array), sql.literal(0))
    blank = sql.call(Op.ARRAY, type_of(array), sql.null(nested.element_type(type_of(array))))
    real = sql.case(ListOf(Plain.BOOLEAN), [(filled, nested.map_elements(array, lambda _: sql.literal(True)))])
    return [sql.case(type_of(array), [(filled, array)], blank), real]


@lowers(Unnest)
def unnest(context: Context, node: Unnest, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder = ensure_plain(context, builder)
    if builder.order and not builder.natural and not builder.order[-1].position:
        # Rows that tie must not have their elements interleaved.
        builder = number_rows(context, builder)[0]
    arrays = _arrays_to_explode(builder.named(node.column), node.outer)
    position = builder.heading.position(node.column)
    without = tuple(sql.null() if index == position else value for index, value in enumerate(builder.values))
    builder, (element, *markers), number = explode(context, builder.but(values=without), arrays)
    if position is not None:
        _check_depth(heading.columns[position], element)
    builder = builder.but(values=tuple(element if i == position else value for i, value in enumerate(builder.values)))
    if not node.ordinality:
        return builder.but(heading=heading)
    return with_column(builder, heading, sql.case(COUNT, [(markers[0], number)]) if markers else number)
