"""A session's engine: its DuckDB, its budgets, and what stops its work."""
