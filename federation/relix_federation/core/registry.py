"""The backend registry: one entry for each backend, and the only list of them. A backend loads on first use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from relix_dialects.dialect import Dialect
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError

SQL_KIND, SPARK_KIND = "jdbc", "spark"


@dataclass(frozen=True)
class Backend:
    """A registry entry. The module `backends.<folder>.backend` loads no driver, and has `dialect` and `connect`; also
    `adopt_engine` if there are `engines`, and `declare` if the backend has a kind of its own.
    """

    name: str  # in the `dialect` option, and as a URL's scheme
    folder: str
    aliases: tuple[str, ...] = ()
    server: str = ""  # for `Dialect.for_server`, until the server has said what it is
    kind: str = SQL_KIND  # in `connection x from KIND`
    drivers: tuple[str, ...] = ()  # by the names of their distributions
    extra: str = ""  # that installs the drivers, if Relix does not come with them
    schema_on_read: bool = False
    takes_rows: bool = True  # its writer does; otherwise it takes documents
    serves_user_connectors: bool = True  # its dialect's SQL is right without our connector

    # With a kind of its own: what `Session.connection` recognises.
    url_prefixes: tuple[str, ...] = ()
    handle: str = ""  # a glob for the qualified name of a class, so that no library is imported to test for it
    # With SQL_KIND: what it does for a caller's Engine, and under the generic dialect.
    engines: tuple[str, ...] = ()  # the SQLAlchemy dialects that it adopts, as `name` or `name+driver`
    adapter: str = ""  # the ConnectionAdapter in its module `adapter`
    generic_urls: tuple[str, ...] = ()  # the starts of URLs that its own connector serves, in place of SQLAlchemy

    def load(self, module: str = "backend") -> Any:
        return import_module(f"relix_federation.backends.{self.folder}.{module}")

    @cached_property
    def dialect(self) -> Dialect:
        dialect: Dialect = self.load().dialect
        return dialect.for_server(self.server) if self.server else dialect

    def connect(self, options: Mapping[str, str], base_dir: Path) -> Connector:
        return cast(Connector, self.load().connect(options, base_dir))

    @property
    def install_command(self) -> str:
        return f"pip install 'relix-sql[{self.extra}]'"


_MYSQL: dict[str, Any] = {"drivers": ("pymysql",), "extra": "mysql", "adapter": "MySqlAdapter"}
BACKENDS = (
    Backend("duckdb", "duckdb", drivers=("duckdb",), serves_user_connectors=False),  # it reads through our views
    Backend(
        "postgres",
        "postgres",
        aliases=("postgresql",),
        drivers=("adbc-driver-postgresql", "psycopg"),
        engines=("postgresql",),
        adapter="PostgresAdapter",
    ),
    Backend("mysql", "mysql", engines=("mysql",), **_MYSQL),
    Backend("mariadb", "mysql", server="mariadb", engines=("mariadb",), **_MYSQL),
    # Its own connector checks each value, and creates no missing file.
    Backend("sqlite", "sqlite", engines=("sqlite+pysqlite",), generic_urls=("sqlite:", "sqlite+pysqlite:")),
    GENERIC := Backend("generic", "generic"),
    Backend(
        "mongodb",
        "mongodb",
        kind="mongodb",
        drivers=("pymongo",),
        schema_on_read=True,
        takes_rows=False,
        url_prefixes=("mongodb://", "mongodb+srv://"),
        handle="pymongo.*.Database",
    ),
    Backend(
        "spark",
        "spark",
        kind=SPARK_KIND,
        drivers=("pyspark",),
        extra="spark",
        url_prefixes=("sc://", "local["),
        handle="*.SparkSession",
    ),
)
BY_KIND = {each.kind: each for each in BACKENDS if each.kind != SQL_KIND}
BUILT_IN_KINDS = ("database", SQL_KIND, *BY_KIND)
_BY_NAME = {name: each for each in BACKENDS if each.kind == SQL_KIND for name in (each.name, *each.aliases)}
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]*)(?:\+\w+)?:", re.IGNORECASE)


def backend_for(kind: str, options: Mapping[str, str]) -> Backend:
    """The backend for a connection. With a `dialect`, the URL may still be a placeholder."""
    if kind.lower() in BY_KIND:
        return BY_KIND[kind.lower()]
    dialect, scheme = options.get("dialect", ""), _SCHEME.match(options.get("url", ""))
    name = dialect or (scheme[1] if scheme else "")
    if not name or "${" in name:
        raise SourceError("no driver serves this URL; use one such as postgresql://host/database or sqlite:///path")
    return sql_backend(name)


def sql_backend(name: str) -> Backend:
    """The backend for a dialect's name or a URL's scheme: the generic one, if no other has that name."""
    return _BY_NAME.get(name.lower(), GENERIC)


def is_schema_on_read(kind: str) -> bool:
    return kind in BY_KIND and BY_KIND[kind].schema_on_read


def takes_rows(kind: str) -> bool:
    return kind not in BY_KIND or BY_KIND[kind].takes_rows


def dialect_named(name: object) -> Dialect:
    """The dialect that a user's connector names."""
    if not isinstance(name, str) or name.lower() not in _BY_NAME:
        raise SourceError(f"a connector with open_query needs a dialect, one of {', '.join(_BY_NAME)}; not {name!r}")
    backend = sql_backend(name)
    return (backend if backend.serves_user_connectors else GENERIC).dialect
