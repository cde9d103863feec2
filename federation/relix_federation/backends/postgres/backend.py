"""The Postgres backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.postgres.dialect import POSTGRES
from relix_federation.core.connector import Connector

dialect = POSTGRES


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.backends.postgres.connector import PostgresConnector

    return PostgresConnector(options)
