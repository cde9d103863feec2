"""Dynamic filters: the predicate that a source's column holds one of a join's keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from sqlglot import exp

from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Constant, Expr, type_of
from relix_dialects.types import Exact, Plain

# What is sent stays far below the servers' limits on a query: 16 MB for MongoDB, and by default for MariaDB.
MOST_INTEGERS = 250_000
MOST_CONSTANTS = 10_000
MOST_CHARACTERS = 1_000_000


def in_keys(value: Expr, keys: Sequence[Constant | int], packs_integers: bool) -> Expr | None:
    """`value IN keys`, or None if the keys are too many. They are of the value's kind, and none is NULL."""
    type_ = type_of(value)
    if isinstance(type_, Exact) and type_.scale == 0:
        limit = 10**type_.whole
        keys = [whole for key in keys if (whole := int(key)) == key and -limit < whole < limit]  # type: ignore[arg-type]
    if not keys:
        return sql.literal(False)
    if packs_integers and isinstance(type_, Exact) and all(type(key) is int for key in keys):
        return in_integers(value, cast("Sequence[int]", keys))
    if len(keys) <= MOST_CONSTANTS and sum(len(key) for key in keys if isinstance(key, str)) <= MOST_CHARACTERS:
        return _in(value, [sql.literal(key) for key in keys])
    return None


def in_integers(value: Expr, keys: Sequence[int]) -> Expr:
    packed = sql.call(Op.INTEGER_LIST, type_of(value))
    sql.INTEGERS.set(packed, keys)
    return _in(value, [packed])


def _in(value: Expr, members: list[Expr]) -> Expr:
    return sql.typed(exp.In(this=value, expressions=members), Plain.BOOLEAN, [value, *members])
