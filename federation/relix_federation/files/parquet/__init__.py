"""Parquet: files in; one typed DuckDB query out, which unites their columns by name."""
