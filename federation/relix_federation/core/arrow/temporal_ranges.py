"""The range check for dates and times that a driver gives as Arrow, whose types hold more than ours."""

from __future__ import annotations

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

_DAY = 86_400_000_000
_FIRST_DAY, _END_DAY = (date.min - date(1970, 1, 1)).days, (date.max - date(1970, 1, 1)).days + 1


def is_in_range(values: pa.Array) -> bool:
    """Whether each date or timestamp is in the years 1 to 9999, and each time before 24:00. Units are microseconds."""
    counts, day = (pa.int32(), 1) if pa.types.is_date(values.type) else (pa.int64(), _DAY)
    first, end = (0, 1) if pa.types.is_time(values.type) else (_FIRST_DAY, _END_DAY)
    found = pc.min_max(values.view(counts)).as_py()
    return found["min"] is None or bool(first * day <= found["min"] <= found["max"] < end * day)
