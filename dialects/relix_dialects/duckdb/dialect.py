"""DuckDB's table of spellings."""

from __future__ import annotations

from relix_dialects.sql import STANDARD, SqlDialect


class DuckDB(SqlDialect):
    name = "DuckDB"
    sqlglot_name = "duckdb"
    tidy = False
    spellings = STANDARD


DUCKDB = DuckDB()
