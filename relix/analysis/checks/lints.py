"""Lints: warnings about valid queries that are probably mistakes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import cast

from relix.algebra import relations as r
from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import Top
from relix.algebra.operators.subqueries import operands_of
from relix.algebra.relations import Join, JoinKind, NaturalJoin, Rel, clause_children
from relix.algebra.scalars import Compare, Like, Literal, Ref, Scalar, conjuncts
from relix.algebra.statements import Statement, TableDeclaration, ViewDeclaration
from relix.algebra.symbols import Table
from relix.analysis.binding.using_joins import stands_for_using
from relix.analysis.checks.mistakes import is_translated, unreviewed
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.analysis.schema.properties import reads
from relix.errors import ScriptError

_UNDERSCORE_APART = re.compile(r"(?<!%)_(?!%)")
_KEY_PRESERVING = (r.Name, r.Select, r.Rename, r.Sort, r.Limit, r.Distinct)


def lint_statement(statement: Statement) -> Iterator[ScriptError]:
    if isinstance(statement, TableDeclaration) and statement.form == "markdown":
        cells = (cell for row in statement.rows for cell in row)
        if quoted := next((cell for cell in cells if len(cell) > 1 and cell[0] == cell[-1] in "\"'"), None):
            yield ScriptError(f"in {statement.name}, the quotes of {quoted} are part of the value", statement.span)
    if isinstance(statement, ViewDeclaration) and not statement.has_braces:
        message = f"the view {statement.name} has no braces"
        yield ScriptError(message, statement.span, f"write {statement.name} := {{ … }};")
    for node in postorder(statement):
        yield from _lint_clause(node)


def lint_expression(tree: Rel) -> Iterator[ScriptError]:
    """Lints a bound, valid tree that is part of no statement."""
    for relation in unreviewed(tree):
        for node in postorder(cast(Node, relation), clause_children):
            yield from _lint_clause(node)
        yield from _lint_operator(relation)


def _lint_clause(node: Node) -> Iterator[ScriptError]:
    match node:
        case Top(order=(first, *_)) if type(node) is Top and (span := first.span) and not first.descending:
            words = span.text[span.start : span.end].upper().split()
            if not (words[-3] if words[-2:-1] == ["NULLS"] else words[-1]).endswith("ASC"):
                yield ScriptError("TOP keeps the smallest values of this key", span, "write ASC or DESC")
        case Like(pattern=Literal(str(text)) as pattern, escape=None):
            if "_" in text and not _UNDERSCORE_APART.search(text):
                hint = "to match an underscore, write it as !_ and add ESCAPE '!'"
                yield ScriptError("in LIKE, _ matches any one character", pattern.span, hint)


def lint_headings(tree: Rel) -> Iterator[ScriptError]:
    """Runs the lints that need headings on a bound, valid tree. The views and defs that it names are not entered."""
    for relation in () if is_translated(tree) else postorder(tree, operands_of):
        yield from _lint_operator(relation)


def _lint_operator(relation: Rel) -> Iterator[ScriptError]:
    if any(heading_of(each).open for each in relation.inputs):
        return
    match relation:
        case Join(condition=Scalar() as condition) if not stands_for_using(condition):
            yield from _lint_join(relation, condition)
        case NaturalJoin():
            yield from _lint_natural_join(relation)


def _lint_join(join: Join, condition: Scalar) -> Iterator[ScriptError]:
    left, right = map(heading_of, join.inputs)
    both, width, predicates = concat_headings(left, right), len(left.columns), conjuncts(condition)

    def columns(part: Node) -> set[int]:
        return {resolve(each, both).position or 0 for each in postorder(part) if isinstance(each, Ref)}

    if not any(read and min(read) < width <= max(read) for read in map(columns, predicates)):
        message = f"the condition of this {join.kind.value} does not relate its two sides"
        yield ScriptError(message, condition.span, "compare a column of one side with a column of the other")
    if join.kind.filters:
        return
    # Where the left side is always there, a copy of its key is no news.
    equated = [
        columns(conjunct)
        for conjunct in (predicates if join.kind in (JoinKind.INNER, JoinKind.LEFT_OUTER) else ())
        if isinstance(conjunct, Compare)
        and conjunct.operator == "="
        and all(isinstance(each, Ref) for each in conjunct.children)
    ]
    renamed = [
        f"'{name}' to '{both.names[position]}'"
        for position, name in enumerate(right.names, width)
        if both.names[position] != name and {left.position(name), position} not in equated
    ]
    if renamed:
        message = f"this {join.kind.value} renames its right side's {', '.join(renamed)}"
        yield ScriptError(message, condition.span, "name the columns yourself with ρ, or drop them with π")


def _lint_natural_join(join: NaturalJoin) -> Iterator[ScriptError]:
    common = common_columns(*map(heading_of, join.inputs))
    for side, relation in enumerate(join.inputs):
        names, joined = heading_of(relation).names, [pair[side] for pair in common]
        if key := next((key for key in _known_keys(relation) if key < set(joined)), None):
            listed, needed = (", ".join(names[i] for i in joined if i in each) for each in (joined, key))
            message = f"this ⋈ matches on {listed}, though {needed} is a key of its {('left', 'right')[side]} side"
            yield ScriptError(message, join.span, f"to match on the key alone, write ⋈ USING ({needed})")
            return


def _known_keys(relation: Rel) -> list[set[int | None]]:
    """The positions of each key of the table whose rows these are."""
    while isinstance(relation, _KEY_PRESERVING) and reads(relation):
        relation = reads(relation)[0]
    table = relation.symbol if isinstance(relation, r.Name) else None
    return [set(map(table.heading.position, key)) for key in table.statistics.keys] if isinstance(table, Table) else []
