"""Index predicates. An index serves a text column only under its own collation, so a predicate under that collation is
sent too: it keeps a superset.
"""

from __future__ import annotations

import re
from typing import cast

from sqlglot import exp

from relix_dialects.mysql.casts_and_constants import text_constant
from relix_dialects.mysql.columns import TEXTS, parse_native_type
from relix_dialects.portable import Expr
from relix_dialects.sql import BARE_COLUMN, conjuncts, connect, function, infix, number, string
from relix_dialects.stored import CLAIMED_EXACT, StoredColumn
from relix_dialects.types import Plain

# By character set: the server refuses to compare a column with a constant that it could not hold.
_ENCODABLE = {
    "utf8mb4": re.compile(".*"),
    "utf8mb3": re.compile("[ -\uffff]*"),
    "utf8": re.compile("[ -\uffff]*"),
    "latin1": re.compile("[ -~\xa0-\xff]*"),
}
_ALWAYS_ENCODABLE = re.compile("[ -?A-Z_a-z]*")
# The collations under which a search for a LIKE misses nothing.
_SEARCHED_WHOLE = re.compile(r"utf8mb4_0900_bin|\w+_general_ci|(latin1|utf8|utf8mb3)_\w+_c[is]")
_RANGES = (exp.EQ, exp.In, exp.LT, exp.LTE, exp.GT, exp.GTE)
_LONGEST_KEY = 768  # characters of four bytes
_UUID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-[1-7][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


def add_index_predicates(predicate: Expr) -> Expr:
    """A translated WHERE or ON, whose rows are not yet grouped, so that any stored column may be named."""
    return connect(
        exp.And, [form for conjunct in conjuncts(predicate) for form in (_index_predicate(conjunct), conjunct) if form]
    )


def _index_predicate(predicate: Expr) -> Expr | None:
    if type(predicate.unnest()) is exp.Or:
        alternatives = [_index_predicate(cast(Expr, each)) for each in predicate.unnest().flatten()]
        return connect(exp.Or, list(filter(None, alternatives))) if all(alternatives) else None
    if type(predicate) in _RANGES and any(map(_is_cast_bytes, predicate.iter_expressions())):
        return predicate.transform(lambda each: BARE_COLUMN.of(each)[0].copy() if _is_cast_bytes(each) else each)
    if type(predicate) not in (exp.EQ, exp.In, exp.Like):
        return None
    operands = (
        [predicate.this, *predicate.expressions]
        if type(predicate) is exp.In
        else [predicate.this, predicate.expression]
    )
    columns = [found[1] for each in operands if type(each) is exp.Collate and (found := BARE_COLUMN.get(each))]
    constants = [each for each in operands if each.is_string or type(each) is exp.Var]
    if not columns or len(columns) + len(constants) < len(operands):
        return None
    if type(predicate) is exp.Like and not (
        predicate.expression.is_string and parse_native_type(columns[0].native)[0] in TEXTS
    ):
        return None
    if len({column.collation for column in columns}) > 1 or not all(
        _can_use_index(each, constants) for each in columns
    ):
        return None
    first, *rest = (found[0] if (found := BARE_COLUMN.get(each)) else each for each in operands)
    if type(predicate) is exp.Like:
        return _like(first, rest[0].this, columns[0])
    return exp.In(this=first, expressions=rest) if type(predicate) is exp.In else infix(exp.EQ, first, rest[0])


def _is_cast_bytes(value: exp.Expr) -> bool:
    found = BARE_COLUMN.get(value) if type(value) is exp.Cast else None
    return found is not None and found[1].type is Plain.BINARY


def _like(column: Expr, pattern: str, stored: StoredColumn) -> Expr:
    """The range that the server searches for a LIKE may miss a tab or an emoji after the fixed start. So add to it."""
    start, like = re.split("[%_]", pattern)[0], infix(exp.Like, column, string(pattern))
    collation = stored.collation or ""
    if not start or start == pattern or _SEARCHED_WHOLE.fullmatch(collation):
        return like
    if collation == CLAIMED_EXACT:  # the character set is unknown, so the bounds keep to ASCII
        after = string(start[:-1] + chr(ord(start[-1]) + 1))
        return exp.Between(this=column, low=string(start), high=after)
    room = max((parse_native_type(stored.native)[1] or _LONGEST_KEY) - len(start), 0)

    def padded(character: str) -> Expr:
        return function("CONCAT", string(start), function("REPEAT", text_constant(character), number(room)))

    last = "\ufffd" if re.search("_(0900|uca1400)_", collation) else "\U0010ffff"
    low = padded("\0") if collation.endswith("_bin") else string(start)
    high = padded(last) if collation.startswith(("utf8mb4_", "utf16", "utf32_")) else string(start)
    return infix(exp.Or, like, exp.Between(this=column.copy(), low=low, high=high))


def _can_use_index(column: StoredColumn, constants: list[Expr]) -> bool:
    name, character_set = parse_native_type(column.native)[0], (column.collation or "").partition("_")[0]
    if name not in (*TEXTS, "uuid"):
        return False
    held = _UUID if name == "uuid" else _ENCODABLE.get(character_set, _ALWAYS_ENCODABLE)
    return all(held.fullmatch(each.this) if each.is_string else character_set == "utf8mb4" for each in constants)
