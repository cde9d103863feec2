"""Type records: what every layer needs to know of a scalar type, once, for each member of `Plain`.

A backend has its own table of the types that it supports, and declines or refuses the others.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from relix_dialects import interval_parts, temporal_text
from relix_dialects.types import Plain, ValueType


@dataclass(frozen=True)
class TextForm:
    """How a value is written as text: in a literal (`DATE '…'`), a file, a document and a CAST.

    A type with a text form also compares with a STRING that spells one of its values.
    """

    read: Callable[[str], Any]  # raises ValueError with the reason
    show: Callable[[Any], str]
    # The same for DuckDB, as templates of `$a`. Text that does not fit gives NULL.
    read_sql: str
    show_sql: str


@dataclass(frozen=True)
class TypeRecord:
    """One scalar type. Its name is that of its `Plain` member, and its values order as DuckDB's type does."""

    duckdb: str
    arrow: str  # as `pyarrow.type_for_alias` takes it
    python: type | None = None  # the class of its values; None if they have no class of their own
    text: TextForm | None = None


def _where_matching(pattern: str, value: str) -> str:
    """DuckDB's casts take far more than the language's forms, so the form is checked first."""
    return f"CASE WHEN regexp_full_match($a, '{pattern}') THEN {value} END"


def _fraction(moment: str) -> str:
    return f"""CASE WHEN epoch_us({moment}) % 1000000 = 0 THEN ''
        WHEN epoch_us({moment}) % 1000 = 0 THEN strftime({moment}, '.%g')
        WHEN isfinite({moment}) THEN strftime({moment}, '.%f') END"""


_DAY = "CASE WHEN $a >= '0001' THEN TRY_CAST(left($a, 10) AS DATE) END"  # there is no year 0
_DATE = TextForm(
    temporal_text.read_date, date.isoformat, _where_matching(temporal_text.DATE, _DAY), "CAST($a AS VARCHAR)"
)

_CLOCK = "CAST('1970-01-01' AS DATE) + $a"
_TIME = TextForm(
    temporal_text.read_time,
    temporal_text.show_time,
    _where_matching(temporal_text.TIME, "TRY_CAST($a AS TIME)"),
    f"regexp_replace(strftime({_CLOCK}, '%H:%M:%S') || {_fraction(_CLOCK)}, ':00$', '')",
)

_MOMENT = f"""{_DAY} + TRY_CAST(regexp_extract($a, 'T([0-9:.]+)', 1) AS TIME) - COALESCE(
    TRY_CAST(nullif(ltrim(regexp_extract($a, '[+-]{temporal_text.MINUTE}$'), '+'), '') AS INTERVAL),
    to_microseconds(0))"""
_TIMESTAMP = TextForm(
    temporal_text.read_timestamp,
    temporal_text.show_timestamp,
    _where_matching(temporal_text.TIMESTAMP, _MOMENT),
    f"COALESCE(strftime($a, '%Y-%m-%dT%H:%M:%S') || {_fraction('$a')} || 'Z', CAST($a AS VARCHAR))",
)

_ISO_DURATION = f"(?i){temporal_text.iso_duration()}"


def _group(pattern: str, number: int, type_: str = "DECIMAL(24, 6)") -> str:
    return f"CAST(COALESCE(nullif(regexp_extract($a, '{pattern}', {number}), ''), '0') AS {type_})"


def _microseconds(pattern: str, weeks: int) -> str:
    """The exact part of an ISO duration, given the number of the group that has its weeks."""
    seconds = "((({} * 7 + {}) * 24 + {}) * 60 + {}) * 60 + {}".format(*(_group(pattern, weeks + n) for n in range(5)))
    return f"TRY(CAST(({seconds}) * CASE WHEN starts_with($a, '-') THEN -1000000 ELSE 1000000 END AS BIGINT))"


_SHOW_DURATION = """CASE WHEN {n} = 0 THEN 'PT0S' WHEN {n} <> 0 THEN 'PT' || concat(
    nullif({n} // 3600000000, 0) || 'H',
    nullif({n} // 60000000 % 60, 0) || 'M',
    CASE WHEN {n} % 60000000 <> 0 THEN CASE WHEN {n} < 0 THEN '-' ELSE '' END || abs({n}) // 1000000 % 60
        || rtrim(rtrim('.' || lpad(CAST(abs({n}) % 1000000 AS VARCHAR), 6, '0'), '0'), '.') || 'S' END)
END"""
_DURATION = TextForm(
    temporal_text.read_duration,
    temporal_text.show_duration,
    _where_matching(
        _ISO_DURATION,
        f"CASE WHEN regexp_matches($a, '(?i)[YWDHMS]$') THEN to_microseconds({_microseconds(_ISO_DURATION, 2)}) END",
    ),
    _SHOW_DURATION.format(n="epoch_us($a)"),
)

