"""Table scans and constant relations: the leaves that a SELECT starts from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.lowering.context import Context
from relix.lowering.representation import empty_type
from relix.lowering.select_builder import OrderKey, SelectBuilder, add_alias
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, identifier
from relix_dialects.stored import StoredColumn
from relix_dialects.types import COUNT, Plain, ValueType
from relix_federation.core.local_tables import POSITION, LocalTable


def truth(holds: bool) -> SelectBuilder:
    return SelectBuilder(Heading(), (), where=() if holds else (sql.literal(False),), sealed=True)


def empty(heading: Heading) -> SelectBuilder:
    return truth(False).but(heading=heading, values=tuple(sql.null(empty_type(c.type)) for c in heading.columns))


def source_table(
    context: Context,
    path: Sequence[str],
    columns: Sequence[tuple[StoredColumn, ValueType]],
    heading: Heading,
    raw_sql: str | None = None,
) -> SelectBuilder:
    """A scan of a table in a database, or else of the user's raw SQL there."""
    parts = [exp.Var(this=f"({raw_sql})")] if raw_sql else map(identifier, path[::-1])
    source, alias = add_alias(context, exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False))))
    values = tuple(sql.column(alias, column.name, type_, column) for column, type_ in columns)
    return SelectBuilder(heading, values, source, sealed=True)


def local_table(
    context: Context, table: LocalTable, heading: Heading, positions: Sequence[int], *, ordered: bool, stored: bool
) -> SelectBuilder:
    """Rows that DuckDB reads, as the columns of `heading` at these positions. Its other columns are not read."""
    query = sql.call(Op.NATIVE, Plain.NULL)
    sql.NATIVE_QUERY.set(query, table.query)
    source, alias = add_alias(context, exp.Subquery(this=query))
    values = [sql.null()] * len(heading.columns)
    for index, position in enumerate(positions):
        values[position] = sql.column(alias, f"c{index}", table.types[index])
    hidden: Mapping[tuple[str, ...], Expr] = {
        ("present", table.names[index].lower()): sql.column(alias, f"p{index}", Plain.BOOLEAN) for index in table.sparse
    }
    order = (OrderKey(sql.column(alias, POSITION, COUNT), position=True),) if ordered and table.positioned else ()
    builder = SelectBuilder(
        heading, tuple(values), source, order=order, natural=ordered, hidden=hidden, sealed=True, stored=stored
    )
    context.aliased[alias] = builder
    return builder
