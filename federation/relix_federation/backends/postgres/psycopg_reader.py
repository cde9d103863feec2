"""Reads over a psycopg connection, which a transaction's writes are on. The batches are as the Arrow driver's."""

from __future__ import annotations

from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.pq import Format

from relix_federation.backends.postgres.to_arrow import DAYS_TO_2000
from relix_federation.core.connector import Batches

_BATCH_ROWS = 16_384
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


class PsycopgReader:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def batches(self, sql: str, parameter: str | None = None) -> Batches:
        with psycopg.RawServerCursor(self._connection, "relix", scrollable=False) as cursor:
            cursor.format = Format.BINARY
            for oid, (_, integer, _) in _TIMES.items():
                cursor.adapters.register_loader(oid, cursor.adapters.get_loader(integer, Format.BINARY))  # type: ignore[arg-type]
            cursor.execute(sql, None if parameter is None else [parameter])
            described = cursor.description or []
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = map(_to_arrow, zip(*rows, strict=True), (each.type_code for each in described))
                yield pa.record_batch(list(columns), names=[each.name for each in described])

    def column_names(self, sql: str) -> list[str]:
        found = self._connection.execute(f"SELECT * FROM ({sql}) AS pushed LIMIT 0")
        return [each.name for each in found.description or ()]


def _to_arrow(values: tuple[Any, ...], oid: int) -> pa.Array:
    if oid not in _TIMES:
        return pa.array(values, _ARROW_TYPES.get(oid, pa.string()))
    type_, integer, epoch = _TIMES[oid]
    counts = pa.array(values, _ARROW_TYPES[integer])
    return pc.add(counts, pa.scalar(epoch, counts.type)).view(type_)
