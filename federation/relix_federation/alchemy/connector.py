"""The base of the connectors that read through a SQLAlchemy Engine."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import pyarrow as pa
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.alchemy import to_arrow
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.urls import secrets_in
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.arrow.batch_sizes import fetch_rows
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.stopping import current_stop, on_stop
from relix_federation.core.secrecy import redact
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.transactions import SharedSnapshot, Snapshot, Transaction

_FIRST_FETCH, _LARGEST_FETCH = 128, 4096  # each may be a round trip
_Begin = Callable[[ConnectionAdapter], None]


class AlchemyConnector:
    """A backend adds its catalog, and its writer if it has one. An engine that is not `owned` is the caller's: it stays
    open, and gets its connections back as they were.
    """

    def __init__(self, engine: Engine, adapter: type[ConnectionAdapter], owned: bool) -> None:
        self._engine, self._adapter, self._owned = engine, adapter, owned
        self._closed = False
        self.database = engine.url if owned else engine
        self._shared: SharedConnections[ConnectionAdapter] | None = None  # in a snapshot or a transaction

    @contextmanager
    def _borrow_for_writing(self) -> Iterator[Any]:
        """Lends the driver's connection. It is dropped afterwards, with its settings and temporary tables."""
        with self._borrow(writing=True) as adapter:
            adapter.is_reusable = False
            yield adapter.connection.connection.driver_connection

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        return SharedSnapshot(*self._share(lambda adapter: adapter.begin_snapshot(tables)))

    def _share(self, begin: _Begin) -> tuple[Any, SharedConnections[ConnectionAdapter]]:
        pinned = copy.copy(self)
        pinned._shared = SharedConnections(lambda: self._connect(begin))
        return pinned, pinned._shared

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema, options = to_arrow_schema(types), {"stream_results": True, "no_parameters": True}
        with self._borrow() as adapter:
            if (batches := adapter.read(native, types)) is not None:
                yield from batches
                return
            result = adapter.connection.exec_driver_sql(
                native, execution_options={**options, "yield_per": _FIRST_FETCH}
            )
            with closing(result):
                names = list(result.keys())
                for rows, last in fetch_rows(result.fetchmany, schema.types, _FIRST_FETCH, _LARGEST_FETCH):
                    # The last batch is held back until the result is known to be sound.
                    if last:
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

    def close(self) -> None:
        self._closed = True
        if self._owned:
            self._engine.dispose()

    @contextmanager
    def _borrow(self, writing: bool = False) -> Iterator[ConnectionAdapter]:
        shared, stop = self._shared, current_stop()
        lent = (
            shared.lend() if shared else self._connect(lambda each: each.begin_writing() if writing else each.begin())
        )
        with lent as adapter:
            try:
                # An error is translated before the turn ends, as the server may have more to say of it.
                with ExitStack() as turn, self._translate_errors(adapter, writing):
                    if shared:
                        turn.enter_context(adapter.take_turn(writing))
                    with on_stop(adapter.cancel, writing):
                        yield adapter
            finally:
                adapter.is_reusable &= stop.reason is None

    @contextmanager
    def _connect(self, begin: _Begin) -> Iterator[ConnectionAdapter]:
        if self._closed:
            raise SourceError("the connection is closed")
        errors: tuple[type[Exception], ...] = (
            *self._errors,
            TypeError,
            ValueError,
            OSError,
        )  # the last three are for a parameter in the URL
        try:
            connection = self._engine.connect()
        except errors as error:
            failure = self._redact(Unreachable(f"cannot connect: {_driver_error(error)}"), error)
        else:
            adapter, begun = self._adapter(connection), False
            try:
                with self._translate_errors(adapter, writing=False):
                    begin(adapter)
                begun = True
                yield adapter
                return
            finally:
                self._give_back(adapter, begun and adapter.is_reusable)
        # Outside the `except`, so that a driver's error that holds a secret is not even its context.
        raise failure

    @property
    def _errors(self) -> tuple[type[Exception], ...]:
        return SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error

    @contextmanager
    def _translate_errors(self, adapter: ConnectionAdapter, writing: bool) -> Iterator[None]:
        try:
            yield
            return
        except self._errors as error:
            cause = _driver_error(error)
            failure = self._redact(SourceError(str(cause)) if writing else adapter.translate_error(cause), error)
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


class TransactionalConnector(AlchemyConnector):
    """The base of those that also write."""

    def begin(self) -> Transaction:
        pinned, shared = self._share(lambda adapter: adapter.begin_transaction())
        with shared.lend() as adapter:
            adapter.is_reusable = False
        return Transaction(pinned, shared, pinned._commit)

    def _commit(self) -> None:
        with self._borrow(writing=True) as adapter:
            adapter.commit()


def _driver_error(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error
