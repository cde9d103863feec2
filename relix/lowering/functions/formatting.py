"""FORMAT and TO_CHAR: numbers and dates as text for people."""

from __future__ import annotations

import re

from sqlglot import exp

from relix.algebra.types import DATE, NUMBER, STRING, TIMESTAMP
from relix.lowering.functions.family import Family
from relix.lowering.functions.numbers import round_to_places
from relix.lowering.functions.temporal.date_patterns import format_date
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.display import display, quote_value
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.matching import matches
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain, exact, is_number

FAMILY = Family("conversion")
define = FAMILY.define

_MOST_PLACES = 10_000
_LONGEST_PATTERN = 1000
# It has at least one digit.
_NUMBER_PATTERN = "(?:[Ff][Mm])?(?:[,Gg]*[90][90,Gg]*(?:[.Dd][90,Gg]*)?|[,Gg]*[.Dd][,Gg]*[90][90,Gg]*)"


def _rounded_text(context: ScalarContext, function: str, value: Expr, places: Expr) -> Expr:
    text = display(round_to_places(context, Op.ROUND, value, places))
    if type_of(value) is not Plain.FLOAT:
        return text
    infinite = sql.negation(sql.call(Op.IS_FINITE, Plain.BOOLEAN, value))
    return fail_if(text, [places], infinite, f"{function} has no digits for ", display(value))


@define("FORMAT", [NUMBER, NUMBER], counts_from=1, returns=STRING, can_fail=True)
def _format(context: ScalarContext, value: Expr, places: Expr) -> Expr:
    def render(x: Expr, n: Expr) -> Expr:
        text = sql.call(Op.GROUP_THOUSANDS, Plain.STRING, _rounded_text(context, "FORMAT", x, n), n)
        too_many = compare_to_constant(n, exp.GT, _MOST_PLACES)
        result = sql.null(Plain.STRING) if too_many is True else text
        return fail_if(result, [x], too_many, f"FORMAT writes {_MOST_PLACES:,} places at most")

    return sql.let_all([value, whole_argument("FORMAT", places)], render)


@define("TO_CHAR", [(NUMBER, DATE, TIMESTAMP), STRING], returns=STRING, can_fail=True)
def _to_char(context: ScalarContext, value: Expr, pattern: Expr) -> Expr:
    if not is_number(type_of(value)):
        return format_date(context, value, pattern)

    def render(x: Expr, picture: Expr) -> Expr:
        wrong: Expr | bool
        if is_literal(picture):
            text = constant_of(picture)
            wrong = len(text) > _LONGEST_PATTERN or not re.fullmatch(_NUMBER_PATTERN, text)
            places = sql.literal(len(re.sub("^[^.Dd]*.?|[^90]", "", text)))
        else:
            fits = matches(picture, sql.literal(f"^{_NUMBER_PATTERN}$"))
            too_long = sql.binary_predicate(
                exp.GT, sql.call(Op.LENGTH, exact(10), picture), sql.literal(_LONGEST_PATTERN)
            )
            wrong = sql.any_of([sql.negation(fits), too_long])
            places = sql.call(Op.FORMAT_PLACES, exact(9), picture)
        result = sql.call(Op.FORMAT_NUMBER, Plain.STRING, _rounded_text(context, "TO_CHAR", x, places), picture)
        wanted = f"TO_CHAR takes a number's pattern of FM and then up to {_LONGEST_PATTERN:,} of 9 0 . D , G; not "
        return fail_if(result, [x], wrong, wanted, quote_value(picture))

    return sql.let_all([value, pattern], render)
