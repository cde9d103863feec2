"""The grammar's LALR tables. Lark computes them once; they are then kept as plain data."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import marshal
import os
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

_GRAMMAR = Path(__file__).with_name("relix.lark")
_STARTS = [
    "statement",
    "relation",
    "scalar",
    "lone_item",
    "sort_key",
    "aggregate",
    "group_key",
    "group_result",
    "frame",
    "constraints",
    "type",
]


class Rule(NamedTuple):
    name: str
    length: int
    # The function that builds its node. None passes the parts up: as a list for a `_convert_rule`, else the only one.
    builder: str | None
    # Where each of the builder's arguments is, and whether it is a list to spread. None is an `[x]` left out.
    picks: list[tuple[int, bool] | None]


class Tables(NamedTuple):
    # For each state and terminal: the state to shift to, or `~n` to reduce by rule n.
    actions: list[dict[str, int]]
    gotos: list[dict[str, int]]
    rules: list[Rule]
    # For each start rule: the first state and the last.
    starts: dict[str, tuple[int, int]]


@functools.cache
def load_tables() -> Tables:
    # The cache lies with this module's bytecode, so whoever can plant one could replace the code as well.
    cache = Path(importlib.util.cache_from_source(__file__)).with_suffix(".lalr")
    version = hashlib.sha256(_GRAMMAR.read_bytes() + Path(__file__).read_bytes()).hexdigest()
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError, KeyError):
        actions, gotos, rules, starts = marshal.loads(cache.read_bytes())[version]
        return Tables(actions, gotos, [Rule(*rule) for rule in rules], starts)
    tables = _compute_tables()
    with contextlib.suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        partial = cache.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        plain = tables.actions, tables.gotos, list(map(tuple, tables.rules)), tables.starts
        partial.write_bytes(marshal.dumps({version: plain}))
        partial.replace(cache)
    return tables


def _compute_tables() -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark = Lark(_GRAMMAR.read_text("utf-8"), parser="lalr", lexer="basic", start=_STARTS)
    table = lark.parse_interactive("", _STARTS[0]).parser_state.parse_conf.parse_table
    written = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    names = {rule.origin.name for rule in lark.rules}

    def spelling(terminal: str) -> str:
        # One object for each word makes the cache small and quick to load.
        return sys.intern(str(written.get(terminal, terminal.strip("_$").lower())))

    actions, gotos = [], []
    for state in range(len(table.states)):
        moves = {
            symbol: target if action is Shift else ~numbers[target]
            for symbol, (action, target) in table.states[state].items()
        }
        gotos.append({sys.intern(str(symbol)): move for symbol, move in moves.items() if symbol in names})
        actions.append({spelling(s): move for s, move in moves.items() if s not in names})
    starts = {start: (table.start_states[start], table.end_states[start]) for start in _STARTS}
    return Tables(actions, gotos, [_convert_rule(rule) for rule in lark.rules], starts)


def _convert_rule(rule: Any) -> Rule:
    """Converts a Lark rule. In its notation `_` spreads, `?` passes a lone part up, and `!` keeps the tokens."""
    name, options = str(rule.origin.name), rule.options
    symbols = iter(enumerate(rule.expansion))
    picks: list[tuple[int, bool] | None] = []
    for left_out in options.empty_indices or [False] * len(rule.expansion):
        if left_out:
            picks.append(None)
            continue
        index, symbol = next(symbols)
        if not symbol.is_term or options.keep_all_tokens or not symbol.filter_out:
            picks.append((index, not symbol.is_term and symbol.name.startswith("_")))
    passes = name.startswith("_") or (options.expand1 and not rule.alias)
    return Rule(name, len(rule.expansion), None if passes else str(rule.alias or name), picks)
