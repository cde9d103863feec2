"""Finds the largest subtrees that one connection accepts. Trying to spell an operator tests whether it can go."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from relix.algebra.heading import Column, Heading
from relix.algebra.in_engine import Annotated, InEngine
from relix.algebra.node import postorder
from relix.algebra.relations import Aggregate, Item, Lateral, Limit, Name, Project, Rel, Rename, Select, TableCall
from relix.algebra.scalars import Ref, Scalar, conjunction, conjuncts
from relix.algebra.symbols import Connection, ConnectionTable
from relix.algebra.types import ANY, NUMBER
from relix.analysis.properties import can_fail, is_repeatable
from relix.errors import QueryExecutionError
from relix.lowering.block import Block, Key, share, statement
from relix.lowering.context import Context, DuckDbSourceContext
from relix.lowering.relations import rows, tables
from relix.lowering.relations.operators import lower_operator
from relix.lowering.scalars.keys import among
from relix.lowering.scalars.supersets import over_document, perhaps
from relix.lowering.scalars.widths import ENOUGH_WHOLE_DIGITS
from relix.planning.columns import Demand, positions_read
from relix.planning.executable import ExecutablePlan, Keys, Pushdown, PushedScan, TableScan, temporary_table_inputs
from relix.planning.fields import fields_named, fields_needed
from relix.planning.knowledge import RemoteTable
from relix.planning.products import factors_of
from relix.planning.steps import Step, inputs_of
from relix.planning.techniques.choices import Choices, Rearranged
from relix.planning.techniques.split_joins import down_to_multiplying_join
from relix.syntax.render_in_engine import keyword_of
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined, Dialect, Memo
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, exact

_DOCUMENTS = Heading((Column("document", ANY),))
_BARRIER = "WHY barrier"


@dataclass
class Target:
    connection: Connection
    dialect: Dialect
    context: Context
    memo: Memo = field(default_factory=dict)


@dataclass
class _Accepted:
    target: Target
    block: Block
    reader: Callable[[], Block] | None = None


class Placement:
    """With `careful`, no number crosses in a type that it might not fit."""

    def __init__(self, logical: Rearranged, choices: Choices, now: datetime, careful: bool) -> None:
        self._logical = logical
        self._choices = choices
        self._knowledge = choices.knowledge
        self._now = now
        self._careful = careful
        self._targets: dict[Connection, Target] = {}
        self._accepted: dict[Step, _Accepted] = {}
        self._demands = dict(logical.demands)  # with those of the steps that are made here
        self._table_scans: dict[Step, TableScan] = {}
        self._reasons: dict[Step, str] = {}
        self._taken_apart = {joint for step in self._demands if (found := factors_of(step)) for joint in found.joints}

    def place(self) -> tuple[ExecutablePlan, set[Hashable]]:
        """Gives the placed plan, and the keys of the decisions that were of no use."""
        placed: dict[Step, Step] = {}
        for step in postorder(self._logical.root, inputs_of):
            placed[step] = self._visit(self._rebuild(step, [placed[each] for each in step.inputs]))
        root = placed[self._logical.root]
        if any(step.heading.open for step in placed):
            self._leave_out_fields(root)
        scans: dict[Step, PushedScan] = {}
        pending, seen = [root], {root}
        while pending:
            step = pending.pop()
            if step in self._accepted:
                self._keep_multiplying_join_here(step)
            below: Sequence[Step] = step.inputs
            if step in self._accepted:
                # Any of the steps that have the same rows may be the one that fills their table.
                scans[step], below = self._scan(step), temporary_table_inputs(step)
            pending += [each for each in dict.fromkeys(below) if each not in seen]
            seen.update(below)
        connections = {step: each.target.connection for step, each in self._accepted.items()}
        decisions = self._logical.decisions
        notes = {placed[each.step]: each.note for each in decisions if each.step in placed}
        pushdown = Pushdown(connections, scans, self._table_scans, self._reasons, notes, self._scan_with_keys)
        useless: set[Hashable] = {
            each.key for each in decisions if each.key and placed.get(each.step) not in connections
        }
        return ExecutablePlan(root, self._demands, pushdown), useless

    def _rebuild(self, step: Step, inputs: Sequence[Step], node: Rel | None = None) -> Step:
        """Builds a step that takes the place of `step`, and of which the same is asked."""
        new = replace(step, node=node, inputs=tuple(inputs)) if node else step.with_inputs(inputs)
        self._demands[new] = self._demands[step]
        if step in self._taken_apart:
            self._taken_apart.add(new)
        return new

    def _visit(self, step: Step) -> Step:
        """Places a step whose inputs are placed. Gives it, or what replaces it."""
        reason = None
        if isinstance(step.table, ConnectionTable):
            self._start(step, step.table)
            reason = _BARRIER if step.traced else None
        elif any(each in self._accepted for each in step.inputs):
            step, reason = self._offer(step)
        elif isinstance(step.node, Limit):
            self._stop_reading_early(step.inputs[0], step.node.offset + step.node.count)
        if reason:
            self._reasons[step] = reason
        return step

    def _leave_out_fields(self, root: Step) -> None:
        for step, names in fields_needed(root).items():
            accepted = self._accepted.get(step)
            if names is not None and accepted and "only_fields" in accepted.target.dialect.spellings:
                fewer = sql.call("only_fields", Plain.ANY, accepted.block.values[0], *map(sql.literal, sorted(names)))
                with suppress(Declined):
                    self._accept(step, accepted.target, accepted.block.but(values=(fewer,)))

    def _keep_multiplying_join_here(self, step: Step) -> None:
        path = down_to_multiplying_join(step, self._demands, self._choices)
        for each in path:
            del self._accepted[each]
        if path:
            self._reasons[path[-1]] = "the join multiplies rows, so its two sides are less to fetch"

    def _start(self, step: Step, table: ConnectionTable) -> None:
        remote, demand = self._knowledge.remote(table), self._demands[step]
        for position in sorted(remote.gone.keys() & demand.needed):
            raise QueryExecutionError(remote.gone[position])
        if remote.dialect is None:
            types = tuple(remote.columns[position][1] for position in self._positions(step)) or (Plain.NULL,)
            positions = None if step.heading.open else tuple(self._positions(step))
            self._table_scans[step] = TableScan(table.connection, "", "", positions, types, (table,))
            return
        dialect = remote.dialect.careful() if self._careful else remote.dialect
        context = DuckDbSourceContext(self._now, self._careful) if dialect.is_duckdb else Context(self._now)
        target = self._targets.setdefault(table.connection, Target(table.connection, dialect, context))
        heading = _DOCUMENTS if step.heading.open else step.heading
        if demand.ordered and remote.in_order:
            block = _in_order(target.context, remote, heading)
        else:
            block = tables.source_table(target.context, remote.path, remote.columns, heading, remote.own_query)
        if not step.heading.open:
            block = block.but(values=tuple(v if i in demand.needed else sql.null() for i, v in enumerate(block.values)))
        try:
            self._accept(step, target, block)
        except Declined as reason:
            raise QueryExecutionError(f"{table.name} cannot be read: {reason}") from None

    def _offer(self, step: Step) -> tuple[Step, str | None]:
        """Gives the step, or what is left of it once a part is pushed; and the reason, if that runs here."""
        homes = [self._accepted[each].target if each in self._accepted else None for each in step.inputs]
        target = next(home for home in homes if home)
        if step.traced or isinstance(step.node, Annotated):
            return step, _BARRIER
        if isinstance(step.node, InEngine):
            return step, f"{keyword_of(step.node)} runs in the engine"
        if step in self._taken_apart:
            return step, "COVER reads the factors of a product one by one"
        if other := next((home for home in homes if home and home is not target), None):
            return (
                step,
                f"its inputs are on different connections, {target.connection.name} and {other.connection.name}",
            )
        if step.correlated or isinstance(step.node, Lateral):
            return step, "LATERAL runs here"
        if None in homes:
            return step, f"one input is not on the connection {target.connection.name}"
        if (reason := self._try(step, target)) is not None:
            if isinstance(step.node, Select) and not step.heading.open:
                step = self._split_selection(step, step.node, target)
            elif isinstance(step.node, Project) and not step.inputs[0].heading.open:
                step = self._split_projection(step, step.node, target)
            if isinstance(step.node, Select) and "perhaps" in target.dialect.spellings:
                step = self._send_superset(step, step.node, target)
        return step, reason

    def _try(self, step: Step, target: Target) -> str | None:
        """Accepts a step whose inputs are all accepted, or gives the reason why not."""
        demand = self._demands[step]
        try:
            inputs = [self._read(each) for each in step.inputs]
            if any(each.heading.open for each in step.inputs):
                block = _over_documents(target.context, step, demand, inputs[0])
            else:
                block = lower_operator(target.context, step.node, inputs, step.heading, demand.needed, demand.ordered)
            self._accept(step, target, block)
        except Declined as reason:
            return str(reason)
        return None

    def _read(self, step: Step) -> Block:
        accepted = self._accepted[step]
        if self._demands[step].readers == 1:
            return accepted.block
        accepted.reader = accepted.reader or share(accepted.target.context, accepted.block)
        return accepted.reader()

    def _accept(self, step: Step, target: Target, block: Block) -> None:
        # A new name changes nothing to spell, unless its input is shared and so has become a CTE.
        if not isinstance(step.node, Name | TableCall | Rename) or [
            self._demands[each].readers for each in step.inputs
        ] != [1]:
            target.dialect.spell(statement(target.context, block, self._positions(step)), target.memo)
        self._accepted[step] = _Accepted(target, block)

    def _under(self, step: Step, node: Rel, heading: Heading, needed: Set[int]) -> Step:
        """A new step, to go between `step` and its input."""
        lower = Step(node, step.inputs, heading)
        self._demands[lower] = Demand(needed, self._demands[step.inputs[0]].ordered)
        return lower

    def _split_selection(self, step: Step, node: Select, target: Target) -> Step:
        terms = conjuncts(node.where)
        needed = self._demands[step.inputs[0]].needed
        sent: list[Scalar] = []
        kept: list[Scalar] = []
        lower = None
        for term in terms if len(terms) > 1 else ():
            # A test that can fail may not overtake one that stays here.
            may_go = not kept or (is_repeatable(term) and not can_fail(term, step.heading))
            candidate = self._under(step, Select(node.input, conjunction([*sent, term])), step.heading, needed)
            if may_go and self._try(candidate, target) is None:
                sent.append(term)
                lower = candidate
            else:
                kept.append(term)
        if not lower:
            return step
        needed = self._demands[step].needed | set(positions_read(kept, step.heading))
        self._demands[lower] = self._demands[lower]._replace(needed=needed)
        return self._rebuild(step, [lower], Select(lower.node, conjunction(kept)))

    def _send_superset(self, step: Step, node: Select, target: Target) -> Step:
        """Has the source drop rows that cannot pass a σ that stays here."""
        context, source = target.context, step.inputs[0]

        def filtered(terms: Sequence[Scalar]) -> Block:
            def tests(block: Block) -> list[Expr]:
                if source.heading.open:
                    return [over_document(context, term, source.heading, block.values[0]) for term in terms]
                return [perhaps(block.lower(context, term)) for term in terms]

            return rows.filtered(context, self._read(source), tests)

        needed = self._demands[step].needed | set(positions_read([node.where], step.heading))
        sent: list[Scalar] = []
        result = step
        for term in conjuncts(node.where):
            with suppress(Declined):
                lower = self._under(step, Select(node.input, conjunction([*sent, term])), step.heading, needed)
                self._accept(lower, target, filtered([*sent, term]))
                sent.append(term)
                result = self._rebuild(step, [lower])
        return result

    def _split_projection(self, step: Step, node: Project, target: Target) -> Step:
        source, demand = step.inputs[0].heading, self._demands[step]
        items, columns = [Item(Ref((name,))) for name in source.names], list(source.columns)
        above = list(node.items)
        sent: set[int] = set()
        for position in sorted(demand.needed):
            value, result = node.items[position].value, step.heading.columns[position]
            if isinstance(value, Ref) or next(positions_read([value], source), None) is None:
                continue
            alone = self._under(step, Project(node.input, (Item(value),)), Heading((result,)), {0})
            if self._try(alone, target) is None:
                name = result.name
                while Heading(tuple(columns)).position(name) is not None:
                    name += "_"
                sent.add(len(items))
                items.append(Item(value, name))
                columns.append(Column(name, result.type))
                above[position] = Item(Ref((name,)), result.name)
        heading = Heading(tuple(columns))
        needed = set(positions_read([above[position] for position in demand.needed], heading))
        lower = self._under(step, Project(node.input, tuple(items)), heading, needed)
        if sent and self._try(lower, target) is None:
            return self._rebuild(step, [lower], Project(lower.node, tuple(above)))
        return step

    def _scan_with_keys(self, step: Step, keys: Keys) -> PushedScan | None:
        """The scan of only those rows that have one of the keys in each of these columns, if the source can do that."""
        accepted = self._accepted[step]
        packs, loosely = (each in accepted.target.dialect.spellings for each in ("integers", "perhaps"))

        def tests(block: Block) -> list[Expr]:
            found = (among(block.values[position], values, packs) for position, values in keys.items())
            return [perhaps(test) if loosely else test for test in found if test is not None]

        with suppress(Declined):
            if tests(accepted.block):
                return self._scan(step, rows.filtered(accepted.target.context, accepted.block, tests))
        return None

    def _scan(self, step: Step, block: Block | None = None) -> PushedScan:
        accepted = self._accepted[step]
        target, block, positions = accepted.target, block or accepted.block, self._positions(step)
        native = target.dialect.text(statement(target.context, block, positions), target.memo)
        below = (each.table for each in postorder(step, inputs_of))
        read = [each for each in below if isinstance(each, ConnectionTable) and each.connection == target.connection]
        return PushedScan(
            target.connection,
            native,
            self._knowledge.hide(native, read),
            None if step.heading.open else tuple(positions),
            tuple(self._crossing(type_of(block.values[position])) for position in positions) or (exact(1),),
            tuple(dict.fromkeys(read)),
            tuple(block.heading.columns[position] for position in positions) or (Column("row", NUMBER),),
        )

    def _positions(self, step: Step) -> list[int]:
        return [0] if step.heading.open else sorted(self._demands[step].needed)

    def _stop_reading_early(self, step: Step, rows: int) -> None:
        """Tells a table that is read whole how many rows the λ above needs. Documents' fields depend on them all."""
        while self._demands[step].readers == 1:
            if step in self._table_scans and not step.heading.open:
                self._table_scans[step] = replace(self._table_scans[step], most_rows=rows)
            if not step.inputs or not isinstance(step.node, Project | Name | TableCall | Rename):
                return
            step = step.inputs[0]

    def _crossing(self, type_: ValueType) -> ValueType:
        if not isinstance(type_, Exact) or type_.precision <= MAX_DIGITS:
            return type_
        room = MAX_DIGITS - type_.scale
        return Plain.NUMBER if self._careful or room < ENOUGH_WHOLE_DIGITS else Exact(room, type_.scale)


def _in_order(context: Context, remote: RemoteTable, heading: Heading) -> Block:
    assert remote.in_order is not None
    (query, keys), width = remote.in_order, len(remote.columns)
    block = tables.source_table(context, (), (*remote.columns, *((key, key.type) for key in keys)), heading, query)
    return block.but(values=block.values[:width], order=tuple(map(Key, block.values[width:])))


def _over_documents(context: Context, step: Step, demand: Demand, block: Block) -> Block:
    node = step.node
    if isinstance(node, Project | Aggregate) and not step.heading.open and not fields_named(step):
        bare = block.but(heading=Heading(), values=())
        return lower_operator(context, node, [bare], step.heading, demand.needed, demand.ordered)
    if isinstance(node, Limit):
        return rows.limit(context, block, node.count, node.offset)
    if isinstance(node, Name | TableCall) or (isinstance(node, Rename) and not node.pairs):
        return block
    raise Declined("the fields of a schema-on-read collection are only typed here; declare a schema to push this")
