"""Python values for what `datetime` cannot hold: nanoseconds, calendar months, and infinite dates and timestamps."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from functools import total_ordering
from typing import Any, TypeVar, cast

_Clocked = TypeVar("_Clocked", datetime, time)

# The microseconds whose every nanosecond 64 bits can count from 1970.
NANOSECOND_RANGE = datetime(1677, 9, 21, 0, 12, 43, 145225, UTC), datetime(2262, 4, 11, 23, 47, 16, 854774, UTC)
NANOSECOND_YEARS = "a TIMESTAMP with nanoseconds is in the years 1678 to 2261"


@total_ordering
class Infinity(Enum):
    """An infinite DATE or TIMESTAMP. It sorts before or after every `date` and `datetime`."""

    NEGATIVE = "-infinity"
    POSITIVE = "infinity"

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, date | Infinity):
            return NotImplemented
        return self is Infinity.NEGATIVE and other is not self

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class CalendarDuration:
    """A DURATION that has calendar months. One without is a `timedelta`."""

    months: int
    exact: timedelta = timedelta()


def nanosecond_of(value: object) -> int:
    """The nanoseconds past a value's last microsecond. A pandas Timestamp has them under the same name."""
    return getattr(value, "nanosecond", 0)


def without_nanoseconds(value: Any) -> Any:
    """A `datetime` or `time` of just that class."""
    clock = value.hour, value.minute, value.second, value.microsecond, value.tzinfo
    if isinstance(value, datetime):
        return datetime(value.year, value.month, value.day, *clock, fold=value.fold)
    return time(*clock, fold=value.fold)


def with_nanoseconds(value: _Clocked, nanosecond: int) -> _Clocked:
    """A `datetime` or `time`, with that many nanoseconds past its microsecond."""
    if not nanosecond:
        return value
    clock = value.hour, value.minute, value.second, value.microsecond, value.tzinfo
    result: _Nanoseconds
    if isinstance(value, datetime):
        result = NanoDatetime(value.year, value.month, value.day, *clock, fold=value.fold)
    else:
        result = NanoTime(*clock)
    result.nanosecond = nanosecond
    return cast("_Clocked", result)


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Any, object], Any]:
    def method(self: Any, other: object) -> Any:
        if not isinstance(other, datetime if isinstance(self, datetime) else time):
            return NotImplemented
        return compare(*((without_nanoseconds(each), nanosecond_of(each)) for each in (self, other)))

    return method


class _Nanoseconds:
    nanosecond = 0

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __hash__(self) -> int:
        return hash(without_nanoseconds(self)) + self.nanosecond

    def __reduce_ex__(self, protocol: object) -> Any:
        return with_nanoseconds, (without_nanoseconds(self), self.nanosecond)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def isoformat(self, *args: Any, **options: Any) -> str:
        plain = without_nanoseconds(self)
        if "timespec" in options or len(args) > isinstance(self, datetime):
            return str(plain.isoformat(*args, **options))
        head, _, tail = plain.isoformat(*args, **options, timespec="microseconds").partition(".")
        return f"{head}.{tail[:6]}{self.nanosecond:03}{tail[6:]}"

    def replace(self, *args: Any, **fields: Any) -> Any:
        kept = 0 if "microsecond" in fields else self.nanosecond
        return with_nanoseconds(without_nanoseconds(self).replace(*args, **fields), kept)


class NanoTime(_Nanoseconds, time):
    """A `time` that also has a `nanosecond`, from 1 to 999."""


class NanoDatetime(_Nanoseconds, datetime):
    """A `datetime` that also has a `nanosecond`, from 1 to 999."""

    def astimezone(self, tz: Any = None) -> Any:
        return with_nanoseconds(without_nanoseconds(self).astimezone(tz), self.nanosecond)

    def time(self) -> Any:
        return with_nanoseconds(super().time(), self.nanosecond)

    def __add__(self, length: timedelta) -> Any:
        return with_nanoseconds(without_nanoseconds(self) + length, self.nanosecond)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        """Between two moments it is a `timedelta`, and so counts whole microseconds."""
        return self + -other if isinstance(other, timedelta) else without_nanoseconds(self) - other
