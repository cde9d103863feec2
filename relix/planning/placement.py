"""Finds the largest subtrees that one connection accepts. Trying to spell an operator tests whether it can go."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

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
from relix.planning.columns import positions_read
from relix.planning.fields import fields_named, fields_needed
from relix.planning.knowledge import RemoteTable
from relix.planning.products import factors_of
from relix.planning.steps import PushedScan, Step, TableScan, inputs_of, same_query_inputs
from relix.planning.techniques.choices import Choices
from relix.planning.techniques.split_joins import down_to_multiplying_join
from relix.syntax.render_in_engine import keyword_of
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined, Dialect, Memo
from relix_dialects.portable import Constant, Expr, type_of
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

    def __init__(self, choices: Choices, now: datetime, careful: bool) -> None:
        self._choices = choices
        self._knowledge = choices.knowledge
        self._now = now
        self._careful = careful
        self._targets: dict[Connection, Target] = {}
        self._accepted: dict[Step, _Accepted] = {}
        self._taken_apart: set[Step] = set()

    def place(self, root: Step) -> None:
        steps = list(postorder(root, inputs_of))
        self._taken_apart = {joint for step in steps if (product := factors_of(step)) for joint in product.joints}
        for step in steps:
            self._visit(step)
        self._leave_out_fields(root)
        pending, seen = [root], {root}
        while pending:
            step = pending.pop()
            if step in self._accepted:
                self._keep_multiplying_join_here(step)
            below = step.inputs
            if step in self._accepted:
                step.pushed, step.with_keys = self._scan(step), partial(self._scan_with_keys, step)
                readers = [each for each in postorder(step, same_query_inputs) if each.holding]
                step.holds = list({each.holding: each for each in readers}.values())
                # Any of the steps that have the same rows may be the one that fills their table.
                below = [each.inputs[0] for each in readers]
            pending += [each for each in dict.fromkeys(below) if each not in seen]
            seen.update(below)

    def _visit(self, step: Step) -> None:
        if isinstance(step.table, ConnectionTable):
            self._start(step, step.table)
            step.reason = _BARRIER if step.traced else None
        elif any(each in self._accepted for each in step.inputs):
            self._offer(step)
        elif isinstance(step.node, Limit):
            _stop_reading_early(step.inputs[0], step.node.offset + step.node.count)

    def _leave_out_fields(self, root: Step) -> None:
        for step, names in fields_needed(root).items():
            accepted = self._accepted.get(step)
            if names is not None and accepted and "only_fields" in accepted.target.dialect.spellings:
                fewer = sql.call("only_fields", Plain.ANY, accepted.block.values[0], *map(sql.literal, sorted(names)))
                with suppress(Declined):
                    self._accept(step, accepted.target, accepted.block.but(values=(fewer,)))

    def _keep_multiplying_join_here(self, step: Step) -> None:
        path = down_to_multiplying_join(step, self._choices)
        for each in path:
            del self._accepted[each]
            each.connection = each.note = None
        if path:
            path[-1].reason = "the join multiplies rows, so its two sides are less to fetch"

    def _start(self, step: Step, table: ConnectionTable) -> None:
        remote = self._knowledge.remote(table)
        for position in sorted(remote.gone.keys() & step.needed):
            raise QueryExecutionError(remote.gone[position])
        if remote.dialect is None:
            types = tuple(remote.columns[position][1] for position in _positions(step)) or (Plain.NULL,)
            positions = None if step.heading.open else tuple(_positions(step))
            step.whole = TableScan(table.connection, "", "", positions, types, (table,))
            return
        dialect = remote.dialect.careful() if self._careful else remote.dialect
        context = DuckDbSourceContext(self._now, self._careful) if dialect.is_duckdb else Context(self._now)
        target = self._targets.setdefault(table.connection, Target(table.connection, dialect, context))
        heading = _DOCUMENTS if step.heading.open else step.heading
        if step.ordered and remote.in_order:
            block = _in_order(target.context, remote, heading)
        else:
            block = tables.source_table(target.context, remote.path, remote.columns, heading, remote.own_query)
        if not step.heading.open:
            block = block.but(values=tuple(v if i in step.needed else sql.null() for i, v in enumerate(block.values)))
        try:
            self._accept(step, target, block)
        except Declined as reason:
            raise QueryExecutionError(f"{table.name} cannot be read: {reason}") from None

    def _offer(self, step: Step) -> None:
        homes = [self._accepted[each].target if each in self._accepted else None for each in step.inputs]
        target = next(home for home in homes if home)
        if step.traced or isinstance(step.node, Annotated):
            step.reason = _BARRIER
        elif isinstance(step.node, InEngine):
            step.reason = f"{keyword_of(step.node)} runs in the engine"
        elif step in self._taken_apart:
            step.reason = "COVER reads the factors of a product one by one"
        elif other := next((home for home in homes if home and home is not target), None):
            step.reason = (
                f"its inputs are on different connections, {target.connection.name} and {other.connection.name}"
            )
        elif step.correlated or isinstance(step.node, Lateral):
            step.reason = "LATERAL runs here"
        elif None in homes:
            step.reason = f"one input is not on the connection {target.connection.name}"
        elif (reason := self._try(step, target)) is not None:
            step.reason = reason
            if isinstance(step.node, Select) and not step.heading.open:
                self._split_selection(step, step.node, target)
            elif isinstance(step.node, Project) and not step.inputs[0].heading.open:
                self._split_projection(step, step.node, target)
            if isinstance(step.node, Select) and "perhaps" in target.dialect.spellings:
                self._send_superset(step, step.node, target)

    def _try(self, step: Step, target: Target) -> str | None:
        """Accepts a step whose inputs are all accepted, or gives the reason why not."""
        try:
            inputs = [self._read(each) for each in step.inputs]
            if any(each.heading.open for each in step.inputs):
                block = _over_documents(target.context, step, inputs[0])
            else:
                block = lower_operator(target.context, step.node, inputs, step.heading, step.needed, step.ordered)
            self._accept(step, target, block)
        except Declined as reason:
            return str(reason)
        return None

    def _read(self, step: Step) -> Block:
        accepted = self._accepted[step]
        if step.readers == 1:
            return accepted.block
        accepted.reader = accepted.reader or share(accepted.target.context, accepted.block)
        return accepted.reader()

    def _accept(self, step: Step, target: Target, block: Block) -> None:
        # A new name changes nothing to spell, unless its input is shared and so has become a CTE.
        if not isinstance(step.node, Name | TableCall | Rename) or [each.readers for each in step.inputs] != [1]:
            target.dialect.spell(statement(target.context, block, _positions(step)), target.memo)
        self._accepted[step] = _Accepted(target, block)
        step.connection = target.connection

    def _under(self, step: Step, node: Rel, heading: Heading, needed: set[int]) -> Step:
        """A new step, to go between `step` and its input."""
        return Step(node, step.inputs, heading, readers=1, needed=needed, ordered=step.inputs[0].ordered)

    def _split_selection(self, step: Step, node: Select, target: Target) -> None:
        terms = conjuncts(node.where)
        needed = step.inputs[0].needed
        sent: list[Scalar] = []
        kept: list[Scalar] = []
        lower = None
        for term in terms if len(terms) > 1 else ():
            # A test that can fail may not overtake one that stays here.
            may_go = not kept or (is_repeatable(term) and not can_fail(term, step.heading))
            candidate = self._under(step, Select(node.input, conjunction([*sent, term])), step.heading, set(needed))
            if may_go and self._try(candidate, target) is None:
                sent.append(term)
                lower = candidate
            else:
                kept.append(term)
        if lower:
            lower.needed = step.needed.union(positions_read(kept, step.heading))
            step.node, step.inputs = Select(lower.node, conjunction(kept)), [lower]

    def _send_superset(self, step: Step, node: Select, target: Target) -> None:
        """Has the source drop rows that cannot pass a σ that stays here."""
        context, source = target.context, step.inputs[0]

        def filtered(terms: Sequence[Scalar]) -> Block:
            def tests(block: Block) -> list[Expr]:
                if source.heading.open:
                    return [over_document(context, term, source.heading, block.values[0]) for term in terms]
                return [perhaps(block.lower(context, term)) for term in terms]

            return rows.filtered(context, self._read(source), tests)

        lower = self._under(step, node, step.heading, step.needed.union(positions_read([node.where], step.heading)))
        sent: list[Scalar] = []
        for term in conjuncts(node.where):
            with suppress(Declined):
                self._accept(lower, target, filtered([*sent, term]))
                sent.append(term)
        if sent:
            lower.node, step.inputs = Select(node.input, conjunction(sent)), [lower]

    def _split_projection(self, step: Step, node: Project, target: Target) -> None:
        source = step.inputs[0].heading
        items, columns = [Item(Ref((name,))) for name in source.names], list(source.columns)
        above = list(node.items)
        sent: set[int] = set()
        for position in sorted(step.needed):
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
        needed = set(positions_read([above[position] for position in step.needed], heading))
        lower = self._under(step, Project(node.input, tuple(items)), heading, needed)
        if sent and self._try(lower, target) is None:
            step.node, step.inputs = Project(lower.node, tuple(above)), [lower]

    def _scan_with_keys(self, step: Step, keys: Mapping[int, Sequence[Constant | int]]) -> PushedScan | None:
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
        target, block, positions = accepted.target, block or accepted.block, _positions(step)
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


def _positions(step: Step) -> list[int]:
    return [0] if step.heading.open else sorted(step.needed)


def _stop_reading_early(step: Step, rows: int) -> None:
    """Tells a table that is read whole how many rows the λ above needs. The fields of documents depend on them all."""
    while step.readers == 1 and step.inputs and isinstance(step.node, Project | Name | TableCall | Rename):
        step = step.inputs[0]
    if step.readers == 1 and step.whole and not step.heading.open:
        step.whole = replace(step.whole, most_rows=rows)


def _over_documents(context: Context, step: Step, block: Block) -> Block:
    node = step.node
    if isinstance(node, Project | Aggregate) and not step.heading.open and not fields_named(step):
        bare = block.but(heading=Heading(), values=())
        return lower_operator(context, node, [bare], step.heading, step.needed, step.ordered)
    if isinstance(node, Limit):
        return rows.limit(context, block, node.count, node.offset)
    if isinstance(node, Name | TableCall) or (isinstance(node, Rename) and not node.pairs):
        return block
    raise Declined("the fields of a schema-on-read collection are only typed here; declare a schema to push this")
