"""The set operations, and division."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.relations import JoinKind, SetKind, SetOperation
from relix.analysis.join_headings import by_name_union, common_columns
from relix.lowering.block import Block, aliased, aliases, count_rows, extend, plain, row_number, select, shallow, share
from relix.lowering.context import Context
from relix.lowering.relations import documents
from relix.lowering.relations.grouping import (
    Summary,
    as_columns,
    count_of,
    distinct,
    greatest,
    grouped,
    grouped_with_hidden,
    least,
    unnamed,
)
from relix.lowering.relations.joins import joined
from relix.lowering.relations.rows import filtered, is_risky
from relix.lowering.representation import contains, unify
from relix.lowering.scalars.comparison import alike
from relix.lowering.scalars.floats import may_blur
from relix.lowering.scalars.mixed import common
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, MapOf, Plain

_NODES: dict[SetKind, type[exp.SetOperation]] = {SetKind.INTERSECT: exp.Intersect, SetKind.DIFFERENCE: exp.Except}
# Backends limit how many SELECTs one compound may have, or how deep its tree is.
_WIDEST_COMPOUND = 64


def set_operation(
    context: Context, node: SetOperation, sides: Sequence[Block], heading: Heading, needed: Collection[int]
) -> Block:
    kind = node.kind
    sides = [plain(context, shallow(context, side.unordered())) for side in sides]
    columns = heading
    if kind is SetKind.OUTER_UNION or any(side.heading.open for side in sides):
        # A field that only the right side has still tells two rows apart.
        if kind in _NODES:
            columns = by_name_union([side.heading for side in sides])
        sides = documents.by_name(sides, columns, heading.open)
    if kind is SetKind.UNION_ALL:
        sides = [s.but(values=tuple(v if i in needed else sql.null() for i, v in enumerate(s.values))) for s in sides]
    same_may_differ = kind is not SetKind.UNION_ALL and (sides[0].hidden or _has_unlike_structs(context, sides))
    if kind in _NODES and not sides[0].hidden and any(map(may_blur, zip(*(s.values for s in sides), strict=True))):
        result = _by_joining(context, kind, sides)
    elif kind is SetKind.SYMMETRIC_DIFFERENCE or same_may_differ:
        result = _by_grouping(context, kind, sides, columns)
    else:
        result = _build_compound_with_hidden(context, kind, sides, columns)
    return result.but(heading=heading, values=result.values[: len(heading.columns)])


def _has_unlike_structs(context: Context, sides: Sequence[Block]) -> bool:
    """Whether rows that are the same may differ in the order of their fields, which must be kept as it is."""
    columns = zip(*(side.values for side in sides), strict=True)
    return any(contains(unify(map(type_of, column), context.local), MapOf) for column in columns)


def _build_compound_with_hidden(context: Context, kind: SetKind, sides: Sequence[Block], heading: Heading) -> Block:
    """`build_compound`, for sides that all have the same hidden values."""
    hidden, width = sides[0].hidden, len(heading.columns)
    flat = [side.but(values=(*side.values, *(side.hidden[key] for key in hidden))) for side in sides]
    result = combined(context, kind, flat, unnamed(len(hidden), after=heading))
    return result.but(
        heading=heading, values=result.values[:width], hidden=dict(zip(hidden, result.values[width:], strict=True))
    )


def combined(context: Context, kind: SetKind, sides: Sequence[Block], heading: Heading) -> Block:
    """One compound SELECT over plain SELECTs, column by column."""
    while len(sides) > _WIDEST_COMPOUND:
        groups = range(0, len(sides), _WIDEST_COMPOUND)
        sides = [combined(context, kind, sides[start : start + _WIDEST_COMPOUND], heading) for start in groups]
    columns = [common(context, [side.values[i] for side in sides])[0] for i in range(len(heading.columns))]
    names = aliases(context, heading.names)
    kept = [i for i, column in enumerate(columns) if type_of(column[0]) is not Plain.NULL or is_risky(column)]
    query: Expr | None = None
    for index, side in enumerate(sides):
        branch = select(side, [(names[i], columns[i][index]) for i in kept])
        node = _NODES.get(kind, exp.Union)
        query = node(this=query, expression=branch, distinct=kind is not SetKind.UNION_ALL) if query else branch
    source, alias = aliased(context, exp.Subquery(this=query))
    values = [sql.null()] * len(columns)
    for i in kept:
        # A predicate on a value that can fail is guarded as if it could too, so the backend keeps it outside.
        values[i] = sql.column(
            alias, names[i], type_of(columns[i][0]), can_fail=not context.local and is_risky(columns[i])
        )
    result = Block(
        heading,
        tuple(values),
        source,
        ctes=tuple(dict.fromkeys(cte for side in sides for cte in side.ctes)),
        depth=1 + max(side.depth for side in sides),
        correlated=any(side.correlated for side in sides),
    )
    context.aliased[alias] = result
    return result


def _by_joining(context: Context, kind: SetKind, sides: Sequence[Block]) -> Block:
    """∩ or −, where no one type need hold both sides' values."""

    def same(mine: Block, theirs: Block, both: Block) -> list[Expr]:
        pairs = zip(mine.values, theirs.values, strict=True)
        return [sql.test(exp.NullSafeEQ, *alike(context, pair)) for pair in pairs]

    result, *others = sides
    for other in others:
        result = joined(context, JoinKind.SEMI if kind is SetKind.INTERSECT else JoinKind.ANTI, result, other, same)
    return distinct(context, result)


