"""The relational operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from enum import Enum
from functools import cached_property
from typing import ClassVar, Self

from relix.algebra.node import Node, node
from relix.algebra.scalars import Argument, Scalar
from relix.algebra.symbols import RelationParameter, RelationSymbol, Symbol

# Some of an operator's inputs, by position. The body of a view or table function counts as the first.
NO_INPUTS: Sequence[int] = ()
FIRST_INPUT: Sequence[int] = (0,)
SECOND_INPUT: Sequence[int] = (1,)
BOTH_INPUTS: Sequence[int] = (0, 1)


class ColumnUse(Enum):
    """How an operator's columns come from its input's. Unless OPAQUE, it reads only those that its clause mentions."""

    OPAQUE = "it may read them all"
    COPIED = "it gives them unchanged and in place, perhaps with more after them"
    COMPUTED = "it makes all of its own"


@node
class Rel(Node):
    """A relational expression. An operator overrides the properties that hold of it; the defaults forbid rewrites."""

    # A unary operator's keyword and clause, as a template for `relix.syntax.render.templates`.
    syntax: ClassVar[str] = ""

    @cached_property
    def inputs(self) -> tuple[Rel, ...]:
        return tuple(child for child in self.children if isinstance(child, Rel))

    def with_inputs(self, inputs: Sequence[Rel]) -> Self:
        remaining = iter(inputs)
        return self.map_children(lambda child: next(remaining) if isinstance(child, Rel) else child)

    @property
    def preserves_order(self) -> bool:
        """Whether its rows come in its input's order."""
        return False

    @property
    def defines_order(self) -> bool:
        """Whether its rows have a defined order, whatever its input's."""
        return False

    @property
    def ordered_inputs(self) -> Sequence[int]:
        """The inputs whose order can change which rows it gives."""
        return range(len(self.inputs))

    @property
    def materialized_inputs(self) -> Sequence[int]:
        """The inputs that it blocks on, whose rows count towards `max_materialized_rows`."""
        return range(len(self.inputs))

    @property
    def materialization(self) -> str:
        """Its label in reports, whatever the engine does: stream, bag, set or sort."""
        return "bag" if 0 in self.materialized_inputs else "stream"

    @property
    def streamed_inputs(self) -> Sequence[int]:
        """The inputs that it can take a chunk at a time, so that one of them may be unbounded."""
        return NO_INPUTS

    @property
    def monotone_inputs(self) -> Sequence[int]:
        """The inputs in which more rows never take a row from the result, so that FIX may recurse through them."""
        return NO_INPUTS

    @property
    def is_repeatable(self) -> bool:
        """Whether it gives the same rows twice, if its inputs and expressions do."""
        return True

    @property
    def is_unbounded(self) -> bool:
        """Whether it makes rows without end from a bounded input."""
        return False

    @property
    def gives_set(self) -> bool:
        """Whether it never gives duplicate rows."""
        return False

    @property
    def gives_subset(self) -> bool:
        """Whether it gives only rows of its first input, none more often than it came."""
        return False

    @property
    def row_limit(self) -> int | None:
        """The count at which it cuts off its rows."""
        return None

    @property
    def partition_keys(self) -> Sequence[str] | None:
        """The columns whose groups it treats apart and passes on, so that a σ on them may move below it."""
        return None

    @property
    def column_use(self) -> ColumnUse:
        """What column pruning may assume."""
        return ColumnUse.OPAQUE

    @property
    def named_columns(self) -> Sequence[str]:
        """The input columns that its clause names outside of expressions."""
        return self.partition_keys or ()


def clause_children(part: Node) -> list[Node]:
    """The children that are no relations."""
    return [child for child in part.children if not isinstance(child, Rel)]


def scalars_of(relation: Rel) -> list[Scalar]:
    """An operator's own expressions: its condition, items, keys and arguments."""
    found, pending = [], clause_children(relation)[::-1]
    while pending:
        if isinstance(part := pending.pop(), Scalar):
            found.append(part)
        else:
            pending += reversed(part.children)
    return found


def inputs_of(relation: Rel) -> tuple[Rel, ...]:
    return relation.inputs


@node
class Unary(Rel):
    input: Rel


@node
class Binary(Rel):
    left: Rel
    right: Rel

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return NO_INPUTS

    @property
    def materialized_inputs(self) -> Sequence[int]:
        return SECOND_INPUT


