"""Type records: what every layer needs to know of a scalar type, once, for each member of `Plain`.

A backend has its own table of the types that it supports, and declines or refuses the others.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from relix_dialects import temporal_text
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
_SECONDS = "((({} * 7 + {}) * 24 + {}) * 60 + {}) * 60 + {}".format(
    *(
        f"CAST(COALESCE(nullif(regexp_extract($a, '{_ISO_DURATION}', {n}), ''), '0') AS DECIMAL(24, 6))"
        for n in range(2, 7)
    )
)
_DURATION = TextForm(
    temporal_text.read_duration,
    temporal_text.show_duration,
    _where_matching(
        _ISO_DURATION,
        f"""CASE WHEN regexp_matches($a, '(?i)[YWDHMS]$') THEN to_microseconds(
            TRY(CAST(({_SECONDS}) * CASE WHEN starts_with($a, '-') THEN -1000000 ELSE 1000000 END AS BIGINT))) END""",
    ),
    """CASE WHEN {n} = 0 THEN 'PT0S' WHEN {n} <> 0 THEN 'PT' || concat(
        nullif({n} // 3600000000, 0) || 'H',
        nullif({n} // 60000000 % 60, 0) || 'M',
        CASE WHEN {n} % 60000000 <> 0 THEN CASE WHEN {n} < 0 THEN '-' ELSE '' END || abs({n}) // 1000000 % 60
            || rtrim(rtrim('.' || lpad(CAST(abs({n}) % 1000000 AS VARCHAR), 6, '0'), '0'), '.') || 'S' END)
    END""".format(n="epoch_us($a)"),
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
    Plain.NUMBER: TypeRecord("VARCHAR", "string"),
    Plain.ANY: TypeRecord("VARCHAR", "string"),
}

BY_CLASS = {record.python: type_ for type_, record in RECORDS.items() if record.python}
TEXT_FORMS: dict[ValueType, TextForm] = {type_: record.text for type_, record in RECORDS.items() if record.text}


def plain_type_of(value: object) -> Plain | None:
    """The type of a Python value, by its nearest class that has a record. An exact number has none."""
    return BY_CLASS.get(type(value)) or next((BY_CLASS[cls] for cls in type(value).__mro__ if cls in BY_CLASS), None)
