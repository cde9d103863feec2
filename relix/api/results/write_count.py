"""The result of a write to a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self


class WriteCount(int):
    """The number of rows written, and what that did to the table. `altered` tells how `evolve` changed it."""

    inserted: int
    updated: int
    deleted: int
    altered: tuple[str, ...]

    def __new__(
        cls, rows: int, inserted: int = 0, updated: int = 0, deleted: int = 0, altered: Sequence[str] = ()
    ) -> Self:
        count = super().__new__(cls, rows)
        count.inserted, count.updated, count.deleted, count.altered = inserted, updated, deleted, tuple(altered)
        return count

    def summary(self) -> str:
        """The counts and the changed columns, as the log has them."""
        counts = f"{self.inserted:,} inserted, {self.updated:,} updated, {self.deleted:,} deleted"
        return "; ".join([f"wrote {self:,} row{'s' * (self != 1)} ({counts})", *self.altered])
