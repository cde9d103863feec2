"""A DuckDB file, read by a DuckDB of its own."""
