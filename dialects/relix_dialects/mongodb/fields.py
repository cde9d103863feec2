"""A document's field, and how the server reads it as its declared type.

A collection has no schema, so a field may hold anything. The connector reads transferred values by the same rules.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date, datetime

from relix_dialects import temporal_text
from relix_dialects.dialect import Declined
from relix_dialects.mongodb.notation import DECIMAL_DIGITS, MIN_KEY, Json, bson_date, string
from relix_dialects.types import Plain, ValueType, kind_of

FAILS = "$toInt"  # the operator of a `failure`, and of nothing else
NOT_AN_ARRAY = {"$not": {"$type": "array"}}  # a filter looks inside arrays unless told so
# What the fields that a pipeline adds to a document start with.
WORKING = re.compile(r"^_relix\d+_")
_PLAIN_NAME = re.compile(r"[^$.\0][^.\0]*")

# The text that a field of each type may hold, in the syntax that Python's `re` and the server share.
_DAY = f"(?!0000){temporal_text.DATE}"
_CLOCK = f"{temporal_text.MINUTE}(?::{temporal_text.SIXTY})?"
_FRACTION = r"(?:(?<=:\d\d:\d\d)\.(\d{1,6})0{0,3})?"  # nanoseconds are refused, as they would be cut
_PATTERNS = {
    Plain.NUMBER: r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?)",
    Plain.BOOLEAN: r"(?i:(true|1)|false|0)",
    Plain.DATE: f"({_DAY})",
    Plain.TIME: f"({_CLOCK}){_FRACTION}",
    Plain.TIMESTAMP: f"({_DAY}T{_CLOCK}){_FRACTION}({temporal_text.OFFSET})?",
}
TEXT_PATTERNS = {type_: rf"^\s*{form}\s*$" for type_, form in _PATTERNS.items()}

# The server sorts all values on one line, kind after kind. These are the ends of each type's own range of it.
_DATES = (bson_date(date.min), bson_date(datetime.max))
_SORT_RANGES: dict[ValueType, tuple[Json, Json]] = {
    Plain.NUMBER: (-1e308, 1e308),
    Plain.STRING: ("", {}),
    Plain.BOOLEAN: (False, True),
    Plain.DATE: _DATES,
    Plain.TIMESTAMP: _DATES,
}


@dataclass(frozen=True)
class Field:
    """A document's field. In an expression it stands for its decoded value, until `bind_decoders` puts that in. An
    empty name is the document itself.
    """

    name: str
    type: ValueType
    parent: Field | None = None
    is_declared: bool = True  # or else a value keeps its own type, and text is parsed to be compared with it

    @property
    def path(self) -> str:
        return f"{self.parent.path}.{self.name}" if self.parent else self.name

    @property
    def label(self) -> str:
        return WORKING.sub("", self.path)

    @property
    def is_path(self) -> bool:
        """Whether the name can be written bare. Only then can an index serve it."""
        return bool(_PLAIN_NAME.fullmatch(self.name)) and (self.parent is None or self.parent.is_path)

    @property
    def raw(self) -> Json:
        """The stored value, not decoded."""
        if not self.name:
            return "$$ROOT"
        return f"${self.path}" if self.is_path else {"$getField": {"$literal": self.name}}

    def readable(self) -> Field:
        if self.type not in _SORT_RANGES:
            raise Declined(f"MongoDB cannot compute exactly on the {kind_of(self.type).upper()} field '{self.label}'")
        return self

    def is_absent(self) -> Json:
        """A filter for the documents where this is NULL."""
        return {self.path: {"$eq": None, **NOT_AN_ARRAY}}

    def is_usual(self) -> Json:
        """A filter for the documents where this is represented in its type's own way."""
        least, greatest = _SORT_RANGES[self.readable().type]
        return {self.path: {"$gte": least, **({} if self.type is Plain.STRING else {"$lte": greatest}), **NOT_AN_ARRAY}}

    def is_unusual(self) -> Json:
        """A filter for the documents where this is neither NULL nor stored in its type's own way.

        It is a few ranges under $expr, which an index serves. A predicate of $type would have to miss arrays.
        """
        least, greatest = _SORT_RANGES[self.type]
        below = {"$and": [{"$gt": [self.raw, None]}, {"$lt": [self.raw, least]}]}
        above = {"$gte" if self.type is Plain.STRING else "$gt": [self.raw, greatest]}  # {} is just past the last text
        return {"$expr": {"$or": [{"$eq": [self.raw, MIN_KEY]}, below, above]}}

    def text(self, otherwise: Json) -> Json:
        """The server's text of a scalar."""
        is_far = {"$and": [has_type(self.raw, "date"), {"$not": [within_years(self.raw)]}]}
        return {"$convert": {"input": {"$cond": [is_far, [], self.raw]}, "to": "string", "onError": otherwise}}

    def failure(self) -> Json:
        kind = kind_of(self.type).upper()
        return failure(
            f"field '{self.label}' holds a BSON ", {"$type": self.raw}, f" that MongoDB cannot use as {kind}"
        )


