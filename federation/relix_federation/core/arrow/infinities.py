"""Infinite dates and timestamps in Arrow, which has none. They are held as DuckDB does: the greatest count, negated
or not.
"""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from relix_federation.core.errors import SourceError

INFINITE_DAYS, INFINITE_TICKS = 2**31 - 1, 2**63 - 1


def as_counts(values: pa.Array) -> tuple[pa.Array, int]:
    """Dates or timestamps as integers, and the one that stands for infinity."""
    is_date = pa.types.is_date32(values.type)
    return values.view(pa.int32() if is_date else pa.int64()), INFINITE_DAYS if is_date else INFINITE_TICKS


def has_infinity(values: pa.Array) -> bool:
    """Whether an infinite date or timestamp is among the values, at any depth."""
    if pa.types.is_struct(values.type):
        return any(map(has_infinity, values.flatten()))
    if pa.types.is_list(values.type):
        return has_infinity(values.flatten())
    if not (pa.types.is_date32(values.type) or pa.types.is_timestamp(values.type)):
        return False
    counts, infinite = as_counts(values)
    import pyarrow.compute as pc  # most queries start sooner without it

    return any(each and abs(each) == infinite for each in pc.min_max(counts).as_py().values())


def refuse_infinity(values: pa.Array, name: str, target: str, error: type[Exception] = SourceError) -> None:
    if has_infinity(values):
        raise error(
            f"column '{name}' holds an infinite date or timestamp, and {target} has no such value; "
            "replace it, as with NULLIF(d, DATE 'infinity'), or cast the column to STRING"
        )


def convert_finite(values: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Converts the finite dates or timestamps to another such type or to text. The infinite ones stay so."""
    if not has_infinity(values):
        return convert(values)
    counts, infinite = as_counts(values)
    import pyarrow.compute as pc

    above, below = pc.equal(counts, infinite), pc.equal(counts, -infinite)
    finite = pc.if_else(pc.or_(above, below), None, values)
    result = convert(finite)
    if pa.types.is_string(result.type):
        return pc.if_else(above, "infinity", pc.if_else(below, "-infinity", result))
    counts, infinite = as_counts(result)
    return pc.if_else(above, infinite, pc.if_else(below, -infinite, counts)).cast(counts.type).view(result.type)
