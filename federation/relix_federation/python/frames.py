"""Converts a program's table (Arrow, pandas, polars, networkx, or Python rows) to an Arrow table."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from relix_dialects.type_records import BY_CLASS
from relix_dialects.types import Plain
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.errors import SourceError
from relix_federation.core.process.optional_classes import is_instance_of
from relix_federation.python.python_values import to_python_values
from relix_federation.python.rows import to_arrow_array

# On a field whose values Arrow has no one type for. They are stored as `encode` writes them.
ENCODED = {b"relix": b"encoded"}

_EMPTY_COLUMN_TYPES = {
    **{cls: to_arrow_type(type_) for cls, type_ in BY_CLASS.items()},
    int: pa.int64(),
    Decimal: pa.int64(),
}

_Column = tuple[pa.Field, Any]


def arrow_table(data: Any) -> pa.Table:
    """`data` as an Arrow table, sharing its buffers where Arrow can. A stream is read to its end."""
    if is_instance_of(data, "pandas", "DataFrame"):
        return _build_table(_pandas_columns(data))
    if is_instance_of(data, "networkx", "Graph"):
        return _build_table(_edge_columns(list(data.edges(data=True))))
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        try:
            if hasattr(data, "__arrow_c_stream__"):
                return pa.RecordBatchReader.from_stream(data).read_all()
            return pa.Table.from_batches([pa.record_batch(data)])
        except (pa.ArrowException, OSError) as error:
            raise SourceError(f"the Arrow data cannot be read as a table: {error}") from error
    if isinstance(data, Mapping) and all(isinstance(each, list | tuple) for each in data.values()):
        if len(set(map(len, data.values()))) > 1:
            raise SourceError("its columns differ in length")
        return _build_table([_build_column(name, values) for name, values in data.items()])
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        kinds = (
            "Arrow data, a pandas or polars frame, a networkx graph, a list of rows such as dicts, or a dict of lists"
        )
        raise SourceError(f"a table is made from {kinds}, not from a {type(data).__name__}")
    return _build_table(_columns_of_rows(list(data)))


def _build_table(columns: Sequence[_Column]) -> pa.Table:
    return pa.Table.from_arrays([values for _, values in columns], schema=pa.schema(field for field, _ in columns))


def _pandas_columns(frame: Any) -> list[_Column]:
    """The columns of a pandas frame, with any named index. NaN is NULL, as pandas uses it for a missing value."""
    levels = [(name, frame.index.get_level_values(i)) for i, name in enumerate(frame.index.names) if name is not None]
    columns = []
    for name, series in [*(each for each in levels if each[0] not in frame.columns), *frame.items()]:
        if series.dtype == object:
            columns.append(
                _build_column(name, [None if gone else v for v, gone in zip(series, series.isna(), strict=True)])
            )
            continue
        try:
            # Arrow would share NumPy's memory, which the caller may go on to change.
            values = pa.array(series.copy(deep=True), from_pandas=True)
        except (pa.ArrowException, TypeError) as error:
            raise SourceError(f"column '{name}' has the type {series.dtype}, which Arrow cannot hold") from error
        if getattr(values.type, "extension_name", "").startswith("pandas."):
            raise SourceError(f"column '{name}' has the type {series.dtype}; convert it with astype")
        columns.append((pa.field(str(name), values.type), values))
    return columns


def _edge_columns(edges: Sequence[tuple[Any, Any, Mapping[Any, Any]]]) -> list[_Column]:
    """An edge list under networkx's own names for the ends, and then each attribute that some edge has."""
    columns = [_build_column(name, [edge[at] for edge in edges]) for at, name in enumerate(("source", "target"))]
    for name in dict.fromkeys(name for *_, attributes in edges for name in attributes):
        if str(name).lower() in ("source", "target"):
            raise SourceError(f"its edges have an attribute called '{name}', which names one of their ends; rename it")
        columns.append(_build_column(name, [attributes.get(name) for *_, attributes in edges]))
    return columns


def _columns_of_rows(rows: list[Any]) -> list[_Column]:
    records = list(map(_as_mapping, rows))
    names = dict.fromkeys(name for record in records for name in record)
    if rows and not names:
        raise SourceError("its rows have no columns")
    hints: dict[str, Any] = {}
    if rows and not isinstance(rows[0], Mapping):
        with suppress(NameError):
            hints = typing.get_type_hints(type(rows[0]))
    return [_build_column(name, [record.get(name) for record in records], hints.get(name)) for name in names]


def _as_mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if dataclasses.is_dataclass(row) and not isinstance(row, type):
        return dataclasses.asdict(row)
    if named := getattr(row, "_asdict", None) or getattr(row, "as_dict", None):
        return dict(named())
    raise SourceError(f"a row must be a dict, a dataclass or a NamedTuple, not a {type(row).__name__}")


def _build_column(name: object, values: Sequence[Any], hint: Any = None) -> _Column:
    """Builds a typed column. Arrow's own inference would cut a datetime that follows a date, and round an integer
    beside a float.
    """
    values = to_python_values(values)
    classes, label = set(map(type, values)) - {type(None)}, f"column '{name}'"
    found = None
    if not classes:
        hinted = [each for each in typing.get_args(hint) if each is not type(None)]
        is_optional = len(hinted) == 1 and type(None) in typing.get_args(hint)
        found = pa.nulls(len(values), _EMPTY_COLUMN_TYPES.get(hinted[0] if is_optional else hint, pa.null()))
    elif len(classes) == 1 and (type_ := BY_CLASS.get(next(iter(classes)))):
        found = to_arrow_array(values, type_, label)
    elif classes <= {int, Decimal}:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            exact = pa.array(values)
            found = None if pa.types.is_decimal256(exact.type) else exact
    if found is not None:
        return pa.field(str(name), found.type), found
    return pa.field(str(name), pa.string(), metadata=ENCODED), to_arrow_array(values, Plain.ANY, label)
