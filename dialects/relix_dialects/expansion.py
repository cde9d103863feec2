"""Bounds on what a backend makes of a statement when it writes subqueries out in place.

A planner puts a subquery's expression wherever its column is read, so a chain of steps that each read a column twice
doubles with every step.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlglot import exp

from relix_dialects.checkpoints import checked, checkpoint, drain
from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr, facts, identifier, is_typed

# An expression may grow to so many times the nodes that it is made of.
MOST_GROWTH = 8
# A translation may have so many nodes, and so many more for each of the portable expression's.
_MOST_TRANSLATED, _MOST_FOR_EACH = 20_000, 50


@dataclass(frozen=True)
class _Inlined:
    """An expression with the subqueries below it written out: its nodes, and the sizes of its distinct parts."""

    size: int
    parts: dict[int, int]


@dataclass
class _Derived:
    """A subquery or CTE, and those of its columns that a backend may write out."""

    query: Expr
    columns: dict[str, _Inlined]


class _Fencing:
    def __init__(self, most_nodes: int, fence: Callable[[exp.Select], None]) -> None:
        self._most_nodes, self._fence = most_nodes, fence
        self._tables: dict[str, _Derived] = {}

    def visit(self, query: Expr) -> dict[str, _Inlined]:
        """Fences what has to be within a query, and gives its computed columns. Lowering limits the nesting."""
        for cte in with_.expressions if (with_ := query.args.get("with_")) else ():
            self._tables[cte.alias] = _Derived(cte.this, self.visit(cte.this))
        branches = _branches(query)
        results = [self._visit_select(each) for each in branches]
        columns = {}
        for position, item in enumerate(branches[0].expressions if branches else ()):
            if found := [inlined for each in results if (inlined := each.get(position))]:
                parts = {key: size for each in found for key, size in each.parts.items()}
                columns[item.alias_or_name] = _Inlined(sum(each.size for each in found), parts)
        return columns

    def _visit_select(self, select: exp.Select) -> dict[int, _Inlined]:
        checkpoint()
        joins = select.args.get("joins") or ()
        for source in (clause.this for clause in (select.args.get("from_"), *joins) if clause):
            self._visit_source(source)
        clauses = (
            *map(select.args.get, ("where", "having", "group", "order")),
            *(each.args.get("on") for each in joins),
        )
        for clause in filter(None, clauses):
            self._measure(clause)
        results = dict(enumerate(self._measure(each.unalias()) for each in checked(select.expressions)))
        is_fence = select.args.get("limit") or select.args.get("offset")
        return {} if is_fence else {position: each for position, each in results.items() if each.size > 1}

    def _visit_source(self, source: Expr) -> None:
        query = source
        while isinstance(query, exp.Subquery | exp.Lateral):
            query = query.this
        if isinstance(query, exp.Query):
            self._tables[source.alias] = _Derived(query, self.visit(query))
        elif isinstance(query, exp.Table) and query.name and query.name in self._tables and not query.db:
            self._tables[source.alias] = self._tables[query.name]

    def _measure(self, expression: Expr) -> _Inlined:
        written, size, parts, read, pending = 0, 0, dict[int, int](), {}, [expression]
        for node in drain(pending):
            written += 1
            if type(node) is exp.Column:
                table = self._tables.get(node.table) if node.table else None
                if table and (inlined := table.columns.get(node.name)):
                    size += inlined.size - 1
                    parts |= inlined.parts
                    read[id(table)] = table
            elif isinstance(node, exp.Query):
                self.visit(node)
            else:
                pending.extend(node.iter_expressions())
        size, own = size + written, {id(expression): written}
        if size <= self._most_nodes or size <= MOST_GROWTH * (written + sum(parts.values())):
            return _Inlined(size, parts | own)
        for table in read.values():
            table.columns = {}
            self._fence_query(table.query)
        return _Inlined(written, own)

    def _fence_query(self, query: Expr) -> None:
        for select in _branches(query):
            if select.args.get("limit") or select.args.get("offset"):
                continue
            if select is not query:  # a LIMIT after an operand would be the whole compound's
                around = select.replace(exp.Select(expressions=[exp.Star()]))
                alias = exp.TableAlias(this=identifier("fenced"))
                around.set("from_", exp.From(this=exp.Subquery(this=select, alias=alias)))
            self._fence(select)


def _branches(query: Expr) -> list[exp.Select]:
    found, pending = [], [query]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.SetOperation):
            pending += node.expression, node.this
        elif isinstance(node, exp.Subquery):
            pending.append(node.this)
        elif isinstance(node, exp.Select):
            found.append(node)
    return found


def fence_inlining(statement: Expr, most_nodes: int, fence: Callable[[exp.Select], None]) -> None:
    """Calls `fence` on each subquery whose columns, written out, would swell an expression past `most_nodes`."""
    _Fencing(most_nodes, fence).visit(statement)


def has_more_nodes(translated: Expr, most: int) -> bool:
    """Whether an expression, written out, has more nodes than `most`. No more than those are looked at."""
    return next(islice(translated.dfs(), most, None), None) is not None


def limit_translation(node: Expr, translated: Any) -> None:
    """Declines nested calls whose translations each repeat their operand. Until printed, the copies are shared."""
    if is_typed(node) and facts(node).size > 4 and not isinstance(node, exp.In | exp.Connector):
        most = _MOST_TRANSLATED + _MOST_FOR_EACH * facts(node).size
        if isinstance(translated, Expr) and has_more_nodes(translated, most):
            raise Declined("the expression is too large to send")
