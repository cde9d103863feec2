"""The function table: each built-in's signature and lowering, in one entry."""

from relix.lowering.functions import casts, choosing, converting, dates, numbers, text

__all__ = ["FUNCTIONS"]

# By name in lower case.
FUNCTIONS = {
    function.name.lower(): function
    for family in (text, numbers, dates, choosing, converting, casts)
    for function in family.FAMILY.functions
}
