"""Analyses one script on top of what is declared already."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

from relix.algebra import statements as st
from relix.algebra.node import Node
from relix.algebra.relations import Name, Rel, View
from relix.algebra.symbols import Connection, Symbol
from relix.analysis.binding.binder import bind_names, bind_use, unbound_uses
from relix.analysis.binding.parameters import ParameterTypes, infer_parameter_types, unify_parameter_types
from relix.analysis.checks.errors import find_errors
from relix.analysis.declarations.environment import SYSTEM, Environment, ScopedResolver, UnknownName, keys_of
from relix.analysis.declarations.functions import bind_def
from relix.analysis.declarations.imports import Importer, Report
from relix.analysis.declarations.inline_tables import inline_table
from relix.analysis.declarations.namespaces import Entry, Key, Scope
from relix.analysis.declarations.relationships import check_relationship, relationships
from relix.analysis.declarations.sandbox import MAX_QUERIES, Policy, refusal
from relix.analysis.declarations.schema_drift import Stale, find_stale
from relix.analysis.declarations.sources import source_table
from relix.errors import AnalysisError
from relix.syntax.parser.parse import InvalidStatement


class ScriptAnalysis:
    """Adds a script to `environment`. Each error goes to `report`, which may raise it.

    If it does not, the analysis goes on, and silently skips whatever is built on an invalid declaration.
    """

    def __init__(
        self,
        environment: Environment,
        names_in: Callable[[Scope], ScopedResolver],
        report: Report,
        policy: Policy | None,
    ) -> None:
        self._policy = policy
        self._environment = environment
        self._names_in = names_in
        self._report = report
        self._importer = Importer(environment.files, report, sandboxed=policy is not None)
        self._parameter_types: ParameterTypes = {}
        self._has_replaced = False
        # The names that now mean something else. `relix.*` does after every script.
        self._changed: list[Key] = [("connection", SYSTEM)]

    def run(self, statements: Sequence[st.Statement | InvalidStatement], base_dir: Path) -> list[tuple[str, Rel]]:
        """Analyses the script, and returns each query's label and tree."""
        environment = self._environment
        had_declarations = bool(environment.symbols)
        if self._policy:
            statements = list(self._admitted(statements, self._policy))
        scripts = self._importer.scripts(statements, base_dir)
        own = scripts[-1]
        environment.statements += [each for each in own.statements if not isinstance(each, st.Query)]
        added: dict[Entry, None] = {}
        for script in scripts:
            # Loading a file again takes the place of what it said before.
            again = script.scope.file
            environment.relationships[:] = [
                (edge, scope)
                for edge, scope in environment.relationships
                if not again or (scope.file, scope.sandboxed) != (again, script.scope.sandboxed)
            ]
            for statement in script.statements:
                if isinstance(statement, st.Declaration):
                    self._declare(Entry(statement, script.scope), added)
                elif isinstance(statement, st.Relate):
                    environment.relationships.append((statement, script.scope))
        unbound = [*added, *self._unbind_outdated()]
        queries = [each for each in own.statements if isinstance(each, st.Query)]
        readers = [*((each.declaration, each.scope) for each in unbound), *((each, own.scope) for each in queries)]
        self.renew(find_stale(readers, self._names_in) if had_declarations else Stale(), unbound)
        if self._has_replaced or not all(isinstance(each, st.Declaration | st.Query) for each in own.statements):
            environment.release_replaced()
        self._check_relationships()
        trees = [
            (query.label or f"<expression {k}>", self._query(query, own.scope)) for k, query in enumerate(queries, 1)
        ]
        return [(label, tree) for label, tree in trees if tree]

    def _admitted(
        self, statements: Sequence[st.Statement | InvalidStatement], policy: Policy
    ) -> Iterator[st.Statement | InvalidStatement]:
        """A sandboxed script's statements, with an invalid one in the place of each that is refused."""
        queries = [each for each in statements if isinstance(each, st.Query)]
        if len(queries) > MAX_QUERIES:
            yield InvalidStatement(refusal(f"more than {MAX_QUERIES} queries in a script", queries[MAX_QUERIES].span))
            return
        for each in statements:
            try:
                if isinstance(each, InvalidStatement) or policy.admits(each):
                    yield each
            except AnalysisError as error:
                names = (each.name,) if isinstance(each, st.Declaration) else ()
                yield InvalidStatement(error, names, isinstance(each, st.Import))

    def renew(self, stale: Stale, unbound: Sequence[Entry] = ()) -> None:
        """Binds what is `stale` again, to its sources as they are now, together with the `unbound` entries."""
        for key, (use, scope) in stale.tables.items():
            del self._environment.described[key]
            self._dependencies(use, scope)
        for entry in stale.entries:
            del self._environment.symbols[entry]
        self._bind_in_order([*unbound, *stale.entries])

    def _declare(self, entry: Entry, added: dict[Entry, None]) -> None:
        environment, declaration = self._environment, entry.declaration
        replaced = environment.symbol_table.replaced_by(entry)
        if self._policy and (refused := self._policy.refusal_of_name(entry, replaced)):
            self._report(refused)
            return
        for old in replaced:
            reloaded = old not in added and entry.scope.file and old.scope.file == entry.scope.file
            # As when a notebook's cell is run again.
            repeated = old not in added and (old.declaration, old.scope) == (declaration, entry.scope)
            if isinstance(declaration, st.ConnectionDeclaration) and not (reloaded or repeated):
                hint = f"the first is at {old.declaration.span.place}" if old.declaration.span else None
                self._report(
                    AnalysisError(f"there is already a connection '{declaration.name}'", declaration.span, hint)
                )
                return
            self._has_replaced = True
            added.pop(old, None)
            environment.symbols.pop(old, None)
            self._changed += old.keys
        environment.symbol_table.add(entry)
        added[entry] = None
        self._changed += entry.keys

    def _unbind_outdated(self) -> list[Entry]:
        """Unbinds the earlier entries that the new ones affect, and gives them in the order of their declaration."""
        environment, outdated = self._environment, set()
        while self._changed:
            for user in environment.users.pop(self._changed.pop(), ()):
                if environment.symbols.pop(user, None):
                    self._changed += user.keys
                    outdated.add(user)
        return [entry for entry in environment.symbol_table if entry in outdated] if outdated else []

    def _bind_in_order(self, entries: Sequence[Entry]) -> None:
        """Binds each entry after those that it needs."""
        symbols = self._environment.symbols
        users: dict[Key, list[Entry]] = {}
        prepared: dict[Entry, st.Declaration] = {}
        # The entries being worked on, each with what it needs and how far we are through that.
        trail: dict[Entry, tuple[list[tuple[Entry, Node]] | None, Iterator[tuple[Entry, Node]]]] = {}

        def enter(entry: Entry) -> None:
            prepared[entry] = self._names_in(entry.scope).prepare(entry.declaration)
            for key in _lookup_keys(prepared[entry]):
                users.setdefault(key, []).append(entry)
            needs = self._dependencies(prepared[entry], entry.scope)
            trail[entry] = needs, iter(needs or ())

        for root in entries:
            if root not in prepared:
                enter(root)
            while trail:
                entry = next(reversed(trail))
                needs, remaining = trail[entry]
                needed, use = next(remaining, (None, None))
                if needed is None or use is None:
                    trail.popitem()
                    if needs is not None and all(each in symbols for each, _ in needs):
                        self._bind(entry, prepared[entry])
                elif needed in trail:
                    self._report(_cycle_error([*trail][[*trail].index(needed) :], use))
                elif needed not in prepared and needed not in symbols:
                    enter(needed)
        for key, found in users.items():
            self._environment.users[key] = self._environment.users.get(key, frozenset()).union(found)

    def _dependencies(self, statement: Node, scope: Scope) -> list[tuple[Entry, Node]] | None:
        """The declarations that a statement uses, each with one place of use; None if a name does not resolve."""
        names = self._names_in(scope)
        needs: dict[Entry, Node] = {}
        valid = True
        for use in unbound_uses(statement):
            try:
                if entry := names.entry(use):
                    needs.setdefault(entry, use)
                if entry is None or entry in self._environment.symbols:
                    bind_use(use, names)
            except AnalysisError as error:
                valid = self._fail(error)
        if isinstance(statement, st.SourceDeclaration) and statement.connection:
            try:
                needs[names.connection_entry(statement.connection, statement.span)] = statement
            except AnalysisError as error:
                valid = self._fail(error)
        return list(needs.items()) if valid else None

    def _fail(self, error: AnalysisError) -> bool:
        importer = self._importer
        if not (isinstance(error, UnknownName) and (importer.incomplete or error.name.lower() in importer.unreadable)):
            self._report(error)
        return False

    def _bind(self, entry: Entry, declaration: st.Declaration) -> None:
        try:
            symbol = self._symbol(declaration, entry.scope)
        except AnalysisError as error:
            self._fail(error)
            return
        body = getattr(symbol, "body", None)
        if body is None or self._check_body(body):
            self._environment.symbols[entry] = symbol

    def _symbol(self, declaration: st.Declaration, scope: Scope) -> Symbol:
        names, base_dir = self._names_in(scope), scope.base_dir
        match declaration:
            case st.ViewDeclaration(name, body):
                return View(name, bind_names(body, names))
            case st.FunctionDeclaration():
                return bind_def(declaration, scope, names)
            case st.TableDeclaration():
                return inline_table(declaration)
            case st.GivenTable(table=table):
                return table
            case st.ConnectionDeclaration(name, kind, options):
                return Connection(name, kind, options, str(base_dir))
        assert isinstance(declaration, st.SourceDeclaration), declaration
        connection = None
        if declaration.connection:
            connection = self._environment.symbols[names.connection_entry(declaration.connection, declaration.span)]
        return source_table(declaration, base_dir, cast("Connection | None", connection), names.catalog)

    def _check_body(self, body: Node) -> bool:
        found = find_errors(body) if isinstance(body, Rel) else []
        if not found:
            try:
                if parameter_types := infer_parameter_types(body):
                    self._parameter_types = unify_parameter_types([self._parameter_types, parameter_types])
            except AnalysisError as error:
                found = [error]
        for each in found:
            self._fail(each)
        return not found

    def _is_ready(self, statement: Node, scope: Scope) -> bool:
        needs = self._dependencies(statement, scope)
        return needs is not None and all(entry in self._environment.symbols for entry, _ in needs)

    def _query(self, query: st.Query, scope: Scope) -> Rel | None:
        query = self._names_in(scope).prepare(query)
        if not self._is_ready(query, scope):
            return None
        try:
            tree = bind_names(query.body, self._names_in(scope))
        except AnalysisError as error:
            self._fail(error)
            return None
        return tree if self._check_body(tree) else None

    def _check_relationships(self) -> None:
        seen: set[object] = set()
        for edge, scope in relationships(self._environment):
            ends = [Name(end.relation, span=end.span) for end in (edge.source, edge.target)]
            if all([self._is_ready(end, scope) for end in ends]):  # noqa: C419 - both ends report their errors
                try:
                    source, target = (bind_names(end, self._names_in(scope)) for end in ends)
                    check_relationship(edge, source, target, seen)
                except AnalysisError as error:
                    self._fail(error)


def _lookup_keys(declaration: st.Declaration) -> set[Key]:
    if isinstance(declaration, st.SourceDeclaration) and declaration.connection:
        return {("connection", declaration.connection.lower())}
    return {key for use in unbound_uses(declaration) for key in keys_of(use)}


def _cycle_error(entries: list[Entry], use: Node) -> AnalysisError:
    names = [entry.declaration.name for entry in (*entries, entries[0])]
    route = " → ".join(names if len(names) <= 10 else [*names[:5], "…", *names[-4:]])
    if len(entries) == 1 and isinstance(entries[0].declaration, st.ViewDeclaration):
        hint = "a name has one meaning in the whole script, so give the new view another"
        return AnalysisError(f"the view {names[0]} is defined in terms of itself", use.span, hint)
    return AnalysisError(f"{names[0]} is defined in terms of itself: {route}", use.span)
