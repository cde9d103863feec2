"""The relational operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Self

from relix.algebra.node import Node, node
from relix.algebra.scalars import Scalar

if TYPE_CHECKING:
    from relix.algebra.symbols import RelationSymbol, TableDef


@node
class Rel(Node):
    """A relational expression."""

    @cached_property
    def inputs(self) -> tuple[Rel, ...]:
        return tuple(child for child in self.children if isinstance(child, Rel))

    def with_inputs(self, inputs: Sequence[Rel]) -> Self:
        remaining = iter(inputs)
        return self.map_children(lambda child: next(remaining) if isinstance(child, Rel) else child)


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
    def is_bare(self) -> bool:
        """Whether the call has no DISTINCT, ORDER BY or FILTER."""
        return not (self.distinct or self.order or self.where)


@node
class Name(Rel):
    """A table, source or view. Analysis sets `symbol`, after which a tree needs no session to be understood."""

    parts: tuple[str, ...]
    symbol: RelationSymbol | None = field(default=None, repr=False)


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


@node
class Truth(Rel):
    """UNIT if it `holds`, else EMPTY."""

    holds: bool


@node
class Select(Unary):
    """σ"""

    where: Scalar


@node
class Project(Unary):
    """π"""

    items: tuple[Item, ...]


@node
class Rename(Unary):
    """ρ: names the relation, and its columns either by position or in (old, new) pairs."""

    name: str | None = None
    columns: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()


@node
class Distinct(Unary):
    """δ"""


@node
class Sort(Unary):
    """τ"""

    keys: tuple[SortKey, ...]


# The count of an OFFSET that keeps all the rest. No relation that ends has so many rows.
EVERY_ROW = 2**63 - 1


@node
class Limit(Unary):
    """λ"""

    count: int
    offset: int = 0


@node
class Grouped(Unary):
    """A γ, with or without grouping sets. Its last columns are its aggregates."""

    keys: tuple[Node, ...]
    aggregates: tuple[AggregateItem, ...]


@node
class Aggregate(Grouped):
    """γ"""

    keys: tuple[Item, ...]
    aggregates: tuple[AggregateItem, ...]


@node
class Unnest(Unary):
    """μ"""

    column: str
    outer: bool = False
    ordinality: str | None = None


@node
class ForAll(Unary):
    """∀"""

    keys: tuple[str, ...]
    where: Scalar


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


@node
class Join(Binary):
    """A join on a condition, or a product, which has none."""

    kind: JoinKind
    condition: Scalar | None = None


@node
class NaturalJoin(Binary):
    """⋈"""


@node
class Compose(Binary):
    """∘"""


@node
class Divide(Binary):
    """÷"""


@node
class Lateral(Unary):
    """Calls a table function on each input row. `arguments` read that row."""

    parts: tuple[str, ...]
    arguments: tuple[Scalar, ...]
    function: TableDef | None = field(default=None, repr=False)
    # Whether a row without partners is kept, padded with NULLs.
    outer: bool = False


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

    def __post_init__(self) -> None:
        first = self.operands[0]
        chains = self.kind in (SetKind.UNION, SetKind.UNION_ALL)
        # `R ⊎ R` is left nested: splicing a shared operand would double the list at every level.
        if chains and isinstance(first, SetOperation) and first.kind is self.kind and first not in self.operands[1:]:
            self.__dict__["operands"] = (*first.operands, *self.operands[1:])
        super().__post_init__()
