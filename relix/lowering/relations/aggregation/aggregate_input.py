"""The input of aggregates that need columns computed first, such as each row's rank in its group."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence

from relix.algebra.node import Node
from relix.algebra.relations import SortKey
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import LoweredAggregate
from relix.lowering.relations.rows import build_order_keys, make_orderable
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.select_builder import OrderKey, SelectBuilder, window, wrap
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts, type_of

# Gives a value as the SELECT has it now.
ValueRef = Callable[[], Expr]
# How one aggregate is lowered. It yields to have what it has kept made into columns, and ends with the way to its
# summary, which is only taken once no other aggregate will nest the SELECT again.
AggregateLowering = Generator[None, None, Callable[[], LoweredAggregate]]

_WORKING = "working"


def only_where(predicate: Expr, value: Expr) -> Expr:
    return sql.case(type_of(value), [(predicate, value)])


class AggregateInput:
    """An aggregation's input: a plain SELECT, grouped by `keys`. Values given to `keep` are carried through nesting."""

    def __init__(self, context: Context, builder: SelectBuilder, keys: Sequence[Expr]) -> None:
        self.context, self.builder = context, builder
        self._keys = [self.keep(key) for key in keys]

    def keep(self, value: Expr) -> ValueRef:
        if facts(value).constant and not facts(value).volatile and not facts(value).can_fail:
            return lambda: value
        name = (_WORKING, str(len(self.builder.hidden)))
        self.builder = self.builder.but(hidden={**self.builder.hidden, name: value})
        return lambda: self.builder.hidden[name]

    @property
    def keys(self) -> list[Expr]:
        return [key() for key in self._keys]

    @property
    def result(self) -> SelectBuilder:
        """The SELECT, without what was kept."""
        return self.builder.but(hidden={name: v for name, v in self.builder.hidden.items() if name[0] != _WORKING})

    def over(self, function: Expr, order: Sequence[OrderKey] = (), alike: Sequence[Expr] = ()) -> Expr:
        """A window over each group, or over those of its rows that are `alike` in some values."""
        return window(function, self._partition(alike), [key for key in order if not facts(key.value).constant])

    def _partition(self, alike: Sequence[Expr] = ()) -> list[Expr]:
        return [equality_key(each) for each in (*self.keys, *alike) if not facts(each).constant]

    def sortable(self, values: Sequence[Expr], operator: str) -> list[Expr]:
        """`values`, or an error where those of a group have no order. This may nest the SELECT."""
        self.builder, values, _ = make_orderable(self.context, self.builder, values, self._partition(), operator)
        return values

    def sort_keys(self, written: Sequence[SortKey], values: Sequence[Expr], operator: str) -> list[OrderKey]:
        """The order of τ by these keys, ties included. This may nest the SELECT."""
        values = self.sortable(values, operator)
        return [*build_order_keys(self.builder, written, values), *self.builder.order]

    def summaries(self, aggregates: Sequence[tuple[Node | None, AggregateLowering]]) -> list[LoweredAggregate]:
        """Runs the aggregates' lowerings side by side, so that one subquery serves them all. Errors quote the nodes."""
        ends: dict[int, Callable[[], LoweredAggregate]] = {}
        while True:
            for index, (self.context.subject, lowering) in enumerate(aggregates):
                try:
                    if index not in ends:
                        next(lowering)
                except StopIteration as end:
                    ends[index] = end.value
            if len(ends) == len(aggregates):
                return [self._attribute_errors(subject, ends[index]) for index, (subject, _) in enumerate(aggregates)]
            self.builder = wrap(self.context, self.builder)

    def _attribute_errors(self, subject: Node | None, end: Callable[[], LoweredAggregate]) -> LoweredAggregate:
        self.context.subject = subject
        summary = end()

        def finish(*parts: Expr) -> Expr:
            self.context.subject = subject
            return summary.finish(*parts)

        return LoweredAggregate(summary.parts, finish)
