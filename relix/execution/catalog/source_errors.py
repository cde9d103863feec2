"""Attributes an error to the source that raised it, and redacts the values of placeholders from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from relix.algebra.symbols import Connection, ConnectionTable, FileTable, Table
from relix.errors import AnalysisError, EnvironmentFault, QueryExecutionError, RelixError
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.server_limits import QueryRefused
from relix_federation.core.errors import ServerLimit, SourceError, UnknownTable, Unreachable


class SourceUnavailable(AnalysisError, QueryExecutionError):
    """A source that analysis had to ask for a heading did not answer. Whoever handles a failed run handles this too."""


class _Unreachable(SourceUnavailable, EnvironmentFault):
    pass


class SourceErrors:
    def __init__(self, placeholders: Placeholders) -> None:
        self._placeholders = placeholders

    @contextmanager
    def attribute(self, source: Connection | Table, kind: type[RelixError] = QueryExecutionError) -> Iterator[None]:
        """Raises a SourceError as our own, with the source's name and without its placeholders' values."""
        try:
            yield
            return
        except SourceError as error:
            failure = self.translate(source, error, kind)
        raise failure

    def translate(
        self, source: Connection | Table, error: SourceError, kind: type[RelixError], reading: Iterable[Table] = ()
    ) -> RelixError:
        texts = [text for each in (source, *reading) for text in placeholder_texts(each)]
        name = f"connection '{source.name}'" if isinstance(source, Connection) else f"source '{source.name}'"
        if isinstance(source, ConnectionTable) and source.declared and source.connection.name != source.name:
            name += f" on connection '{source.connection.name}'"
        if names := ", ".join(each.name for each in reading):
            name += f", reading {names}"
        if kind is SourceUnavailable and isinstance(error, UnknownTable):
            kind = AnalysisError
        if isinstance(error, Unreachable):
            kind = _Unreachable if kind is SourceUnavailable else EnvironmentFault
        failure, cause = kind(f"{name}: {self._placeholders.hide(str(error), texts)}"), error.__cause__
        if isinstance(error, ServerLimit) and isinstance(source, Connection) and kind is QueryExecutionError:
            failure = QueryRefused(*failure.args)
            failure.connection, failure.limits = source.name, error.limits
        failure.__cause__ = cause if self._placeholders.hide(str(cause), texts) == str(cause) else None
        # The source's own error stays behind ours as its context, so it may not hold the values either.
        error.args, error.__cause__, error.__context__ = failure.args, failure.__cause__, None
        return failure


def placeholder_texts(source: Connection | Table) -> list[object]:
    """The parts of a declaration that may contain a placeholder."""
    if isinstance(source, ConnectionTable):
        return [source.table, source.connection.options]
    if isinstance(source, FileTable):
        return [source.path, source.options, source.connection and source.connection.options]
    return [getattr(source, "options", ())]
