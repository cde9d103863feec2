"""SelectBuilder: a SELECT under construction. Operators add clauses while SQL allows, and nest it when it does not."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.scalars import Ref, Scalar
from relix.analysis.schema.column_resolution import resolve
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.expressions import lower_value
from relix.lowering.scalars.guards import guard_conjuncts
from relix.lowering.scalars.paths import field_named
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, identifier, type_of
from relix_dialects.types import COUNT, Plain

# Deeper than this, a subquery becomes a CTE: parsers and printers limit nesting, but not a chain of CTEs.
_DEEPEST_NESTING = 6
# A larger expression is computed in a subquery before another operator may repeat it.
_LARGEST_INLINED = 24
# Marks a hidden value that stands for a parameter of the LATERAL around it.
OUTER_VALUE = "outer"
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,47}")


class OrderKey(NamedTuple):
    """A sort key. A `position` ascends, is never NULL and has no ties."""

    value: Expr
    descending: bool = False
    position: bool = False


@dataclass(frozen=True)
class LimitClause:
    count: int
    offset: int
    order: tuple[OrderKey, ...]

    @property
    def only_skips(self) -> bool:
        return bool(self.offset) and self.count >= 10**COUNT.whole


@dataclass(frozen=True, eq=False)
class Cte:
    node: exp.CTE
    name: str
    reads: tuple[Cte, ...]


@dataclass(frozen=True, eq=False)
class SelectBuilder:
    heading: Heading
    values: tuple[Expr, ...]  # one for each column
    source: Expr | None = None
    joins: tuple[exp.Join, ...] = ()
    where: tuple[Expr, ...] = ()  # stacked filters, the innermost first
    group: tuple[Expr, ...] | None = None
    having: tuple[Expr, ...] = ()
    distinct: bool = False
    cut: LimitClause | None = None
    # The rows' order, where something above needs it: as keys, as the `natural` order that they come in, or both.
    order: tuple[OrderKey, ...] = ()
    natural: bool = False
    # What schema-on-read rows carry beside their columns: see `relations/documents.py`.
    hidden: Mapping[tuple[str, ...], Expr] = field(default_factory=dict)
    ctes: tuple[Cte, ...] = ()
    depth: int = 0
    correlated: bool = False  # it reads a row around it, so it can be neither a CTE nor stored
    sealed: bool = False  # a predicate put in `where` meets only the rows of `source`
    stored: bool = False  # `source` gives the same rows each time

    def but(self, **changes: Any) -> SelectBuilder:
        return dataclasses.replace(self, **changes)

    def unordered(self) -> SelectBuilder:
        return self.but(order=(), natural=False) if self.order or self.natural else self

    @property
    def is_plain(self) -> bool:
        """Whether the SELECT has no GROUP BY, DISTINCT or LIMIT, and so a row for each row that passes `where`."""
        return self.group is None and not self.distinct and self.cut is None

    def read(self, ref: Ref) -> Expr:
        found = resolve(ref, self.heading)
        value = sql.null() if found.position is None else self.values[found.position]
        if self.hidden and found.position is not None and len(ref.parts) - len(found.path) > 1:
            value = self.hidden.get(("origin", *(self.heading.columns[found.position].origin or ())), value)
        for name in found.path:
            value = field_named(value, name)
        return value

    def named(self, name: str) -> Expr:
        return self.read(Ref((name,)))

    def lower(self, context: ScalarContext, scalar: Scalar) -> Expr:
        around = context.arguments
        context.arguments = around | {(key[1], key[2]): v for key, v in self.hidden.items() if key[0] == OUTER_VALUE}
        try:
            return lower_value(context, scalar, self.read)
        finally:
            context.arguments = around


class SelectContext(ScalarContext):
    """The context for nesting SELECTs: it adds the aliases of their tables."""

    def __init__(self, now: datetime) -> None:
        super().__init__(now)
        # What each table alias stands for.
        self.aliased: dict[str, SelectBuilder] = {}
        self._numbers = itertools.count(1)

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"


def is_null_literal(value: Expr) -> bool:
    """Whether a value is the NULL literal, which also stands in for a column that nothing reads."""
    return sql.is_literal(value) and sql.constant_of(value) is None


def count_rows() -> Expr:
    return sql.typed(exp.Count(this=exp.Star()), COUNT, constant=False)


def order_by(keys: Iterable[OrderKey]) -> exp.Order | None:
    ordered = [exp.Ordered(this=key.value, desc=key.descending or None, nulls_first=False) for key in keys]
    return exp.Order(expressions=ordered) if ordered else None


def build_select(builder: SelectBuilder, items: Sequence[tuple[str, Expr]], ordered: bool = False) -> exp.Select:
    """Builds the SELECT with these results. SQL has no empty SELECT list, so there is a 1 in place of none."""
    results = [exp.Alias(this=value, alias=identifier(name)) for name, value in items or [("row", sql.literal(1))]]
    cut = builder.cut
    return exp.Select(
        expressions=results,
        distinct=exp.Distinct() if builder.distinct else None,
        from_=exp.From(this=builder.source) if builder.source else None,
        joins=list(builder.joins),
        where=exp.Where(this=sql.all_of(guard_conjuncts(builder.where))) if builder.where else None,
        group=exp.Group(expressions=list(builder.group)) if builder.group else None,
        having=exp.Having(this=sql.all_of(builder.having)) if builder.having else None,
        order=order_by(cut.order if cut else builder.order if ordered and not builder.natural else ()),
        limit=exp.Limit(expression=sql.literal(cut.count)) if cut and not cut.only_skips else None,
        offset=exp.Offset(expression=sql.literal(cut.offset)) if cut and cut.offset else None,
    )


def build_statement(
    context: SelectContext, builder: SelectBuilder, positions: Sequence[int] | None = None, omitted: Container[str] = ()
) -> exp.Select:
    """Builds the whole query for some of a builder's columns, with ORDER BY and the CTEs that are not `omitted`."""
    positions = range(len(builder.values)) if positions is None else positions
    if (builder.distinct and len(positions) < len(builder.values)) or _loses_aggregation(builder, positions):
        builder = wrap(context, builder)
    names = choose_aliases(context, [builder.heading.columns[position].name for position in positions])
    query = build_select(
        builder, [(name, builder.values[i]) for name, i in zip(names, positions, strict=True)], ordered=True
    )
    sql.OUTERMOST.set(query, True)
    root = Cte(exp.CTE(), "", builder.ctes)
    listed = postorder(root, lambda cte: [each for each in cte.reads if each.name not in omitted])
    if ctes := [each.node for each in listed if each is not root]:
        query.set("with_", exp.With(expressions=ctes))
    return query


