"""Placement: finds the largest subtrees that one connection accepts, by trying to translate each operator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Annotated, InEngine
from relix.algebra.relations import (
    Aggregate,
    Item,
    Lateral,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    TableCall,
    Truth,
)
from relix.algebra.scalars import Ref, Scalar, conjunction, conjuncts
from relix.algebra.symbols import Connection, ConnectionTable
from relix.algebra.types import ANY, NUMBER
from relix.analysis.column_pruning import positions_read
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.errors import QueryExecutionError
from relix.lowering.context import Context, DuckDbSourceContext
from relix.lowering.relations import joins, rows, tables
from relix.lowering.relations.operators import lower_operator
from relix.lowering.scalars.dynamic_filters import KeyFilter
from relix.lowering.scalars.widths import ENOUGH_WHOLE_DIGITS
from relix.lowering.select_builder import OrderKey, SelectBuilder, build_statement, share
from relix.lowering.superset_filters import lower_document_filter, lower_index_filter, superset_filter
from relix.planning.plan.catalog import RemoteTable
from relix.planning.plan.column_demands import Demand, demanded_of
from relix.planning.plan.cover_products import factors_of
from relix.planning.plan.executable import ExecutablePlan, Note, Pushdown, PushedScan, TableScan, temporary_table_inputs
from relix.planning.plan.field_demands import fields_named, fields_needed, names_used
from relix.planning.plan.nodes import PlanNode, inputs_of
from relix.planning.plan.path_demands import WHOLE, Paths, paths_needed
from relix.planning.plan.small_results import has_few_rows
from relix.planning.pushdown.targets import Target
from relix.planning.techniques.context import LogicalPlan, TechniqueContext
from relix.planning.techniques.json_paths import extract_paths
from relix.planning.techniques.laterals import is_faster_in_source, varying_nodes, why_not_one_query
from relix.planning.techniques.local_grouping import is_grouped_faster_here
from relix.planning.techniques.split_joins import down_to_multiplying_join
from relix.rewrite.row_facts import may_fail
from relix.syntax.render.in_engine import keyword_of
from relix.syntax.render.renderer import render
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined, Dialect
from relix_dialects.duckdb.sizes import UNBOUNDED_IN_SOURCES
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.stored import Json
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, exact

_DOCUMENTS = Heading((Column("document", ANY),))
_BARRIER = "provenance is traced here, row by row"
_APART = "its inputs come from different places"
_PLACES_OF_JSON = 20


@dataclass
class _Accepted:
    target: Target
    block: SelectBuilder
    reader: Callable[[], SelectBuilder] | None = None


class Placement:
    """One placement pass. With `measured`, no number is transferred in a type that it might not fit."""

    def __init__(self, logical: LogicalPlan, choices: TechniqueContext, now: datetime, measured: bool) -> None:
        self._logical = logical
        self._choices = choices
        self._catalog = choices.catalog
        self._now = now
        self._measured = measured
        self._targets: dict[Connection, Target] = {}
        self._accepted: dict[PlanNode, _Accepted] = {}
        self._demands = dict(logical.demands)  # with those of the plan nodes that are made here
        self._table_scans: dict[PlanNode, TableScan] = {}
        self._reasons: dict[PlanNode, str] = {}
        self._notes: dict[PlanNode, Note] = {}
        self._with_json_paths: set[PlanNode] = set()  # the tables
        self._by_index: set[PlanNode] = set()  # the filters of documents that an index serves
        self._taken_apart = {
            joint for plan_node in self._demands if (found := factors_of(plan_node)) for joint in found.joints
        }

    def place(self) -> tuple[ExecutablePlan, set[Hashable]]:
        """Gives the placed plan, and the keys of the decisions that were of no use."""
        placed: dict[PlanNode, PlanNode] = {}
        for plan_node in postorder(self._logical.root, inputs_of):
            placed[plan_node] = self._visit(self._rebuild(plan_node, [placed[each] for each in plan_node.inputs]))
        if self._with_json_paths:
            extracting = self._extract_paths(placed[self._logical.root])
            placed = {old: extracting.get(new, new) for old, new in placed.items()}
        root = placed[self._logical.root]
        if any(plan_node.heading.open for plan_node in placed):
            self._leave_out_fields(root)
        scans: dict[PlanNode, PushedScan] = {}
        pending, seen = [root], {root}
        while pending:
            plan_node = pending.pop()
            if plan_node in self._accepted:
                self._keep_multiplying_join_here(plan_node)
            below: Sequence[PlanNode] = plan_node.inputs
            if plan_node in self._accepted:
                # Any of the plan nodes that have the same rows may be the one that fills their table.
                scans[plan_node], below = self._scan(plan_node), temporary_table_inputs(plan_node)
            pending += [each for each in dict.fromkeys(below) if each not in seen]
            seen.update(below)
        connections = {plan_node: each.target.connection for plan_node, each in self._accepted.items()}
        decisions = self._logical.decisions
        notes = self._notes | {placed[each.plan_node]: each.note for each in decisions if each.plan_node in placed}
        pushdown = Pushdown(connections, scans, self._table_scans, self._reasons, notes, self._scan_with_keys)
        useless: set[Hashable] = {
            each.key for each in decisions if each.key and placed.get(each.plan_node) not in connections
        }
        return ExecutablePlan(root, self._demands, pushdown), useless

    def _rebuild(self, plan_node: PlanNode, inputs: Sequence[PlanNode], node: Rel | None = None) -> PlanNode:
        """Builds a plan node that takes the place of `plan_node`, and of which the same is asked."""
        new = replace(plan_node, node=node, inputs=tuple(inputs)) if node else plan_node.with_inputs(inputs)
        self._demands[new] = self._demands[plan_node]
        if plan_node in self._taken_apart:
            self._taken_apart.add(new)
        return new

    def _visit(self, plan_node: PlanNode) -> PlanNode:
        """Places a plan node whose inputs are placed. Gives it, or what replaces it."""
        reason = None
        if isinstance(plan_node.table, ConnectionTable):
            self._start(plan_node, plan_node.table)
            reason = _BARRIER if plan_node.traced else None
        elif any(each in self._accepted for each in plan_node.inputs):
            plan_node, reason = self._offer(plan_node)
        elif isinstance(plan_node.node, Limit):
            self._stop_reading_early(plan_node.inputs[0], plan_node.node.offset + plan_node.node.count)
        if reason:
            self._reasons[plan_node] = reason
        return plan_node

    def _leave_out_fields(self, root: PlanNode) -> None:
        for plan_node, names in fields_needed(root).items():
            accepted = self._accepted.get(plan_node)
            if names is not None and accepted and Op.PROJECT_FIELDS in accepted.target.dialect.translations:
                fewer = sql.call(
                    Op.PROJECT_FIELDS,
                    sql.type_of(accepted.block.values[0]),
                    accepted.block.values[0],
                    *map(sql.literal, sorted(names)),
                )
                with suppress(Declined):
                    self._accept(plan_node, accepted.target, accepted.block.but(values=(fewer,)))

    def _extract_paths(self, root: PlanNode) -> dict[PlanNode, PlanNode]:
        """Has the scans give the paths that are read above them, in place of documents. Gives the new local nodes."""
        needed = paths_needed(root, self._demands)
        new: dict[PlanNode, PlanNode] = {}
        read_as: dict[PlanNode, PlanNode] = {}
        for plan_node in postorder(root, lambda each: () if each in self._accepted else each.inputs):
            if plan_node in self._accepted:
                read_as[plan_node] = self._with_paths_only(plan_node, needed[plan_node])
                continue
            new[plan_node] = read_as[plan_node] = self._rebuild(plan_node, [read_as[each] for each in plan_node.inputs])
            if plan_node in self._reasons:
                self._reasons[new[plan_node]] = self._reasons[plan_node]
        return new

    def _with_paths_only(self, plan_node: PlanNode, needed: Paths) -> PlanNode:
        accepted, demand = self._accepted[plan_node], self._demands[plan_node]
        paths = {
            position: each
            for position, each in sorted(needed.items())
            if each and WHOLE not in each and isinstance(type_of(accepted.block.values[position]), Json)
        }
        if not paths:
            return plan_node
        unqualified, extracted, rebuilt, note = extract_paths(plan_node, paths)
        self._demands[rebuilt] = demand
        for upper, lower in ((rebuilt, extracted), (extracted, unqualified)):
            self._demands[lower] = Demand(demanded_of(upper, self._demands[upper])[0], demand.ordered)
        self._accepted[unqualified] = _Accepted(accepted.target, accepted.block.but(heading=unqualified.heading))
        if self._try(extracted, accepted.target) is not None:
            return plan_node
        self._notes[extracted] = note
        return rebuilt

    @cached_property
    def _paths(self) -> Mapping[PlanNode, Paths]:
        return paths_needed(self._logical.root, self._logical.demands)

    def _with_json_types(self, plan_node: PlanNode, remote: RemoteTable, dialect: Dialect) -> RemoteTable:
        """A table whose JSON columns the source looks into, where a path into them is read."""
        if self._measured or plan_node.heading.open or not self._choices.allows("json_paths", plan_node.node):
            return remote
        columns = list(remote.columns)
        for position, (stored, type_) in enumerate(remote.columns):
            json = dialect.json_type(stored) if type_ is Plain.ANY else None
            if json and any(self._paths[plan_node].get(position, ())):
                columns[position] = stored, json
                self._with_json_paths.add(plan_node)
        return replace(remote, columns=tuple(columns))

    def _keep_multiplying_join_here(self, plan_node: PlanNode) -> None:
        path = down_to_multiplying_join(plan_node, self._demands, self._choices)
        for each in path:
            del self._accepted[each]
        if path:
            self._reasons[path[-1]] = "the join multiplies rows, so its two sides are less to fetch"

    def _start(self, plan_node: PlanNode, table: ConnectionTable) -> None:
        remote, demand = self._catalog.remote(table), self._demands[plan_node]
        for position in sorted(remote.unreadable.keys() & demand.needed):
            raise QueryExecutionError(remote.unreadable[position])
        if remote.dialect is None:
            types = tuple(remote.columns[position][1] for position in self._positions(plan_node)) or (Plain.NULL,)
            positions = None if plan_node.heading.open else tuple(self._positions(plan_node))
            self._table_scans[plan_node] = TableScan(table.connection, "", "", positions, types, (table,))
            return
        dialect = remote.dialect.measured() if self._measured else remote.dialect
        if remote.is_sandboxed:
            dialect = dialect.without(UNBOUNDED_IN_SOURCES, "a sandbox checks the size of the values that it builds")
        context = DuckDbSourceContext(self._now, self._measured) if dialect.is_duckdb else Context(self._now)
        target = self._targets.setdefault(
            table.connection, Target(table.connection, dialect, context, remote.lowered_limits)
        )
        remote = self._with_json_types(plan_node, remote, dialect)
        heading = _DOCUMENTS if plan_node.heading.open else plan_node.heading
        if demand.ordered and remote.in_order:
            builder = _in_order(target.context, remote, heading)
        else:
            builder = tables.source_table(target.context, remote.path, remote.columns, heading, remote.raw_sql)
        if not plan_node.heading.open:
            builder = builder.but(
                values=tuple(v if i in demand.needed else sql.null() for i, v in enumerate(builder.values))
            )
        try:
            # No limit is checked, since nothing smaller can be sent.
            target.dialect.translate(build_statement(target.context, builder, self._positions(plan_node)), target.memo)
        except Declined as reason:
            raise QueryExecutionError(f"{table.name} cannot be read: {reason}") from None
        self._accepted[plan_node] = _Accepted(target, builder)

    def _offer(self, plan_node: PlanNode) -> tuple[PlanNode, str | None]:
        """Gives the plan node, or what is left of it once a part is pushed; and the reason, if that runs here."""
        homes = [self._accepted[each].target if each in self._accepted else None for each in plan_node.inputs]
        target = next(home for home in homes if home)
        if plan_node.traced or isinstance(plan_node.node, Annotated):
            return plan_node, _BARRIER
        if isinstance(plan_node.node, InEngine):
            return plan_node, f"{keyword_of(plan_node.node)} only runs here"
        if plan_node in self._taken_apart:
            return plan_node, "COVER reads the factors of a product one by one"
        if any(home and home is not target for home in homes):
            return plan_node, _APART
        if plan_node.correlated:
            return plan_node, "LATERAL runs here"
        if isinstance(plan_node.node, Lateral):
            return plan_node, self._try_lateral(plan_node, target)
        if None in homes:
            return plan_node, _APART
        is_federated = not self._choices.connection_of(self._logical.root)
        # JSON costs far more to copy and to type than the values that this is reckoned for.
        if (
            is_federated
            and not self._reads_json(plan_node)
            and is_grouped_faster_here(plan_node, self._demands, self._choices)
        ):
            return plan_node, "the server is near, and its rows are quicker to copy than to group there"
        if (reason := self._try(plan_node, target)) is not None:
            if isinstance(plan_node.node, Select) and not plan_node.heading.open:
                plan_node = self._split_selection(plan_node, plan_node.node, target)
            elif isinstance(plan_node.node, Project) and not plan_node.inputs[0].heading.open:
                plan_node = self._split_projection(plan_node, plan_node.node, target)
            if isinstance(plan_node.node, Select) and Op.SUPERSET_FILTER in target.dialect.translations:
                plan_node = self._send_superset(plan_node, plan_node.node, target)
        return plan_node, reason

    def _try(self, plan_node: PlanNode, target: Target) -> str | None:
        """Accepts a plan node whose inputs are all accepted, or gives the reason why not."""
        demand = self._demands[plan_node]
        try:
            inputs = [self._read(each) for each in plan_node.inputs]
            if any(each.heading.open for each in plan_node.inputs):
                builder = _over_documents(target.context, plan_node, demand, inputs[0])
            else:
                builder = lower_operator(
                    target.context, plan_node.node, inputs, plan_node.heading, demand.needed, demand.ordered
                )
            self._accept(plan_node, target, builder)
        except Declined as reason:
            return str(reason)
        return None

    def _try_lateral(self, lateral: PlanNode, target: Target) -> str | None:
        """Accepts a LATERAL together with its body, or gives the reason why not."""
        if exp.Lateral not in target.dialect.translations or target.dialect.is_duckdb:
            return "LATERAL runs here"
        varying = varying_nodes(lateral)
        fixed = [each for reader in (lateral, *varying) for each in reader.inputs if not each.correlated]
        if reason := why_not_one_query(lateral):
            return reason
        for each in fixed:
            is_there = each in self._accepted and self._accepted[each].target is target
            if each.heading.open or not (is_there or isinstance(each.node, Truth)):
                return _APART
        try:
            builder = self._lower_lateral(lateral, target.context)
            target.check(builder, self._positions(lateral))
        except Declined as declined:
            return str(declined)
        if not is_faster_in_source(lateral, self._choices):
            return "LATERAL runs here as a join, where the source would run its body for each row"
        self._accepted[lateral] = _Accepted(target, builder)
        return None

    def _lower_lateral(self, root: PlanNode, context: Context) -> SelectBuilder:
        """Lowers a LATERAL, or a part of its body. A body is lowered once its arguments are known."""

        def lowered_first(plan_node: PlanNode) -> Sequence[PlanNode]:
            return (
                ()
                if plan_node in self._accepted
                else plan_node.inputs[: 1 if isinstance(plan_node.node, Lateral) else None]
            )

        lowered: dict[PlanNode, SelectBuilder] = {}
        for plan_node in postorder(root, lowered_first):
            if plan_node in self._accepted:
                continue
            node, demand = plan_node.node, self._demands[plan_node]
            inputs = [lowered.get(each) or self._read(each) for each in lowered_first(plan_node)]
            inputs = [each.but(correlated=True) if plan_node.correlated else each for each in inputs]
            if isinstance(node, Lateral):
                body = plan_node.inputs[1]
                lower_body = partial(self._lower_lateral, body, context)
                lowered[plan_node] = joins.source_lateral(context, node, inputs[0], lower_body, may_fail(body.node))
            elif plan_node.is_empty:
                lowered[plan_node] = tables.empty(plan_node.heading)
            else:
                lowered[plan_node] = lower_operator(
                    context, node, inputs, plan_node.heading, demand.needed, demand.ordered
                )
        return lowered.get(root) or self._read(root)

    def _read(self, plan_node: PlanNode) -> SelectBuilder:
        accepted = self._accepted[plan_node]
        if self._demands[plan_node].readers == 1:
            return accepted.block
        accepted.reader = accepted.reader or share(accepted.target.context, accepted.block)
        return accepted.reader()

    def _accept(self, plan_node: PlanNode, target: Target, builder: SelectBuilder) -> None:
        # A new name changes nothing to translate, unless its input is shared and so has become a CTE.
        if not isinstance(plan_node.node, Name | TableCall | Rename) or [
            self._demands[each].readers for each in plan_node.inputs
        ] != [1]:
            target.check(builder, self._positions(plan_node))
        self._accepted[plan_node] = _Accepted(target, builder)

    def _insert_below(self, plan_node: PlanNode, node: Rel, heading: Heading, needed: Set[int]) -> PlanNode:
        """A new plan node, to go between `plan_node` and its input."""
        lower = PlanNode(node, plan_node.inputs, heading)
        self._demands[lower] = Demand(needed, self._demands[plan_node.inputs[0]].ordered)
        return lower

    def _split_selection(self, plan_node: PlanNode, node: Select, target: Target) -> PlanNode:
        terms = conjuncts(node.where)
        needed = self._demands[plan_node.inputs[0]].needed

        def pushed(sent: list[Scalar]) -> PlanNode | None:
            candidate = self._insert_below(plan_node, Select(node.input, conjunction(sent)), plan_node.heading, needed)
            return candidate if self._try(candidate, target) is None else None

        # Trying each conjunct together with those before it takes quadratic time, so that is the last resort.
        for together in (False, True):
            sent: list[Scalar] = []
            kept: list[Scalar] = []
            for conjunct in terms if len(terms) > 1 else ():
                # A predicate that can fail may not overtake one that stays here.
                may_go = not kept or (is_repeatable(conjunct) and not can_fail(conjunct, plan_node.heading))
                (sent if may_go and pushed([*sent, conjunct] if together else [conjunct]) else kept).append(conjunct)
            lower = pushed(sent) if sent and kept else None
            if lower or not sent:
                break
        if not lower:
            return plan_node
        needed = self._demands[plan_node].needed | set(positions_read(kept, plan_node.heading))
        self._demands[lower] = self._demands[lower]._replace(needed=needed)
        return self._rebuild(plan_node, [lower], Select(lower.node, conjunction(kept)))

    def _send_superset(self, plan_node: PlanNode, node: Select, target: Target) -> PlanNode:
        """Has the source drop rows that cannot pass a σ that stays here."""
        context, source = target.context, plan_node.inputs[0]
        by_index = self._index_filters(source, node, target) if source.heading.open else {}

        def filtered(terms: Sequence[Scalar]) -> SelectBuilder:
            def tests(builder: SelectBuilder) -> list[Expr]:
                if source.heading.open:
                    heading, document = source.heading, builder.values[0]
                    exact = (lower_document_filter(context, each, heading, document, bool(by_index)) for each in terms)
                    return [*by_index.values(), *exact]
                return [superset_filter(builder.lower(context, conjunct)) for conjunct in terms]

            return rows.add_filter(context, self._read(source), tests)

        needed = self._demands[plan_node].needed | set(positions_read([node.where], plan_node.heading))
        sent: list[Scalar] = []
        result = plan_node
        for conjunct in conjuncts(node.where):
            with suppress(Declined):
                lower = self._insert_below(
                    plan_node, Select(node.input, conjunction([*sent, conjunct])), plan_node.heading, needed
                )
                self._accept(lower, target, filtered([*sent, conjunct]))
                sent.append(conjunct)
                result = self._rebuild(plan_node, [lower])
                if by_index:
                    self._by_index.add(lower)
                    self._notes[lower] = Note("INDEX", f"an index serves {', '.join(map(render, by_index))}")
        return result

    def _index_filters(self, source: PlanNode, node: Select, target: Target) -> dict[Scalar, Expr]:
        """For each conjunct of a σ over schema-on-read documents that an index can serve, a filter for that index."""
        builder, table = self._accepted[source].block, source
        while table.inputs and self._demands[table].readers == 1 and not isinstance(table.node, Limit):
            table = table.inputs[0]
        if self._measured or not isinstance(table.table, ConnectionTable) or self._demands[table].readers > 1:
            return {}
        indexed = self._catalog.remote(table.table).indexed
        found = {}
        for conjunct in conjuncts(node.where) if self._choices.allows("document_indexes", node) else ():
            with suppress(Declined):
                test = lower_index_filter(target.context, conjunct, source.heading, builder.values[0], indexed)
                target.check(builder.but(where=(test,)), [0])
                found[conjunct] = test
        return found

    def _split_projection(self, plan_node: PlanNode, node: Project, target: Target) -> PlanNode:
        source, demand = plan_node.inputs[0].heading, self._demands[plan_node]
        items, columns = [Item(Ref((name,))) for name in source.names], list(source.columns)
        above = list(node.items)
        sent: set[int] = set()
        for position in sorted(demand.needed):
            value, result = node.items[position].value, plan_node.heading.columns[position]
            if isinstance(value, Ref) or next(positions_read([value], source), None) is None:
                continue
            alone = self._insert_below(plan_node, Project(node.input, (Item(value),)), Heading((result,)), {0})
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
        lower = self._insert_below(plan_node, Project(node.input, tuple(items)), heading, needed)
        if sent and self._try(lower, target) is None:
            return self._rebuild(plan_node, [lower], Project(lower.node, tuple(above)))
        return plan_node

    def _scan_with_keys(
        self, plan_node: PlanNode, choices: Iterable[Iterable[KeyFilter]]
    ) -> tuple[PushedScan, list[KeyFilter]]:
        accepted, used = self._accepted[plan_node], list[KeyFilter]()
        target, builder = accepted.target, accepted.block
        known = target.dialect.translations

        def lower(key_filter: KeyFilter, block: SelectBuilder) -> list[Expr]:
            predicate = key_filter.lower([block.values[each] for each in key_filter.positions], known)
            return [superset_filter(predicate) if Op.SUPERSET_FILTER in known else predicate]

        for choice in choices:
            for key_filter in choice:
                with suppress(Declined):
                    filtered = rows.add_filter(target.context, builder, partial(lower, key_filter))
                    target.check(filtered, self._positions(plan_node))
                    builder = filtered
                    used.append(key_filter)
                    break
        return self._scan(plan_node, builder), used

    def _scan(self, plan_node: PlanNode, builder: SelectBuilder | None = None) -> PushedScan:
        accepted = self._accepted[plan_node]
        target, builder, positions = accepted.target, builder or accepted.block, self._positions(plan_node)
        native = target.dialect.text(build_statement(target.context, builder, positions), target.memo)
        below = (each.table for each in postorder(plan_node, inputs_of))
        read = [each for each in below if isinstance(each, ConnectionTable) and each.connection == target.connection]
        types = [type_of(builder.values[position]) for position in positions]
        reads_json = self._reads_json(plan_node)
        return PushedScan(
            target.connection,
            native,
            self._catalog.hide(native, read),
            None if plan_node.heading.open else tuple(positions),
            tuple(self._transfer_type(_json_as_text(each) if reads_json else each) for each in types) or (exact(1),),
            tuple(dict.fromkeys(read)),
            tuple(builder.heading.columns[position] for position in positions) or (Column("row", NUMBER),),
            has_few_rows=has_few_rows(plan_node, self._choices.sizes),
            spellings=names_used(self._logical.root) if plan_node in self._by_index else None,
            may_give_up=reads_json,
        )

    def _reads_json(self, plan_node: PlanNode) -> bool:
        return bool(self._with_json_paths) and not self._with_json_paths.isdisjoint(postorder(plan_node, inputs_of))

    def _positions(self, plan_node: PlanNode) -> list[int]:
        return [0] if plan_node.heading.open else sorted(self._demands[plan_node].needed)

    def _stop_reading_early(self, plan_node: PlanNode, rows: int) -> None:
        """Tells a table that is read whole how many rows the λ above needs. Documents' fields depend on them all."""
        while self._demands[plan_node].readers == 1:
            if plan_node in self._table_scans and not plan_node.heading.open:
                self._table_scans[plan_node] = replace(self._table_scans[plan_node], most_rows=rows)
            if not plan_node.inputs or not isinstance(plan_node.node, Project | Name | TableCall | Rename):
                return
            plan_node = plan_node.inputs[0]

    def _transfer_type(self, type_: ValueType) -> ValueType:
        if not isinstance(type_, Exact) or type_.precision <= MAX_DIGITS:
            return type_
        room = MAX_DIGITS - type_.scale
        return Plain.NUMBER if self._measured or room < ENOUGH_WHOLE_DIGITS else Exact(room, type_.scale)


