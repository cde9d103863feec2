"""Functions of regular expressions, which are RE2's."""

from __future__ import annotations

from collections.abc import Callable

from relix.algebra.types import BOOLEAN, NUMBER, STRING, Type
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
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
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.patterns import IGNORING_CASE, NOT_PLAIN, plain_tokens
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_dialects.types import Plain, exact

FAMILY = Family("string")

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


def _define(name: str, returns: Type, body: Callable[..., Expr], count: int = 2, legal: str = "ic") -> None:
    """A function of `count` texts and perhaps flags. `body` gets the flags, the text, a usable pattern and the rest."""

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

    FAMILY.define(name, [STRING] * count, [STRING] * (count + 1), returns=returns, safe_by_constants=True)(lower)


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
_define("REGEXP_REPLACE", STRING, _replace, count=3, legal="icg")
