"""WINDOW, TOP and SESSIONIZE."""

from __future__ import annotations

from datetime import timedelta

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.operators.analytics import RANKINGS, Sessionize, Top, Window
from relix.algebra.operators.window_frames import Frame
from relix.algebra.scalars import Literal, Scalar, number_of
from relix.algebra.types import DATE, TIMESTAMP
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import sum_of
from relix.lowering.relations.registry import lowers
from relix.lowering.relations.rolling import MOST_ROWS, window_spec
from relix.lowering.relations.rows import limit, prepare_sort, sort, with_column
from relix.lowering.representation import require_computable
from relix.lowering.scalars import nested, numbers
from relix.lowering.scalars.comparison import compare, equality_key
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import choose, convert, dispatch
from relix.lowering.scalars.times import temporal
from relix.lowering.select_builder import OrderKey, SelectBuilder, count_rows, ensure_plain, extend, row_number, window
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Exact, Plain, exact, is_number, is_whole, kind_of

# These give peers one value, so the order among peers does not matter to them.
# 16 significant digits of a ratio that is at least 10⁻¹⁰.
_RATIO = Exact(1, 26)
_TEMPORAL = ("date", "time", "timestamp", "timestamptz", "duration")


def _row_count(literal: Scalar) -> Expr:
    return sql.literal(min(int(number_of(literal) or 1), MOST_ROWS))


