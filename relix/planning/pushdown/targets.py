"""Target: a connection that operators are offered to, and the test of whether it takes a query."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.symbols import Connection
from relix.lowering.context import Context
from relix.lowering.select_builder import SelectBuilder, build_statement
from relix_dialects.dialect import Declined, Dialect, Memo
from relix_dialects.limits import OF_ALL_CTES, Limits, find_excess


class Target:
    def __init__(self, connection: Connection, dialect: Dialect, context: Context, lowered_limits: Limits) -> None:
        self.connection, self.dialect, self.context = connection, dialect, context
        self.memo: Memo = {}
        self._lowered_limits = lowered_limits
        self._measure = dialect.measurer()
        # Listing every CTE at every step takes quadratic time, so each is checked once if no limit needs them all.
        self._needs_all_ctes = not OF_ALL_CTES.isdisjoint({*dialect.limits, *lowered_limits})
        self._checked_ctes: set[str] = set()

    def check(self, builder: SelectBuilder, positions: Sequence[int] | None = None) -> None:
        """Declines a query that the source cannot compute exactly, or that is too large for it."""
        statement = build_statement(self.context, builder, positions, self._checked_ctes)
        translated, limits = self.dialect.translate(statement, self.memo), self.dialect.limits
        size = self._measure(translated) if limits or self._lowered_limits else {}
        if excess := find_excess(size, limits):
            raise Declined(f"{self.dialect.name} is sent at most {limits[excess]:,} {excess.value}")
        if find_excess(size, self._lowered_limits):
            raise Declined("the server has refused a query as beyond its limits")
        if not self._needs_all_ctes:
            self._checked_ctes.update(cte.alias for cte in statement.ctes)
