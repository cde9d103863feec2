"""A tree with its views and table functions expanded, and what is read twice made one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from relix.algebra.heading import Column, Heading
from relix.algebra.in_engine import Recur
from relix.algebra.node import Node, derived, node, postorder, transform
from relix.algebra.passing import body_of
from relix.algebra.relations import Name, Project, Rel, Rename, Select, TableCall, Unary
from relix.algebra.scalars import NEVER, Argument, Ref, Scalar
from relix.algebra.symbols import Connection, ConnectionTable, HttpTable, Table
from relix.analysis.properties import is_ordered, reads
from relix.analysis.requests import with_inputs_sent, with_limit_sent
from relix_dialects.dialect import Dialect
from relix_dialects.portable import Constant
from relix_dialects.types import ValueType


@dataclass(frozen=True)
class PushedScan:
    """A native query. Its results are the step's columns at `positions`, or whole documents if that is None."""

    connection: Connection
    native: str = field(repr=False)
    shown: str  # with placeholders left unfilled
    positions: tuple[int, ...] | None
    types: tuple[ValueType, ...]
    tables: tuple[ConnectionTable, ...] = field(repr=False)
    columns: tuple[Column, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class TableScan(PushedScan):
    """One table of a connector that takes no queries, so there is no text. Rows past `most_rows` are not needed."""

    most_rows: int | None = None


@dataclass(frozen=True)
class Note:
    """A choice of the planner's, for the plan's line and for an event of this code."""

    code: str
    text: str


@dataclass(frozen=True)
class KeyFeed:
    """Only those rows of a pushed scan matter whose column at `position` has a value that another step's column has."""

    position: int
    sources: Sequence[tuple[Step, int]]  # steps and columns to take the values from, the best first
    distinct: int | None  # about how many values the scan's column has


@node
class Held(Unary):
    """Its input's rows, read from a table that the run makes in a cluster. Only a plan has one."""


@dataclass(eq=False)
class Holding:
    """Such a table: rows that are sent from here, or the result of a loop whose rounds run there."""

    connection: Connection
    dialect: Dialect
    name: str
    is_sent: bool
    # What the run finds out.
    types: Sequence[ValueType] | None = None
    ordered: bool = False
    refusal: str | None = None  # why a round could not be spelled


@dataclass(eq=False)
class Step:
    """One operator to run. A view's or a function's body is an input like any other."""

    node: Rel
    inputs: list[Step]
    heading: Heading
    correlated: bool = False  # it is evaluated for each row around a LATERAL
    endless: bool = False
    stop: tuple[str, Decimal] | None = None  # the bound on `n` at which an endless generator is cut
    traced: bool = False  # it is below WHY, so it is evaluated as written and only whole tables cross
    # For CLOSURE, PATH and TRACE: the constants that the σ above, which stays, requires of the start and the goal.
    start: Scalar | None = None
    goal: Scalar | None = None
    loops: frozenset[int] = frozenset()  # a number for each loop around it whose rounds change its rows
    # What the steps above ask of it.
    readers: int = 0
    needed: set[int] = field(default_factory=set)
    ordered: bool = False
    # Where it runs: in a source, or here for a reason.
    connection: Connection | None = None
    pushed: PushedScan | None = None
    whole: TableScan | None = None
    reason: str | None = None
    note: Note | None = None
    holding: Holding | None = None  # of a `Held` step
    holds: list[Step] = field(default_factory=list)  # the `Held` steps in a pushed scan, one for each table
    # For a pushed scan: when it is sent among the others, and the keys that it may be sent with.
    turn: int = 0
    feeds: list[KeyFeed] = field(default_factory=list)
    with_keys: Callable[[Mapping[int, Sequence[Constant | int]]], PushedScan | None] | None = None

    @property
    def table(self) -> Table | None:
        symbol = self.node.symbol if isinstance(self.node, Name) else None
        return symbol if isinstance(symbol, Table) else None

    @property
    def has_order(self) -> bool:
        return is_ordered(self.node)

    @property
    def is_empty(self) -> bool:
        return isinstance(self.node, Select) and not self.inputs


def inputs_of(step: Step) -> list[Step]:
    return step.inputs


def local_inputs(step: Step) -> list[Step]:
    return [] if step.pushed else step.inputs


def same_query_inputs(step: Step) -> list[Step]:
    return [] if step.holding else step.inputs


def separate_inputs(step: Step) -> list[Step]:
    """Those that run apart from it: its local inputs, or what fills the tables that its query reads."""
    return [each.inputs[0] for each in step.holds] if step.pushed else step.inputs


def unchanging_inputs(repeater: Step) -> list[Step]:
    """The largest parts of a loop's step, or of a LATERAL's body, that are the same each time."""

    def is_kept(step: Step) -> bool:
        return step.loops <= repeater.loops and not (step.correlated or step.endless or step.is_empty)

    reached = postorder(repeater.inputs[1], lambda step: () if is_kept(step) else local_inputs(step))
    return list(filter(is_kept, reached))


def top_down(root: Step) -> list[Step]:
    """Every step, after all of its readers."""
    return list(postorder(root, inputs_of))[::-1]


def reads_arguments(root: Node) -> bool:
    """Whether it holds a parameter of a `def` that has no value yet."""

    def judge(node: Node) -> bool:
        if isinstance(node, Name) and isinstance(node.symbol, HttpTable):
            return any(isinstance(value, Argument) for _, value in node.symbol.sent)
        return (isinstance(node, Argument) and node.value is None) or any(map(reads_arguments, node.children))

    return derived(root, "_reads_arguments", judge)


def below(node: Rel) -> tuple[Rel, ...]:
    """What a node's step reads."""
    if isinstance(node, Select) and node.where == NEVER:
        return ()
    if not isinstance(node, TableCall):
        return reads(with_limit_sent(with_inputs_sent(node, per_call=True)))
    assert node.function is not None
    given = {p.key: value for p, value in zip(node.function.parameters, node.arguments, strict=True)}

    def filled(each: Node) -> Node:
        if isinstance(each, Argument) and each.value is None and each.key in given:
            return each.replace(value=given[each.key])
        return each

    return (transform(body_of(node), filled, lambda each: filter(reads_arguments, each.children)),)


def only_renames(node: Rel) -> bool:
    """Whether an operator does no work: reading it twice costs no more than reading its input twice."""
    if isinstance(node, Project):
        return all(isinstance(item.value, Ref) for item in node.items)
    return isinstance(node, Name | TableCall | Rename | Recur)
