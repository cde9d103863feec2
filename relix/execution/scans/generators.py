"""The rows of Range, Naturals and Primes."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa
from sqlglot import exp

from relix.algebra.symbols import GeneratorTable
from relix.errors import QueryExecutionError
from relix.execution.catalog.placeholders import Placeholders
from relix_dialects.sql import cast, number, string
from relix_dialects.templates import fill
from relix_dialects.types import INT64, Exact, exact
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.local_tables import LocalTable

# No run lives to count so far.
UNBOUNDED_NUMBER = exact(15)
_FIRST_BATCH, _LARGEST_BATCH = 1 << 10, 1 << 20
_LAST_INTEGER = 2**63 - 1


def series(first: int, last: int, step: int = 1, type_: Exact | None = None) -> LocalTable:
    bounds = {name: cast(string(str(value)), "BIGINT") for name, value in (("first", first), ("last", last))}
    query = fill("(SELECT c0 FROM generate_series($first, $last, $step) AS t(c0))", step=number(step), **bounds)
    assert isinstance(query, exp.Subquery)
    digits = len(str(max(abs(first), abs(last))))
    return LocalTable(query.this, ("n",), (type_ or (exact(digits) if digits < INT64.whole else INT64),))


def range_of(table: GeneratorTable, placeholders: Placeholders) -> LocalTable:
    values = []
    for name, text in table.arguments:
        try:
            value = int(placeholders.fill(str(text), f"source '{table.name}'"))
        except ValueError:
            value = None
        if value is None or abs(value) > _LAST_INTEGER or (name == "step" and value < 1):
            kind = "a positive" if name == "step" else "a"
            raise QueryExecutionError(
                f"source '{table.name}': Range needs {kind} whole number for '{name}', and {text} is not one"
            )
        values.append(value)
    first, last, step = values
    return series(first, last, step)


def last_number(stop: tuple[str, Decimal]) -> int:
    """The greatest whole number within a bound."""
    sign, bound = stop
    return max(-1, min(_LAST_INTEGER - 1, math.ceil(bound) - 1 if sign == "<" else math.floor(bound)))


def chunk_ranges(last: int = _LAST_INTEGER) -> Iterator[tuple[int, int]]:
    """The naturals as (first, last) pairs that start small, so that the first rows come early."""
    start, size = 0, _FIRST_BATCH
    while start <= last:
        yield start, min(last, start + size - 1)
        start, size = start + size, min(size * 4, _LARGEST_BATCH)


def fewest_primes(last: int) -> int:
    """A lower bound on the number of primes up to `last`."""
    return int(last / math.log(last)) if last >= 17 else 0


def primes_between(first: int, last: int) -> pa.RecordBatch:
    found = array("q", _sieve(max(first, 2), last))
    column = pa.Array.from_buffers(pa.int64(), len(found), [None, pa.py_buffer(found)])
    return pa.record_batch([column], schema=to_arrow_schema([UNBOUNDED_NUMBER]))


def _sieve(first: int, last: int) -> Iterator[int]:
    if last < first:
        return iter(())
    is_prime = bytearray([1]) * (last - first + 1)
    for prime in _sieve(2, math.isqrt(last)):
        start = max(prime * prime, -(-first // prime) * prime) - first
        is_prime[start::prime] = bytes(len(range(start, len(is_prime), prime)))
    return itertools.compress(range(first, last + 1), is_prime)
