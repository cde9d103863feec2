"""An operator's input, kept in the engine while Python works on the numbers of its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sqlglot import exp

from relix.algebra.relations import JoinKind
from relix.lowering.block import Block, Key, numbered
from relix.lowering.context import Context
from relix.lowering.relations.grouping import unnamed
from relix.lowering.relations.joins import joined
from relix.lowering.scalars.comparison import sameness_key
from relix.operators.arrays import Array, Column, columns_of, counts
from relix.operators.host import Columns, Host
from relix_dialects import portable as sql
from relix_dialects.portable import Expr


def working(block: Block, values: Sequence[Expr]) -> Block:
    """The same rows with these values, which have no names, for columns."""
    return block.but(heading=unnamed(len(values)), values=tuple(values), hidden={})


def matched(context: Context, left: Block, mine: int, right: Block, theirs: int) -> Block:
    """The pairs of rows that have the same value in these columns."""

    def same(a: Block, b: Block, _: Block) -> list[Expr]:
        return [sql.test(exp.NullSafeEQ, sameness_key(a.values[mine]), sameness_key(b.values[theirs]))]

    return joined(context, JoinKind.INNER, working(left, left.values), working(right, right.values), same)


class NumberedRows:
    """Rows numbered from 0 in their order, each with the values that `notes` computes from it and its place."""

    def __init__(self, host: Host, block: Block, notes: Callable[[Block, Expr], Sequence[Expr]]) -> None:
        def annotated(source: Block) -> Block:
            source, place = numbered(host.context, source, from_one=True)
            assert place is not None
            values = (*source.values, *source.hidden.values(), place, *notes(source, place))
            return working(source, values).unordered()

        self._host, self._block = host, block
        self._place = len(block.values) + len(block.hidden)
        self._stored = host.store(host.apply(annotated, block))
        self.count = self._stored.rows

    def noted(self) -> Block:
        """The rows' places, which count from 1, and then their notes."""
        block = self._stored.read()
        return working(block, block.values[self._place :]).unordered()

    def notes(self) -> Columns:
        block = self.noted()
        place, *notes = block.values
        return self._host.to_arrow(working(block, notes).but(order=(Key(place, position=True),), natural=False))

    def with_places(self) -> Block:
        """The rows' columns, and then their places."""
        block = self._stored.read()
        return working(block, [*block.values[: len(self._block.values)], block.values[self._place]])

    def taken(self, numbers: Array, *beside: Column) -> tuple[Block, Sequence[Expr]]:
        """The rows with these numbers, in that order, and the values that are given `beside` them."""
        wanted = columns_of(counts(numbers + 1), counts(np.arange(len(numbers))), *beside)
        listed = self._host.from_arrow(unnamed(len(wanted.arrays)), wanted)
        both = matched(self._host.context, self._stored.read(), self._place, listed, 0)
        _, rank, *extra = both.values[-len(wanted.arrays) :]
        width = len(self._block.values)
        hidden = dict(zip(self._block.hidden, both.values[width:], strict=False))
        order = (Key(rank, position=True),)
        return both.but(heading=self._block.heading, values=both.values[:width], hidden=hidden, order=order), extra
