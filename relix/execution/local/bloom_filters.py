"""Builds the Bloom filter of a join's keys, by the hash that the dialects have a server repeat."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from relix_dialects.translations.bloom_filters import PRIME, Probe

# With these, about 2 of 1,000 other keys pass.
_PROBES, _BITS_FOR_A_KEY = 5, 3
# Of one probe. All of them, in hexadecimal, stay well below MariaDB's default limit on a query of 16 MB.
_MOST_BYTES = 1 << 20


def build_probes(columns: Sequence[pa.Array]) -> list[Probe] | None:
    """The columns have no NULL, and hold numbers, or the MD5 of texts. None if a number is no 64-bit integer."""
    try:
        seeds = list(map(_to_seeds, columns))
    except pa.ArrowInvalid:
        return None
    size = min(_MOST_BYTES, len(seeds[0]) * _BITS_FOR_A_KEY // 8 + 8)
    probes, random = [], Random(0)  # the same keys give the same query
    for _ in range(_PROBES):
        multipliers = [random.randrange(1 << 28, 1 << 29) for _ in seeds]
        bits = np.zeros(8 * size, bool)
        bits[sum(each * by % PRIME for each, by in zip(seeds, multipliers, strict=True)) % len(bits)] = True
        probes.append(Probe(multipliers, np.packbits(bits, bitorder="little").tobytes()))
    return probes


def _to_seeds(values: pa.Array) -> npt.NDArray[np.int64]:
    if pa.types.is_string(values.type):
        digits = pa.concat_arrays([values]).buffers()[2][: 32 * len(values)].to_pybytes().decode()
        return np.frombuffer(bytes.fromhex(digits), ">u4")[::4].astype(np.int64)
    seeds: npt.NDArray[np.int64] = np.fmod(values.cast(pa.int64()).to_numpy(), PRIME) + PRIME
    return seeds
