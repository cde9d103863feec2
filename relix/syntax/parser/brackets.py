"""Bracket lookahead: decides whether a bracket in an expression holds a subquery, a quantifier's list or a value."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from relix.syntax.lexer.keywords import BINARY_OPERATORS, CANONICAL, LITERAL_TYPES, OPERATOR_LETTERS, RELATION_STARTERS
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.actions.temporal import starts_interval
from relix.syntax.parser.clause_keywords import starts_row_clause

_NAMES = ("word", "delimited")
_PREFIX_GLYPHS = frozenset([*OPERATOR_LETTERS, "∀"])
_ENDS_OF_VALUES = {*_NAMES, "number", "string", "parameter", ")", "]", "}"}
# Words that go on with a value, so that neither they nor a bracket after them starts a clause or an input.
_LINKS = {"AND", "OR", "NOT", "IS", "IN", "LIKE", "ILIKE", "BETWEEN", "MATCHES", "AT", "COLLATE"}
_BEFORE_VALUES = _LINKS | {"ANY", "SOME", "ALL", "EXISTS", "FROM", "CASE", "WHEN", "THEN", "ELSE", "ZONE"}
# A touching bracket after one of these is its input or its predicate, and no call.
NEVER_CALLED = frozenset({"DISTINCT", "WHY", "SELECT", "PROJECT"})


class Brackets:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens

    def holds_relation(self, at: int) -> bool:
        """Whether the token at `at` is a "(" and what follows starts with a prefix operator, or has a binary one."""
        if self._tokens[at].kind != "(":
            return False
        first = self._tokens[at + 1]
        if first.kind in _PREFIX_GLYPHS or (first.keyword in RELATION_STARTERS and self._is_operator(at + 1)):
            return True
        if starts_row_clause(self._tokens, at + 1):
            return True
        return first.kind in (*_NAMES, "(") and self._is_between_relations(self._after_operand(at + 1))

    def after(self, opening: int) -> int:
        """The index of the token after the matching closing bracket."""
        return self._after[opening]

    def follows_quantifier(self, at: int) -> bool:
        """Whether ANY or ALL is a quantifier before this token. Otherwise it is a column, as in `σ a = any (R)`."""
        tokens = self._tokens
        if tokens[at].kind != "(" or tokens[at + 1].kind == "end":
            return tokens[at].kind == "{"
        first, second = tokens[at + 1 : at + 3]
        is_literal = first.kind in ("number", "string", "parameter", "-", "⊥") or first.keyword in ("TRUE", "FALSE")
        is_temporal = first.keyword in LITERAL_TYPES and second.kind == "string"
        is_temporal |= first.keyword == "INTERVAL" and starts_interval(tokens[at + 2 : at + 5])
        has_comma = any(tokens[each].kind == "," for each in self._inside(at))
        return is_literal or is_temporal or has_comma or self.holds_relation(at)

    def _is_operator(self, at: int) -> bool:
        """Whether a word such as ORDER or LIMIT is the operator, and not a column of that name."""
        word, following = self._tokens[at : at + 2]
        if following.kind in (*_NAMES, "number", "string", "parameter", "[", "{") and following.keyword not in _LINKS:
            return True
        if following.kind == "*" and word.keyword == "PROJECT":
            return self._tokens[at + 2].kind == "," or self._tokens[at - 2].keyword == "EXISTS"
        if following.kind == "(" and word.keyword in NEVER_CALLED:
            return True
        return any(map(self._opens_input, self._inside(at - 1)))

    def _opens_input(self, at: int) -> bool:
        before, token = self._tokens[at - 1 : at + 1]
        is_call = before.kind in _NAMES and before.end == token.start
        return (
            token.kind == "(" and before.kind in _ENDS_OF_VALUES and not (is_call or before.keyword in _BEFORE_VALUES)
        )

    def _after_operand(self, at: int) -> int:
        tokens = self._tokens
        while tokens[at].kind in _NAMES and tokens[at + 1].kind == ".":
            at += 2
        at += tokens[at].kind in _NAMES
        return self._after[at] if tokens[at].kind == "(" else at

    def _is_between_relations(self, at: int) -> bool:
        written = [CANONICAL.get(each.keyword, each.keyword) or each.kind for each in self._tokens[at : at + 3]]
        is_postfix = written[0] == "⁺" or written == ["*", "OVER", "("]
        return is_postfix or written[0] in BINARY_OPERATORS or written[:2] == ["OUTER", "LATERAL"]

    def _inside(self, opening: int) -> Iterator[int]:
        """The tokens in a bracket, without those in the brackets within it."""
        at = opening + 1
        while at < self._after[opening]:
            yield at
            at = self._after.get(at, at + 1)

    @cached_property
    def _after(self) -> dict[int, int]:
        """For each opening bracket, the index of the token after its closing one."""
        after, still_open = {}, []
        for at, token in enumerate(self._tokens):
            if token.kind in ("(", "[", "{"):
                still_open.append(at)
            elif token.kind in (")", "]", "}") and still_open:
                after[still_open.pop()] = at + 1
        return after | dict.fromkeys(still_open, len(self._tokens) - 1)
