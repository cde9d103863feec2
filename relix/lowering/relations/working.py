"""Aggregates that need columns worked out first, such as each row's rank in its group."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence

from relix.algebra.node import Node
from relix.algebra.relations import SortKey
from relix.lowering.block import Block, Key, window, wrap
from relix.lowering.context import Context
from relix.lowering.relations.grouping import Summary
from relix.lowering.relations.rows import directed, orderable
from relix.lowering.scalars.comparison import sameness_key
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts, type_of

# Gives a value as the block has it now.
Kept = Callable[[], Expr]
# How one aggregate is lowered. It yields to have what it has kept made into columns, and ends with the way to its
# summary, which is only taken once no other aggregate will nest the block again.
Steps = Generator[None, None, Callable[[], Summary]]

_WORKING = "working"


def only_where(test: Expr, value: Expr) -> Expr:
    return sql.case(type_of(value), [(test, value)])


class Working:
    """A plain block whose rows are in groups by `keys`. What is kept goes along as it is nested."""

    def __init__(self, context: Context, block: Block, keys: Sequence[Expr]) -> None:
        self.context, self.block = context, block
        self._keys = [self.keep(key) for key in keys]

    def keep(self, value: Expr) -> Kept:
        if facts(value).constant and not facts(value).volatile and not facts(value).can_fail:
            return lambda: value
        name = (_WORKING, str(len(self.block.hidden)))
        self.block = self.block.but(hidden={**self.block.hidden, name: value})
        return lambda: self.block.hidden[name]

    @property
    def keys(self) -> list[Expr]:
        return [key() for key in self._keys]

    @property
    def result(self) -> Block:
        """The block, without what was kept."""
        return self.block.but(hidden={name: v for name, v in self.block.hidden.items() if name[0] != _WORKING})

    def over(self, function: Expr, order: Sequence[Key] = (), alike: Sequence[Expr] = ()) -> Expr:
        """A window over each group, or over those of its rows that are `alike` in some values."""
        return window(function, self._partition(alike), [key for key in order if not facts(key.value).constant])

    def _partition(self, alike: Sequence[Expr] = ()) -> list[Expr]:
        return [sameness_key(each) for each in (*self.keys, *alike) if not facts(each).constant]

    def sortable(self, values: Sequence[Expr], operator: str) -> list[Expr]:
        """`values`, or an error where those of a group have no order. This may nest the block."""
        self.block, values, _ = orderable(self.context, self.block, values, self._partition(), operator)
        return values

    def sort_keys(self, written: Sequence[SortKey], values: Sequence[Expr], operator: str) -> list[Key]:
        """The order of τ by these keys, ties included. This may nest the block."""
        values = self.sortable(values, operator)
        return [*directed(self.block, written, values), *self.block.order]

    def summaries(self, aggregates: Sequence[tuple[Node | None, Steps]]) -> list[Summary]:
        """Takes the aggregates' steps side by side, so that one subquery serves them all. Errors quote the nodes."""
        ends: dict[int, Callable[[], Summary]] = {}
        while True:
            for index, (self.context.subject, steps) in enumerate(aggregates):
                try:
                    if index not in ends:
                        next(steps)
                except StopIteration as end:
                    ends[index] = end.value
            if len(ends) == len(aggregates):
                return [self._blaming(subject, ends[index]) for index, (subject, _) in enumerate(aggregates)]
            self.block = wrap(self.context, self.block)

    def _blaming(self, subject: Node | None, end: Callable[[], Summary]) -> Summary:
        self.context.subject = subject
        summary = end()

        def finish(*parts: Expr) -> Expr:
            self.context.subject = subject
            return summary.finish(*parts)

        return Summary(summary.parts, finish)
