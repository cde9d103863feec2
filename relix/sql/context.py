"""Contexts: what the translation of a query, and of an expression in one of its clauses, is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from relix.algebra.relations import Rel
from relix.algebra.scalars import Scalar
from relix.analysis.model import Model
from relix.sql.parsing import Syntax
from relix.sql.scope import Result, Scope


@dataclass(frozen=True)
class QueryContext:
    """The session's names, the parameters' values by name in lower case, and the WITH queries in reach.

    `translate` is the entry for a nested query, which the clauses cannot import.
    """

    model: Model
    parameters: Mapping[str, Scalar]
    translate: Callable[[Syntax, QueryContext, Scope | None], Result]
    named: Mapping[str, Callable[[Syntax], Result]] = field(default_factory=dict)

    def bind(self, relation: Rel) -> Rel:
        return self.model.bind(relation)

    def query(self, syntax: Syntax, outer: Scope | None) -> Result:
        return self.translate(syntax, self, outer)


@dataclass(frozen=True)
class Context:
    """An expression's place. `clause` is its name in errors, and `aliases` are the SELECT list's, in lower case.

    Each of the last four is None where the clause allows no such thing. `group_key` gives the key that an expression
    is, if any.
    """

    queries: QueryContext
    scope: Scope
    clause: str
    aliases: Mapping[str, Syntax] = field(default_factory=dict)
    group_key: Callable[[Syntax, Context], Scalar | None] | None = None
    aggregate: Callable[[Syntax, Context], Scalar] | None = None
    window: Callable[[Syntax, Context], Scalar] | None = None
    unnest: Callable[[Syntax, Context], Scalar] | None = None
