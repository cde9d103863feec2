"""An operator's input, kept in the engine while Python works on the numbers of its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sqlglot import exp

from relix.algebra.relations import JoinKind
from relix.algebra.types import NUMBER
from relix.lowering.block import Block, Key, numbered, window
from relix.lowering.context import Context
from relix.lowering.relations.grouping import least, unnamed
from relix.lowering.relations.joins import joined
from relix.lowering.scalars.comparison import sameness_key
from relix.lowering.scalars.display import quoted
from relix.lowering.scalars.expressions import of_type
from relix.lowering.scalars.guards import checked
from relix.lowering.scalars.mixed import convert
from relix.operators.arrays import Array, Column, columns_of, counts
from relix.operators.host import Columns, Host
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import Plain, exact


def working(block: Block, values: Sequence[Expr]) -> Block:
    """The same rows with these values, which have no names, for columns."""
    return block.but(heading=unnamed(len(values)), values=tuple(values), hidden={})


def matched(
    context: Context, left: Block, mine: int, right: Block, theirs: int, kind: JoinKind = JoinKind.INNER
) -> Block:
    """The pairs of rows that have the same value in these columns."""

    def same(a: Block, b: Block, _: Block) -> list[Expr]:
        return [sql.test(exp.NullSafeEQ, sameness_key(a.values[mine]), sameness_key(b.values[theirs]))]

    return joined(context, kind, working(left, left.values), working(right, right.values), same)


def finite_number(context: Context, value: Expr, what: str) -> Expr:
    """`value` as a number or NULL. Anything else is an error, as are NaN and the infinities."""
    value = of_type(context, value, NUMBER, what)
    if type_of(value) is not Plain.FLOAT:
        return convert(value, exact(1)) if type_of(value) is Plain.NULL else value

    def finite(bound: Expr) -> Expr:
        wrong = sql.negation(sql.call("is_finite", Plain.BOOLEAN, bound))
        return checked(bound, [], wrong, f"{what} must be a finite number, not ", quoted(bound))

    return sql.let(value, finite)


def over_group(block: Block, keys: Sequence[str], aggregate: Expr) -> Expr:
    """For each row, an aggregate of the rows that have its values in the columns `keys`."""
    return window(aggregate, [sameness_key(key) for key in map(block.named, keys) if not facts(key).constant])


def first_of_group(block: Block, keys: Sequence[str], place: Expr) -> Expr:
    return over_group(block, keys, least(place))


def in_words(block: Block, names: Sequence[str]) -> list[str | Expr]:
    """The parts of a text such as ` a = 1, b = 'x'`."""
    words: list[str | Expr] = []
    for name in names:
        value = sql.coalesce(Plain.STRING, quoted(block.named(name)), sql.literal("NULL"))
        words += [f"{',' * bool(words)} {name} = ", value]
    return words


class NumberedRows:
    """Rows numbered from 0 in their order, each with the values that `notes` computes from it and its place."""

    def __init__(
        self, host: Host, block: Block, notes: Callable[[Block, Expr], Sequence[Expr]], counted: bool = True
    ) -> None:
        def annotated(source: Block) -> Block:
            source, place = numbered(host.context, source, from_one=True)
            assert place is not None
            values = (*source.values, *source.hidden.values(), place, *notes(source, place))
            return working(source, values).unordered()

        self._host, self._block = host, block
        self._place = len(block.values) + len(block.hidden)
        self._stored = host.store(host.apply(annotated, block), counted)
        self.count = self._stored.rows

    def read(self) -> tuple[Block, Sequence[Expr]]:
        """The rows, and their places and notes."""
        return self._as_given(self._stored.read(), self._place)

    def _as_given(self, block: Block, extra_from: int) -> tuple[Block, Sequence[Expr]]:
        width = len(self._block.values)
        hidden = dict(zip(self._block.hidden, block.values[width:], strict=False))
        rows = block.but(heading=self._block.heading, values=block.values[:width], hidden=hidden)
        return rows, block.values[extra_from:]

    def beside(self, other: Block, note: int) -> tuple[Block, Sequence[Expr]]:
        """All the rows in order, and the other columns of the row of `other`, if any, that starts with their `note`."""
        mine = self._stored.read()
        both = matched(self._host.context, mine, self._place + 1 + note, other, 0, JoinKind.LEFT_OUTER)
        return self._as_given(both.but(order=(Key(both.values[self._place], position=True),)), len(mine.values) + 1)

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
        rows, (rank, *extra) = self._as_given(both, 1 - len(wanted.arrays))
        return rows.but(order=(Key(rank, position=True),)), extra
