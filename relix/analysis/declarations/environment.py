"""The environment: a session's declarations, and name resolution against them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, cast

from relix.algebra.heading import Heading
from relix.algebra.operators.analytics import WINDOW_FUNCTIONS
from relix.algebra.relations import Lateral, Name, TableCall, TableDef
from relix.algebra.scalars import Call, ScalarDef
from relix.algebra.statements import Declaration, Relate, Statement
from relix.algebra.symbols import FILE_KINDS, Connection, ConnectionTable, Function, RelationSymbol, Symbol
from relix.analysis.binding.binder import N, NameResolver, Use
from relix.analysis.binding.relation_parameters import resolve_relation_arguments
from relix.analysis.declarations.imports import Exports
from relix.analysis.declarations.namespaces import Entry, Key, Scope, SymbolTable
from relix.analysis.declarations.sandbox import Policy
from relix.analysis.declarations.sources import Catalog, file_of
from relix.errors import AnalysisError, Span, did_you_mean, locate_errors
from relix.syntax.foreign_names import advise_on_call
from relix.syntax.lexer.keywords import AGGREGATES, UNRESERVED_AGGREGATES

# The first part of `relix.plan` and the like.
SYSTEM = "relix"

DescribedTables = dict[tuple[Connection, str], ConnectionTable]


@dataclass
class Environment:
    """A session's declarations and symbols. Filled while one script is analysed, and never changed after that."""

    symbol_table: SymbolTable = field(default_factory=SymbolTable)
    symbols: dict[Entry, Symbol] = field(default_factory=dict)
    # The entries that looked each name up, and so must be bound again when it is declared anew.
    users: dict[Key, frozenset[Entry]] = field(default_factory=dict)
    described: DescribedTables = field(default_factory=dict)
    files: dict[Path, Exports] = field(default_factory=dict)
    relationships: list[tuple[Relate, Scope]] = field(default_factory=list)
    # The statements given to the session itself, without its queries and the declarations that were replaced.
    statements: list[Statement] = field(default_factory=list)

    def copy(self) -> Environment:
        return Environment(**{name: part.copy() for name, part in vars(self).items()})

    def remove_unused(self, key: Key) -> None:
        if not self.users.get(key):
            for entry in self.symbol_table.remove(key):
                self.symbols.pop(entry, None)
            self.release_replaced()

    def release_replaced(self) -> None:
        """Lets go of the declarations that are no longer in force, which may hold a table's rows."""
        in_force = set(self.symbol_table)
        declarations = {id(entry.declaration) for entry in in_force}
        kept = (each for each in self.statements if id(each) in declarations or not isinstance(each, Declaration))
        self.statements = list(dict.fromkeys(kept))
        self.users = {key: left for key, users in self.users.items() if (left := users & in_force)}


class UnknownName(AnalysisError):
    """Nothing is declared under `name`."""

    name: str


