"""The DuckDB-file backend."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.duckdb.file import DUCKDB_FILE
from relix_federation.backends.duckdb.connector import DuckDbConnector
from relix_federation.core.connector import Connector

dialect = DUCKDB_FILE


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    return DuckDbConnector(options, base_dir)
