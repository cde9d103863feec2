"""Schema drift: finds the declarations bound to a heading that their source no longer has."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from relix.algebra.node import Node, derive_cached
from relix.algebra.relations import Name
from relix.algebra.symbols import Connection, ConnectionTable, FileTable
from relix.analysis.binding.binder import unbound_uses
from relix.analysis.declarations.environment import ScopedResolver
from relix.analysis.declarations.namespaces import Entry, Scope
from relix.analysis.schema.properties import parts_and_bodies
from relix.errors import AnalysisError

InferredTable = ConnectionTable | FileTable


@dataclass
class Stale:
    entries: list[Entry] = field(default_factory=list)
    # Each `connection.table` that has changed, with a mention of it.
    tables: dict[tuple[Connection, str], tuple[Name, Scope]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.entries or self.tables)


def find_stale(readers: Iterable[tuple[Node, Scope]], names_in: Callable[[Scope], ScopedResolver]) -> Stale:
    """Finds the stale declarations and tables that the unbound `readers` reach, directly or not. No other source is
    asked.
    """
    stale, pending = Stale(), list(readers)
    verdicts: dict[int, bool] = {}
    seen: set[Entry] = set()

    def has_changed(table: InferredTable) -> bool:
        if id(table) not in verdicts:
            verdicts[id(table)] = names.catalog.has_changed(table)
        return verdicts[id(table)]

    while pending:
        reader, scope = pending.pop()
        names = names_in(scope)
        for use in unbound_uses(names.prepare(reader)):
            entry = None
            with suppress(AnalysisError):  # binding reports it
                entry = names.entry(use)
            if entry is None or entry in seen or (symbol := names.environment.symbols.get(entry)) is None:
                continue
            if isinstance(symbol, Connection) and isinstance(use, Name):
                key = symbol, ".".join(use.parts[1:])
                if (table := names.environment.described.get(key)) and has_changed(table):
                    stale.tables[key] = use, scope
                continue
            seen.add(entry)
            if any(map(has_changed, _inferred_tables(getattr(symbol, "body", symbol)).values())):
                stale.entries.append(entry)
                pending.append((entry.declaration, entry.scope))
    return stale


def _inferred_tables(root: Node) -> dict[int, InferredTable]:
    """The tables under a bound node whose headings were not declared. Equal ones may differ in their keys."""

    def collect(node: Node) -> dict[int, InferredTable]:
        table = node.symbol if isinstance(node, Name) else node
        if isinstance(table, InferredTable):
            return {} if table.declared else {id(table): table}
        found = [tables for part in parts_and_bodies(node) if (tables := _inferred_tables(part))]
        return found[0] if len(found) == 1 else {key: each for tables in found for key, each in tables.items()}

    if isinstance(root, InferredTable):
        return collect(root)  # cached, it would refer to itself, and be freed late
    return derive_cached(root, "_inferred_tables", collect, parts_and_bodies)
