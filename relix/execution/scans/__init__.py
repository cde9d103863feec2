"""Scans: takes the leaves of a plan and gives tables that DuckDB can read."""