@lowers(Window)
def window_function(context: Context, node: Window, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    builder, keys, partition = prepare_sort(context, builder, node.order, node.per, "WINDOW")
    order = keys if node.function in RANKINGS else [*keys, *builder.order]
    builder = builder.unordered()

    def over(op: Op, *arguments: Expr, spec: Expr | None = None) -> Expr:
        type_ = type_of(arguments[0]) if arguments and op is not Op.NTILE else COUNT
        require_computable(type_)
        return window(sql.call(op, type_, *arguments), partition, order, spec)

    arguments = [builder.lower(context, each) for each in node.arguments]
    if node.function == "PERCENT_RANK":
        builder, (rank, size) = extend(context, builder, [over(Op.RANK), window(count_rows(), partition)])
        before, others = (sql.binary(exp.Sub, COUNT, each, sql.literal(1)) for each in (rank, size))
        ratio = sql.call(Op.SIGNIFICANT_RATIO, _RATIO, before, others)
        return with_column(
            builder,
            heading,
            choose(context, [(sql.binary_predicate(exp.GT, rank, sql.literal(1)), ratio)], sql.literal(0)),
        )
    if node.function == "CUME_DIST":
        # The default frame takes in a row's peers.
        counts = [window(count_rows(), partition, order), window(count_rows(), partition)]
        builder, counts = extend(context, builder, counts)
        return with_column(builder, heading, sql.call(Op.SIGNIFICANT_RATIO, _RATIO, *counts))
    op = Op[node.function]
    if op not in (Op.LAG, Op.LEAD):
        if op in (Op.NTILE, Op.NTH_VALUE):
            arguments[-1] = _row_count(node.arguments[-1])
        spec = window_spec(Frame("ROWS")) if op in (Op.LAST_VALUE, Op.NTH_VALUE) else None
        builder, (value,) = extend(context, builder, [over(op, *arguments, spec=spec)])
        return with_column(builder, heading, value)
    distance = _row_count(node.arguments[1]) if len(arguments) > 1 else sql.literal(1)
    parts = [over(op, arguments[0], distance)]
    if len(arguments) == 3:
        parts += [over(op, sql.literal(1), distance), over(Op.FIRST_VALUE, arguments[2])]
    builder, (value, *default) = extend(context, builder, parts)
    return with_column(
        builder, heading, choose(context, [(sql.is_null(default[0]), default[1])], value) if default else value
    )


def top(context: Context, node: Top, builder: SelectBuilder) -> SelectBuilder:
    if not node.per and not (node.with_ties and node.count):
        return limit(context, sort(context, builder, node.order), node.count, node.offset)
    builder, keys, partition = prepare_sort(context, builder, node.order, node.per, "TOP")
    order = [*keys, *builder.order]
    places = [row_number(partition, _pack_keys(order) if context.local else order)]
    if node.with_ties and node.count:
        # A row is kept if its first peer is within the count.
        places = [*places[: bool(node.offset)], window(sql.call(Op.RANK, COUNT), partition, keys)]
    builder, places = extend(context, builder.but(order=() if node.per else tuple(order), natural=False), places)
    last = min(node.offset + node.count, MOST_ROWS)
    skipped = [sql.binary_predicate(exp.GT, places[0], sql.literal(min(node.offset, last)))] if node.offset else []
    return builder.but(where=(sql.binary_predicate(exp.LTE, places[-1], sql.literal(last)), *skipped))


def _pack_keys(keys: list[OrderKey]) -> list[OrderKey]:
    """The same order by one key, if the keys can all be turned one way. Only then does DuckDB not sort whole groups."""
    fixed = {key.descending for key in keys if not isinstance(type_of(key.value), Exact)}
    if len(keys) < 2 or len(fixed) > 1:
        return keys
    descending = True in fixed
    parts = []
    for key in keys:
        # Inside a struct NULL is the greatest value.
        parts += [sql.is_not_null(key.value)] if descending and not key.position else []
        parts.append(key.value if key.descending == descending else numbers.negate(key.value))
    return [OrderKey(nested.struct([("", part) for part in parts]), descending)]


@lowers(Sessionize)
def sessionize(context: Context, node: Sessionize, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    assert isinstance(node.gap, Literal)
    builder = ensure_plain(context, builder.unordered())
    gap = builder.lower(context, node.gap)
    in_time = isinstance(node.gap.value, timedelta)
    require_computable(type_of(builder.named(node.column)))
    measure = dispatch(context, [builder.named(node.column)], lambda value: _measure(context, value, in_time))
    measure = convert(measure, exact(1)) if type_of(measure) is Plain.NULL else measure
    builder, (measure, *partition) = extend(
        context, builder, [measure, *(equality_key(builder.named(k)) for k in node.per)]
    )
    previous = window(sql.call(Op.LAG, type_of(measure), measure, sql.literal(1)), partition, [OrderKey(measure)])
    builder, (measure, previous, *partition) = extend(context, builder, [measure, previous, *partition])
    if in_time and is_whole(type_of(measure)):
        apart = sql.binary_predicate(
            exp.GT, temporal.microsecond_arithmetic(exp.Sub, measure, previous), temporal.microseconds(gap)
        )
    else:
        gap = temporal.microseconds(gap) if in_time else gap
        apart = compare(context, numbers.arithmetic(context, measure, "-", previous), ">", gap)
    starts = sql.case(exact(1), [(apart, sql.literal(1))], sql.literal(0))
    # The default frame takes in a row's peers, so equal values share a session whichever of them came first.
    builder, (earlier,) = extend(context, builder, [window(sum_of(context, starts), partition, [OrderKey(measure)])])
    return with_column(builder, heading, numbers.arithmetic(context, earlier, "+", sql.literal(1)))


def _measure(context: Context, value: Expr, in_time: bool) -> Expr:
    """A value as a number that a gap can be measured in."""
    if not in_time and is_number(type_of(value)):
        return value
    if in_time and kind_of(type_of(value)) in _TEMPORAL:
        return temporal.exact_microseconds(context, value)
    if in_time and type_of(value) is Plain.STRING:

        def read(text: Expr) -> Expr:
            readings = [temporal.microseconds(temporal.try_parse(text, each)) for each in (TIMESTAMP, DATE)]
            return temporal.require_parsed(
                sql.coalesce(type_of(readings[0]), *readings), text, "SESSIONIZE cannot read"
            )

        return sql.let(value, read)
    return fail_unless_null([value], "the GAP of SESSIONIZE cannot measure ", *describe_value(value))
