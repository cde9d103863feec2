"""SQL: takes a query in DuckDB's dialect, and gives the bound tree that Relix text with the same meaning would.

What has no exact translation is refused by name. SQL's meaning depends on types, so each operator is bound as it is
built.
"""
