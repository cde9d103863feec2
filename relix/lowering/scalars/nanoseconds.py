"""Nanoseconds in a TIME or TIMESTAMP.

Their type spans only six centuries. So a comparison with microseconds converts neither side, and where a result
leaves those centuries, a second attempt computes it in microseconds if that cuts no value.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from relix.lowering.scalar_context import ScalarContext
from relix_dialects import portable as sql
from relix_dialects import temporal_text
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.temporal_values import NANOSECOND_RANGE, nanosecond_of, without_nanoseconds
from relix_dialects.types import IN_MICROSECONDS, MAX_DIGITS, Exact, Plain, exact


def is_in_nanoseconds(value: Expr) -> bool:
    return type_of(value) in IN_MICROSECONDS


def floor(value: Expr) -> Expr:
    """Any value, without the nanoseconds that it may have."""
    if not is_in_nanoseconds(value):
        return value
    if is_literal(value):
        return sql.literal(without_nanoseconds(constant_of(value)))
    return sql.call(Op.WITHOUT_NANOSECONDS, IN_MICROSECONDS[type_of(value)], value)


def nanosecond(value: Expr) -> Expr:
    """The nanoseconds past the last microsecond, of a value whose type has them."""
    if is_literal(value):
        return sql.literal(nanosecond_of(constant_of(value)))
    return sql.call(Op.NANOSECOND, exact(3), value)


def keep(context: ScalarContext, value: Expr, move: Callable[[Expr], Expr]) -> Expr:
    """`move(value)`, for a function that moves a time by whole microseconds."""
    if not is_in_nanoseconds(value):
        return move(value)

    def of_bound(bound: Expr) -> Expr:
        moved = move(floor(bound))
        if _leaves_range(context, moved) and _lacks_nanoseconds(context, bound):
            return moved
        return sql.call(Op.WITH_NANOSECONDS, type_of(bound), moved, nanosecond(bound))

    return sql.let(value, of_bound)


def align_units(context: ScalarContext, values: Sequence[Expr]) -> Sequence[Expr]:
    """`values`, with those in nanoseconds narrowed if the others need more centuries and no value is cut."""
    fine = [each for each in values if type_of(each) is Plain.TIMESTAMP_NS]
    if not fine or not any(_leaves_range(context, each) for each in values):
        return values
    if not all(_lacks_nanoseconds(context, each) for each in fine):
        return values
    return [floor(each) if type_of(each) is Plain.TIMESTAMP_NS else each for each in values]


def comparison_keys(values: Sequence[Expr]) -> list[Expr]:
    """Values of one kind, such that times of either unit compare with each other."""
    types = {type_of(each) for each in values}
    fine = next((each for each in types if IN_MICROSECONDS.get(each) in types), None)
    if fine is None:
        return list(values)
    if fine is Plain.TIME_NS or all(_is_constant_in_range(v) for v in values if type_of(v) is Plain.TIMESTAMP):
        return [each if type_of(each) is fine else sql.call(Op.CONVERT, fine, each) for each in values]
    return [sql.call(Op.TIME_ORDINAL, Exact(MAX_DIGITS), each) for each in values]


def occur_in_text(context: ScalarContext, text: Expr) -> bool:
    """Whether a second attempt finds nanoseconds in the text of some time."""
    pattern = sql.literal(rf":[0-9]{{2}}\.{temporal_text.NANOSECONDS}")
    return bool(_holds_for_some_row(context, sql.call(Op.MATCHES, Plain.BOOLEAN, text, pattern)))


def _is_constant_in_range(value: Expr) -> bool:
    return is_literal(value) and bool(NANOSECOND_RANGE[0] <= constant_of(value) <= NANOSECOND_RANGE[1])


def _leaves_range(context: ScalarContext, value: Expr) -> bool:
    if type_of(value) is not Plain.TIMESTAMP:
        return False
    first, last = map(sql.literal, NANOSECOND_RANGE)
    outside = sql.any_of([sql.binary_predicate(exp.LT, value, first), sql.binary_predicate(exp.GT, value, last)])
    return bool(_holds_for_some_row(context, outside))


def _lacks_nanoseconds(context: ScalarContext, value: Expr) -> bool:
    return _holds_for_some_row(context, sql.binary_predicate(exp.NEQ, nanosecond(value), sql.literal(0))) is False


def _holds_for_some_row(context: ScalarContext, predicate: Expr) -> bool | None:
    """None if the rows are not measured."""
    marked = sql.case(Plain.STRING, [(predicate, sql.literal("0.1"))], sql.literal("0"))
    digits = context.digits_in(marked) if context.measured else None
    return None if digits is None else digits[1] > 0
