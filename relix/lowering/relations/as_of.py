"""The ASOF join."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.analytics import AsOfJoin
from relix.algebra.scalars import Literal
from relix.analysis.join_headings import asof_terms
from relix.analysis.naming import side_by_side
from relix.lowering.block import Block, extend, numbered, plain, wrap
from relix.lowering.context import Context
from relix.lowering.relations.joins import pair
from relix.lowering.relations.rows import orderable
from relix.lowering.scalars import nested, numbers
from relix.lowering.scalars.comparison import COMPARISONS, alike, in_kind_of, kinds_of, spelled_to_meet
from relix.lowering.scalars.guards import described, refused
from relix.lowering.scalars.mixed import common, convert, dispatch
from relix.lowering.scalars.temporal import counted, microseconds
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Mixed, Plain

_MEASURABLE = (Plain.TIMESTAMP, Plain.DATE, Plain.DURATION)
_BEYOND_ANY_POSITION = 10**COUNT.whole - 1


def as_of_join(context: Context, node: AsOfJoin, left: Block, right: Block) -> Block:
    *equalities, nearest = asof_terms(node, left.heading, right.heading)
    left = plain(context, left.unordered())
    right, position = numbered(context, right)
    names = side_by_side(left.heading, right.heading)

    # Each side's columns under the names that the condition knows them by, with NULLs for the other side's.
    def seen(block: Block, on_left: bool) -> Block:
        blanks = (sql.null(),) * len((right if on_left else left).values)
        return block.but(
            heading=names, values=(*block.values, *blanks) if on_left else (*blanks, *block.values), hidden={}
        )

    left, (mine,), _ = orderable(context, left, [seen(left, True).read(nearest.left)], (), "ASOF")
    right, (theirs,), _ = orderable(context, right, [seen(right, False).read(nearest.right)], (), "ASOF")
    position = right.order[0].value if position else None
    context.subject = node.condition
    times = _comparable(context, mine, theirs)
    keys = [
        alike(context, spelled_to_meet(seen(left, True).read(term.left), seen(right, False).read(term.right)))
        for term in equalities
    ]
    ranks = _with_ties_settled(node, nearest.operator, times[0], times[1], position) if position else times

    left, (my_time, my_rank, *my_keys) = extend(context, left, [times[0], ranks[0], *(a for a, _ in keys)])
    right, (their_time, their_rank, *their_keys) = extend(
        context, right.unordered(), [times[1], ranks[1], *(b for _, b in keys)]
    )
    tests = [sql.test(exp.EQ, a, b) for a, b in zip(my_keys, their_keys, strict=True)]
    tests.append(sql.test(COMPARISONS[nearest.operator], my_rank, their_rank))
    clause = exp.Join(this=right.source, method="ASOF", side=None if node.inner else "LEFT", on=sql.all_of(tests))
    if isinstance(node.within, Literal):
        near = _within(context, my_time, their_time, sql.literal(node.within.value))
        if node.inner:
            both, (near,) = extend(context, pair(context, left, right).but(joins=(clause,)), [near])
            return both.but(where=(near,))
        right = right.but(values=tuple(sql.case(type_of(value), [(near, value)]) for value in right.values))
    return wrap(context, pair(context, left, right).but(joins=(clause,)))


def _comparable(context: Context, mine: Expr, theirs: Expr) -> list[Expr]:
    """The two times in one type."""
    if Plain.NULL not in (type_of(mine), type_of(theirs)) and kinds_of(mine) != kinds_of(theirs):
        if not isinstance(type_of(theirs), Mixed) and (type_of(theirs) is not Plain.STRING or len(kinds_of(mine)) > 1):
            mine = in_kind_of(context, mine, theirs)
        elif not isinstance(type_of(mine), Mixed):
            theirs = in_kind_of(context, theirs, mine)
    values, type_ = common(context, [mine, theirs])
    return [convert(each, Plain.BOOLEAN) for each in values] if type_ is Plain.NULL else values


def _with_ties_settled(node: AsOfJoin, operator: str, mine: Expr, theirs: Expr, position: Expr) -> list[Expr]:
    """(time, place) pairs, such that of the right rows at the nearest time the wanted one is the nearest pair."""
    backward = operator in "≥>"
    place = position if backward != node.ties_first else numbers.negate(position)
    beyond = _BEYOND_ANY_POSITION if operator in "≥<" else -_BEYOND_ANY_POSITION
    places = [sql.call("convert", COUNT, each) for each in (sql.literal(beyond), place)]

    def ranked(time: Expr, place: Expr) -> Expr:
        return nested.unless_null(time, lambda bound: nested.struct([("time", bound), ("place", place)]))

    return [ranked(mine, places[0]), ranked(theirs, places[1])]


def _within(context: Context, mine: Expr, theirs: Expr, limit: Expr) -> Expr:
    def near(a: Expr, b: Expr) -> Expr:
        if type_of(a) not in _MEASURABLE or type_of(a) != type_of(b):
            return refused([a, b], "WITHIN cannot measure ", *described(a))
        distance = sql.call("abs", type_of(microseconds(a)), counted(exp.Sub, microseconds(a), microseconds(b)))
        return sql.test(exp.LTE, distance, microseconds(limit))

    return convert(dispatch(context, [mine, theirs], near), Plain.BOOLEAN)
