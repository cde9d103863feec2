"""The rows of the computed `relix.*` relations."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import derive_cached, postorder
from relix.algebra.operators.in_engine import Roll
from relix.algebra.operators.subqueries import operands_of
from relix.algebra.relations import EVERY_ROW, Limit, Name, Rel, TableDef, View
from relix.algebra.scalars import ScalarDef
from relix.algebra.symbols import Connection, Function, GeneratorTable, RelationSymbol, Statistics, Symbol, Table
from relix.algebra.types import ANY
from relix.analysis.declarations.environment import SYSTEM, Environment
from relix.analysis.declarations.namespaces import DEFAULT_NAMESPACE, Entry
from relix.analysis.declarations.sandbox import Policy
from relix.analysis.labels import kind_of, label_of, op_of, relation_name, written_inputs
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import reads
from relix.errors import RelixError
from relix_federation.core.registry import BACKENDS, BY_KIND, SQL_KIND

Rows = Iterator[tuple[object, ...]]

# Each with the distributions that it needs, beyond those that Relix comes with.
_CONNECTORS = {
    **dict.fromkeys(("csv", "json", "parquet", "log", "clf", "gedcom", "http"), ()),
    "excel": ("python-calamine",),
    "delta": ("deltalake",),
    "iceberg": ("pyiceberg",),
    SQL_KIND: (),
    **{kind: each.drivers for kind, each in BY_KIND.items()},
}
_SOLVERS = {"cp-sat": "ortools", "glop": "ortools", "highs": "scipy"}
_DRIVERS = ("sqlalchemy", "python-calamine", "deltalake", "pyiceberg")


@dataclass(frozen=True)
class SessionState:
    """The session state that `relix.*` describes."""

    environment: Environment
    functions: Mapping[str, Function]
    last_events: Callable[[], Sequence[Event]]
    placements: Callable[[Rel], Mapping[Rel, str]]
    policy: Policy | None = None  # of a sandbox, which is only described as far as its text can use it

    @property
    def symbols(self) -> Mapping[Entry, Symbol]:
        found, policy = self.environment.symbols, self.policy
        return {entry: each for entry, each in found.items() if policy.exposes(entry)} if policy else found

    def with_environment(self, environment: Environment) -> SessionState:
        return dataclasses.replace(self, environment=environment)

    def relations(self) -> list[tuple[RelationSymbol, str]]:
        """Each declared relation and each `connection.table` that was named, with its namespace."""
        symbols = self.symbols
        entries = [entry for entry in self.environment.symbol_table if entry in symbols]
        found = [(s, entry.scope.namespace) for entry in entries if isinstance(s := symbols[entry], RelationSymbol)]
        homes = {symbols[entry]: entry.scope.namespace for entry in entries if entry.key[0] == "connection"}
        named = (each for each in self.environment.described.values() if not (self.policy and self.policy.hides(each)))
        tables = {(table.name.lower(), table.heading): table for table in named}
        return found + [(table, homes.get(table.connection, DEFAULT_NAMESPACE)) for table in tables.values()]

    def views(self) -> list[View]:
        return [symbol for symbol, _ in self.relations() if isinstance(symbol, View)]

    def definitions(self) -> list[ScalarDef | TableDef]:
        return [symbol for symbol in self.symbols.values() if isinstance(symbol, ScalarDef | TableDef)]


def heading_of_symbol(symbol: RelationSymbol | TableDef) -> Heading:
    if isinstance(symbol, View | TableDef):
        return heading_of(symbol.body)
    assert isinstance(symbol, Table), symbol
    return symbol.heading


def _statistics(symbol: RelationSymbol) -> Statistics:
    return symbol.statistics if isinstance(symbol, Table) else Statistics()


def _is_unbounded(root: Rel) -> bool:
    """Whether a relation is unbounded as written: a λ bounds a generator, and no σ does."""

    def compute(relation: Rel) -> bool:
        if isinstance(relation, Name) and isinstance(relation.symbol, GeneratorTable):
            return relation.symbol.unbounded
        if isinstance(relation, Roll) or (isinstance(relation, Limit) and relation.count != EVERY_ROW):
            return isinstance(relation, Roll)
        return any(map(_is_unbounded, reads(relation)))

    return derive_cached(root, "_unbounded_as_written", compute, reads)


def relations(subject: SessionState) -> Rows:
    for symbol, namespace in subject.relations():
        materialization = symbol.body.materialization if isinstance(symbol, View) else "stream"
        boundedness = "unbounded" if _is_unbounded(Name((symbol.name,), symbol)) else "bounded"
        yield symbol.name, kind_of(symbol), namespace, materialization, _statistics(symbol).row_count, boundedness


def columns(subject: SessionState) -> Rows:
    for symbol, _ in subject.relations():
        heading, known = heading_of_symbol(symbol), _statistics(symbol)
        if heading.open:
            yield symbol.name, "*", ANY.code, 0, None, None
        for ordinal, column in enumerate(() if heading.open else heading.columns):
            counts = known.distinct_counts.get(column.name), known.null_counts.get(column.name)
            yield symbol.name, column.name, column.type.code, ordinal, *counts


def keys(subject: SessionState) -> Rows:
    for symbol, _ in subject.relations():
        for number, key in enumerate(_statistics(symbol).keys):
            for ordinal, column in enumerate(key):
                yield symbol.name, number, ordinal, column


def functions(subject: SessionState) -> Rows:
    for function in dict.fromkeys(subject.functions.values()):
        fewest, most = function.arity
        returns = ANY if callable(function.returns) else function.returns
        flags = (str(flag).lower() for flag in (function.repeatable, function.repeatable, function.idempotent, True))
        yield function.name, function.category, fewest, -1 if most is None else most, returns.code, *flags
    for defined in subject.definitions():
        code = defined.returns.code if isinstance(defined, ScalarDef) else "relation"
        arity = len(defined.parameters) + (len(defined.relations) if isinstance(defined, TableDef) else 0)
        yield defined.name, "user", arity, arity, code, *["false"] * 4


def connections(subject: SessionState) -> Rows:
    for symbol in subject.symbols.values():
        if isinstance(symbol, Connection):
            yield symbol.name, dict(symbol.options).get("dialect", "generic")


def plan(subject: SessionState) -> Rows:
    for view in subject.views():
        placed: Mapping[Rel, str] = {}
        # A view that cannot be planned by itself, such as a τ over an unbounded generator, has no pushed part.
        with contextlib.suppress(RelixError):
            placed = subject.placements(view.body)
        pending: list[tuple[Rel, int | None, int, int, str | None]] = [(view.body, None, 0, 0, None)]
        number = 0
        while pending:
            node, parent, ordinal, depth, pushed_to = pending.pop()
            pushed_to = pushed_to or placed.get(node)
            named = relation_name(node) if isinstance(node, Name) else None
            described = op_of(node), label_of(node), named, heading_of(node).code, node.materialization
            yield view.name, number, parent, ordinal, *described, depth, pushed_to is not None, pushed_to
            below = list(enumerate(written_inputs(node)))
            pending += [(child, number, position, depth + 1, pushed_to) for position, child in reversed(below)]
            number += 1


def events(subject: SessionState) -> Rows:
    for number, event in enumerate(subject.last_events(), 1):
        elapsed = None if event.seconds is None else timedelta(seconds=event.seconds)
        yield number, event.stage, event.code, event.description, event.target, event.rows, elapsed


def version(subject: SessionState) -> Rows:
    from importlib import metadata

    def installed(distribution: str) -> str | None:
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            return None

    own = installed("relix-sql") or "unknown"
    yield from (("relix-engine", "engine", own), ("relix-builtin", "function-library", own))
    yield "relix-embed", "facade", own
    yield from ((name, "connector", own) for name, needs in _CONNECTORS.items() if all(map(installed, needs)))
    for plugin in metadata.entry_points(group="relix.connectors"):
        yield plugin.name.lower(), "connector", plugin.dist.version if plugin.dist else "unknown"
    drivers = [*(name for each in BACKENDS for name in each.drivers), *_DRIVERS]
    for kind, distributions in (("solver", _SOLVERS), ("driver", dict(zip(drivers, drivers, strict=True)))):
        yield from ((name, kind, found) for name, each in distributions.items() if (found := installed(each)))


def uses(subject: SessionState) -> Rows:
    """Each view with the relations that it names."""
    for view in subject.views():
        yield from ((view.name, each.name) for each in _named_in(view))


def reach(subject: SessionState) -> Rows:
    """Each view with everything that it depends on, directly or not."""
    for view in list[RelationSymbol](subject.views()):
        yield from ((view.name, each.name) for each in postorder(view, _named_in) if each is not view)


def _named_in(symbol: RelationSymbol) -> list[RelationSymbol]:
    def find(body: Rel) -> list[RelationSymbol]:
        named = (node.symbol for node in postorder(body, operands_of) if isinstance(node, Name))
        return [each for each in named if each and not each.name.startswith(f"{SYSTEM}.")]

    return derive_cached(symbol.body, "_named", find, lambda _: ()) if isinstance(symbol, View) else []
