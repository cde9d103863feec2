"""Equality and order, within a type and across types."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from relix.algebra.types import READ_FROM_TEXT, ScalarType
from relix.errors import a_or_an
from relix.lowering.representation import contains, members_of, require_computable
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import floats, json_values, nanoseconds, nested
from relix.lowering.scalars.guards import describe_value, fail_unless_null, not_true
from relix.lowering.scalars.mixed import convert, dispatch, narrow_to_kind, null_after, to_common_type
from relix.lowering.scalars.times import intervals
from relix.lowering.scalars.times.temporal import (
    as_instant,
    at_offset,
    from_microseconds,
    is_parsed,
    microseconds,
    parse_as,
    try_parse,
)
from relix.lowering.scalars.widths import align_widths
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import COUNT, ListOf, MapOf, Mixed, Plain, is_number, kind_of

COMPARISONS: dict[str, type[Expr]] = {"=": exp.EQ, "≠": exp.NEQ, "<": exp.LT, "≤": exp.LTE, ">": exp.GT, "≥": exp.GTE}
UNORDERED = ("array", "struct")
_PARSEABLE = frozenset(map(str, READ_FROM_TEXT))
# The two kinds that compare with each other, by their instants.
_INSTANTS = {"timestamp", "timestamptz"}


def kinds_of(value: Expr) -> set[str]:
    require_computable(type_of(value))
    return {kind_of(each) for each in members_of(type_of(value))}


def shares_a_kind(a: Expr, b: Expr) -> bool:
    """Whether two values may be of one kind, or be a TIMESTAMP and a TIMESTAMPTZ."""
    mine, theirs = kinds_of(a), kinds_of(b)
    return bool(mine & theirs) or mine | theirs == _INSTANTS


def equality_key(value: Expr) -> Expr:
    """An equality key: `value` with its fields in one order, so that the backend finds the same values equal."""
    if json_values.is_key(value):
        return value
    require_computable(type_of(value))
    if not contains(type_of(value), MapOf):
        return value
    inner = nested.map_parts(value, equality_key)
    return sql.call(Op.SORT_ELEMENTS, type_of(inner), inner) if isinstance(type_of(inner), MapOf) else inner


def make_comparable(context: ScalarContext, values: Sequence[Expr]) -> list[Expr]:
    """Converts values so that the backend can compare them with each other directly."""
    types = [type_of(value) for value in values]
    if all(map(is_number, types)):
        if floats.may_compare_inexactly(values):
            return [floats.comparison_key(value) for value in values]
        return [convert(v, Plain.FLOAT) for v in values] if Plain.FLOAT in types else align_widths(context, values)
    if {*map(kind_of, types)} == _INSTANTS:
        return make_comparable(context, list(map(as_instant, values)))
    if {*types} == {Plain.TIMESTAMP, Plain.TIMESTAMP_NS}:
        return nanoseconds.comparison_keys(values)
    return [_by_length(equality_key(value)) for value in to_common_type(context, values)[0]]


def _by_length(value: Expr) -> Expr:
    """Offsets and months are left out of a comparison, since DuckDB takes a join's one key for the other."""
    if not intervals.has_several_forms(value):
        return value
    if intervals.has_offset(value) or intervals.has_months(value):
        return from_microseconds(
            microseconds(value), Plain.DURATION if intervals.has_months(value) else Plain.TIMESTAMP
        )
    return sql.case(type_of(value), [(sql.is_not_null(value), value)])


