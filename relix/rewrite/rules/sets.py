"""Rules for the set operations and for ×."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.relations import (
    Join,
    JoinKind,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    SetKind,
    SetOperation,
    Truth,
    scalars_of,
)
from relix.algebra.scalars import And, IsNull, Not, Or, Scalar
from relix.algebra.symbols import ConnectionTable, FileTable, InMemoryTable
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail, is_repeatable, reads
from relix.rewrite.column_references import columns_read, refs_of, target_of
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import as_set, conservative_heading, may_fail, reads_unbounded
from relix.rewrite.rules.empty_relations import empty

UNION, INTERSECT, DIFFERENCE = SetKind.UNION, SetKind.INTERSECT, SetKind.DIFFERENCE
SYMMETRIC_DIFFERENCE = SetKind.SYMMETRIC_DIFFERENCE


def _dropped_by(predicate: Scalar) -> Scalar:
    """The rows that σ drops: those where the predicate is false or UNKNOWN."""
    return Or((Not(predicate), IsNull(predicate)))


def _is_plain_filter(relation: Rel) -> bool:
    """Whether this is a σ whose predicate can stand under ∨ or ¬, where conjuncts guard less and stop no generator."""
    return (
        isinstance(relation, Select)
        and is_repeatable(relation)
        and not reads_unbounded(relation)
        and not can_fail(relation.where, conservative_heading(relation))
    )


@rule("SET-001", "simplified a set operation of a relation with itself", SetOperation)
def with_itself(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """R ∪ R = R ∩ R = δ R, and R − R = R ∆ R = ∅"""
    if operation.kind in (SetKind.UNION_ALL, SetKind.OUTER_UNION):
        return None
    distinct = tuple(dict.fromkeys(operation.operands))
    if len(distinct) == len(operation.operands) or not is_repeatable(operation):
        return None
    if operation.kind in (DIFFERENCE, SYMMETRIC_DIFFERENCE):
        return empty(distinct[0])
    return operation.replace(operands=distinct) if len(distinct) > 1 else as_set(distinct[0])


@rule("SET-002", "simplified a set operation of a relation with some of its rows", SetOperation)
def with_subset(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """With S = σ p R: S ∪ R = δ R, S ∩ R = δ S, S − R = ∅, and R − S = S ∆ R = δ σ not(p) R"""
    kind, (left, right, *more) = operation.kind, operation.operands
    for some, whole in ((left, right), (right, left)):
        if not more and isinstance(some, Select) and some.input == whole and _is_plain_filter(some):
            if kind in (UNION, INTERSECT):
                return as_set(whole if kind is UNION else some)
            if kind is DIFFERENCE and some is left:
                return empty(whole)
            if kind in (DIFFERENCE, SYMMETRIC_DIFFERENCE):
                return as_set(Select(whole, _dropped_by(some.where)))
    return None


@rule("SEL-010", "made one σ of a set operation between two", SetOperation)
def combine_selections(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """σ p R ∪ σ q R = δ σ p ∨ q (R); likewise ∩ with p ∧ q, and − with p ∧ not(q)"""
    sides = [each for each in operation.operands if isinstance(each, Select)]
    if operation.kind not in (UNION, INTERSECT, DIFFERENCE) or len(sides) < len(operation.operands):
        return None
    if any(each.input != sides[0].input for each in sides) or not all(map(_is_plain_filter, sides)):
        return None
    predicates = tuple(each.where for each in sides)
    if operation.kind is DIFFERENCE:
        predicates = (predicates[0], _dropped_by(predicates[1]))
    return as_set(Select(sides[0].input, Or(predicates) if operation.kind is UNION else And(predicates)))


@rule("SET-003", "moved the same ρ above a set operation", SetOperation)
def rename_above(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """ρ A ∪ ρ B = ρ (A ∪ B); likewise ∩ − ∆ ⊎"""
    sides = [each for each in operation.operands if isinstance(each, Rename) and not heading_of(each).open]
    if operation.kind is SetKind.OUTER_UNION or len(sides) < len(operation.operands):
        return None
    if len({(each.name, each.columns, each.pairs) for each in sides}) > 1:
        return None
    return sides[0].replace(input=operation.replace(operands=tuple(each.input for each in sides)))


@rule("SET-004", "moved the same π above ∪", SetOperation)
def project_above(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """π l A ∪ π l B = δ π l (A ∪ B)"""
    sides = [each for each in operation.operands if isinstance(each, Project) and each not in context.shared]
    if operation.kind is not UNION or len(sides) < len(operation.operands) or len({s.items for s in sides}) > 1:
        return None
    headings = [heading_of(each.input) for each in sides]
    if any(each.open for each in headings) or not is_repeatable(operation):
        return None
    values = scalars_of(sides[0])
    refs = [ref for value in values for ref in refs_of(value)]
    if len({(each.code, *(target_of(ref, each) for ref in refs)) for each in headings}) > 1:
        return None
    # ∪ would need the columns that l does not read, which may be far away, or invalid.
    widens = len(columns_read(values, headings[0])) < len(headings[0].columns)
    if widens and (_reads_a_source(operation) or may_fail(operation)):
        return None
    return as_set(sides[0].replace(input=operation.replace(operands=tuple(each.input for each in sides))))


def _reads_a_source(root: Rel) -> bool:
    symbols = (each.symbol for each in postorder(root, reads) if isinstance(each, Name))
    return any(isinstance(symbol, FileTable | InMemoryTable | ConnectionTable) for symbol in symbols)


@rule("SET-005", "took the common factor out of a ∪ of products", SetOperation)
def factor_product(operation: SetOperation, context: RewriteContext) -> Rel | None:
    """A × B ∪ A × C = δ (A × (B ∪ C)), and its mirror"""
    sides = [each for each in operation.operands if isinstance(each, Join) and each.kind is JoinKind.PRODUCT]
    if operation.kind is not UNION or len(sides) < len(operation.operands) or not context.shared.isdisjoint(sides):
        return None
    if any(heading_of(each).open for each in sides) or reads_unbounded(operation):
        return None
    lefts, rights = tuple(each.left for each in sides), tuple(each.right for each in sides)
    if len(set(lefts)) == 1 and is_repeatable(lefts[0]):
        return as_set(sides[0].replace(right=SetOperation(UNION, rights)))
    if len(set(rights)) == 1 and is_repeatable(rights[0]):
        return as_set(sides[0].replace(left=SetOperation(UNION, lefts)))
    return None


@rule("PROD-001", "dropped a product with UNIT", Join)
def times_unit(join: Join, context: RewriteContext) -> Rel | None:
    """R × UNIT = UNIT × R = R"""
    match join:
        case Join(other, Truth(True), JoinKind.PRODUCT) | Join(Truth(True), other, JoinKind.PRODUCT):
            return other
    return None
