"""The methods of a session that bring rows in: from memory, files and raw SQL."""

from __future__ import annotations

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from relix.algebra.relations import Name
from relix.algebra.statements import Field, GivenTable, Query, SourceDeclaration, Statement
from relix.algebra.symbols import SettingMap, Table
from relix.analysis.model import Model
from relix.api.builders import arguments as given
from relix.api.builders.expressions import Aggregation, Expression, check_name
from relix.api.habits import READ_OPTIONS
from relix.api.relations.outputs import PathLike
from relix.api.relations.relation import Relation
from relix.api.runtime import Runtime
from relix.errors import AnalysisError, did_you_mean, expect, path_text
from relix.execution.catalog.user_connectors import heading_of_schema
from relix.execution.scans.raw_sql import bind_parameters
from relix.syntax.source_kinds import SOURCE_KINDS, SettingType
from relix_federation.core.errors import SourceError
from relix_federation.files.compression import without_compression_suffix
from relix_federation.files.stores.locations import storage_options_among

Schema = Mapping[str, str]

_CLASSES: dict[SettingType, type] = {SettingType.TEXT: str, SettingType.FLAG: bool, SettingType.COUNT: int}


class Inputs(ABC):
    _runtime: Runtime
    _model: Model
    _base_dir: Path

    @abstractmethod
    def _add(self, statements: Sequence[Statement], base_dir: Path) -> list[Relation]: ...

    @abstractmethod
    def _keep_for_a_while(self, name: str) -> None: ...

    def _declare(self, declaration: GivenTable | SourceDeclaration) -> Relation:
        # As a query of the same script, it cannot meet another thread's declaration of the name.
        (query,) = self._add([declaration, Query(Name((declaration.name,)))], self._base_dir)
        return Relation(self._runtime, query.model, query.node)

    def _declare_table(self, name: str, make: Callable[[], Table]) -> Relation:
        check_name(name)
        self._runtime.engine.check_open()
        try:
            table = make()
        except SourceError as error:
            raise AnalysisError(f"table '{name}': {error}") from error.__cause__
        return self._declare(GivenTable(name, table))

    def table(self, name: str, data: object) -> Relation:
        """Declares Arrow data, a pandas or polars frame, a networkx graph's edges, or a list of rows as a table.

        Types are kept. Arrow's immutable memory is shared, and a pandas frame is copied.
        """
        from relix.execution.in_memory_tables import table_from_data

        return self._declare_table(name, lambda: table_from_data(name, data, self._runtime.engine))

    def source(self, name: str, schema: Schema, rows: Callable[[], Iterable[Any]]) -> Relation:
        """Declares a table that calls `rows()` for each scan, for dicts, tuples or record batches."""
        if not callable(rows):
            hint = "for rows that are at hand, use table()"
            raise AnalysisError(f"source '{name}' needs a function that gives its rows", hint=hint)
        from relix.execution.in_memory_tables import table_from_function

        return self._declare_table(name, lambda: table_from_function(name, schema, rows))

    def materialize(self, name: str, relation: Relation) -> Relation:
        """Runs a relation now, and keeps its rows in memory under `name`."""
        expect(isinstance(relation, Relation), "materialize takes a Relation", relation)
        from relix.execution.in_memory_tables import table_from_result

        def run() -> Table:
            # Later queries compute on the rows, so none may be source text.
            batches = relation._start(takes_text=lambda *_: False, whole="maxMaterializedRows")
            return table_from_result(name, relation.schema(), list(batches))

        return self._declare_table(name, run)

    def read_csv(self, path: PathLike, *, name: str | None = None, **options: object) -> Relation:
        """Declares a CSV source, named after the file. `options` are its declaration's, such as `schema={…}`."""
        return self._declare_file("csv", path, name, options)

    def read_parquet(self, path: PathLike, *, name: str | None = None, **options: object) -> Relation:
        """Declares a Parquet source, named after the file."""
        return self._declare_file("parquet", path, name, options)

    def read_json(self, path: PathLike, *, name: str | None = None, **options: object) -> Relation:
        """Declares a JSON or JSON Lines source, named after the file. It is schema-on-read without `schema={…}`."""
        return self._declare_file("json", path, name, options)

    def read_excel(
        self, path: PathLike, sheet: str | int | None = None, *, name: str | None = None, **options: object
    ) -> Relation:
        """Declares a sheet of an .xlsx, .xls or .ods workbook as a source, named after the file.

        `sheet` is its name, or its number from 1; by default it is the first that is not hidden.
        """
        return self._declare_file("excel", path, name, {"sheet": sheet, **options})

    def read_delta(
        self, path: PathLike, version: int | None = None, *, name: str | None = None, **options: object
    ) -> Relation:
        """Declares a Delta table, as it is at each run or at a `version`. It needs the extra `lake`."""
        return self._declare_file("delta", path, name, {**options, "version": version})

    def read_iceberg(self, table: Any, *, name: str | None = None, **options: object) -> Relation:
        """Declares an Iceberg table: its folder, a metadata file, or a pyiceberg Table as it is now."""
        if isinstance(location := getattr(table, "metadata_location", None), str):
            known = storage_options_among(location, table.io.properties)
            name, options = name or _default_name(table.name()[-1]), {"storage_options": known or None, **options}
            table = location
        elif name is None and (path := path_text(table, "the table of read_iceberg")).endswith(".metadata.json"):
            name = _default_name(str(Path(path).parent.parent))
        return self._declare_file("iceberg", table, name, options)

    def _declare_file(self, kind: str, path: PathLike, name: str | None, options: dict[str, Any]) -> Relation:
        path = path_text(path, f"the file of read_{kind}")
        if options.get("header", True) is None:
            # To pandas it means that there is none, and taking the default would lose the first row.
            raise AnalysisError("the option 'header' cannot be None", hint="if the file has none, use header=False")
        schema, fields = options.pop("schema", None), None
        if schema is not None:
            try:
                fields = tuple(Field(each.name, each.sized or each.type) for each in heading_of_schema(schema).columns)
            except SourceError as error:
                raise AnalysisError(f"read_{kind}: {error}") from None
            if options.get("columns") is not None:
                raise AnalysisError(f"read_{kind} takes columns or schema, not both")
        chosen = {key: _option(kind, key, value) for key, value in options.items() if value is not None}
        chosen = {**SOURCE_KINDS[kind].defaults, **chosen}
        settings = tuple((key, chosen[key]) for key in SOURCE_KINDS[kind].fields if key in chosen)
        name = _default_name(path) if name is None else check_name(name)
        return self._declare(SourceDeclaration(name, kind, path, settings, fields))

    def sql(self, connection: str, text: str = "", /, **params: object) -> Relation:
        """One read-only query in the database's own SQL, as a source. `params` are its `$name`s or `:name`s."""
        if text == "":
            hint = 'for SQL over all that the session knows, use from_sql("SELECT …")'
            raise AnalysisError("sql takes a connection's name, and then a query in that database's SQL", hint=hint)
        self._runtime.refuse_in_sandbox("a database's own SQL")
        found = self._model.connection(connection)
        if found.name.lower() in self._runtime.sources.catalog.fixtures.stand_ins:
            hint = f'declare it as source S from {found.name} {{ query: "…" }}; and give S a fixture'
            raise AnalysisError(f"connection '{found.name}' has fixtures, which its own SQL cannot read", hint=hint)
        for key, value in params.items():
            expect(not isinstance(value, Expression | Aggregation), f"the parameter {key} takes a Python value", value)
        with self._runtime.sources.errors.attribute(found, AnalysisError):
            query = bind_parameters(text, params, self._runtime.sources.connections.dialect(found))
        name = "sql_" + hashlib.sha256(f"{found.name} {query}".encode(errors="replace")).hexdigest()[:8]
        declaration = SourceDeclaration(name, "binding", options=(("query", query),), connection=found.name)
        relation = self._declare(declaration)
        self._keep_for_a_while(name)
        return relation

    def tables(self, connection: str) -> list[str]:
        """The names of a connection's tables and views, or its collections, in order."""
        found, catalog = self._model.connection(connection), self._runtime.sources.catalog
        if policy := self._model.policy:
            policy.check_connection(found.name)
        catalog.expire()
        return catalog.tables(found)


