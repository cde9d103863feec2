"""Contextual keywords of γ, λ and TOP, which are keywords only when the rest of their clause follows."""

from __future__ import annotations

from collections.abc import Callable

from relix.syntax.lexer.keywords import AGGREGATES, UNRESERVED_AGGREGATES
from relix.syntax.lexer.tokens import Token

_SECOND_WORDS = {"GROUPING": "SETS", "WITH": "TIES"}


def unreserved_aggregate_terminal(tokens: list[Token], at: int) -> str | None:
    """The terminal for an aggregate whose name is not reserved. Its bracket must touch it."""
    word, following = tokens[at : at + 2]
    if word.keyword not in UNRESERVED_AGGREGATES or following.kind != "(" or following.start != word.end:
        return None
    return "of_truths" if word.keyword in ("BOOL_AND", "BOOL_OR", "EVERY") else "of_values"


def is_aggregate_call(tokens: list[Token], at: int) -> bool:
    return tokens[at].keyword in AGGREGATES | UNRESERVED_AGGREGATES and tokens[at + 1].kind == "("


def starts_row_clause(tokens: list[Token], at: int) -> bool:
    """Whether this is the OFFSET or the FETCH that starts a λ."""
    word = tokens[at].keyword
    if word == "OFFSET":
        return tokens[at + 1].kind in ("number", "parameter")
    return word == "FETCH" and tokens[at + 1].keyword in ("FIRST", "NEXT")


def is_only_a_name(tokens: list[Token], at: int, after: Callable[[int], int]) -> bool:
    """Whether a contextual keyword is a name here. `after` gives the index past a closing bracket."""
    word, following = tokens[at].keyword, tokens[at + 1]
    if word in ("ROLLUP", "CUBE"):
        if following.kind != "(":
            return True
        # In `γ cube (R)` the bracket is the input.
        then = tokens[after(at + 1)]
        goes_on = then.kind in (",", "(") or then.keyword in AGGREGATES | UNRESERVED_AGGREGATES
        return not (goes_on or (at == 0 and then.kind == "end"))
    if word == "DISTINCT":
        return following.kind in (")", ",", ".", "+", "/", "%", "||") or (
            following.kind == "*" and tokens[at + 2].kind != ")"
        )
    if word in ("OFFSET", "FETCH"):
        return not starts_row_clause(tokens, at)
    return word in _SECOND_WORDS and following.keyword != _SECOND_WORDS[word]
