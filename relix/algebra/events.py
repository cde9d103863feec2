"""Events: the engine's reports about rewriting, planning and running."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

# The code of the event that says where WHY or `provenance()` stopped short of the sources.
UNTRACED = "UNTRACED"
# And of the one that says that a sandbox has cut the result.
TRUNCATED = "TRUNCATED"


@dataclass(frozen=True)
class Event:
    """One thing that happened. `stage` is OPTIMIZE, PLAN or EXECUTE; `rows` and `seconds` are set only if measured."""

    stage: str
    code: str
    description: str
    target: str | None = None
    rows: int | None = None
    seconds: float | None = None

    def __str__(self) -> str:
        timing = "" if self.seconds is None else f"  ({self.seconds * 1000:.1f} ms)"
        return f"[{self.stage:<8}]  {self.target or ''}  {self.code}  {self.description}{timing}"


@dataclass(frozen=True)
class Rewrite:
    """One firing of a rewrite rule."""

    code: str
    relation_name: str
    detail: str


Listener = Callable[[Event], object]


def sort_by_stage(events: Iterable[Event]) -> tuple[Event, ...]:
    """Sorts events by stage, since a query with a dynamic filter is only final once the run is under way."""
    return tuple(sorted(events, key=lambda event: ("OPTIMIZE", "PLAN", "EXECUTE").index(event.stage)))
