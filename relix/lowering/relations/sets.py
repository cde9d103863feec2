"""The set operations, and division."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.relations import JoinKind, SetKind, SetOperation
from relix.analysis.schema.join_headings import by_name_union, common_columns
from relix.lowering.context import Context
from relix.lowering.relations import schema_on_read
from relix.lowering.relations.aggregation.grouping import (
    LoweredAggregate,
    count_of,
    distinct,
    group_by,
    group_by_with_hidden,
    max_of,
    min_of,
    project_keys,
    unnamed_heading,
)
from relix.lowering.relations.joins import build_join
from relix.lowering.relations.rows import add_filter, is_fallible_or_volatile
from relix.lowering.representation import contains, require_computable, unify
from relix.lowering.scalars import json_values
from relix.lowering.scalars.comparison import make_comparable
from relix.lowering.scalars.floats import may_compare_inexactly
from relix.lowering.scalars.mixed import to_common_type
from relix.lowering.scalars.times.intervals import has_several_forms
from relix.lowering.select_builder import (
    SelectBuilder,
    add_alias,
    build_select,
    cap_nesting,
    choose_aliases,
    count_rows,
    ensure_plain,
    extend,
    row_number,
    share,
)
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, MapOf, Plain

_NODES: dict[SetKind, type[exp.SetOperation]] = {SetKind.INTERSECT: exp.Intersect, SetKind.DIFFERENCE: exp.Except}
# Backends limit how many SELECTs one compound may have, or how deep its tree is.
_WIDEST_COMPOUND = 64


def set_operation(
    context: Context, node: SetOperation, sides: Sequence[SelectBuilder], heading: Heading, needed: Collection[int]
) -> SelectBuilder:
    kind = node.kind
    sides = [ensure_plain(context, cap_nesting(context, side.unordered())) for side in sides]
    columns = heading
    if kind is SetKind.OUTER_UNION or any(side.heading.open for side in sides):
        # A field that only the right side has still tells two rows apart.
        if kind in _NODES:
            columns = by_name_union([side.heading for side in sides])
        sides = schema_on_read.align_by_name(sides, columns, heading.open)
    if kind is SetKind.UNION_ALL:
        sides = [s.but(values=tuple(v if i in needed else sql.null() for i, v in enumerate(s.values))) for s in sides]
    same_may_differ = kind is not SetKind.UNION_ALL and (sides[0].hidden or _has_unlike_structs(context, sides))
    # DuckDB would move a predicate into both sides, where it may tell equal values apart.
    has_forms = any(has_several_forms(value) for side in sides for value in side.values)
    if (
        kind in _NODES
        and not sides[0].hidden
        and (has_forms or any(map(may_compare_inexactly, zip(*(s.values for s in sides), strict=True))))
    ):
        result = _by_joining(context, kind, sides)
    elif kind is SetKind.SYMMETRIC_DIFFERENCE or same_may_differ:
        result = _by_grouping(context, kind, sides, columns)
    else:
        result = _build_compound_with_hidden(context, kind, sides, columns)
    return result.but(heading=heading, values=result.values[: len(heading.columns)])


def _has_unlike_structs(context: Context, sides: Sequence[SelectBuilder]) -> bool:
    """Whether rows that are the same may differ in the order of their fields, which must be kept as it is."""
    columns = zip(*(side.values for side in sides), strict=True)
    return any(contains(unify(map(type_of, column), context.local), MapOf) for column in columns)


def _build_compound_with_hidden(
    context: Context, kind: SetKind, sides: Sequence[SelectBuilder], heading: Heading
) -> SelectBuilder:
    """`build_compound`, for sides that all have the same hidden values."""
    hidden, width = sides[0].hidden, len(heading.columns)
    flat = [side.but(values=(*side.values, *(side.hidden[key] for key in hidden))) for side in sides]
    result = build_compound(context, kind, flat, unnamed_heading(len(hidden), after=heading))
    return result.but(
        heading=heading, values=result.values[:width], hidden=dict(zip(hidden, result.values[width:], strict=True))
    )


def build_compound(context: Context, kind: SetKind, sides: Sequence[SelectBuilder], heading: Heading) -> SelectBuilder:
    """One compound SELECT over plain SELECTs, column by column."""
    while len(sides) > _WIDEST_COMPOUND:
        groups = range(0, len(sides), _WIDEST_COMPOUND)
        sides = [build_compound(context, kind, sides[start : start + _WIDEST_COMPOUND], heading) for start in groups]
    columns = [to_common_type(context, [side.values[i] for side in sides])[0] for i in range(len(heading.columns))]
    for column in columns if kind is not SetKind.UNION_ALL else ():
        if not json_values.is_key(column[0]):
            require_computable(type_of(column[0]))  # the source would tell 1 from 1.0 in JSON text
    names = choose_aliases(context, heading.names)
    kept = [
        i for i, column in enumerate(columns) if type_of(column[0]) is not Plain.NULL or is_fallible_or_volatile(column)
    ]
    query: Expr | None = None
    for index, side in enumerate(sides):
        branch = build_select(side, [(names[i], columns[i][index]) for i in kept])
        node = _NODES.get(kind, exp.Union)
        query = node(this=query, expression=branch, distinct=kind is not SetKind.UNION_ALL) if query else branch
    source, alias = add_alias(context, exp.Subquery(this=query))
    values = [sql.null()] * len(columns)
    for i in kept:
        # A predicate on a value that can fail is guarded as if it could too, so the backend keeps it outside.
        values[i] = sql.column(
            alias, names[i], type_of(columns[i][0]), can_fail=not context.local and is_fallible_or_volatile(columns[i])
        )
    result = SelectBuilder(
        heading,
        tuple(values),
        source,
        ctes=tuple(dict.fromkeys(cte for side in sides for cte in side.ctes)),
        depth=1 + max(side.depth for side in sides),
        correlated=any(side.correlated for side in sides),
    )
    context.aliased[alias] = result
    return result


def _by_joining(context: Context, kind: SetKind, sides: Sequence[SelectBuilder]) -> SelectBuilder:
    """∩ or −, where no one type need hold both sides' values."""

    def same(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        pairs = zip(mine.values, theirs.values, strict=True)
        return [sql.binary_predicate(exp.NullSafeEQ, *make_comparable(context, pair)) for pair in pairs]

    result, *others = sides
    for other in others:
        result = build_join(context, JoinKind.SEMI if kind is SetKind.INTERSECT else JoinKind.ANTI, result, other, same)
    return distinct(context, result)


def _by_grouping(context: Context, kind: SetKind, sides: Sequence[SelectBuilder], heading: Heading) -> SelectBuilder:
    """Groups all the rows, and tells by the first and the last side in each group whether to keep it."""
    marked = [side.but(values=(*side.values, sql.literal(index))) for index, side in enumerate(sides)]
    both = _build_compound_with_hidden(context, SetKind.UNION_ALL, marked, unnamed_heading(1, after=heading))
    both, keys = project_keys(context, both, both.values[:-1] or [sql.literal(1)])
    side_bounds = [LoweredAggregate([bound(both.values[-1])]) for bound in (min_of, max_of)]
    groups = group_by_with_hidden(context, both, keys, side_bounds, unnamed_heading(len(keys) + 2), both.values[-1])

    def wanted(source: SelectBuilder) -> list[Expr]:
        first, last = source.values[-2:]
        if kind is SetKind.DIFFERENCE:
            return [sql.binary_predicate(exp.EQ, last, sql.literal(0))]
        return [sql.binary_predicate(exp.NEQ if kind is SetKind.INTERSECT else exp.EQ, first, last)]

    return groups if kind in (SetKind.UNION, SetKind.OUTER_UNION) else add_filter(context, groups, wanted)


def divide(context: Context, left: SelectBuilder, right: SelectBuilder, heading: Heading) -> SelectBuilder:
    """Counts, for each candidate, the different rows of the divisor that it is found with."""
    shared = common_columns(left.heading, right.heading)
    divisor, (number,) = extend(context, ensure_plain(context, distinct(context, right.unordered())), [row_number()])
    divisor = divisor.but(heading=unnamed_heading(1, after=divisor.heading), values=(*divisor.values, number))
    stored = context.store(divisor) if context.has_rows and not divisor.correlated else None
    required = stored.read if stored else share(context, divisor)
    # Only an empty divisor needs the candidates that match nothing.
    kind = JoinKind.INNER if stored and stored.rows else JoinKind.LEFT_OUTER

    def same(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        return [
            sql.binary_predicate(exp.NullSafeEQ, *make_comparable(context, [mine.values[i], theirs.values[j]]))
            for i, j in shared
        ]

    matched = ensure_plain(context, build_join(context, kind, left, required(), same))
    divided = {i for i, _ in shared}
    matched, keys = project_keys(
        context, matched, [matched.values[i] for i in range(len(left.values)) if i not in divided]
    )
    different = sql.typed(exp.Distinct(expressions=[matched.values[-1]]), COUNT, constant=False)
    counts = group_by(
        context, matched, keys, [LoweredAggregate([count_of(different)])], unnamed_heading(1, after=heading)
    )
    size = group_by(context, required(), [], [LoweredAggregate([count_rows()])], unnamed_heading(1))

    def all_found(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        return [sql.binary_predicate(exp.EQ, mine.values[-1], theirs.values[0])]

    result = build_join(context, JoinKind.INNER, counts, size, all_found)
    return result.but(heading=heading, values=result.values[: len(heading.columns)])
