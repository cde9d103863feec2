"""Comparisons in MySQL.

To search an index, the server rounds or clamps a constant to the column's type, and may not test the rows again.
So a column only ever meets constants that it can hold.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.mysql.casts_and_constants import MOST_DIGITS, cast_to, constant, without_collation
from relix_dialects.mysql.columns import parse_native_type
from relix_dialects.operations import Op
from relix_dialects.portable import INTEGERS, Constant, Expr, constant_of, facts, is_literal, operation, type_of
from relix_dialects.sql import BARE_COLUMN, infix, operand
from relix_dialects.types import Exact, Plain, ValueType

_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_MIRRORED: dict[type[Expr], type[Expr]] = {exp.LT: exp.GT, exp.LTE: exp.GTE, exp.GT: exp.LT, exp.GTE: exp.LTE}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MOST_SECOND_PLACES = 6
_FIRST_SECOND, _END_SECOND = -62_135_596_800, 253_402_300_800  # of the years 1 to 9999


@dataclass(frozen=True)
class Domain:
    """The values that a column can hold: `low` to `high` units of its last place. Times are counted in seconds."""

    type: ValueType
    scale: int
    low: int
    high: int

    def units(self, value: Any) -> Fraction:
        if isinstance(value, time):
            value = datetime.combine(date(1970, 1, 1), value)
        if isinstance(value, datetime):
            value = Fraction((value.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND, 1_000_000)
        return Fraction(value) * Fraction(10) ** self.scale

    def holds(self, value: Constant | int) -> bool:
        units = self.units(value)
        return units.denominator == 1 and self.low <= units <= self.high

    def constant(self, units: int) -> Expr:
        if isinstance(self.type, Exact):
            return constant(Decimal(f"{units}e-{self.scale}"))
        moment = _EPOCH + units * 10 ** (_MOST_SECOND_PLACES - self.scale) * _MICROSECOND
        return constant(moment.time() if self.type is Plain.TIME else moment)


def _domain(node: Expr, translated: Expr) -> Domain | None:
    """The domain of a bare column, which an index may serve. Of a subquery's column, only a number's type is known."""
    if type(translated) is not exp.Column:
        return None
    type_, found = type_of(node), BARE_COLUMN.get(translated)
    native = (found[1].native if found else None) or ""
    name, size, _ = parse_native_type(native)
    if isinstance(type_, Exact):
        is_unsigned = "unsigned" in native
        if name in _BITS:
            low = 0 if is_unsigned else -(2 ** (_BITS[name] - 1))
            return Domain(type_, 0, low, low + 2 ** _BITS[name] - 1)
        high = 10**type_.precision - 1
        return Domain(type_, type_.scale, 0 if is_unsigned else -high, high)
    seconds = {"time": (0, 86_400), "datetime": (_FIRST_SECOND, _END_SECOND)}
    if name in ("time", "datetime", "timestamp") and type_ in (Plain.TIME, Plain.TIMESTAMP):
        # Where a TIMESTAMP ends depends on the server's version.
        first, end = seconds.get(name, (1, _END_SECOND))
        return Domain(type_, size, first * 10**size, end * 10**size - 1)
    return None


def _never(column: Expr, domain: Domain) -> Expr:
    """FALSE, or NULL for a NULL. An index answers it at once."""
    return infix(exp.LT, column, domain.constant(domain.low))


def _with_constant(predicate: type[Expr], column: Expr, domain: Domain, value: Constant) -> Expr:
    """`column predicate value`, for a value that is not in the column's domain."""
    units = domain.units(value)
    always = infix(exp.GTE, column.copy(), domain.constant(domain.low))
    if predicate is exp.NullSafeEQ:
        return exp.false()
    if predicate in (exp.EQ, exp.NEQ):
        return _never(column, domain) if predicate is exp.EQ else always
    is_upper_bound = predicate in (exp.LT, exp.LTE)
    if not domain.low <= units <= domain.high:
        return always if is_upper_bound == (units > domain.high) else _never(column, domain)
    if is_upper_bound:
        return infix(exp.LTE, column, domain.constant(math.floor(units)))
    return infix(exp.GTE, column, domain.constant(math.ceil(units)))


