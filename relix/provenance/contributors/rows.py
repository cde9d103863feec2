"""The rules for operators that treat each row, or each group of rows, by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

from relix.algebra import relations as r
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Item, Project, Rel, SetKind
from relix.algebra.scalars import Arithmetic, Compare, Literal, Ref, Scalar, conjunction, conjuncts
from relix.algebra.types import ANY
from relix.analysis.schema.analytic_headings import bucket_seconds
from relix.analysis.schema.grouping_keys import expand_grouping_sets
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError
from relix.planning.plan.calls import built_in
from relix.provenance.columns import columns_read, fresh_names, made_columns, named, split_ref, with_bare_names
from relix.provenance.contributors.steps import (
    Step,
    Walker,
    join_back,
    pass_down,
    pass_or_join_back,
    same_in,
    without_known,
)
from relix.provenance.contributors.subqueries import through_subqueries
from relix.provenance.facts import identifying_columns
from relix.provenance.selection import Key, Match, Selection, any_of, equal_keys

_ZERO, _ONE = Literal(Decimal(0)), Literal(Decimal(1))


def same_rows(walker: Walker, operator: Rel, wanted: Selection) -> Iterator[Step]:
    """A view, a call, ρ, τ, δ and SHUFFLE."""
    yield pass_or_join_back(walker, operator, wanted, ())


def select(walker: Walker, operator: r.Select, wanted: Selection) -> Iterator[Step]:
    heading = heading_of(operator)
    if not subqueries_in(operator):
        yield operator.input, wanted.after(*conjuncts(with_bare_names(operator.where, heading)))
        return
    yield join_back(walker, operator, wanted, 0, columns_read([operator.where], heading))
    yield from through_subqueries(walker, [operator.where], wanted.of(operator))


def project(walker: Walker, operator: Project, wanted: Selection) -> Iterator[Step]:
    step = pass_down(walker, operator, wanted)
    if step is None:
        heading = heading_of(operator)
        items = [
            operator.items[heading.position(ref.parts[0]) or 0] for ref in columns_read(wanted.conditions, heading)
        ]
        read = columns_read((item.value for item in items), heading_of(operator.input))
        copies = fresh_names("input", len(read), heading)
        wider = operator.replace(items=(*operator.items, *map(Item, read, copies)))
        step = operator.input, same_in(read, wanted.of(wider), named(copies))
    yield step
    yield from through_subqueries(walker, [item.value for item in operator.items], step[1].of(operator.input))


def expand(walker: Walker, operator: r.Unnest | a.Unpivot | e.Solve, wanted: Selection) -> Iterator[Step]:
    """An operator that consumes some columns of a row. Copies of them are carried past it, to tell the row by."""
    if isinstance(operator, e.Solve) and operator.per:
        yield from whole_groups(operator, wanted, operator.per)
        return
    if isinstance(operator, a.Unpivot) and not operator.columns:
        if heading_of(operator.input).open:
            problem = "contributors cannot go through UNPIVOT (*) of schema-on-read rows"
            raise AnalysisError(problem, operator.span, "choose their columns with π")
        operator = operator.replace(columns=heading_of(operator.input).names)
    if not isinstance(operator, r.Unnest) and (step := pass_down(walker, operator, wanted)):
        yield step
        return
    source, heading = heading_of(operator.input), heading_of(operator)
    consumed = [operator.column] if isinstance(operator, r.Unnest) else made_columns(operator)
    consumed = list(operator.columns if isinstance(operator, a.Unpivot) else dict.fromkeys(consumed))
    made = {name.lower() for name in made_columns(operator)}
    others = [ref for ref in columns_read(wanted.conditions, heading) if split_ref(ref, heading)[0].lower() not in made]
    copies = fresh_names("input", len(consumed), source, heading)
    kept = [*others, *named(consumed)] if source.open else named(source.names)
    wider = Project(operator.input, (*map(Item, kept), *map(Item, named(consumed), copies)))
    _, found = join_back(walker, operator.replace(input=wider), without_known(wanted), 0, named(copies))
    yield from project(walker, wider, without_known(found))


def whole_groups(operator: r.Unary, wanted: Selection, per: Sequence[str]) -> Iterator[Step]:
    yield operator.input, same_in(named(per), wanted.of(operator), named(per))


def aggregate(walker: Walker, operator: r.Aggregate | r.ForAll | a.Pivot, wanted: Selection) -> Iterator[Step]:
    heading = heading_of(operator)
    keys = named(heading.names[: len(operator.keys)] if isinstance(operator, r.Aggregate) else heading.names)
    yield pass_or_join_back(walker, operator, wanted, keys)


def grouping_sets(walker: Walker, operator: GroupingSets, wanted: Selection) -> Iterator[Step]:
    """GROUPING tells a key that is NULL from one that the row's set leaves out, and that any value matches."""
    source, heading = heading_of(operator.input), heading_of(operator)
    keys = [each.value for each in expand_grouping_sets(operator.keys, source).columns]
    flags = fresh_names("left_out", len(keys), heading)
    added = (r.AggregateItem("GROUPING", (key,), flag) for key, flag in zip(keys, flags, strict=True))
    partners = wanted.of(operator.replace(aggregates=(*operator.aggregates, *added)))
    equal = equal_keys([with_bare_names(key, source) for key in keys])
    condition = conjunction([any_of([Compare(Key(at), "=", _ONE), test]) for at, test in enumerate(equal, len(keys))])
    values = named((*heading.names[: len(keys)], *flags))
    yield operator.input, Selection(matches=(Match(condition, partners, tuple(values)),))


