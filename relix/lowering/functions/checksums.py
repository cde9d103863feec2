"""The functions by which a diff hashes keys and rows, alike on every backend. A query cannot name them.

A wrong answer needs two unequal rows with one encoding. Equal rows that are encoded differently are only fetched.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from relix.algebra.types import ANY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import concat
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, type_of
from relix_dialects.translations.checksums import DIGEST_DIGITS
from relix_dialects.types import (
    IN_MICROSECONDS,
    INT64,
    Converted,
    Exact,
    ListOf,
    Mixed,
    Plain,
    StructOf,
    ValueType,
    exact,
    kind_of,
)

# A key's hash is below this prime.
KEY_HASHES = 2_147_483_647
_KEY_HASH = exact(10)
# Its product with a key's hash has 16 digits.
_MULTIPLIER = 524_287
_MOST_JOINED = 50
# Each kind's text starts in its own way. A number's starts with its sign or a digit, and a string's with its length.
_TAGS: dict[ValueType, str] = {Plain.DATE: "d", Plain.TIME: "h", Plain.TIMESTAMP: "m", Plain.DURATION: "p"}

_FAMILY = Family("checksum")
_ANY_VALUES: dict[str, Any] = {"variadic": True, "takes_null": True, "takes_untyped": True}


@_FAMILY.define("key_hash", [STRING, ANY], returns=NUMBER, **_ANY_VALUES)
def _hash_key(context: ScalarContext, side: Expr, *keys: Expr) -> Expr:
    """Remainders cost a server far less than a digest."""

    def hash_one(key: Expr) -> Expr:
        type_ = type_of(key)
        if isinstance(type_, Exact) or type_ is Plain.NUMBER:
            whole = key if isinstance(type_, Exact) and not type_.scale else _truncate(key)
            number = sql.call(Op.ABS, _KEY_HASH, _remainder(whole, KEY_HASHES))
        else:
            number = _remainder(_read_digest(_digest(context, side, [key]), 1), KEY_HASHES)
        return sql.coalesce(_KEY_HASH, number, sql.literal(0))

    def combine(first: Expr, second: Expr) -> Expr:
        scaled = sql.binary(exp.Mul, exact(16), first, sql.literal(_MULTIPLIER))
        return _remainder(sql.binary(exp.Add, exact(17), scaled, second), KEY_HASHES)

    return reduce(combine, map(hash_one, keys))


@_FAMILY.define("row_digest", [STRING, ANY], returns=STRING, **_ANY_VALUES)
def _digest_row(context: ScalarContext, side: Expr, *values: Expr) -> Expr:
    digest = _digest(context, side, values)
    # Two sums read it. Saying that it is large and can fail has it computed once, below the grouping.
    return sql.typed(digest, Plain.STRING, [digest], can_fail=True, size=1000)


@_FAMILY.define("digest_part", [STRING, NUMBER], returns=NUMBER, takes_null=True)
def _part(context: ScalarContext, digest: Expr, index: Expr) -> Expr:
    return _read_digest(digest, 1 + DIGEST_DIGITS * int(constant_of(index)))


KEY_HASH, ROW_DIGEST, DIGEST_PART = _FAMILY.functions


def _truncate(number: Expr) -> Expr:
    type_ = type_of(number)
    return sql.call(Op.TRUNC, Exact(type_.whole) if isinstance(type_, Exact) else type_, number)


def _remainder(number: Expr, divisor: int) -> Expr:
    return sql.call(Op.REMAINDER, _KEY_HASH, number, sql.literal(divisor))


def _read_digest(digest: Expr, start: int) -> Expr:
    return sql.call(Op.DIGEST_NUMBER, INT64, digest, sql.literal(start))


def _digest(context: ScalarContext, side: Expr, values: Sequence[Expr]) -> Expr:
    """`side` is text that the other side's encodings never have. It stands for what cannot be encoded."""
    return sql.call(Op.SHA256, Plain.STRING, _join([_encode(context, each, side) for each in values]))


def _join(texts: Sequence[Expr]) -> Expr:
    while len(texts) > 1:
        groups = (texts[start : start + _MOST_JOINED] for start in range(0, len(texts), _MOST_JOINED))
        texts = [concat([part for text in group for part in (",", text)][1:]) for group in groups]
    return texts[0]


def _encode(context: ScalarContext, value: Expr, side: Expr) -> Expr:
    if type_of(value) is Plain.NULL:
        return sql.literal("~")
    return sql.coalesce(Plain.STRING, _encode_known(context, value, side), sql.literal("~"))


def _encode_known(context: ScalarContext, value: Expr, side: Expr) -> Expr:
    """NULL for NULL."""
    type_ = type_of(value)
    if isinstance(type_, Exact) or type_ in (Plain.NUMBER, Plain.BOOLEAN):
        return sql.call(Op.DISPLAY, Plain.STRING, value)
    if type_ is Plain.FLOAT:
        return _identify(value)
    if type_ is Plain.STRING:
        return _with_length(value)
    if type_ is Plain.BINARY:
        return concat(["x", sql.call(Op.SHA256, Plain.STRING, value)])
    if type_ in _TAGS:
        return concat([_TAGS[type_], _identify(value)])
    if type_ in IN_MICROSECONDS:
        return sql.let(value, lambda fine: _encode_nanoseconds(context, fine, side))
    if type_ is Plain.ANY or isinstance(type_, Converted):
        # Equal texts are equal values if they are read in the same way.
        reading = "any" if type_ is Plain.ANY else f"{type(type_).__name__} {kind_of(type_.stored)} {type_.declared}"
        return concat([f"<{reading}>", _with_length(_identify(value))])
    return _encode_nested(context, value, side)


def _encode_nested(context: ScalarContext, value: Expr, side: Expr) -> Expr:
    def fields(struct: Expr) -> Expr:
        named = (
            concat([f"{len(name)}:{name}=", _encode(context, each, side)]) for name, each in nested.fields_of(struct)
        )
        return concat(["{", _join([sql.literal(""), *named]), "}"])

    match type_of(value):
        case ListOf():
            texts = nested.map_elements(value, lambda each: _encode(context, each, side))
            return concat(["[", sql.call(Op.JOIN_TEXTS, Plain.STRING, texts, sql.literal(",")), "]"])
        case StructOf():
            return nested.unless_null(value, fields)
        case Mixed(members):
            return sql.let(
                value,
                lambda mixed: sql.coalesce(
                    Plain.STRING, *(_encode_known(context, nested.member(mixed, each), side) for each in members)
                ),
            )
    return sql.case(Plain.STRING, [(sql.is_not_null(value), side)])


def _encode_nanoseconds(context: ScalarContext, value: Expr, side: Expr) -> Expr:
    coarse = sql.call(Op.WITHOUT_NANOSECONDS, IN_MICROSECONDS[type_of(value)], value)
    rest = sql.call(Op.NANOSECOND, exact(3), value)
    has_rest = sql.binary_predicate(exp.NEQ, rest, sql.literal(0))
    fraction = concat([".", sql.call(Op.DISPLAY, Plain.STRING, rest)])
    return concat(
        [_encode_known(context, coarse, side), sql.case(Plain.STRING, [(has_rest, fraction)], sql.literal(""))]
    )


def _identify(value: Expr) -> Expr:
    return sql.let(value, lambda each: sql.call(Op.IDENTIFYING_TEXT, Plain.STRING, each))


def _with_length(text: Expr) -> Expr:
    def prefix(each: Expr) -> Expr:
        return concat([sql.call(Op.DISPLAY, Plain.STRING, sql.call(Op.LENGTH, exact(10), each)), ":", each])

    return sql.let(text, prefix)
