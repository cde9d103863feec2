"""The ASOF join."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.operators.analytics import AsOfJoin
from relix.algebra.operators.window_frames import last_rows
from relix.algebra.relations import Join, JoinKind, SetKind
from relix.algebra.scalars import Literal
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.join_headings import asof_comparisons
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import count_of, unnamed_heading
from relix.lowering.relations.joins import join, pair_sides
from relix.lowering.relations.rolling import window_spec
from relix.lowering.relations.rows import add_filter, make_orderable
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars import nanoseconds, nested, numbers
from relix.lowering.scalars.comparison import (
    COMPARISONS,
    coerce_text_operand,
    coerce_to_kind_of,
    compare,
    kinds_of,
    make_comparable,
    shares_a_kind,
)
from relix.lowering.scalars.floats import may_compare_inexactly
from relix.lowering.scalars.guards import describe_value, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch, to_common_type
from relix.lowering.scalars.times.temporal import as_instant, exact_microseconds, microsecond_arithmetic, microseconds
from relix.lowering.select_builder import (
    OrderKey,
    SelectBuilder,
    ensure_plain,
    extend,
    is_null_literal,
    number_rows,
    window,
    wrap,
)
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Mixed, Plain

_MEASURABLE = (Plain.TIMESTAMP, Plain.DATE, Plain.DURATION)
_BEYOND_ANY_POSITION = 10**COUNT.whole - 1


def as_of_join(context: Context, node: AsOfJoin, left: SelectBuilder, right: SelectBuilder) -> SelectBuilder:
    *equalities, nearest = asof_comparisons(node, left.heading, right.heading)
    left = ensure_plain(context, left.unordered())
    right, position = number_rows(context, right)
    names = concat_headings(left.heading, right.heading)

    # Each side's columns under the names that the condition knows them by, with NULLs for the other side's.
    def pad_side(builder: SelectBuilder, on_left: bool) -> SelectBuilder:
        blanks = (sql.null(),) * len((right if on_left else left).values)
        return builder.but(
            heading=names, values=(*builder.values, *blanks) if on_left else (*blanks, *builder.values), hidden={}
        )

    mine, theirs = pad_side(left, True).read(nearest.left), pad_side(right, False).read(nearest.right)
    if _never_comparable(mine, theirs):
        # No row has a partner. A plain join fails at the first pair that it compares, and only if there is one.
        kind = JoinKind.INNER if node.inner else JoinKind.LEFT_OUTER
        return join(context, Join(node.left, node.right, kind, node.condition), left, right)
    left, (mine,), _ = make_orderable(context, left, [mine], (), "ASOF")
    right, (theirs,), _ = make_orderable(context, right, [theirs], (), "ASOF")
    position = right.order[0].value if position else None
    context.subject = node.condition
    mine, theirs = as_instant(mine), as_instant(theirs)
    if node.within is None:  # which measures the times themselves
        mine, theirs = nanoseconds.comparison_keys([mine, theirs])
    times = _coerce_times(context, mine, theirs)
    keys = [
        make_comparable(
            context,
            coerce_text_operand(
                context, pad_side(left, True).read(conjunct.left), pad_side(right, False).read(conjunct.right)
            ),
        )
        for conjunct in equalities
    ]
    if not context.local:
        pairs = [times, *keys]
        return _join_by_union(
            context, node, nearest.operator, [left, right], [[each[i] for each in pairs] for i in (0, 1)]
        )
    ranks = _break_ties(node, nearest.operator, times[0], times[1], position) if position else times

    left, (my_time, my_rank, *my_keys) = extend(context, left, [times[0], ranks[0], *(a for a, _ in keys)])
    right, (their_time, their_rank, *their_keys) = extend(
        context, right.unordered(), [times[1], ranks[1], *(b for _, b in keys)]
    )
    predicates = [sql.binary_predicate(exp.EQ, a, b) for a, b in zip(my_keys, their_keys, strict=True)]
    predicates.append(sql.binary_predicate(COMPARISONS[nearest.operator], my_rank, their_rank))
    clause = exp.Join(this=right.source, method="ASOF", side=None if node.inner else "LEFT", on=sql.all_of(predicates))
    if isinstance(node.within, Literal):
        near = _within(context, my_time, their_time, sql.literal(node.within.value))
        if node.inner:
            both, (near,) = extend(context, pair_sides(context, left, right).but(joins=(clause,)), [near])
            return both.but(where=(near,))
        right = right.but(values=tuple(sql.case(type_of(value), [(near, value)]) for value in right.values))
    return wrap(context, pair_sides(context, left, right).but(joins=(clause,)))


def _join_by_union(
    context: Context, node: AsOfJoin, operator: str, sides: list[SelectBuilder], matched: list[list[Expr]]
) -> SelectBuilder:
    """Standard SQL has no ASOF. Both sides are sorted together, and a left row takes the last right row before it.

    `matched` has each side's time, then its keys.
    """
    left, right = sides
    # A NULL literal is a column that nothing reads.
    blanks = [[v if is_null_literal(v) else sql.null(type_of(v)) for v in side.values] for side in sides]
    place = right.order[0].value if right.order else sql.literal(1)
    mine = left.but(values=(*left.values, *blanks[1], sql.null(type_of(place)), *matched[0]))
    right = right.unordered().but(values=(*blanks[0], *right.values, place, *matched[1]))
    count = len(matched[1])
    theirs = add_filter(
        context, right.but(heading=unnamed_heading(len(right.values))), lambda b: _all_not_null(b.values[-count:])
    )
    both = build_compound(context, SetKind.UNION_ALL, [mine, theirs], unnamed_heading(len(mine.values)))

    place, time, *keys = both.values[-count - 1 :]
    if any(map(is_null_literal, (time, *keys))):
        raise Declined("ASOF matches on a column that has no type")
    order = [
        OrderKey(time, operator in "≤<"),
        OrderKey(sql.is_null(place), operator in "<>"),
        OrderKey(place, node.ties_first),
    ]
    # The left rows that have no time are set apart, with no right row among them.
    partition = [*keys, sql.is_null(time)]
    # Each right row starts a run of its own, even among rows that tie.
    counted_so_far = window(count_of(place), partition, order, window_spec(last_rows(None)))
    both, (run, *partition) = extend(context, both, [counted_so_far, *partition])

    width = len(left.values)
    place, time = both.values[-count - 1 : len(both.values) - count + 1]

    def carry_forward(value: Expr) -> Expr:
        first = sql.call(Op.FIRST_VALUE, type_of(value), value)
        return value if is_null_literal(value) else window(first, [*partition, run], [OrderKey(sql.is_null(place))])

    found = [carry_forward(each) for each in (time, *both.values[width : -count - 1])]
    own = both.but(heading=left.heading, values=both.values[:width])
    both, (place, run, my_time, their_time, *values) = extend(context, own, [place, run, time, *found])
    predicates = [sql.is_null(place), *([sql.binary_predicate(exp.GT, run, sql.literal(0))] if node.inner else [])]
    if isinstance(node.within, Literal):
        near = _within(context, my_time, their_time, sql.literal(node.within.value))
        if node.inner:
            predicates.append(near)
        else:
            values = [v if is_null_literal(v) else sql.case(type_of(v), [(near, v)]) for v in values]
    heading = concat_headings(left.heading, sides[1].heading)
    return wrap(context, both.but(heading=heading, values=(*both.values, *values), where=tuple(predicates)))


def _all_not_null(values: Sequence[Expr]) -> list[Expr]:
    return [sql.is_not_null(each) for each in values]


def _never_comparable(mine: Expr, theirs: Expr) -> bool:
    """Text may yet parse as a value of the other side's kind."""
    a, b = kinds_of(mine), kinds_of(theirs)
    return (
        Plain.NULL not in (type_of(mine), type_of(theirs)) and not shares_a_kind(mine, theirs) and "string" not in a | b
    )


