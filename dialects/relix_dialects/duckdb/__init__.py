"""DuckDB, the dialect that never declines."""
