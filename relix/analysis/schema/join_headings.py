"""Headings and checks for the operators with several inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from relix.algebra.heading import Column, Heading
from relix.algebra.node import postorder
from relix.algebra.operators.analytics import ALLEN_RELATIONS, AsOfJoin, IntervalJoin
from relix.algebra.relations import Binary, Compose, Divide, Join, JoinKind, NaturalJoin, Rel, SetKind, SetOperation
from relix.algebra.scalars import MIRRORED, Compare, Literal, Ref, Scalar, conjuncts
from relix.algebra.types import ANY, NUMBER, STRING, common_type_or_any
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_conditions import refuse_ambiguous_fields, refuse_ambiguous_names
from relix.analysis.schema.scalar_types import check_comparable, check_condition, type_of
from relix.errors import AnalysisError, a_or_an, did_you_mean


def join_heading(join: Binary, left: Heading, right: Heading) -> Heading:
    if isinstance(join, NaturalJoin | Compose | Divide):
        return _by_name_heading(join, left, right)
    both = concat_headings(left, right)
    match join:
        case Join(kind=kind, condition=condition):
            if kind in (JoinKind.RIGHT_OUTER, JoinKind.FULL_OUTER):
                _require_closed(kind.value, join, left, right)
            if condition is not None:
                check_condition(condition, both)
                _refuse_self_comparison(join, condition, left, right)
                if left.open or right.open:
                    # Only a run tells which names they share.
                    refuse_ambiguous_fields(condition, left, right)
            return left if kind.filters else both
        case AsOfJoin():
            check_condition(join.condition, both)
            _check_within(join, asof_comparisons(join, left, right)[-1], both)
        case IntervalJoin():
            _check_intervals(join, left, right)
    return both


def common_columns(left: Heading, right: Heading) -> list[tuple[int, int]]:
    """The positions, left and right, of each name that both headings have."""
    pairs = ((position, right.position(name)) for position, name in enumerate(left.names))
    return [(mine, theirs) for mine, theirs in pairs if theirs is not None]


def _require_closed(symbol: str, join: Rel, *sides: Heading) -> None:
    if any(side.open for side in sides):
        message = f"{symbol} needs fixed headings, but one side is schema-on-read"
        raise AnalysisError(
            message, join.span, "choose its columns first, with π or project, or give its source a schema"
        )


def _by_name_heading(join: NaturalJoin | Compose | Divide, left: Heading, right: Heading) -> Heading:
    symbol = "⋈" if isinstance(join, NaturalJoin) else "∘" if isinstance(join, Compose) else "÷"
    _require_closed(symbol, join, left, right)
    common = common_columns(left, right)
    mine, theirs = {i for i, _ in common}, {j for _, j in common}
    left_rest = tuple(column for i, column in enumerate(left.columns) if i not in mine)
    right_rest = tuple(column for j, column in enumerate(right.columns) if j not in theirs)
    if isinstance(join, Divide):
        if right_rest:
            name = right_rest[0].name
            raise AnalysisError(f"the left side of ÷ has no column '{name}'", join.span, did_you_mean(name, left.names))
    elif not common:
        sides = " and ".join(f"({', '.join(side.names)})" for side in (left, right))
        hint = "join on a condition with ⨝, or rename a column with ρ"
        raise AnalysisError(f"{symbol} needs a common column, but its sides have {sides}", join.span, hint)
    columns = (left.columns if isinstance(join, NaturalJoin) else left_rest) + right_rest
    if not columns:
        raise AnalysisError(f"{symbol} would leave no column", join.span)
    return Heading(columns)


def _refuse_self_comparison(join: Binary, condition: Scalar, left: Heading, right: Heading) -> None:
    for each in postorder(condition):
        match each:
            case Compare(Ref((name,)), operator, Ref((other,))) if name.lower() == other.lower():
                if all(side.open or side.position(name) is not None for side in (left, right)):
                    mine, theirs = _qualifier(join.left), _qualifier(join.right)
                    hint = f"write {mine or 'L'}.{name} {operator} {theirs or 'R'}.{name}"
                    hint += "" if mine and theirs and mine != theirs else ", naming the sides with ρ"
                    raise AnalysisError(f"this compares the left side's '{name}' with itself", each.span, hint)


def _qualifier(side: Rel) -> str | None:
    """The name, as written, that a join's side answers to."""
    while not hasattr(side, "parts") and not getattr(side, "name", None) and len(side.inputs) == 1:
        side = side.inputs[0]
    return ".".join(getattr(side, "parts", ())) or getattr(side, "name", None)


@dataclass(frozen=True)
class AsOfComparison:
    """One comparison of an ASOF condition, turned so that the left input's column is on the left."""

    left: Ref
    operator: str
    right: Ref