@node
class Item(Node):
    """An item of π, or a key of γ."""

    value: Scalar
    alias: str | None = None


@node
class SortKey(Node):
    value: Scalar
    descending: bool = False
    nulls_first: bool = False


@node
class AggregateItem(Node):
    """An aggregate call. `function` is a key of `aggregates.ARITIES`, and `where` the predicate of its FILTER.
    `COUNT(*)` has no arguments.
    """

    function: str
    arguments: tuple[Scalar, ...]
    alias: str | None = None
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    where: Scalar | None = None

    @property
    def reads_order(self) -> bool:
        return self.function in ("COLLECT", "ARGMAX", "ARGMIN", "STRING_AGG") or bool(self.order)

    @property
    def is_bare(self) -> bool:
        """Whether the call has no DISTINCT, ORDER BY or FILTER."""
        return not (self.distinct or self.order or self.where)


@node
class View(RelationSymbol):
    body: Rel = field(repr=False)


@node
class TableDef(Symbol):
    parameters: tuple[Argument, ...]  # those that take values
    body: Rel = field(repr=False)
    relations: tuple[RelationParameter, ...] = ()


@node
class Name(Rel):
    """A table, source or view. Analysis sets `symbol`, after which a tree needs no session to be understood."""

    parts: tuple[str, ...]
    symbol: RelationSymbol | None = field(default=None, repr=False)

    preserves_order = True
    streamed_inputs = FIRST_INPUT
    column_use = ColumnUse.COPIED


@node
class TableCall(Rel):
    """A table function's call. Analysis moves the arguments that name relations to `relations`, and notes their
    `places` among all.
    """

    parts: tuple[str, ...]
    arguments: tuple[Scalar, ...]
    function: TableDef | None = field(default=None, repr=False)
    relations: tuple[Rel, ...] = ()
    places: tuple[int, ...] = ()

    preserves_order = True
    streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED


@node
class Truth(Rel):
    """UNIT if it `holds`, else EMPTY."""

    holds: bool

    gives_set = True


@node
class Select(Unary):
    """σ"""

    where: Scalar

    preserves_order = gives_subset = True
    monotone_inputs = streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED


@node
class Project(Unary):
    """π"""

    items: tuple[Item, ...]

    preserves_order = True
    monotone_inputs = streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COMPUTED


@node
class Rename(Unary):
    """ρ: names the relation, and its columns either by position or in (old, new) pairs."""

    name: str | None = None
    columns: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()

    preserves_order = True
    monotone_inputs = streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED


@node
class Distinct(Unary):
    """δ"""

    preserves_order = gives_set = True
    monotone_inputs = FIRST_INPUT
    ordered_inputs = NO_INPUTS
    materialization = "stream"


@node
class Sort(Unary):
    """τ"""

    keys: tuple[SortKey, ...]

    defines_order = gives_subset = True
    ordered_inputs = NO_INPUTS
    materialization = "sort"
    column_use = ColumnUse.COPIED


# The count of an OFFSET that keeps all the rest. No relation that ends has so many rows.
EVERY_ROW = 2**63 - 1


@node
class Limit(Unary):
    """λ"""

    count: int
    offset: int = 0

    preserves_order = gives_subset = True
    materialized_inputs = NO_INPUTS
    column_use = ColumnUse.COPIED

    @property
    def row_limit(self) -> int | None:
        return None if self.count == EVERY_ROW else self.count


@node
class Grouped(Unary):
    """A γ, with or without grouping sets. Its last columns are its aggregates."""

    keys: tuple[Node, ...]
    aggregates: tuple[AggregateItem, ...]

    column_use = ColumnUse.COMPUTED

    @property
    def ordered_inputs(self) -> Sequence[int]:
        return FIRST_INPUT if any(each.reads_order for each in self.aggregates) else NO_INPUTS


@node
class Aggregate(Grouped):
    """γ"""

    keys: tuple[Item, ...]
    aggregates: tuple[AggregateItem, ...]

    gives_set = True


@node
class Unnest(Unary):
    """μ"""

    column: str
    outer: bool = False
    ordinality: str | None = None

    preserves_order = True
    monotone_inputs = streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS

    @property
    def named_columns(self) -> Sequence[str]:
        return (self.column,)


