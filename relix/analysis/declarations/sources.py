"""The symbols of `source` declarations."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Protocol

from relix.algebra.heading import Column, Heading
from relix.algebra.statements import SourceDeclaration, TableDeclaration
from relix.algebra.symbols import (
    FILE_KINDS,
    Connection,
    ConnectionTable,
    FileTable,
    GeneratorTable,
    SparkFile,
    Statistics,
    Table,
)
from relix.algebra.types import NUMBER, STRING
from relix.analysis.declarations.fixtures import Fixtures
from relix.analysis.schema.scalar_types import first_repeated
from relix.errors import AnalysisError, did_you_mean, locate_errors
from relix_federation.core.registry import SQL_KIND

# Each generator's arguments, with their defaults.
_GENERATORS: dict[str, dict[str, str | None]] = {
    "Range": {"lo": None, "hi": None, "step": "1"},
    "Naturals": {},
    "Primes": {},
}


class Catalog(Protocol):
    """The provider of headings that are not declared. Its methods raise an AnalysisError that has no span."""

    fixtures: Fixtures

    def describe(self, connection: Connection, table: str) -> tuple[Heading, Statistics]:
        """The heading and statistics of `connection.table`."""

    def tables(self, connection: Connection) -> list[str]:
        """The names of a connection's tables and views, without its system's own."""

    def query_heading(self, table: ConnectionTable) -> Heading:
        """The heading of raw SQL, or of files that Spark reads, without a schema."""

    def expire(self) -> None:
        """Expires cached table metadata, so that it is read again before it is next relied on."""

    def has_changed(self, table: ConnectionTable | FileTable) -> bool:
        """Whether a table whose heading was not declared now has another, or other keys. It raises nothing."""

    def on_cluster(self, table: FileTable) -> SparkFile | None:
        """The same source as a Spark file, if the session's Spark is to read it."""

    def file_heading(self, table: FileTable) -> Heading:
        """The heading of a Parquet or CSV file without a schema."""


def declared_heading(table: SourceDeclaration | TableDeclaration) -> Heading:
    if not table.schema:
        raise AnalysisError(f"the schema of {table.name} has no columns", table.span)
    if repeated := first_repeated([field.name for field in table.schema]):
        span = next(field.span for field in reversed(table.schema) if field.name == repeated)
        raise AnalysisError(f"the schema of {table.name} has two columns called '{repeated}'", span)
    return Heading(tuple(Column.declared(field.name, field.type) for field in table.schema))


def source_table(source: SourceDeclaration, base_dir: Path, connection: Connection | None, catalog: Catalog) -> Table:
    """Builds the symbol of a source. `connection` is the one that a binding names."""
    fixtures, options = catalog.fixtures, dict(source.options)
    names = [source.name, f"{connection.name}.{options.get('table')}"] if connection else [source.name]
    for name in (each for each in names if each.lower() in fixtures.rows):
        with locate_errors(source.span):
            return fixtures.rows[name.lower()](source.name, None if source.schema is None else declared_heading(source))
    if connection and "table" in options:
        connection, options["table"] = fixtures.route_read(connection, str(options["table"]))
    if source.kind == "generator":
        return _generator(source)
    if source.path is not None:
        return _file(source, source.path, base_dir, catalog)
    if source.kind == "http":
        from relix.analysis.declarations.http_sources import http_table

        return http_table(source, Heading(open=True) if source.schema is None else declared_heading(source))
    if connection and connection.kind in FILE_KINDS:
        if "table" not in options:
            raise AnalysisError(f"{connection.name} holds files, so {source.name} needs a table", source.span)
        return file_of(connection, source.name, str(options["table"]), declared_heading(source))
    if connection and "query" in options:
        heading = Heading() if source.schema is None else declared_heading(source)
        table = ConnectionTable(source.name, heading, connection, str(options["query"]), bool(source.schema), True)
        with locate_errors(source.span):
            return table if table.declared else table.replace(heading=catalog.query_heading(table))
    connection = connection or Connection(source.name, SQL_KIND, (("url", options["url"]),), str(base_dir))
    return ConnectionTable(source.name, declared_heading(source), connection, str(options["table"]))


def file_of(connection: Connection, name: str, table: str, heading: Heading) -> FileTable:
    """A table of a connection to files. It is declared if `heading` has columns."""
    return FileTable(name, heading, connection.kind, table, connection.base_dir, (), bool(heading.columns), connection)


def _file(source: SourceDeclaration, path: str, base_dir: Path, catalog: Catalog) -> Table:
    heading = Heading(open=source.kind == "json") if source.schema is None else declared_heading(source)
    filename = dict(source.options).get("filename")
    if source.schema and isinstance(filename, str) and filename.strip() and heading.position(filename) is None:
        heading = Heading((*heading.columns, Column(filename, STRING)))
    table = FileTable(source.name, heading, source.kind, path, str(base_dir), source.options)
    if moved := catalog.on_cluster(table):
        with locate_errors(source.span):
            return moved if moved.declared else moved.replace(heading=catalog.query_heading(moved))
    if heading.columns or heading.open:
        return table
    options = dict(source.options)
    names = options.get("columns", ())
    if isinstance(names, tuple) and (repeated := first_repeated(names)):
        raise AnalysisError(f"the columns of {source.name} list '{repeated}' twice", source.span)
    if options.get("header") is False and not names:
        message = f"{source.name} has no header, so nothing names its columns"
        raise AnalysisError(message, source.span, "add `columns: [a, b]` or a schema")
    table = table.replace(declared=False)
    with locate_errors(source.span):
        return table.replace(heading=catalog.file_heading(table))


def _generator(source: SourceDeclaration) -> Table:
    given = {key: str(value) for key, value in source.options}
    written = given.pop("name")
    name = next((each for each in _GENERATORS if each.lower() == written.lower()), None)
    if name is None:
        hint = did_you_mean(written, _GENERATORS) or "the generators are " + ", ".join(_GENERATORS)
        raise AnalysisError(f"unknown generator '{written}'", source.span, hint)
    takes = _GENERATORS[name]
    for key in given:
        if key not in takes:
            raise AnalysisError(f"{name} has no argument '{key}'", source.span, did_you_mean(key, takes))
    arguments = {key: _argument(source, name, key, given.get(key, default)) for key, default in takes.items()}
    count = None
    if name == "Range" and not any("${" in value for value in arguments.values()):
        lo, hi, step = map(int, arguments.values())
        if step < 1:
            raise AnalysisError(f"Range needs a step of at least 1, not {step}", source.span)
        count = max(0, (hi - lo) // step + 1)
    heading = Heading((Column("n", NUMBER),))
    return GeneratorTable(source.name, heading, name, tuple(arguments.items()), statistics=Statistics(count))


def _argument(source: SourceDeclaration, generator: str, key: str, value: str | None) -> str:
    if value is None:
        raise AnalysisError(f"{generator} needs the argument '{key}'", source.span)
    if "${" not in value and not (re.fullmatch(r"\s*[+-]?[0-9]{1,19}\s*", value) and abs(int(value)) < 2**63):
        raise AnalysisError(f"{generator} needs a whole number below 2⁶³ for '{key}', not '{value}'", source.span)
    return value.strip()
