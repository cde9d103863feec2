"""Functions of text as SQL databases have them, which take positions and lengths more loosely."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.types import ANY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.functions.text.basic import LENGTH
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.expressions import check_type
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.matching import all_matches, if_else, matches
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_dialects.types import Plain, exact

FAMILY = Family("string")
define = FAMILY.define

_LONGEST = 10**8
_TOO_LONG = f"would make more than {_LONGEST:,} characters"
_IN_WORDS = r"\p{L}\p{Nd}"


def _at_least(least: int, number: Expr) -> Expr:
    if is_literal(number):
        return sql.literal(max(least, int(constant_of(number))))
    below = sql.binary_predicate(exp.LT, number, sql.literal(least))
    return sql.case(LENGTH, [(below, convert(sql.literal(least), LENGTH))], convert(number, LENGTH))


def _is_empty(text: Expr) -> Expr | bool:
    return constant_of(text) == "" if is_literal(text) else sql.binary_predicate(exp.EQ, text, sql.literal(""))


def _define_substring(name: str) -> None:
    def slice_text(text: Expr, start: Expr, count: Expr) -> Expr:
        first = _at_least(1, start)
        # The positions before the first use up the count too.
        if is_literal(start) and is_literal(count):
            left = sql.literal(constant_of(count) + constant_of(start) - constant_of(first))
        elif is_literal(start) and constant_of(start) >= 1:
            left = count
        else:
            left = sql.binary(exp.Sub, LENGTH, sql.binary(exp.Add, LENGTH, count, start), first)
        result = sql.call(Op.SUBSTRING, Plain.STRING, text, first, _at_least(0, left))
        return fail_if(
            result, [text, start], compare_to_constant(count, exp.LT, 0), f"{name} needs a length of 0 or more"
        )

    @define(name, [STRING, NUMBER], [STRING, NUMBER, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
    def lower(context: ScalarContext, text: Expr, *numbers: Expr) -> Expr:
        start, *count = (whole_argument(name, each) for each in numbers)
        if count:
            return sql.let_all([text, start, *count], slice_text)
        return sql.let(start, lambda bound: sql.call(Op.SUBSTRING, Plain.STRING, text, _at_least(1, bound)))


_define_substring("SUBSTRING")
_define_substring("SUBSTR")


@define("STRPOS", [STRING, STRING], returns=NUMBER)
def _position(context: ScalarContext, text: Expr, sought: Expr) -> Expr:
    return sql.call(Op.POSITION, LENGTH, text, sought)


@define("CHARINDEX", [STRING, STRING], returns=NUMBER)
def _position_of(context: ScalarContext, sought: Expr, text: Expr) -> Expr:
    return _position(context, text, sought)


@define("ASCII", [STRING], returns=NUMBER)
def _first_code(context: ScalarContext, text: Expr) -> Expr:
    zero = convert(sql.literal(0), exact(7))
    return sql.let(text, lambda bound: if_else(_is_empty(bound), zero, sql.call(Op.CODE_POINT, exact(7), bound)))


@define("CONCAT", [ANY], returns=STRING, variadic=True, takes_null=True)
def _concatenate(context: ScalarContext, *values: Expr) -> Expr:
    return _concatenate_with(context, sql.literal(""), *values)


@define("CONCAT_WS", [STRING, ANY], returns=STRING, variadic=True, takes_null=True)
def _concatenate_with(context: ScalarContext, between: Expr, *values: Expr) -> Expr:
    separator = convert(check_type(context, between, STRING, "the separator of CONCAT_WS"), Plain.STRING)
    return sql.call(Op.CONCAT_WITH, Plain.STRING, separator, *map(display, values))


def _define_pad(name: str, op: Op) -> None:
    def pad(text: Expr, length: Expr, filling: Expr) -> Expr:
        wanted = _at_least(0, length)
        within = fail_if(wanted, [text], compare_to_constant(length, exp.GT, _LONGEST), f"{name} {_TOO_LONG}")
        cut = sql.call(Op.LEFT, Plain.STRING, text, wanted)
        return if_else(_is_empty(filling), cut, sql.call(op, Plain.STRING, text, within, filling))

    @define(name, [STRING, NUMBER], [STRING, NUMBER, STRING], counts_from=1, returns=STRING, safe_by_constants=True)
    def lower(context: ScalarContext, text: Expr, length: Expr, filling: Expr | None = None) -> Expr:
        return sql.let_all([text, whole_argument(name, length), filling or sql.literal(" ")], pad)


_define_pad("LPAD", Op.LPAD)
_define_pad("RPAD", Op.RPAD)


@define("REVERSE", [STRING], returns=STRING)
def _reverse(context: ScalarContext, text: Expr) -> Expr:
    return sql.call(Op.REVERSE, Plain.STRING, text)


def _define_repeat(name: str) -> None:
    def repeat(text: Expr, count: Expr) -> Expr:
        length = sql.binary(exp.Mul, exact(20), sql.call(Op.LENGTH, LENGTH, text), count)
        # The check is inside, or a backend would compute a constant too large to hold before it came to the check.
        times = fail_if(
            convert(_at_least(0, count), LENGTH),
            [],
            compare_to_constant(length, exp.GT, _LONGEST),
            f"{name} {_TOO_LONG}",
        )
        return sql.call(Op.REPEAT, Plain.STRING, text, times)

    @define(name, [STRING, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
    def lower(context: ScalarContext, text: Expr, count: Expr) -> Expr:
        return sql.let_all([text, whole_argument(name, count)], repeat)


_define_repeat("REPEAT")
_define_repeat("REPLICATE")


@define("SPLIT_PART", [STRING, STRING, NUMBER], counts_from=2, returns=STRING, safe_by_constants=True)
def _split_part(context: ScalarContext, text: Expr, between: Expr, position: Expr) -> Expr:
    def piece(*operands: Expr) -> Expr:
        result = sql.call(Op.SPLIT_PART, Plain.STRING, *operands)
        return fail_if(
            result, operands[:2], compare_to_constant(operands[2], exp.EQ, 0), "SPLIT_PART counts from 1 or -1, not 0"
        )

    return sql.let_all([text, between, whole_argument("SPLIT_PART", position)], piece)


@define("INITCAP", [STRING], returns=STRING)
def _capitalise(context: ScalarContext, text: Expr) -> Expr:
    def capitalise(run: Expr) -> Expr:
        first = sql.call(Op.LEFT, Plain.STRING, run, sql.literal(1))
        # The whole word is made lower case, since a final sigma depends on the letter before it. İ becomes two.
        second = if_else(sql.binary_predicate(exp.EQ, first, sql.literal("İ")), sql.literal(3), sql.literal(2))
        rest = sql.call(Op.SUBSTRING, Plain.STRING, sql.call(Op.LOWER, Plain.STRING, run), second)
        word = concat([sql.call(Op.UPPER, Plain.STRING, first), rest])
        return if_else(matches(first, sql.literal(f"[{_IN_WORDS}]")), word, run)

    runs = all_matches(text, sql.literal(f"[{_IN_WORDS}]+|[^{_IN_WORDS}]+"))
    return sql.call(Op.JOIN_TEXTS, Plain.STRING, nested.map_elements(runs, capitalise), sql.literal(""))
