"""A result's columns as users get them, in Arrow or as Python values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from relix.algebra.types import Type
from relix.lowering.representation import contains, empty_type, part_types
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import display, json_text
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.times import intervals
from relix.lowering.scalars.times.temporal import as_instant
from relix_dialects import portable as sql
from relix_dialects.dialect import LOCAL_TYPES
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.temporal_text import fixed_offset
from relix_dialects.temporal_values import CalendarDuration, Infinity, with_nanoseconds
from relix_dialects.types import INT64, Exact, Forest, ListOf, MapOf, Mixed, Plain, StructOf, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.arrow.infinities import INFINITE_DAYS, INFINITE_TICKS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXACT = Context(prec=MAX_PREC)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_DAY = _EPOCH.toordinal()
_INFINITE_DATES = {INFINITE_DAYS: Infinity.POSITIVE, -INFINITE_DAYS: Infinity.NEGATIVE}
_INFINITE_MOMENTS = {INFINITE_TICKS: Infinity.POSITIVE, -INFINITE_TICKS: Infinity.NEGATIVE}

Decoder = Callable[[Any], Any]


def cast_for_output(value: Expr, declared: Type, as_arrow: bool) -> Expr:
    """A column with no value gets its declared type. For Arrow, what it has no type for becomes JSON text."""
    if type_of(value) is Plain.NULL:
        return convert(value, empty_type(declared))
    return mixed_to_json(value) if as_arrow else value


def mixed_to_json(value: Expr) -> Expr:
    type_ = type_of(value)
    if _lacks_arrow_type(type_):
        return json_text(value)
    if type_ in LOCAL_TYPES:  # Arrow's timestamp has no offset of its own, and its duration no months
        return as_instant(value) if type_ is Plain.TIMESTAMPTZ else display(value)
    return value if fits_arrow(type_) else nested.map_parts(value, mixed_to_json)


def _lacks_arrow_type(type_: ValueType) -> bool:
    return isinstance(type_, Mixed | MapOf | Forest) or type_ == StructOf(())


def fits_arrow(type_: ValueType) -> bool:
    """Whether Arrow has a type for it and for all its parts."""
    return not _lacks_arrow_type(type_) and type_ not in LOCAL_TYPES and all(map(fits_arrow, part_types(type_)))


def export_value(value: Expr) -> Expr:
    """`value` as DuckDB must hand it over: its intervals would come as nanoseconds, which hold only 292 years."""
    type_ = type_of(value)
    if type_ is Plain.DURATION:
        return sql.call(Op.MICROSECONDS, INT64, value)
    if type_ is Plain.DURATION_MONTHS:
        return sql.let(value, lambda v: intervals.with_months(intervals.months_of(v), intervals.microseconds_part(v)))
    if not contains(type_, Plain.DURATION) and not contains(type_, Plain.DURATION_MONTHS):
        return sql.call(Op.PHYSICAL_CAST, type_, value)
    if isinstance(type_, Mixed):
        members = type_.members
        return nested.unless_null(
            value, lambda v: nested.struct([("", export_value(nested.member(v, m))) for m in members])
        )
    return nested.map_parts(value, export_value)


def arrow_type(type_: ValueType) -> pa.DataType:
    match type_:
        case Plain.TIMESTAMP:
            return pa.timestamp("us", "UTC")
        case Plain.TIMESTAMP_NS:
            return pa.timestamp("ns", "UTC")
        case ListOf():
            return pa.list_(arrow_type(type_.element))
        case StructOf() if type_.fields:
            return pa.struct([(name, arrow_type(each)) for name, each in type_.fields])
    return to_arrow_type(type_)


def with_json_marked(arrow: pa.DataType, type_: ValueType) -> pa.DataType:
    """`arrow` with the JSON type wherever `mixed_to_json` made text of a value of `type_`."""
    if _lacks_arrow_type(type_):
        return pa.json_()
    match type_:
        case ListOf(element):
            return pa.list_(with_json_marked(arrow.value_type, element))
        case StructOf(fields):
            pairs = zip(arrow, fields, strict=True)
            return pa.struct([field.with_type(with_json_marked(field.type, each)) for field, (_, each) in pairs])
    return arrow


def arrow_batch(columns: Sequence[pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """Only names and units differ, so nothing is copied."""
    arrays = [
        each if each.type == field.type else each.view(field.type) for each, field in zip(columns, schema, strict=True)
    ]
    return pa.record_batch(arrays, schema=schema)


def python_values(column: pa.Array, type_: ValueType) -> list[Any]:
    decode = _decoder(type_)
    counted = _with_time_as_counts(column.type)
    values: list[Any] = (column if counted == column.type else column.view(counted)).to_pylist()
    return values if decode is None else [None if each is None else decode(each) for each in values]


def _with_time_as_counts(type_: pa.DataType) -> pa.DataType:
    # pyarrow would import pandas to make a datetime.
    if pa.types.is_timestamp(type_) or pa.types.is_duration(type_) or type_ == pa.time64("ns"):
        return pa.int64()
    if pa.types.is_date32(type_):
        return pa.int32()
    if pa.types.is_list(type_):
        return pa.list_(type_.value_field.with_type(_with_time_as_counts(type_.value_type)))
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_with_time_as_counts(field.type)) for field in type_])
    return type_


def _shortest(number: Decimal) -> Decimal:
    """Without the zeros that only the column's scale put there, which differs from one backend to the next."""
    whole = number.to_integral_value()
    return whole if whole == number else number.normalize(_EXACT)


