"""Filter pushdown: one rule for each operator that σ may move below."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from relix.algebra.operators.analytics import Downsample, Sessionize, Top
from relix.algebra.operators.in_engine import Optimize
from relix.algebra.relations import (
    Aggregate,
    Distinct,
    Join,
    JoinKind,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    SetKind,
    SetOperation,
    Sort,
    Unary,
    Unnest,
)
from relix.algebra.types import ANY, may_have_several_forms
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.rewrite.column_references import column_of, copied_columns


@dataclass(frozen=True)
class PushdownRule:
    """A pushdown rule. `routes` maps the operator's columns to each input's; a predicate goes to every input that has
    all its columns.
    """

    code: str
    description: str
    routes: list[dict[int, int]]
    # Whether every value that the predicate would meet below also reaches it above. Only then may one that can fail
    # pass.
    hides_no_row: bool = False
    equalities_only: bool = False


def _identity_route(relation: Rel, but: Iterable[int | None] = ()) -> dict[int, int]:
    return {position: position for position in set(range(len(heading_of(relation).columns))).difference(but)}


def _with_several_forms(relation: Rel) -> list[int]:
    """The columns in which a predicate can tell equal values apart, and so must not meet one in another's place."""
    return [
        position for position, column in enumerate(heading_of(relation).columns) if may_have_several_forms(column.type)
    ]


def _below_projection(project: Project) -> PushdownRule:
    route = {position: source for position, source in enumerate(copied_columns(project)) if source is not None}
    return PushdownRule("SEL-003", "moved σ below π", [route], hides_no_row=True)


def _below_rename(rename: Rename) -> PushdownRule:
    return PushdownRule("SEL-004", "moved σ below ρ", [_identity_route(rename)], hides_no_row=True)


def _below_grouping(aggregate: Aggregate) -> PushdownRule:
    source = heading_of(aggregate.input)
    keys = [column_of(key.value, source) for key in aggregate.keys]
    merged = _with_several_forms(aggregate.input)
    route = {position: key for position, key in enumerate(keys) if key is not None and key not in merged}
    return PushdownRule("SEL-007", "moved σ on the keys below γ", [route], hides_no_row=True)


def _below_distinct_or_sort(relation: Unary) -> PushdownRule:
    description = f"moved σ below {'τ' if isinstance(relation, Sort) else 'δ'}"
    merged = [] if isinstance(relation, Sort) else _with_several_forms(relation)
    return PushdownRule("SEL-008", description, [_identity_route(relation, but=merged)], hides_no_row=True)


def _into_operands(operation: SetOperation) -> PushdownRule | None:
    kind, columns = operation.kind, heading_of(operation).columns
    if kind is SetKind.OUTER_UNION:
        return None
    sides = [heading_of(operand).columns for operand in operation.operands]
    retyped = [i for i, column in enumerate(columns) if any(side[i].type != column.type for side in sides)]
    code = "SEL-006" if kind is SetKind.UNION_ALL else "SEL-009"
    merged = [] if kind is SetKind.UNION_ALL else _with_several_forms(operation)
    routes = [_identity_route(operation, but=retyped + merged)] * len(sides)
    return PushdownRule(
        code, f"moved σ into each side of {kind.value}", routes, kind in (SetKind.UNION, SetKind.UNION_ALL)
    )


def side_routes(join: Join, left: bool, right: bool) -> list[dict[int, int]]:
    """The routes from a product's heading into the chosen sides."""
    width = len(heading_of(join.left).columns)
    shifted = {width + position: position for position in range(len(heading_of(join.right).columns))}
    return [_identity_route(join.left) if left else {}, shifted if right else {}]


def unpadded_sides(kind: JoinKind) -> tuple[bool, bool]:
    """Whether the (left, right) input's columns come out of the join, and never as padding."""
    left = kind not in (JoinKind.RIGHT_OUTER, JoinKind.FULL_OUTER)
    return left, kind in (JoinKind.PRODUCT, JoinKind.INNER, JoinKind.RIGHT_OUTER)


def _into_join(join: Join) -> PushdownRule:
    return PushdownRule(
        "SEL-005", f"moved σ into an input of {join.kind.value}", side_routes(join, *unpadded_sides(join.kind))
    )


def _into_natural_join(join: NaturalJoin) -> PushdownRule:
    """A common column is the left one. The right one has the same value only if it has the same, known type."""
    left, right = heading_of(join.left), heading_of(join.right)
    common = common_columns(left, right)
    merged = {theirs for _, theirs in common}
    rest = (position for position in range(len(right.columns)) if position not in merged)
    route = dict(enumerate(rest, len(left.columns)))
    alike = ((i, j) for i, j in common if left.columns[i].type == right.columns[j].type != ANY)
    route |= {i: j for i, j in alike if not may_have_several_forms(left.columns[i].type)}
    return PushdownRule("SEL-005", "moved σ into an input of ⋈", [_identity_route(join.left), route])


def _below_unnest(unnest: Unnest) -> PushdownRule:
    route = _identity_route(unnest.input, but=[heading_of(unnest.input).position(unnest.column)])
    return PushdownRule("NEST-002", "moved σ below μ", [route])


_PARTITION_CODES: dict[type[Rel], str] = {
    Top: "TOPK-001",
    Sessionize: "SESSION-001",
    Downsample: "DOWNSAMPLE-001",
    Optimize: "OPTIMIZE-001",
}


def _below_partitions(relation: Rel) -> PushdownRule:
    """`σ k = c` on a PER key keeps or drops whole groups."""
    result, source = heading_of(relation), heading_of(relation.inputs[0])
    places = ((result.position(key), source.position(key)) for key in relation.partition_keys or ())
    route = {above: below for above, below in places if above is not None and below is not None}
    code, word = _PARTITION_CODES.get(type(relation), "WINDOW-001"), type(relation).__name__.upper()
    return PushdownRule(code, f"moved σ on a PER key below {word}", [route], equalities_only=True)


_RULES: dict[type[Rel], Callable[[Any], PushdownRule | None]] = {
    Project: _below_projection,
    Rename: _below_rename,
    Aggregate: _below_grouping,
    Distinct: _below_distinct_or_sort,
    Sort: _below_distinct_or_sort,
    SetOperation: _into_operands,
    Join: _into_join,
    NaturalJoin: _into_natural_join,
    Unnest: _below_unnest,
}


def pushdown_rule_for(relation: Rel) -> PushdownRule | None:
    law = _RULES.get(type(relation)) if relation.partition_keys is None else _below_partitions
    # A document's fields have no positions, and their names can change with the row.
    if law is None or any(heading_of(each).open for each in relation.inputs):
        return None
    return law(relation)
