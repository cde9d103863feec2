"""The parts of a TIMESTAMPTZ and of a DURATION with months in DuckDB's INTERVAL, as format strings of one operand.

An INTERVAL has months, days and microseconds. A TIMESTAMPTZ's length is its instant, so it compares as that. For each
second of its offset, one of the days is held among the microseconds instead. Whole days are otherwise kept out of the
microseconds, as Arrow has room for only 292 years of them.
"""

_DAY = 86_400_000_000

MONTHS = "(year({0}) * 12 + month({0}))"
EXACT = f"epoch_us({{0}} - to_months(CAST({MONTHS} AS INTEGER)))"
# Division is toward zero, so a bias makes the dividend positive.
OFFSET = f"((epoch_us({{0}}) - (day({{0}}) - 100000) * {_DAY}) // {_DAY} - 100000)"
# From microseconds: whole days, and less than one more.
IN_DAYS = (
    f"(to_days(CAST({{0}} // {_DAY} - CAST({{0}} % {_DAY} < 0 AS INTEGER) AS INTEGER))"
    f" + to_microseconds(({{0}} % {_DAY} + {_DAY}) % {_DAY}))"
)
# From an offset in seconds: an INTERVAL of no length.
AT_OFFSET = f"(to_microseconds(CAST({{0}} AS BIGINT) * {_DAY}) - to_days(CAST({{0}} AS INTEGER)))"
