"""Mistakes that would give a plausible wrong answer, and so are refused.

Only what a user wrote is checked: a rewrite may well arrive at a constant sort key or a constant comparison.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NoReturn

from relix.algebra.heading import Heading, spelling
from relix.algebra.node import Node, postorder
from relix.algebra.operators.aggregates import PERCENTILES, keys_in
from relix.algebra.operators.analytics import Rolling, Window
from relix.algebra.operators.in_engine import Loop, Optimize, Recur, Roll
from relix.algebra.operators.subqueries import OuterColumn, Subquery, operands_of, subqueries_in
from relix.algebra.relations import (
    AggregateItem,
    Grouped,
    Item,
    Join,
    JoinKind,
    Project,
    Rel,
    Select,
    SetKind,
    SetOperation,
    SortKey,
    TableDef,
    clause_children,
)
from relix.algebra.scalars import Argument, Call, Literal, Parameter, Predicate, Ref, Scalar, number_of
from relix.analysis.binding.using_joins import stands_for_using
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import comes_from_relation
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_conditions import comparisons_in, refuse_ambiguous_names, refuse_missed_correlation
from relix.analysis.schema.properties import is_repeatable
from relix.errors import Mistake, Span
from relix.syntax.render.renderer import render

# Their first argument, such as 'day', is text even where a column has that name.
_UNIT_FUNCTIONS = ("DATE_TRUNC", "DATEDIFF", "DATEADD", "TIMESTAMPADD")
_CONSTANT_FUNCTIONS = ("to_date", "to_timestamp", "to_duration")


def mark_reviewed(tree: Rel) -> None:
    """Marks `tree` as reviewed, so that a tree built on it does not check or lint it again."""
    tree.__dict__["_reviewed"] = True


def mark_translated(tree: Rel) -> None:
    """Marks `tree` as made from SQL. What is a mistake in Relix text, such as 'x' beside a column x, is none there."""
    tree.__dict__["_translated"] = tree.__dict__["_reviewed"] = True


def is_translated(tree: Rel) -> bool:
    return "_translated" in tree.__dict__


def unreviewed(tree: Rel) -> Iterator[Rel]:
    """The operators of a bound tree that are new, inputs first. The views and defs that it names are not entered."""
    found = postorder(tree, lambda each: () if "_reviewed" in each.__dict__ else operands_of(each))
    return (each for each in found if "_reviewed" not in each.__dict__)


def refuse_mistakes(relation: Rel) -> None:
    """Checks one operator with valid inputs. Its own types may be wrong: `SUM("amount")` is best explained here."""
    sides = [heading_of(each) for each in relation.inputs]
    if isinstance(relation, Loop) or (isinstance(relation, SetOperation) and relation.kind is not SetKind.OUTER_UNION):
        _refuse_reordered_names(relation, sides)
    elif sides and clause_children(relation):
        row = concat_headings(*sides) if len(sides) == 2 else sides[0]
        if row.open:
            _refuse_short_qualifiers(relation, row)
        for value in _compared_or_aggregated(relation, row):
            _refuse_quoted_column(value, row)
        for key in _sort_keys(relation):
            _refuse_constant_key(key, row)
        for subquery in subqueries_in(relation):
            _refuse_missed_correlation(subquery, row)
    match relation:
        case Join(condition=Scalar() as condition) if not stands_for_using(condition):
            refuse_ambiguous_names(condition, sides[0], sides[1])
        case Select(input=Join(left, right, JoinKind.PRODUCT), where=condition):
            refuse_ambiguous_names(condition, heading_of(left), heading_of(right), is_join=False)


def _refuse_missed_correlation(subquery: Subquery, row: Heading) -> None:
    source = subquery.source
    if isinstance(source, TableDef) and not any(isinstance(each, OuterColumn) for each in source.parameters):
        for each in unreviewed(source.body):
            if isinstance(each, Select):
                refuse_missed_correlation(each.where, heading_of(each.input), row)


def _refuse_short_qualifiers(relation: Rel, row: Heading) -> None:
    """Refuses `orders.id` over the schema-on-read `docs.orders`, where it would be a path, and as a rule NULL."""
    tables = {origin.rpartition(".")[2]: origin for origin in row.open_origins if "." in origin}
    paths = (each for each in _parts(relation) if isinstance(each, Ref) and each.parts[1:])
    for ref in paths if tables else ():
        table = tables.get(ref.parts[0].lower())
        if table and row.position(ref.parts[0]) is None and not comes_from_relation(ref, row):
            qualifier = spelling(table).split(".")
            own, nested = (render(Ref((*qualifier, *parts))) for parts in (ref.parts[1:], ref.parts))
            message = f"'{ref.parts[0]}' in {render(ref)} may be the relation {table} or a field of its rows"
            raise Mistake(message, ref.span, f"write {own} for the former, or {nested} for the latter")


def _parts(root: Node) -> Iterator[Node]:
    # A parameter's value is data, whatever it spells.
    return postorder(root, lambda each: () if isinstance(each, Parameter | Argument) else clause_children(each))


def _reads_a_row(value: Node) -> bool:
    return any(isinstance(each, Ref | OuterColumn | Subquery) for each in _parts(value))


def _compared_or_aggregated(relation: Rel, row: Heading) -> Iterator[Scalar]:
    """The expressions of a clause that only make sense if they read a column."""
    yield from comparisons_in(relation)
    for part in _parts(relation):
        if isinstance(part, SortKey):
            yield part.value
        elif isinstance(part, AggregateItem):
            yield from part.arguments[:1] if part.function == "STRING_AGG" else part.arguments
    match relation:
        case Grouped():
            keys = keys_in(relation.keys)  # type: ignore[arg-type]
            yield from (key.value for key in keys if not _is_label(key, relation, row))
        case Window():
            yield from relation.arguments[:1]
        case Rolling():
            yield relation.argument
        case Optimize():
            yield from (relation.objective, *(each.value for each in relation.constraints))
        case Roll(weight=Scalar() as weight):
            yield weight


def _is_label(key: Item, grouped: Grouped, row: Heading) -> bool:
    """Whether a key says what a γ measures, as in `γ 'amount' → metric, SUM(amount)`."""
    if not (key.alias and isinstance(key.value, Literal)):
        return False
    read = {each.parts[-1].lower() for each in _parts(grouped) if isinstance(each, Ref)}
    return row.open or str(key.value.value).lower() in read


def _quote_of(node: Node) -> str | None:
    """The quote character that a string literal was written in. A Python value has none."""
    if isinstance(node, Literal) and isinstance(node.value, str) and node.span:
        mark = node.span.text[node.span.start : node.span.start + 1]
        return mark if mark in ("'", '"') else None
    return None


def _spells_a_time(node: Node) -> bool:
    return isinstance(node, Literal) and bool(re.fullmatch(r"infinity|P-?[0-9][-0-9.YMTHS]*", str(node.value)))


def _refuse_quoted_column(value: Scalar, row: Heading) -> None:
    parts = list(_parts(value))
    if not any(map(_quote_of, parts)) or _reads_a_row(value):
        return
    calls = (each for each in parts if isinstance(each, Call) and each.parts[-1].upper() in _UNIT_FUNCTIONS)
    units = [unit for call in calls for unit in call.arguments[:1]]
    strings = [each for each in parts if isinstance(each, Literal) and _quote_of(each) and each not in units]
    # This is how `DATE 'infinity'` and a DURATION with months are rendered.
    constants = (each for each in parts if isinstance(each, Call) and each.parts[-1] in _CONSTANT_FUNCTIONS)
    spelled = [each for call in constants for each in call.arguments if _spells_a_time(each)]
    strings = [each for each in strings if each not in spelled]
    if isinstance(value, Predicate) and any(isinstance(each, Parameter | Argument) for each in parts):
        # `$by = 'amount'` chooses by the parameter; `"status" = $wanted` is SQL's way to name a column.
        leaves = [each for each in parts if isinstance(each, Parameter | Argument) or each in strings]
        strings = [each for each in strings if each is leaves[0] and _quote_of(each) == '"']
    for string in strings:
        if column := _column_spelled_by(string, row):
            message = f"{render(string)} is text, not the column {render(column)}, so it is the same in every row"
            raise Mistake(message, string.span, f"for the column, write {render(column)}")


def _column_spelled_by(string: Literal, row: Heading) -> Ref | None:
    text = str(string.value)
    if (position := row.position(text)) is not None:
        return Ref((row.names[position],))
    if comes_from_relation(qualified := Ref(tuple(text.split("."))), row):
        return qualified
    # A schema-on-read row may have any field.
    return Ref((text,)) if row.open and _quote_of(string) == '"' and text[:1].isidentifier() else None


def _sort_keys(relation: Rel) -> Iterator[SortKey]:
    for part in _parts(relation):
        if isinstance(part, SortKey):
            yield part
        elif isinstance(part, AggregateItem) and part.function in (*PERCENTILES, "MODE"):
            # This is what WITHIN GROUP (ORDER BY 2) names.
            yield from (SortKey(each) for each in part.arguments[-1:] if number_of(each) is not None)


def _refuse_constant_key(key: SortKey, row: Heading) -> None:
    if _reads_a_row(key.value) or not is_repeatable(key.value):
        return
    number, hint = number_of(key.value), "name a column, or leave this key out"
    if isinstance(key.value, Parameter | Argument):
        hint = f"a parameter is a value, never a column; choose with IIf({render(key.value)} = 'a', a, b)"
    elif number is not None and not row.open and number in range(1, len(row.columns) + 1):
        hint = f"for column {number}, write {render(key.replace(value=Ref((row.names[int(number) - 1],))))}"
    elif isinstance(key.value, Literal) and (column := _column_spelled_by(key.value, row)):
        hint = f"for the column, write {render(key.replace(value=column))}"
    message = f"the sort key {render(key.value)} is the same in every row, so it sorts nothing"
    raise Mistake(message, key.value.span or key.span, hint)


def _refuse_reordered_names(relation: Loop | SetOperation, sides: Sequence[Heading]) -> None:
    # Beside a schema-on-read side, columns pair by name.
    if any(side.open for side in sides) or _only_permutes(relation):
        return
    earlier: dict[frozenset[str], Heading] = {}
    for side, operand in zip(sides, relation.inputs, strict=True):
        namesake = earlier.setdefault(frozenset(map(str.lower, side.names)), side)
        for other in (sides[0], namesake):
            if _are_swapped(other.names, side.names):
                _refuse_pairing(relation, other, side, operand.span or relation.span)


def _only_permutes(relation: Loop | SetOperation) -> bool:
    """Whether `relation` is a loop whose step, such as `π b, a (Loop)`, would do nothing if columns paired by name."""
    match relation:
        case Loop(step=Project(Recur(name), items)) if name.lower() == relation.name.lower():
            return all(isinstance(each.value, Ref) and each.alias is None for each in items)
    return False


def _are_swapped(mine: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether the names that both have, in different places, have only changed places with each other."""
    if mine == theirs or len(mine) != len(theirs):
        return False
    first, second = ([name.lower() for name in each] for each in (mine, theirs))
    shared = set(first) & set(second)
    moved = [(a, b) for a, b in zip(first, second, strict=True) if a != b and (a in shared or b in shared)]
    return bool(moved) and all(a in shared and b in shared for a, b in moved)


def _refuse_pairing(relation: Loop | SetOperation, mine: Heading, theirs: Heading, span: Span | None) -> NoReturn:
    def listed(names: Sequence[str]) -> str:
        return ", ".join(render(Ref((name,))) for name in names)

    if isinstance(relation, Loop):
        title, side = f"{type(relation).__name__.upper()} {relation.name}", "the step"
    else:
        title, side = relation.kind.value, "the latter"
    by_name = [a if theirs.position(a) is not None else b for a, b in zip(mine.names, theirs.names, strict=True)]
    message = f"{title} pairs columns by position, so ({listed(mine.names)}) with ({listed(theirs.names)})"
    hint = f"to match by name, put {side} in π {listed(by_name)} (…); by position, in ρ R({listed(mine.names)}) (…)"
    raise Mistake(message, span, hint)
