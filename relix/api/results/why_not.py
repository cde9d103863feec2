"""The result of `Relation.why_not`: the rows that could have given a missing one, and where they were dropped."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from relix.algebra.values import escape_controls
from relix.api.results.rows import Row
from relix.api.results.table_text import format_table

# A Relation, which stands above this in the layers.
R = TypeVar("R")


@dataclass(frozen=True)
class Candidates(Generic[R]):
    """The `count` `rows` of a source that pass `condition`, which is what the test says about that source."""

    condition: str
    count: int
    rows: R
    sample: Sequence[Row]


@dataclass(frozen=True)
class Drop(Generic[R]):
    """An `operator` that `count` `rows` reached, and at whose `condition` they were dropped.

    `view` is the one that it is written in. For a join, `causes` says where the missing partners were dropped.
    """

    operator: str
    condition: str
    reason: str
    view: str | None
    count: int
    rows: R
    sample: Sequence[Row]
    causes: Sequence[Drop[R]]


@dataclass(frozen=True, repr=False)
class WhyNot(Generic[R]):
    """Why no result row passes `where`; or, if `matches` is not 0, that so many do. It prints as a short account.

    `candidates` goes by the sources' names. `drops` has an entry for each way by which a row might have come.
    """

    where: str
    matches: int
    candidates: Mapping[str, Candidates[R]]
    drops: Sequence[Drop[R]]

    def __repr__(self) -> str:
        return "\n".join(escape_controls(line).rstrip() for line in self._lines())

    def _lines(self) -> Iterator[str]:
        if self.matches:
            yield f"Nothing is missing: the result has {_rows(self.matches)} with {self.where}."
            return
        yield f"No result row has {self.where}."
        for name, each in self.candidates.items():
            yield f"{name} has {_rows(each.count)}{f' with {each.condition}' * bool(each.condition)}."
        for drop in self.drops:
            # A source without candidates has been named already.
            if drop.count or drop.operator not in self.candidates:
                yield from _drop_lines(drop, "")


def _drop_lines(drop: Drop[R], indent: str) -> Iterator[str]:
    place = drop.operator + f" in {drop.view}" * bool(drop.view)
    if not drop.count:
        yield f"{indent}{place} has no row{f' with {drop.condition}' * bool(drop.condition)}."
        return
    opening = f"{indent}Of their partners, " if indent else ""
    yield f"{opening}{_rows(drop.count)} got as far as {place}, where {drop.reason}:"
    *table, _ = format_table(list(drop.sample[0].as_dict()) if drop.sample else (), drop.sample)
    yield from (f"{indent} {line}" for line in table)
    if drop.count > len(drop.sample):
        yield f"{indent}  … and {drop.count - len(drop.sample):,} more"
    for cause in drop.causes:
        yield from _drop_lines(cause, indent + "  ")


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}" if count else "no row"
