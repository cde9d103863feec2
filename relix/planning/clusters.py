"""Keeps work in a cluster: other sources' rows are sent to meet its tables, and loops run their rounds there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import datetime

from relix.algebra.analytics import Top
from relix.algebra.in_engine import Annotated, Closure, Fix, InEngine, Iterate, Recur
from relix.algebra.node import postorder
from relix.algebra.relations import Aggregate, Distinct, Lateral, Limit, Project, Select, Sort
from relix.analysis.properties import is_repeatable
from relix.lowering.block import Block, statement
from relix.lowering.representation import natural_type
from relix.planning.executable import ExecutablePlan, Holding, Holdings
from relix.planning.holdings import changing_steps, fixed_steps, held_rows, one_round
from relix.planning.placement import Placement, Target
from relix.planning.steps import Held, Step, inputs_of, only_renames
from relix.planning.techniques.choices import Choices, Rearranged, is_plain
from relix_dialects.dialect import Declined
from relix_dialects.portable import type_of
from relix_dialects.stored import StoredColumn
from relix_dialects.types import Plain, ValueType
from relix_federation.backends import CLUSTER_KIND

# So many rows are cheap to move either way.
_FEW_ROWS = 100_000


class ClusterPlacement(Placement):
    def __init__(self, logical: Rearranged, choices: Choices, now: datetime, careful: bool, holdings: Holdings) -> None:
        super().__init__(logical, choices, now, careful)
        self._numbers = holdings.numbers
        self._by_rows = dict(holdings.by_rows)
        self._by_step: dict[Step, Holding] = {}
        self._draws: Counter[Hashable] = Counter()

    def place(self) -> tuple[ExecutablePlan, set[Hashable]]:
        plan, useless = super().place()
        return replace(plan, temporary_tables=Holdings(self._numbers, self._by_rows, self._by_step)), useless

    def _visit(self, step: Step) -> Step:
        if isinstance(step.node, Fix | Iterate | Closure) and is_plain(step):
            target = self._cluster_of(fixed_steps(step))
            if target:
                return self._keep_rounds(step, target)
        target = self._cluster_of(step.inputs)
        if target and self._should_meet(step, target):
            return self._meet(step, target)
        step = super()._visit(step)
        if target and isinstance(step.node, InEngine) and not isinstance(step.node, Annotated) and not step.traced:
            self._reasons[step] += f", so its reduced input is fetched from {target.connection.name}"
        return step

    def _cluster_of(self, steps: Sequence[Step]) -> Target | None:
        homes = (self._accepted[each].target for each in steps if each in self._accepted)
        return next((home for home in homes if home.connection.kind == CLUSTER_KIND), None)

    def _is_on(self, step: Step, target: Target) -> bool:
        return step in self._accepted and self._accepted[step].target is target

    def _should_meet(self, step: Step, target: Target) -> bool:
        """Rows only leave the cluster to meet others if they are sure to be few, and the others are not known to be."""
        others = [each for each in step.inputs if not self._is_on(each, target)]
        if not others or not is_plain(step) or not all(map(_can_be_sent, others)) or step in self._taken_apart:
            return False
        if isinstance(step.node, InEngine | Lateral):
            return False
        if not all(_is_few(each) for each in step.inputs if each not in others):
            return True
        sizes = self._choices.sizes.total(others)
        return sizes is not None and sizes <= _FEW_ROWS

    def _meet(self, step: Step, target: Target) -> Step:
        try:
            met = self._rebuild(step, [self._brought(each, target) for each in step.inputs])
            if (reason := self._try(met, target)) is None:
                return met
        except Declined as declined:
            reason = str(declined)
        self._reasons[step] = reason
        return step

    def _brought(self, step: Step, target: Target) -> Step:
        if self._is_on(step, target):
            return step
        reader = Step(Held(step.node), (step,), step.heading)
        self._demands[reader] = self._demands[step]._replace(readers=1)
        self._read_from(reader, self._holding(step, target, is_sent=True), target)
        return reader

    def _holding(self, step: Step, target: Target, is_sent: bool) -> Holding:
        if step not in self._by_step:
            parts = tuple((each.node, each.start, each.goal) for each in postorder(step, inputs_of))
            demand = self._demands[step]
            rows: Hashable = target.connection, parts, frozenset(demand.needed), demand.ordered, is_sent
            if not is_repeatable(step.node):
                self._draws[rows] += 1
                rows = rows, self._draws[rows]
            if rows not in self._by_rows:
                name = f"relix_{'sent' if is_sent else 'rounds'}_{next(self._numbers)}"
                self._by_rows[rows] = Holding(target.connection, target.dialect, name, is_sent)
            self._by_step[step] = self._by_rows[rows]
        return self._by_step[step]

    def _read_from(self, reader: Step, holding: Holding, target: Target) -> None:
        """Until the table is made, its columns are taken to have their natural types."""
        natural = [StoredColumn(each.name, natural_type(each.type)) for each in reader.heading.columns]
        types = holding.types or [
            target.dialect.reads_as(each, None, each.name) if position in self._demands[reader].needed else Plain.NULL
            for position, each in enumerate(natural)
        ]
        self._accept(reader, target, held_rows(target.context, holding.name, reader.heading, types, holding.ordered))

    def _keep_rounds(self, step: Step, target: Target) -> Step:
        """Gives the reader of the loop's result, with the loop below it; or the loop, if it runs here."""
        loop = step
        try:
            if not all(map(_can_be_sent, fixed := fixed_steps(step))):
                raise Declined("one of its inputs cannot be sent")
            moved = {each: self._brought(each, target) for each in fixed}
            for each in (*changing_steps(step), step):
                moved[each] = self._rebuild(each, [moved[part] for part in each.inputs], each.node)
            loop = moved[step]
            self._try_round(loop, target)
            holding = self._holding(loop, target, is_sent=False)
            if holding.refusal:
                raise Declined(holding.refusal)
            reader = self._rebuild(step, [loop], Held(step.node))
            self._read_from(reader, holding, target)
        except Declined as reason:
            self._by_step.pop(loop, None)
            self._reasons[step] = f"its rounds run here, on inputs fetched from {target.connection.name}: {reason}"
            return step
        return reader

    def _try_round(self, loop: Step, target: Target) -> None:
        """Spells a round over rows of the base's types. Those may grow, and a later round still be declined."""

        def types(step: Step) -> list[ValueType]:
            values, needed = self._accepted[step].block.values, self._demands[step].needed
            return [self._crossing(type_of(v)) if i in needed else Plain.NULL for i, v in enumerate(values)]

        def read(step: Step) -> Block:
            if self._demands[step].ordered and _has_order(step):
                raise Declined("its step depends on the order of an input")
            source = loop.inputs[0] if isinstance(step.node, Recur) else step
            return held_rows(target.context, "state", step.heading, types(source), ordered=False)

        base = read(loop.inputs[0])
        block = base if isinstance(loop.node, Closure) else one_round(target.context, loop, self._demands, read)
        target.dialect.spell(statement(target.context, block), target.memo)


def _can_be_sent(step: Step) -> bool:
    return not (step.heading.open or step.correlated or step.endless or step.traced or step.loops)


def _has_order(step: Step) -> bool:
    return (step.inputs[0] if isinstance(step.node, Held) else step).has_order


def _is_few(step: Step) -> bool:
    while only_renames(step.node) or isinstance(step.node, Select | Project | Sort | Distinct):
        if not step.inputs:
            return False
        step = step.inputs[0]
    match step.node:
        case Limit(count=count) | Top(per=(), with_ties=False, count=count):
            return count <= _FEW_ROWS
    return isinstance(step.node, Aggregate) and not step.node.keys
