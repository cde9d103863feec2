"""Functions of arrays."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.types import ANY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import describe_value, fail_if, fail_unless_null
from relix.lowering.scalars.mixed import convert, dispatch
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain, exact, kind_of

FAMILY = Family("nested")
define = FAMILY.define

_ONE_DIMENSION = "ARRAY_LENGTH has only the dimension 1"


def _size(name: str, array: Expr) -> Expr:
    if kind_of(type_of(array)) != "array":
        return convert(fail_unless_null([array], f"{name} needs an array, not ", *describe_value(array)), exact(10))
    return sql.call(Op.CARDINALITY, exact(10), array)


define("CARDINALITY", [ANY], returns=NUMBER, can_fail=True)(lambda context, array: _size("CARDINALITY", array))


@define("ARRAY_LENGTH", [ANY], [ANY, NUMBER], returns=NUMBER, can_fail=True)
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
