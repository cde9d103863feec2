"""WHERE, HAVING and QUALIFY as σ. SQL promises no order of evaluation and Relix does, so the order is chosen here."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.node import Node, postorder
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Join, Rel, Select, clause_children
from relix.algebra.scalars import Arithmetic, Call, Scalar, conjunction, conjuncts, number_of
from relix.analysis.schema.headings import heading_of
from relix.rewrite.column_references import ref_to, refs_of, substitute_refs, target_of
from relix.rewrite.rules.filter_pushdown.operators import unpadded_sides
from relix.sql.scalars.typed import is_random
from relix.sql.steps import Bind


def filter_rows(rows: Rel, terms: Sequence[Scalar], bind: Bind) -> Rel:
    """A σ. A test guards those after it, so the safe ones go first."""
    ordered = sorted(terms, key=lambda each: (bool(subqueries_in(each)), _may_fail(each)))
    return bind(Select(rows, conjunction(ordered))) if terms else rows


def filter_tables(rows: Rel, terms: Sequence[Scalar], bind: Bind) -> Rel:
    """WHERE's σ. A test of one table against an uncorrelated subquery goes on that table, below the joins.

    The rewriter may not move it there: a subquery can fail, and in the algebra an empty join guards it.
    """
    whole = filter_rows(rows, terms, bind)
    if not isinstance(rows, Join) or not any(map(subqueries_in, terms)) or heading_of(rows).open:
        return whole
    assert isinstance(whole, Select)
    rows, staying = whole.input, []
    for test in conjuncts(whole.where):
        if _is_movable(test) and (filtered := _filter_one_table(rows, test)):
            rows = filtered
        else:
            staying.append(test)
    return whole if rows is whole.input else whole.replace(input=rows, where=conjunction(staying)) if staying else rows


def _may_fail(test: Node) -> bool:
    return any(
        isinstance(part, Call) or (isinstance(part, Arithmetic) and part.operator == "/" and not number_of(part.right))
        for part in postorder(test, clause_children)
    )


def _is_movable(test: Scalar) -> bool:
    subqueries = subqueries_in(test)
    is_uncorrelated = bool(subqueries) and not any(each.arguments for each in subqueries)
    return is_uncorrelated and bool(refs_of(test)) and not _may_fail(test) and not is_random(test)


def _filter_one_table(rows: Rel, test: Scalar) -> Rel | None:
    """`rows` with the test on the lowest input of its joins that has all the test's columns and is never padded."""
    targets = {ref: target_of(ref, heading_of(rows)) for ref in refs_of(test)}
    path: list[tuple[Join, int]] = []
    while isinstance(rows, Join):
        width = len(heading_of(rows.left).columns)
        side, *others = {int(position >= width) for position, _ in targets.values()}
        if others or not unpadded_sides(rows.kind)[side]:
            break
        path.append((rows, side))
        targets = {ref: (position - side * width, fields) for ref, (position, fields) in targets.items()}
        rows = rows.inputs[side]
    spellings = {ref: found for ref, target in targets.items() if (found := ref_to(ref, target, heading_of(rows)))}
    if not path or len(spellings) < len(targets):
        return None
    rows = Select(rows, substitute_refs(test, spellings))
    for join, side in reversed(path):
        rows = join.replace(right=rows) if side else join.replace(left=rows)
    return rows
