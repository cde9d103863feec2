"""Rules for ∅, which is written `σ 1 = 0 (R)`: it has the heading of R, and nothing of R is read."""

from __future__ import annotations

from relix.algebra.operators.analytics import AsOfJoin, IntervalJoin
from relix.algebra.operators.subqueries import LateralQuery
from relix.algebra.relations import (
    Aggregate,
    Compose,
    Distinct,
    Divide,
    ForAll,
    Join,
    JoinKind,
    Lateral,
    Limit,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Select,
    SetKind,
    SetOperation,
    Sort,
    Unnest,
)
from relix.algebra.scalars import NEVER
from relix.rewrite.constants import truth_of
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import is_empty, reads_unbounded


def empty(like: Rel) -> Rel:
    return Select(like, NEVER)


@rule("EMPTY-001", "found that a σ keeps no row", Select)
def false_selection(select: Select, context: RewriteContext) -> Rel | None:
    """σ false (R) = ∅"""
    return empty(select.input) if select.where is not NEVER and truth_of(select.where) is False else None


@rule("EMPTY-002", "found that an operator over ∅ gives no row", Rel)
def over_empty(relation: Rel, context: RewriteContext) -> Rel | None:
    """π l (∅) = ∅, R ⨝ ∅ = ∅, and so on"""
    empties = [is_empty(each) for each in relation.inputs]
    if not any(empties) or is_empty(relation) or not _gives_nothing(relation, empties):
        return None
    # One σ 1 = 0 says it all, unless an inner one is what ends a generator.
    inputs = [
        each.input if is_empty(each) and isinstance(each, Select) and not reads_unbounded(each) else each
        for each in relation.inputs
    ]
    return empty(inputs[0] if isinstance(relation, Select) else relation.with_inputs(inputs))


def _gives_nothing(relation: Rel, empties: list[bool]) -> bool:
    match relation:
        case Select() | Project() | Rename() | Sort() | Distinct() | Limit() | Unnest() | Lateral() | LateralQuery():
            return True
        case Aggregate(keys=keys) | ForAll(keys=keys):
            return bool(keys)
        case Join(kind=JoinKind.PRODUCT | JoinKind.INNER | JoinKind.SEMI) | SetOperation(SetKind.INTERSECT):
            return True
        case NaturalJoin() | Compose() | IntervalJoin():
            return True
        case Join(kind=JoinKind.RIGHT_OUTER):
            return empties[1]
        case Join(kind=JoinKind.ANTI | JoinKind.LEFT_OUTER) | SetOperation(SetKind.DIFFERENCE) | Divide() | AsOfJoin():
            return empties[0]
        case Join(kind=JoinKind.FULL_OUTER) | SetOperation():
            return all(empties)
    return False


@rule("EMPTY-003", "dropped ∅ from ⊎", SetOperation)
def append_nothing(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """R ⊎ ∅ = R. The first operand stays, as it names the columns."""
    first, *rest = operation.operands
    if operation.kind is not SetKind.UNION_ALL or not any(map(is_empty, rest)):
        return None
    rest = [each for each in rest if not is_empty(each)]
    return operation.replace(operands=(first, *rest)) if rest else first
