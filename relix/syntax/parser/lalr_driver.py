"""The LALR driver: runs the tables over tokens, building each node as its rule is reduced.

A word is a keyword or a name by where it stands. Only the stack tells that exactly (a state's lookaheads are merged
with those of other places), which is why the tables are run here and not by Lark.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from relix.syntax.lexer.keywords import AGGREGATES, BINARY_OPERATORS, CANONICAL, LITERAL_TYPES, RELATION_STARTERS
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.actions import (
    aggregates,
    in_engine,
    predicates,
    relations,
    scalars,
    statements,
    temporal,
    window_frames,
)
from relix.syntax.parser.brackets import Brackets
from relix.syntax.parser.clause_keywords import is_aggregate_call, is_only_a_name, unreserved_aggregate_terminal
from relix.syntax.parser.lalr_tables import load_tables
from relix.syntax.parser.lookahead import move_using_first, starts_case
from relix.syntax.parser.syntax_errors import unexpected_token_error
from relix_dialects.checkpoints import checkpoint


@functools.cache
def _builders() -> list[Callable[..., Any] | None]:
    modules = (
        scalars,
        predicates,
        temporal,
        relations,
        aggregates,
        window_frames,
        in_engine,
        statements,
    )
    known = {name: builder for module in modules for name, builder in vars(module).items()}
    return [known[rule.builder] if rule.builder else None for rule in load_tables().rules]


@functools.cache
def _terminals() -> frozenset[str]:
    return frozenset(terminal for state in load_tables().actions for terminal in state)


class LalrDriver:
    """One parse of `tokens`, which finish with an `end`."""

    def __init__(self, tokens: list[Token], start: str) -> None:
        self._tokens = move_using_first(tokens)
        self._brackets = Brackets(self._tokens)
        self._actions, self._gotos, self._rules, starts = load_tables()
        first, self._last = starts[start]
        self._states = [first]
        self._starts_in_group = start in ("aggregate", "group_result")
        self._values: list[Any] = []
        self._offsets: list[int] = []  # where the text of each value starts

    def run(self) -> Any:
        actions, gotos, rules, builders = self._actions, self._gotos, self._rules, _builders()
        states, values, offsets = self._states, self._values, self._offsets
        span, end = self._tokens[0].source.span, 0
        for index, token in enumerate(self._tokens):
            checkpoint()
            terminal = self._terminal(index)
            if not self._accepts(terminal):
                raise unexpected_token_error(self._tokens, index, self._expected())
            while (action := actions[states[-1]][terminal]) < 0:
                name, length, _, picks = rules[~action]
                builder = builders[~action]
                if length == 1 and builder is None and name[0] != "_" and not picks[0][1]:  # type: ignore[index]
                    states[-1] = gotos[states[-2]][name]
                else:
                    base = len(values) - length
                    start = offsets[base] if length else end
                    parts = _pick_arguments(values, base, picks)
                    del states[base + 1 :], values[base:], offsets[base:]
                    values.append(
                        builder(span(start, end), *parts) if builder else parts if name[0] == "_" else parts[0]
                    )
                    offsets.append(start)
                    states.append(gotos[states[-1]][name])
                if states[-1] == self._last and terminal == "end":
                    return values[0]
            states.append(action)
            values.append(token)
            offsets.append(token.start)
            end = token.end
        raise AssertionError("the tokens have no end")

    def _expected(self) -> set[str]:
        """What can come next. The grammar takes an aggregate for a term anywhere, but only a γ has one."""
        found = {each for each in _terminals() if self._accepts(each)} - {"last_comma", "before_star"}
        # MAX is also a keyword of its own.
        keeps_all = self._open_group() or self._starts_in_group or "ARGMAX" not in found
        return found if keeps_all else found - {*AGGREGATES, "of_values", "of_truths"}

    def _accepts(self, terminal: str) -> bool:
        """Whether the terminal can come next. This tries the reductions that it would cause, and changes nothing."""
        states = self._states
        kept, pushed, state = len(states), list[int](), states[-1]
        while (action := self._actions[state].get(terminal)) is not None:
            if action >= 0:
                return True
            rule = self._rules[~action]
            if rule.length >= len(pushed):
                kept -= rule.length - len(pushed)
                pushed = [self._gotos[states[kept - 1]][rule.name]]
            else:
                del pushed[len(pushed) - rule.length :]
                pushed.append(self._gotos[pushed[-1]][rule.name])
            state = pushed[-1]
            if state == self._last and terminal == "end":
                return True
        return False

    def _terminal(self, index: int) -> str:
        tokens = self._tokens
        token = tokens[index]
        if token.kind == "word":
            word = token.keyword
            keyword = CANONICAL.get(word, word)
            if word in RELATION_STARTERS and _ends_operand(tokens[index + 1]) and self._is_loop_name(word):
                return "word"
            if word == "CASE" and not starts_case(tokens, index):
                return "word"
            if word == "INTERVAL" and not temporal.starts_interval(tokens[index + 1 : index + 4]):
                return "word"
            if temporal.is_interval_unit(tokens[index - 1], token) and self._accepts("time_unit"):
                return "time_unit"
            if word == "EXISTS" and not self._brackets.holds_relation(index + 1):
                return "word"
            if word == "ALL" and tokens[index - 1].keyword == "FIX" and tokens[index + 1].kind == "(":
                return "word"
            if word in ("ANY", "SOME", "ALL") and self._accepts("ANY"):
                return word if self._brackets.follows_quantifier(index + 1) else "word"
            if (aggregate := unreserved_aggregate_terminal(tokens, index)) and self._accepts(aggregate):
                return aggregate if self._takes_aggregate(index) else "word"
            if word in AGGREGATES and self._accepts("word") and not self._takes_aggregate(index):
                return "word"
            if keyword in _terminals() and self._accepts(keyword):
                is_operator = word in RELATION_STARTERS and self._accepts("UNIT")
                if not is_operator and self._accepts("word") and is_only_a_name(tokens, index, self._brackets.after):
                    return "word"
                meant = not self._accepts("word") or _is_keyword(word, tokens[index + 1 : index + 3])
                return keyword if meant else "word"
        elif token.kind == "(":
            if index and tokens[index - 1].end == token.start and self._accepts("call"):
                return "call"
            if self._accepts("sub") and self._brackets.holds_relation(index):
                return "sub"
            if self._accepts("keys") and tokens[self._brackets.after(index)].kind in (",", ")"):
                return "keys"
            if self._accepts("columns") and _lists_columns([each.kind for each in tokens[index + 2 : index + 4]]):
                return "columns"
        elif token.kind == "{" and self._accepts("set"):
            return "set"
        elif token.kind == "." and tokens[index + 1].kind == "*" and self._accepts("before_star"):
            return "before_star"
        elif token.kind == "," and tokens[index + 1].kind == "(" and self._ends_group(index):
            return "last_comma"
        return token.kind

    def _open_group(self) -> Token | None:
        """The γ whose clause is being read, if the innermost operator is one."""
        for state, value in zip(self._states[-2::-1], reversed(self._values), strict=True):
            if self._actions[state].get("UNIT", -1) >= 0:
                is_group = isinstance(value, Token) and (CANONICAL.get(value.keyword) or value.kind) == "γ"
                return value if is_group else None
        return None

    def _takes_aggregate(self, index: int) -> bool:
        """Whether an aggregate's name starts one here. Inside an expression, its bracket must touch it."""
        before, word, following = self._tokens[index - 1], *self._tokens[index : index + 2]
        if not ((group := self._open_group()) or self._starts_in_group):
            return False
        return (
            word.end == following.start
            or index == 0
            or before is group
            or before.kind == ","
            or before.keyword == "BY"
            or not self._accepts("word")
        )

    def _ends_group(self, comma: int) -> bool:
        """Whether the bracket after a comma is the input of a γ that has an aggregate, and not one more item."""
        tokens, group = self._tokens, self._open_group()
        if group is None or not self._accepts("last_comma"):
            return False
        end = self._brackets.after(comma + 1)
        if not any(is_aggregate_call(tokens, at) for at in range(tokens.index(group), comma)):
            return False
        is_item = any(is_aggregate_call(tokens, at) for at in range(comma, end - 1)) or tokens[end].kind in "+-*/%"
        return self._brackets.holds_relation(comma + 1) or not is_item

    def _is_loop_name(self, word: str) -> bool:
        """Whether a relation may come next, in the step of a loop so called: the stack holds `FIX name ( base ,`."""
        values = self._values
        return self._accepts("UNIT") and any(
            isinstance(opening, Token)
            and opening.keyword in ("FIX", "ALL", "ITERATE")
            and isinstance(name, str)
            and name.upper() == word
            and isinstance(comma, Token)
            and comma.kind == ","
            for opening, name, comma in zip(values, values[1:], values[4:], strict=False)
        )


