"""`relate` and `references`: metadata, which is checked against headings and never against rows."""

from __future__ import annotations

from collections.abc import Iterator

from relix.algebra.relations import Name
from relix.algebra.statements import Relate, RelationshipEnd, SourceDeclaration, TableDeclaration
from relix.analysis.declarations.environment import Environment
from relix.analysis.declarations.namespaces import Scope
from relix.analysis.schema.column_resolution import position_of
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError


def relationships(environment: Environment) -> Iterator[tuple[Relate, Scope]]:
    """Every declared relationship. An entry of `references` is one that is named after its columns."""
    for entry in environment.symbol_table:
        table = entry.declaration
        for reference in table.references if isinstance(table, SourceDeclaration | TableDeclaration) else ():
            source = RelationshipEnd((table.name,), reference.columns, span=reference.span)
            yield Relate(", ".join(reference.columns), source, reference.target, span=reference.span), entry.scope
    yield from environment.relationships


def check_relationship(edge: Relate, source: Name, target: Name, seen: set[object]) -> None:
    """Checks an edge against its bound relations. `seen` holds the edges checked before, and gains this one."""
    ends = []
    for end, relation in ((edge.source, source), (edge.target, target)):
        for column in end.columns:
            position_of(column, heading_of(relation), end.span)
        if end.most is not None and (end.most == 0 or end.fewest > end.most):
            hint = "in [m..n], n is at least 1 and at least m"
            raise AnalysisError(f"no number of rows fits the bounds [{end.fewest}..{end.most}]", end.span, hint)
        ends.append((relation.symbol, tuple(map(str.lower, end.columns))))
    if len(edge.source.columns) != len(edge.target.columns):
        counts = f"{len(edge.source.columns)} and {len(edge.target.columns)}"
        raise AnalysisError(f'the ends of "{edge.name}" have {counts} columns', edge.span)
    if edge.symmetric and edge.reverse is not None:
        raise AnalysisError(f'"{edge.name}" is symmetric, so it has no reverse name', edge.span)
    if edge.symmetric and source.symbol != target.symbol:
        raise AnalysisError(f'"{edge.name}" is symmetric, so both its ends must be one relation', edge.span)
    identity = edge.name.lower(), frozenset(ends) if edge.symmetric else tuple(ends)
    if identity in seen:
        raise AnalysisError(f'the relationship "{edge.name}" is declared twice', edge.span)
    seen.add(identity)
