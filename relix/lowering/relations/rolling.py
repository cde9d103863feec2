"""ROLLING: an aggregate over each row's frame."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import SPREADS
from relix.algebra.operators.analytics import FRAME_ENDS, Rolling
from relix.algebra.operators.window_frames import CURRENT, Bound, Frame
from relix.lowering.context import Context
from relix.lowering.relations.aggregation import variance
from relix.lowering.relations.aggregation.aggregate_input import AggregateInput
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, finish_aggregates, lower_aggregate
from relix.lowering.relations.rows import make_orderable, prepare_sort, with_column
from relix.lowering.representation import require_computable
from relix.lowering.scalars import numbers
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch
from relix.lowering.scalars.times import temporal
from relix.lowering.scalars.widths import widest
from relix.lowering.select_builder import OrderKey, SelectBuilder, ensure_plain, extend, window
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Plain, exact, is_number

# No group has more rows than a COUNT holds, so a greater number means the same.
MOST_ROWS = 10**COUNT.whole - 1
_KNOWN_ENDS = {"FIRST_VALUE": Op.FIRST_KNOWN, "LAST_VALUE": Op.LAST_KNOWN}


def window_spec(frame: Frame, distances: Sequence[Expr] | None = None) -> Expr:
    """A RANGE's `distances` are given; those of ROWS are the frame's own."""
    counts = (sql.literal(int(min(each, Decimal(MOST_ROWS)))) for each in frame.distances if isinstance(each, Decimal))
    remaining = counts if distances is None else iter(distances)
    if frame.end.kind == "PRECEDING" and not frame.end.distance:
        # The same bound. DuckDB 2.0 loses some of a row's peers in a RANGE from UNBOUNDED PRECEDING to 0 PRECEDING.
        frame = frame._replace(end=frame.end.mirrored())

    def side(name: str, bound: Bound) -> dict[str, object]:
        if bound.kind == "CURRENT ROW":
            return {name: "CURRENT ROW"}
        return {
            name: "UNBOUNDED" if bound.distance is None else next(remaining),
            f"{name}_side": bound.kind.split()[-1],
        }

    return exp.WindowSpec(kind=frame.unit, **side("start", frame.start), **side("end", frame.end))


def rolling(context: Context, node: Rolling, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    frame, spec, is_end = node.frame, None, node.function in FRAME_ENDS
    if is_end and frame.unit == "PARTITION":
        frame = Frame("ROWS")
    if frame.unit == "RANGE" and frame.distances:
        builder, order, partition, spec = _prepare_range(context, node, builder)
    else:
        builder, order, partition = prepare_sort(context, builder, node.order, node.per, "ROLLING")
        if frame.unit == "PARTITION" or _ends_before_start(frame):
            order = []
        elif frame.unit == "ROWS" or order:
            order, spec = [*order, *(builder.order if frame.unit == "ROWS" else ())], window_spec(frame)
    argument = builder.lower(context, node.argument)
    # Not every backend takes a frame that ends before it starts. It is empty, but a NULL key's RANGE is its peers.
    if _ends_before_start(frame) and frame.unit == "RANGE":
        spec = window_spec(Frame("RANGE", CURRENT, CURRENT))
        argument = sql.case(type_of(argument), [(sql.is_null(order[0].value), argument)])
    elif _ends_before_start(frame):
        argument = sql.null(type_of(argument))
    if is_end:
        require_computable(type_of(argument))
        end = _KNOWN_ENDS[node.function] if node.ignore_nulls else Op[node.function]
        summary = LoweredAggregate([sql.call(end, type_of(argument), argument, constant=False)])
    elif node.function in SPREADS:
        work = AggregateInput(context, builder.unordered(), partition)
        sort_values = [work.keep(key.value) for key in order]
        (summary,) = work.summaries(
            [(context.subject, variance.lower_variance(work, node.function, work.keep(argument)))]
        )
        builder, partition = work.result, work.keys
        order = [key._replace(value=value()) for key, value in zip(order, sort_values, strict=True)]
    else:
        summary = lower_aggregate(context, node.function, [argument])
    parts = [window(part, partition, order, spec) for part in summary.parts]
    builder, parts = extend(context, builder.unordered(), parts)
    return with_column(builder, heading, finish_aggregates([summary], parts)[0])


def _ends_before_start(frame: Frame) -> bool:
    if frame.start.kind != frame.end.kind or not frame.distances:
        return False
    return frame.distances != sorted(frame.distances, reverse=frame.start.kind == "PRECEDING")


def _prepare_range(
    context: Context, node: Rolling, builder: SelectBuilder
) -> tuple[SelectBuilder, list[OrderKey], list[Expr], Expr]:
    """For a RANGE with a distance: its one key as a number, in a type with room for the key and the distance."""
    (key,), frame = node.order, node.frame
    if key.nulls_first:
        # Read from the other end, the NULLs come last.
        frame = Frame(frame.unit, frame.end.mirrored(), frame.start.mirrored())
    in_time = isinstance(frame.distances[0], timedelta)

    def measure(value: Expr) -> Expr:
        if in_time and type_of(value) in (Plain.DATE, Plain.TIMESTAMP, Plain.TIMESTAMP_NS, Plain.TIMESTAMPTZ):
            return temporal.exact_microseconds(context, value)
        if not in_time and is_number(type_of(value)):
            return value
        return fail_unless_null([value], "the RANGE of ROLLING cannot measure ", *describe_value(value))

    builder, _, partition = prepare_sort(context, ensure_plain(context, builder), (), node.per, "ROLLING")
    builder, (value,), partition = make_orderable(
        context, builder, [builder.lower(context, key.value)], partition, "ROLLING"
    )
    value = dispatch(context, [value], measure)
    value = convert(value, exact(1)) if type_of(value) is Plain.NULL else value
    lengths = [
        temporal.microseconds(sql.literal(each))
        if isinstance(each, timedelta)
        else numbers.number_literal(context, each)
        for each in frame.distances
    ]
    operands, type_ = numbers.coerce_operands(context, [value, *lengths], lambda *t: (widest(*t)[0] + 1, widest(*t)[1]))
    value, *lengths = (convert(each, type_) for each in operands)
    builder, (value, *partition) = extend(context, builder, [value, *partition])
    spec = window_spec(frame, [sql.call(Op.RANGE_OFFSET, type_, each) for each in lengths])
    return builder, [OrderKey(value, key.descending != key.nulls_first)], partition, spec
