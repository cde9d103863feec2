"""Encodes a nested Python value for transfer into DuckDB: JSON text, with tags for the types that JSON lacks.

A tag is a bare word that JSON does not allow, so no plain document can be mistaken for one: a double ends in `d`
(`2.5d`, `nand`), and a value with a text form is `@`, its kind, `:` and that text (`@date:2024-03-01`).
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

from relix_dialects.temporal_values import Infinity
from relix_dialects.type_records import TEXT_FORMS, plain_type_of
from relix_federation.python.python_values import to_python_value


class _Encoded(str):
    """Text that is already encoded."""


def encode(value: object) -> str:
    """The tagged JSON of a value. A datetime without a zone is in UTC. Any other class raises TypeError."""
    written: list[str] = []
    pending = [value]
    while pending:
        part = to_python_value(pending.pop())
        if isinstance(part, _Encoded):
            written.append(part)
        elif isinstance(part, Mapping):
            written.append("{")
            pending.append(_Encoded("}"))
            for index, (name, member) in reversed(list(enumerate(part.items()))):
                pending += member, _Encoded(f"{',' if index else ''}{_encode_scalar(str(name))}:")
        elif isinstance(part, list | tuple):
            written.append("[")
            pending.append(_Encoded("]"))
            for index, element in reversed(list(enumerate(part))):
                pending += element, _Encoded("," if index else "")
        else:
            written.append(_encode_scalar(part))
    return "".join(written)


def iso_text(value: time | timedelta) -> str:
    """The ISO text of a time or duration, for a store that has no such type."""
    return _encode_scalar(value).partition(":")[2]


def _encode_scalar(value: object) -> str:
    match value:
        case None | bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int():
            return str(int(value))
        case float():
            return f"{float(value)!r}d"
        case Decimal():
            return str(value)
        case Infinity():
            raise TypeError(f"{value} is only read from a database, Arrow or Parquet")
        case datetime():
            moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            return f"@timestamp:{moment.isoformat()}Z"
        case time():
            return f"@time:{value.isoformat()}"
        case timedelta():
            seconds, microseconds = divmod(abs(value) // timedelta(microseconds=1), 1_000_000)
            return f"@duration:{'-' if value < timedelta() else ''}PT{seconds}.{microseconds:06}S"
    if (type_ := plain_type_of(value)) and type_ in TEXT_FORMS:
        return f"@{type_.value}:{TEXT_FORMS[type_].show(value)}"
    raise TypeError(f"a Python {type(value).__name__} is not a value that Relix can hold")
