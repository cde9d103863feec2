"""WITH: a named query is its tree wherever it is named, and a recursive one is a FIX."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.operators.in_engine import Fix, FixAll, Recur
from relix.algebra.relations import Rename
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, locate_errors
from relix.sql.clauses.sets import in_common_types
from relix.sql.clauses.tables import renamed_columns
from relix.sql.context import QueryContext
from relix.sql.parsing import Syntax, allow_only, span_of, unsupported
from relix.sql.scalars.typed import is_random
from relix.sql.scope import Result, Scope


def with_named_queries(clause: Syntax, queries: QueryContext, outer: Scope | None) -> QueryContext:
    """The context of the query after a WITH. Each named query sees those before it."""
    allow_only(clause, "expressions", "recursive")
    seen = set()
    for each in clause.expressions:
        allow_only(each, "this", "alias", "materialized")
        if (name := each.alias.lower()) in seen:
            raise AnalysisError(f"WITH names '{each.alias}' twice", span_of(each.args["alias"]))
        seen.add(name)
        named = _NamedQuery(each, bool(clause.args.get("recursive")), queries, outer)
        queries = replace(queries, named={**queries.named, name: named.read})
    return queries


class _NamedQuery:
    def __init__(self, syntax: Syntax, may_recur: bool, queries: QueryContext, outer: Scope | None) -> None:
        self._syntax, self._may_recur, self._queries, self._outer = syntax, may_recur, queries, outer
        self._readers = 0

    def read(self, mention: Syntax) -> Result:
        self._readers += 1
        if self._readers > 1 and is_random(self._result.relation):
            hint = "materialize it first"
            raise unsupported("a WITH query that is random and is read twice", mention, hint)
        return self._result

    @cached_property
    def _result(self) -> Result:
        body, name = self._syntax.this, self._syntax.alias
        while isinstance(body, exp.Subquery) and list(filter(body.args.get, body.args)) == ["this"]:
            body = body.this
        with locate_errors(span_of(self._syntax.args["alias"])):
            if self._may_recur and isinstance(body, exp.Union) and _mentions(body.expression, name):
                return self._recursive(body, name)
            return self._with_columns(self._queries.query(body, self._outer))

    def _with_columns(self, result: Result) -> Result:
        given = self._syntax.alias_column_names[: len(heading_of(result.relation).names) or None]
        names = renamed_columns(result.relation, given)
        return result._replace(relation=self._queries.bind(Rename(result.relation, None, names))) if names else result

    def _recursive(self, union: Syntax, name: str) -> Result:
        allow_only(union, "this", "expression", "distinct")
        queries = self._queries
        base = self._with_columns(queries.query(union.this, self._outer))
        if heading_of(base.relation).open:
            raise unsupported("* over a schema-on-read table in a recursive query", union.this)
        latest = Recur(name, heading_of(base.relation).qualified(name))
        inside = replace(queries, named={**queries.named, name.lower(): lambda _: base._replace(relation=latest)})
        step = inside.query(union.expression, self._outer).relation
        _, step = in_common_types(base.relation, step, "UNION", queries.bind, keep_left=True)
        if latest not in free_loop_refs(step):
            return self._with_columns(queries.query(union, self._outer))
        loop = Fix if union.args.get("distinct") else FixAll
        return base._replace(relation=queries.bind(loop(name, base.relation, step, span=span_of(union))))


def _mentions(query: Syntax, name: str) -> bool:
    return any(not each.db and each.name.lower() == name.lower() for each in query.find_all(exp.Table))
