"""Lowers the steps that run here. Neighbours become one statement; a stage ends only where rows must be stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from relix.algebra.analytics import Rolling
from relix.algebra.node import postorder
from relix.algebra.relations import Lateral, Limit, SetOperation
from relix.algebra.symbols import GeneratorTable
from relix.analysis.labels import op_of
from relix.analysis.properties import is_repeatable
from relix.execution import generators
from relix.execution.inputs import Inputs
from relix.execution.local_context import LocalContext
from relix.execution.parts import RollingHistory, concatenated
from relix.lowering.block import Block, plain, with_keys
from relix.lowering.context import NeedsStage
from relix.lowering.relations import joins, rows, tables
from relix.lowering.relations.operators import lower_operator
from relix.planning.endless import endless_source
from relix.planning.steps import Step, local_inputs


class Stages:
    def __init__(self, context: LocalContext, inputs: Inputs, root: Step) -> None:
        self._context = context
        self._inputs = inputs
        steps = list(postorder(root, local_inputs))
        self._readers = dict.fromkeys(steps, 0)
        for each in (each for step in steps for each in local_inputs(step)):
            self._readers[each] += 1
        self._may_stream = self._streamable(root, steps)
        # What has been stored or given, and how to read it.
        self._ready: dict[Step, Callable[[], Block]] = {}
        self._histories: dict[Step, RollingHistory] = {}

    def _streamable(self, root: Step, steps: list[Step]) -> set[Step]:
        """The steps that no join stands above: DuckDB orders joins by size, and knows no stream's."""
        found = {root}
        for step in reversed(steps):
            if step in found and (len(step.inputs) == 1 or isinstance(step.node, SetOperation)):
                found.update(each for each in local_inputs(step) if self._readers[each] == 1)
        scans = [step.pushed for step in steps if step.pushed]
        return {step for step in found if not step.pushed or scans.count(step.pushed) == 1}

    def block(self, root: Step) -> Block:
        blocks: dict[Step, Block] = {}

        def read(step: Step) -> Block:
            return self._ready[step]() if step in self._ready else blocks[step]

        for step in postorder(root, self._lowered_first):
            if step not in self._ready:
                blocks[step] = self._lower(step, [read(each) for each in self._lowered_first(step)])
                if self._readers[step] > 1:
                    self._keep(step, blocks[step], "Spool")
        return read(root)

    def _lowered_first(self, step: Step) -> list[Step]:
        if step in self._ready or (isinstance(step.node, Limit) and step.inputs[0].endless):
            return []
        # A LATERAL's body waits for its arguments.
        return step.inputs[:1] if isinstance(step.node, Lateral) else local_inputs(step)

    def _keep(self, step: Step, block: Block, operator: str) -> None:
        self._context.operator = operator
        self._ready[step] = self._context.store(block)[0]

    def _lower(self, step: Step, inputs: list[Block]) -> Block:
        context, node = self._context, step.node
        if step.pushed or step.table:
            return self._inputs.block(context, step, step in self._may_stream)
        if step.is_empty:
            return tables.empty(step.heading)
        if isinstance(node, Limit) and step.inputs[0].endless:
            return self._first_rows(step.inputs[0], node)
        context.operator = op_of(node)
        try:
            return self._operator(step, inputs)
        except NeedsStage:
            inputs = [each if each.correlated else context.settled(each) for each in inputs]
        context.staged = True
        try:
            return self._operator(step, inputs)
        finally:
            context.staged = False

    def _operator(self, step: Step, inputs: list[Block]) -> Block:
        context, node = self._context, step.node
        if step.correlated:
            inputs = [each if each.correlated else self._for_each_outer_row(each) for each in inputs]
            if not is_repeatable(node) and all(is_repeatable(each.node) for each in step.inputs[: len(inputs)]):
                inputs[0] = joins.apart_for_each_outer_row(context, inputs[0])
        if isinstance(node, Lateral):
            return joins.lateral(context, node, inputs[0], lambda: self._body(step.inputs[1]))
        if isinstance(node, Rolling) and step.endless:
            history = self._histories.setdefault(step, RollingHistory(node))
            return history.advance(context, inputs[0], step.heading)
        return lower_operator(context, node, inputs, step.heading, step.needed, step.ordered)

    def _body(self, step: Step) -> Block:
        staged, self._context.staged = self._context.staged, False
        block = self.block(step)
        self._context.staged = staged
        return block

    def _for_each_outer_row(self, block: Block) -> Block:
        """DuckDB runs a LATERAL as a join, which keeps no order."""
        return plain(self._context, with_keys(self._context, block)).but(natural=False, correlated=True)

    def parts(self, root: Step) -> Iterator[Block]:
        """An endless step, a stretch of its generator at a time. Its finite inputs are stored once."""
        source = endless_source(root)
        assert isinstance(source.table, GeneratorTable)
        for step in postorder(root, lambda each: each.inputs if each.endless else ()):
            if not step.endless and not step.correlated and step not in self._ready:
                self._keep(step, self.block(step), "Spool")
        for self._context.batch, stretch in enumerate(generators.stretches()):
            number = generators.ENDLESS_NUMBER
            if source.table.generator == "Primes":
                numbers = self._inputs.stored([generators.primes_between(*stretch)], [number])
            else:
                numbers = generators.series(*stretch, type_=number)
            block = tables.local_table(self._context, numbers, source.heading, [0], ordered=source.ordered, stored=True)
            self._ready[source] = lambda block=block: block  # type: ignore[misc]
            yield self.block(root)

    def _first_rows(self, source: Step, limit: Limit) -> Block:
        context, wanted = self._context, limit.offset + limit.count
        found: list[Block] = []
        for part in self.parts(source):
            context.operator = "Limit"
            read, count = context.store(rows.limit(context, part, wanted, 0))
            wanted -= count
            if count or not wanted:
                found.append(read())
            if not wanted:
                break
        return rows.limit(context, concatenated(context, found), limit.count, limit.offset)
