"""Takes a batch of raw BSON apart with NumPy: each step reads one element of all its documents."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import bson
import numpy as np
import pyarrow as pa
from bson import CodecOptions
from numpy.typing import NDArray

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Kind(IntEnum):
    """The BSON types that are read here, by their first byte."""

    DOUBLE, STRING, DOCUMENT, ARRAY, BINARY = 1, 2, 3, 4, 5
    OBJECT_ID, BOOLEAN, DATE, NULL, REGEX = 7, 8, 9, 10, 11
    INT32, INT64, DECIMAL = 16, 18, 19


# By type, from the specification: a value's size is the first, plus the length that it starts with if the second is 1.
_SIZES = {1: (8, 0), 2: (4, 1), 3: (0, 1), 4: (0, 1), 5: (5, 1), 7: (12, 0), 8: (1, 0), 9: (8, 0), 12: (16, 1)}
_SIZES |= {13: (4, 1), 14: (4, 1), 15: (0, 1), 16: (4, 0), 17: (8, 0), 18: (8, 0), 19: (16, 0)}
_FIXED, _HAS_LENGTH = np.array([_SIZES.get(kind, (0, 0)) for kind in range(256)]).T.copy()
_LENGTH = struct.Struct("<i")
# A step costs as much as decoding this many values one by one. Past the first steps, fewer are left to that.
_FEWEST_PER_STEP, _FIRST_STEPS = 16, 64


class Buffer:
    """A batch's bytes, from which numbers can be read at any position."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw + bytes(8)
        self.bytes = np.frombuffer(self.raw, np.uint8)

    def numbers(self, dtype: str, positions: Positions) -> NDArray[Any]:
        overlapping: NDArray[Any] = np.ndarray((len(self.raw) - 7,), dtype, self.raw, strides=(1,))
        return overlapping[positions]

    def slices(self, starts: Positions, ends: Positions) -> pa.Array:
        """The bytes between each start and end, which ascend, as binary values."""
        offsets = np.stack([starts, ends], axis=1).astype(np.int32).ravel()
        with_gaps = [None, pa.py_buffer(offsets), pa.py_buffer(self.raw)]
        return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, with_gaps).take(np.arange(0, len(offsets), 2))

    def past_zero(self, starts: Positions) -> Positions:
        ends = starts.copy()
        while (is_inside := self.bytes[ends] != 0).any():
            ends += is_inside
        return ends + 1

    def documents(self) -> Positions:
        """Where the batch's documents start. Each says where the next does, so this alone is a loop over them."""
        raw, length_at, starts, start, end = self.raw, _LENGTH.unpack_from, [], 0, len(self.raw) - 8
        while start < end:
            starts.append(start)
            start += length_at(raw, start)[0]
        return np.array(starts, np.int64)


@dataclass(frozen=True)
class Elements:
    """Fields of documents or elements of arrays, in the order of their bytes."""

    buffer: Buffer
    owners: Positions  # for each, the number of the document or array that it is in
    heads: Positions  # where its type is, which its name follows
    starts: Positions  # of its value
    ends: Positions

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, chosen: Mask | Positions) -> Elements:
        return Elements(self.buffer, self.owners[chosen], self.heads[chosen], self.starts[chosen], self.ends[chosen])

    @property
    def kinds(self) -> NDArray[np.uint8]:
        return self.buffer.bytes[self.heads]

    def names(self) -> pa.Array:
        return self.buffer.slices(self.heads + 1, self.starts - 1)

    def named(self, name: str) -> Elements:
        spelled = name.encode()
        found = np.flatnonzero(self.starts - self.heads == len(spelled) + 2)
        for offset, byte in reversed(list(enumerate(spelled, 1))):
            found = found[self.buffer.bytes[self.heads[found] + offset] == byte]
        return self[found]

    def to_python(self, options: CodecOptions[Any]) -> list[Any]:
        raw, spans = self.buffer.raw, zip(self.heads.tolist(), self.ends.tolist(), strict=True)
        alone = b"".join(_LENGTH.pack(end - head + 5) + raw[head:end] + b"\0" for head, end in spans)
        return [document.popitem()[1] for document in bson.decode_all(alone, options)]


def elements_of(buffer: Buffer, containers: Positions, may_leave_long: bool = False) -> tuple[Elements, Positions]:
    """The elements of the documents or arrays that start there, and the numbers of those that were left unfinished."""
    owners, heads = np.arange(len(containers)), containers + 4
    steps: list[tuple[Positions, ...]] = [(owners[:0],) * 4]
    while True:
        kinds = buffer.bytes[heads]
        if not kinds.all():
            owners, heads, kinds = (each[kinds != 0] for each in (owners, heads, kinds))
        if not len(owners) or (may_leave_long and len(owners) < _FEWEST_PER_STEP and len(steps) > _FIRST_STEPS):
            break
        starts = buffer.past_zero(heads + 1)
        ends = starts + _FIXED[kinds] + _HAS_LENGTH[kinds] * buffer.numbers("<i4", starts)
        if (is_regex := kinds == Kind.REGEX).any():
            ends[is_regex] = buffer.past_zero(buffer.past_zero(starts[is_regex]))
        steps.append((owners, heads, starts, ends))
        heads = ends
    found = Elements(buffer, *map(np.concatenate, zip(*steps, strict=True)))
    return found[np.argsort(found.heads, kind="stable")], owners
