"""Table symbols for rows that a program gives: data in memory, results and functions."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import FUNCTION_KIND, Connection, ConnectionTable, InMemoryTable, Statistics, Table
from relix.algebra.types import ANY
from relix.analysis.schema.scalar_types import first_repeated
from relix.execution.catalog.user_connectors import heading_of_schema
from relix.execution.engine.duckdb_engine import Engine
from relix.execution.output import arrow_batch
from relix.execution.run import Batch
from relix.lowering.representation import default_physical_type, language_type
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.arrow.stored_types import describe_arrow_type
from relix_federation.core.errors import SourceError
from relix_federation.python.frames import arrow_table
from relix_federation.python.in_memory import InMemoryRows


def table_from_data(name: str, data: object, engine: Engine, declared: Heading | None = None) -> Table:
    """An empty list names no columns, so it is schema-on-read. With a `declared` heading, the values are read by it."""
    table = arrow_table(data)
    if repeated := first_repeated(table.column_names):
        raise SourceError(f"it has two columns called '{repeated}'")
    if declared:
        types = [default_physical_type(each.sized or each.type) for each in declared.columns]
        rows = InMemoryRows(_select_declared(table, declared), declared=types)
        return InMemoryTable(name, declared, rows, statistics=Statistics(rows.count))
    # The types of Python values are only those of these rows.
    is_typed = hasattr(data, "__arrow_c_stream__")
    rows = InMemoryRows(table, stored_types=list(map(describe_arrow_type, table.schema.types)) if is_typed else ())
    with engine.workspace() as workspace:
        found = rows.open(workspace, range(table.num_columns))
    columns = tuple(Column(each, language_type(type_)) for each, type_ in zip(found.names, found.types, strict=True))
    return InMemoryTable(name, Heading(columns, open=not columns), rows, statistics=Statistics(rows.count))


def _select_declared(table: pa.Table, declared: Heading) -> pa.Table:
    if not table.num_rows:
        return pa.table({name: pa.nulls(0) for name in declared.names})
    given = Heading(tuple(Column(name, ANY) for name in table.column_names))
    if missing := [name for name in declared.names if given.position(name) is None]:
        raise SourceError(f"it has no column '{missing[0]}', which its source declares")
    return table.select(list(map(given.position, declared.names)))


def table_from_result(name: str, heading: Heading, batches: Sequence[Batch]) -> Table:
    """A schema-on-read result keeps the columns that it turned out to have."""
    types = batches[0].types
    schema = to_arrow_schema(types)
    if types:
        table = pa.Table.from_batches([arrow_batch(each.columns, schema) for each in batches], schema)
    else:
        table = pa.table({"none": pa.nulls(sum(each.rows for each in batches))}).select([])
    columns = tuple(Column(each.name, each.type) for each in (batches[0].heading if heading.open else heading).columns)
    kept = Heading(columns, open=heading.open and not columns)
    stored = [batches[0].stored_types.get(each) for each in kept.names]
    return InMemoryTable(name, kept, InMemoryRows(table, types, stored), statistics=Statistics(table.num_rows))


def table_from_function(name: str, schema: Mapping[str, str], rows: Callable[[], object]) -> Table:
    """The one table of a connection of its own, which a later source of the same name does not share."""
    heading = heading_of_schema(schema)
    connection = Connection(name, FUNCTION_KIND, (("id", uuid.uuid4().hex),), "", rows=rows)
    return ConnectionTable(name, heading, connection, name, declared=False)