def asof_comparisons(join: AsOfJoin, left: Heading, right: Heading) -> list[AsOfComparison]:
    """The comparisons of an ASOF condition: the equalities, then the one inequality."""
    both = concat_headings(left, right)

    def on_left(ref: Ref) -> bool | None:
        position = resolve(ref, both).position
        if position is not None:
            return position < len(left.columns)
        qualifier = ".".join(ref.parts[:-1]).lower()
        if qualifier in both.open_origins:
            return qualifier in left.open_origins
        return None if left.open == right.open else left.open

    comparisons = []
    for conjunct in conjuncts(join.condition):
        match conjunct:
            case Compare(Ref() as a, operator, Ref() as b) if operator != "≠":
                sides = on_left(a), on_left(b)
                if sides[0] is None or sides[0] != sides[1]:
                    turned = sides[0] is False or sides[1] is True
                    comparisons.append(
                        AsOfComparison(b, MIRRORED[operator], a) if turned else AsOfComparison(a, operator, b)
                    )
                    continue
        refuse_ambiguous_names(conjunct, left, right)
        message = "each part of an ASOF condition must compare a left column with a right one, by = < ≤ > or ≥"
        raise AnalysisError(message, conjunct.span or join.span, "put other tests in a σ on the input")
    inequalities = sum(conjunct.operator != "=" for conjunct in comparisons)
    if inequalities != 1:
        raise AnalysisError(f"ASOF needs exactly one inequality, not {inequalities}", join.condition.span or join.span)
    return sorted(comparisons, key=lambda conjunct: conjunct.operator != "=")


def _check_within(join: AsOfJoin, nearest: AsOfComparison, both: Heading) -> None:
    if join.within is None:
        return
    span = join.within.span or join.span
    limit = join.within.value if isinstance(join.within, Literal) else None
    if not isinstance(limit, timedelta) or limit < timedelta(0):
        raise AnalysisError("WITHIN needs a DURATION literal that is not negative and has no months", span)
    for ref in (nearest.left, nearest.right):
        if (type_ := type_of(ref, both)) in (NUMBER, STRING):
            raise AnalysisError(f"WITHIN measures time, but '{ref.parts[-1]}' is {a_or_an(type_)}", span)


def _check_intervals(join: IntervalJoin, left: Heading, right: Heading) -> None:
    if join.relation not in ALLEN_RELATIONS:
        hint = did_you_mean(join.relation, ALLEN_RELATIONS)
        raise AnalysisError(f"unknown interval relation '{join.relation}'", join.span, hint)
    types = {"ls": type_of(join.left_start, left), "le": type_of(join.left_end, left)}
    types |= {"rs": type_of(join.right_start, right), "re": type_of(join.right_end, right)}
    for comparison in ALLEN_RELATIONS[join.relation]:
        a, operator, b = comparison.split()
        check_comparable(types[a], operator, types[b], join.span)


def set_heading(operation: SetOperation, sides: Sequence[Heading]) -> Heading:
    first = sides[0]
    if operation.kind is SetKind.OUTER_UNION:
        return by_name_union(sides)
    if first.open:
        # Documents are combined by field name. Only ∩ and − cannot gain a field from the right.
        if operation.kind in (SetKind.INTERSECT, SetKind.DIFFERENCE):
            return first
        merged = by_name_union(sides).columns
        origin = next(iter(first.open_origins)) if len(first.open_origins) == 1 else None
        gained = (Column(c.name, ANY, (origin, c.name.lower()) if origin else None) for c in merged[len(first.names) :])
        return first.with_columns([*merged[: len(first.names)], *gained])
    columns = list(first.columns)
    symbol = operation.kind.value
    for side, operand in zip(sides[1:], operation.operands[1:], strict=True):
        if side.open:
            columns = [Column(column.name, ANY, column.origin) for column in columns]
            continue
        if len(side.columns) != len(columns):
            message = f"the sides of {symbol} have {len(columns)} and {len(side.columns)} columns"
            raise AnalysisError(message, operand.span or operation.span)
        for position, (mine, theirs) in enumerate(zip(columns, side.columns, strict=True)):
            if mine.type != theirs.type and ANY not in (mine.type, theirs.type):
                message = (
                    f"{symbol} pairs '{mine.name}', {a_or_an(mine.type)}, with '{theirs.name}', {a_or_an(theirs.type)}"
                )
                raise AnalysisError(message, operand.span or operation.span, "columns pair by position")
            columns[position] = Column(mine.name, common_type_or_any([mine.type, theirs.type]), mine.origin)
    return Heading(tuple(columns))


def by_name_union(sides: Sequence[Heading]) -> Heading:
    result = sides[0]
    for side in sides[1:]:
        columns = list(result.columns)
        for column in side.columns:
            if (position := result.position(column.name)) is None:
                columns.append(Column(column.name, ANY, column.origin) if result.open else column)
            else:
                mine = columns[position]
                columns[position] = Column(mine.name, common_type_or_any([mine.type, column.type]), mine.origin)
        if side.open:
            columns = [Column(column.name, ANY, column.origin) for column in columns]
        result = Heading(tuple(columns), result.open or side.open, result.open_origins | side.open_origins)
    return result
