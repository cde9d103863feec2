"""Actuals: what a run was measured to do, for the plan of `explain(analyze=True)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

# In characters.
_KEYS_SHOWN = 160


@dataclass(frozen=True)
class Actual:
    """The rows that a source or a stage gave, their bytes, and its own time. What was not measured is None."""

    rows: int | None = None
    bytes: int | None = None
    seconds: float | None = None

    def texts(self) -> tuple[str, str, str]:
        return (
            "" if self.rows is None else rows_text(self.rows),
            "" if self.bytes is None else _bytes_text(self.bytes),
            "" if self.seconds is None else _seconds_text(self.seconds),
        )

    def __str__(self) -> str:
        return ", ".join(filter(None, self.texts()))

    def fields(self) -> dict[str, object]:
        return {"actualRows": self.rows, "actualBytes": self.bytes, "actualSeconds": self.seconds}


def sum_of(parts: Sequence[Actual]) -> Actual:
    rows, sizes = [each.rows for each in parts], [each.bytes for each in parts]
    return Actual(
        None if set(rows) == {None} else sum(filter(None, rows)),
        None if set(sizes) == {None} else sum(filter(None, sizes)),
        sum(each.seconds or 0 for each in parts),
    )


@dataclass(frozen=True)
class Measured:
    """What a run did at one plan node. A pushed scan has the `query` to show, and all that were `sent`, whole."""

    actual: Actual | None
    notes: tuple[str, ...] = ()
    query: str | None = None
    sent: tuple[str, ...] = ()


@dataclass(frozen=True)
class SentQuery:
    """A native query that a run sent, and what came back."""

    connection: str
    text: str
    actual: Actual


@dataclass(frozen=True)
class Totals:
    """A whole run: its `result`, with all its time, and all that it `read` from sources, in every attempt."""

    result: Actual
    read: Actual
    notes: tuple[str, ...] = ()
    other_queries: tuple[SentQuery, ...] = ()  # that are on no line of the plan, such as a diff's checksums

    def lines(self) -> list[str]:
        """The notes, and then the total."""
        rows, size, seconds = self.result.texts()
        read = f"; read {Actual(self.read.rows, self.read.bytes)} from sources" if self.read.rows else ""
        return [*self.notes, f"Total: {rows}, {size}, {seconds}{read}"]

    def fields(self) -> dict[str, object]:
        others = [{"connection": q.connection, "query": q.text, **q.actual.fields()} for q in self.other_queries]
        return {
            "rows": self.result.rows,
            "bytes": self.result.bytes,
            "seconds": self.result.seconds,
            "sourceRows": self.read.rows,
            "sourceBytes": self.read.bytes,
            "notes": self.notes,
            "otherQueries": others,
        }


def shorten_keys(sent: str, planned: str) -> str:
    """A query without the middle of a long list of keys, which is what it has beyond the `planned` one."""
    if len(sent) <= len(planned) + 2 * _KEYS_SHOWN:
        return sent
    pairs = enumerate(zip(reversed(sent), reversed(planned), strict=False))
    shared_end = next((count for count, (a, b) in pairs if a != b), len(planned))
    return f"{sent[: len(planned) - shared_end + _KEYS_SHOWN]} … {sent[-shared_end - _KEYS_SHOWN // 4 :]}"


def rows_text(rows: int) -> str:
    return f"{rows:{',' * (rows >= 10_000)}} row{'s' * (rows != 1)}"


def _bytes_text(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} B"


def _seconds_text(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
