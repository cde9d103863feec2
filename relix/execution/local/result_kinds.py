"""Measuring which kinds a result's values have, so that a column of one kind leaves as that kind.

A type says what a column may hold: a path into documents with optional keys may hold the kind of any of their fields.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import chain, islice

from sqlglot import exp

from relix.execution.local.context import LocalContext
from relix.lowering.relations.aggregation.grouping import max_of, min_of, unnamed_heading
from relix.lowering.relations.rows import limit
from relix.lowering.representation import contains
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import json_text
from relix.lowering.scalars.mixed import kind_number
from relix.lowering.select_builder import SelectBuilder, build_statement, ensure_plain, wrap
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import KINDS, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, kind_of

# Past these, the keys of objects are data, such as ids, and the objects stay JSON text.
_MOST_FIELDS, _MOST_SHAPES = 256, 65_536


def may_vary(type_: ValueType) -> bool:
    """Whether its values, or parts of them, may differ in kind or in their fields."""
    return contains(type_, Mixed) or contains(type_, MapOf)


class KindNarrowing:
    """Gives each column of one result the plainest type that holds its values.

    The first chunk of an unbounded result decides for the later ones, where a value of another kind is an error.
    """

    def __init__(self, unites_keys: bool) -> None:
        """With `unites_keys`, objects that differ by optional keys become one struct, with NULL for a missing key."""
        self._unites_keys = unites_keys
        self._types: list[ValueType] | None = None

    def narrow(self, context: LocalContext, builder: SelectBuilder) -> SelectBuilder:
        if not any(may_vary(type_of(value)) for value in builder.values):
            return builder
        if self._types is not None:
            builder = ensure_plain(context, builder)
            return builder.but(values=tuple(map(_narrow, builder.values, self._types, builder.heading.names)))
        context.operator = "Spool"
        builder = ensure_plain(context, context.materialize(builder))
        self._types = _measure(context, builder.unordered(), builder.values, self._unites_keys)
        return builder.but(values=tuple(map(_narrow, builder.values, self._types)))


def _measure(context: LocalContext, rows: SelectBuilder, values: Sequence[Expr], unites_keys: bool) -> list[ValueType]:
    """The plainest types of `values`, with one query for each level of nesting."""
    if not any(may_vary(type_of(value)) for value in values):
        return list(map(type_of, values))
    parts = []
    for value, shape in zip(values, _common_shapes(context, rows, values), strict=True):
        if shape is None and unites_keys and isinstance(type_of(value), MapOf):
            shape = _all_keys(context, rows, value)
        parts.append(_parts(value, shape))
    measured = iter(_measure(context, rows, [part for each in parts for _, part in each], unites_keys))
    types: list[ValueType] = []
    for value, named in zip(values, parts, strict=True):
        type_, inner = type_of(value), list(islice(measured, len(named)))
        if isinstance(type_, ListOf) and may_vary(type_):
            element = sql.call(Op.UNNEST, type_.element, value, constant=False)
            elements = wrap(context, rows.but(heading=unnamed_heading(1), values=(element,), hidden={}))
            type_ = ListOf(*_measure(context, elements, elements.values, unites_keys))
        elif named:
            fields = tuple((name, each) for (name, _), each in zip(named, inner, strict=True))
            type_ = inner[0] if isinstance(type_, Mixed) else StructOf(fields)
        types.append(type_)
    return types


def _common_shapes(context: LocalContext, rows: SelectBuilder, values: Sequence[Expr]) -> list[int | str | None]:
    """For each mixed value the number of its kind, and for each map its keys as JSON, if all rows agree on that."""
    shapes = {at: _shape(value) for at, value in enumerate(values) if isinstance(type_of(value), Mixed | MapOf)}
    if not shapes:
        return [None] * len(values)
    ends = tuple(end(shape) for shape in shapes.values() for end in (min_of, max_of))
    (row,) = context.rows(build_statement(context, rows.but(heading=unnamed_heading(len(ends)), values=ends, group=())))
    common = {at: low for at, low, high in zip(shapes, row[::2], row[1::2], strict=True) if low == high}
    return [common.get(at) for at in range(len(values))]


def _all_keys(context: LocalContext, rows: SelectBuilder, entries: Expr) -> str | None:
    """The keys that any of the maps has, as JSON, in the order of the fullest. None if they are data and not names."""
    shapes = rows.but(heading=unnamed_heading(1), values=(_shape(entries),), hidden={}, distinct=True)
    found = context.rows(build_statement(context, limit(context, shapes, _MOST_SHAPES + 1, 0)))
    lists = sorted((json.loads(text) for (text,) in found if text), key=lambda keys: (-len(keys), keys))
    keys = list(dict.fromkeys(chain.from_iterable(lists)))
    return _as_json(keys) if len(found) <= _MOST_SHAPES and len(keys) <= _MOST_FIELDS else None


def _as_json(keys: Sequence[str]) -> str:
    return json.dumps(keys, ensure_ascii=False, separators=(",", ":"))


def _shape(value: Expr) -> Expr:
    if isinstance(type_of(value), Mixed):
        return kind_number(value)
    return json_text(nested.map_entries(value, lambda key, _: key))


def _parts(value: Expr, shape: int | str | None) -> list[tuple[str, Expr]]:
    """What a value consists of in every row: its one member, or its fields."""
    if isinstance(shape, int):
        return [(KINDS[shape], _member(value, KINDS[shape]))]
    if shape is not None:
        return [(name, _entry_value(value, name)) for name in json.loads(shape)]
    type_ = type_of(value)
    return nested.fields_of(value) if isinstance(type_, StructOf) and may_vary(type_) else []


def _member(value: Expr, kind: str) -> Expr:
    type_ = type_of(value)
    assert isinstance(type_, Mixed)
    return nested.member(value, next(each for each in type_.members if kind_of(each) == kind))


def _entry_value(entries: Expr, name: str) -> Expr:
    type_ = type_of(entries)
    assert isinstance(type_, MapOf)
    named = nested.filter_elements(entries, lambda entry: _has_key(entry, [name]))
    return nested.part(sql.call(Op.ELEMENT, nested.element_type(type_), named, sql.literal(1)), "value", type_.value)


def _has_key(entry: Expr, names: Sequence[str]) -> Expr:
    key = nested.part(entry, "key", Plain.STRING)
    return sql.any_of([sql.binary_predicate(exp.EQ, key, sql.literal(name)) for name in names])


def _narrow(value: Expr, target: ValueType, checked: str | None = None) -> Expr:
    """`value` in a type that `_measure` gave. `checked` names its column, if these rows were not measured."""
    source = type_of(value)
    if source == target or not may_vary(source):
        return value

    def guard(differs: Expr, result: Expr) -> Expr:
        if checked is None:
            return result
        message = f"later rows of column '{checked}' differ from the first in kind or in their fields; use stream()"
        return sql.case(type_of(result), [(differs, sql.fail(type_of(result), message))], result)

    def member(bound: Expr) -> Expr:
        kind = kind_of(target)
        differs = sql.binary_predicate(exp.NEQ, _shape(bound), sql.literal(KINDS.index(kind)))
        return guard(differs, _narrow(_member(bound, kind), target, checked))

    def fields(bound: Expr) -> Expr:
        assert isinstance(target, StructOf)
        names = [name for name, _ in target.fields]
        keys = _as_json(names)
        pairs = zip(_parts(bound, keys if isinstance(source, MapOf) else None), target.fields, strict=True)
        result = nested.struct([(name, _narrow(part, type_, checked)) for (name, part), (_, type_) in pairs])
        if not isinstance(source, MapOf):
            return result
        others = nested.filter_elements(bound, lambda entry: sql.negation(_has_key(entry, names)))
        return guard(sql.binary_predicate(exp.NEQ, _shape(others), sql.literal("[]")), result)

    match source, target:
        case Mixed(members), _ if kind_of(target) in map(kind_of, members):
            return sql.let(value, member)
        case ListOf(), ListOf(element):
            return nested.map_elements(value, lambda each: _narrow(each, element, checked))
        case StructOf() | MapOf(), StructOf():
            return nested.unless_null(value, fields)
    return value
