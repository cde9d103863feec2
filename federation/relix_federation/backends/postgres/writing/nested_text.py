"""Arrays and composite values as Postgres reads them. Their parts are checked as the values of a column are."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from relix_federation.backends.postgres.writing.target_types import PostgresColumn
from relix_federation.core.writing.target_columns import convert_for_target


class _Number(str):
    """A number of JSON, with all its digits."""


_parse = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number).decode


def encode_nested(texts: pa.Array, column: PostgresColumn) -> pa.Array:
    """Converts JSON text to the text of an array or a composite type."""
    values = [each and _parse(each) for each in texts.to_pylist()]
    return pa.array(_encode(values, column, "\\x" * column.has_hex_elements), pa.string())


def check_unique_keys(texts: pa.Array, column: PostgresColumn) -> None:
    """Refuses JSON text with a repeated key, of which jsonb would keep only the last value."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            column.refuse(text, "would lose the values of a repeated key")

    for text in texts.drop_null().to_pylist():
        json.loads(text, object_pairs_hook=check, parse_int=str)


def _encode(values: Sequence[Any], column: PostgresColumn, prefix: str) -> list[str | None]:
    present = [each for each in values if each is not None]
    if column.element:
        _require(present, list, column)
        texts = _encode_arrays(present, column.element, prefix)
    elif column.fields:
        _require(present, dict, column)
        texts = _encode_records(present, column)
    elif column.kind == "json":
        texts = list(map(_to_json, present))
    else:
        _require(present, str | bool, column)
        texts = _encode_scalars([json.dumps(v) if isinstance(v, bool) else str(v) for v in present], column, prefix)
    remaining = iter(texts)
    return [None if each is None else next(remaining) for each in values]


def _require(values: Sequence[Any], shape: Any, column: PostgresColumn) -> None:
    for value in values:
        if not isinstance(value, shape):
            column.refuse(_to_json(value), "does not fit; it only goes into a json or jsonb column")


def _encode_arrays(arrays: Sequence[list[Any]], element: PostgresColumn, prefix: str) -> list[str]:
    def is_dimension(value: Any) -> bool:
        return isinstance(value, list) and element.kind != "json"

    def flatten(array: list[Any]) -> Iterator[Any]:
        for each in array:
            if is_dimension(each) and not each:
                element.refuse(_to_json(array), "would lose its empty array")
            yield from flatten(each) if is_dimension(each) else [each]

    def join(array: list[Any]) -> str:
        return "{" + delimiter.join(join(v) if is_dimension(v) else _quote(next(texts), "NULL") for v in array) + "}"

    delimiter = ";" if element.base == "box" else ","
    texts = iter(_encode([each for array in arrays for each in flatten(array)], element, prefix))
    return list(map(join, arrays))


def _encode_records(records: Sequence[dict[str, Any]], column: PostgresColumn) -> list[str]:
    fields = dict(column.fields)
    for name in {name for record in records for name in record} - fields.keys():
        column.refuse(name, "is not one of its fields")
    parts = [_encode([record.get(name) for record in records], field, "") for name, field in fields.items()]
    return ["(" + ",".join(_quote(each, "") for each in row) + ")" for row in zip(*parts, strict=True)]


def _encode_scalars(texts: list[str], column: PostgresColumn, prefix: str) -> list[str]:
    if column.kind == "binary":
        if not prefix:
            _refuse_any(texts, lambda text: not text.startswith("\\x"), column, "must be \\x and hexadecimal digits")
        return [prefix + each for each in texts]
    if column.kind == "unwritable":
        _refuse_any(texts, lambda text: True, column, "might be changed")
    elif column.kind == "number":
        _refuse_any(texts, lambda text: not _is_number(text), column, "does not fit")
        if (places := column.places) is not None:
            _refuse_any(texts, lambda text: _has_more_places(Decimal(text), places), column, "would be rounded")
        elif column.float_bits:
            convert_for_target(pa.array([each for each in texts if Decimal(each).is_finite()], pa.string()), column)
    elif column.kind in ("string", "date", "time", "timestamp"):
        convert_for_target(pa.array(texts, pa.string()), column)
    elif column.places is not None:
        _refuse_any(
            texts, lambda text: len(text.partition(".")[2]) - 1 > (column.places or 0), column, "would be rounded"
        )
    elif column.base == "bit":
        return [{"true": "1", "false": "0"}.get(each, each) for each in texts]
    return texts


def _is_number(text: str) -> bool:
    try:
        Decimal(text)
    except ArithmeticError:
        return False
    return True


def _has_more_places(number: Decimal, places: int) -> bool:
    return number.is_finite() and len(f"{number:f}".partition(".")[2].rstrip("0")) > places


def _refuse_any(texts: Sequence[str], is_wrong: Callable[[str], bool], column: PostgresColumn, fate: str) -> None:
    for text in filter(is_wrong, texts):
        column.refuse(text, fate)


def _quote(text: str | None, null: str) -> str:
    return null if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _to_json(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ",".join(map(_to_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_to_json(name)}:{_to_json(each)}" for name, each in value.items()) + "}"
    return str(value) if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
