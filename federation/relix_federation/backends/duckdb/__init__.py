"""The DuckDB-file backend: takes SQL and gives Arrow batches, from a separate DuckDB instance."""
