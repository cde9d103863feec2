"""Running a plan: fetching, local SQL in DuckDB, and delivering rows."""
