"""Retries: the reasons for which a failed query is run again, and what each changes in the next attempt."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import assert_never

from relix.errors import QueryExecutionError
from relix.execution.server_limits import QueryRefused
from relix_dialects.limits import Limits
from relix_federation.core.errors import SourceError, TooWide


class Reason(Enum):
    LIMIT_EXCEEDED = auto()
    WRONG_GUESS = auto()  # DuckDB failed over a file whose types were guessed from its first rows
    TABLE_CHANGED = auto()  # a source failed, and a table is no longer as its cached catalog entry says
    NUMBERS_TOO_WIDE = auto()  # a source's column has numbers of more than 38 digits
    CALENDAR_MONTHS = auto()  # a source's DURATION column has months
    QUERY_REFUSED = auto()  # a server met a limit of its own that was not foreseen
    UNMEASURED_LATERAL = auto()  # a number did not fit in a LATERAL's body, where none can be measured


class LimitExceeded(QueryExecutionError):
    """A number did not fit the type that was chosen for it, or a source met a limit of its own."""


def error_class_for(error: SourceError) -> type[QueryExecutionError]:
    return LimitExceeded if isinstance(error, TooWide) else QueryExecutionError


@dataclass(frozen=True)
class Attempt:
    """How a query is run. The first attempt is the fast one: widths are capped, and files' types are guessed."""

    # Numbers are measured, files are profiled whole, and dialects decline what could pass a source's limits.
    measured: bool = False
    # The plan is made from catalog entries that were read during this run.
    fresh_catalog: bool = False
    # Carried numbers whose stored type may pass 38 digits are transferred as source text.
    wide_numbers: bool = False
    # The DURATION columns, by name, that are transferred as text, which may spell months.
    with_months: frozenset[str] = frozenset()
    # The limits of the servers that have refused a query, by the name of their connection.
    limits: Mapping[str, Limits] = field(default_factory=dict)
    # A LATERAL's body runs once for each row, and so has rows that can be measured.
    laterals_per_row: bool = False

    def next_after(self, reason: Reason, failure: BaseException, columns: Iterable[str] = ()) -> Attempt | None:
        """The attempt that removes the cause, or None if this one already did all that can be done about it."""
        match reason:
            case Reason.LIMIT_EXCEEDED | Reason.WRONG_GUESS:
                changed = replace(self, measured=True)
            case Reason.TABLE_CHANGED:
                changed = replace(self, fresh_catalog=True)
            case Reason.NUMBERS_TOO_WIDE:
                changed = replace(self, wide_numbers=True)
            case Reason.CALENDAR_MONTHS:
                changed = replace(self, with_months=self.with_months.union(columns))
            case Reason.QUERY_REFUSED:
                assert isinstance(failure, QueryRefused)
                changed = replace(self, limits=failure.lower(self.limits))
            case Reason.UNMEASURED_LATERAL:
                changed = replace(self, laterals_per_row=True)
            case _:
                assert_never(reason)
        return None if changed == self else changed
