"""Limits that a server only shows by refusing a query. The run is planned again, and sends that server less."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from relix.algebra.symbols import ConnectionTable, Statistics, Table
from relix.errors import QueryExecutionError
from relix.planning.plan.catalog import PlannerCatalog, RemoteTable
from relix_dialects.limits import BARE_SCANS, SIMPLE_QUERIES, Limits


class QueryRefused(QueryExecutionError):
    """A server refused a query as beyond its limits."""

    connection = ""  # its name
    limits: Limits | None = None  # those that its error points to

    def lower(self, known: Mapping[str, Limits]) -> dict[str, Limits]:
        """The limits for the next attempt, by connection. After its second refusal a server only scans its tables."""
        return {**known, self.connection: BARE_SCANS if self.connection in known else self.limits or SIMPLE_QUERIES}


@dataclass(frozen=True)
class LimitedCatalog:
    """A PlannerCatalog in which some connections, by name, have lower limits."""

    catalog: PlannerCatalog
    limits: Mapping[str, Limits]

    def remote(self, table: ConnectionTable) -> RemoteTable:
        return replace(self.catalog.remote(table), lowered_limits=self.limits.get(table.connection.name, {}))

    def statistics(self, table: Table) -> Statistics:
        return self.catalog.statistics(table)

    def path_columns(self, table: Table) -> frozenset[str] | None:
        return self.catalog.path_columns(table)

    def forced(self, technique: str) -> bool | None:
        return self.catalog.forced(technique)

    def hide(self, text: str, tables: list[ConnectionTable]) -> str:
        return self.catalog.hide(text, tables)
