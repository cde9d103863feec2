"""The Postgres backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from relix_dialects.postgres.dialect import POSTGRES
from relix_federation.core.connector import Connector

if TYPE_CHECKING:
    from sqlalchemy import Engine

dialect = POSTGRES


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.backends.postgres.connector import PostgresConnector

    return PostgresConnector(options)


def adopt_engine(engine: Engine) -> Connector:
    from relix_federation.backends.postgres.engine import PostgresEngine

    return PostgresEngine(engine)
