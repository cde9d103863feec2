"""TREE's nested column, whose representation is flat: see `Forest`. It is expanded one level at a time."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from relix.lowering.scalars import nested
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, Forest, ListOf, Plain


def entry(level: Expr, row: Expr) -> Expr:
    return nested.struct([("level", level), ("row", row)])


def _parts(one: Expr) -> list[Expr]:
    return [value for _, value in nested.fields_of(one)]


def _entries(forest: Expr) -> tuple[Expr, str]:
    type_ = type_of(forest)
    assert isinstance(type_, Forest)
    return sql.call(Op.PHYSICAL_CAST, type_.held, forest), type_.name


def _plus(value: Expr, number: int) -> Expr:
    return sql.binary(exp.Add, COUNT, value, sql.literal(number))


def _at(elements: Expr, index: Expr) -> Expr:
    return sql.call(Op.ELEMENT, nested.element_type(type_of(elements)), elements, index)


def _indexes(elements: Expr) -> Expr:
    return sql.call(Op.SERIES, ListOf(COUNT), sql.literal(1), sql.call(Op.CARDINALITY, COUNT, elements))


def _bind_once(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`let`, even for an expression so small that `let` would compute it again for each element."""
    return _at(nested.map_elements(sql.call(Op.ARRAY, ListOf(type_of(value)), value), body), sql.literal(1))


def expand_level(value: Expr) -> Expr:
    """Expands a forest to an array of its top rows, each with a forest of its own. Any other value stays as it is."""
    if not isinstance(type_of(value), Forest):
        return value

    def top_rows(forest: Expr) -> Expr:
        entries, name = _entries(forest)

        # By index, as each slice would make DuckDB copy the whole list.
        def one_level_up(index: Expr) -> Expr:
            level, fields = _parts(_at(entries, index))
            return entry(_plus(level, -1), fields)

        def row(tops: Expr, number: Expr) -> Expr:
            first = _at(tops, number)
            last = sql.coalesce(COUNT, _plus(_at(tops, _plus(number, 1)), -1), sql.call(Op.CARDINALITY, COUNT, entries))
            raised = nested.map_elements(sql.call(Op.SERIES, ListOf(COUNT), _plus(first, 1), last), one_level_up)
            return nested.struct(
                [*nested.fields_of(_parts(_at(entries, first))[1]), (name, nested.forest(raised, name))]
            )

        tops = nested.filter_elements(
            _indexes(entries), lambda i: sql.binary_predicate(exp.EQ, _parts(_at(entries, i))[0], sql.literal(0))
        )
        return _bind_once(tops, lambda bound: nested.map_elements(_indexes(bound), lambda number: row(bound, number)))

    return _bind_once(value, top_rows)


def render_rows(forest: Expr, opening: Callable[[Expr, str], Expr], comma: str) -> Expr:
    """Renders what is between a forest's brackets, as an array of texts to concatenate.

    `opening(row, name)` renders a row as far as the bracket that opens its children.
    """

    def render(bound: Expr) -> Expr:
        entries, name = _entries(bound)

        def text(index: Expr) -> Expr:
            (level, row), (following, _) = _parts(_at(entries, index)), _parts(_at(entries, _plus(index, 1)))
            closed = sql.binary(exp.Sub, COUNT, _plus(level, 1), sql.coalesce(COUNT, following, sql.literal(0)))
            separator = sql.case(
                Plain.STRING, [(sql.binary_predicate(exp.LTE, following, level), sql.literal(comma))], sql.literal("")
            )
            closing = sql.binary(
                exp.DPipe, Plain.STRING, sql.call(Op.REPEAT, Plain.STRING, sql.literal("]}"), closed), separator
            )
            return sql.binary(exp.DPipe, Plain.STRING, opening(row, name), closing)

        return nested.map_elements(_indexes(entries), text)

    return _bind_once(forest, render)
