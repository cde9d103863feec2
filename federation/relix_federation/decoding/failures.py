"""Converts DuckDB's errors to source errors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from relix_dialects.duckdb.templates import ERROR_PREFIX, message_of_cast
from relix_federation.core.errors import SourceError


def is_about_data(error: duckdb.Error) -> bool:
    """Whether data may have caused the error. Cancellation and lack of memory are the engine's to report."""
    return not isinstance(error, duckdb.InterruptException | duckdb.OutOfMemoryException)


def is_unexplained(error: duckdb.Error) -> bool:
    """Whether a file reader may have raised the error, so that diagnosing the file is worth its time."""
    return is_about_data(error) and not isinstance(error, duckdb.OutOfRangeException) and ERROR_PREFIX not in str(error)


def source_error(error: duckdb.Error, place: str = "") -> SourceError:
    """The message that `fail` raised; or the first line of DuckDB's own, after `place`."""
    _, _, message = str(error).partition("Error: ")
    if message.startswith(ERROR_PREFIX):
        return SourceError(message.removeprefix(ERROR_PREFIX))
    return SourceError(message_of_cast(message) or place + (message or str(error)).partition("\n")[0])


@contextmanager
def source_errors(place: str = "") -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if not is_about_data(error):
            raise
        raise source_error(error, place) from error
