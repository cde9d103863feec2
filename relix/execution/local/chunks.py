"""Concatenates the chunks in which an unbounded input is processed, and carries state between them."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.analytics import Rolling, Top
from relix.algebra.relations import SetKind, SortKey
from relix.algebra.scalars import Ref
from relix.algebra.types import NUMBER
from relix.analysis.schema.headings import derive_heading
from relix.execution.local.context import LocalContext
from relix.execution.local.temporary_tables import StoredRows
from relix.lowering.relations import rolling, rows, sets, windows
from relix.lowering.select_builder import OrderKey, SelectBuilder, number_rows
from relix_dialects import portable as sql

# Names that no user's column can have.
_PART, _PLACE = Column("\npart", NUMBER), Column("\nplace", NUMBER)


def _label_chunks(context: LocalContext, parts: Sequence[SelectBuilder]) -> SelectBuilder:
    """The parts in order, with two more columns: which part a row is from, and its place there."""
    heading = parts[0].heading.with_columns([*parts[0].heading.columns, _PART, _PLACE])
    sides = []
    for index, part in enumerate(parts):
        part, place = number_rows(context, part)
        sides.append(part.but(values=(*part.values, sql.literal(index), place or sql.literal(0))).unordered())
    whole = sets.build_compound(context, SetKind.UNION_ALL, sides, heading)
    return whole.but(order=tuple(map(OrderKey, whole.values[-2:])))


def concatenate(context: LocalContext, parts: Sequence[SelectBuilder]) -> SelectBuilder:
    if len(parts) == 1:
        return parts[0]
    whole = _label_chunks(context, parts)
    return whole.but(heading=parts[0].heading, values=whole.values[:-2])


class OffsetState:
    """How many rows an OFFSET has yet to skip."""

    earlier = None

    def __init__(self, count: int) -> None:
        self._left = count

    def advance(self, context: LocalContext, part: SelectBuilder, heading: Heading) -> SelectBuilder:
        if not self._left:
            return part
        stored = context.store(part)
        skipped, self._left = self._left, max(0, self._left - stored.rows)
        return rows.limit(context, stored.read(), stored.rows, skipped)


class RollingHistory:
    """The last rows of each group, which the frames of the next chunk reach back to."""

    def __init__(self, node: Rolling) -> None:
        self._node = node
        self.earlier: StoredRows | None = None

    def advance(self, context: LocalContext, part: SelectBuilder, heading: Heading) -> SelectBuilder:
        node, width = self._node, len(part.values)
        size = node.frame.last_rows
        assert size is not None
        parts = [self.earlier.read(), part] if self.earlier else [part]
        read = context.store(_label_chunks(context, parts)).read
        if self.earlier:
            context.drop(self.earlier)
        whole = read()
        result = rolling.rolling(context, node, whole, derive_heading(node, [whole.heading]))
        is_new = sql.binary_predicate(exp.EQ, result.values[width], sql.literal(len(parts) - 1))
        result = rows.sort(context, rows.add_filter(context, result, lambda _: [is_new]), node.order)

        latest_first = tuple(SortKey(Ref((each.name,)), descending=True) for each in (_PART, _PLACE))
        kept = windows.top(context, Top(node.input, size - 1, 0, latest_first, node.per), read())
        kept = rows.sort(context, kept, node.order)
        self.earlier = context.store(kept.but(heading=part.heading, values=kept.values[:width]))
        return result.but(heading=heading, values=(*result.values[:width], result.values[-1]))
