"""Lowers the steps that run here. Neighbours become one statement; a stage ends only where rows must be stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from relix.algebra.analytics import Rolling, Top
from relix.algebra.in_engine import InEngine, Roll, Solve
from relix.algebra.node import postorder
from relix.algebra.relations import Lateral, Limit, Rel, SetOperation
from relix.algebra.symbols import GeneratorTable
from relix.analysis.labels import op_of
from relix.analysis.properties import is_repeatable
from relix.execution import generators
from relix.execution.host import LocalHost
from relix.execution.inputs import Inputs
from relix.execution.local_context import LocalContext, Scope
from relix.execution.narrowing import narrowed
from relix.execution.parts import RollingHistory, Skipping, concatenated
from relix.execution.per_row import lateral_per_row, runs_per_row
from relix.execution.stored import Layout, StoredRows
from relix.lowering.block import Block, plain, with_keys
from relix.lowering.relations import joins, rows, tables
from relix.lowering.relations.operators import lower_operator
from relix.operators.registry import OPERATORS
from relix.planning.endless import endless_source
from relix.planning.executable import ExecutablePlan, PushedScan
from relix.planning.steps import Step
from relix_dialects.types import Exact, exact
from relix_federation.stopping import current_stop


def _ends_its_input(step: Step) -> bool:
    return isinstance(step.node, Limit) and step.inputs[0].endless and not step.endless


class Stages:
    def __init__(
        self, context: LocalContext, inputs: Inputs, plan: ExecutablePlan, ready: Mapping[Step, StoredRows]
    ) -> None:
        self._context = context
        self._inputs = inputs
        self.plan = plan
        self._scans = dict(plan.pushdown.scans)  # as they are sent, with their dynamic filters
        self._bound: frozenset[Step] = frozenset()  # correlated steps whose arguments are constants for now
        steps = list(postorder(plan.root, self.plan.local_inputs))
        self._readers = dict.fromkeys(steps, 0)
        for each in (each for step in steps for each in self.plan.local_inputs(step)):
            self._readers[each] += 1
        self._may_stream = self._streamable(plan.root, steps)
        # What has been stored or given, and how to read it.
        self._ready: dict[Step, StoredRows | Block] = dict(ready)
        self._histories: dict[Step, RollingHistory | Skipping] = {}

    def _streamable(self, root: Step, steps: list[Step]) -> set[Step]:
        """The steps that no join stands above: DuckDB orders joins by size, and knows no stream's."""
        found = {root}
        for step in reversed(steps):
            # An in-engine operator may read its input twice.
            reads_once = len(step.inputs) == 1 and (isinstance(step.node, Solve) or not isinstance(step.node, InEngine))
            if step in found and (reads_once or isinstance(step.node, SetOperation)):
                found.update(each for each in self.plan.local_inputs(step) if self._readers[each] == 1)
        scans = [self._scans[step] for step in steps if step in self._scans]
        return {step for step in found if step not in self._scans or scans.count(self._scans[step]) == 1}

    def stored_scans(self) -> list[Step]:
        steps = postorder(self.plan.root, lambda step: () if step in self._ready else self.plan.local_inputs(step))
        return [
            step for step in steps if step in self._scans and step not in self._may_stream and step not in self._ready
        ]

    def replace_scan(self, step: Step, scan: PushedScan) -> None:
        self._scans[step] = scan

    def keep_if_within(self, step: Step, most: int) -> StoredRows | None:
        """Stores a step for its readers, unless it has more rows than `most`."""
        block = self.block(step)
        if not isinstance(self._ready.get(step), StoredRows):
            with self._context.scope() as scope:
                stored = self._context.store(rows.limit(self._context, block, most + 1, 0))
                if stored.rows <= most:
                    self._ready[step] = scope.keep(stored)
                    self._inputs.report_scans(within_cap=block.cut is None)
        kept = self._ready.get(step)
        return kept if isinstance(kept, StoredRows) and kept.rows <= most else None

    def block(self, root: Step) -> Block:
        blocks: dict[Step, Block] = {}

        def read(step: Step) -> Block:
            found = self._ready[step] if step in self._ready else blocks[step]
            return found.read() if isinstance(found, StoredRows) else found

        for step in postorder(root, self._lowered_first):
            current_stop().check()
            if step not in self._ready:
                blocks[step] = self._lower(step, [read(each) for each in self._lowered_first(step)])
                if self._readers[step] > 1:
                    self._keep(step, blocks[step], "Spool")
        return read(root)

    def _lowered_first(self, step: Step) -> Sequence[Step]:
        drives = isinstance(step.node, InEngine) or _ends_its_input(step)
        if drives or step in self._ready:
            return []
        # A LATERAL's body waits for its arguments.
        return step.inputs[:1] if isinstance(step.node, Lateral) else self.plan.local_inputs(step)

    def _keep(self, step: Step, block: Block, operator: str) -> None:
        self._context.operator = operator
        self._ready[step] = self._context.store(block)

    def give(self, step: Step, rows: StoredRows) -> None:
        self._ready[step] = rows

    def keep_unchanging(self, repeater: Step) -> None:
        """Stores what a loop or a LATERAL reads many times. Its whole digits are measured now, to spare that later."""
        for step in self.plan.unchanging_inputs(repeater, self._bound):
            block = self.block(step)
            if not isinstance(self._ready.get(step), StoredRows):
                self._keep(step, block, "Spool")
            if isinstance(kept := self._ready[step], StoredRows):
                places = [exact(1, each.scale) if isinstance(each, Exact) else each for each in kept.types]
                self._ready[step] = narrowed(self._context, kept, places)

    @contextmanager
    def scope(self) -> Iterator[Scope]:
        """What is stored or given within it is forgotten at its end."""
        outside = self._ready, self._histories
        self._ready, self._histories = dict(self._ready), {}
        try:
            with self._context.scope() as scope:
                yield scope
        finally:
            self._ready, self._histories = outside

    def block_of_call(self, body: Step) -> Block:
        """Lowers a LATERAL's body like any other, since its arguments are constants. Those of one inside it are not."""
        outside = self._bound
        self._bound |= set(postorder(body, lambda each: each.inputs[: 1 if isinstance(each.node, Lateral) else None]))
        try:
            return self.block(body)
        finally:
            self._bound = outside

    def _is_correlated(self, step: Step) -> bool:
        return step.correlated and step not in self._bound

    def held(self, operator: Rel, blocks: Iterable[Block]) -> list[StoredRows]:
        """Stores blocks whose rows together count towards an operator's budget."""
        context, budgets = self._context, self._context.engine.budgets
        context.operator = op_of(operator)
        found: list[StoredRows] = []
        for block in blocks:
            found.append(context.store(budgets.capped(context, block)))
            budgets.check_rows(operator, sum(each.rows for each in found))
        return found

    def _lower(self, step: Step, inputs: list[Block]) -> Block:
        context, node, demand = self._context, step.node, self.plan.demands[step]
        if (scan := self._scans.get(step) or self.plan.pushdown.table_scans.get(step)) or step.table:
            return self._inputs.block(context, step, demand, scan, step in self._may_stream)
        if step.is_empty:
            return tables.empty(step.heading)
        if isinstance(node, Limit) and _ends_its_input(step):
            return self._first_rows(step.inputs[0], node)
        if isinstance(node, InEngine):
            result = OPERATORS[type(node)](LocalHost(self, context, step), step)
            return result if demand.ordered else result.unordered()
        if runs_per_row(step) and not self._is_correlated(step):
            return lateral_per_row(self, LocalHost(self, context, step), context, step, inputs[0])
        budgets = context.engine.budgets
        counted = [index for index in budgets.held_inputs(node) if not inputs[index].correlated]
        for index, stored in zip(counted, self.held(node, [inputs[index] for index in counted]), strict=True):
            inputs[index] = stored.read()
        context.operator = op_of(node)
        result = context.measuring(lambda *blocks: self._operator(step, list(blocks)), inputs)
        if isinstance(node, Top) and budgets.max_materialized_rows is not None and not result.correlated:
            return self.held(node, [result])[0].read()
        return result

    def _operator(self, step: Step, inputs: list[Block]) -> Block:
        context, node, demand = self._context, step.node, self.plan.demands[step]
        if self._is_correlated(step):
            inputs = [each if each.correlated else self._for_each_outer_row(each) for each in inputs]
            if not is_repeatable(node) and all(is_repeatable(each.node) for each in step.inputs[: len(inputs)]):
                inputs[0] = joins.apart_for_each_outer_row(context, inputs[0])
        if isinstance(node, Lateral):
            return joins.lateral(context, node, inputs[0], lambda: self.block(step.inputs[1]))
        if isinstance(node, Rolling | Limit) and step.endless:
            start = RollingHistory(node) if isinstance(node, Rolling) else Skipping(node.offset)
            return self._histories.setdefault(step, start).advance(context, inputs[0], step.heading)
        return lower_operator(context, node, inputs, step.heading, demand.needed, demand.ordered)

    def _for_each_outer_row(self, block: Block) -> Block:
        """DuckDB runs a LATERAL as a join, which keeps no order."""
        return plain(self._context, with_keys(self._context, block)).but(natural=False, correlated=True)

    def parts(self, root: Step) -> Iterator[Block]:
        """An endless step, a stretch of its generator at a time. Each is good until the next is asked for."""
        for part in self._stretches(root):
            with part as (block, _):
                yield block

    def _stretches(self, root: Step) -> Iterator[AbstractContextManager[tuple[Block, Scope]]]:
        """What is finite is stored once. What is stored for one stretch goes with it, so memory stays level."""
        source = endless_source(root)
        for step in postorder(root, lambda each: each.inputs if each.endless and each is not source else ()):
            if step.endless and isinstance(step.node, Lateral):
                self.keep_unchanging(step)
            elif not step.endless and not self._is_correlated(step) and step not in self._ready:
                self._keep(step, self.block(step), "Spool")
        histories: dict[Step, RollingHistory | Skipping] = {}
        generated, stretches = self._driver(source)

        @contextmanager
        def part(number: int, stretch: tuple[int, int]) -> Iterator[tuple[Block, Scope]]:
            with self.scope() as scope:
                around = self._context.batch
                self._histories, self._context.batch = histories, number
                self._ready[source] = generated(stretch)
                block = self.block(root)
                self._context.batch = around
                for earlier in filter(None, (each.earlier for each in histories.values())):
                    scope.keep(earlier)
                yield block, scope

        for number, stretch in enumerate(stretches):
            yield part(number, stretch)

    def _driver(self, source: Step) -> tuple[Callable[[tuple[int, int]], Block], Iterator[tuple[int, int]]]:
        """What gives the rows of a stretch, and the stretches. A ROLL with nothing to draw has only an empty one."""
        if not isinstance(source.node, Roll):
            return partial(self._generated, source), generators.stretches()
        from relix.operators.roll import Die  # it loads NumPy

        die = Die(LocalHost(self, self._context, source), source)
        stretches = generators.stretches(0) if die.is_blank else generators.stretches()
        return lambda stretch: die.rolled(stretch[1] - stretch[0] + 1), stretches

    def _generated(self, source: Step, stretch: tuple[int, int]) -> Block:
        assert isinstance(source.table, GeneratorTable)
        context, types, ordered = self._context, (generators.ENDLESS_NUMBER,), self.plan.demands[source].ordered
        if source.table.generator == "Naturals":
            numbers = generators.series(*stretch, type_=types[0])
            return tables.local_table(context, numbers, source.heading, [0], ordered=ordered, stored=True)
        layout = Layout(source.heading, types, (), (0,), types, ordered)
        return context.store_arrays(layout, generators.primes_between(*stretch).columns).read()

    def _first_rows(self, source: Step, limit: Limit) -> Block:
        context, wanted = self._context, limit.offset + limit.count
        found: list[StoredRows] = []
        for part in self._stretches(source):
            with part as (block, scope):
                stored = context.store(rows.limit(context, block, wanted, 0))
                wanted -= stored.rows
                if stored.rows:
                    found.append(scope.keep(stored))
            if not wanted:
                break
        if not found:
            return tables.empty(source.heading)
        return rows.limit(context, concatenated(context, [each.read() for each in found]), limit.count, limit.offset)