def _coerce_times(context: Context, mine: Expr, theirs: Expr) -> list[Expr]:
    """The two times in one type."""
    if Plain.NULL not in (type_of(mine), type_of(theirs)) and kinds_of(mine) != kinds_of(theirs):
        if not isinstance(type_of(theirs), Mixed) and (type_of(theirs) is not Plain.STRING or len(kinds_of(mine)) > 1):
            mine = coerce_to_kind_of(context, mine, theirs)
        elif not isinstance(type_of(mine), Mixed):
            theirs = coerce_to_kind_of(context, theirs, mine)
    if context.local and may_compare_inexactly([mine, theirs]):
        return make_comparable(context, [mine, theirs])
    values, type_ = to_common_type(context, [mine, theirs])
    return [convert(each, Plain.BOOLEAN) for each in values] if type_ is Plain.NULL else values


def _break_ties(node: AsOfJoin, operator: str, mine: Expr, theirs: Expr, position: Expr) -> list[Expr]:
    """(time, place) pairs, such that of the right rows at the nearest time the wanted one is the nearest pair."""
    backward = operator in "≥>"
    place = position if backward != node.ties_first else numbers.negate(position)
    beyond = _BEYOND_ANY_POSITION if operator in "≥<" else -_BEYOND_ANY_POSITION
    places = [sql.call(Op.CONVERT, COUNT, each) for each in (sql.literal(beyond), place)]

    def ranked(time: Expr, place: Expr) -> Expr:
        return nested.unless_null(time, lambda bound: nested.struct([("time", bound), ("place", place)]))

    return [ranked(mine, places[0]), ranked(theirs, places[1])]


def _within(context: Context, mine: Expr, theirs: Expr, limit: Expr) -> Expr:
    def near(a: Expr, b: Expr) -> Expr:
        a, b = as_instant(a), as_instant(b)
        if {type_of(a), type_of(b)} - {Plain.TIMESTAMP} == {Plain.TIMESTAMP_NS}:
            apart = numbers.arithmetic(context, exact_microseconds(context, a), "-", exact_microseconds(context, b))
            return compare(context, sql.call(Op.ABS, type_of(apart), apart), "≤", microseconds(limit))
        if type_of(a) not in _MEASURABLE or type_of(a) != type_of(b):
            return fail_unless_null([a, b], "WITHIN cannot measure ", *describe_value(a))
        distance = sql.call(
            Op.ABS, type_of(microseconds(a)), microsecond_arithmetic(exp.Sub, microseconds(a), microseconds(b))
        )
        return sql.binary_predicate(exp.LTE, distance, microseconds(limit))

    return convert(dispatch(context, [mine, theirs], near), Plain.BOOLEAN)
