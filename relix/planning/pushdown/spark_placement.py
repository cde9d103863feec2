"""Placement for Spark: other sources' rows are sent to join its tables, and loops run their rounds there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import datetime

from relix.algebra.node import postorder
from relix.algebra.operators.analytics import Top
from relix.algebra.operators.in_engine import Annotated, Closure, Fix, InEngine, Iterate, Recur
from relix.algebra.relations import Aggregate, Distinct, Lateral, Limit, Project, Select, Sort
from relix.analysis.schema.properties import is_repeatable
from relix.lowering.representation import default_physical_type
from relix.lowering.select_builder import SelectBuilder
from relix.planning.plan.executable import ExecutablePlan, RemoteTempTable, RemoteTempTables
from relix.planning.plan.nodes import PlanNode, RemoteTableRead, inputs_of, only_renames
from relix.planning.pushdown.placement import Placement
from relix.planning.pushdown.remote_tables import (
    loop_invariant_nodes,
    loop_varying_nodes,
    lower_round,
    scan_remote_table,
)
from relix.planning.pushdown.targets import Target
from relix.planning.techniques.context import LogicalPlan, TechniqueContext, is_plain, runs_once
from relix_dialects.dialect import Declined
from relix_dialects.portable import type_of
from relix_dialects.stored import StoredColumn
from relix_dialects.types import Plain, ValueType
from relix_federation.core.registry import SPARK_KIND

# So many rows are cheap to move either way.
_FEW_ROWS = 100_000


class SparkPlacement(Placement):
    def __init__(
        self,
        logical: LogicalPlan,
        choices: TechniqueContext,
        now: datetime,
        measured: bool,
        temp_tables: RemoteTempTables,
    ) -> None:
        super().__init__(logical, choices, now, measured)
        self._numbers = temp_tables.numbers
        self._by_rows = dict(temp_tables.by_rows)
        self._by_plan_node: dict[PlanNode, RemoteTempTable] = {}
        self._draws: Counter[Hashable] = Counter()

    def place(self) -> tuple[ExecutablePlan, set[Hashable]]:
        plan, useless = super().place()
        return replace(
            plan, temporary_tables=RemoteTempTables(self._numbers, self._by_rows, self._by_plan_node)
        ), useless

    def _visit(self, plan_node: PlanNode) -> PlanNode:
        if isinstance(plan_node.node, Fix | Iterate | Closure) and is_plain(plan_node):
            target = self._spark_target(loop_invariant_nodes(plan_node))
            if target:
                return self._keep_rounds(plan_node, target)
        target = self._spark_target(plan_node.inputs)
        if target and self._should_send_inputs(plan_node, target):
            return self._send_inputs(plan_node, target)
        plan_node = super()._visit(plan_node)
        if (
            target
            and isinstance(plan_node.node, InEngine)
            and not isinstance(plan_node.node, Annotated)
            and not plan_node.traced
        ):
            self._reasons[plan_node] += f", so its reduced input is fetched from {target.connection.name}"
        return plan_node

    def _spark_target(self, plan_nodes: Sequence[PlanNode]) -> Target | None:
        homes = (self._accepted[each].target for each in plan_nodes if each in self._accepted)
        return next((home for home in homes if home.connection.kind == SPARK_KIND), None)

    def _is_on(self, plan_node: PlanNode, target: Target) -> bool:
        return plan_node in self._accepted and self._accepted[plan_node].target is target

    def _should_send_inputs(self, plan_node: PlanNode, target: Target) -> bool:
        """Rows only leave Spark to meet others if they are sure to be few, and the others are not known to be."""
        others = [each for each in plan_node.inputs if not self._is_on(each, target)]
        if (
            not others
            or not is_plain(plan_node)
            or not all(map(_can_be_sent, others))
            or plan_node in self._taken_apart
        ):
            return False
        if isinstance(plan_node.node, InEngine | Lateral):
            return False
        if not all(_is_few(each) for each in plan_node.inputs if each not in others):
            return True
        sizes = self._choices.sizes.total(others)
        return sizes is not None and sizes <= _FEW_ROWS

    def _send_inputs(self, plan_node: PlanNode, target: Target) -> PlanNode:
        try:
            met = self._rebuild(plan_node, [self._send_to(each, target) for each in plan_node.inputs])
            if (reason := self._try(met, target)) is None:
                return met
        except Declined as declined:
            reason = str(declined)
        self._reasons[plan_node] = reason
        return plan_node

    def _send_to(self, plan_node: PlanNode, target: Target) -> PlanNode:
        if self._is_on(plan_node, target):
            return plan_node
        reader = PlanNode(RemoteTableRead(plan_node.node), (plan_node,), plan_node.heading)
        self._demands[reader] = self._demands[plan_node]._replace(readers=1)
        self._read_from(reader, self._temp_table(plan_node, target, is_sent=True), target)
        return reader

    def _temp_table(self, plan_node: PlanNode, target: Target, is_sent: bool) -> RemoteTempTable:
        if plan_node not in self._by_plan_node:
            parts = tuple((each.node, each.start, each.goal) for each in postorder(plan_node, inputs_of))
            demand = self._demands[plan_node]
            rows: Hashable = target.connection, parts, frozenset(demand.needed), demand.ordered, is_sent
            if not is_repeatable(plan_node.node):
                self._draws[rows] += 1
                rows = rows, self._draws[rows]
            if rows not in self._by_rows:
                name = f"relix_{'sent' if is_sent else 'rounds'}_{next(self._numbers)}"
                self._by_rows[rows] = RemoteTempTable(target.connection, target.dialect, name, is_sent)
            self._by_plan_node[plan_node] = self._by_rows[rows]
        return self._by_plan_node[plan_node]

    def _read_from(self, reader: PlanNode, temp_table: RemoteTempTable, target: Target) -> None:
        """Until the table is made, its columns are taken to have their natural types."""
        natural = [StoredColumn(each.name, default_physical_type(each.type)) for each in reader.heading.columns]
        types = temp_table.types or [
            target.dialect.reads_as(each, None, each.name) if position in self._demands[reader].needed else Plain.NULL
            for position, each in enumerate(natural)
        ]
        self._accept(
            reader,
            target,
            scan_remote_table(target.context, temp_table.name, reader.heading, types, temp_table.ordered),
        )

    def _keep_rounds(self, plan_node: PlanNode, target: Target) -> PlanNode:
        """Gives the reader of the loop's result, with the loop below it; or the loop, if it runs here."""
        loop = plan_node
        try:
            if not all(map(_can_be_sent, fixed := loop_invariant_nodes(plan_node))):
                raise Declined("one of its inputs cannot be sent")
            moved = {each: self._send_to(each, target) for each in fixed}
            for each in (*loop_varying_nodes(plan_node), plan_node):
                moved[each] = self._rebuild(each, [moved[part] for part in each.inputs], each.node)
            loop = moved[plan_node]
            self._try_round(loop, target)
            temp_table = self._temp_table(loop, target, is_sent=False)
            if temp_table.refusal:
                raise Declined(temp_table.refusal)
            reader = self._rebuild(plan_node, [loop], RemoteTableRead(plan_node.node))
            self._read_from(reader, temp_table, target)
        except Declined as reason:
            self._by_plan_node.pop(loop, None)
            self._reasons[plan_node] = f"its rounds run here, on inputs fetched from {target.connection.name}: {reason}"
            return plan_node
        return reader

    def _try_round(self, loop: PlanNode, target: Target) -> None:
        """Translates a round over rows of the base's types. Those may grow, and a later round still be declined."""

        def types(plan_node: PlanNode) -> list[ValueType]:
            values, needed = self._accepted[plan_node].block.values, self._demands[plan_node].needed
            return [self._transfer_type(type_of(v)) if i in needed else Plain.NULL for i, v in enumerate(values)]

        def read(plan_node: PlanNode) -> SelectBuilder:
            if self._demands[plan_node].ordered and _has_order(plan_node):
                raise Declined("its step depends on the order of an input")
            source = loop.inputs[0] if isinstance(plan_node.node, Recur) else plan_node
            return scan_remote_table(target.context, "state", plan_node.heading, types(source), ordered=False)

        base = read(loop.inputs[0])
        builder = base if isinstance(loop.node, Closure) else lower_round(target.context, loop, self._demands, read)
        target.check(builder)


def _can_be_sent(plan_node: PlanNode) -> bool:
    return runs_once(plan_node) and not plan_node.heading.open


def _has_order(plan_node: PlanNode) -> bool:
    return (plan_node.inputs[0] if isinstance(plan_node.node, RemoteTableRead) else plan_node).has_order


def _is_few(plan_node: PlanNode) -> bool:
    while only_renames(plan_node.node) or isinstance(plan_node.node, Select | Project | Sort | Distinct):
        if not plan_node.inputs:
            return False
        plan_node = plan_node.inputs[0]
    match plan_node.node:
        case Limit(count=count) | Top(per=(), with_ties=False, count=count):
            return count <= _FEW_ROWS
    return isinstance(plan_node.node, Aggregate) and not plan_node.node.keys
