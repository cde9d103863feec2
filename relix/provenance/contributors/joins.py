"""The rules for joins and ÷."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from relix.algebra import relations as r
from relix.algebra.operators import analytics as a
from relix.algebra.operators.diffs import Diff
from relix.algebra.relations import Join, JoinKind
from relix.algebra.scalars import ALWAYS, Compare, Literal, Ref
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.provenance.columns import columns_read, named, split_ref, value_below
from relix.provenance.contributors.steps import Step, Walker, join_back, pass_down, same_in, without_known
from relix.provenance.facts import identifying_columns
from relix.provenance.selection import Match, Selection, if_any, match_on

# For the (left, right) input: the join that has just the result rows with a row of that input in them.
_WITHOUT_PADDING = {
    JoinKind.LEFT_OUTER: (JoinKind.LEFT_OUTER, JoinKind.INNER),
    JoinKind.RIGHT_OUTER: (JoinKind.INNER, JoinKind.RIGHT_OUTER),
    JoinKind.FULL_OUTER: (JoinKind.LEFT_OUTER, JoinKind.RIGHT_OUTER),
    JoinKind.SEMI: (JoinKind.SEMI, JoinKind.INNER),
}


def join(walker: Walker, operator: Join, wanted: Selection) -> Iterator[Step]:
    kinds = _WITHOUT_PADDING.get(operator.kind, (operator.kind,) * 2)
    for index, kind in enumerate(kinds[: 1 if kinds[1].filters else 2]):
        variant, own = (
            (operator, wanted) if kind is operator.kind else (operator.replace(kind=kind), without_known(wanted))
        )
        keeps_all = kind is (JoinKind.RIGHT_OUTER if index else JoinKind.LEFT_OUTER)
        step = pass_down(walker, variant, own, index) if keeps_all else None
        yield step or join_back(walker, variant, own, index, _compared(walker, variant))
    if operator.kind is JoinKind.UNIVERSAL_SEMI:
        yield operator.right, if_any(wanted.of(operator))


def _compared(walker: Walker, operator: Join) -> list[Ref]:
    """The columns of the result that the condition reads."""
    pairs = operator.replace(kind=JoinKind.INNER) if operator.kind.filters else operator
    read = columns_read([operator.condition] if operator.condition else [], heading_of(pairs))
    if not operator.kind.filters:
        return read
    return [value for ref in read if isinstance(value := value_below(pairs, ref, 0, walker.reader), Ref)]


def natural_join(walker: Walker, operator: r.NaturalJoin | r.Compose, wanted: Selection) -> Iterator[Step]:
    left, right = map(heading_of, operator.inputs)
    common = common_columns(left, right)
    keys = named(left.names[i] for i, _ in common)
    whole = r.NaturalJoin(operator.left, operator.right)
    wanted = without_known(wanted) if isinstance(operator, r.Compose) else wanted
    for index in (0, 1):
        yield join_back(walker, whole, wanted, index, keys)


def as_of_join(walker: Walker, operator: a.AsOfJoin, wanted: Selection) -> Iterator[Step]:
    heading = heading_of(operator)
    compared = columns_read([operator.condition], heading)
    step = None if operator.inner else pass_down(walker, operator, wanted)
    yield step or join_back(walker, operator, wanted, 0, compared)
    # Of equally near rows only one is taken, so any column may tell which.
    every = identifying_columns(operator, walker.reader)
    yield join_back(walker, operator.replace(inner=True), without_known(wanted), 1, [*compared, *every])


def interval_join(walker: Walker, operator: a.IntervalJoin, wanted: Selection) -> Iterator[Step]:
    heading, (left, right) = heading_of(operator), map(heading_of, operator.inputs)
    ends = columns_read([operator.left_start, operator.left_end], left)
    for ref in columns_read([operator.right_start, operator.right_end], right):
        position = None if heading.open else right.position(split_ref(ref, right)[0])
        name = split_ref(ref, right)[0]
        ends += [ref, Ref((f"{name}_r",))] if position is None else named([heading.names[len(left.columns) + position]])
    for index in (0, 1):
        yield join_back(walker, operator, wanted, index, ends)


def diff(walker: Walker, operator: Diff, wanted: Selection) -> Iterator[Step]:
    keys = named(operator.keys)
    for side in operator.inputs:
        yield side, same_in(keys, wanted.of(operator), keys)


def divide(walker: Walker, operator: r.Divide, wanted: Selection) -> Iterator[Step]:
    keys, divisor = named(heading_of(operator).names), named(heading_of(operator.right).names)
    groups = same_in(keys, wanted.of(operator), keys)
    yield operator.left, groups.matching(match_on(divisor, operator.right, divisor))
    # With no divisor a value qualifies by being there, so all its rows count.
    count = r.Aggregate(operator.right, (), (r.AggregateItem("COUNT", (), "n"),))
    yield operator.left, groups.matching(Match(ALWAYS, r.Select(count, Compare(Ref(("n",)), "=", Literal(Decimal(0))))))
    yield operator.right, if_any(wanted.of(operator))
