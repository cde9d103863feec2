"""The frozen analysis of everything that a session has declared."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NoReturn

from relix.algebra.events import Event
from relix.algebra.operators.in_engine import Loop
from relix.algebra.relations import Rel, TableDef, View
from relix.algebra.statements import Declaration, Env, Namespace, Statement
from relix.algebra.symbols import Connection, ConnectionTable, Function, SparkFile, Symbol
from relix.analysis.binding.binder import N, bind_names
from relix.analysis.binding.parameters import infer_parameter_types
from relix.analysis.checks.errors import check
from relix.analysis.checks.lints import lint_expression, lint_headings, lint_statement
from relix.analysis.declarations.environment import DescribedTables, Environment, ScopedResolver
from relix.analysis.declarations.imports import Report
from relix.analysis.declarations.namespaces import Scope
from relix.analysis.declarations.sandbox import ALLOWED_STATEMENTS, Policy
from relix.analysis.declarations.schema_drift import find_stale
from relix.analysis.declarations.script import ScriptAnalysis
from relix.analysis.declarations.sources import Catalog
from relix.analysis.diagnostics import Diagnostic, diagnostic
from relix.analysis.introspection.ir_report import ir_report
from relix.analysis.introspection.system_names import SystemResolver
from relix.analysis.introspection.system_rows import SessionState
from relix.analysis.schema.headings import heading_of
from relix.errors import RelixError, ScriptError, expect
from relix.syntax.parser.parse import InvalidStatement, read_statements
from relix.syntax.render.renderer import render
from relix.syntax.secrets import without_secrets

__all__ = ["Catalog", "Diagnostic", "Model"]


class Model:
    """Declarations with their names bound and their types checked. Adding to one gives another.

    `functions` are the built-in ones, by their names in lower case. `last_events` supplies `relix.events`.
    `placements` gives, for the nodes of a view's body that would be pushed, the name of their connection.
    """

    def __init__(
        self,
        functions: Mapping[str, Function],
        catalog: Catalog,
        last_events: Callable[[], Sequence[Event]],
        placements: Callable[[Rel], Mapping[Rel, str]],
        environment: Environment | None = None,
    ) -> None:
        self._catalog = catalog
        self._system = SystemResolver(SessionState(environment or Environment(), functions, last_events, placements))
        # The tables that `bind` has met, for `connection_tables` alone. Later models share it.
        self._seen_tables: DescribedTables = {}

    @property
    def _environment(self) -> Environment:
        return self._system.subject.environment

    @property
    def policy(self) -> Policy | None:
        """The rules of the sandbox, if this model is in one."""
        return self._system.subject.policy

    @property
    def _scope(self) -> Scope:
        return Scope(sandboxed=self.policy is not None)

    def sandboxed(self) -> Model:
        """This model as a sandbox: whatever is added to it or bound in it from now on is not trusted."""
        model, environment = copy.copy(self), self._environment
        policy = Policy.of(environment.symbol_table, environment.users, environment.statements)
        model._system = SystemResolver(replace(self._system.subject, policy=policy))
        return model

    def extend_with(self, statements: Sequence[Statement], base_dir: Path) -> tuple[Model, list[tuple[str, Rel]]]:
        """Returns this model with a script added, and the label and checked tree of each of its queries."""
        return self._analyse(statements, base_dir, _raise)

    def with_function(self, function: Function) -> Model:
        """This model with one more function. What is declared already keeps the meaning that it had."""
        model, subject = copy.copy(self), self._system.subject
        model._system = SystemResolver(
            replace(subject, functions={**subject.functions, function.name.lower(): function})
        )
        return model

    def without(self, name: str) -> Model:
        """This model without a relation, unless a declaration uses it."""
        model, _ = self._successor(_raise)
        model._environment.remove_unused(("relation", name.lower()))
        return model

    def declarations(self) -> tuple[Environment, Mapping[str, Function]]:
        """What a model of another session needs to be like this one."""
        return self._environment, self._system.subject.functions

    def refresh_for(self, *written: Rel) -> Model:
        """Returns this model with the sources and views that expressions reach bound to their current headings."""
        self._catalog.expire()
        stale = find_stale(
            [(each, self._scope) for each in written], lambda scope: self._names(scope, self._seen_tables)
        )
        if not stale:
            return self
        model, analysis = self._successor(_raise)
        analysis.renew(stale)
        return model

    def bind(self, node: N) -> N:
        """Binds whatever is unbound in a relation or a scalar. A relation is checked too."""
        names = self._names(self._scope, self._seen_tables)
        tree = bind_names(names.prepare(node), names)
        if isinstance(tree, Rel):
            heading_of(tree)
            infer_parameter_types(tree)
        return tree

    def bind_and_check(self, written: Rel) -> tuple[Rel, list[Diagnostic]]:
        """Binds an expression that a user wrote, and refuses its mistakes. Also returns its new warnings."""
        names = self._names(self._scope, self._seen_tables)
        tree = bind_names(names.prepare(written), names)
        check(tree)
        infer_parameter_types(tree)
        # A loop's step was reviewed as it was built, though binding makes it anew.
        is_built_loop = isinstance(tree, Loop) and tree.span is None
        lints = () if is_built_loop else lint_expression(tree)
        return tree, _sort_by_position(diagnostic("warning", each) for each in lints)

    def validate(self, script: str | list[Statement | InvalidStatement], base_dir: Path) -> list[Diagnostic]:
        """Returns every error and warning in a script, in the order of its text."""
        errors: list[ScriptError] = []
        statements = script if isinstance(script, list) else list(read_statements(script))
        model, queries = self, list[tuple[str, Rel]]()
        try:
            model, queries = self._analyse(statements, base_dir, errors.append)
        except RelixError as error:
            errors.append(ScriptError(str(error)))
        found = [diagnostic("error", error) for error in errors]
        return _sort_by_position(found + model.warnings(statements, [tree for _, tree in queries]))

    def warnings(self, statements: Iterable[Statement | InvalidStatement], queries: Iterable[Rel]) -> list[Diagnostic]:
        """Lints a script that this model has been extended with, given its queries' checked trees."""
        given = {id(each): each for each in statements if isinstance(each, Statement)}
        symbols = (each for entry, each in self._environment.symbols.items() if id(entry.declaration) in given)
        trees = [*(each.body for each in symbols if isinstance(each, View | TableDef)), *queries]
        lints = chain(*map(lint_statement, given.values()), *map(lint_headings, trees))
        return _sort_by_position(diagnostic("warning", each) for each in lints)

    def statements(self) -> tuple[Statement, ...]:
        """The statements given, in order, without the queries and without declarations that were replaced since."""
        entries = self._environment.symbol_table
        in_force = {id(each.declaration) for each in entries if not self.policy or self.policy.exposes(each)}
        given = self._environment.statements
        kept = [each for each in given if id(each) in in_force or not isinstance(each, Declaration)]
        return tuple(kept)

    def definitions(self) -> str:
        """The statements as one script. What may be a secret becomes a `${NAME}` placeholder.

        A sandbox leaves out its sources, connections and imports.
        """
        statements = [each for each in self.statements() if not self.policy or type(each) in ALLOWED_STATEMENTS]
        # A script has one namespace and one env at most, at its start.
        opening = [next((each for each in statements if isinstance(each, kind)), None) for kind in (Namespace, Env)]
        rest = [without_secrets(each) for each in statements if not isinstance(each, Namespace | Env)]
        return "".join(f"{render(each)}\n" for each in (*opening, *rest) if each)

    def ir(self, names: Iterable[str] | None = None, queries: Sequence[tuple[str, Rel]] = ()) -> str:
        """The IR report, of all symbols or only the relations in `names`. `queries` are as `extended` gives them."""
        if names is not None:
            names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
            for name in names:
                expect(isinstance(name, str), "ir takes the names of relations", name)
        return ir_report(self._system, names, queries)

    def connection(self, name: str) -> Connection:
        """The connection that is declared under a name, or the one that stands in for it if it has fixtures."""
        if stand_in := self._catalog.fixtures.stand_ins.get(str(name).lower()):
            return stand_in
        found = self._environment.symbols[self._names(self._scope, {}).connection_entry(str(name), None)]
        assert isinstance(found, Connection)
        return found

    def declared_symbols(self) -> list[Symbol]:
        """The symbols of the declarations in force; in a sandbox, of those that its text can use."""
        return list(self._system.subject.symbols.values())

    def connection_tables(self) -> list[ConnectionTable]:
        """Every table of a connection that a declaration, a query or a bound relation has named."""
        environment = self._environment
        bindings = [each for each in environment.symbols.values() if isinstance(each, ConnectionTable)]
        # A program's own rows have no catalog.
        bindings = [each for each in bindings if each.declared or each.is_query or isinstance(each, SparkFile)]
        return [*bindings, *(self._seen_tables | environment.described).values()]

    def _analyse(
        self, statements: Sequence[Statement | InvalidStatement], base_dir: Path, report: Report
    ) -> tuple[Model, list[tuple[str, Rel]]]:
        self._catalog.expire()
        model, analysis = self._successor(report)
        return model, analysis.run(statements, base_dir)

    def _successor(self, report: Report) -> tuple[Model, ScriptAnalysis]:
        """A copy of this model, and the analysis that changes it."""
        model, environment = copy.copy(self), self._environment.copy()
        model._system = SystemResolver(self._system.subject.with_environment(environment))
        names_in = partial(model._names, described=environment.described)
        return model, ScriptAnalysis(environment, names_in, report, self.policy)

    def _names(self, scope: Scope, described: DescribedTables) -> ScopedResolver:
        functions, policy = self._system.subject.functions, self.policy if scope.sandboxed else None
        return ScopedResolver(self._environment, scope, functions, self._system, self._catalog, described, policy)


def _sort_by_position(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(found), key=lambda each: (each.file or "", each.line or 0, each.column or 0))


def _raise(error: ScriptError) -> NoReturn:
    raise error
