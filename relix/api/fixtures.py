"""`relix.open(fixtures=…)`: declares the rows that stand in for a job's sources and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

import duckdb

from relix.algebra.heading import Heading
from relix.algebra.relations import Name, Rel
from relix.algebra.symbols import Connection, Table
from relix.api.relations.relation import Relation
from relix.api.runtime import Runtime
from relix.errors import AnalysisError, expect
from relix.execution.in_memory_tables import table_from_data
from relix_federation.core.errors import SourceError
from relix_federation.core.process.temporary_folders import TemporaryFolder
from relix_federation.core.registry import SQL_KIND
from relix_federation.python.frames import arrow_table


class Declares(Protocol):
    """The part of a session that fixtures are declared through."""

    def relation(self, expression: Rel, /) -> Relation: ...

    def _declare_table(self, name: str, make: Callable[[], Table]) -> Relation: ...


def install_fixtures(session: Declares, runtime: Runtime, given: Mapping[str, object]) -> None:
    """Their names need no declaration, so a test needs only those of the job's declarations that it is about."""
    fixtures = runtime.sources.catalog.fixtures
    folder = runtime.cleanup.enter_context(TemporaryFolder())

    def make_table(data: object, name: str, declared: Heading | None) -> Table:
        try:
            return table_from_data(name, data, runtime.engine, declared)
        except SourceError as error:
            raise AnalysisError(f"the fixture '{name}': {error}") from error.__cause__

    for name, rows in given.items():
        expect(isinstance(name, str), 'a fixture is named as a source or a table is, such as "shop.orders"', name)
        try:
            data = arrow_table(rows)  # once, as it may be a stream
        except SourceError as error:
            raise AnalysisError(f"the fixture '{name}': {error}") from error.__cause__
        data = data if hasattr(rows, "__arrow_c_stream__") else rows
        fixtures.rows[name.lower()] = make = partial(make_table, data)
        connection, _, table = name.partition(".")
        if not table:
            session._declare_table(name, partial(make, name, None))
            continue
        if connection.lower() not in fixtures.stand_ins:
            file = folder / f"fixtures{len(fixtures.stand_ins)}.duckdb"
            duckdb.connect(file).close()
            fixtures.stand_ins[connection.lower()] = Connection(
                connection, SQL_KIND, (("url", f"duckdb:///{file.name}"),), str(folder)
            )
        if (relation := session.relation(Name(tuple(name.split("."))))).schema().columns:
            relation.write_table(name)
