"""Connections made from a caller's own Engine, Database or SparkSession, which we use and never close."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError

if TYPE_CHECKING:
    from sqlalchemy import Engine


class Target(NamedTuple):
    """A connection's declaration, and the connector that serves it if it is not to be made from that."""

    kind: str
    options: Mapping[str, str]
    connector: Connector | None = None


def target_of(target: object, placeholder: str) -> Target:
    """The Target for a URL or a handle. Contacts nothing. `placeholder` stands for a handle's address, so that no
    declaration holds its secrets.
    """
    if is_spark_session(target) or (isinstance(target, str) and target.startswith(("sc://", "local["))):
        return spark_target(target, placeholder)
    if isinstance(target, str):
        if not target.startswith(("mongodb://", "mongodb+srv://")):
            return Target("jdbc", {"url": target})
        database = target.partition("://")[2].rpartition("@")[2].partition("?")[0].partition("/")[2]
        if not database:
            raise SourceError("a MongoDB URL must name its database, as mongodb://host/database")
        return Target("mongodb", {"uri": target, "database": unquote(database)})
    # Whoever has such a handle has imported its library.
    if (sqlalchemy := sys.modules.get("sqlalchemy")) and isinstance(target, sqlalchemy.Engine):
        dialect, connector = _for_engine(target)
        return Target("jdbc", {"url": placeholder, "dialect": dialect}, connector)
    if (pymongo := sys.modules.get("pymongo.database")) and isinstance(target, pymongo.Database):
        from relix_federation.backends.mongodb.connector import MongoConnector

        return Target("mongodb", {"uri": placeholder, "database": target.name}, MongoConnector(target, owned=False))
    raise SourceError(f"it takes a URL, a SQLAlchemy Engine or a pymongo Database, not {type(target).__name__}")


def is_spark_session(target: object) -> bool:
    return any(each.__name__ == "SparkSession" for each in type(target).__mro__)


def spark_target(target: object, placeholder: str) -> Target:
    """The Target for a Spark Connect URL, a local master or a SparkSession."""
    from relix_federation.backends.spark.connector import SparkConnector
    from relix_federation.backends.spark.session_pool import check_url

    if isinstance(target, str):
        if "${" not in target:
            check_url(target)
        return Target("spark", {"url": target})
    if (connect := sys.modules.get("pyspark.sql.connect.session")) and isinstance(target, connect.SparkSession):
        return Target("spark", {"url": placeholder}, SparkConnector(target))
    if is_spark_session(target):
        raise SourceError("the SparkSession must be one of Spark Connect, as SparkSession.builder.remote(…) makes")
    raise SourceError(f'it takes an sc:// URL, "local[2]" or a SparkSession, not {type(target).__name__}')


def _for_engine(engine: Engine) -> tuple[str, Connector]:
    from relix_federation.alchemy.connector import AlchemyConnector
    from relix_federation.alchemy.urls import MYSQL_SCHEMES
    from relix_federation.backends.generic import catalog as reflection

    server = engine.dialect.name
    if server == "sqlite" and engine.dialect.driver == "pysqlite":
        from relix_federation.backends.sqlite.engine import SqliteEngine

        return server, SqliteEngine(engine)
    if server == "postgresql":
        from relix_federation.backends.postgres import adapter

        return "postgres", AlchemyConnector(engine, adapter, owned=False, adapter=adapter.PostgresEngineAdapter)
    if server in MYSQL_SCHEMES:
        from relix_federation.backends.mysql import catalog

        return server, AlchemyConnector(engine, catalog, owned=False)
    return "generic", AlchemyConnector(engine, reflection, owned=False)
