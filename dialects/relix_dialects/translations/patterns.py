"""Regular expressions: the plain subset of RE2's syntax, which translates to every engine's own.

Engines differ on classes, on case and on line breaks, so each character of a pattern is written out as the code points
that it stands for.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from string import ascii_letters

from relix_dialects.dialect import Declined
from relix_dialects.portable import Expr, constant_of, is_literal

IGNORING_CASE = "(?i)"
NOT_PLAIN = "only a plain, constant regular expression means the same there"

_LAST = 0x10FFFF
_LONGEST = 200
# Postgres counts to 255.
_MOST_REPEATS = 255
# Alternatives in several groups multiply.
_MOST_FORKS = 6
_CLASSES = {"d": "09", "w": "09AZ__az", "s": "\t\n\f\r  "}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
# The Kelvin sign and the long s.
_OTHER_CASES = {"k": "\u212a", "s": "\u017f"}

_ESCAPED = r"\\[tnrf!-/:-@\[-`{-~]"
_CLASS = r"\\[dwsDWS]"
_MEMBER = rf"(?:[^\\\[\]\0-]|{_ESCAPED})"
_ITEM = rf"{_CLASS}|({_MEMBER})(?:-({_MEMBER}))?|-"
_TOKEN = rf"""(?x)
         (?P<one> \[\^?+-?(?:{_CLASS}|{_MEMBER}(?:-{_MEMBER})?)+-?\] | {_CLASS} | {_ESCAPED} | [^\\\[\]{{}}()|^$*+?\0] )
       | (?P<repeat> [*+?] | \{{ (?P<least>0|[1-9][0-9]*) (?:,(?P<most>0|[1-9][0-9]*)?)? \}} ) \??
       | \((?:\?:)? | [)|^$]"""

# The first and last code point of each run, in order.
Characters = tuple[tuple[int, int], ...]
_ANYTHING: Characters = ((0, _LAST),)


@dataclass(frozen=True)
class Repeat:
    text: str
    is_fixed: bool


# A string is one of ( ) | ^ $
Token = Characters | Repeat | str


@lru_cache(maxsize=256)
def plain_tokens(pattern: str) -> tuple[Token, ...] | None:
    """The pattern's tokens; None unless it is plain, and so certainly valid."""
    ignore_case, text = pattern.startswith(IGNORING_CASE), pattern.removeprefix(IGNORING_CASE)
    if len(text) > _LONGEST or (ignore_case and not text.isascii()):
        return None
    tokens: list[Token] = []
    at = depth = 0
    while at < len(text):
        found = re.compile(_TOKEN).match(text, at)
        token = found and _token(found, tokens[-1] if tokens else "(", ignore_case)
        depth += (token == "(") - (token == ")")
        if not found or not token or depth < 0:
            return None
        tokens.append(token)
        at = found.end()
    return None if depth else tuple(tokens)


def _token(found: re.Match[str], before: Token, ignore_case: bool) -> Token | None:
    if found["one"]:
        return _characters(found["one"], ignore_case)
    if not found["repeat"]:
        return found[0][0]
    if not found["least"]:
        return Repeat(found["repeat"], False) if isinstance(before, tuple) or before == ")" else None
    # Counts that nest would multiply, so only a character takes one.
    least, most = int(found["least"]), int(found["most"] or found["least"])
    fits = isinstance(before, tuple) and least <= most <= _MOST_REPEATS
    return Repeat(found["repeat"], "," not in found["repeat"]) if fits else None


def _characters(text: str, ignore_case: bool) -> Characters:
    """Empty for a class that is not valid, or that nothing is in."""
    if text == ".":
        return _ANYTHING
    negated = text.startswith("[^")
    runs: list[tuple[int, int]] = []
    for item in re.finditer(_ITEM, text[1 + negated : -1] if text[0] == "[" else text):
        if item[1] is None and item[0] != "-":
            ends = list(map(ord, _CLASSES[item[0][1].lower()]))
            own = _merge_ranges(zip(ends[::2], ends[1::2], strict=True), ignore_case)
            runs += _complement(own) if item[0].isupper() else own
            continue
        first, last = _code_point(item[1] or "-"), _code_point(item[2] or item[1] or "-")
        if first > last:
            return ()
        runs.append((first, last))
    if text.startswith("--", 1 + negated):
        return ()
    return _complement(_merge_ranges(runs, ignore_case)) if negated else _merge_ranges(runs, ignore_case)


