"""FROM: its tables joined from the left, with a comma binding more loosely than any JOIN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import AsOfJoin
from relix.algebra.operators.subqueries import LateralQuery, OuterColumn, Subquery, subqueries_in
from relix.algebra.relations import Item, Join, JoinKind, Project, Rel, Select, Truth
from relix.algebra.scalars import ALWAYS, Scalar, conjunction
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, did_you_mean, locate_errors
from relix.sql.clauses.tables import name_table, read_table
from relix.sql.context import Context, QueryContext
from relix.sql.expressions import filter_conjuncts
from relix.sql.parsing import Syntax, allow_only, span_of, unsupported
from relix.sql.scalars.operators import compare
from relix.sql.scope import Field, Result, Scope, Source

_OUTER = {"LEFT": JoinKind.LEFT_OUTER, "RIGHT": JoinKind.RIGHT_OUTER, "FULL": JoinKind.FULL_OUTER}
_FILTERING = {"SEMI": JoinKind.SEMI, "ANTI": JoinKind.ANTI}


class Rows(NamedTuple):
    """Some tables, joined. `columns` are those of `*`."""

    relation: Rel
    sources: tuple[Source, ...] = ()
    columns: tuple[Field, ...] = ()


class FromClause:
    """Reads one FROM. `outer` is the scope around its SELECT."""

    def __init__(self, queries: QueryContext, outer: Scope | None) -> None:
        self._queries, self._outer = queries, outer
        self._taken = outer.qualifiers if outer else frozenset[str]()

    def read(self, select: Syntax) -> tuple[Rel, Scope]:
        clause = select.args.get("from_")
        rows = (
            self._read_list(clause.this, select.args.get("joins") or (), self._outer) if clause else Rows(Truth(True))
        )
        return rows.relation, _scope_of(rows, self._outer)

    def _read_list(self, first: Syntax, joins: Sequence[Syntax], around: Scope | None) -> Rows:
        before: Rows | None = None
        rows = self._read_item(first, around)
        for join in joins:
            with locate_errors(span_of(join)):
                if not any(join.args.get(key) for key in ("on", "using", "kind", "side", "method")):
                    before = self._product(before, rows) if before else rows
                    around_item = _scope_of(before, around)
                    rows = self._read_item(join.this, around_item)
                else:
                    rows = self._join(rows, join, _scope_of(before, around) if before else around)
        return self._product(before, rows) if before else rows

    def _read_item(self, syntax: Syntax, around: Scope | None) -> Rows:
        if isinstance(syntax, exp.Subquery) and _holds_tables(syntax):
            allow_only(syntax, "this", "alias", "joins")
            rows = self._read_item(syntax.this, around)
            if alias := syntax.args.get("alias"):
                scope = _scope_of(rows, around)
                items = tuple(Item(scope.reference(each), each.name) for each in rows.columns)
                result, columns = (
                    Result(self._queries.bind(Project(rows.relation, items))),
                    [c.name for c in alias.columns],
                )
                rows = self._note(*name_table(result, (alias.name,), columns, self._queries, self._taken))
        else:
            with locate_errors(span_of(syntax)):
                rows = self._note(*read_table(syntax, self._queries, around, self._taken))
        for join in syntax.args.get("joins") or ():
            with locate_errors(span_of(join)):
                rows = self._join(rows, join, around)
        return rows

    def _note(self, relation: Rel, source: Source) -> Rows:
        self._taken |= {".".join(source.qualifier).lower()}
        return Rows(relation, (source,), source.fields)

    def _product(self, left: Rows, right: Rows) -> Rows:
        relation = self._lateral(left, right.relation) if _reads(right.relation, left) else None
        relation = relation or self._queries.bind(Join(left.relation, right.relation, JoinKind.PRODUCT))
        return Rows(relation, left.sources + right.sources, left.columns + right.columns)

    def _lateral(self, left: Rows, body: Rel, outer: bool = False) -> Rel:
        return self._queries.bind(LateralQuery(left.relation, Subquery(body), outer))

    def _join(self, left: Rows, join: Syntax, around: Scope | None) -> Rows:
        allow_only(join, "this", "on", "using", "kind", "side", "method")
        method, side, word = (str(join.args.get(key) or "").upper() for key in ("method", "side", "kind"))
        if method not in ("", "NATURAL", "ASOF") or word not in ("", "INNER", "OUTER", "CROSS", *_FILTERING):
            raise unsupported(f"{method or word} JOIN")
        kind = _FILTERING.get(word) or _OUTER.get(side, JoinKind.INNER)
        right = self._read_item(join.this, _scope_of(left, around))
        shared = _shared_columns(left, right, join, method == "NATURAL")
        if kind is JoinKind.INNER and not shared and not join.args.get("on"):
            return self._product(left, right)
        both = Rows(left.relation, left.sources + right.sources, _merge_columns(left, right, shared, kind))
        heading = concat_headings(heading_of(left.relation), heading_of(right.relation))
        scope = Scope(both.sources, left.columns + right.columns, heading, around)
        terms = self._condition(join, shared, scope, is_asof=method == "ASOF")
        is_lateral = _reads(right.relation, left)
        if method == "ASOF":
            if is_lateral or kind not in (JoinKind.INNER, JoinKind.LEFT_OUTER):
                raise unsupported("this kind of ASOF JOIN")
            relation: Rel = AsOfJoin(left.relation, right.relation, conjunction(terms), inner=kind is JoinKind.INNER)
        elif not is_lateral and not any(map(subqueries_in, terms)):
            relation = Join(left.relation, right.relation, kind, conjunction(terms))
        elif kind is JoinKind.INNER:
            relation = self._product(left, right).relation
            relation = relation if terms == [ALWAYS] else Select(relation, conjunction(terms))
        elif kind is JoinKind.LEFT_OUTER:
            # The condition becomes a σ on the right side, which reads the left as the row around it.
            inside = _scope_of(right, _scope_of(left, around))
            terms = self._condition(join, shared, inside)
            body = (
                right.relation if terms == [ALWAYS] else self._queries.bind(Select(right.relation, conjunction(terms)))
            )
            relation = self._lateral(left, body, outer=True)
        else:
            raise unsupported(f"a {side or word} JOIN {'that is LATERAL' if is_lateral else 'with a subquery in ON'}")
        return (left if kind.filters else both)._replace(relation=self._queries.bind(relation))

    def _condition(
        self, join: Syntax, shared: Sequence[tuple[Field, Field]], scope: Scope, is_asof: bool = False
    ) -> list[Scalar]:
        if on := join.args.get("on"):
            return filter_conjuncts(on, Context(self._queries, scope, "ON"))
        if not shared:
            raise AnalysisError("this JOIN needs ON or USING")
        signs = ["="] * (len(shared) - 1) + ["≥" if is_asof else "="]
        return [compare(scope.reach(a), sign, scope.reach(b)) for (a, b), sign in zip(shared, signs, strict=True)]


def _scope_of(rows: Rows, outer: Scope | None) -> Scope:
    return Scope(rows.sources, rows.columns, heading_of(rows.relation), outer)


def _holds_tables(syntax: Syntax) -> bool:
    """Whether brackets are around a join, and not around a query."""
    inner = syntax.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.args.get("alias") or inner.args.get("joins")) or _holds_tables(inner)
    return isinstance(inner, exp.Table)


def _reads(relation: Rel, rows: Rows) -> bool:
    """Whether a table reads the columns of those before it."""
    owners = [".".join(each.qualifier).lower() + "." for each in rows.sources]
    root: Node = relation
    columns = (each for each in postorder(root) if isinstance(each, OuterColumn))
    return any(f"{each.owner}.".startswith(tuple(owners)) for each in columns)


def _shared_columns(left: Rows, right: Rows, join: Syntax, is_natural: bool) -> list[tuple[Field, Field]]:
    """The columns of each side that NATURAL or USING pairs."""
    sides = [_scope_of(each, None) for each in (left, right)]
    names = [(each.name, span_of(each)) for each in join.args.get("using") or ()]
    if is_natural:
        if any(each.heading.open for each in sides):
            raise unsupported("NATURAL JOIN of a schema-on-read table", hint="write USING or ON")
        names = [(each.name, span_of(join)) for each in right.columns if sides[0].declares(each.name)]
        if not names:
            raise AnalysisError(
                "the sides of this NATURAL JOIN have no column in common", hint="write ON, or CROSS JOIN"
            )
    pairs = []
    for name, span in names:
        found = [each.find((name,), span) for each in sides]
        if not (found[0] and found[1]):
            word, rows = ("right", right) if found[0] else ("left", left)
            hint = did_you_mean(name, (each.name for each in rows.columns))
            raise AnalysisError(f"the {word} side of the join has no column '{name}'", span, hint)
        pairs.append((found[0][0], found[1][0]))
    return list(dict.fromkeys(pairs))


def _merge_columns(left: Rows, right: Rows, shared: Sequence[tuple[Field, Field]], kind: JoinKind) -> tuple[Field, ...]:
    """The columns of `*`. A shared one stands once, in the left one's place."""
    merged = {}
    for mine, theirs in shared:
        fallbacks = (*mine.fallbacks, replace(theirs, fallbacks=()), *theirs.fallbacks)
        merged[mine] = {JoinKind.RIGHT_OUTER: theirs, JoinKind.FULL_OUTER: replace(mine, fallbacks=fallbacks)}.get(
            kind, mine
        )
    dropped = {theirs for _, theirs in shared}
    mine_in_order = dict.fromkeys([*left.columns, *merged])
    return (
        *(merged.get(each, each) for each in mine_in_order),
        *(each for each in right.columns if each not in dropped),
    )
