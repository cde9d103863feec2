"""Postgres's connection adapter for SQLAlchemy, for a caller's Engine and for the generic dialect."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from sqlalchemy import URL, Engine
from sqlalchemy.types import TypeEngine

from relix_dialects.failures import message_in
from relix_dialects.generic import AS_TEXT, COMPARABLE
from relix_dialects.types import Plain, ValueType
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.urls import engine_for
from relix_federation.backends.postgres.pool import CONFIGURE
from relix_federation.core.errors import SourceError

_REFLECTED_TYPES: dict[str, tuple[ValueType, str]] = {
    "TEXT": (Plain.STRING, COMPARABLE),
    "INTERVAL": (Plain.DURATION, AS_TEXT),
    **dict.fromkeys(("JSON", "JSONB"), (Plain.ANY, AS_TEXT)),
    **dict.fromkeys(("CHAR", "INET", "CIDR", "MACADDR"), (Plain.STRING, AS_TEXT)),
}


class PostgresAdapter(ConnectionAdapter):
    @staticmethod
    def create_engine(url: URL) -> Engine:
        driver = url.drivername if "+" in url.drivername else "postgresql+psycopg"
        return engine_for(url.set(driver, query={"connect_timeout": "10", **url.query}))

    @staticmethod
    def map_reflected_type(reflected: TypeEngine[Any]) -> tuple[ValueType, str] | None:
        return _REFLECTED_TYPES.get(type(reflected).__name__)

    def begin(self) -> None:
        # Rows stream only inside a transaction. SQLAlchemy puts the engine's own level back.
        self.connection.execution_options(isolation_level="READ COMMITTED")
        self.connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        self.connection.exec_driver_sql(CONFIGURE)
        self._driver = self.connection.connection.driver_connection

    def begin_writing(self) -> None:
        self._driver = self.connection.connection.driver_connection

    def translate_error(self, error: BaseException) -> SourceError:
        message = str(error).partition("\nLINE ")[0]
        return SourceError(message_in(message) or message)

    def cancel(self) -> None:
        with suppress(Exception):  # not every driver can, and a lost server has nothing to stop
            self._driver.cancel()  # type: ignore[union-attr]
