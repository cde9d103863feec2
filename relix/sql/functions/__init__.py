"""SQL's scalar functions: takes a name and its translated arguments, and gives the scalar with DuckDB's meaning."""

from relix.sql.functions import conditionals, dates, nested, numbers, text

__all__ = ["SQL_FUNCTIONS"]

# By name in lower case.
SQL_FUNCTIONS = {
    name: build for family in (conditionals, dates, nested, numbers, text) for name, build in family.FAMILY.items()
}