def downsample(walker: Walker, operator: a.Downsample, wanted: Selection) -> Iterator[Step]:
    time: Scalar = Ref((operator.column,))
    if type_of(time, heading_of(operator.input)) is ANY:
        time = built_in("to_timestamp", time)
    start, width = Ref(("bucket",)), Literal(timedelta(seconds=bucket_seconds(operator)))
    keys = named(operator.per)
    within = [Compare(time, "≥", Key(len(keys))), Compare(time, "<", Key(len(keys) + 1))]
    values = (*keys, start, Arithmetic(start, "+", width))
    match = Match(conjunction([*equal_keys(keys), *within]), wanted.of(operator), values)
    yield operator.input, Selection(matches=(match,))


def set_operation(walker: Walker, operator: r.SetOperation, wanted: Selection) -> Iterator[Step]:
    is_union = operator.kind in (SetKind.UNION, SetKind.UNION_ALL, SetKind.OUTER_UNION)
    # The rows that are known may come from another operand.
    wanted = wanted if operator.kind is SetKind.DIFFERENCE else without_known(wanted)
    for index in range(1 if operator.kind is SetKind.DIFFERENCE else len(operator.operands)):
        if is_union:
            operand, found = pass_or_join_back(walker, operator, wanted, (), index)
        else:
            # A document may have fields that no row of the result has.
            fields = [operator, operator.operands[index]] if heading_of(operator).open else [operator]
            key = [ref for each in fields for ref in identifying_columns(each, walker.reader)]
            operand, found = join_back(walker, operator, wanted, index, key)
        yield operand, without_known(found)


def why(walker: Walker, operator: e.Why, wanted: Selection) -> Iterator[Step]:
    yield pass_down(walker, operator, wanted) or join_back(
        walker, operator, wanted, 0, identifying_columns(operator.input, walker.reader)
    )


def roll(walker: Walker, operator: e.Roll, wanted: Selection) -> Iterator[Step]:
    """In the end every row with a weight is drawn."""
    weights = [Compare(operator.weight, ">", _ZERO)] if operator.weight else []
    yield operator.input, wanted.after(*(with_bare_names(each, heading_of(operator)) for each in weights))
