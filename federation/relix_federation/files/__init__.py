"""File sources: a path and options in, a typed DuckDB query over CSV, Parquet, JSON, log or GEDCOM files out."""
