"""Postgres's connection adapter for SQLAlchemy, for a caller's Engine and for the generic dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Engine
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import TypeEngine

from relix_dialects.generic import AS_TEXT, COMPARABLE
from relix_dialects.stored import StoredTable
from relix_dialects.translations.failures import message_in
from relix_dialects.types import Plain, ValueType
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.urls import engine_for
from relix_federation.backends.postgres.errors import kind_of_failure
from relix_federation.backends.postgres.pool import CONFIGURE
from relix_federation.backends.postgres.snapshots import PATIENT, lock_statement
from relix_federation.core.errors import SourceError

_REFLECTED_TYPES: dict[str, tuple[ValueType, str]] = {
    "TEXT": (Plain.STRING, COMPARABLE),
    "INTERVAL": (Plain.DURATION, AS_TEXT),
    **dict.fromkeys(("JSON", "JSONB"), (Plain.ANY, AS_TEXT)),
    **dict.fromkeys(("CHAR", "INET", "CIDR", "MACADDR"), (Plain.STRING, AS_TEXT)),
}


class PostgresAdapter(ConnectionAdapter):
    settings = CONFIGURE

    @staticmethod
    def create_engine(url: URL) -> Engine:
        driver = url.drivername if "+" in url.drivername else "postgresql+psycopg"
        return engine_for(url.set(driver, query={"connect_timeout": "10", **url.query}))

    @staticmethod
    def map_reflected_type(reflected: TypeEngine[Any]) -> tuple[ValueType, str] | None:
        return _REFLECTED_TYPES.get(type(reflected).__name__)

    def begin(self) -> None:
        # Rows stream only inside a transaction. SQLAlchemy puts the engine's own level back.
        self._start("READ COMMITTED")
        self._execute("SET TRANSACTION READ ONLY", self.settings)

    def begin_snapshot(self, tables: Sequence[StoredTable]) -> None:
        self._start("REPEATABLE READ")
        self._execute("SET TRANSACTION READ ONLY", PATIENT, lock_statement(tables), self.settings)

    def begin_writing(self) -> None:
        self._driver = self.connection.connection.driver_connection

    def begin_transaction(self) -> None:
        self._start("READ COMMITTED")  # a write must see all the rows that it replaces or matches
        self._execute(self.settings)

    @contextmanager
    def take_turn(self, writing: bool) -> Iterator[None]:
        """A read has a savepoint, so that the transaction outlives its failure."""
        if writing:
            yield
            return
        self._execute("SAVEPOINT relix", "SET TRANSACTION READ ONLY", self.settings)
        try:
            yield
        finally:
            with suppress(SQLAlchemyError):  # a lost connection fails its next use too
                self._execute("ROLLBACK TO relix", "RELEASE relix")

    def commit(self) -> None:
        self._execute("SELECT")  # the COMMIT of a failed transaction would roll back in silence
        super().commit()

    def _start(self, isolation_level: str) -> None:
        self.connection.execution_options(isolation_level=isolation_level)
        self._driver = self.connection.connection.driver_connection

    def _execute(self, *statements: str) -> None:
        for statement in filter(None, statements):
            self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def translate_error(self, error: BaseException) -> SourceError:
        message = str(error).partition("\nLINE ")[0]
        return kind_of_failure(error, message)(message_in(message) or message)

    def cancel(self) -> None:
        with suppress(Exception):  # not every driver can, and a lost server has nothing to stop
            self._driver.cancel()  # type: ignore[union-attr]
