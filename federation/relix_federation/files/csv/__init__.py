"""CSV sources: files as people save them in, typed columns out. Python inspects the first lines and locates errors;
DuckDB reads the rows.
"""
