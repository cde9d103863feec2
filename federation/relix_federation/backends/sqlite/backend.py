"""The SQLite backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from relix_dialects.sqlite.dialect import SQLITE
from relix_federation.core.connector import Connector

if TYPE_CHECKING:
    from sqlalchemy import Engine

dialect = SQLITE


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.backends.sqlite.connector import SqliteConnector

    return SqliteConnector(options, base_dir)


def adopt_engine(engine: Engine) -> Connector:
    from relix_federation.backends.sqlite.engine import SqliteEngine

    return SqliteEngine(engine)
