"""The function table: takes a built-in's name, and gives its signatures and its lowering."""

from relix.lowering.functions import (
    arrays,
    calendar,
    casts,
    choosing,
    converting,
    dates,
    digests,
    formatting,
    json_text,
    numbers,
    regex,
    similarity,
    sql_text,
    text,
    zones,
)

__all__ = ["FUNCTIONS"]

_FAMILIES = (
    *(text, sql_text, regex, digests, similarity, json_text, arrays),
    *(numbers, dates, calendar, zones, choosing, converting, casts, formatting),
)

# By name in lower case.
FUNCTIONS = {function.name.lower(): function for family in _FAMILIES for function in family.FAMILY.functions}