_AMOUNT = temporal_text.AMOUNT
_ISO_MONTHS = f"(?i){temporal_text.iso_duration(f'(?:({_AMOUNT})Y)?(?:({_AMOUNT})M)?')}"
# The forms of an INTERVAL that DuckDB reads as the language does.
_INTERVAL = (
    "(?i)(?: *[+-]?[0-9]+ *(?:years?|yrs?|y|quarters?)| *[+-]?[0-9]+(?:[.][0-9]+)? *(?:months?|mons?|weeks?|w|days?|d"
    f"|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s))* *(?:[+-]?[0-9]+:{temporal_text.SIXTY}:[0-9.]+)?(?: ago)?"
)
_MONTHS, _EXACT = (parts.format("$a") for parts in (interval_parts.MONTHS, interval_parts.EXACT))
_DURATION_MONTHS = TextForm(
    temporal_text.read_calendar_duration,
    temporal_text.show_duration,
    f"""CASE WHEN regexp_full_match($a, '{_ISO_MONTHS}') AND regexp_matches($a, '(?i)[YWDHMS]$')
        THEN to_months(TRY(CAST(({_group(_ISO_MONTHS, 2)} * 12 + {_group(_ISO_MONTHS, 3)})
                * CASE WHEN starts_with($a, '-') THEN -1 ELSE 1 END AS INTEGER)))
            + to_microseconds({_microseconds(_ISO_MONTHS, 4)})
        WHEN regexp_full_match($a, '{_INTERVAL}') THEN TRY_CAST(replace($a, '+', '') AS INTERVAL) END""",
    f"""CASE WHEN {_MONTHS} = 0 THEN {_SHOW_DURATION.format(n=_EXACT)}
        WHEN {_MONTHS} <> 0 THEN concat('P', nullif(year($a), 0) || 'Y', nullif(month($a), 0) || 'M',
            nullif(substring({_SHOW_DURATION.format(n=_EXACT)}, 2), 'T0S')) END""",
)

_GIVEN_OFFSET = "(({} * 60 + {}) * CASE WHEN contains(substring($a, 12), '-') THEN -60 ELSE 60 END)".format(
    *(_group(temporal_text.TIMESTAMPTZ, number, "BIGINT") for number in (2, 3))
)
_GIVEN_CLOCK = f"epoch_us({_DAY} + TRY_CAST(regexp_extract($a, '[T ]([0-9:.]+)', 1) AS TIME))"
_OFFSET = interval_parts.OFFSET.format("$a")
_TIMESTAMPTZ = TextForm(
    temporal_text.read_timestamptz,
    temporal_text.show_timestamptz,
    _where_matching(
        temporal_text.TIMESTAMPTZ,
        f"""{interval_parts.IN_DAYS.format(f"({_GIVEN_CLOCK} - {_GIVEN_OFFSET} * 1000000)")}
            + {interval_parts.AT_OFFSET.format(_GIVEN_OFFSET)}""",
    ),
    f"""rtrim(rtrim(strftime(make_timestamp(epoch_us($a) + {_OFFSET} * 1000000), '%Y-%m-%dT%H:%M:%S.%f'), '0'), '.')
        || CASE WHEN {_OFFSET} = 0 THEN 'Z' ELSE CASE WHEN {_OFFSET} < 0 THEN '-' ELSE '+' END
            || regexp_replace(strftime(make_timestamp(abs({_OFFSET}) * 1000000), '%H:%M:%S'), ':00$', '') END""",
)

# The prefixes are those that Postgres and MySQL print.
_HEX = r"(?:\\x|0x)?((?:[0-9a-fA-F]{2})*)"


def _read_hex(text: str) -> bytes:
    if not (found := re.fullmatch(_HEX, text)):
        raise ValueError("write two hexadecimal digits for each byte")
    return bytes.fromhex(found[1])


_BINARY = TextForm(_read_hex, bytes.hex, _where_matching(_HEX, "unhex(split_part($a, 'x', -1))"), "lower(hex($a))")

RECORDS = {
    Plain.NULL: TypeRecord("BOOLEAN", "bool"),
    Plain.FLOAT: TypeRecord("DOUBLE", "double", float),
    Plain.STRING: TypeRecord("VARCHAR", "string", str),
    Plain.BOOLEAN: TypeRecord("BOOLEAN", "bool", bool),
    Plain.DATE: TypeRecord("DATE", "date32", date, _DATE),
    Plain.TIME: TypeRecord("TIME", "time64[us]", time, _TIME),
    Plain.TIMESTAMP: TypeRecord("TIMESTAMP", "timestamp[us]", datetime, _TIMESTAMP),
    Plain.DURATION: TypeRecord("INTERVAL", "duration[us]", timedelta, _DURATION),
    Plain.BINARY: TypeRecord("BLOB", "binary", bytes, _BINARY),
    Plain.TIME_NS: TypeRecord("TIME_NS", "time64[ns]"),
    Plain.TIMESTAMP_NS: TypeRecord("TIMESTAMP_NS", "timestamp[ns]"),
    Plain.TIMESTAMPTZ: TypeRecord("INTERVAL", "month_day_nano_interval", None, _TIMESTAMPTZ),
    Plain.DURATION_MONTHS: TypeRecord("INTERVAL", "month_day_nano_interval", None, _DURATION_MONTHS),
    Plain.NUMBER: TypeRecord("VARCHAR", "string"),
    Plain.ANY: TypeRecord("VARCHAR", "string"),
}

BY_CLASS = {record.python: type_ for type_, record in RECORDS.items() if record.python}
TEXT_FORMS: dict[ValueType, TextForm] = {type_: record.text for type_, record in RECORDS.items() if record.text}


def plain_type_of(value: object) -> Plain | None:
    """The type of a Python value, by its nearest class that has a record. An exact number has none."""
    return BY_CLASS.get(type(value)) or next((BY_CLASS[cls] for cls in type(value).__mro__ if cls in BY_CLASS), None)