def _ends_operand(token: Token) -> bool:
    written = CANONICAL.get(token.keyword, token.keyword) or token.kind
    return written in BINARY_OPERATORS or written in (")", ",", "⁺", "*")


def _pick_arguments(values: list[Any], base: int, picks: list[tuple[int, bool] | None]) -> list[Any]:
    parts: list[Any] = []
    for pick in picks:
        if pick is None:
            parts.append(None)
        elif not pick[1]:
            parts.append(values[base + pick[0]])
        elif parts:
            parts += values[base + pick[0]]
        else:
            # Growing the list that is there, instead of copying it, keeps a long one linear.
            parts = values[base + pick[0]]
    return parts


def _is_keyword(word: str, after: list[Token]) -> bool:
    """Whether a word that could be a keyword or a name here is the keyword, judged by the tokens after it."""
    following = after[0]
    if word in LITERAL_TYPES:
        return following.kind == "string" or (word, following.keyword, after[-1].keyword) == (
            "TIMESTAMP",
            "WITH",
            "TIME",
        )
    if word in AGGREGATES or word == "USING":
        return following.kind == "("
    if word == "OUTER":
        return following.kind in ("word", "delimited") and following.keyword != "WITH"
    if word in ("BETWEEN", "MATCHES", "ILIKE"):
        # Otherwise it is the right input of a join whose predicate ends with a bracket.
        return not (_ends_operand(following) or following.kind in (".", "}", "end"))
    if word == "STABLE":
        return following.kind != "," and following.keyword != "WITHIN"
    if word == "AT":
        return following.kind == "string" or (following.keyword, after[-1].keyword) == ("TIME", "ZONE")
    if word == "AS":
        return following.kind != ":"
    if word in ("SOURCE", "RELATION", "FUNCTION"):
        return not (following.keyword == "FROM" and after[-1].kind == "string")
    return True


def _lists_columns(kinds: list[str]) -> bool:
    """Whether a bracket after ρ holds columns and not its input, given what follows the bracket's first token."""
    return kinds[:1] in ([","], ["→"]) or kinds == [")", "("]