def compare(context: ScalarContext, left: Expr, operator: str, right: Expr, filtering: bool = False) -> Expr:
    """A comparison. When `filtering`, FALSE and UNKNOWN need not be told apart, which keeps an equality hashable."""
    if json_values.is_json(left):
        return json_values.compare(
            context, left, operator, right, filtering, lambda a, b: compare(context, a, operator, b)
        )
    if json_values.is_json(right):
        return json_values.compare(
            context, right, operator, left, filtering, lambda b, a: compare(context, a, operator, b)
        )
    mine, theirs = kinds_of(left), kinds_of(right)
    equality = operator in "=≠"
    reads_text = ("string" in mine and theirs & _PARSEABLE) or ("string" in theirs and mine & _PARSEABLE)
    if equality and mine & theirs and not reads_text and not _INSTANTS.issubset(mine | theirs):
        if not floats.may_compare_inexactly([narrow_to_kind(left, "number"), narrow_to_kind(right, "number")]):
            return sql.binary_predicate(COMPARISONS[operator], *make_comparable(context, [left, right]))
        if filtering and operator == "=" and not (is_literal(left) or is_literal(right)):
            return sql.binary_predicate(
                exp.EQ, *make_comparable(context, [_unless_rounded(left), _unless_rounded(right)])
            )

    def of_known_kinds(a: Expr, b: Expr) -> Expr:
        kinds = kind_of(type_of(a)), kind_of(type_of(b))
        if {*kinds} == _INSTANTS:
            return compare(context, as_instant(a), operator, as_instant(b))
        if floats.may_compare_inexactly([a, b]):
            return floats.compare_with_double(COMPARISONS[operator], a, b)
        if kinds[0] == kinds[1] and (equality or kinds[0] not in UNORDERED):
            return sql.binary_predicate(COMPARISONS[operator], *make_comparable(context, [a, b]))
        if not equality:
            return sql.let_all([a, b], lambda x, y: _ordering_across(context, x, operator, y))
        if _parsed_type(a, b) and filtering and operator == "=":
            return sql.binary_predicate(exp.EQ, *coerce_text_operand(context, a, b))
        return sql.let_all([a, b], lambda x, y: _equality_across(context, x, operator, y))

    return convert(dispatch(context, [left, right], of_known_kinds), Plain.BOOLEAN)


def _unless_rounded(value: Expr) -> Expr:
    """NULL for an exact number that no double equals. Alone in its column, any other becomes that double."""
    if not floats.may_round(narrow_to_kind(value, "number")):
        return value

    def null_if_rounded(bound: Expr) -> Expr:
        result = bound if isinstance(type_of(bound), Mixed) else floats.nearest_double(bound)
        return sql.case(type_of(result), [(not_true(floats.is_rounded(narrow_to_kind(bound, "number"))), result)])

    return sql.let(value, null_if_rounded)


def _parsed_type(a: Expr, b: Expr) -> ScalarType | None:
    """The type that one side's text is parsed as, to be compared with the other side."""
    kinds = {kind_of(type_of(a)), kind_of(type_of(b))}
    return ScalarType[(kinds & _PARSEABLE).pop().upper()] if "string" in kinds and kinds & _PARSEABLE else None


def coerce_text_operand(context: ScalarContext, a: Expr, b: Expr) -> list[Expr]:
    """Parses text that is compared with a BOOLEAN or temporal value as one, or as NULL. Gives both sides."""
    type_ = _parsed_type(a, b)
    if Plain.DURATION_MONTHS in map(type_of, (a, b)):
        a, b = (sql.call(Op.PARSE_TEXT, Plain.DURATION_MONTHS, v) if type_of(v) is Plain.STRING else v for v in (a, b))
    parsed = [try_parse(each, type_, context) if type_ and type_of(each) is Plain.STRING else each for each in (a, b)]
    return nanoseconds.comparison_keys(parsed)


def _equality_across(context: ScalarContext, a: Expr, operator: str, b: Expr) -> Expr:
    present = [sql.is_not_null(each) for each in (a, b) if not is_literal(each)]
    unequal = sql.case(Plain.BOOLEAN, [(sql.all_of(present), sql.literal(operator == "≠"))])
    if not _parsed_type(a, b):
        return unequal
    read = sql.binary_predicate(COMPARISONS[operator], *coerce_text_operand(context, a, b))
    text = read.this if type_of(a) is Plain.STRING else read.expression
    return read if is_parsed(text) else sql.coalesce(Plain.BOOLEAN, read, unequal)


def _ordering_across(context: ScalarContext, a: Expr, operator: str, b: Expr) -> Expr:
    failure = fail_unless_null(
        [a, b], f"cannot compare, in {context.quote()}, ", *describe_value(a), " with ", *describe_value(b)
    )
    if not _parsed_type(a, b):
        return failure
    x, y = coerce_text_operand(context, a, b)
    predicate = sql.binary_predicate(COMPARISONS[operator], x, y)
    if is_parsed(x if type_of(a) is Plain.STRING else y):
        return predicate
    return sql.coalesce(Plain.BOOLEAN, predicate, convert(failure, Plain.BOOLEAN))


