"""Dynamic filters: the predicates that keep a source's rows whose columns may hold one of a join's keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from sqlglot import exp

from relix_dialects import portable as sql
from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Constant, Expr, type_of
from relix_dialects.translations.bloom_filters import PROBES, Probe
from relix_dialects.types import Exact, Plain, is_whole

# What is sent stays far below the servers' limits on a query: 16 MB for MongoDB, and by default for MariaDB.
MOST_LISTED = 250_000
MOST_CONSTANTS = 10_000
MOST_CHARACTERS, MOST_PACKED_CHARACTERS = 1_000_000, 4_000_000


@dataclass(frozen=True)
class KeyFilter:
    """A filter on the columns at `positions`, for so many keys. No key is NULL."""

    positions: tuple[int, ...]
    count: int

    def lower(self, values: Sequence[Expr], known: Translations) -> Expr:
        """The predicate on those columns' values, by the operations that a dialect knows. It may raise Declined."""
        raise NotImplementedError

    def describe(self) -> str:
        return f"{self.count} keys"


@dataclass(frozen=True)
class KeyList(KeyFilter):
    keys: Sequence[Constant | int]

    def lower(self, values: Sequence[Expr], known: Translations) -> Expr:
        (value,) = values
        if (found := in_keys(value, self.keys, Op.INTEGER_LIST in known)) is not None:
            return found
        texts = cast("Sequence[str]", self.keys)
        if type_of(value) is not Plain.STRING or sum(map(len, texts)) > MOST_PACKED_CHARACTERS:
            raise Declined("the keys are too many to list")
        packed = sql.call(Op.IN_TEXTS, Plain.BOOLEAN, value)
        sql.TEXTS.set(packed, texts)
        return packed


@dataclass(frozen=True)
class KeyRange(KeyFilter):
    least: Constant
    greatest: Constant

    def lower(self, values: Sequence[Expr], known: Translations) -> Expr:
        ends = (exp.GTE, self.least), (exp.LTE, self.greatest)
        return sql.all_of([sql.binary_predicate(test, values[0], sql.literal(end)) for test, end in ends])

    def describe(self) -> str:
        return f"the range of {self.count} keys"


@dataclass(frozen=True)
class NegativeValues(KeyFilter):
    def lower(self, values: Sequence[Expr], known: Translations) -> Expr:
        return sql.binary_predicate(exp.LT, values[0], sql.literal(0))

    def describe(self) -> str:
        return "a test for negative values"


@dataclass(frozen=True)
class KeyBloomFilter(KeyFilter):
    probes: Sequence[Probe]

    def lower(self, values: Sequence[Expr], known: Translations) -> Expr:
        if not all(is_whole(type_of(each)) or type_of(each) is Plain.STRING for each in values):
            raise Declined("only whole numbers and texts are hashed")
        test = sql.call(Op.BLOOM_FILTER, Plain.BOOLEAN, *map(to_hashed, values))
        PROBES.set(test, self.probes)
        return test

    def describe(self) -> str:
        return f"a Bloom filter of {self.count} keys"


def to_hashed(value: Expr) -> Expr:
    return sql.call(Op.MD5, Plain.STRING, value) if type_of(value) is Plain.STRING else value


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
