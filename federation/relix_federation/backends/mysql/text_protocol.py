"""Reads a result from PyMySQL's socket into Arrow. The driver would make a Python object of each value."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.stored import Single
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.alchemy.to_arrow import to_arrow
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.core.arrow.temporal_ranges import is_in_range

_CHUNK_BYTES = 1 << 20
# A packet is 3 bytes of length, 1 of sequence, and its payload. One of the greatest length goes on in the next.
_HEADER, _LONGEST = struct.Struct("<I"), 0xFFFFFF
_NULL, _END, _ERROR = 251, 254, 255
# A value starts with its length; or with one of these, and then its length in so many bytes.
_LENGTH_BYTES = {252: 2, 253: 3, 254: 8}
_SERVER_LOST = 2013

# By the protocol's type codes: those whose text Arrow parses as each type.
_EXACT_CODES, _BIT = (0, 1, 2, 3, 8, 9, 13, 246), 16
_PARSED: dict[ValueType, tuple[int, ...]] = {Plain.FLOAT: (4, 5), Plain.DATE: (10,), Plain.TIMESTAMP: (7, 12)}


class TextResult:
    """A query's result on a PyMySQL connection. It raises the driver's errors."""

    def __init__(self, connection: Any, query: str) -> None:
        connection.query(query, unbuffered=True)
        self._connection, self._result = connection, connection._result
        self._result.unbuffered_active, self._result.connection = False, None  # the rest is read here
        self._buffer = bytearray()
        self.has_ended = False

    def read(self, types: Sequence[ValueType]) -> list[pa.Array] | None:
        """The columns of the next rows, about a megabyte of them; or None if there were none before the end."""
        data, starts = self._read_rows()
        if not starts:
            return None
        return [self._convert(texts, i, types[i]) for i, texts in enumerate(_split_fields(data, starts, len(types)))]

    def drain(self) -> None:
        with suppress(self._connection.Error):
            while not self.has_ended:
                self._read_rows()

    def _read_rows(self) -> tuple[bytes, list[int]]:
        """Some whole packets, and where each row's payload starts among them."""
        buffer, starts, at, unpack = self._buffer, list[int](), 0, _HEADER.unpack_from
        while not self.has_ended and at < _CHUNK_BYTES:
            size = len(buffer)
            while (
                at + 4 <= size and (length := unpack(buffer, at)[0] & _LONGEST) < _LONGEST and at + 4 + length <= size
            ):
                starts.append(at + 4)
                at += 4 + length
            # Nothing follows the last packet, so only that one need be looked at.
            if starts and buffer[starts[-1]] >= _END and (buffer[starts[-1]] == _ERROR or at - starts[-1] < 9):
                self._end(bytes(buffer[starts.pop() : at]))
            elif at + 4 <= size and length == _LONGEST:
                starts.append(at + 4)
                at = self._join_packets(at)
            elif at < _CHUNK_BYTES:
                self._receive()
        data = bytes(memoryview(buffer)[:at])
        del buffer[:at]
        return data, starts

    def _join_packets(self, at: int) -> int:
        """Takes the inner headers out of a row of 16 MB or more, and gives where it ends."""
        end, length = at + 4 + _LONGEST, _LONGEST
        while length == _LONGEST:
            while len(self._buffer) < end + 4:
                self._receive()
            length = _HEADER.unpack_from(self._buffer, end)[0] & _LONGEST
            del self._buffer[end : end + 4]
            end += length
        while len(self._buffer) < end:
            self._receive()
        return end

    def _receive(self) -> None:
        received = b""
        try:
            with suppress(OSError, AttributeError):  # the latter if the connection has been closed
                received = self._connection._rfile.read1(_CHUNK_BYTES)
        finally:
            if not received:
                self.has_ended = True
                self._connection._force_close()
        if not received:
            raise self._connection.OperationalError(_SERVER_LOST, "Lost connection to MySQL server during query")
        self._buffer += received

    def _end(self, packet: bytes) -> None:
        from pymysql.err import raise_mysql_exception

        self.has_ended = True
        if packet[0] == _ERROR:
            raise_mysql_exception(packet)

    def _convert(self, texts: pa.Array, position: int, type_: ValueType) -> pa.Array:
        """What Arrow cannot parse takes the driver's way, which also names a value that is not valid."""
        field, (encoding, convert) = self._result.fields[position], self._result.converters[position]
        with suppress(pa.ArrowInvalid):
            parsed = _parse(texts, field.type_code, encoding is not None and not convert, type_)
            if parsed is not None:
                return parsed
        values = (texts.cast(pa.string()) if encoding else texts).to_pylist()
        return to_arrow([convert(v) if convert and v is not None else v for v in values], type_, field.name)


def _split_fields(data: bytes, starts: list[int], count: int) -> Iterator[pa.Array]:
    """Each column's bytes. All rows step to their next value together."""
    view, buffer = np.frombuffer(data, np.uint8), pa.py_buffer(data)
    at, evens = np.array(starts, np.int64), _to_int64(np.arange(0, 2 * len(starts), 2), None)
    for _ in range(count):
        first = view[at]
        lengths = first.astype(np.int64)
        at += 1
        valid = None
        if first.max() >= _NULL:
            lengths[first >= _NULL] = 0
            valid = pa.py_buffer(np.packbits(first != _NULL, bitorder="little"))
            for marker, size in _LENGTH_BYTES.items():
                rows = np.flatnonzero(first == marker)
                for byte in range(size):
                    lengths[rows] += view[at[rows] + byte].astype(np.int64) << 8 * byte
                at[rows] += size
        # An array of the values and of the gaps between them, of which every other element is taken.
        offsets = np.stack([at, at + lengths], axis=1).ravel()
        spans = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), buffer])
        yield spans.take(_to_int64(evens.to_numpy(), valid) if valid else evens).cast(pa.binary())
        at += lengths


def _to_int64(numbers: Any, valid: pa.Buffer | None) -> pa.Array:
    """From buffers, because `pa.array` imports pandas."""
    return pa.Array.from_buffers(pa.int64(), len(numbers), [valid, pa.py_buffer(numbers)])


def _parse(values: pa.Array, code: int, is_text: bool, type_: ValueType) -> pa.Array | None:
    physical = transferred_as(type_)
    if physical is Plain.BINARY:
        return None if is_text or code in (_BIT, *_EXACT_CODES) else values
    if physical in (Plain.STRING, Plain.ANY):
        return values.cast(pa.string()) if is_text else None
    if code not in (_EXACT_CODES if isinstance(physical, Exact) else _PARSED.get(physical, ())):
        return None
    # Arrow's parser may wrap on digits that 128 bits cannot hold.
    if isinstance(physical, Exact) and (pc.max(pc.binary_length(values)).as_py() or 0) > MAX_DIGITS:
        return None
    parsed = values.view(pa.string()).cast(to_arrow_type(physical))
    if isinstance(type_, Single):
        return parsed.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    return parsed if physical not in (Plain.DATE, Plain.TIMESTAMP) or is_in_range(parsed) else None
