"""Headings and checks for windows, reshaping and sampling."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.analytics import (
    FRAME_ENDS,
    PLAIN_AGGREGATES,
    ROLLING_AGGREGATES,
    WINDOW_FUNCTIONS,
    Downsample,
    Pivot,
    ReservoirSample,
    Rolling,
    Sample,
    Sessionize,
    Shuffle,
    Top,
    Unpivot,
    Window,
)
from relix.algebra.relations import AggregateItem, Rel
from relix.algebra.scalars import Literal, Scalar
from relix.algebra.types import (
    ANY,
    DURATION,
    INSTANTS,
    NUMBER,
    STRING,
    TEMPORAL,
    TIMESTAMP,
    TIMESTAMPTZ,
    ScalarType,
    Type,
    common_type_or_any,
)
from relix.algebra.values import parse_value
from relix.analysis.schema.aggregate_types import aggregate_type
from relix.analysis.schema.column_resolution import column_type_of
from relix.analysis.schema.frame_checks import check_frame
from relix.analysis.schema.scalar_types import NULL, first_repeated, type_of
from relix.errors import AnalysisError, Span, a_or_an, did_you_mean

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def analytic_heading(relation: Rel, source: Heading) -> Heading:
    span = relation.span
    if isinstance(relation, Window | Rolling | Top | Sessionize):
        for name in relation.per:
            column_type_of(name, source, span)
    if isinstance(relation, Window | Rolling | Top):
        if not relation.order and not (isinstance(relation, Rolling) and relation.frame.unit == "PARTITION"):
            raise AnalysisError(f"{type(relation).__name__.upper()} needs a sort key", span)
        for key in relation.order:
            type_of(key.value, source)
    match relation:
        case Window():
            return append_column(source, Column(relation.name, _window_type(relation, source)), span)
        case Rolling():
            _check_aggregate("ROLLING", relation.function, (*ROLLING_AGGREGATES, *FRAME_ENDS), span)
            check_frame(relation, source)
            if relation.function in FRAME_ENDS:
                return append_column(source, Column(relation.name, type_of(relation.argument, source)), span)
            type_ = aggregate_type(AggregateItem(relation.function, (relation.argument,), span=span), source)
            return append_column(source, Column(relation.name, type_), span)
        case Sessionize():
            _check_gap(relation, column_type_of(relation.column, source, span))
            return append_column(source, Column(relation.name, NUMBER), span)
        case Downsample():
            return _downsample(relation, source)
        case Pivot():
            return _pivot(relation, source)
        case Unpivot():
            return _unpivot(relation, source)
        case Sample() if not 0 <= relation.probability <= 1:
            raise AnalysisError(f"SAMPLE needs a probability from 0 to 1, not {relation.probability}", span)
    assert isinstance(relation, Top | Sample | ReservoirSample | Shuffle), relation
    return source


def append_column(source: Heading, added: Column, span: Span | None) -> Heading:
    """Appends a column to `source`. In an open heading it overwrites a field of its name."""
    if source.position(added.name) is not None and not source.open:
        raise AnalysisError(f"the input already has a column called '{added.name}'", span, "choose another name")
    return source.with_columns([*(c for c in source.columns if c.name.lower() != added.name.lower()), added])


def check_keys(names: Sequence[str], source: Heading, span: Span | None) -> tuple[Column, ...]:
    """Checks the grouping keys `names`, and returns their columns, spelled as written."""
    if repeated := first_repeated(names):
        raise AnalysisError(f"the key '{repeated}' is listed twice", span)
    return tuple(Column(name, column_type_of(name, source, span)) for name in names)


def _check_aggregate(operator: str, function: str, taken: Sequence[str], span: Span | None) -> None:
    if function not in taken:
        raise AnalysisError(f"{operator} takes {', '.join(taken)}, not {function}", span)


def _window_type(window: Window, source: Heading) -> Type:
    function, arguments = window.function, window.arguments
    if function not in WINDOW_FUNCTIONS:
        hint = did_you_mean(function, WINDOW_FUNCTIONS)
        raise AnalysisError(f"unknown window function '{function}'", window.span, hint)
    fewest, most = WINDOW_FUNCTIONS[function]
    if not fewest <= len(arguments) <= most:
        raise AnalysisError(f"{function} does not take {len(arguments)} argument(s)", window.span)
    if function == "NTILE":
        _check_count(function, arguments[0])
    if function == "NTILE" or not arguments:
        return NUMBER
    if len(arguments) > 1:
        _check_count(function, arguments[1])
    return common_type_or_any(type_of(each, source) for each in (arguments[0], *arguments[2:]) if each != NULL)


def _check_count(function: str, count: Scalar) -> None:
    value = count.value if isinstance(count, Literal) else None
    if not (isinstance(value, Decimal) and value == value.to_integral_value() and 1 <= value < 2**63):
        raise AnalysisError(f"{function} needs a whole number literal of at least 1", count.span)


def _check_gap(sessionize: Sessionize, column: Type) -> None:
    gap, span = sessionize.gap, sessionize.gap.span or sessionize.span
    valid = isinstance(gap, Literal) and gap.type in (NUMBER, DURATION)
    if not isinstance(gap, Literal) or not valid or (isinstance(gap.value, timedelta) and gap.value < timedelta(0)):
        raise AnalysisError("GAP needs a number or DURATION literal that is not negative and has no months", span)
    if column is not ANY and column not in ((NUMBER,) if gap.type is NUMBER else (*TEMPORAL, TIMESTAMPTZ, STRING)):
        raise AnalysisError(f"a GAP that is a {gap.type} cannot measure '{sessionize.column}', {a_or_an(column)}", span)


def bucket_seconds(downsample: Downsample) -> int:
    seconds = 0
    if short := re.fullmatch(r"([0-9]{1,12})([smhdw])", downsample.width):
        seconds = int(short[1]) * _SECONDS[short[2]]
    elif not re.match(r"(?i)[^T]*[YMW]", downsample.width):  # a bucket knows no calendar
        with contextlib.suppress(ValueError):
            width = parse_value(DURATION, downsample.width)
            assert isinstance(width, timedelta)
            seconds = width // timedelta(seconds=1)
    if not 1 <= seconds < 10**12:
        hint = "write one second or more, like '90s', '5m', '1h', '1d', '1w' or 'PT1H30M'"
        raise AnalysisError(f"'{downsample.width}' is not a width for DOWNSAMPLE", downsample.span, hint)
    return seconds


def downsampled_positions(downsample: Downsample, source: Heading) -> list[int]:
    """The input columns that DOWNSAMPLE's function is applied to."""
    skipped = {name.lower() for name in (downsample.column, *downsample.per)}
    if downsample.function == "COUNT":
        return []
    return [
        position
        for position, column in enumerate(source.columns)
        if column.name.lower() not in skipped
        and (column.type is NUMBER if downsample.function in ("SUM", "AVG") else isinstance(column.type, ScalarType))
    ]


