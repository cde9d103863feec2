"""Translates the local DuckDB's errors, of which only the text tells the cause, into typed ones in the user's terms."""

from __future__ import annotations

import duckdb

from relix.errors import QueryExecutionError
from relix.execution.retries import LimitExceeded
from relix.lowering.context import Context
from relix.lowering.scalars.floats import WOULD_ROUND
from relix.lowering.scalars.widths import TOO_WIDE
from relix_dialects.duckdb import nanoseconds
from relix_dialects.duckdb.lambdas import TOO_DEEP
from relix_dialects.duckdb.templates import ERROR_PREFIX, message_of_cast
from relix_federation.core.duckdb_instances import is_overflow, is_too_wide

_MOST_SUSPECTS = 3


def as_duckdb_error(error: Exception) -> duckdb.Error:
    """An error that came through Arrow's stream interface has only its text left."""
    return error if isinstance(error, duckdb.Error) else duckdb.Error(str(error))


def translate_duckdb_error(error: duckdb.Error, context: Context) -> QueryExecutionError:
    text = str(error)
    is_limit = is_overflow(error) or WOULD_ROUND in text or nanoseconds.calls_for_measuring(text)
    kind = LimitExceeded if is_limit else QueryExecutionError
    _, ours, message = text.partition(f"Error: {ERROR_PREFIX}")
    if ours:
        return kind(message)
    said = text.partition("\n")[0]
    # Where nothing volatile may stand, it is raised by a cast.
    if cast := message_of_cast(text):
        return kind(cast)
    if "Recursion level in Arrow" in said:
        return kind(TOO_DEEP)
    if not is_overflow(error):
        return kind(f"the local engine failed: {said}")
    if not is_too_wide(error):
        return kind("overflow: a date, a time or a duration is out of range")
    suspects = list(dict.fromkeys(map(context.quote, context.capped_expressions)))[:_MOST_SUSPECTS]
    return kind(f"overflow: {' or '.join(suspects) or 'a number'} {TOO_WIDE}")