def failure(start: str, varying: Json, end: str) -> Json:
    """Stops the query, to be tried again with less pushed.

    The server cannot be told to stop, but it quotes the text that it fails to convert. It would do so at once if no
    part were `varying`.
    """
    return {FAILS: {"$concat": [f"relix{{{start}", varying, f"{end}}}"]}}


def working_name(number: int, name: str) -> str:
    return f"_relix{number}_{name}"


def name_in(raw: Json) -> str | None:
    """The reverse of `Field.raw`, or None for any other expression."""
    match raw:
        case {"$getField": {"$literal": str(name)}}:
            return name
        case str() if re.match(r"\$[^$]", raw):
            return WORKING.sub("", raw[1:])
    return None


def bind_decoders(expression: Json) -> Json:
    """Reads each Field once, before anything else, so that no branch hides a value that does not fit."""
    variables: dict[Field, str] = {}

    def replaced(part: Json) -> Json:
        match part:
            case Field():
                return "$$" + variables.setdefault(part, f"v{len(variables)}")
            case dict():
                return {key: replaced(each) for key, each in part.items()}
            case list():
                return [replaced(each) for each in part]
        return part

    body = replaced(expression)
    decoders = {name: _decode(field) for field, name in variables.items()}
    return {"$let": {"vars": decoders, "in": body}} if decoders else body


def _decode(field: Field) -> Json:
    """Null, or the value: a DATE as its midnight, a TIMESTAMP as microseconds since 1970."""
    raw = field.raw
    if field.type is Plain.STRING:
        return field.text(field.failure())
    least, greatest = _SORT_RANGES[field.type]
    is_usual: Json = {"$and": [{"$gte": [raw, least]}, {"$lte": [raw, greatest]}]}
    usual, pattern = raw, TEXT_PATTERNS[Plain(field.type)]
    if field.type is Plain.NUMBER:
        is_usual = {"$or": [is_usual, has_type(raw, "double")]}
        pattern = rf"^(?!(?:[^\deE]*\d){{{DECIMAL_DIGITS + 1}}}){pattern[1:]}"  # longer text would be rounded
        from_text: Json = {"$toDecimal": _group(0)}
    elif field.type is Plain.BOOLEAN:
        from_text = {"$toBool": {"$ifNull": [_group(0), False]}}
    elif field.type is Plain.DATE:
        usual, from_text = {"$dateTrunc": {"date": raw, "unit": "day"}}, _date_in(_group(0))
    else:
        whole_seconds = _date_in({"$concat": [_group(0), {"$ifNull": [_group(2), "Z"]}]})
        fraction = {"$substrCP": [{"$concat": [{"$ifNull": [_group(1), ""]}, "000000"]}, 0, 6]}
        usual, from_text = microseconds(raw), {"$add": [microseconds(whole_seconds), {"$toLong": fraction}]}
    found = {"$regexFind": {"input": {"$cond": [has_type(raw, "string"), raw, ""]}, "regex": string(pattern)}}
    parsed = let("m", found, {"$cond": ["$$m", from_text, None]})
    return {"$cond": [is_usual, usual, {"$cond": [is_null(raw), None, {"$ifNull": [parsed, field.failure()]}]}]}


def let(name: str, value: Json, body: Json) -> Json:
    return {"$let": {"vars": {name: value}, "in": body}}


def within_years(expression: Json) -> Json:
    """Whether it is a date in the years 1 to 9999."""
    return {"$and": [{"$gte": [expression, _DATES[0]]}, {"$lte": [expression, _DATES[1]]}]}


def has_type(expression: Json, name: str) -> Json:
    return {"$eq": [{"$type": expression}, name]}


def is_null(expression: Json) -> Json:
    """Null or missing."""
    return {"$eq": [{"$ifNull": [expression, None]}, None]}


def _group(index: int) -> Json:
    return {"$arrayElemAt": ["$$m.captures", index]}


def _date_in(text: Json) -> Json:
    return {"$dateFromString": {"dateString": text, "onError": None}}


def microseconds(moment: Json) -> Json:
    return {"$multiply": [{"$toLong": moment}, 1000]}
