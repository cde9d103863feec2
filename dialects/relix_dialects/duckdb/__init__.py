"""The DuckDB dialect, which never declines: portable expressions in, DuckDB's SQL out."""
