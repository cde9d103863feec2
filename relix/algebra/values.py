"""Python representations of values: their types, their display text, and the parsing of text."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from relix.algebra.types import NUMBER, ScalarType
from relix_dialects.temporal_text import show_duration
from relix_dialects.temporal_values import CalendarDuration
from relix_dialects.type_records import TEXT_FORMS, plain_type_of
from relix_dialects.types import Plain

# A NUMBER is a Decimal and a TIMESTAMP is in UTC.
Value = Decimal | str | bytes | bool | date | time | datetime | timedelta | None

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def type_of_value(value: Value) -> ScalarType:
    if isinstance(value, Decimal):
        return NUMBER
    found = plain_type_of(value)
    return ScalarType.__members__.get(found.name, ScalarType.ANY) if found else ScalarType.ANY


def parse_value(type_: ScalarType, text: str) -> Value:
    """The value that `text` spells, for a type with a text form. Raises ValueError with the reason."""
    value: Value = TEXT_FORMS[Plain[type_.name]].read(text)
    return value


def display(value: object) -> str:
    """The language's display text of a value."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case float():
            return display(Decimal(repr(value)))
        case Decimal():
            text = format(value, "f")
            return "0" if value == 0 else text.rstrip("0").rstrip(".") if "." in text else text
        case list() | dict():
            return _display_nested(value)
        case CalendarDuration():
            return show_duration(value)
    form = TEXT_FORMS.get(plain_type_of(value) or Plain.NULL)
    return form.show(value) if form else str(value)


def _display_nested(root: object) -> str:
    """Displays an array or struct in a loop, as a TREE has any depth. A string displays as itself, so brackets can wait
    among the values.
    """
    texts, pending = [], [root]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            parts = [each for part in value for each in (", ", part)]
            pending += ["]", *reversed(parts[1:]), "["]
        elif isinstance(value, dict):
            parts = [each for name, part in value.items() for each in (", ", f"{name}: ", part)]
            pending += ["}", *reversed(parts[1:]), "{"]
        else:
            texts.append(display(value))
    return "".join(texts)


def escape_controls(text: str) -> str:
    """Text with its control characters written as escapes, so that a terminal does not act on them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def find_lone_surrogate(text: str) -> re.Match[str] | None:
    """The first lone surrogate. A Python string can hold one, but no encoding can."""
    return None if text.isascii() else re.search(r"[\ud800-\udfff]", text)
