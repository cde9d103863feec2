"""A pipeline as one line of text, in MongoDB's Extended JSON: `orders.aggregate([…])`."""

from __future__ import annotations

import json
import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from relix_dialects.dialect import Declined

Json = Any

NAN = {"$numberDouble": "NaN"}
INFINITY = {"$numberDouble": "Infinity"}
MIN_KEY = {"$minKey": 1}  # the one value that sorts below null
MAX_KEY = {"$maxKey": 1}
DECIMAL_DIGITS = 34

_CALL = re.compile(r'(?:(\w+)|getCollection\(("(?:[^"\\]|\\.)*")\))\.aggregate\((.*)\)', re.DOTALL)


def call_text(collection: str, stages: list[Json]) -> str:
    target = collection if re.fullmatch(r"\w+", collection) else f"getCollection({_dumps(collection)})"
    return f"{target}.aggregate({_dumps(stages)})"


def split_call(text: str) -> tuple[str, str]:
    """The collection, and the stages still as text."""
    parts = _CALL.fullmatch(text)
    if not parts:
        raise ValueError("not a call of aggregate")
    return parts[1] or json.loads(parts[2]), parts[3]


def text_bytes(value: Json) -> int:
    return len(_dumps(value).encode(errors="replace"))


def _dumps(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def string(text: str) -> Json:
    """For an expression, where a leading $ would name a field."""
    return {"$literal": text} if text.startswith("$") else text


def number(value: Decimal) -> Json:
    if value == value.to_integral_value() and -(2**63) <= value < 2**63:
        return int(value)
    if len(value.as_tuple().digits) > DECIMAL_DIGITS:
        raise Declined(f"MongoDB holds {DECIMAL_DIGITS} digits of a number")
    return {"$numberDecimal": str(value)}


def bson_date(value: date) -> Json:
    """A day's midnight, or a moment in UTC cut to the millisecond."""
    moment = value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())
    return {"$date": moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds") + "Z"}