def _by_grouping(context: Context, kind: SetKind, sides: Sequence[Block], heading: Heading) -> Block:
    """Groups all the rows, and tells by the first and the last side in each group whether to keep it."""
    marked = [side.but(values=(*side.values, sql.literal(index))) for index, side in enumerate(sides)]
    both = _build_compound_with_hidden(context, SetKind.UNION_ALL, marked, unnamed(1, after=heading))
    both, keys = as_columns(context, both, both.values[:-1] or [sql.literal(1)])
    side_bounds = [Summary([bound(both.values[-1])]) for bound in (least, greatest)]
    groups = grouped_with_hidden(context, both, keys, side_bounds, unnamed(len(keys) + 2), both.values[-1])

    def wanted(source: Block) -> list[Expr]:
        first, last = source.values[-2:]
        if kind is SetKind.DIFFERENCE:
            return [sql.test(exp.EQ, last, sql.literal(0))]
        return [sql.test(exp.NEQ if kind is SetKind.INTERSECT else exp.EQ, first, last)]

    return groups if kind in (SetKind.UNION, SetKind.OUTER_UNION) else filtered(context, groups, wanted)


def divide(context: Context, left: Block, right: Block, heading: Heading) -> Block:
    """Counts, for each candidate, the different rows of the divisor that it is found with."""
    shared = common_columns(left.heading, right.heading)
    divisor, (number,) = extend(context, plain(context, distinct(context, right.unordered())), [row_number()])
    divisor = divisor.but(heading=unnamed(1, after=divisor.heading), values=(*divisor.values, number))
    stored = context.store(divisor) if context.has_rows and not divisor.correlated else None
    required = stored.read if stored else share(context, divisor)
    # Only an empty divisor needs the candidates that match nothing.
    kind = JoinKind.INNER if stored and stored.rows else JoinKind.LEFT_OUTER

    def same(mine: Block, theirs: Block, both: Block) -> list[Expr]:
        return [sql.test(exp.NullSafeEQ, *alike(context, [mine.values[i], theirs.values[j]])) for i, j in shared]

    matched = plain(context, joined(context, kind, left, required(), same))
    divided = {i for i, _ in shared}
    matched, keys = as_columns(
        context, matched, [matched.values[i] for i in range(len(left.values)) if i not in divided]
    )
    different = sql.typed(exp.Distinct(expressions=[matched.values[-1]]), COUNT, constant=False)
    counts = grouped(context, matched, keys, [Summary([count_of(different)])], unnamed(1, after=heading))
    size = grouped(context, required(), [], [Summary([count_rows()])], unnamed(1))

    def all_found(mine: Block, theirs: Block, both: Block) -> list[Expr]:
        return [sql.test(exp.EQ, mine.values[-1], theirs.values[0])]

    result = joined(context, JoinKind.INNER, counts, size, all_found)
    return result.but(heading=heading, values=result.values[: len(heading.columns)])
