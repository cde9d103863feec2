"""Connectors that users write, behind the interface that the engine needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from relix.algebra.heading import Column, Heading
from relix.errors import ParseError
from relix.lowering.representation import default_physical_type
from relix.syntax.parser.parse import parse_type
from relix.syntax.render.statements import render_type
from relix_dialects.dialect import Dialect
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import ValueType
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, UnknownTable
from relix_federation.core.registry import BUILT_IN_KINDS, dialect_named
from relix_federation.python.rows import document_batches, to_batches

# Given a connection's name and options.
Factory = Callable[[str, dict[str, str]], Any]


def installed_factory(kind: str) -> Factory:
    from importlib.metadata import entry_points

    installed = {each.name.lower(): each for each in entry_points(group="relix.connectors")}
    if kind not in installed:
        known = ", ".join((*BUILT_IN_KINDS, *sorted(installed)))
        raise SourceError(f"there is no connection type '{kind}'; there are {known}, and session.connector adds others")
    with _users_code(f"loading the connector '{kind}'"):
        factory: Factory = installed[kind].load()
    return factory


def heading_of_schema(schema: Mapping[str, str]) -> Heading:
    """From a user's `{"id": "NUMBER"}`."""
    if not isinstance(schema, Mapping) or not schema:
        raise SourceError('a schema is a dict of at least one column, such as {"id": "NUMBER"}')
    columns = {}
    for name, written in schema.items():
        if not isinstance(name, str) or name.lower() in columns:
            raise SourceError(f"the schema's column {name!r} needs a name of its own")
        if isinstance(written, type):
            raise SourceError(f"column '{name}': give the type's name, such as \"NUMBER\", not a Python class")
        try:
            columns[name.lower()] = Column.declared(name, parse_type(str(written)))
        except ParseError as error:
            raise SourceError(f"column '{name}': {str(error).splitlines()[0]}") from None
    return Heading(tuple(columns.values()))


def _schema_of(columns: Sequence[Column]) -> dict[str, str]:
    return {column.name: render_type(column.type, str.upper) for column in columns}


@contextmanager
def _users_code(doing: str) -> Iterator[None]:
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(f"{doing} raised {type(error).__name__}: {error}") from error


def read_and_close(open_rows: Callable[[], Any], convert: Callable[[Any], Batches]) -> Batches:
    """A user's rows as batches. What `open_rows` gives is closed, if it can be, however the reading ends."""
    with _users_code("reading"), ExitStack() as stack:
        rows = open_rows()
        if hasattr(rows, "close"):
            stack.callback(rows.close)
        yield from convert(rows)


class UserConnector:
    """`dialect` is None for one that takes no queries."""

    def __init__(self, factory: Factory, name: str, options: Mapping[str, str]) -> None:
        with _users_code("making the connector"):
            self._own = factory(name, dict(options))
        self.dialect: Dialect | None = None
        if hasattr(self._own, "open_query"):
            self.dialect = dialect_named(getattr(self._own, "dialect", None))
        elif not callable(self._open):
            raise SourceError(
                f"a connector is a function or has open(table, schema), unlike {type(self._own).__name__}"
            )

    @property
    def _open(self) -> Any:
        return getattr(self._own, "open", self._own)

    def describe(self, table: str) -> StoredTable:
        path = tuple(table.split("."))
        if not hasattr(self._own, "describe"):
            return StoredTable(path, None)
        with _users_code(f"describing '{table}'"):
            try:
                schema = self._own.describe(table)
            except KeyError:
                raise UnknownTable(f"there is no table '{table}'") from None
        if schema is None:
            return StoredTable(path, None)
        columns = heading_of_schema(schema).columns
        return StoredTable(path, tuple(StoredColumn(each.name, default_physical_type(each.type)) for each in columns))

    def read_table(self, table: str, heading: Heading, wanted: Mapping[int, ValueType], most: int | None) -> Batches:
        def convert(rows: Any) -> Batches:
            return document_batches(rows, most) if heading.open else to_batches(rows, heading.names, wanted, most=most)

        return read_and_close(lambda: self._open(table, _schema_of(heading.columns)), convert)

    def read_query(self, native: str, columns: Sequence[Column], types: Sequence[ValueType]) -> Batches:
        names, wanted = [each.name for each in columns], dict(enumerate(types))
        return read_and_close(
            lambda: self._own.open_query(native, _schema_of(columns)),
            lambda rows: to_batches(rows, names, wanted, by_name=False),
        )

    def close(self) -> None:
        if hasattr(self._own, "close"):
            self._own.close()