def _is_integer(node: Expr, translated: Expr) -> bool:
    type_, found = type_of(node), BARE_COLUMN.get(translated)
    return isinstance(type_, Exact) and (
        type_.integer or bool(found and parse_native_type(found[1].native)[0] == "bigint")
    )


def _is_subquery_time(node: Expr, translated: Expr) -> bool:
    """The server may push a predicate down to the stored column behind it, whose precision is not known here."""
    return (
        type(translated) is exp.Column
        and not BARE_COLUMN.get(translated)
        and type_of(node) in (Plain.TIME, Plain.TIMESTAMP)
    )


def _has_fraction(node: Expr) -> bool:
    return bool(getattr(constant_of(node), "microsecond", 0))


def _cast_operand(node: Expr, translated: Expr, other: Expr, other_translated: Expr) -> Expr:
    """An operand of a comparison. A cast keeps its index from a value that the server would round."""
    type_, theirs = type_of(node), type_of(other)
    if is_literal(other):
        return (
            cast_to(translated, type_) if _is_subquery_time(node, translated) and _has_fraction(other) else translated
        )
    if is_literal(node):
        return without_collation(translated)  # it takes that of what it is compared with
    if _is_integer(node, translated) and isinstance(theirs, Exact) and not _is_integer(other, other_translated):
        # The server also warns when it looks up, among integers, a DECIMAL that is outside their range.
        return cast_to(translated, Exact(MOST_DIGITS))
    own = _domain(node, translated)
    if own is None:
        return translated
    if isinstance(type_, Exact):
        is_finer = isinstance(theirs, Exact) and theirs.scale > own.scale
        wide = Exact(MOST_DIGITS - own.scale, own.scale)
        return cast_to(translated, wide) if is_finer or facts(other).constant else translated
    others = _domain(other, other_translated)
    is_finer = others.scale > own.scale if others else facts(other).constant and own.scale < _MOST_SECOND_PLACES
    return cast_to(translated, type_) if is_finer else translated


def compare(node: Expr, parts: dict[str, Any]) -> Expr:
    left, right, predicate = (node.this, parts["this"]), (node.expression, parts["expression"]), type(node)
    for column, (value, _), as_written in (
        (left, right, predicate),
        (right, left, _MIRRORED.get(predicate, predicate)),
    ):
        domain = _domain(*column) if is_literal(value) and constant_of(value) is not None else None
        if domain and not domain.holds(constant_of(value)):
            return _with_constant(as_written, column[1], domain, constant_of(value))
    return infix(predicate, _cast_operand(*left, *right), _cast_operand(*right, *left))


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    subject, type_, listed = parts["this"], type_of(node.this), node.expressions
    members = list(map(without_collation, parts["expressions"]))
    domain = _domain(node.this, subject)
    if domain and operation(listed[0]) == Op.INTEGER_LIST:
        unit = 10**domain.scale
        held = [str(each) for each in INTEGERS.of(listed[0]) if domain.low <= each * unit <= domain.high]
        members = [exp.Var(this=", ".join(held))] if held else []
    elif domain:
        listed = [each for each in listed if domain.holds(constant_of(each))]
        members = [constant(constant_of(each)) for each in listed]
    elif type_ is Plain.TIME or (_is_subquery_time(node.this, subject) and any(map(_has_fraction, listed))):
        subject = cast_to(subject, type_)
    if type_ is Plain.TIME:
        members = [_pad_time(constant_of(each), domain.scale if domain else _MOST_SECOND_PLACES) for each in listed]
    if domain and not members:
        return _never(subject, domain)
    return exp.In(this=operand(subject, exp.In), expressions=members)


def _pad_time(value: time, places: int) -> Expr:
    """MySQL compares the times of an IN as text, so each needs just as many places as the subject has."""
    text = value.isoformat("microseconds")[: len("00:00:00.") + places].removesuffix(".")
    return exp.Var(this=f"TIME '{text}'")


COMPARISONS: Translations = {
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ), compare),
    exp.In: _in,
}
