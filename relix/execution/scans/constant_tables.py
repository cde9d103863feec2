"""Rows that are Python values already: inline tables and the `relix.*` relations."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from relix.algebra.heading import Column
from relix.algebra.symbols import Table
from relix.algebra.types import NUMBER
from relix.algebra.values import Value
from relix.errors import QueryExecutionError
from relix.lowering.representation import empty_type
from relix_dialects.portable import type_of_constant
from relix_dialects.temporal_values import NANOSECOND_YEARS, nanosecond_of
from relix_dialects.types import IN_MICROSECONDS, IN_NANOSECONDS, MAX_DIGITS, Exact, ValueType, exact
from relix_federation.core.arrow.arrow_types import to_arrow_schema, to_arrow_type


def constant_batch(
    table: Table, rows: Sequence[Sequence[Value]], positions: Sequence[int]
) -> tuple[pa.RecordBatch, list[ValueType]]:
    """Some columns of the rows; a column of NULLs if there are none, to count the rows by."""
    columns = [[row[position] for row in rows] for position in positions]
    types = [_type(table, table.heading.columns[at], values) for at, values in zip(positions, columns, strict=True)]
    if not positions:
        columns, types = [[None] * len(rows)], [exact(1)]
    arrays = [
        _in_nanoseconds(values, type_, table)
        if type_ in IN_MICROSECONDS
        else pa.array(_to_physical(values, type_), to_arrow_type(type_))
        for values, type_ in zip(columns, types, strict=True)
    ]
    return pa.record_batch(arrays, schema=to_arrow_schema(types)), types


def _type(table: Table, column: Column, values: Sequence[Value]) -> ValueType:
    if column.type is not NUMBER:
        usual = empty_type(column.type)
        return IN_NANOSECONDS[usual] if usual in IN_NANOSECONDS and any(map(nanosecond_of, values)) else usual
    types = [type_of_constant(Decimal(value)) for value in set(values) if isinstance(value, Decimal | int)]
    whole = max((each.whole for each in types if isinstance(each, Exact)), default=1)
    scale = max((each.scale for each in types if isinstance(each, Exact)), default=0)
    if whole + scale > MAX_DIGITS:
        raise QueryExecutionError(
            f"column '{column.name}' of {table.name} needs {whole} digits before the point and {scale} after it; "
            f"a column holds {MAX_DIGITS} in all"
        )
    return exact(whole, scale)


def _to_physical(values: Sequence[Value], type_: ValueType) -> Sequence[object]:
    if isinstance(type_, Exact) and type_.integer:
        return [int(value) if isinstance(value, Decimal) else value for value in values]
    return values


def _in_nanoseconds(values: Sequence[Value], type_: ValueType, table: Table) -> pa.Array:
    """Arrow would take only the microseconds of a Python value."""
    wanted = to_arrow_type(type_)
    try:
        counts = pa.array(values, to_arrow_type(IN_MICROSECONDS[type_])).cast(wanted).view(pa.int64())
    except pa.ArrowInvalid:
        raise QueryExecutionError(f"a column of {table.name} is out of range: {NANOSECOND_YEARS}") from None
    import pyarrow.compute as pc  # most queries start sooner without it

    return pc.add(counts, pa.array(map(nanosecond_of, values), pa.int64())).view(wanted)
