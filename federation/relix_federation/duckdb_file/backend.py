"""The DuckDB-file backend."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.duckdb.file import DUCKDB_FILE
from relix_federation.connector import Connector
from relix_federation.duckdb_file.connector import DuckDbConnector

dialect = DUCKDB_FILE


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    return DuckDbConnector(options, base_dir)