@dataclass(frozen=True)
class ScopedResolver:
    """The name resolver for `scope`. Tables that the catalog describes are recorded in `described`."""

    environment: Environment
    scope: Scope
    builtins: Mapping[str, Function]
    system: NameResolver
    catalog: Catalog
    described: DescribedTables
    policy: Policy | None  # for a sandboxed scope

    def entry(self, use: Use) -> Entry | None:
        """The declaration that `use` needs: none for a built-in function, for `relix.*`, or for a bare fixture."""
        parts, symbol_table = use.parts, self.environment.symbol_table
        if len(parts) > 1 and parts[0].lower() == SYSTEM:
            return None
        if isinstance(use, Name):
            found = symbol_table.find("relation", parts, self.scope, use.span)
            if found or len(parts) == 1:
                return found[0] if found else self._raise_unknown("relation", parts, use.span)
            if found := symbol_table.find("connection", parts[:1], self.scope, use.span):
                return found[0]
            if parts[0].lower() in self.catalog.fixtures.stand_ins:
                return None
            in_namespace = any(each.scope.namespace.lower() == parts[0].lower() for each in symbol_table)
            return self._raise_unknown(*(("relation", parts) if in_namespace else ("connection", parts[:1])), use.span)
        overloads = symbol_table.find("function", parts, self.scope, use.span)
        if not overloads:
            return (
                None if ".".join(parts).lower() in self.builtins else self._raise_unknown("function", parts, use.span)
            )
        given = len(use.arguments) + (len(use.relations) if isinstance(use, TableCall) else 0)
        if fitting := [each for each in overloads if each.arity == given]:
            return fitting[0]
        counts = " or ".join(map(str, sorted({each.arity or 0 for each in overloads})))
        takes = f"{overloads[0].declaration.name} takes {counts} argument{'s' * (counts != '1')}"
        raise AnalysisError(f"{takes}, not {given}", use.span)

    def prepare(self, tree: N) -> N:
        """Separates the names in `tree` that are relation arguments from those of columns. Binding starts from the
        result.
        """

        def declaration_of(call: TableCall) -> Statement | None:
            # An error is reported when the call is bound.
            with suppress(AnalysisError):
                return entry.declaration if (entry := self.entry(call)) else None
            return None

        return resolve_relation_arguments(tree, declaration_of)

    def connection_entry(self, name: str, span: Span | None) -> Entry:
        found = self.environment.symbol_table.find("connection", (name,), self.scope, span)
        return found[0] if found else self._raise_unknown("connection", (name,), span)

    def relation(self, name: Name) -> RelationSymbol:
        entry = self.entry(name)
        stand_in = self.catalog.fixtures.stand_ins.get(name.parts[0].lower())
        symbol = self.environment.symbols[entry] if entry else stand_in
        if symbol is None:
            return self.system.relation(name)
        if not isinstance(symbol, Connection):
            return cast(RelationSymbol, symbol)
        table = ".".join(name.parts[1:])
        if self.policy:
            with locate_errors(name.span):
                self.policy.check_table(symbol, table, lambda: self._tables_of(symbol, table))
        if known := self.environment.described.get((symbol, table)):
            return known
        full_name, (connection, own_name) = f"{symbol.name}.{table}", self.catalog.fixtures.route_read(symbol, table)
        with locate_errors(name.span):
            if make_fixture := self.catalog.fixtures.rows.get(full_name.lower()):
                return make_fixture(full_name, None)
            if connection.kind in FILE_KINDS:
                file = file_of(connection, full_name, table, Heading())
                return file.replace(heading=self.catalog.file_heading(file))
            heading, statistics = self.catalog.describe(connection, own_name)
        found = ConnectionTable(full_name, heading, connection, own_name, False, statistics=statistics)
        self.described[symbol, table] = found
        return found

    def _tables_of(self, connection: Connection, wanted: str) -> list[str]:
        fixtures, name = self.catalog.fixtures, connection.name.lower()
        has_fixture = f"{name}.{wanted.lower()}" in fixtures.rows or wanted.lower() in fixtures.tables.get(name, ())
        return [wanted] if has_fixture else self.catalog.tables(connection)

    def function(self, call: Call | TableCall | Lateral) -> Function | ScalarDef | TableDef:
        if entry := self.entry(call):
            return cast("ScalarDef | TableDef", self.environment.symbols[entry])
        return self.builtins.get(".".join(call.parts).lower()) or self.system.function(call)

    def _raise_unknown(self, kind: str, parts: tuple[str, ...], span: Span | None) -> NoReturn:
        symbol_table, name = self.environment.symbol_table, parts[-1]
        if hidden := symbol_table.hidden(kind, name, self.scope):
            home = hidden.scope.file.name if hidden.scope.file else "the session's own text"
            home = "the sandbox" if self.scope.sandboxed and not hidden.scope.sandboxed else home
            raise AnalysisError(f"the {kind} '{hidden.declaration.name}' is private to {home}", span)
        known = symbol_table.names(kind, self.scope)
        advice = None
        if kind == "function":
            is_method = len(parts) > 1 and name.lower() in self.builtins
            advice = f"write {self.builtins[name.lower()].name}({parts[0]}, …)" if is_method else advise_on_call(name)
            known += [each.name for each in self.builtins.values()]
            if name.upper() in AGGREGATES | UNRESERVED_AGGREGATES:
                advice = "compute it in a γ, then use its column in a π or σ above"
                advice = f"write {name.upper()}({parts[0]}), in a GROUP" if len(parts) > 1 else advice
                raise AnalysisError(f"the aggregate {name.upper()} can only stand in an item of γ", span, advice)
            if name.upper() in WINDOW_FUNCTIONS:
                example = f"write WINDOW {name.upper()}(…) SORT a PER k AS name (R)"
                raise AnalysisError(f"{name.upper()} can only follow WINDOW", span, example)
        hint = advice or did_you_mean(name, known)
        connections = symbol_table.names("connection", self.scope)
        if not hint and kind == "relation" and len(parts) == 1 and connections and not self.policy:
            hint = f"a database's table is named with its connection, as in {connections[0]}.{name}"
        for other in ("relation", "function", "connection"):
            if other != kind and name.lower() in map(str.lower, symbol_table.names(other, self.scope)):
                hint = f"'{name}' is a {other}"
        error = UnknownName(f"unknown {kind} '{'.'.join(parts)}'", span, hint)
        error.name = name
        raise error


def keys_of(use: Use) -> list[Key]:
    """The names whose declaration could change what `use` means."""
    own = ("relation" if isinstance(use, Name) else "function", ".".join(use.parts).lower())
    return [own, ("connection", use.parts[0].lower())] if len(use.parts) > 1 else [own]
