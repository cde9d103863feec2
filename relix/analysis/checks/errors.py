"""Semantic checks: finds all the errors in a bound tree that do not follow from one another."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Grouped, Project, Rel, Select, Sort, inputs_of, scalars_of
from relix.algebra.scalars import conjuncts
from relix.analysis.checks.mistakes import refuse_mistakes, unreviewed
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError, Mistake


def check(tree: Rel) -> None:
    """Raises the first error in a tree as a user wrote it."""
    for relation in unreviewed(tree):
        refuse_mistakes(relation)
        heading_of(relation)


def find_errors(tree: Rel) -> list[AnalysisError]:
    try:
        check(tree)
    except AnalysisError:
        return _find_all_errors(tree)
    return []


def _find_all_errors(tree: Rel) -> list[AnalysisError]:
    found: list[AnalysisError] = []
    # For each node whose heading is known, a valid one with that heading.
    valid: dict[int, Rel] = {}
    for written in postorder(tree, inputs_of):
        if any(id(each) not in valid for each in written.inputs):
            continue
        relation = written.with_inputs([valid[id(each)] for each in written.inputs])
        try:
            heading_of(relation)
            valid[id(written)] = relation
        except AnalysisError as error:
            found += _find_mistakes(relation) or _clause_errors(relation) or [error]
            if isinstance(relation, Select | Sort):
                valid[id(written)] = relation.input
        else:
            found += _find_mistakes(relation)
    return found


def _find_mistakes(relation: Rel) -> list[AnalysisError]:
    try:
        for subquery in subqueries_in(relation):
            if subquery.is_bound:
                check(subquery.relation)
        refuse_mistakes(relation)
    except Mistake as error:
        return [error]
    except AnalysisError:
        pass  # deriving the heading reports it
    return []


def _clause_errors(relation: Rel) -> list[AnalysisError]:
    """The errors in each item, key or conjunct, checked by itself."""
    if not isinstance(relation, Select | Project | Sort | Grouped):
        return []
    scalars = conjuncts(relation.where) if isinstance(relation, Select) else scalars_of(relation)
    found = []
    for scalar in scalars:
        try:
            type_of(scalar, heading_of(relation.input))
        except AnalysisError as error:
            found.append(error)
    return found
