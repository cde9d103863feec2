"""The frame of a ROLLING: which rows of its sorted group each row's aggregate reads."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

# The kinds of bound, from the earliest.
KINDS = ("UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING")
# The most that `n ROWS` takes.
MAX_FRAME_ROWS = 2**31 - 1


class Bound(NamedTuple):
    kind: str
    distance: Decimal | timedelta | None = None  # of a PRECEDING or a FOLLOWING

    def mirrored(self) -> Bound:
        return Bound(KINDS[-1 - KINDS.index(self.kind)], self.distance)


FIRST, CURRENT, LAST = (Bound(kind) for kind in KINDS[::2])


class Frame(NamedTuple):
    unit: str  # ROWS, RANGE or PARTITION
    start: Bound = FIRST
    end: Bound = LAST

    @property
    def distances(self) -> list[Decimal | timedelta]:
        return [each.distance for each in (self.start, self.end) if each.distance is not None]

    @property
    def last_rows(self) -> int | None:
        """The n of `n ROWS`, if the frame has that shape."""
        back = self.start.distance
        trails = (self.unit, self.start.kind, self.end) == ("ROWS", "PRECEDING", CURRENT)
        return (
            int(back) + 1 if trails and isinstance(back, Decimal) and back < MAX_FRAME_ROWS and not back % 1 else None
        )


def last_rows(count: int | None) -> Frame:
    """`count ROWS`, or for None `ALL ROWS`."""
    return Frame("ROWS", FIRST if count is None else Bound("PRECEDING", Decimal(count - 1)), CURRENT)
