"""Unbounded lookahead, for the two constructs that need it: a USING after its operand, and CASE."""

from __future__ import annotations

from relix.syntax.lexer.keywords import CANONICAL, RELATION_STARTERS
from relix.syntax.lexer.tokens import Token

_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_JOINS = frozenset("⋈⨝⟕⟖⟗⋉▷")
_STARTS_OF_VALUES = ("word", "delimited", "number", "string", "parameter", "(", "[", "{", "-")
_NAMES = ("word", "delimited")


def _is_join(token: Token) -> bool:
    return (CANONICAL.get(token.keyword) or token.kind) in _JOINS


def move_using_first(tokens: list[Token]) -> list[Token]:
    """Reorders `L op R USING (…)` to `L op USING (…) R`: until USING is seen, R could start a join's predicate."""
    result = list(tokens)
    for at, token in enumerate(tokens):
        if token.keyword == "USING" and tokens[at + 1].kind == "(" and (start := _start_of_operand(result, at)):
            end = next((i + 1 for i in range(at, len(tokens)) if tokens[i].kind == ")"), at)
            result[start:end] = result[at:end] + result[start:at]
    return result


def _start_of_operand(tokens: list[Token], end: int) -> int | None:
    """The start of a join's right operand that ends before `end`: a path, or text that closes with a bracket."""
    last, depth = tokens[end - 1], 0
    if last.kind not in (")", *_NAMES) or _is_join(last) or last.keyword in RELATION_STARTERS:
        return None
    for at in reversed(range(end)):
        token = tokens[at]
        if depth == 0 and _is_join(token):
            return at + 1
        depth += _DEPTHS.get(token.kind, 0)
        if depth > 0 or (last.kind != ")" and token.kind not in (".", *_NAMES)):
            break
    return None


def starts_case(tokens: list[Token], at: int) -> bool:
    """Whether the word CASE here has the rest of its form after it. Otherwise it is a name."""
    if tokens[at + 1].kind not in _STARTS_OF_VALUES:
        return False
    depth, has_when = 0, False
    for index in range(at + 1, len(tokens)):
        token = tokens[index]
        depth += _DEPTHS.get(token.kind, 0)
        if depth < 0 or (depth == 0 and (token.kind == "," or token.keyword == "THEN")):
            return has_when and token.keyword == "THEN"
        has_when |= depth == 0 and token.keyword == "WHEN"
    return False
