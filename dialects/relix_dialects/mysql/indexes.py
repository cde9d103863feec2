"""An index serves a text column only under its own collation. So send that test too: it keeps a superset."""

from __future__ import annotations

import re
from typing import cast

from sqlglot import exp

from relix_dialects.mysql.columns import TEXTS, parsed
from relix_dialects.portable import Expr
from relix_dialects.sql import bare_column, conjuncts, connect, infix
from relix_dialects.stored import StoredColumn

# By character set: the server refuses to compare a column with a constant that it could not hold.
_HELD = {
    "utf8mb4": re.compile(".*"),
    "utf8mb3": re.compile("[ -\uffff]*"),
    "utf8": re.compile("[ -\uffff]*"),
    "latin1": re.compile("[ -~\xa0-\xff]*"),
}
_HELD_BY_ANY = re.compile("[ -?A-Z_a-z]*")
_UUID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-[1-7][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


def indexable(test: Expr) -> Expr:
    """A spelled WHERE or ON, whose rows are not yet grouped, so that any stored column may be named."""
    return connect(exp.And, [form for conjunct in conjuncts(test) for form in (_looser(conjunct), conjunct) if form])


def _looser(test: Expr) -> Expr | None:
    if type(test.unnest()) is exp.Or:
        alternatives = [_looser(cast(Expr, each)) for each in test.unnest().flatten()]
        return connect(exp.Or, list(filter(None, alternatives))) if all(alternatives) else None
    if type(test) not in (exp.EQ, exp.In, exp.Like):
        return None
    operands = [test.this, *test.expressions] if type(test) is exp.In else [test.this, test.expression]
    columns = [found[1] for each in operands if type(each) is exp.Collate and (found := bare_column(each))]
    constants = [each for each in operands if each.is_string or type(each) is exp.Var]
    if not columns or len(columns) + len(constants) < len(operands):
        return None
    if type(test) is exp.Like and not (test.expression.is_string and parsed(columns[0].native)[0] in TEXTS):
        return None
    if len({column.collation for column in columns}) > 1 or not all(_serves(each, constants) for each in columns):
        return None
    first, *rest = (found[0] if (found := bare_column(each)) else each for each in operands)
    return exp.In(this=first, expressions=rest) if type(test) is exp.In else infix(type(test), first, rest[0])


def _serves(column: StoredColumn, constants: list[Expr]) -> bool:
    name, character_set = parsed(column.native)[0], (column.collation or "").partition("_")[0]
    if name not in (*TEXTS, "uuid"):
        return False
    held = _UUID if name == "uuid" else _HELD.get(character_set, _HELD_BY_ANY)
    return all(held.fullmatch(each.this) if each.is_string else character_set == "utf8mb4" for each in constants)
