"""The executable plan: its plan nodes, with the result of each pass over them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from relix.algebra.heading import Column
from relix.algebra.node import postorder
from relix.algebra.scalars import Scalar
from relix.algebra.symbols import Connection, ConnectionTable
from relix.lowering.scalars.dynamic_filters import KeyFilter
from relix.planning.plan.column_demands import Demands
from relix.planning.plan.nodes import PlanNode, RemoteTableRead, same_query_inputs
from relix_dialects.dialect import Dialect
from relix_dialects.portable import Constant
from relix_dialects.types import ValueType

# The values that some columns may have, by position.
Keys = Mapping[int, Sequence[Constant | int]]


@dataclass(frozen=True)
class PushedScan:
    """A native query. Its results are the plan node's columns at `positions`, or whole documents if that is None."""

    connection: Connection
    native: str = field(repr=False)
    shown: str  # with placeholders left unfilled
    positions: tuple[int, ...] | None
    types: tuple[ValueType, ...]
    tables: tuple[ConnectionTable, ...] = field(repr=False)
    columns: tuple[Column, ...] = field(default=(), repr=False, compare=False)
    has_few_rows: bool = field(default=False, repr=False, compare=False, kw_only=True)  # by a guess
    # For documents that an index has picked: the names that the query uses. They must spell none of them otherwise.
    spellings: frozenset[str] | None = field(default=None, repr=False, kw_only=True)
    may_give_up: bool = False  # a stored value may stop it, so that the run must be able to try again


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
class Pushdown:
    """Where each plan node runs: in a source, or here for a reason."""

    connections: Mapping[PlanNode, Connection] = field(default_factory=dict)
    scans: Mapping[PlanNode, PushedScan] = field(default_factory=dict)  # for the top plan node of each pushed query
    table_scans: Mapping[PlanNode, TableScan] = field(default_factory=dict)
    reasons: Mapping[PlanNode, str] = field(default_factory=dict)
    notes: Mapping[PlanNode, Note] = field(default_factory=dict)
    # A plan node's scan with the first filter of each choice that its source takes, and those filters.
    scan_with_keys: Callable[[PlanNode, Iterable[Iterable[KeyFilter]]], tuple[PushedScan, list[KeyFilter]]] | None = (
        None
    )


@dataclass(frozen=True)
class FileFilter:
    """What may rule out whole files of a scan. The filters themselves stay where they are."""

    path_columns: frozenset[str]  # those with one value for each file, in lower case
    on_paths: Sequence[Scalar]  # filters that read only such columns
    terms: Sequence[Scalar]  # all the filters, for a table that has statistics of its files


@dataclass(frozen=True)
class DynamicFilter:
    """A dynamic filter: a scan needs only the rows whose column at `position` has another plan node's keys."""

    position: int
    sources: Sequence[tuple[PlanNode, int]]  # plan nodes and columns to take the values from, the best first
    distinct: int | None  # about how many values the scan's column has


@dataclass(frozen=True)
class Frontier:
    """How a search's edges may be fetched a hop at a time. Columns are positions in the scan of the edges."""

    search: PlanNode
    columns: tuple[int, int]  # an edge's two ends
    ends: Sequence[int]  # those that it may begin at: 0 for the start, 1 for the goal
    weight: int | None  # the column that must have no negative value
    hops: int | None  # the longest walk that matters
    limits: tuple[int, int] | None  # the rows and the rounds past which all the edges are read instead


@dataclass(frozen=True)
class DynamicFilters:
    """The keys that each pushed scan may be sent with, and when it is sent among the others."""

    by_scan: Mapping[PlanNode, Sequence[DynamicFilter]] = field(default_factory=dict)
    turns: Mapping[PlanNode, int] = field(default_factory=dict)
    notes: Mapping[PlanNode, Note] = field(default_factory=dict)  # for the joins
    by_files: Mapping[PlanNode, Sequence[DynamicFilter]] = field(default_factory=dict)  # that keys may prune
    by_search: Mapping[PlanNode, Sequence[DynamicFilter]] = field(default_factory=dict)  # for its starts and goals
    frontiers: Mapping[PlanNode, Frontier] = field(default_factory=dict)  # by the scan of the edges


@dataclass(frozen=True)
class RemoteTempTable:
    """A remote temporary table: rows that are sent from here, or the result of a loop whose rounds run there."""

    connection: Connection
    dialect: Dialect
    name: str
    is_sent: bool
    # What the run has found out, in the plans that follow.
    types: Sequence[ValueType] | None = None
    ordered: bool = False
    refusal: str | None = None  # why a round could not be translated


@dataclass(frozen=True)
class RemoteTempTables:
    """The remote temporary tables of one attempt. Their types are known once they are made, so the run plans again."""

    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))  # for their names
    by_rows: Mapping[Hashable, RemoteTempTable] = field(
        default_factory=dict
    )  # of every plan so far, by what their rows are
    by_plan_node: Mapping[PlanNode, RemoteTempTable] = field(
        default_factory=dict
    )  # of this plan, by what fills them, inputs first

    @property
    def next_to_make(self) -> PlanNode | None:
        return next(
            (plan_node for plan_node, temp_table in self.by_plan_node.items() if temp_table.types is None), None
        )

    def updated(self, temp_table: RemoteTempTable) -> RemoteTempTables:
        """For the next plan, with `temp_table` in place of the table of its name."""
        by_rows = {rows: temp_table if each.name == temp_table.name else each for rows, each in self.by_rows.items()}
        return RemoteTempTables(self.numbers, by_rows)


@dataclass(frozen=True)
class ExecutablePlan:
    root: PlanNode
    demands: Demands
    pushdown: Pushdown = field(default_factory=Pushdown)
    temporary_tables: RemoteTempTables = field(default_factory=RemoteTempTables)
    dynamic_filters: DynamicFilters = field(default_factory=DynamicFilters)
    file_filters: Mapping[PlanNode, FileFilter] = field(default_factory=dict)

    def note_on(self, plan_node: PlanNode) -> Note | None:
        return self.pushdown.notes.get(plan_node) or self.dynamic_filters.notes.get(plan_node)

    def local_inputs(self, plan_node: PlanNode) -> Sequence[PlanNode]:
        return () if plan_node in self.pushdown.scans else plan_node.inputs

    def separate_inputs(self, plan_node: PlanNode) -> Sequence[PlanNode]:
        """The inputs that run separately: local ones, or one to fill each temporary table that it reads."""
        if plan_node not in self.pushdown.scans:
            return plan_node.inputs
        tables = self.temporary_tables.by_plan_node
        return list({tables[each].name: each for each in temporary_table_inputs(plan_node)}.values()) if tables else ()

    def unchanging_inputs(self, repeater: PlanNode, bound: Collection[PlanNode] = ()) -> list[PlanNode]:
        """The largest parts of a loop's step or a LATERAL's body that never vary. `bound` plan nodes have constants."""

        def is_kept(plan_node: PlanNode) -> bool:
            varies = (plan_node.correlated and plan_node not in bound) or plan_node.unbounded
            return plan_node.loops <= repeater.loops and not (varies or plan_node.is_empty)

        reached = postorder(
            repeater.inputs[1], lambda plan_node: () if is_kept(plan_node) else self.local_inputs(plan_node)
        )
        return list(filter(is_kept, reached))


def temporary_table_inputs(scan: PlanNode) -> list[PlanNode]:
    """The plan nodes whose rows a pushed query reads from remote temporary tables."""
    return [each.inputs[0] for each in postorder(scan, same_query_inputs) if isinstance(each.node, RemoteTableRead)]