def _downsample(downsample: Downsample, source: Heading) -> Heading:
    function, span = downsample.function, downsample.span
    _check_aggregate("DOWNSAMPLE", function, PLAIN_AGGREGATES, span)
    bucket_seconds(downsample)
    if (type_ := column_type_of(downsample.column, source, span)) not in (*INSTANTS, ANY):
        message = f"DOWNSAMPLE needs a timestamp, but '{downsample.column}' is {a_or_an(type_)}"
        raise AnalysisError(message, span, "convert it with to_timestamp")
    if source.open and function != "COUNT":
        message = f"DOWNSAMPLE USING {function} needs a fixed heading, but its input is schema-on-read"
        raise AnalysisError(message, span, "choose its columns first, with π or project")
    measured = [source.columns[position] for position in downsampled_positions(downsample, source)]
    values = [Column(f"{function.lower()}_{column.name}", column.type) for column in measured]
    columns = (
        *check_keys(downsample.per, source, span),
        Column("bucket", TIMESTAMP),
        *([Column("count", NUMBER)] if function == "COUNT" else values),
    )
    if repeated := first_repeated([column.name for column in columns]):
        raise AnalysisError(f"DOWNSAMPLE makes a column '{repeated}', but a key has that name", span)
    return Heading(columns)


def _pivot(pivot: Pivot, source: Heading) -> Heading:
    if repeated := first_repeated([pivot.value, pivot.key, *pivot.per]):
        raise AnalysisError(
            f"PIVOT's value, key and PER columns must differ, but '{repeated}' is used twice", pivot.span
        )
    check_keys([pivot.value, pivot.key], source, pivot.span)
    return Heading(check_keys(pivot.per, source, pivot.span), open=True)


def _unpivot(unpivot: Unpivot, source: Heading) -> Heading:
    if unpivot.name.lower() == unpivot.value.lower():
        raise AnalysisError(f"UNPIVOT's two new columns are both called '{unpivot.name}'", unpivot.span)
    for name in unpivot.columns:
        column_type_of(name, source, unpivot.span)
    listed = {name.lower() for name in unpivot.columns}
    kept = (column for column in source.columns if column.name.lower() not in listed)
    rest = source.with_columns(kept) if listed else Heading()
    named = append_column(rest, Column(unpivot.name, STRING), unpivot.span)
    return append_column(named, Column(unpivot.value, ANY), unpivot.span)
