"""Lowers the plan nodes that run here. Neighbours become one statement; a stage ends only where rows must be stored."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from relix.algebra.node import postorder
from relix.algebra.operators.analytics import Rolling, Top
from relix.algebra.operators.in_engine import InEngine, Roll, Solve
from relix.algebra.relations import (
    Join,
    JoinKind,
    Lateral,
    Limit,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    SetOperation,
    TableCall,
)
from relix.algebra.symbols import GeneratorTable
from relix.analysis.labels import op_of
from relix.analysis.schema.properties import is_repeatable
from relix.execution.local.chunks import OffsetState, RollingHistory, concatenate
from relix.execution.local.context import LocalContext, Scope
from relix.execution.local.lateral_per_row import lateral_per_row, runs_per_row
from relix.execution.local.narrowing import narrow_numbers, scales_of
from relix.execution.local.operator_host import LocalHost
from relix.execution.local.temporary_tables import Layout, StoredRows
from relix.execution.recorder import Figures
from relix.execution.scans import generators
from relix.execution.scans.inputs import Inputs
from relix.lowering.relations import joins, rows, tables
from relix.lowering.relations.operators import lower_operator
from relix.lowering.select_builder import SelectBuilder, ensure_order_keys, ensure_plain
from relix.operators.host import Columns
from relix.operators.registry import OPERATORS
from relix.planning.plan.cardinality import equated_columns
from relix.planning.plan.executable import ExecutablePlan, Keys, PushedScan
from relix.planning.plan.nodes import PlanNode
from relix.planning.plan.unbounded import unbounded_source
from relix_federation.core.process.stopping import current_stop

_SIZED_AT_ONCE = 65_536

_MOST_TABLES_ORDERED = 48


def _ends_its_input(plan_node: PlanNode) -> bool:
    return isinstance(plan_node.node, Limit) and plan_node.inputs[0].unbounded and not plan_node.unbounded


def _passes_rows_on(plan_node: PlanNode, source: SelectBuilder) -> bool:
    """Whether an operator reads one row of its input for each that it gives, so that they can be counted above it."""
    if isinstance(node := plan_node.node, Limit):
        return not node.offset and (source.natural or not source.order)
    return isinstance(node, Project | Rename | Name | TableCall)


def _tries_every_pair(plan_node: PlanNode) -> bool:
    return isinstance(plan_node.node, Join) and bool(plan_node.node.condition) and not equated_columns(plan_node)


class Stages:
    def __init__(
        self, context: LocalContext, inputs: Inputs, plan: ExecutablePlan, ready: Mapping[PlanNode, StoredRows]
    ) -> None:
        self._context = context
        self._inputs = inputs
        self.plan = plan
        self.recorder = inputs.recorder
        self._scans = dict(plan.pushdown.scans)  # as they are sent, with their dynamic filters
        self.keys: dict[PlanNode, Keys] = {}  # by which scans of files are pruned
        self.search_keys: dict[PlanNode, Mapping[int, Columns]] = {}  # the values that a search's ends may have
        self._bound: frozenset[PlanNode] = frozenset()  # correlated plan nodes whose arguments are constants for now
        plan_nodes = list(postorder(plan.root, self.plan.local_inputs))
        self._readers = dict.fromkeys(plan_nodes, 0)
        for each in (each for plan_node in plan_nodes for each in self.plan.local_inputs(plan_node)):
            self._readers[each] += 1
        self._may_stream = self._streamable(plan.root, plan_nodes)
        # What has been stored or given, and how to read it.
        self._ready: dict[PlanNode, StoredRows | SelectBuilder] = dict(ready)
        self._histories: dict[PlanNode, RollingHistory | OffsetState] = {}
        self._joined: dict[PlanNode, float] = {}  # how many tables DuckDB would order together below each

    def _streamable(self, root: PlanNode, plan_nodes: list[PlanNode]) -> set[PlanNode]:
        """The plan nodes that no join stands above: DuckDB orders joins by size, and knows no stream's."""
        found = {root}
        for plan_node in reversed(plan_nodes):
            # An in-engine operator may read its input twice.
            reads_once = len(plan_node.inputs) == 1 and (
                isinstance(plan_node.node, Solve) or not isinstance(plan_node.node, InEngine)
            )
            if plan_node in found and (reads_once or isinstance(plan_node.node, SetOperation)):
                found.update(each for each in self.plan.local_inputs(plan_node) if self._readers[each] == 1)
        scans = [self._scans[plan_node] for plan_node in plan_nodes if plan_node in self._scans]
        return {
            plan_node for plan_node in found if plan_node not in self._scans or scans.count(self._scans[plan_node]) == 1
        }

    def unread_nodes(self) -> list[PlanNode]:
        plan_nodes = postorder(
            self.plan.root, lambda plan_node: () if plan_node in self._ready else self.plan.local_inputs(plan_node)
        )
        return [plan_node for plan_node in plan_nodes if plan_node not in self._ready]

    def stored_scans(self) -> list[PlanNode]:
        return [each for each in self.unread_nodes() if each in self._scans and each not in self._may_stream]

    def replace_scan(self, plan_node: PlanNode, scan: PushedScan) -> None:
        self._scans[plan_node] = scan

    def keep_if_within(self, plan_node: PlanNode, most: int) -> StoredRows | None:
        """Stores a plan node for its readers, unless it has more rows than `most`."""
        builder = self.lower(plan_node)
        if not isinstance(self._ready.get(plan_node), StoredRows):
            with self._context.scope() as scope, self.recorder.at(plan_node) as stage:
                stored = self._context.store(rows.limit(self._context, builder, most + 1, 0))
                if stored.rows <= most:
                    self._ready[plan_node] = scope.keep(stored)
                    self._inputs.report_scans(within_cap=builder.cut is None)
                    self._record(stage, stored)
        kept = self._ready.get(plan_node)
        return kept if isinstance(kept, StoredRows) and kept.rows <= most else None

    def lower(self, root: PlanNode) -> SelectBuilder:
        builders: dict[PlanNode, SelectBuilder] = {}
        is_metered = self._context.engine.budgets.max_processed_rows is not None
        # The rows of a pushed scan count as they arrive.
        counted: set[PlanNode] = set()

        def read(plan_node: PlanNode, reader: PlanNode | None = None) -> SelectBuilder:
            found = self._ready[plan_node] if plan_node in self._ready else builders[plan_node]
            builder = found.read() if isinstance(found, StoredRows) else found
            if not is_metered:
                return builder
            is_counted = builder.source is None or (plan_node in counted and plan_node not in self._ready)
            if reader and _passes_rows_on(reader, builder):
                counted.update([reader] * is_counted)
                return builder
            return builder if is_counted else self._context.metering.count_rows(self._context, builder)

        for plan_node in postorder(root, self._lowered_first):
            current_stop().check()
            if plan_node not in self._ready:
                inputs = [read(each, plan_node) for each in self._lowered_first(plan_node)]
                if is_metered and _tries_every_pair(plan_node) and not any(each.correlated for each in inputs):
                    inputs = self._count_pairs(plan_node.node, inputs)
                with self.recorder.at(plan_node) as stage:
                    builders[plan_node] = self._lower_node(plan_node, inputs)
                    if isinstance(plan_node.node, InEngine):
                        builders[plan_node] = self._end_stage(plan_node, builders[plan_node], stage)
                if plan_node in self._scans or plan_node in self.plan.pushdown.table_scans:
                    counted.add(plan_node)
                if self._readers[plan_node] > 1:
                    self._keep(plan_node, read(plan_node), "Spool")
        return read(root)

    def lower_input(self, plan_node: PlanNode) -> SelectBuilder:
        """Lowers an input of an in-engine operator."""
        if plan_node in self._ready or isinstance(plan_node.node, InEngine) or not self.plan.local_inputs(plan_node):
            return self.lower(plan_node)
        with self.recorder.at(plan_node) as stage:
            builder = self.lower(plan_node)
            return builder if plan_node in self._ready else self._end_stage(plan_node, builder, stage)

    def _end_stage(self, plan_node: PlanNode, builder: SelectBuilder, stage: Figures) -> SelectBuilder:
        """A run that is recorded stores what goes into an in-engine operator and what comes out, to measure each."""
        if not self.recorder.is_on or builder.correlated:
            return builder
        self._context.operator = op_of(plan_node.node)
        return self._record(stage, self._context.store(builder)).read()

    def _record(self, stage: Figures, stored: StoredRows) -> StoredRows:
        connection = self._context.workspace.connection
        self.recorder.stored(stage, stored.rows, lambda: connection.table(stored.name).to_arrow_reader(_SIZED_AT_ONCE))
        return stored

    def _count_pairs(self, join: Rel, sides: Sequence[SelectBuilder]) -> list[SelectBuilder]:
        """Stores a join's sides, and counts its pairs as processed rows before it tries any."""
        self._context.operator = op_of(join)
        left, right = map(self._context.store, sides)
        self._context.meter.add_rows(left.rows * right.rows)
        return [left.read(), right.read()]

    def _lowered_first(self, plan_node: PlanNode) -> Sequence[PlanNode]:
        drives = isinstance(plan_node.node, InEngine) or _ends_its_input(plan_node)
        if drives or plan_node in self._ready:
            return []
        # A LATERAL's body waits for its arguments.
        return self.plan.local_inputs(plan_node)[: 1 if isinstance(plan_node.node, Lateral) else None]

    def _keep(self, plan_node: PlanNode, builder: SelectBuilder, operator: str) -> None:
        self._context.operator = operator
        with self.recorder.at(plan_node) as stage:
            self._ready[plan_node] = self._record(stage, self._context.store(builder))

    def give(self, plan_node: PlanNode, rows: StoredRows) -> None:
        self._ready[plan_node] = rows

    def keep_unchanging(self, repeater: PlanNode) -> None:
        """Stores what a loop or a LATERAL reads many times. Its whole digits are measured now, to spare that later."""
        for plan_node in self.plan.unchanging_inputs(repeater, self._bound):
            builder = self.lower(plan_node)
            if not isinstance(self._ready.get(plan_node), StoredRows):
                self._keep(plan_node, builder, "Spool")
            if isinstance(kept := self._ready[plan_node], StoredRows):
                places = scales_of(kept.types)
                self._ready[plan_node] = narrow_numbers(self._context, kept, places)

    @contextmanager
    def scope(self) -> Iterator[Scope]:
        """A scope: rows that are stored or given within it are forgotten at its end."""
        outside = self._ready, self._histories
        self._ready, self._histories = dict(self._ready), {}
        try:
            with self._context.scope() as scope:
                yield scope
        finally:
            self._ready, self._histories = outside

    def lower_call(self, body: PlanNode) -> SelectBuilder:
        """Lowers a LATERAL's body like any other, since its arguments are constants. Those of one inside it are not."""
        outside = self._bound
        self._bound |= set(postorder(body, lambda each: each.inputs[: 1 if isinstance(each.node, Lateral) else None]))
        try:
            return self.lower(body)
        finally:
            self._bound = outside

    def _is_correlated(self, plan_node: PlanNode) -> bool:
        return plan_node.correlated and plan_node not in self._bound

    def materialize(self, operator: Rel, builders: Iterable[SelectBuilder]) -> list[StoredRows]:
        """Stores SELECTs whose rows together count towards an operator's budget."""
        context, budgets = self._context, self._context.engine.budgets
        context.operator = op_of(operator)
        found: list[StoredRows] = []
        for builder in builders:
            found.append(context.store(budgets.capped(context, builder)))
            budgets.check_rows(operator, sum(each.rows for each in found))
        return found

    def _lower_node(self, plan_node: PlanNode, inputs: list[SelectBuilder]) -> SelectBuilder:
        context, node, demand = self._context, plan_node.node, self.plan.demands[plan_node]
        if (scan := self._scans.get(plan_node) or self.plan.pushdown.table_scans.get(plan_node)) or plan_node.table:
            filter_ = self.plan.file_filters.get(plan_node)
            pruning = (filter_, self.keys.get(plan_node, {})) if filter_ else None
            return self._inputs.lower_leaf(context, plan_node, demand, scan, plan_node in self._may_stream, pruning)
        if plan_node.is_empty:
            return tables.empty(plan_node.heading)
        if isinstance(node, Limit) and _ends_its_input(plan_node):
            return self._first_rows(plan_node.inputs[0], node)
        if isinstance(node, InEngine):
            result = OPERATORS[type(node)](LocalHost(self, context, plan_node), plan_node)
            return result if demand.ordered else result.unordered()
        is_per_row = isinstance(node, Lateral) and (context.laterals_per_row or runs_per_row(plan_node))
        if is_per_row and not self._is_correlated(plan_node):
            return lateral_per_row(self, LocalHost(self, context, plan_node), context, plan_node, inputs[0])
        budgets = context.engine.budgets
        counted = [index for index in budgets.materialized_inputs(node) if not inputs[index].correlated]
        for index, stored in zip(counted, self.materialize(node, [inputs[index] for index in counted]), strict=True):
            inputs[index] = stored.read()
        context.operator = op_of(node)
        result = context.build_or_stage(lambda *builders: self._operator(plan_node, list(builders)), inputs)
        if isinstance(node, Top) and budgets.max_materialized_rows is not None and not result.correlated:
            return self.materialize(node, [result])[0].read()
        return self._bound_join_ordering(plan_node, result)

    def _bound_join_ordering(self, plan_node: PlanNode, builder: SelectBuilder) -> SelectBuilder:
        """DuckDB takes cubic time to order joins, and orders none across a LIMIT. A product may await a condition."""
        node, joined = plan_node.node, sum(self._joined.get(each, 1) for each in plan_node.inputs)
        if isinstance(node, Join) and node.kind is JoinKind.PRODUCT:
            joined = -math.inf
        if isinstance(node, Join | NaturalJoin) and joined > _MOST_TABLES_ORDERED and not builder.correlated:
            return rows.limit(self._context, builder, sys.maxsize, 0)
        self._joined[plan_node] = 1 if isinstance(node, SetOperation) else joined
        return builder

    def _operator(self, plan_node: PlanNode, inputs: list[SelectBuilder]) -> SelectBuilder:
        context, node, demand = self._context, plan_node.node, self.plan.demands[plan_node]
        if self._is_correlated(plan_node):
            inputs = [each if each.correlated else self._for_each_outer_row(each) for each in inputs]
            if not is_repeatable(node) and all(is_repeatable(each.node) for each in plan_node.inputs[: len(inputs)]):
                inputs[0] = joins.correlate_with_outer_row(context, inputs[0])
        if isinstance(node, Lateral):
            return joins.lateral(context, node, inputs[0], lambda: self.lower(plan_node.inputs[1]))
        if isinstance(node, Rolling | Limit) and plan_node.unbounded:
            start = RollingHistory(node) if isinstance(node, Rolling) else OffsetState(node.offset)
            return self._histories.setdefault(plan_node, start).advance(context, inputs[0], plan_node.heading)
        return lower_operator(context, node, inputs, plan_node.heading, demand.needed, demand.ordered)

    def _for_each_outer_row(self, builder: SelectBuilder) -> SelectBuilder:
        """DuckDB runs a LATERAL as a join, which keeps no order."""
        return ensure_plain(self._context, ensure_order_keys(self._context, builder)).but(
            natural=False, correlated=True
        )

    def lower_chunks(self, root: PlanNode) -> Iterator[SelectBuilder]:
        """An unbounded plan node's rows, a chunk at a time. Each is valid until the next is asked for."""
        for part in self._chunks(root):
            with part as (builder, _):
                yield builder

    def _chunks(self, root: PlanNode) -> Iterator[AbstractContextManager[tuple[SelectBuilder, Scope]]]:
        """The chunks. Bounded inputs are stored once; a chunk's tables are dropped with it, so memory stays level."""
        source = unbounded_source(root)
        for plan_node in postorder(root, lambda each: each.inputs if each.unbounded and each is not source else ()):
            if plan_node.unbounded and isinstance(plan_node.node, Lateral):
                self.keep_unchanging(plan_node)
            elif not plan_node.unbounded and not self._is_correlated(plan_node) and plan_node not in self._ready:
                self._keep(plan_node, self.lower(plan_node), "Spool")
        histories: dict[PlanNode, RollingHistory | OffsetState] = {}
        generated, chunks = self._chunk_source(source)

        @contextmanager
        def part(number: int, chunk: tuple[int, int]) -> Iterator[tuple[SelectBuilder, Scope]]:
            with self.scope() as scope:
                around = self._context.batch
                self._histories, self._context.batch = histories, number
                self._ready[source] = generated(chunk)
                builder = self.lower(root)
                self._context.batch = around
                for earlier in filter(None, (each.earlier for each in histories.values())):
                    scope.keep(earlier)
                yield builder, scope

        meter = self._context.meter
        for number, chunk in enumerate(chunks):
            before = meter.rows
            yield part(number, chunk)
            # DuckDB skips a chunk of which it can tell that no row passes, and would so skip them for ever.
            meter.add_rows(max(0, chunk[1] - chunk[0] + 1 - (meter.rows - before)))

    def _chunk_source(
        self, source: PlanNode
    ) -> tuple[Callable[[tuple[int, int]], SelectBuilder], Iterator[tuple[int, int]]]:
        """The function that gives a chunk's rows, and the chunks. A ROLL with nothing to draw has only an empty one."""
        if not isinstance(source.node, Roll):
            return partial(self._generate, source), generators.chunk_ranges()
        from relix.operators.roll import RowSampler  # it loads NumPy

        die = RowSampler(LocalHost(self, self._context, source), source)
        chunks = generators.chunk_ranges(0) if die.is_empty else generators.chunk_ranges()
        return lambda chunk: die.draw(chunk[1] - chunk[0] + 1), chunks

    def _generate(self, source: PlanNode, chunk: tuple[int, int]) -> SelectBuilder:
        assert isinstance(source.table, GeneratorTable)
        context, types, ordered = self._context, (generators.UNBOUNDED_NUMBER,), self.plan.demands[source].ordered
        if source.table.generator == "Naturals":
            numbers = generators.series(*chunk, type_=types[0])
            return tables.local_table(context, numbers, source.heading, [0], ordered=ordered, stored=True)
        layout = Layout(source.heading, types, (), (0,), types, ordered)
        return context.store_arrays(layout, generators.primes_between(*chunk).columns).read()

    def _first_rows(self, source: PlanNode, limit: Limit) -> SelectBuilder:
        context, wanted = self._context, limit.offset + limit.count
        found: list[StoredRows] = []
        for part in self._chunks(source):
            with part as (builder, scope):
                stored = context.store(rows.limit(context, builder, wanted, 0))
                wanted -= stored.rows
                if stored.rows:
                    found.append(scope.keep(stored))
            if not wanted:
                break
        if not found:
            return tables.empty(source.heading)
        return rows.limit(context, concatenate(context, [each.read() for each in found]), limit.count, limit.offset)
