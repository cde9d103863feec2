"""The MySQL backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from relix_dialects.mysql.dialect import MYSQL
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError
from relix_federation.core.registry import sql_backend

if TYPE_CHECKING:
    from sqlalchemy import Engine

dialect = MYSQL


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.alchemy.urls import url_of
    from relix_federation.backends.mysql.adapter import MySqlAdapter
    from relix_federation.backends.mysql.connector import MySqlConnector

    url = url_of(options)
    if sql_backend(url.get_backend_name()).folder != "mysql":
        raise SourceError("the dialect is MySQL's, but the URL is not of the form mysql://user:password@host/database")
    return MySqlConnector(MySqlAdapter.create_engine(url), owned=True)


def adopt_engine(engine: Engine) -> Connector:
    from relix_federation.backends.mysql.connector import MySqlConnector

    return MySqlConnector(engine, owned=False)
