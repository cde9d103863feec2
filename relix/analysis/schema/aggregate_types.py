"""Type checking of aggregates: their argument and result types."""

from __future__ import annotations

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import ARITIES, aggregate_error
from relix.algebra.relations import AggregateItem
from relix.algebra.types import ANY, BOOLEAN, DURATION, NUMBER, STRING, ArrayType, Type
from relix.analysis.schema.column_names import default_name
from relix.analysis.schema.scalar_types import check_condition, type_of
from relix.errors import AnalysisError, a_or_an, did_you_mean

# Aggregates that refuse an argument of another type before they run.
_ARGUMENT_TYPES = {"SUM": NUMBER, "AVG": NUMBER, "BOOL_AND": BOOLEAN, "BOOL_OR": BOOLEAN}
# Aggregates that give one of the values of their last argument.
_RETURNS_INPUT_VALUE = ("MIN", "MAX", "ARGMAX", "ARGMIN", "MODE", "PERCENTILE_DISC")


def aggregate_type(item: AggregateItem, heading: Heading) -> Type:
    function, arguments = item.function, item.arguments
    if function not in ARITIES:
        raise AnalysisError(f"unknown aggregate '{function}'", item.span, did_you_mean(function, ARITIES))
    if error := aggregate_error(item):
        raise AnalysisError(error, item.span)
    types = [type_of(argument, heading) for argument in arguments]
    for key in item.order:
        type_of(key.value, heading)
    if item.where:
        check_condition(item.where, heading)
    if function in ("SUM", "AVG") and types[0] is DURATION:
        return DURATION
    if function in _ARGUMENT_TYPES and types[0] not in (_ARGUMENT_TYPES[function], ANY):
        subject = default_name(arguments[0])
        found = f"'{subject}' is {a_or_an(types[0])}" if subject else f"this is {a_or_an(types[0])}"
        raise AnalysisError(
            f"{function} needs {_ARGUMENT_TYPES[function]}s, but {found}", arguments[0].span or item.span
        )
    if function == "COLLECT":
        return ArrayType(types[0])
    return (
        types[-1]
        if function in _RETURNS_INPUT_VALUE
        else STRING
        if function == "STRING_AGG"
        else _ARGUMENT_TYPES.get(function, NUMBER)
    )
