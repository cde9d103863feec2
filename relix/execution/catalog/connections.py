"""A session's connections: the connector and the dialect of each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar, cast

from relix.algebra.symbols import Connection, ConnectionTable
from relix.errors import AnalysisError, QueryExecutionError
from relix.execution.catalog.placeholders import Placeholders
from relix.execution.catalog.source_errors import SourceErrors
from relix.execution.catalog.user_connectors import Factory, UserConnector, installed_factory
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix_dialects.dialect import Dialect
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError
from relix_federation.core.process.forks import renew_after_fork
from relix_federation.core.process.stopping import run_detached
from relix_federation.core.raw_sql import prepare_query
from relix_federation.core.registry import BUILT_IN_KINDS, SQL_KIND, Backend, backend_for
from relix_federation.core.transactions import HasTransactions, Transaction
from relix_federation.handles import renew_handle, target_of

T = TypeVar("T")

_MOST_ADDRESSES = 4  # of one connection, whose connectors are kept

# A connection as it is reached now: its placeholders may have other values next time.
Address = tuple[Connection, tuple[tuple[str, str], ...]]


class RawSql(str):
    """SQL that stands where a table's name does."""


@dataclass(eq=False)
class OpenTransaction:
    connector: Transaction
    failure: BaseException | None = None

    @contextmanager
    def dooming(self) -> Iterator[None]:
        """Work whose failure rolls the transaction back, even if the program catches it."""
        if self.failure:
            raise QueryExecutionError("an earlier write of this transaction has failed") from self.failure
        try:
            yield
        except BaseException as error:
            self.failure = error
            raise


# By session and database. A transaction belongs to the thread or task that began it.
_transactions: ContextVar[Mapping[tuple[object, Hashable], OpenTransaction]] = ContextVar(
    "transactions", default=MappingProxyType({})
)


class Connections:
    def __init__(self, engine: Engine, placeholders: Placeholders, errors: SourceErrors) -> None:
        self._engine = engine
        self._placeholders = placeholders
        self._errors = errors
        self.factories: dict[str, Factory] = {}
        self.handles: dict[Connection, object] = {}
        # The connections whose handles stayed in another process, each with its error.
        self.left: dict[Connection, str] = {}
        self.epoch = 0  # what a connector described in an earlier one, it may not know any more
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._connectors: dict[Address, Connector | UserConnector] = {}
        self._addresses: dict[Connection, list[Address]] = {}
        self._open_transactions: set[OpenTransaction] = set()
        self._owner = object()  # of transactions
        self.epoch += 1

    def adopt(self, connection: Connection, handle: object, connector: Connector) -> None:
        """Serves a connection through a connector for the caller's own handle, whatever its declaration says."""
        with self._lock:
            self._connectors[connection, ()] = connector
            self.handles[connection] = handle

    def serve(self, kind: str, factory: Factory) -> None:
        self.factories[kind] = factory

    def address(self, connection: Connection) -> Address:
        if connection.rows:
            return connection.replace(rows=None), ()
        if connection in self.handles:
            return connection, ()
        if connection in self.left:
            raise AnalysisError(self.left[connection])
        owner = f"connection '{connection.name}'"
        return connection, tuple((key, self._placeholders.fill(str(value), owner)) for key, value in connection.options)

    def _backend(self, connection: Connection) -> Backend:
        # A declaration that names its dialect can be planned for without its placeholders.
        written = {key: str(value) for key, value in connection.options}
        with suppress(SourceError):
            return backend_for(connection.kind, written)
        return backend_for(connection.kind, dict(self.address(connection)[1]))

    def dialect(self, connection: Connection) -> Dialect | None:
        own = None if connection.kind in BUILT_IN_KINDS else self.connector(connection)
        return own.dialect if isinstance(own, UserConnector) else self._backend(connection).dialect

    def _connect(self, connection: Connection, options: dict[str, str]) -> Connector | UserConnector:
        if connection in self.handles:  # and this process was forked since
            renew_handle(handle := self.handles[connection])
            return cast(Connector, target_of(handle, "").connector)
        if connection.kind in BUILT_IN_KINDS:
            return self._backend(connection).connect(options, Path(connection.base_dir))
        factory = self.factories.get(connection.kind) or installed_factory(connection.kind)
        return UserConnector(factory, connection.name, options)

    def connector(self, connection: Connection) -> Connector | UserConnector:
        transaction = self.transaction_of(connection)
        return transaction.connector if transaction else self._own_connector(connection)

    def transaction_of(self, connection: Connection) -> OpenTransaction | None:
        if not (current := _transactions.get()):
            return None
        return current.get((self._owner, getattr(self._own_connector(connection), "database", None)))

    @contextmanager
    def within(self, connector: HasTransactions, transaction: OpenTransaction) -> Iterator[None]:
        token = _transactions.set({**_transactions.get(), (self._owner, connector.database): transaction})
        self._open_transactions.add(transaction)
        try:
            yield
        finally:
            self._open_transactions.discard(transaction)
            _transactions.reset(token)

    def _own_connector(self, connection: Connection) -> Connector | UserConnector:
        if rows := connection.rows:
            return UserConnector(lambda *_: lambda *_: rows(), connection.name, {})
        address = self._shared_address(self.address(connection))
        with self._lock:
            if self._engine.closed:
                raise closed_error()
            if address not in self._connectors:
                self._connectors[address] = self._connect(connection, dict(address[1]))
                self._addresses.setdefault(connection, []).append(address)
                self._close_superseded(self._addresses[connection])
            return self._connectors[address]

    def _shared_address(self, address: Address) -> Address:
        """A SQL database has one connector, whatever its connections are called."""
        connection, options = address
        if connection.kind == SQL_KIND and connection not in self.handles:
            return Connection("", SQL_KIND, (), connection.base_dir), options
        return address

    def forget_query(self, address: Address, query: str) -> None:
        """Frees what a connector has kept since it described a query."""
        if forget := getattr(self._connectors.get(self._shared_address(address)), "forget_query", None):
            forget(query)

    def _close_superseded(self, addresses: list[Address]) -> None:
        """A `${PASSWORD}` that rotates would leave idle connections behind each time."""
        while len(addresses) > _MOST_ADDRESSES and self._engine.supervisor.is_alone and not self._open_transactions:
            self.epoch += 1
            self._connectors.pop(addresses.pop(0)).close()

    def ask(self, connection: Connection, question: Callable[[], T]) -> T:
        """Reads from a connection's catalog, in a way that can be stopped."""
        with self._engine.supervisor.stoppable():
            # What the caller made may belong to this thread.
            is_ours = connection.kind in BUILT_IN_KINDS and connection not in self.handles
            return run_detached(question) if is_ours else question()

    def table_name(self, table: ConnectionTable) -> str:
        if table.is_query:
            text = self._placeholders.fill(table.table, f"source '{table.name}'")
            with self._errors.attribute(table, AnalysisError):
                return RawSql(prepare_query(text, self.dialect(table.connection)))
        return self._placeholders.fill(table.table, f"source '{table.name}'") if table.declared else table.table

    def claims_exact_collation(self, connection: Connection) -> bool:
        """`collation: database` asks for nothing more, since no dialect trusts a collation that it has not checked."""
        written = str(dict(connection.options).get("collation", "")) if connection.kind == SQL_KIND else ""
        return self._placeholders.fill(written, f"connection '{connection.name}'").lower() == "exact"

    def close(self) -> None:
        with self._lock:
            connectors, self._connectors = self._connectors, {}
        with ExitStack() as stack:
            for connector in connectors.values():
                stack.callback(connector.close)
