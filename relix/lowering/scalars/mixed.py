"""Mixed values, whose kind differs from row to row, and conversion of values to a common type."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from relix.lowering.representation import contains, members_of, unify
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import floats, forests, nanoseconds, nested
from relix.lowering.scalars.widths import align_nested_widths, align_widths
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, operation, type_of
from relix_dialects.types import KINDS, Forest, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, exact, kind_of


def convert(value: Expr, target: ValueType) -> Expr:
    """`value` in a type that `unify` gave for its own."""
    source = type_of(value)
    if source == target:
        return value
    if operation(value) == Op.FAIL:
        return sql.fail(target, *value.expressions)
    if source is Plain.NULL:
        return sql.call(Op.CONVERT, target, value)
    match target:
        case Plain.FLOAT:
            return floats.same_double(value)
        case Mixed():
            return nested.unless_null(value, lambda bound: _as_mixed(bound, target))
        case ListOf():
            return nested.map_elements(forests.expand_level(value), lambda element: convert(element, target.element))
        case Forest():
            return nested.map_parts(value, lambda row: convert(row, target.row))
        case StructOf():
            return nested.unless_null(value, lambda bound: _as_struct(bound, target))
        case MapOf() if isinstance(source, MapOf):
            return nested.map_values(value, lambda each: convert(each, target.value))
        case MapOf():
            return nested.unless_null(value, lambda bound: _as_map(bound, target))
    return sql.call(Op.CONVERT, target, value)


def _as_mixed(value: Expr, target: Mixed) -> Expr:
    source = type_of(value)
    wanted = {kind_of(each): each for each in target.members}
    parts = [nested.member(value, each) for each in source.members] if isinstance(source, Mixed) else [value]
    return nested.mixed(target, {kind_of(type_of(p)): convert(p, wanted[kind_of(type_of(p))]) for p in parts})


def _as_struct(value: Expr, target: StructOf) -> Expr:
    pairs = zip(nested.fields_of(value), target.fields, strict=True)
    return nested.struct([(name, convert(field, type_)) for (name, field), (_, type_) in pairs])


def _as_map(value: Expr, target: MapOf) -> Expr:
    fields = nested.fields_of(value)
    return sql.call(Op.ARRAY, target, *(nested.entry(sql.literal(n), convert(v, target.value)) for n, v in fields))


def to_common_type(context: ScalarContext, values: Sequence[Expr]) -> tuple[list[Expr], ValueType]:
    """`values` in one type, and that type. No value changes.

    Exact numbers beside doubles become doubles. If that would round one, the run fails, and in its second attempt
    the doubles become exact instead.
    """
    converted, type_ = _convert_all(context, values)
    if context.measured and contains(type_, Plain.FLOAT) and floats.is_any_rounded(context, converted):
        return _convert_all(context, [floats.make_exact(context, value) for value in values])
    return converted, type_


def _convert_all(context: ScalarContext, values: Sequence[Expr]) -> tuple[list[Expr], ValueType]:
    values = align_nested_widths(context, align_widths(context, nanoseconds.align_units(context, values)))
    type_ = unify(map(type_of, values), context.local)
    return [convert(value, type_) for value in values], type_


def choose(
    context: ScalarContext,
    branches: Sequence[tuple[Expr, Expr]],
    default: Expr | None = None,
    subject: Expr | None = None,
) -> Expr:
    """A CASE whose branches may differ in type."""
    results, type_ = to_common_type(
        context, [result for _, result in branches] + ([] if default is None else [default])
    )
    paired = [(condition, result) for (condition, _), result in zip(branches, results, strict=False)]
    return sql.case(type_, paired, None if default is None else results[-1], subject)


def dispatch(context: ScalarContext, values: Sequence[Expr], body: Callable[..., Expr]) -> Expr:
    """`body` for each combination of kinds that `values` may have. A value that is always NULL gives NULL."""
    types = [type_of(value) for value in values]
    if Plain.NULL in types:
        return null_after(values)
    index = next((i for i, type_ in enumerate(types) if isinstance(type_, Mixed)), None)
    if index is None:
        return body(*map(forests.expand_level, values))

    def by_member(*bound: Expr) -> Expr:
        members = [nested.member(bound[index], each) for each in members_of(types[index])]
        results = [dispatch(context, [*bound[:index], each, *bound[index + 1 :]], body) for each in members]
        return choose(context, list(zip(map(sql.is_not_null, members), results, strict=True)))

    return sql.let_all(values, by_member)


def null_after(values: Sequence[Expr]) -> Expr:
    """NULL, once those of `values` that can fail have had the chance."""
    failing = [sql.is_null(value) for value in values if facts(value).can_fail]
    return sql.case(Plain.NULL, [(predicate, sql.null()) for predicate in failing]) if failing else sql.null()


def narrow_to_kind(value: Expr, *kinds: str) -> Expr:
    """`value` where it is of one of these kinds (the first that it can be), else NULL."""
    type_ = type_of(value)
    found = next((each for each in members_of(type_) if kind_of(each) in kinds), None)
    if found is None:
        return null_after([value])
    return forests.expand_level(nested.member(value, found) if isinstance(type_, Mixed) else value)


def kind_number(value: Expr) -> Expr:
    """For a mixed value, which kind it has."""
    members = members_of(type_of(value))
    numbers = [(sql.is_not_null(nested.member(value, m)), sql.literal(KINDS.index(kind_of(m)))) for m in members]
    return sql.case(exact(2), numbers)
