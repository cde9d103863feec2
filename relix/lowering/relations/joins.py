"""Joins on a condition, and on common names."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import ALLEN_RELATIONS, IntervalJoin
from relix.algebra.relations import Compose, Join, JoinKind, Lateral, NaturalJoin, clause_children
from relix.algebra.scalars import Argument
from relix.algebra.types import Type
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.join_headings import common_columns
from relix.lowering.context import Context
from relix.lowering.relations.rows import is_fallible_or_volatile
from relix.lowering.relations.schema_on_read import merge_fields
from relix.lowering.scalars.comparison import UNORDERED, compare, kinds_of
from relix.lowering.scalars.expressions import check_type, lower_filters
from relix.lowering.scalars.guards import fail_if, guard_conjuncts, not_true
from relix.lowering.scalars.mixed import narrow_to_kind
from relix.lowering.scalars.times.intervals import has_several_forms
from relix.lowering.select_builder import (
    OUTER_VALUE,
    SelectBuilder,
    build_select,
    ensure_plain,
    extend,
    is_null_literal,
    row_number,
    wrap,
)
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain

# Gives a join's stacked predicates, from the left builder, the right builder and the pair.
Condition = Callable[[SelectBuilder, SelectBuilder, SelectBuilder], list[Expr]]

_SIDES = {JoinKind.LEFT_OUTER: "LEFT", JoinKind.RIGHT_OUTER: "RIGHT", JoinKind.FULL_OUTER: "FULL"}


def prepare_side(
    context: Context, builder: SelectBuilder, *, single: bool = False, padded: bool = False, unfiltered: bool = False
) -> SelectBuilder:
    """Prepares a join's input. A `single` one has one table; a `padded` one only values that padding makes NULL."""
    builder = ensure_plain(context, builder.unordered())
    values = (*builder.values, *builder.hidden.values())
    if (
        builder.source is None
        or is_fallible_or_volatile([*values, *builder.where])
        or (single and builder.joins)
        or (padded and not all(_is_own_column(value, builder) or is_null_literal(value) for value in values))
        or (builder.where and (unfiltered or (padded and not builder.sealed)))
    ):
        return wrap(context, builder)
    return builder


def _is_own_column(value: Expr, builder: SelectBuilder) -> bool:
    """In a LATERAL's body, a column may also be the outer row's."""
    if type(value) is not exp.Column:
        return False
    sources = (builder.source, *(each.this for each in builder.joins))
    return not builder.correlated or any(each and each.alias == value.table for each in sources)


def pair_sides(context: Context, left: SelectBuilder, right: SelectBuilder) -> SelectBuilder:
    """Both sides' columns, before the right is joined on."""
    heading = concat_headings(left.heading, right.heading)
    values, hidden = merge_fields(context, left, right, heading)
    return left.but(
        heading=heading,
        values=tuple(values),
        hidden=hidden,
        ctes=tuple(dict.fromkeys((*left.ctes, *right.ctes))),
        depth=max(left.depth, right.depth),
        correlated=left.correlated or right.correlated,
        sealed=False,
        stored=False,
    )


def build_join(
    context: Context, kind: JoinKind, left: SelectBuilder, right: SelectBuilder, condition: Condition
) -> SelectBuilder:
    pads_left = kind in (JoinKind.RIGHT_OUTER, JoinKind.FULL_OUTER)
    pads_right = kind in (JoinKind.LEFT_OUTER, JoinKind.FULL_OUTER)
    left = prepare_side(context, left, padded=pads_left, unfiltered=pads_left)
    right = prepare_side(
        context, right, single=not kind.filters, padded=pads_right, unfiltered=kind is JoinKind.FULL_OUTER
    )
    both = pair_sides(context, left, right)
    predicates = condition(left, right, both)
    # DuckDB runs an EXISTS once for all equal rows, though they may differ in their offsets or their months.
    by_row = kind.filters and any(map(has_several_forms, left.values))
    if by_row or is_fallible_or_volatile(predicates):
        left, (mine,) = extend(context, left, [row_number() if by_row else sql.literal(1)], fence=True)
        right, (theirs,) = extend(context, right, [sql.literal(1)], fence=True)
        both = pair_sides(context, left, right)
        predicates = [_only_on_pairs(predicate, mine, theirs) for predicate in condition(left, right, both)]
        predicates += [sql.is_not_null(mine)] * by_row
    predicates = guard_conjuncts(predicates)
    if kind.filters:
        if kind is JoinKind.UNIVERSAL_SEMI:
            predicates = [not_true(sql.all_of(predicates))]
        # Whatever can fail inside is guarded there already.
        found = sql.typed(
            exp.Exists(this=build_select(right.but(where=(*right.where, *predicates)), [])),
            Plain.BOOLEAN,
            constant=False,
        )
        where = (*left.where, found if kind is JoinKind.SEMI else sql.negation(found))
        return both.but(heading=left.heading, values=left.values, hidden=left.hidden, where=where, depth=both.depth + 1)
    if kind is JoinKind.LEFT_OUTER:
        predicates = [*predicates, *right.where]
    else:
        both = both.but(where=(*left.where, *right.where))
    if kind is JoinKind.PRODUCT:
        clause = exp.Join(this=right.source, kind="CROSS")
    else:
        clause = exp.Join(this=right.source, side=_SIDES.get(kind), on=sql.all_of(predicates))
    return both.but(joins=(*left.joins, clause))


