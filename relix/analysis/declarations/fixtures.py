"""Fixtures: the rows that stand in for sources and for connections' tables in a user's tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from relix.algebra.heading import Heading
from relix.algebra.symbols import Connection, Table


@dataclass
class Fixtures:
    """Names are in lower case. For a connection with fixtures, a database stands in, which takes its writes."""

    # By a source's name, or a table's that has no columns yet: makes the table, given its name and declared heading.
    rows: dict[str, Callable[[str, Heading | None], Table]] = field(default_factory=dict)
    stand_ins: dict[str, Connection] = field(default_factory=dict)
    # By a connection's name: the tables that its stand-in has.
    tables: dict[str, set[str]] = field(default_factory=dict)

    def route_read(self, connection: Connection, table: str) -> tuple[Connection, str]:
        is_there = table.lower() in self.tables.get(connection.name.lower(), ())
        return self.route_write(connection, table) if is_there else (connection, table)

    def route_write(self, connection: Connection, table: str) -> tuple[Connection, str]:
        stand_in = self.stand_ins.get(connection.name.lower())
        return (stand_in, table.replace(".", "·")) if stand_in else (connection, table)  # it has no schemas

    def as_written(self, connection: Connection, tables: list[str]) -> list[str]:
        return [each.replace("·", ".") for each in tables] if connection.name.lower() in self.stand_ins else tables

    def note_written(self, connection: str, table: str) -> None:
        if connection.lower() in self.stand_ins:
            self.tables.setdefault(connection.lower(), set()).add(table.lower())
            self.rows.pop(f"{connection}.{table}".lower(), None)
