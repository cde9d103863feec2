"""The translation by which MySQL is sent more keys than a list may have: a Bloom filter."""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, infix, number
from relix_dialects.translations.bloom_filters import translate_bloom_filter


def _seed_of_digest(digest: Expr) -> Expr:
    return cast(function("CONV", function("LEFT", digest, number(8)), number(16), number(10)), "UNSIGNED")


def _is_set(bits: bytes, position: Expr) -> Expr:
    place = infix(exp.Add, function("FLOOR", infix(exp.Mul, position.copy(), number("0.125"))), number(1))
    byte = function("ASCII", function("SUBSTRING", exp.Var(this=f"X'{bits.hex()}'"), place, number(1)))
    shifted = exp.BitwiseRightShift(this=byte, expression=exp.Paren(this=infix(exp.Mod, position, number(8))))
    return infix(exp.EQ, infix(exp.Mod, exp.Paren(this=shifted), number(2)), number(1))


KEY_FILTERS: Translations = {Op.BLOOM_FILTER: translate_bloom_filter(_seed_of_digest, _is_set)}
