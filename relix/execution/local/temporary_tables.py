"""Rows in a temporary table."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.execution.scans.arrow_streams import table_over
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.tables import local_table
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder
from relix_dialects.portable import identifier
from relix_dialects.types import ValueType


@dataclass(frozen=True)
class Layout:
    """How a SELECT's values, and then its hidden ones, lie in a table."""

    heading: Heading
    types: tuple[ValueType, ...]  # that the columns are read as
    hidden: tuple[tuple[str, ...], ...]
    kept: tuple[int, ...]  # the values that have a column in the table; the others are NULL
    physical_types: tuple[ValueType, ...]  # the types of those columns
    ordered: bool


@dataclass(eq=False)
class StoredRows:
    context: Context = field(repr=False)
    name: str
    layout: Layout
    rows: int

    @property
    def heading(self) -> Heading:
        return self.layout.heading

    @property
    def types(self) -> tuple[ValueType, ...]:
        return self.layout.types

    @property
    def table(self) -> exp.Table:
        return exp.Table(this=identifier(self.name))

    @property
    def signature(self) -> Hashable:
        """All that the SQL which reads it depends on."""
        return self.name, self.layout

    def read(self) -> SelectBuilder:
        layout, width = self.layout, len(self.types)
        rows, working = (
            table_over(self.table, layout.physical_types, stored=layout.ordered),
            unnamed_heading(width + len(layout.hidden)),
        )
        found = local_table(self.context, rows, working, layout.kept, ordered=layout.ordered, stored=True)
        hidden = dict(zip(layout.hidden, found.values[width:], strict=True))
        return found.but(heading=layout.heading, values=tuple(map(convert, found.values, self.types)), hidden=hidden)
