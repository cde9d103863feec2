"""The function table: takes a built-in's name, and gives its signatures and its lowering."""

from relix.lowering.functions import (
    arrays,
    binary,
    casts,
    conditionals,
    conversions,
    duckdb_forms,
    formatting,
    numbers,
    series,
)
from relix.lowering.functions.temporal import calendar, dates, months, offsets, zones
from relix.lowering.functions.text import basic, collation, digests, json_text, regex, similarity, sql_forms

__all__ = ["FUNCTIONS"]

_FAMILIES = (
    *(basic, sql_forms, collation, regex, digests, similarity, json_text, binary, arrays),
    *(numbers, dates, calendar, months, offsets, zones, conditionals, conversions, casts, formatting),
    *(series, duckdb_forms),
)

# By name in lower case.
FUNCTIONS = {function.name.lower(): function for family in _FAMILIES for function in family.FAMILY.functions}
