"""The `relix.*` relations and table functions: the engine's description of a model, in the model's own terms."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import cast

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import Lateral, Name, TableCall, TableDef, View
from relix.algebra.scalars import Argument, Call
from relix.algebra.symbols import Function, RelationSymbol, SystemTable
from relix.algebra.types import STRING, ScalarType
from relix.algebra.values import Value
from relix.analysis.binding.binder import bind_names
from relix.analysis.declarations.environment import SYSTEM
from relix.analysis.introspection import system_rows as rows
from relix.analysis.introspection.system_rows import Rows, SessionState, heading_of_symbol
from relix.analysis.labels import kind_of
from relix.errors import AnalysisError, Span, did_you_mean
from relix.syntax.parser.parse import parse_relation


def _catalog(subject: SessionState) -> Rows:
    for symbol in SystemResolver(subject).symbols():
        arity = len(symbol.parameters) if isinstance(symbol, TableDef) else None
        yield symbol.name, kind_of(symbol), arity, heading_of_symbol(symbol).code


# Each one's columns, which are strings unless a type code follows, and where its rows come from.
_TABLES: dict[str, tuple[str, Callable[[SessionState], Rows]]] = {
    "relations": ("name kind namespace materialization row_count:N boundedness", rows.relations),
    "columns": ("relation column type ordinal:N distinct_count:N null_count:N", rows.columns),
    "keys": ("relation key:N ordinal:N column", rows.keys),
    "functions": (
        "name category arity:N max_arity:N return_type pure deterministic idempotent is_builtin",
        rows.functions,
    ),
    "connections": ("name dialect", rows.connections),
    "plan": (
        "query node_id:N parent_id:N ordinal:N op label relation schema_code materialization depth:N "
        "pushed:B pushed_to",
        rows.plan,
    ),
    "events": ("seq:N stage code description target rows:N elapsed:DUR", rows.events),
    "version": ("component kind version", rows.version),
    "catalog": ("name kind arity:N schema_code", _catalog),
}

# No public table has what subqueries read, nor a transitive closure. Only the definitions below can name these.
_HIDDEN = {"uses": ("dependent depends_on", rows.uses), "reach": ("dependent depends_on", rows.reach)}

_VIEWS = {
    "dependencies": "δ (relix.uses)",
    "unused": "π name (relix.relations ▷ LCase(name) = LCase(depends_on) relix.dependencies)",
    "cycles": "π dependent → name (σ dependent = depends_on (relix.dependencies))",
    "rules": 'π seq, code, description, target (σ stage = "OPTIMIZE" (relix.events))',
}

# Each takes one string, `wanted`.
_FUNCTIONS = {
    "deps": "δ (π depends_on (σ LCase(dependent) = LCase(wanted) (relix.reach)))",
    "impact": "δ (π dependent (σ LCase(depends_on) = LCase(wanted) (relix.reach)))",
    "schema": "π column, type, ordinal (σ LCase(relation) = LCase(wanted) (relix.columns))",
    "find": "π relation, type (σ LCase(column) = LCase(wanted) (relix.columns))",
    "funcs": "π name, arity, return_type (σ LCase(category) = LCase(wanted) (relix.functions))",
}


class SystemResolver:
    """The name resolver for `relix.*`. It makes each symbol when it is first named."""

    def __init__(self, subject: SessionState) -> None:
        self.subject = subject
        self._made: dict[str, RelationSymbol | TableDef] = {}

    def symbols(self) -> list[RelationSymbol | TableDef]:
        return [self.symbol(name) for name in (*_TABLES, *_VIEWS, *_FUNCTIONS)]

    def relation(self, name: Name) -> RelationSymbol:
        return cast(RelationSymbol, self._look_up(name.parts, "relation", [*_TABLES, *_VIEWS], name.span))

    def function(self, call: Call | TableCall | Lateral) -> Function | TableDef:
        return cast(TableDef, self._look_up(call.parts, "function", list(_FUNCTIONS), call.span))

    def _look_up(self, parts: tuple[str, ...], kind: str, known: list[str], span: Span | None) -> object:
        name = ".".join(parts[1:]).lower()
        if name in known:
            return self.symbol(name)
        hint = did_you_mean(name, known) or f"{SYSTEM}.catalog lists them"
        if name in _FUNCTIONS:
            hint = f'it is a function: write {SYSTEM}.{name}("…")'
        raise AnalysisError(f"unknown {kind} '{'.'.join(parts)}'", span, hint)

    def symbol(self, name: str) -> RelationSymbol | TableDef:
        if name not in self._made:
            self._made.setdefault(name, self._make(name))
        return self._made[name]

    def _make(self, name: str) -> RelationSymbol | TableDef:
        full = f"{SYSTEM}.{name}"
        if name in _VIEWS:
            return View(full, bind_names(parse_relation(_VIEWS[name]), _InternalResolver(self)))
        if name in _FUNCTIONS:
            wanted = Argument("wanted", STRING, full)
            return TableDef(
                full,
                (wanted,),
                bind_names(parse_relation(_FUNCTIONS[name]), _InternalResolver(self), {"wanted": wanted}),
            )
        listed, source = (_TABLES | _HIDDEN)[name]
        parts = (column.partition(":") for column in listed.split())
        heading = Heading(tuple(Column(column, ScalarType(code or "S")) for column, _, code in parts))
        return SystemTable(full, heading, lambda: [tuple(map(_value, row)) for row in source(self.subject)])


class _InternalResolver:
    """The name resolver for the definitions above: a user's def never hides a function that they call."""

    def __init__(self, system: SystemResolver) -> None:
        self._system = system

    def relation(self, name: Name) -> RelationSymbol:
        return cast(RelationSymbol, self._system.symbol(name.parts[-1]))

    def function(self, call: Call | TableCall | Lateral) -> Function:
        return self._system.subject.functions[call.parts[-1].lower()]


def _value(value: object) -> Value:
    return Decimal(value) if type(value) is int else cast(Value, value)
