"""Where exact numbers meet floating-point ones. The value of a double is that of its shortest text.

Rounding keeps order, so an exact number compares with a double as its own nearest double does. Only where those two
are equal does the sign of the rounding error decide, and that depends on the exact number alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from relix.lowering.representation import contains
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import display
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, operation, type_of
from relix_dialects.types import FLOAT_DIGITS, MAX_DIGITS, Exact, Plain, exact

# Ends the error after which a query is worth running again, with its numbers measured.
WOULD_ROUND = (
    " would be rounded to share a column with floating-point numbers. "
    "Use Round to drop digits, Power(x, 1) to make it floating point, or CAST(CStr(x) AS NUMBER) to make those exact"
)

_SIGN = exact(1)
_WEAK: dict[type[Expr], type[Expr]] = {exp.LT: exp.LTE, exp.GT: exp.GTE}
_STRICT = {weak: strict for strict, weak in _WEAK.items()}


def nearest_double(number: Expr) -> Expr:
    """The double nearest to a number: for arithmetic, where rounding is meant."""
    if operation(number) == Op.FAIL:
        return sql.fail(Plain.FLOAT, *number.expressions)
    return number if type_of(number) is Plain.FLOAT else sql.call(Op.CONVERT, Plain.FLOAT, number)


def may_round(value: Expr) -> bool:
    """Whether `value` is an exact number whose nearest double may have another value."""
    type_ = type_of(value)
    if isinstance(type_, Exact) and is_literal(value):
        return bool(constant_of(_rounding_error(value)))
    return type_ is Plain.NUMBER or (isinstance(type_, Exact) and type_.precision > FLOAT_DIGITS)


def may_compare_inexactly(values: Sequence[Expr]) -> bool:
    """Whether comparing these as doubles could take different numbers for one."""
    return any(type_of(each) is Plain.FLOAT for each in values) and any(map(may_round, values))


def _rounding_error(number: Expr) -> Expr:
    """The sign of the number less its nearest double."""
    if is_literal(number):
        return sql.literal(constant_of(number).compare(Decimal(repr(float(constant_of(number))))))
    return sql.call(Op.ROUNDING_ERROR, _SIGN, number)


def is_rounded(number: Expr) -> Expr:
    """The predicate that no double has this exact number's value."""
    return sql.binary_predicate(exp.NEQ, _rounding_error(number), sql.literal(0))


def comparison_key(number: Expr) -> Expr:
    """A struct that equals and orders as the number does, whether that is exact or a double."""

    def key(bound: Expr) -> Expr:
        error = _rounding_error(bound) if may_round(bound) else sql.literal(0)
        return nested.struct([("double", nearest_double(bound)), ("error", error)])

    return nested.unless_null(number, key)


def compare_with_double(comparison: type[Expr], left: Expr, right: Expr) -> Expr:
    """Compares an exact number with a double, either way round."""
    exact_first = type_of(right) is Plain.FLOAT
    number, double = (left, right) if exact_first else (right, left)

    def compare(cls: type[Expr], mine: Expr, theirs: Expr) -> Expr:
        return sql.binary_predicate(cls, mine, theirs) if exact_first else sql.binary_predicate(cls, theirs, mine)

    if is_literal(number):
        if comparison in (exp.EQ, exp.NEQ):
            return sql.case(Plain.BOOLEAN, [(sql.is_not_null(double), sql.literal(comparison is exp.NEQ))])
        left_is_greater = (constant_of(_rounding_error(number)) > 0) == exact_first
        holds_on_a_tie = left_is_greater == (comparison in (exp.GT, exp.GTE))
        return compare(
            (_WEAK if holds_on_a_tie else _STRICT).get(comparison, comparison), nearest_double(number), double
        )
    if comparison is exp.NEQ:
        return sql.negation(compare_with_double(exp.EQ, left, right))

    def break_ties(mine: Expr, theirs: Expr) -> Expr:
        near = nearest_double(mine)
        tie_break = sql.any_of(
            [compare(exp.NEQ, near, theirs), compare(comparison, _rounding_error(mine), sql.literal(0))]
        )
        return sql.all_of([compare(_WEAK.get(comparison, comparison), near, theirs), tie_break])

    return sql.let_all([number, double], break_ties)


def same_double(number: Expr) -> Expr:
    """The double that has an exact number's value, or an error. Like an overflow, it is not guarded."""
    if not may_round(number):
        return nearest_double(number)

    def unless_rounded(bound: Expr) -> Expr:
        double = fail_if(nearest_double(bound), [], is_rounded(bound), display(bound), WOULD_ROUND)
        return sql.call(Op.CHECKED_DOUBLE, Plain.FLOAT, bound, double, can_fail=sql.facts(bound).can_fail)

    return sql.let(number, unless_rounded)


def is_any_rounded(context: ScalarContext, values: Sequence[Expr]) -> bool:
    """Whether, on the rows at hand, some `same_double` in these would fail."""
    numbers = [node.expressions[0] for node in sql.walk_scope(values) if operation(node) == Op.CHECKED_DOUBLE]
    texts = (sql.case(Plain.STRING, [(is_rounded(each), display(each))]) for each in numbers)
    return any(sum(context.digits_in(text) or ()) > FLOAT_DIGITS for text in texts)


def make_exact(context: ScalarContext, value: Expr) -> Expr:
    """`value` with each double in it as the exact number of its shortest text, where 38 digits hold those."""
    if type_of(value) is not Plain.FLOAT:
        has_doubles = contains(type_of(value), Plain.FLOAT)
        return nested.map_parts(value, lambda part: make_exact(context, part)) if has_doubles else value
    digits = context.digits_in(display(value))
    if digits is None or sum(digits) > MAX_DIGITS:
        return value

    def read(bound: Expr) -> Expr:
        wrong = sql.negation(sql.call(Op.IS_FINITE, Plain.BOOLEAN, bound))
        number = sql.call(Op.PARSE_NUMBER, exact(*digits), display(bound))
        return fail_if(number, [], wrong, "beside ", display(bound), ", an exact number", WOULD_ROUND)

    return sql.let(value, read)
