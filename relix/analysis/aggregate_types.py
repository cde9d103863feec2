"""What each aggregate takes and gives."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.heading import Heading
from relix.algebra.scalars import Scalar
from relix.algebra.types import ANY, NUMBER, ArrayType, Type
from relix.analysis.naming import own_name
from relix.analysis.scalar_types import type_of
from relix.errors import AnalysisError, Span, a_or_an, did_you_mean

# The numbers of arguments that each takes.
AGGREGATES = {
    "COUNT": (0, 1),
    "SUM": (1,),
    "AVG": (1,),
    "MIN": (1,),
    "MAX": (1,),
    "COLLECT": (1,),
    "ARGMAX": (2,),
    "ARGMIN": (2,),
}


def aggregate_type(function: str, arguments: Sequence[Scalar], heading: Heading, span: Span | None) -> Type:
    if function not in AGGREGATES:
        raise AnalysisError(f"unknown aggregate '{function}'", span, did_you_mean(function, AGGREGATES))
    if len(arguments) not in AGGREGATES[function]:
        raise AnalysisError(f"{function} takes {AGGREGATES[function][-1]} argument(s), not {len(arguments)}", span)
    types = [type_of(argument, heading) for argument in arguments]
    if function in ("SUM", "AVG") and types[0] not in (NUMBER, ANY):
        subject = own_name(arguments[0])
        found = f"'{subject}' is {a_or_an(types[0])}" if subject else f"this is {a_or_an(types[0])}"
        raise AnalysisError(f"{function} needs numbers, but {found}", arguments[0].span or span)
    if function in ("COUNT", "SUM", "AVG"):
        return NUMBER
    return ArrayType(types[0]) if function == "COLLECT" else types[-1]
