"""EXPLAIN: builds the plan that is shown, and the events of planning, from placed plan nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from relix.algebra.events import Event
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import InEngine, Loop, Recur
from relix.algebra.relations import Compose, Join, JoinKind, Name, NaturalJoin, SetKind, SetOperation, TableCall
from relix.algebra.symbols import ConnectionTable
from relix.analysis.labels import label_of
from relix.planning.explain.actuals import Actual, Measured, sum_of
from relix.planning.explain.details import detail_of
from relix.planning.explain.in_engine_lines import in_engine_line, is_single_pair
from relix.planning.explain.lines import Line, join_line, line_of, set_line, simple_line
from relix.planning.explain.picture import DUCKDB, PYTHON, Place
from relix.planning.explain.plan_tree import Estimates, ExplainNode, Plan
from relix.planning.plan.cardinality import Estimator, equated_columns
from relix.planning.plan.executable import ExecutablePlan, Note, PushedScan
from relix.planning.plan.nodes import PlanNode, RemoteTableRead, same_query_inputs


def pushdown_event(scan: PushedScan, target: str) -> Event:
    return Event("PLAN", "PUSHDOWN", f"pushed to '{scan.connection.name}': {scan.shown}", target)


def _notes_within(scan: PlanNode, plan: ExecutablePlan) -> list[Note]:
    notes = plan.pushdown.notes
    return list(dict.fromkeys(filter(None, map(notes.get, postorder(scan, same_query_inputs))))) if notes else []


def _notes_on(plan_node: PlanNode, plan: ExecutablePlan) -> list[Note]:
    """A plan node's notes, and those inside the scans just below: a PushedScan's line holds only its query."""
    inside = (note for scan in plan_node.inputs if scan in plan.pushdown.scans for note in _notes_within(scan, plan))
    return list(dict.fromkeys(filter(None, (plan.note_on(plan_node), *inside))))


def _label(plan_node: PlanNode) -> str:
    """A plan node's label. A remote temporary table has that of the plan node that fills it."""
    while isinstance(plan_node.node, RemoteTableRead):
        plan_node = plan_node.inputs[0]
    return label_of(plan_node.node)


