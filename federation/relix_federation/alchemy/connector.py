"""The base of the connectors that read through a SQLAlchemy Engine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from relix_dialects.types import ValueType
from relix_federation.alchemy import to_arrow
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.urls import secrets_in
from relix_federation.core.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.secrecy import redact
from relix_federation.core.stopping import current_stop, on_stop

_BATCH_ROWS = 16_384


class AlchemyConnector:
    """A backend adds its catalog, and its writer if it has one. An engine that is not `owned` is the caller's: it stays
    open, and gets its connections back as they were.
    """

    def __init__(self, engine: Engine, adapter: type[ConnectionAdapter], owned: bool) -> None:
        self._engine, self._adapter, self._owned = engine, adapter, owned
        self._closed = False

    @contextmanager
    def _borrow_for_writing(self) -> Iterator[Any]:
        """Lends the driver's connection. It is dropped afterwards, with its settings and temporary tables."""
        with self._borrow(writing=True) as adapter:
            try:
                yield adapter.connection.connection.driver_connection
            finally:
                adapter.connection.invalidate()

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema, options = to_arrow_schema(types), {"stream_results": True, "no_parameters": True}
        with self._borrow() as adapter:
            result = adapter.connection.exec_driver_sql(native, execution_options={**options, "yield_per": _BATCH_ROWS})
            with closing(result):
                names, rows = list(result.keys()), result.fetchmany(_BATCH_ROWS)
                while True:
                    # A short batch is the last, and is held back until the result is known to be sound.
                    if last := len(rows) < _BATCH_ROWS:
                        result.close()
                        adapter.check()
                    try:
                        if rows:
                            columns = map(to_arrow.to_arrow, zip(*rows, strict=True), types, names)
                            yield pa.RecordBatch.from_arrays(list(columns), schema=schema)
                    except BaseException:
                        if not last:
                            adapter.abandon(result)
                        raise
                    if last:
                        return
                    rows = result.fetchmany(_BATCH_ROWS)

    def close(self) -> None:
        self._closed = True
        if self._owned:
            self._engine.dispose()

    @contextmanager
    def _borrow(self, writing: bool = False) -> Iterator[ConnectionAdapter]:
        if self._closed:
            raise SourceError("the connection is closed")
        errors, stop = (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error), current_stop()
        try:
            connection = self._engine.connect()
        except (*errors, TypeError, ValueError, OSError) as error:  # the last three are for a parameter in the URL
            failure = self._redact(Unreachable(f"cannot connect: {_driver_error(error)}"), error)
        else:
            adapter, begun = self._adapter(connection), False
            try:
                (adapter.begin_writing if writing else adapter.begin)()
                begun = True
                with on_stop(adapter.cancel, writing):
                    yield adapter
                return
            except errors as error:
                reported = (
                    SourceError(str(_driver_error(error))) if writing else adapter.translate_error(_driver_error(error))
                )
                failure = self._redact(reported, error)
            finally:
                # A cancel may be late, and would stop the connection's next query.
                self._give_back(adapter, begun and stop.reason is None)
        # Outside the `except`, so that a driver's error that holds a secret is not even its context.
        raise failure

    def _give_back(self, adapter: ConnectionAdapter, reusable: bool) -> None:
        """A connection that cannot be put back as it was is dropped."""
        with closing(adapter.connection) as connection:
            with suppress(SQLAlchemyError):
                if reusable and not connection.invalidated and not (self._closed and self._owned):
                    adapter.end()
                    return
            adapter.drop()

    def _redact(self, failure: SourceError, error: BaseException) -> SourceError:
        message, cause = " ".join(str(failure).split()), _driver_error(error)
        secrets = secrets_in(self._engine.url)
        failure.args = (redact(message, secrets),)
        failure.__cause__ = cause if redact(str(cause), secrets) == str(cause) else None
        return failure


def _driver_error(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error