def _json_as_text(type_: ValueType) -> ValueType:
    """JSON is typed here by its values, and so is a number that a source gave a fixed width to compute on it."""
    if isinstance(type_, Exact) and type_.scale >= _PLACES_OF_JSON:
        return Plain.NUMBER
    return Plain.ANY if isinstance(type_, Json) else type_


def _in_order(context: Context, remote: RemoteTable, heading: Heading) -> SelectBuilder:
    assert remote.in_order is not None
    (query, keys), width = remote.in_order, len(remote.columns)
    builder = tables.source_table(context, (), (*remote.columns, *((key, key.type) for key in keys)), heading, query)
    return builder.but(values=builder.values[:width], order=tuple(map(OrderKey, builder.values[width:])))


def _over_documents(context: Context, plan_node: PlanNode, demand: Demand, builder: SelectBuilder) -> SelectBuilder:
    node = plan_node.node
    if isinstance(node, Project | Aggregate) and not plan_node.heading.open and not fields_named(plan_node):
        bare = builder.but(heading=Heading(), values=())
        return lower_operator(context, node, [bare], plan_node.heading, demand.needed, demand.ordered)
    if isinstance(node, Limit):
        return rows.limit(context, builder, node.count, node.offset)
    if isinstance(node, Name | TableCall) or (isinstance(node, Rename) and not node.pairs):
        return builder
    raise Declined("the fields of a schema-on-read collection are only typed here; declare a schema to push this")
