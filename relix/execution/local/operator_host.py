"""DuckDB as the host of the in-engine operators."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol, cast

import pyarrow as pa

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Loop, Recur
from relix.algebra.relations import Rel
from relix.analysis.labels import op_of
from relix.execution.engine.budgets import Budgets
from relix.execution.local.context import LocalContext, Scope
from relix.execution.local.narrowing import narrow_numbers
from relix.execution.local.recursive_query import recursive_query
from relix.execution.local.temporary_tables import Layout, StoredRows
from relix.execution.recorder import Recorder
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import Columns, Stored
from relix.planning.plan.executable import ExecutablePlan
from relix.planning.plan.nodes import PlanNode
from relix_dialects.types import ValueType
from relix_federation.core.process.stopping import current_stop


class Staging(Protocol):
    """The part of `relix.execution.local.stages.Stages` that operators need to drive their own inputs."""

    plan: ExecutablePlan
    recorder: Recorder
    search_keys: dict[PlanNode, Mapping[int, Columns]]

    def lower(self, root: PlanNode) -> SelectBuilder: ...

    def lower_input(self, plan_node: PlanNode) -> SelectBuilder: ...

    def lower_call(self, body: PlanNode) -> SelectBuilder: ...

    def give(self, plan_node: PlanNode, rows: StoredRows) -> None: ...

    def keep_unchanging(self, repeater: PlanNode) -> None: ...

    def materialize(self, operator: Rel, builders: Iterable[SelectBuilder]) -> list[StoredRows]: ...

    def scope(self) -> AbstractContextManager[Scope]: ...


class LocalHost:
    """A `relix.operators.host.Host` for the operator of one plan node."""

    def __init__(self, stages: Staging, context: LocalContext, plan_node: PlanNode) -> None:
        self._stages = stages
        self.context = context
        self.ordered = stages.plan.demands[plan_node].ordered
        self.keys = stages.search_keys.get(plan_node, {})
        self._operator = plan_node.node
        self._budgets = context.engine.budgets

    def lower(self, plan_node: PlanNode) -> SelectBuilder:
        return self._stages.lower_input(plan_node)

    def apply(self, build: Callable[..., SelectBuilder], *inputs: SelectBuilder) -> SelectBuilder:
        self.context.operator = op_of(self._operator)
        return self.context.build_or_stage(build, inputs)

    def store(self, builder: SelectBuilder, counted: bool = True) -> StoredRows:
        if not counted:
            return self.context.store(builder)
        return self._stages.materialize(self._operator, [builder])[0]

    def drop(self, stored: Stored) -> None:
        self.context.drop(cast(StoredRows, stored))

    def append(self, stored: Stored, more: Stored) -> None:
        self.check_rows(stored.rows + more.rows)
        self.context.append(cast(StoredRows, stored), cast(StoredRows, more))

    def to_arrow(self, builder: SelectBuilder, counted: bool = True) -> Columns:
        if not counted:
            return self.context.arrow_of(builder)
        columns = self.context.arrow_of(self._budgets.capped(self.context, builder))
        self.check_rows(columns.rows)
        return columns

    def from_arrow(self, heading: Heading, columns: Columns, ordered: bool = False) -> SelectBuilder:
        types = tuple(columns.types)
        layout = Layout(heading, types, (), tuple(range(len(types))), types, ordered)
        return self.context.store_arrays(layout, columns.arrays or [pa.nulls(columns.rows, pa.bool_())]).read()

    def prepare(self, build: Callable[..., SelectBuilder]) -> Callable[..., Stored]:
        context = self.context
        known: dict[Hashable, tuple[str, Layout]] = {}

        def run(*inputs: StoredRows) -> StoredRows:
            key = tuple(each.signature for each in inputs)
            with self._stages.scope() as scope:
                if (found := known.get(key)) is None:
                    looks = context.statements_run
                    found = context.prepare_store(self._budgets.capped(context, build(*inputs)))
                    # SQL that was made without a look at any row is the same for any rows in these tables.
                    if context.statements_run == looks:
                        known[key] = found
                result = scope.keep(context.create(*found))
            self.check_rows(result.rows)
            return result

        return run

    def prepare_recursive_step(self, loop: PlanNode) -> Callable[[Stored], SelectBuilder]:
        node, body = loop.node, loop.inputs[1]
        assert isinstance(node, Loop)
        self._stages.keep_unchanging(loop)
        plan_nodes = postorder(
            body, lambda plan_node: self._stages.plan.local_inputs(plan_node) if plan_node.loops else ()
        )
        mentions = [
            plan_node
            for plan_node in plan_nodes
            if isinstance(plan_node.node, Recur) and plan_node.loops <= body.loops - loop.loops
        ]

        def over(state: Stored) -> SelectBuilder:
            rows = cast(StoredRows, state)
            named = replace(rows, layout=replace(rows.layout, heading=rows.heading.qualified(node.name)))
            for mention in mentions:
                self._stages.give(mention, named)
            return self._stages.lower(body)

        return over

    def least_fixpoint(self, base: Stored, step: Callable[[Stored], SelectBuilder]) -> Stored | None:
        # A budget needs each round's counts, and an overflow each round's digits.
        if self._budgets != Budgets() or self.context.measured:
            return None
        with self._stages.scope() as scope:
            result = recursive_query(self.context, cast(StoredRows, base), step)
            return result and scope.keep(result)

    def narrow_types(self, stored: Stored, at_least: Sequence[ValueType] = ()) -> Stored:
        return narrow_numbers(self.context, cast(StoredRows, stored), at_least)

    def check_rows(self, rows: int) -> None:
        self._budgets.check_rows(self._operator, rows)
        self.context.meter.check_rows(rows)

    def check_rounds(self, rounds: int, operator: Rel | None = None) -> None:
        self.checkpoint()
        self._stages.recorder.rounds(rounds)
        self.context.engine.progress.report(f"{op_of(operator or self._operator)}: round {rounds:,}")
        self._budgets.check_rounds(operator or self._operator, rounds)

    def checkpoint(self) -> None:
        current_stop().check()

    def report(self, code: str, description: str) -> None:
        self.context.report(Event("EXECUTE", code, description, op_of(self._operator)))
