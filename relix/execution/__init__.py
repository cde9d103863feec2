"""Execution: takes a tree, plans and runs it in its sources and in DuckDB, and gives batches of rows."""