class Description:
    def __init__(
        self, plan: ExecutablePlan, sizes: Estimator, target: str, measured: Mapping[PlanNode, Measured]
    ) -> None:
        self._measured = measured
        self._plan = plan
        self._rows = sizes.rows
        self._target = target
        self._sizes: dict[ExplainNode, int | None] = {}
        self._events: list[Event] = []
        self._nodes: dict[PlanNode, ExplainNode] = {}
        self._spools: dict[PlanNode, int] = {}
        # The parts of the loops whose rounds run in Spark.
        self._remote_loops = {
            each: table.connection
            for loop, table in plan.temporary_tables.by_plan_node.items()
            if not table.is_sent
            for each in postorder(loop, plan.local_inputs)
        }

    def of(self, root: PlanNode) -> Plan:
        separate_inputs = self._plan.separate_inputs
        # A spool's subtree is drawn under the reader that comes first, and spools are numbered as they are drawn.
        first_readers: set[tuple[PlanNode, int]] = set()
        local_readers: dict[PlanNode, int] = {}
        pending: list[tuple[PlanNode, tuple[PlanNode, int] | None]] = [(root, None)]
        while pending:
            plan_node, edge = pending.pop()
            local_readers[plan_node] = local_readers.get(plan_node, 0) + 1
            if local_readers[plan_node] == 1:
                first_readers.update([edge] if edge else [])
                pending += [
                    (each, (plan_node, index)) for index, each in reversed(list(enumerate(separate_inputs(plan_node))))
                ]
        self._spools = {
            plan_node: n for n, plan_node in enumerate((s for s, count in local_readers.items() if count > 1), 1)
        }
        for plan_node in postorder(root, separate_inputs):
            children = [
                self._read(each, (plan_node, i) in first_readers) for i, each in enumerate(separate_inputs(plan_node))
            ]
            node, measured = self._node(plan_node, children), self._measured.get(plan_node)
            self._nodes[plan_node] = self._with_measurements(node, measured) if measured else node
        return Plan(self._nodes[root], Estimates(self._sizes), tuple(self._events))

    def _with_measurements(self, node: ExplainNode, measured: Measured) -> ExplainNode:
        actual, label, fields = node.actual or measured.actual, node.label, node.fields
        # A view has no line of its own, so the line of its body gets its time. A source's time stays the source's.
        if node.actual and measured.actual and node.op not in ("Scan", "PushedScan"):
            actual = sum_of([node.actual, Actual(seconds=measured.actual.seconds)])
        if measured.query and node.op == "PushedScan":
            label = label.removesuffix(str(fields["query"])) + measured.query
            fields = {**fields, "query": measured.query, "sentQueries": measured.sent}
        new = replace(node, label=label, fields=fields, notes=(*node.notes, *measured.notes), actual=actual)
        self._sizes[new] = self._sizes[node]
        return new

    def _read(self, plan_node: PlanNode, first: bool) -> ExplainNode:
        if plan_node not in self._spools:
            return self._nodes[plan_node]
        number = self._spools[plan_node]
        if not first:
            return self._make_node(
                plan_node, Line("Spool", f"Spool #{number} (shared)", {"id": number, "shared": True}), []
            )
        self._report("SPOOL", f"spool #{number} is computed once for its readers")
        return self._make_node(plan_node, Line("Spool", f"Spool #{number}", {"id": number}), [self._nodes[plan_node]])

    def _reason(self, plan_node: PlanNode) -> str | None:
        """Why a plan node runs here. A view has no line of its own, so its reader gives its reason."""
        reasons, views = self._plan.pushdown.reasons, list(plan_node.inputs)
        reason = reasons.get(plan_node)
        while views and not reason:
            if isinstance((view := views.pop()).node, Name | TableCall) and view.inputs:
                reason = reasons.get(view)
                views += view.inputs
        return reason

    def _node(self, plan_node: PlanNode, children: Sequence[ExplainNode]) -> ExplainNode:
        node, plan = plan_node.node, self._plan
        reason, ordered = self._reason(plan_node), plan.demands[plan_node].ordered
        if scan := plan.pushdown.scans.get(plan_node):
            self._events.append(pushdown_event(scan, self._target))
            for note in _notes_within(plan_node, plan):
                self._report(note.code, f"{note.text}: {', '.join(table.name for table in scan.tables)}")
            if plan_node.traced:
                return self._make_node(plan_node, line_of(plan_node, ordered), [], reason)
            held = [
                self._remote_table_node(*each) for each in zip(plan.separate_inputs(plan_node), children, strict=True)
            ]
            kind, name = scan.connection.kind, scan.connection.name
            fields: dict[str, object] = {"connectorType": kind, "connection": name, "query": scan.shown}
            return self._make_node(
                plan_node, Line("PushedScan", f"PushedScan [{kind}/{name}] {scan.shown}", fields), held
            )
        if own := plan.note_on(plan_node):
            self._report(own.code, own.text)
        if isinstance(node, Name | TableCall) and children:
            return children[0]
        if isinstance(node, InEngine | Recur):
            return self._in_engine(plan_node, children)
        if isinstance(node, Join | NaturalJoin | Compose):
            join = self._make_node(plan_node, self._join(plan_node), children, reason)
            return self._make_node(plan_node, simple_line("Project"), [join]) if isinstance(node, Compose) else join
        if isinstance(node, SetOperation) and node.kind is SetKind.SYMMETRIC_DIFFERENCE:
            both = self._make_node(plan_node, set_line(SetKind.UNION_ALL), children, reason)
            return self._make_node(
                plan_node,
                simple_line("Select"),
                [self._make_node(plan_node, simple_line("Aggregate", streaming=False), [both])],
            )
        return self._make_node(plan_node, line_of(plan_node, ordered), children, reason)

    def _remote_table_node(self, plan_node: PlanNode, rows: ExplainNode) -> ExplainNode:
        table = self._plan.temporary_tables.by_plan_node[plan_node]
        op, name, connection = "Send" if table.is_sent else "Rounds", table.name, table.connection
        fields: dict[str, object] = {"connectorType": connection.kind, "connection": connection.name, "table": name}
        line = Line(op, f"{op} [{connection.kind}/{connection.name}] as {name}", fields)
        return self._make_node(plan_node, line, [rows])

    def _in_engine(self, plan_node: PlanNode, children: Sequence[ExplainNode]) -> ExplainNode:
        if is_single_pair(plan_node):
            self._report("TRACE", "both ends are fixed, so one pair is searched for")
        for each in self._plan.unchanging_inputs(plan_node) if isinstance(plan_node.node, Loop) else ():
            self._report("SPOOL", f"{_label(each)} is computed once for all rounds of {label_of(plan_node.node)}")
        return self._make_node(
            plan_node, in_engine_line(plan_node), children, self._plan.pushdown.reasons.get(plan_node)
        )

    def _join(self, plan_node: PlanNode) -> Line:
        own = plan_node.node.kind if isinstance(plan_node.node, Join) else None
        kind = own.name if own else "NATURAL"
        hashed = own is not JoinKind.UNIVERSAL_SEMI and bool(equated_columns(plan_node))
        left, right = (self._rows(each) for each in plan_node.inputs)
        turns = not (own and own.filters) and left is not None and right is not None and left < right
        algorithm, build = "HASH" if hashed else "NESTED_LOOP", "LEFT" if turns else "RIGHT"
        self._report("JOIN", f"{kind} join: {algorithm}, build={build}")
        if not hashed and own is not JoinKind.PRODUCT:
            self._report("JOIN-NESTED-LOOP", f"no equality key was found for the {kind} join")
        return join_line(kind, algorithm, build)

    def _make_node(
        self, plan_node: PlanNode, line: Line, children: Sequence[ExplainNode], reason: str | None = None
    ) -> ExplainNode:
        is_operator = plan_node not in self._plan.pushdown.scans and line.op not in ("Spool", "Send", "Rounds")
        notes = tuple(note.text for note in _notes_on(plan_node, self._plan)) if is_operator else ()
        detail = partial(detail_of, plan_node, line.op) if is_operator else str
        place = self._place(plan_node, line.op)
        node = ExplainNode(
            line.op, line.label, plan_node.heading, tuple(children), line.fields, reason, notes, detail, place
        )
        self._sizes[node] = self._rows(plan_node)
        return node

    def _place(self, plan_node: PlanNode, op: str) -> Place:
        plan, table = self._plan, plan_node.table
        if op in ("Send", "Rounds"):
            connection = plan.temporary_tables.by_plan_node[plan_node].connection
        elif op != "Spool" and (scan := plan.pushdown.scans.get(plan_node)):
            connection = scan.connection
        elif plan_node in self._remote_loops:
            connection = self._remote_loops[plan_node]
        elif isinstance(table, ConnectionTable):
            connection = table.connection
        else:
            return PYTHON if op != "Spool" and isinstance(plan_node.node, InEngine) else DUCKDB
        return Place(connection.kind, connection.name)

    def _report(self, code: str, description: str) -> None:
        self._events.append(Event("PLAN", code, description, self._target))
