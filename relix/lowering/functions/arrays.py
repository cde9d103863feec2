"""Functions of arrays."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.types import ANY, NUMBER, STRING, ArrayType, Type, common_type_or_any
from relix.errors import AnalysisError, a_or_an
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import describe_value, fail_if, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch, null_after, to_common_type
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import ListOf, Plain, exact, kind_of

FAMILY = Family("nested")
define = FAMILY.define

_ONE_DIMENSION = "ARRAY_LENGTH has only the dimension 1"


def _size(name: str, array: Expr) -> Expr:
    if kind_of(type_of(array)) != "array":
        return convert(fail_unless_null([array], f"{name} needs an array, not ", *describe_value(array)), exact(10))
    return sql.call(Op.CARDINALITY, exact(10), array)


define("CARDINALITY", [ANY], returns=NUMBER, can_fail=True)(lambda context, array: _size("CARDINALITY", array))


@define("ARRAY_LENGTH", [ANY], [ANY, NUMBER], counts_from=1, returns=NUMBER, can_fail=True)
def _length(context: ScalarContext, array: Expr, dimension: Expr | None = None) -> Expr:
    def along(elements: Expr, which: Expr) -> Expr:
        size, is_first = _size("ARRAY_LENGTH", elements), compare_to_constant(which, exp.EQ, 1)
        if isinstance(is_first, bool):
            return fail_if(size, [elements], not is_first, _ONE_DIMENSION)
        return fail_if(sql.case(type_of(size), [(is_first, size)]), [elements], sql.negation(is_first), _ONE_DIMENSION)

    return sql.let_all([array, whole_argument("ARRAY_LENGTH", dimension or sql.literal(1))], along)


@define("ARRAY_TO_STRING", [ANY, STRING], [ANY, STRING, STRING], returns=STRING, takes_null=True, can_fail=True)
def _to_string(context: ScalarContext, array: Expr, *given: Expr) -> Expr:
    def of_known_kind(elements: Expr, between: Expr, *for_null: Expr) -> Expr:
        if kind_of(type_of(elements)) != "array":
            return fail_unless_null(
                [elements, between], "ARRAY_TO_STRING needs an array, not ", *describe_value(elements)
            )

        def prefix_separator(element: Expr) -> Expr:
            text = concat([between, sql.coalesce(Plain.STRING, display(element), *for_null)])
            return sql.coalesce(Plain.STRING, text, sql.literal(""))

        # Only a constant can go between texts that are joined, so each has its own separator in front.
        whole = sql.call(Op.JOIN_TEXTS, Plain.STRING, nested.map_elements(elements, prefix_separator), sql.literal(""))
        start = sql.binary(exp.Add, exact(11), sql.call(Op.LENGTH, exact(10), between), sql.literal(1))
        return sql.call(Op.SUBSTRING, Plain.STRING, whole, start)

    def of(*texts: Expr) -> Expr:
        return convert(dispatch(context, [array], lambda elements: of_known_kind(elements, *texts)), Plain.STRING)

    what = "each text of ARRAY_TO_STRING"
    return sql.let_all([convert(check_type(context, each, STRING, what), Plain.STRING) for each in given], of)


def _element_type(types: Sequence[Type | None]) -> Type:
    if types[0] not in (None, ANY) and not isinstance(types[0], ArrayType):
        raise AnalysisError(f"only an array has elements, and this is {a_or_an(types[0])}")
    return types[0].element if isinstance(types[0], ArrayType) else ANY


@define("ELEMENT", [ANY, NUMBER], counts_from=1, returns=_element_type, can_fail=True)
def _element(context: ScalarContext, array: Expr, position: Expr) -> Expr:
    """Like a missing field, an element of what is no array is NULL."""
    if not isinstance(own := type_of(array), ListOf):
        return null_after([array])
    return sql.call(Op.ELEMENT, own.element, array, whole_argument("ELEMENT", position))


def _joined_type(types: Sequence[Type | None]) -> Type:
    return ArrayType(common_type_or_any(_element_type([each]) for each in types if each))


@define("ARRAY_CAT", [ANY, ANY], returns=_joined_type, can_fail=True)
def _join_arrays(context: ScalarContext, *arrays: Expr) -> Expr:
    if wrong := next((each for each in arrays if not isinstance(type_of(each), ListOf)), None):
        return fail_unless_null(arrays, "ARRAY_CAT needs arrays, not ", *describe_value(wrong))
    alike, type_ = to_common_type(context, arrays)

    def join(*both: Expr) -> Expr:
        joined = sql.call(Op.FLATTEN, type_, sql.call(Op.ARRAY, ListOf(type_), *both))
        return sql.case(type_, [(sql.all_of([sql.is_not_null(each) for each in both]), joined)])

    return sql.let_all(alike, join)
