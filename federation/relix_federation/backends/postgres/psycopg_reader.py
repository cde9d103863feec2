"""Reads over psycopg: inside a transaction, whose writes are on it; and few rows, in one round trip.

The batches are as the Arrow driver's.
"""

from __future__ import annotations

import selectors
import time
from collections.abc import Sequence
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.pq import Format

from relix_federation.backends.postgres.address import Address
from relix_federation.backends.postgres.pool import CONFIGURE, WITHOUT_JIT, IdleConnections, is_too_large_to_compile
from relix_federation.backends.postgres.to_arrow import DAYS_TO_2000
from relix_federation.core.arrow.batch_sizes import fetch_rows
from relix_federation.core.connector import Batches
from relix_federation.core.process.stopping import on_stop

Connection = psycopg.Connection[Any]

_FIRST_FETCH, _LARGEST_FETCH = 128, 4096  # each is a round trip
_INT4, _INT8 = 23, 20
# By OID. The queries cast every column to one of these, or to text.
_ARROW_TYPES = {
    16: pa.bool_(),
    17: pa.binary(),
    21: pa.int16(),
    _INT4: pa.int32(),
    _INT8: pa.int64(),
    701: pa.float64(),
}
# Times are read as the integers that they are sent as, since Python's have no infinity: which integer, and its epoch.
_TIMES = {
    1082: (pa.date32(), _INT4, DAYS_TO_2000),
    1083: (pa.time64("us"), _INT8, 0),
    1114: (pa.timestamp("us"), _INT8, DAYS_TO_2000 * 86_400_000_000),
}


def connect(address: Address) -> Connection:
    """It prepares no statement, as a pooler may give each transaction another connection."""
    connection = psycopg.connect(address.uri, autocommit=True, prepare_threshold=None)
    for oid, (_, integer, _) in _TIMES.items():
        loader = connection.adapters.get_loader(integer, Format.BINARY)
        connection.adapters.register_loader(oid, loader)  # type: ignore[arg-type]
    return connection


class TransactionReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def fetch(self, sql: str, parameter: str | None = None) -> list[dict[str, Any]]:
        self._connection.execute(f"SELECT {WITHOUT_JIT}")
        return _to_dicts(_execute(self._connection, sql, parameter))

    def batches(self, sql: str) -> Batches:
        if is_too_large_to_compile(sql):
            self._connection.execute(f"SELECT {WITHOUT_JIT}")
        with psycopg.RawServerCursor(self._connection, "relix", scrollable=False) as cursor:
            cursor.execute(sql, binary=True)
            described = cursor.description or ()
            types = [
                _TIMES[oid][0] if oid in _TIMES else _ARROW_TYPES.get(oid, pa.string()) for _, oid, *_ in described
            ]
            for rows, _ in fetch_rows(cursor.fetchmany, types, _FIRST_FETCH, _LARGEST_FETCH):
                if rows:
                    yield _to_batch(rows, described)

    def column_names(self, sql: str) -> list[str]:
        return [each.name for each in _execute(self._connection, _without_rows(sql), None).description or ()]


class PipelinedReader:
    """Sends each query together with the statements that begin and end its read-only transaction."""

    def __init__(self, address: Address, idle: IdleConnections[Connection]) -> None:
        self._address, self._idle = address, idle

    def fetch(self, sql: str, parameter: str | None = None) -> list[dict[str, Any]]:
        return _to_dicts(self._run(sql, parameter, f"{CONFIGURE}, {WITHOUT_JIT}"))

    def read_few(self, sql: str, most: int) -> list[pa.RecordBatch] | None:
        """None if the query has more rows than `most`."""
        settings = f"{CONFIGURE}, {WITHOUT_JIT}" if is_too_large_to_compile(sql) else CONFIGURE
        cursor = self._run(f"{sql} LIMIT {most + 1}", None, settings)
        rows = cursor.fetchall()
        return None if len(rows) > most else [_to_batch(rows, cursor.description or ())] if rows else []

    def measure_round_trip(self) -> float | None:
        """The least of a few, on a connection that is open."""
        if (connection := self._idle.take()) is None:
            return None
        times = []
        try:
            for _ in range(3):
                started = time.perf_counter()
                connection.execute("")
                times.append(time.perf_counter() - started)
        finally:
            self._idle.take_back(connection, len(times) == 3)
        return min(times)

    def column_names(self, sql: str) -> list[str]:
        return [each.name for each in self._run(_without_rows(sql), None, CONFIGURE).description or ()]

    def _run(self, sql: str, parameter: str | None, settings: str) -> psycopg.RawCursor[Any]:
        while idle := self._idle.take():
            if _is_readable(idle.fileno()):  # the server has said that it ends the connection
                idle.close()
                continue
            try:
                return self._run_on(idle, sql, parameter, settings)
            except psycopg.OperationalError as error:
                if error.sqlstate:  # else the network dropped it, and no one said so
                    raise
        return self._run_on(connect(self._address), sql, parameter, settings)

    def _run_on(self, connection: Connection, sql: str, parameter: str | None, settings: str) -> psycopg.RawCursor[Any]:
        is_reusable = False  # not after a cancel, which may be late
        try:
            with on_stop(connection.cancel_safe), connection.pipeline():
                connection.execute("BEGIN READ ONLY")
                connection.execute(settings)
                cursor = _execute(connection, sql, parameter)
                connection.execute("ROLLBACK")
            is_reusable = True
            return cursor
        finally:
            self._idle.take_back(connection, is_reusable)


def _execute(connection: Connection, sql: str, parameter: str | None) -> psycopg.RawCursor[Any]:
    return psycopg.RawCursor(connection).execute(sql, None if parameter is None else [parameter], binary=True)


def _without_rows(sql: str) -> str:
    return f"SELECT * FROM ({sql}) AS pushed LIMIT 0"


def _to_dicts(cursor: psycopg.RawCursor[Any]) -> list[dict[str, Any]]:
    names = [each.name for each in cursor.description or ()]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def _to_batch(rows: Sequence[tuple[Any, ...]], described: Sequence[psycopg.Column]) -> pa.RecordBatch:
    columns = map(_to_arrow, zip(*rows, strict=True), (each.type_code for each in described))
    return pa.record_batch(list(columns), names=[each.name for each in described])


def _to_arrow(values: tuple[Any, ...], oid: int) -> pa.Array:
    if oid not in _TIMES:
        return pa.array(values, _ARROW_TYPES.get(oid, pa.string()))
    type_, integer, epoch = _TIMES[oid]
    counts = pa.array(values, _ARROW_TYPES[integer])
    return pc.add(counts, pa.scalar(epoch, counts.type)).view(type_)


def _is_readable(descriptor: int) -> bool:
    """`select` would refuse a descriptor past 1,023, which a busy host has."""
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(0))