def _only_on_pairs(predicate: Expr, *markers: Expr) -> Expr:
    """A backend applies a predicate that reads one side to all of that side's rows, even if the other side has none."""
    if not is_fallible_or_volatile([predicate]):
        return predicate
    read = {column.table for column in predicate.find_all(exp.Column)}
    unread = [sql.is_not_null(marker) for marker in markers if marker.text("table") not in read]
    return sql.case(Plain.BOOLEAN, [(sql.all_of(unread), predicate)]) if unread else predicate


def join(context: Context, node: Join, left: SelectBuilder, right: SelectBuilder) -> SelectBuilder:
    def condition(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        return [] if node.condition is None else lower_filters(context, node.condition, both.read)

    return build_join(context, node.kind, left, right, condition)


def natural_join(
    context: Context, node: NaturalJoin | Compose, left: SelectBuilder, right: SelectBuilder, heading: Heading
) -> SelectBuilder:
    width = len(left.values)
    common = [(mine, width + theirs) for mine, theirs in common_columns(left.heading, right.heading)]

    def condition(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        return [compare(context, both.values[i], "=", both.values[j], filtering=True) for i, j in common]

    both = build_join(context, JoinKind.INNER, left, right, condition)
    dropped = {j for _, j in common} | ({i for i, _ in common} if isinstance(node, Compose) else set())
    return both.but(heading=heading, values=tuple(value for i, value in enumerate(both.values) if i not in dropped))


def interval_join(context: Context, node: IntervalJoin, left: SelectBuilder, right: SelectBuilder) -> SelectBuilder:
    def condition(mine: SelectBuilder, theirs: SelectBuilder, both: SelectBuilder) -> list[Expr]:
        ends = {"ls": mine.read(node.left_start), "le": mine.read(node.left_end)}
        ends |= {"rs": theirs.read(node.right_start), "re": theirs.read(node.right_end)}
        comparisons = [each.split() for each in ALLEN_RELATIONS[node.relation]]
        compared = {name for a, _, b in comparisons for name in (a, b)}
        present = [sql.is_not_null(value) for name, value in ends.items() if name not in compared]
        return [*present, *(compare(context, ends[a], sign, ends[b], filtering=True) for a, sign, b in comparisons)]

    return build_join(context, JoinKind.INNER, left, right, condition)


def lateral(
    context: Context, node: Lateral, left: SelectBuilder, lower_body: Callable[[], SelectBuilder]
) -> SelectBuilder:
    """`lower_body` lowers the function's body, which finds its arguments in the context."""
    assert node.function is not None
    parameters = node.function.parameters
    left = ensure_plain(context, left.unordered())
    given = lateral_arguments(context, node, left)
    left, (marker, number, *arguments) = extend(context, left, [sql.literal(1), row_number(), *given])
    # Subqueries inside one another may give a parameter the same name.
    around = context.outer_row, context.arguments
    context.outer_row = number
    context.arguments = around[1] | {p.key: _own_to_row(v, number) for p, v in zip(parameters, arguments, strict=True)}
    try:
        body = wrap(context, lower_body().unordered())
    finally:
        context.outer_row, context.arguments = around
    if body.correlated and body.source and sql.can_fail_within(body.source):
        # A body that only equates what it reads of the row, DuckDB runs on all of its own rows, and joins afterwards.
        body = wrap(context, body.but(where=(sql.is_not_null(marker),)))
    checks = tuple(map(sql.is_not_null, arguments)) if node.parts else ()
    both = pair_sides(context, left, body).but(correlated=left.correlated, where=checks)
    source = body.source
    if source and body.correlated:
        source = exp.Lateral(this=exp.Subquery(this=source.this), alias=source.args["alias"])
    if node.outer:
        return both.but(joins=(exp.Join(this=source, side="LEFT", on=sql.literal(True)),))
    return both.but(joins=(exp.Join(this=source, kind="CROSS"),))


def source_lateral(
    context: Context, node: Lateral, left: SelectBuilder, lower_body: Callable[[], SelectBuilder], may_fail: bool
) -> SelectBuilder:
    """`lateral`, for a source that evaluates the body for each row. It reads bare columns, so that indexes serve it."""
    assert node.function is not None
    left = prepare_side(context, left)
    arguments = lateral_arguments(context, node, left)
    if may_fail or is_fallible_or_volatile(arguments):
        left, arguments = extend(context, left, arguments, fence=True)
    around = context.arguments
    context.arguments = around | {p.key: v for p, v in zip(node.function.parameters, arguments, strict=True)}
    try:
        body = wrap(context, lower_body().unordered().but(correlated=True), fence=may_fail)
    finally:
        context.arguments = around
    assert body.source is not None
    checks = tuple(map(sql.is_not_null, arguments)) if node.parts else ()
    both = pair_sides(context, left, body).but(correlated=left.correlated, where=(*left.where, *checks))
    source = exp.Lateral(this=exp.Subquery(this=body.source.this), alias=body.source.args["alias"])
    join = (
        exp.Join(this=source, side="LEFT", on=sql.literal(True)) if node.outer else exp.Join(this=source, kind="CROSS")
    )
    return both.but(joins=(*left.joins, join))


def _own_to_row(argument: Expr, row: Expr) -> Expr:
    """DuckDB runs a body once for all equal arguments, though they may differ in their offsets or their months."""
    if not has_several_forms(argument):
        return argument
    return sql.case(type_of(argument), [(sql.is_not_null(row), argument)])


def lateral_arguments(context: Context, node: Lateral, left: SelectBuilder) -> list[Expr]:
    assert node.function is not None
    # A subquery takes whatever the row has.
    if not node.parts:
        return [left.lower(context, argument) for argument in node.arguments]
    return [
        _check_argument(context, node, parameter.name, parameter.type, left.lower(context, argument))
        for parameter, argument in zip(node.function.parameters, node.arguments, strict=True)
    ]


def correlate_with_outer_row(context: Context, builder: SelectBuilder) -> SelectBuilder:
    """The input of a random draw in a LATERAL's body. DuckDB runs a body once for each distinct thing that it reads."""
    assert context.outer_row is not None
    builder = ensure_plain(context, builder)
    return wrap(context, builder.but(where=(*builder.where, sql.is_not_null(context.outer_row))))


def project_outer_values(context: Context, node: Node, builder: SelectBuilder) -> SelectBuilder:
    """For a grouping in a LATERAL's body. SQL takes an aggregate of the outer row alone for the outer query's."""
    free = (each for each in postorder(node, clause_children) if isinstance(each, Argument) and each.value is None)
    builder, own = (
        ensure_plain(context, builder),
        {(OUTER_VALUE, *each.key): context.arguments[each.key] for each in free},
    )
    return wrap(context, builder.but(hidden={**builder.hidden, **own}))


def _check_argument(context: Context, node: Lateral, name: str, type_: Type, value: Expr) -> Expr:
    what = f"the argument '{name}' of LATERAL {'.'.join(node.parts)}"

    def check(bound: Expr) -> Expr:
        result = check_type(context, bound, type_, what)
        for kind in sorted(kinds_of(bound).intersection(UNORDERED)):
            result = fail_if(
                result, [], sql.is_not_null(narrow_to_kind(bound, kind)), f"{what} may not be of type {kind}"
            )
        return fail_if(result, [], sql.is_null(bound), f"{what} is NULL")

    return sql.let(value, check)