def _from_nanoseconds(count: int) -> datetime:
    return with_nanoseconds(_EPOCH + count // 1000 * _MICROSECOND, count % 1000)


def _to_duration(parts: pa.MonthDayNano) -> timedelta | CalendarDuration:
    exact = timedelta(parts.days, microseconds=parts.nanoseconds // 1000)
    return CalendarDuration(parts.months, exact) if parts.months else exact


def _to_moment_at_offset(parts: pa.MonthDayNano) -> datetime:
    """`relix_dialects.interval_parts` has the layout."""
    held = timedelta(microseconds=parts.nanoseconds // 1000)
    offset = timedelta(seconds=held.days)
    return (_EPOCH + (timedelta(parts.days) + held + offset)).replace(tzinfo=fixed_offset(offset))


def _or_null(type_: ValueType) -> Decoder:
    decode = _decoder(type_)
    return (lambda value: value) if decode is None else lambda value: None if value is None else decode(value)


def _build_forest(row: Decoder, name: str, entries: list[dict[str, Any]]) -> list[Any]:
    """A forest's rows, each put in the list of the last row on the level above."""
    lists: list[list[Any]] = [[]]
    for entry in entries:
        level, held = entry.values()
        lists[level + 1 :] = [[]]
        lists[level].append({**row(held), name: lists[-1]})
    return lists[0]


def _decoder(type_: ValueType) -> Decoder | None:
    match type_:
        case Exact() if not type_.integer:
            return _shortest if type_.scale else int
        case Plain.NUMBER:
            return lambda text: Decimal(text) if "." in text else int(Decimal(text))
        case Plain.TIMESTAMP:
            return lambda count: _INFINITE_MOMENTS.get(count) or _EPOCH + count * _MICROSECOND
        case Plain.DATE:
            return lambda count: _INFINITE_DATES.get(count) or date.fromordinal(_EPOCH_DAY + count)
        case Plain.TIMESTAMP_NS:
            return lambda count: _INFINITE_MOMENTS.get(count) or _from_nanoseconds(count)
        case Plain.TIME_NS:
            return lambda count: _from_nanoseconds(count).time()
        case Plain.DURATION:
            return lambda count: count * _MICROSECOND
        case Plain.DURATION_MONTHS:
            return _to_duration
        case Plain.TIMESTAMPTZ:
            return _to_moment_at_offset
        case ListOf():
            element = _or_null(type_.element)
            return lambda values: [element(each) for each in values]
        case Forest():
            return partial(_build_forest, _or_null(type_.row), type_.name)
        case MapOf():
            field = _or_null(type_.value)
            return lambda entries: {entry["key"]: field(entry["value"]) for entry in entries}
        case StructOf():
            fields = [(name, _or_null(each)) for name, each in type_.fields]
            return lambda held: {name: read(value) for (name, read), value in zip(fields, held.values(), strict=False)}
        case Mixed():
            members = [_or_null(each) for each in type_.members]
            return lambda held: next(
                (read(v) for read, v in zip(members, held.values(), strict=True) if v is not None), None
            )
    return None
