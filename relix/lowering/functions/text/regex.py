"""Functions of regular expressions, which are RE2's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from relix.algebra.types import BOOLEAN, NUMBER, STRING, Type
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.comparison import compare
from relix.lowering.scalars.display import concat, quote_value
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.matching import (
    all_matches,
    fails_to_match,
    fully_matches,
    if_else,
    matches,
    replace_matches,
)
from relix.lowering.scalars.numbers import compare_to_constant, whole_argument
from relix.lowering.scalars.times.calendar import integer_arithmetic
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.translations.patterns import IGNORING_CASE, NOT_PLAIN, plain_tokens
from relix_dialects.types import INT64, ListOf, Plain, exact

FAMILY = Family("string")

# A code point that Unicode keeps from ever being a character.
_MARK = "\U0010ffff"
_BACKTRACKING = r".*(?:\(\?<?[=!]|\\[1-9k]).*"


def _is_plain(pattern: Expr) -> bool:
    return is_literal(pattern) and plain_tokens(constant_of(pattern)) is not None


def _apply_flags(pattern: Expr, flags: Expr) -> Expr:
    """The last of `i` and `c` wins."""
    ignoring = fully_matches(flags, ".*ig*")
    if isinstance(ignoring, bool) and is_literal(pattern):
        return sql.literal(IGNORING_CASE * ignoring + constant_of(pattern))
    prefix = if_else(ignoring, sql.literal(IGNORING_CASE), sql.literal(""))
    return pattern if ignoring is False else concat([prefix, pattern])


def _with_pattern(name: str, body: Callable[..., Expr], count: int = 2, legal: str = "ic") -> Callable[..., Expr]:
    """For `count` texts and perhaps flags. `body` gets the flags, the text, a usable pattern and the rest."""

    def check_pattern(flags: Expr, text: Expr, pattern: Expr, *rest: Expr) -> Expr:
        usable = sql.call(Op.VALID_PATTERN, Plain.STRING, _apply_flags(pattern, flags))
        subject = text
        if not is_literal(pattern) or "\\B" in constant_of(pattern):
            inside = sql.call(Op.SPLITS_CHARACTERS, Plain.BOOLEAN, text, usable)
            subject = fail_if(text, [flags, *rest], inside, f"{name} cannot match \\B alone in text that is not ASCII")
        reasons = "RE2 has no look-around and no back-references", "it is not a regular expression in RE2's syntax"
        why = if_else(fully_matches(pattern, _BACKTRACKING), *map(sql.literal, reasons))
        message = f"{name} cannot use the pattern ", quote_value(pattern), ": ", why
        return fail_if(
            body(flags, subject, usable, *rest), [flags, text, pattern, *rest], sql.is_null(usable), *message
        )

    def lower(context: ScalarContext, *arguments: Expr) -> Expr:
        def of(flags: Expr, text: Expr, pattern: Expr, *rest: Expr) -> Expr:
            if _is_plain(flagged := _apply_flags(pattern, flags)):
                result = body(flags, text, flagged, *rest)
            elif context.local:
                result = check_pattern(flags, text, pattern, *rest)
            else:
                raise Declined(NOT_PLAIN)
            message = f"{name} cannot use the flags ", quote_value(flags), f": it has {', '.join(legal)}"
            return fail_if(result, [text, pattern, *rest], fails_to_match(flags, f"[{legal}]*"), *message)

        return sql.let_all([arguments[count] if arguments[count:] else sql.literal(""), *arguments[:count]], of)

    return lower


def _define(name: str, returns: Type, body: Callable[..., Expr]) -> None:
    FAMILY.define(name, [STRING] * 2, [STRING] * 3, returns=returns, safe_by_constants=True)(_with_pattern(name, body))


def _first(flags: Expr, text: Expr, pattern: Expr) -> Expr:
    return sql.case(Plain.STRING, [(matches(text, pattern), sql.call(Op.FIRST_MATCH, Plain.STRING, text, pattern))])


def _count(flags: Expr, text: Expr, pattern: Expr) -> Expr:
    return sql.call(Op.CARDINALITY, exact(10), all_matches(text, pattern))


def _replace(flags: Expr, text: Expr, pattern: Expr, replacement: Expr) -> Expr:
    return if_else(
        fully_matches(flags, ".*g.*"), *(replace_matches(text, pattern, replacement, every) for every in (True, False))
    )


_define("REGEXP_LIKE", BOOLEAN, lambda flags, text, pattern: matches(text, pattern))
_define("REGEXP_SUBSTR", STRING, _first)
_define("REGEXP_COUNT", NUMBER, _count)


def _replace_nth(
    context: ScalarContext, number: Expr, flags: Expr, text: Expr, pattern: Expr, replacement: Expr
) -> Expr:
    """Each match is set off with its replacement by a mark, and one of each such pair is then left out."""
    marked = replace_matches(text, pattern, concat([f"{_MARK}\\&{_MARK}", replacement, _MARK]))

    def pick(pieces: Expr) -> Expr:
        def piece(place: Expr) -> Expr:
            # Pieces come in threes: the text before a match, the match, and its replacement.
            def is_at(factor: int, offset: int) -> Expr:
                return compare(context, place, "=", integer_arithmetic(context, number, "*", factor, "-", offset))

            is_replacement = compare(context, sql.call(Op.REMAINDER, INT64, place, sql.literal(3)), "=", sql.literal(0))
            own = sql.call(Op.ELEMENT, Plain.STRING, pieces, place)
            dropped = sql.any_of([is_at(3, 1), is_replacement])
            return sql.case(Plain.STRING, [(is_at(3, 0), own), (dropped, sql.literal(""))], own)

        places = sql.call(Op.SERIES, ListOf(INT64), sql.literal(1), sql.call(Op.CARDINALITY, exact(10), pieces))
        return sql.call(Op.JOIN_TEXTS, Plain.STRING, nested.map_elements(places, piece), sql.literal(""))

    nth = sql.let(sql.call(Op.SPLIT_TEXT, ListOf(Plain.STRING), marked, sql.literal(_MARK)), pick)
    has_mark = matches(concat([text, replacement]), sql.literal(_MARK))
    nth = fail_if(nth, [], has_mark, "REGEXP_REPLACE cannot count matches in a text that holds U+10FFFF")
    return if_else(compare_to_constant(number, exp.EQ, 0), replace_matches(text, pattern, replacement), nth)


@FAMILY.define(
    "REGEXP_REPLACE",
    [STRING] * 3,
    [*[STRING] * 3, (STRING, NUMBER)],
    [*[STRING] * 3, NUMBER, (STRING, NUMBER)],
    [*[STRING] * 3, NUMBER, NUMBER, STRING],
    counts_from=3,
    returns=STRING,
    safe_by_constants=True,
)
def _replace_from(context: ScalarContext, text: Expr, pattern: Expr, replacement: Expr, *options: Expr) -> Expr:
    """The options are a position to start at, then which match to replace, and flags."""
    counts = [whole_argument("REGEXP_REPLACE", each) for each in options if type_of(each) is not Plain.STRING]
    flags = [each for each in options if type_of(each) is Plain.STRING]

    def replace(subject: Expr, *number: Expr) -> Expr:
        body = partial(_replace_nth, context, *number) if number else _replace
        return _with_pattern("REGEXP_REPLACE", body, 3, "icg")(context, subject, pattern, replacement, *flags)

    def from_position(whole: Expr, start: Expr, *number: Expr) -> Expr:
        before = sql.call(Op.LEFT, Plain.STRING, whole, integer_arithmetic(context, start, "-", 1))
        result = concat([before, replace(sql.call(Op.SUBSTRING, Plain.STRING, whole, start), *number)])
        for given, least, role in zip((start, *number), (1, 0), ("a position", "an occurrence"), strict=False):
            too_low = compare_to_constant(given, exp.LT, least)
            result = fail_if(result, [whole], too_low, f"REGEXP_REPLACE needs {role} of {least} or more")
        return result

    return sql.let_all([text, *counts], from_position) if counts else replace(text)