def _loses_aggregation(builder: SelectBuilder, positions: Iterable[int]) -> bool:
    """Without keys, only an aggregate in the SELECT list makes it one row."""
    return builder.group == () and all(facts(builder.values[position]).constant for position in positions)


def choose_aliases(context: SelectContext, names: Sequence[str | None]) -> list[str]:
    """Names for a SELECT's results. A source gets the user's own where they are safe in any backend."""
    if context.local:
        return [f"c{index}" for index in range(len(names))]
    taken = {name.lower() for name in names if name}
    used: set[str] = set()
    result = []
    for index, name in enumerate(names):
        if name is None or name.lower() in used or not _PLAIN_NAME.fullmatch(name):
            name = f"c{index}"
            while name in taken:
                name += "_"
        used.add(name.lower())
        result.append(name)
    return result


def add_alias(context: SelectContext, source: Expr) -> tuple[Expr, str]:
    """Gives a fresh Table or Subquery an alias."""
    alias = context.fresh("t")
    source.set("alias", exp.TableAlias(this=identifier(alias)))
    return source, alias


def _nest(
    context: SelectContext, builder: SelectBuilder, extra: Sequence[Expr], fence: bool, shared: bool
) -> Callable[[], tuple[SelectBuilder, list[Expr]]]:
    carried = [*(key.value for key in builder.order), *builder.hidden.values(), *extra]
    named = [*zip(builder.heading.names, builder.values, strict=True), *((None, value) for value in carried)]
    exported = {id(value): (name, value) for name, value in reversed(named) if not is_null_literal(value)}
    items = [exported.pop(id(value)) for _, value in named if id(value) in exported]
    if builder.group == () and all(facts(value).constant for _, value in items):
        items.append((None, count_rows()))
    names = dict(
        zip((id(value) for _, value in items), choose_aliases(context, [name for name, _ in items]), strict=True)
    )
    query = build_select(builder, [(names[id(value)], value) for _, value in items])
    # A backend may move an outer predicate inside, where it would meet rows that `where` guards an expression from.
    fence = fence or any(facts(value).can_fail for _, value in items)
    sql.FENCE.set(query, fence)
    cte = None
    if not builder.correlated and (shared or builder.depth >= _DEEPEST_NESTING):
        name = context.fresh("relix_")
        cte = Cte(exp.CTE(this=query, alias=exp.TableAlias(this=identifier(name))), name, builder.ctes)

    def read_nested() -> tuple[SelectBuilder, list[Expr]]:
        source, alias = add_alias(context, exp.Table(this=identifier(cte.name)) if cte else exp.Subquery(this=query))

        def outer_column(value: Expr) -> Expr:
            if is_null_literal(value):
                return value
            # A column that is always NULL is not read, unless reading it is what raises its error.
            can_fail = type_of(value) is Plain.NULL and facts(value).can_fail
            return sql.column(alias, names[id(value)], type_of(value), can_fail=can_fail)

        result = SelectBuilder(
            builder.heading,
            tuple(map(outer_column, builder.values)),
            source,
            order=tuple(key._replace(value=outer_column(key.value)) for key in builder.order),
            natural=builder.natural and cte is None,
            hidden={name: outer_column(value) for name, value in builder.hidden.items()},
            ctes=(cte,) if cte else builder.ctes,
            depth=0 if cte else builder.depth + 1,
            correlated=builder.correlated,
            sealed=fence or context.local or builder.cut is not None,
        )
        context.aliased[alias] = result
        return result, [outer_column(value) for value in extra]

    return read_nested


