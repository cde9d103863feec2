"""CSV as people save it. Python looks at the first lines and at faults; DuckDB reads the rows."""
