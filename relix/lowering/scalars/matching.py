"""Matching text: by regular expressions, and by LIKE."""

from __future__ import annotations

import re

from sqlglot import exp

from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_if
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import ListOf, Plain


def matches(text: Expr, pattern: Expr) -> Expr:
    return sql.call(Op.MATCHES, Plain.BOOLEAN, text, pattern)


def all_matches(text: Expr, pattern: Expr) -> Expr:
    return sql.call(Op.ALL_MATCHES, ListOf(Plain.STRING), text, pattern)


def replace_matches(text: Expr, pattern: Expr, replacement: Expr, every: bool = True) -> Expr:
    return sql.call(Op.REPLACE_MATCHES, Plain.STRING, text, pattern, replacement, sql.literal(every))


def fully_matches(text: Expr, regex: str) -> Expr | bool:
    """Whether the whole text matches a pattern of ours, which Python must read as RE2 does; at once for a constant."""
    if is_literal(text):
        return re.fullmatch(regex, constant_of(text), re.DOTALL) is not None
    return matches(text, sql.literal(f"^(?:{regex})$"))


def fails_to_match(text: Expr, regex: str) -> Expr | bool:
    has = fully_matches(text, regex)
    return not has if isinstance(has, bool) else sql.negation(has)


def if_else(predicate: Expr | bool, then: Expr, otherwise: Expr) -> Expr:
    """One of two values of one type, by a predicate that may be known already. NULL if the test is."""
    if isinstance(predicate, bool):
        return then if predicate else otherwise
    return sql.case(type_of(then), [(sql.literal(True), then), (sql.literal(False), otherwise)], subject=predicate)


def like(text: Expr, pattern: Expr, escape: str | None) -> Expr:
    if escape is None:
        return sql.binary_predicate(exp.Like, text, pattern)
    escape_regex = escape if escape.isalnum() or not escape.isascii() else f"\\{escape}"

    def of(subject: Expr, given: Expr) -> Expr:
        unfinished = fails_to_match(given, f"(?:{escape_regex}.|[^{escape_regex}])*")
        predicate = _like_escaped(subject, given, escape_regex) if unfinished is not True else sql.null(Plain.BOOLEAN)
        return fail_if(
            predicate, [subject], unfinished, "the LIKE pattern ", quote_value(given), " ends in its escape character"
        )

    return sql.let_all([text, pattern], of)


def _like_escaped(text: Expr, pattern: Expr, escape_regex: str) -> Expr:
    """`escape_regex` is the user's escape character, as a regular expression. Ours is `!`."""
    if not is_literal(pattern):
        ours = replace_matches(pattern, sql.literal(f"{escape_regex}(.)|(!)"), sql.literal(r"!\1\2"))
        return sql.call(Op.LIKE_ESCAPED, Plain.BOOLEAN, text, ours)
    pieces = re.findall(f"{escape_regex}(.)|(.)", constant_of(pattern), re.DOTALL)
    if not any(escaped in ("%", "_") for escaped, _ in pieces):
        return sql.binary_predicate(exp.Like, text, sql.literal("".join(map("".join, pieces))))
    written = (f"!{a}{b}" if a in ("%", "_", "!") or b == "!" else a + b for a, b in pieces)
    return sql.call(Op.LIKE_ESCAPED, Plain.BOOLEAN, text, sql.literal("".join(written)))