def extend(
    context: SelectContext, builder: SelectBuilder, extra: Sequence[Expr], fence: bool = False
) -> tuple[SelectBuilder, list[Expr]]:
    """Nests a SELECT, also computing `extra` in it. Gives the outer builder, and `extra` as seen from there."""
    if builder.natural and not builder.order and builder.depth >= _DEEPEST_NESTING and not builder.correlated:
        # A CTE keeps no order, so the rows are numbered on their way in.
        inner, extra = _nest(context, builder.but(depth=0), extra, fence, shared=False)()
        builder = inner.but(order=(OrderKey(row_number(), position=True),), depth=_DEEPEST_NESTING)
    return _nest(context, builder, extra, fence, shared=False)()


def wrap(context: SelectContext, builder: SelectBuilder, fence: bool = False) -> SelectBuilder:
    return extend(context, builder, (), fence)[0]


def cap_nesting(context: SelectContext, builder: SelectBuilder) -> SelectBuilder:
    """Turns a deeply nested SELECT into a CTE, for an operator that nests its inputs by itself."""
    return wrap(context, builder) if builder.depth > 2 * _DEEPEST_NESTING else builder


def share(context: SelectContext, builder: SelectBuilder) -> Callable[[], SelectBuilder]:
    """Makes a SELECT one CTE. Each call of the result reads it again."""
    read_nested = _nest(context, ensure_order_keys(context, builder), (), fence=False, shared=True)
    return lambda: read_nested()[0]


def ensure_inlinable(context: SelectContext, builder: SelectBuilder) -> SelectBuilder:
    """Nests a SELECT if need be, so that an operator may repeat its values as often as it likes."""
    known = [facts(value) for value in (*builder.values, *(key.value for key in builder.order))]
    heavy = any(each.volatile or each.size > _LARGEST_INLINED for each in known)
    return wrap(context, builder) if heavy or builder.distinct else builder


def ensure_plain(context: SelectContext, builder: SelectBuilder) -> SelectBuilder:
    """Nests a SELECT if need be, so that it is inlinable and can still be filtered, joined, grouped or windowed."""
    return ensure_inlinable(context, builder) if builder.is_plain else wrap(context, builder)


def window(
    function: Expr, partition: Sequence[Expr] = (), order: Iterable[OrderKey] = (), spec: Expr | None = None
) -> Expr:
    keys = list(order)
    node = exp.Window(this=function, partition_by=list(partition), order=order_by(keys), spec=spec)
    return sql.typed(node, type_of(function), [function, *partition, *(key.value for key in keys)], constant=False)


def row_number(partition: Sequence[Expr] = (), order: Iterable[OrderKey] = ()) -> Expr:
    return window(sql.call(Op.ROW_NUMBER, COUNT), partition, order)


def ensure_order_keys(context: SelectContext, builder: SelectBuilder) -> SelectBuilder:
    """Numbers the rows of a SELECT that has only a natural order, so that keys give its order."""
    return number_rows(context, builder)[0] if builder.natural and not builder.order else builder


def number_rows(
    context: SelectContext, builder: SelectBuilder, from_one: bool = False
) -> tuple[SelectBuilder, Expr | None]:
    """Gives a plain SELECT and each row's position in its order. Without an order that is None, unless `from_one`."""
    builder = ensure_plain(context, builder)
    if not from_one and len(builder.order) == 1 and builder.order[0].position:
        return builder, builder.order[0].value
    if not from_one and not builder.order and not builder.natural:
        return builder, None
    position = row_number(order=() if builder.natural else builder.order)
    ordered = builder.natural or bool(builder.order)
    result, (outer_column,) = extend(
        context, builder.but(order=(OrderKey(position, position=True),) if ordered else ()), [position]
    )
    return result, outer_column
