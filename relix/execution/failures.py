"""DuckDB's errors in the user's terms."""

from __future__ import annotations

import duckdb

from relix.errors import QueryExecutionError
from relix.lowering.context import Context
from relix.lowering.scalars.widths import TOO_WIDE
from relix_dialects.duckdb.forms import ERROR_PREFIX

_MOST_SUSPECTS = 3


def as_duckdb_error(error: Exception) -> duckdb.Error:
    """An error that came through Arrow's stream interface has only its text left."""
    return error if isinstance(error, duckdb.Error) else duckdb.Error(str(error))


def is_overflow(error: duckdb.Error) -> bool:
    return any(kind in str(error)[:80] for kind in ("Out of Range Error", "Conversion Error"))


def local_failure(error: duckdb.Error, context: Context) -> QueryExecutionError:
    text = str(error)
    _, ours, message = text.partition(f"Error: {ERROR_PREFIX}")
    if ours:
        return QueryExecutionError(message)
    said = text.partition("\n")[0]
    if not is_overflow(error):
        return QueryExecutionError(f"the local engine failed: {said}")
    if "DECIMAL" not in said and "INT128" not in said and "HUGEINT" not in said:
        return QueryExecutionError(f"a time or a duration is out of range ({said})")
    suspects = list(dict.fromkeys(map(context.quote, context.squeezed)))[:_MOST_SUSPECTS]
    return QueryExecutionError(f"overflow: {' or '.join(suspects) or 'a number'} {TOO_WIDE}")
