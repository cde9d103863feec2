"""The techniques' shared context: each plan node's connection and estimated size, and the decisions so far."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.node import Node, postorder, transform
from relix.algebra.operators.in_engine import InEngine
from relix.algebra.relations import Lateral, Project, Rel, SetOperation
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.symbols import TYPED_FORMATS, Connection, ConnectionTable, FileTable, InlineTable, Table
from relix.algebra.types import ANY, NUMBER
from relix.analysis.column_pruning import positions_read
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.planning.plan.cardinality import Estimator
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.column_demands import Demands, copied_from, find_demands
from relix.planning.plan.executable import Note
from relix.planning.plan.nodes import PlanNode, inputs_of, substitute
from relix_dialects.portable import Expr
from relix_dialects.types import FLOAT_DIGITS, Exact, Plain, ValueType

TECHNIQUES = (
    "regroup",
    "partial_aggregates",
    "top_n",
    "split_joins",
    "local_grouping",
    "keys",
    "frontier",
    "concurrency",
    "snapshot",
    "checksums",
    "laterals",
    "json_paths",
    "document_indexes",
)


class Decision(NamedTuple):
    """A technique's note on a plan node. One with a `key` (technique, subject) is useless unless that is pushed."""

    plan_node: PlanNode
    note: Note
    key: tuple[str, Rel] | None = None


class Rewrite(NamedTuple):
    """One use of a technique."""

    replacements: Mapping[PlanNode, PlanNode]
    decisions: Sequence[Decision]


@dataclass(frozen=True)
class LogicalPlan:
    """A plan that is not yet placed, and the decisions that led to it."""

    root: PlanNode
    demands: Demands
    decisions: Sequence[Decision] = ()

    def apply(self, rewrites: Sequence[Rewrite]) -> LogicalPlan:
        if not rewrites:
            return self
        new = substitute(
            self.root, {old: plan_node for each in rewrites for old, plan_node in each.replacements.items()}
        )
        decisions = [*self.decisions, *(decision for each in rewrites for decision in each.decisions)]
        moved = [each._replace(plan_node=new.get(each.plan_node, each.plan_node)) for each in decisions]
        return LogicalPlan(new[self.root], find_demands(new[self.root]), moved)


@dataclass
class TechniqueContext:
    catalog: PlannerCatalog
    # Decisions that were tried, and whose plan nodes the source then declined.
    declined: Collection[Hashable] = ()
    _homes: dict[PlanNode, ConnectionTable | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sizes = Estimator(self.catalog)

    def allows(self, technique: str, subject: Rel) -> bool:
        return self.catalog.forced(technique) is not False and (technique, subject) not in self.declined

    def _table(self, root: PlanNode) -> ConnectionTable | None:
        for plan_node in postorder(root, lambda each: () if each in self._homes else inputs_of(each)):
            if plan_node not in self._homes:
                below: list[Table | None] = [self._homes[each] for each in plan_node.inputs] or [plan_node.table]
                first = below[0] if isinstance(below[0], ConnectionTable) else None
                together = first and all(
                    isinstance(t, ConnectionTable) and t.connection == first.connection for t in below
                )
                pushable = is_plain(plan_node) and not isinstance(plan_node.node, InEngine | Lateral)
                self._homes[plan_node] = first if together and pushable else None
        return self._homes[root]

    def connection_of(self, plan_node: PlanNode) -> Connection | None:
        """The connection that all of a plan node's tables are on, if there is one."""
        table = self._table(plan_node)
        return table.connection if table else None

    def round_trip_to(self, plan_node: PlanNode) -> float | None:
        table = self._table(plan_node)
        return self.catalog.remote(table).round_trip if table else None

    def may_compute(self, plan_node: PlanNode, operation: type[Expr]) -> bool:
        """Whether a plan node's connection has such an operation at all."""
        table = self._table(plan_node)
        dialect = self.catalog.remote(table).dialect if table else None
        return dialect is not None and operation in dialect.translations

    def has_remote_part(self, plan_node: PlanNode) -> bool:
        return any(isinstance(each.table, ConnectionTable) for each in postorder(plan_node, inputs_of))

    def physical_type(self, plan_node: PlanNode, position: int) -> ValueType | None:
        """A number column's physical type, if it is a copy of a table's and that is known without reading it."""
        while plan_node.inputs and (copy := copied_from(plan_node)[position]) is not None:
            side, position = input_column(plan_node, copy)
            plan_node = plan_node.inputs[side]
        table = plan_node.table
        if isinstance(table, ConnectionTable) and not plan_node.heading.open:
            return self.catalog.remote(table).columns[position][1]
        is_text = isinstance(table, InlineTable) or (isinstance(table, FileTable) and table.format not in TYPED_FORMATS)
        return Plain.NUMBER if is_text else None

    def is_exact(self, plan_node: PlanNode, position: int) -> bool:
        held = self.physical_type(plan_node, position)
        return held is Plain.NUMBER or isinstance(held, Exact)

    def may_round(self, union: PlanNode, side: int, scalars: Iterable[Scalar]) -> bool:
        """Whether a ⊎ may make floats of long exact numbers that these expressions compute with, in one input."""
        for position in positions_read(scalars, union.heading):
            if union.heading.columns[position].type in (NUMBER, ANY):
                own = self.physical_type(union.inputs[side], position)
                survives = own is Plain.FLOAT or (isinstance(own, Exact) and own.precision <= FLOAT_DIGITS)
                others = (each for index, each in enumerate(union.inputs) if index != side)
                if not survives and not all(self.is_exact(each, position) for each in others):
                    return True
        return False


def runs_once(plan_node: PlanNode) -> bool:
    """Whether a plan node is evaluated once, whole, and without provenance."""
    return not (plan_node.correlated or plan_node.unbounded or plan_node.traced or plan_node.loops)


def is_plain(plan_node: PlanNode) -> bool:
    """Whether a plan node is evaluated once, whole, and has fixed columns."""
    fixed = not plan_node.heading.open and not any(each.heading.open for each in plan_node.inputs)
    return fixed and runs_once(plan_node)


def is_movable(scalar: Scalar, heading: Heading) -> bool:
    """Whether an expression may be evaluated on other rows, and another number of times."""
    return is_repeatable(scalar) and not can_fail(scalar, heading)


def input_column(plan_node: PlanNode, position: int) -> tuple[int, int]:
    """Which input, and which of its columns, a position among the inputs side by side is."""
    width = len(plan_node.inputs[0].heading.columns)
    return (0, position) if position < width else (1, position - width)


def column_at(plan_node: PlanNode, position: int) -> Ref:
    return Ref((plan_node.heading.columns[position].name,))


def rewrite_over_input(plan_node: PlanNode, side: int, scalars: Iterable[Scalar]) -> list[Scalar] | None:
    """Expressions over a plan node's columns as the same over one of its inputs; None if they read something else."""
    copies, source = copied_from(plan_node), plan_node.inputs[side]
    possible = True

    def moved(node: Node) -> Node:
        nonlocal possible
        if not isinstance(node, Ref):
            return node
        found = resolve(node, plan_node.heading)
        if found.position is not None and not found.path:
            if isinstance(plan_node.node, Project):
                return plan_node.node.items[found.position].value
            if isinstance(plan_node.node, SetOperation):
                return column_at(source, found.position)
            if (copy := copies[found.position]) is not None and input_column(plan_node, copy)[0] == side:
                return column_at(source, input_column(plan_node, copy)[1])
        possible = False
        return node

    result = [transform(each, moved) for each in scalars]
    return result if possible else None