def _code_point(member: str) -> int:
    return ord(_CONTROLS.get(member[1], member[1]) if len(member) > 1 else member)


def _merge_ranges(given: Iterable[tuple[int, int]], ignore_case: bool) -> Characters:
    runs = list(given)
    letters = [each for each in ascii_letters if ignore_case and any(a <= ord(each) <= b for a, b in runs)]
    runs += [(ord(c), ord(c)) for each in letters for c in each.swapcase() + _OTHER_CASES.get(each.lower(), "")]
    merged: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def _complement(runs: Characters) -> Characters:
    firsts, lasts = (0, *(last + 1 for _, last in runs)), (*(first - 1 for first, _ in runs), _LAST)
    return tuple((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)


def for_automaton(pattern: Expr, escape: Callable[[int], str]) -> str:
    """For an engine that never backtracks, and whose `.` and `$` are ours. `escape` writes a code point."""
    return _write_pattern(_tokens_of(pattern), escape, "$")


def for_backtracking(pattern: Expr) -> str:
    """For Perl's syntax, as PCRE, ICU and Java have it; declined if matching could be slow there."""
    tokens = _tokens_of(pattern)
    repeats = [at for at, token in enumerate(tokens) if isinstance(token, Repeat) and not token.is_fixed]
    choices = sum(_may_backtrack(tokens, at) for at in repeats)
    forks = sum(token == "|" for token in tokens) if tokens.count("(") > 1 else 0
    # Without an anchor, where a match starts is one more choice.
    anchored = tokens[:1] == ("^",) and "|" not in tokens
    if choices > 1 + anchored or forks > _MOST_FORKS or any(tokens[at - 1] == ")" for at in repeats):
        raise Declined("the source's matcher backtracks, and could take too long over this pattern")
    return "(?s)" * (_ANYTHING in tokens) + _write_pattern(tokens, lambda code: f"\\x{{{code:x}}}", r"\z")


def anchored_prefix(pattern: Expr) -> str:
    """The prefix of every text that matches."""
    tokens, prefix = _tokens_of(pattern), ""
    if tokens[0] == "^" and "|" not in tokens:
        for token, following in pairwise((*tokens[1:], "$")):
            if not isinstance(token, tuple) or token[0][0] != token[-1][1] or isinstance(following, Repeat):
                break
            prefix += chr(token[0][0])
    return prefix


def _may_backtrack(tokens: tuple[Token, ...], at: int) -> bool:
    """Whether what follows a repeat could start with what it repeats."""
    repeated, (following, after) = tokens[at - 1], (*tokens[at + 1 : at + 3], "$", "$")[:2]
    if following == "$":
        return False
    optional = isinstance(after, Repeat) and after.text.startswith(("*", "?", "{0"))
    if not isinstance(repeated, tuple) or not isinstance(following, tuple) or optional:
        return True
    return any(a <= d and c <= b for a, b in repeated for c, d in following)


def _tokens_of(pattern: Expr) -> tuple[Token, ...]:
    tokens = plain_tokens(constant_of(pattern)) if is_literal(pattern) else None
    if not tokens:
        raise Declined(NOT_PLAIN)
    return tokens


def _write_pattern(tokens: tuple[Token, ...], escape: Callable[[int], str], end: str) -> str:
    def one(code: int) -> str:
        return chr(code) if chr(code).isascii() and (chr(code).isalnum() or chr(code) in " _/@,;%") else escape(code)

    def listed(runs: Characters) -> str:
        return "".join(one(first) if first == last else f"{one(first)}-{one(last)}" for first, last in runs)

    def characters(runs: Characters) -> str:
        if runs == _ANYTHING:
            return "."
        if runs[0][0] == 0:
            return f"[^{listed(_complement(runs))}]"
        return one(runs[0][0]) if runs[0][0] == runs[-1][1] else f"[{listed(runs)}]"

    signs = {"(": "(?:", "$": end}
    return "".join(
        signs.get(each, each) if isinstance(each, str) else each.text if isinstance(each, Repeat) else characters(each)
        for each in tokens
    )
