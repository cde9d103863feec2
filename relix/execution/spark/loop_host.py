"""Spark as the host of a loop. Each state is a checkpoint there, and only counts and extremes come back."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from relix.algebra.heading import Heading
from relix.algebra.operators.in_engine import Closure, Fix, Iterate, Loop, Recur
from relix.algebra.relations import Rel
from relix.execution.engine.budgets import Budgets
from relix.execution.local.narrowing import narrow_numbers, scales_of
from relix.execution.local.temporary_tables import Layout, StoredRows
from relix.lowering.context import Context, Stored
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder, build_statement
from relix.operators.graphs.closure_by_rounds import closure_by_rounds
from relix.operators.host import LoopHost
from relix.operators.loops.fix import fix
from relix.operators.loops.iterate import iterate
from relix.planning.plan.executable import ExecutablePlan
from relix.planning.plan.nodes import PlanNode
from relix.planning.pushdown.remote_tables import loop_invariant_nodes, lower_round, scan_remote_table
from relix_dialects.dialect import Dialect
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.core.process.stopping import current_stop

if TYPE_CHECKING:
    from relix_federation.backends.spark.remote_tables import RemoteTables


_LOOPS: dict[type, Callable[[LoopHost, PlanNode], SelectBuilder]] = {
    Fix: fix,
    Iterate: iterate,
    Closure: closure_by_rounds,
}


class SparkLoopContext(Context):
    """The lowering context for a loop on Spark. `announce` is called with each query that is sent."""

    def __init__(
        self, now: datetime, dialect: Dialect, remote_tables: RemoteTables, announce: Callable[[str], None]
    ) -> None:
        super().__init__(now)
        self._dialect = dialect
        self._remote_tables = remote_tables
        self._announce = announce

    def text(self, query: Expr) -> str:
        text = self._dialect.text(query, {})
        self._announce(text)
        return text

    def remembered(self, key: Hashable, query: Callable[[], Expr]) -> str:
        """Writing a query costs nothing beside running it there."""
        return self.text(query())

    def run(self, text: str) -> list[tuple[Any, ...]]:
        return self._remote_tables.rows(text)


@dataclass(eq=False)
class _Checkpoint(StoredRows):
    def read(self) -> SelectBuilder:
        builder = scan_remote_table(self.context, self.name, self.heading, self.layout.physical_types, ordered=False)
        return builder.but(values=tuple(map(convert, builder.values, self.types)))


class SparkLoopHost:
    """A `relix.operators.host.LoopHost` for a plan's root. Whatever it cannot translate raises Declined."""

    def __init__(
        self, context: SparkLoopContext, remote_tables: RemoteTables, budgets: Budgets, plan: ExecutablePlan, name: str
    ) -> None:
        self._name = name
        self.context = context
        self._remote_tables = remote_tables
        self._budgets = budgets
        self._plan = plan
        self._plan_node = plan.root
        self._fixed: dict[PlanNode, Stored] = {}
        self._names: set[str] = set()

    def run(self) -> tuple[ValueType, ...]:
        """Leaves the result under its name, and gives its types."""
        result = _LOOPS[type(self._plan_node.node)](self, self._plan_node)
        types = _types_of(result)
        self._remote_tables.name(self._name, self.context.text(build_statement(self.context, result)), types)
        return types

    def lower(self, plan_node: PlanNode) -> SelectBuilder:
        if plan_node not in self._fixed:
            scan = self._plan.pushdown.scans[plan_node]
            assert scan.positions is not None
            types = dict(zip(scan.positions, scan.types, strict=False))
            self._fixed[plan_node] = self._checkpoint(scan.native, plan_node.heading, types)
        return self._fixed[plan_node].read()

    def _checkpoint(self, query: str, heading: Heading, results: dict[int, ValueType]) -> _Checkpoint:
        # The names of dropped tables are used again, so that a loop's queries repeat.
        name = next(each for n in itertools.count(1) if (each := f"{self._name}_{n}") not in self._names)
        self._names.add(name)
        types = tuple(results.get(position, Plain.NULL) for position in range(len(heading.columns)))
        layout = Layout(heading, types, (), tuple(range(len(types))), types, ordered=False)
        return _Checkpoint(self.context, name, layout, self._remote_tables.checkpoint(name, query, results))

    def apply(self, build: Callable[..., SelectBuilder], *inputs: SelectBuilder) -> SelectBuilder:
        return build(*inputs)

    def store(self, builder: SelectBuilder, counted: bool = True) -> Stored:
        query = self.context.text(build_statement(self.context, builder.unordered()))
        stored = self._checkpoint(query, builder.heading, dict(enumerate(_types_of(builder))))
        self.check_rows(stored.rows * counted)
        return stored

    def drop(self, stored: Stored) -> None:
        name = cast(_Checkpoint, stored).name
        self._remote_tables.drop(name)
        self._names.discard(name)

    def append(self, stored: Stored, more: Stored) -> None:
        self.check_rows(stored.rows + more.rows)
        total = cast(_Checkpoint, stored)
        self._remote_tables.append(total.name, cast(_Checkpoint, more).name)
        total.rows += more.rows

    def prepare(self, build: Callable[..., SelectBuilder]) -> Callable[..., Stored]:
        return lambda *inputs: self.store(build(*inputs))

    def prepare_recursive_step(self, loop: PlanNode) -> Callable[[Stored], SelectBuilder]:
        node = loop.node
        assert isinstance(node, Loop)
        for plan_node in loop_invariant_nodes(loop):
            self.lower(plan_node)
            places = scales_of(self._fixed[plan_node].types)
            self._fixed[plan_node] = self.narrow_types(self._fixed[plan_node], places)

        def over(state: Stored) -> SelectBuilder:
            def read(plan_node: PlanNode) -> SelectBuilder:
                is_state = isinstance(plan_node.node, Recur)
                return (
                    state.read().but(heading=state.heading.qualified(node.name)) if is_state else self.lower(plan_node)
                )

            return lower_round(self.context, loop, self._plan.demands, read)

        return over

    def least_fixpoint(self, base: Stored, step: Callable[[Stored], SelectBuilder]) -> Stored | None:
        return None

    def narrow_types(self, stored: Stored, at_least: Sequence[ValueType] = ()) -> Stored:
        return narrow_numbers(self.context, cast(_Checkpoint, stored), at_least)

    def check_rows(self, rows: int) -> None:
        self._budgets.check_rows(self._plan_node.node, rows)

    def check_rounds(self, rounds: int, operator: Rel | None = None) -> None:
        current_stop().check()
        self._budgets.check_rounds(operator or self._plan_node.node, rounds)


def _types_of(builder: SelectBuilder) -> tuple[ValueType, ...]:
    """A bound past 38 digits is cut to those, and Spark checks each value."""
    types = map(type_of, builder.values)
    return tuple(replace(t, whole=min(t.whole, MAX_DIGITS - t.scale)) if isinstance(t, Exact) else t for t in types)
