"""Declared columns that a scan cannot give by itself: sized numbers, and times with an offset or with months."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from relix.algebra.heading import Column
from relix.algebra.relations import Item, Project
from relix.algebra.scalars import Call, Ref, Scalar
from relix.algebra.symbols import ConnectionTable, FileTable, Table
from relix.algebra.types import DURATION, STRING, with_scalars_as
from relix.analysis.schema.headings import heading_of
from relix.lowering.functions.column_readers import column_reader
from relix.planning.plan.nodes import PlanNode


def read_as_declared(scan: PlanNode, with_months: Collection[str]) -> PlanNode:
    """A scan under a π that reads such columns. A source takes or declines it like any other."""
    table = scan.table
    if table is None:
        return scan
    may_have_months = with_months if isinstance(table, ConnectionTable | FileTable) else ()
    columns = [
        replace(each, parsed=DURATION) if each.name in may_have_months else each for each in table.heading.columns
    ]
    if not any(column.sized or column.parsed for column in columns):
        return scan
    items = tuple(Item(_read(column, table), column.name) for column in columns)
    stored = scan
    if any(column.parsed for column in columns):
        node = scan.node.replace(symbol=_with_text(table, columns))
        stored = replace(scan, node=node, heading=heading_of(node))
    return replace(scan, node=Project(stored.node, items), inputs=(stored,))


def _read(column: Column, table: Table) -> Scalar:
    value = Ref((column.name,))
    if not (column.sized or column.parsed):
        return value
    reader = column_reader(column.sized or column.type, f"column '{column.name}' of {table.name}")
    return Call((reader.name,), (value,), reader)


def _with_text(table: Table, columns: list[Column]) -> Table:
    """The table with text in the place of what is to be parsed. A database prints its own intervals."""
    if isinstance(table, FileTable):
        table = table.replace(as_declared=table.as_declared or table.heading)
    table = table.replace(heading=table.heading.with_columns(map(_as_text, columns)))
    if isinstance(table, ConnectionTable):
        texts = ((each.name, each.name) for each in columns if each.parsed is each.type is DURATION)
        return table.replace(text_columns=(*table.text_columns, *texts))
    return table


def _as_text(column: Column) -> Column:
    if not column.parsed:
        return column
    return Column.declared(column.name, with_scalars_as(column.sized or column.type, column.parsed, STRING))