def coerce_to_kind_of(context: ScalarContext, value: Expr, other: Expr) -> Expr:
    """Coerces `value` to be ordered against `other`, which has one kind; an error where it cannot be."""
    kind = kind_of(type_of(other))

    def of_known_kind(one: Expr) -> Expr:
        if kind_of(type_of(one)) == kind and kind not in UNORDERED:
            return one
        if {kind, kind_of(type_of(one))} == _INSTANTS:
            return as_instant(one) if kind == "timestamp" else at_offset(one, sql.literal(0))
        if type_of(one) is Plain.STRING and kind in _PARSEABLE:
            return parse_as(one, ScalarType[kind.upper()], f"{context.quote()} needs a {kind}")
        return fail_unless_null(
            [one], f"cannot compare, in {context.quote()}, ", *describe_value(one), f" with {a_or_an(kind)}"
        )

    return dispatch(context, [value], of_known_kind)


def membership(context: ScalarContext, subject: Expr, members: Sequence[Expr]) -> Expr:
    """`subject ∈ {members}`. Nothing is in the empty set, not even NULL."""
    if not members:
        return sql.literal(False)
    if json_values.is_json(subject):
        return json_values.membership(subject, members, partial(membership, context), partial(compare, context))
    type_ = type_of(subject)
    if type_ is Plain.NULL:
        return convert(null_after([subject, *members]), Plain.BOOLEAN)
    if kind_of(type_) in _PARSEABLE:
        read = ScalarType[kind_of(type_).upper()]
        texts = [
            try_parse(each, read) if is_literal(each) and type_of(each) is Plain.STRING else each for each in members
        ]
        members = [text if is_literal(text) else each for text, each in zip(texts, members, strict=True)]
    constants: list[Expr] = []
    others: list[Expr] = []
    for each in members:
        simple = is_literal(each) and constant_of(each) is not None and kind_of(type_of(each)) == kind_of(type_)
        simple = simple and nanoseconds.is_in_nanoseconds(each) == nanoseconds.is_in_nanoseconds(subject)
        (constants if simple and type_ is not Plain.FLOAT else others).append(each)

    def build_predicate(bound: Expr) -> Expr:
        found = [compare(context, bound, "=", each) for each in others]
        if constants:
            first, *listed = align_widths(context, [bound, *constants])
            found.insert(0, sql.typed(exp.In(this=first, expressions=listed), Plain.BOOLEAN, [first, *listed]))
        return sql.any_of(found)

    return sql.let(subject, build_predicate) if others else build_predicate(subject)


def array_membership(context: ScalarContext, subject: Expr, array: Expr) -> Expr:
    def of_known_kind(elements: Expr) -> Expr:
        if not isinstance(type_of(elements), ListOf):
            return fail_unless_null([elements], f"{context.quote()} needs an array, not ", *describe_value(elements))
        return sql.let(
            subject, lambda one: _any_true(nested.map_elements(elements, lambda e: compare(context, one, "=", e)))
        )

    result = dispatch(context, [array], of_known_kind)
    assert not isinstance(type_of(result), Mixed)
    return convert(result, Plain.BOOLEAN)


def _any_true(outcomes: Expr) -> Expr:
    """The ∨ of an array of predicates."""

    def reduce_or(bound: Expr) -> Expr:
        def count(elements: Expr) -> Expr:
            return sql.call(Op.CARDINALITY, COUNT, elements)

        zero = sql.literal(0)
        found = sql.binary_predicate(exp.GT, count(nested.filter_elements(bound, lambda outcome: outcome)), zero)
        known = sql.binary_predicate(exp.EQ, count(nested.filter_elements(bound, sql.is_null)), zero)
        return sql.case(Plain.BOOLEAN, [(found, sql.literal(True)), (known, sql.literal(False))])

    return sql.let(outcomes, reduce_or)
