"""The limits on what one operator, or one execution, may do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from relix.algebra.relations import Rel
from relix.analysis.labels import label_of, op_of
from relix.errors import QueryExecutionError, RelixError
from relix.lowering.context import Context
from relix.lowering.relations import rows
from relix.lowering.select_builder import SelectBuilder


@dataclass(frozen=True)
class Budgets:
    """Named as the session's options are; only a sandbox sets the last two. None is no limit."""

    max_fixpoint_rounds: int | None = None
    max_materialized_rows: int | None = None
    max_processed_rows: int | None = None
    max_memory_bytes: int | None = None
    max_spill_bytes: int | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and (type(limit) is not int or limit < 1):
                raise RelixError(f"{name} must be a whole number of 1 or more, not {limit!r}")

    @property
    def max_value_bytes(self) -> int | None:
        """For the texts and arrays that are being computed, and for a result: DuckDB counts neither as its memory."""
        return self.max_memory_bytes and self.max_memory_bytes // 4

    def check_rounds(self, operator: Rel, count: int) -> None:
        if self.max_fixpoint_rounds is not None and count > self.max_fixpoint_rounds:
            raise _limit_error(operator, f"{self.max_fixpoint_rounds} round(s)", "max_fixpoint_rounds")

    def check_rows(self, operator: Rel, count: int) -> None:
        if self.max_materialized_rows is not None and count > self.max_materialized_rows:
            raise _limit_error(operator, f"{self.max_materialized_rows} row(s) in memory", "max_materialized_rows")

    def capped(self, context: Context, builder: SelectBuilder) -> SelectBuilder:
        """No more of a SELECT's rows than it takes to tell that they are too many."""
        most = self.max_materialized_rows
        return builder if most is None else rows.limit(context, builder, most + 1, 0)

    def materialized_inputs(self, operator: Rel) -> Sequence[int]:
        """The inputs whose rows count towards an ordinary operator's budget."""
        return () if self.max_materialized_rows is None else operator.materialized_inputs


def _limit_error(operator: Rel, limit: str, option: str) -> QueryExecutionError:
    return QueryExecutionError(f"{label_of(operator)} ({op_of(operator)}) needs more than {limit}: the {option} limit")