def _default_name(path: str) -> str:
    """The default name of a file's source: `data/Sales 2024.csv.gz` gives `Sales_2024`."""
    path = re.sub(r"//[^/]*@|\?[^/]*=.*", "", path) if "://" in path else path  # either may hold a secret
    stem = Path(without_compression_suffix(Path(path).name)).stem
    name = re.sub(r"\W+", "_", stem).strip("_") or "file"
    return f"_{name}" if name[0].isdigit() else name


def _option(kind: str, key: str, value: Any) -> Any:
    fields = {name: takes for name, takes in SOURCE_KINDS[kind].fields.items() if takes is not SettingType.REFERENCES}
    if key not in fields:
        habit = READ_OPTIONS.get(key, "")
        # A habit may lead to an option that only another format has.
        fits = all(each in fields or each == "schema" for each in re.findall(r"(\w+)=", habit))
        hint = (fits and habit) or did_you_mean(key, fields) or "its options are " + ", ".join(fields)
        raise AnalysisError(f"read_{kind} has no option '{key}'", hint=hint)
    if key == "storage_options":
        return SettingMap(tuple((name, text, None) for name, text in given.storage_options(value).items()))
    if key in ("version", "snapshot") and type(value) is int and value < 0:
        raise AnalysisError(f"the option '{key}' cannot be negative")
    if fields[key] is SettingType.TEXT_OR_COUNT:
        if type(value) is str or (type(value) is int and value >= 0):
            return value
        raise AnalysisError(f"the option '{key}' takes {fields[key].value}, not {value!r}")
    if key == "rejects":
        return path_text(value, "the option 'rejects'")
    if fields[key] in _CLASSES and type(value) is _CLASSES[fields[key]]:
        return value
    listed = [value] if isinstance(value, str) else value
    if fields[key] not in _CLASSES and isinstance(listed, list | tuple) and all(type(each) is str for each in listed):
        return tuple(listed)
    raise AnalysisError(f"the option '{key}' takes {fields[key].value}, not {value!r}")