@node
class ForAll(Unary):
    """∀"""

    keys: tuple[str, ...]
    where: Scalar

    gives_set = True
    ordered_inputs = NO_INPUTS
    column_use = ColumnUse.COMPUTED

    @property
    def named_columns(self) -> Sequence[str]:
        return self.keys


class JoinKind(Enum):
    PRODUCT = "×"
    INNER = "⨝"
    LEFT_OUTER = "⟕"
    RIGHT_OUTER = "⟖"
    FULL_OUTER = "⟗"
    SEMI = "⋉"
    ANTI = "▷"
    UNIVERSAL_SEMI = "USEMI"

    @property
    def filters(self) -> bool:
        """Whether the result is just some of the left rows."""
        return self in (JoinKind.SEMI, JoinKind.ANTI, JoinKind.UNIVERSAL_SEMI)


_INNER_SIDES = {JoinKind.PRODUCT: BOTH_INPUTS, JoinKind.INNER: BOTH_INPUTS}
_STREAMED_SIDES = {**_INNER_SIDES, JoinKind.RIGHT_OUTER: SECOND_INPUT, JoinKind.FULL_OUTER: NO_INPUTS}
_MONOTONE_SIDES = {**_INNER_SIDES, JoinKind.SEMI: BOTH_INPUTS, JoinKind.ANTI: FIRST_INPUT}


@node
class Join(Binary):
    """A join on a condition, or a product, which has none."""

    kind: JoinKind
    condition: Scalar | None = None

    column_use = ColumnUse.COPIED

    @property
    def gives_subset(self) -> bool:
        return self.kind.filters

    @property
    def materialized_inputs(self) -> Sequence[int]:
        return BOTH_INPUTS if self.kind is JoinKind.FULL_OUTER else SECOND_INPUT

    @property
    def streamed_inputs(self) -> Sequence[int]:
        return _STREAMED_SIDES.get(self.kind, FIRST_INPUT)

    @property
    def monotone_inputs(self) -> Sequence[int]:
        return _MONOTONE_SIDES.get(self.kind, NO_INPUTS)


@node
class NaturalJoin(Binary):
    """⋈"""

    monotone_inputs = streamed_inputs = BOTH_INPUTS


@node
class Compose(Binary):
    """∘"""

    streamed_inputs = BOTH_INPUTS


@node
class Divide(Binary):
    """÷"""

    gives_set = True
    materialized_inputs = BOTH_INPUTS


@node
class Lateral(Unary):
    """Calls a table function on each input row. `arguments` read that row."""

    parts: tuple[str, ...]
    arguments: tuple[Scalar, ...]
    function: TableDef | None = field(default=None, repr=False)
    # Whether a row without partners is kept, padded with NULLs.
    outer: bool = False

    monotone_inputs = streamed_inputs = FIRST_INPUT
    materialized_inputs = ordered_inputs = NO_INPUTS


class SetKind(Enum):
    UNION = "∪"
    UNION_ALL = "⊎"
    OUTER_UNION = "⊔"
    INTERSECT = "∩"
    DIFFERENCE = "−"
    SYMMETRIC_DIFFERENCE = "∆"


@node
class SetOperation(Rel):
    """Two operands; ∪ and ⊎ may have more, as `(A ∪ B) ∪ C` is one node."""

    kind: SetKind
    operands: tuple[Rel, ...]

    ordered_inputs = NO_INPUTS

    @property
    def gives_set(self) -> bool:
        return self.kind is not SetKind.UNION_ALL

    @property
    def materialization(self) -> str:
        return "set" if self.gives_set else "bag"

    @property
    def monotone_inputs(self) -> Sequence[int]:
        if self.kind is SetKind.SYMMETRIC_DIFFERENCE:
            return NO_INPUTS
        return FIRST_INPUT if self.kind is SetKind.DIFFERENCE else range(len(self.operands))

    def __post_init__(self) -> None:
        first = self.operands[0]
        chains = self.kind in (SetKind.UNION, SetKind.UNION_ALL)
        # `R ⊎ R` is left nested: splicing a shared operand would double the list at every level.
        if chains and isinstance(first, SetOperation) and first.kind is self.kind and first not in self.operands[1:]:
            self.__dict__["operands"] = (*first.operands, *self.operands[1:])
        super().__post_init__()
