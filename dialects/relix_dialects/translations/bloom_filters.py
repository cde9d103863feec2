"""Bloom filters in plain SQL: a join's keys, where they are too many to list, as a few arrays of bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from sqlglot import exp

from relix_dialects.dialect import Translation
from relix_dialects.portable import Expr, MetaKey, type_of
from relix_dialects.sql import connect, infix, number
from relix_dialects.types import Plain

# A column's seed is below twice this, and a multiplier below 2²⁹, so their product fits 64 bits.
PRIME = 4_294_967_291


class Probe(NamedTuple):
    """A key passes if this bit is set: Σ (seed × multiplier mod PRIME) over its columns, mod the number of bits.

    An integer's seed is its remainder by PRIME, plus PRIME. A text's is the first 32 bits of its MD5.
    """

    multipliers: Sequence[int]
    bits: bytes  # the lowest bit of a byte comes first


PROBES = MetaKey[Sequence[Probe]]("probes")


def translate_bloom_filter(
    seed_of_digest: Callable[[Expr], Expr], is_set: Callable[[bytes, Expr], Expr]
) -> Translation:
    def seed(argument: Expr, translated: Expr) -> Expr:
        if type_of(argument) is Plain.STRING:
            return seed_of_digest(translated)
        return infix(exp.Add, _remainder(translated, PRIME), number(PRIME))

    def test(probe: Probe, seeds: Sequence[Expr]) -> Expr:
        pairs = zip(seeds, probe.multipliers, strict=True)
        terms = (_remainder(infix(exp.Mul, each.copy(), number(by)), PRIME) for each, by in pairs)
        return is_set(probe.bits, _remainder(reduce(lambda a, b: infix(exp.Add, a, b), terms), 8 * len(probe.bits)))

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        seeds = list(map(seed, node.expressions, parts["expressions"]))
        return connect(exp.And, [test(each, seeds) for each in PROBES.of(node)])

    return translation


def _remainder(value: Expr, divisor: int) -> Expr:
    return infix(exp.Mod, value, number(divisor))
