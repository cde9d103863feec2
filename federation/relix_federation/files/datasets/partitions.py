"""Hive-style partition folders such as `day=2024-01-02`, whose names hold a column of their files' rows."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import quote, unquote

import pyarrow as pa

from relix_dialects.types import MAX_DIGITS, Plain, ValueType
from relix_federation.core.errors import SourceError

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# What DuckDB used to write for NULL. It is one only in a column that is not text.
NULL_WORD = "NULL"
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIMESTAMP = _DATE + r"[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?"


def parse_folder(name: str) -> tuple[str, str | None] | None:
    """The column and the value that a folder's name gives, if it is a partition's."""
    column, equals, value = name.partition("=")
    if not column or not equals:
        return None
    try:
        name.encode()
        return unquote(column, errors="strict"), None if value == NULL_PARTITION else unquote(value, errors="strict")
    except UnicodeError:
        raise SourceError(f"the name of the folder {name!r} is not UTF-8") from None


def format_folder(column: str, value: str | None) -> str:
    if value is None:
        text = NULL_PARTITION
    elif value.upper() in (NULL_PARTITION, NULL_WORD):
        text = f"%{ord(value[0]):02X}{value[1:]}"  # so that no reader takes it for NULL
    else:
        text = quote(value, safe="")
        if sys.platform == "win32":  # which drops the dots at the end of a name
            text = re.sub(r"\.$", "%2E", text)
    # Readers pass over a name that starts with either of these.
    name = re.sub("^[._]", lambda first: f"%{ord(first[0]):02X}", quote(column, safe=""))
    return f"{name}={text}"


def infer_type(texts: Collection[str]) -> Plain:
    """The first of NUMBER, BOOLEAN, DATE and TIMESTAMP that all the distinct values have, or else STRING.

    Leading zeros make text, as does `1.1` beside `1.10`: as numbers they would lose what tells them apart.
    """
    values = set(texts) - {NULL_WORD}
    if not values:
        return Plain.STRING
    if all(map(_NUMBER.fullmatch, values)):
        parts = [each.lstrip("-").partition(".") for each in values]
        digits = max(len(whole) for whole, _, _ in parts) + max(len(fraction) for _, _, fraction in parts)
        return Plain.NUMBER if digits <= MAX_DIGITS and len(set(map(Decimal, values))) == len(values) else Plain.STRING
    if {each.lower() for each in values} <= {"true", "false"}:
        return Plain.BOOLEAN
    if _all_parse(values, _DATE, date.fromisoformat):
        return Plain.DATE
    return Plain.TIMESTAMP if _all_parse(values, _TIMESTAMP, datetime.fromisoformat) else Plain.STRING


def is_of_type(texts: Collection[str], declared: ValueType) -> bool:
    if declared is Plain.NUMBER:
        return all(re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", each) for each in texts)
    return declared is Plain.STRING or not texts or infer_type(texts) is declared


def can_hold(type_: pa.DataType, texts: Collection[str]) -> bool:
    """Whether a type that one write recorded holds these values, which other writes may have added to."""
    if pa.types.is_integer(type_):
        least = -(2 ** (type_.bit_width - 1)) if pa.types.is_signed_integer(type_) else 0
        return all("." not in each and least <= int(each) < least + 2**type_.bit_width for each in texts)
    if not (pa.types.is_decimal(type_) or pa.types.is_timestamp(type_)):
        return True
    targets = [pa.timestamp(type_.unit, zone) for zone in (None, "UTC")] if pa.types.is_timestamp(type_) else [type_]
    for target in targets:
        with suppress(pa.ArrowInvalid):
            pa.array(list(texts), pa.string()).cast(target)
            return True
    return False


def _all_parse(values: Collection[str], pattern: str, parse: Callable[[str], object]) -> bool:
    try:
        return all(re.fullmatch(pattern, each) and parse(each) for each in values)
    except ValueError:
        return False
