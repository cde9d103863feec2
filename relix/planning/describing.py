"""From placed steps to the plan that is shown, with the events of planning."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.events import Event
from relix.algebra.in_engine import InEngine, Loop, Recur
from relix.algebra.node import postorder
from relix.algebra.relations import Compose, Join, JoinKind, Name, NaturalJoin, SetKind, SetOperation, TableCall
from relix.analysis.labels import label_of
from relix.planning.estimation import Estimator, equated_columns
from relix.planning.executable import ExecutablePlan, Note, PushedScan
from relix.planning.in_engine_lines import in_engine_line, is_single_pair
from relix.planning.lines import Line, join_line, line_of, set_line, word
from relix.planning.physical import Estimates, Plan, PlanNode
from relix.planning.steps import Held, Step, same_query_inputs


def pushdown_event(scan: PushedScan, target: str) -> Event:
    return Event("PLAN", "PUSHDOWN", f"pushed to '{scan.connection.name}': {scan.shown}", target)


def _notes_within(scan: Step, plan: ExecutablePlan) -> list[Note]:
    notes = plan.pushdown.notes
    return list(dict.fromkeys(filter(None, map(notes.get, postorder(scan, same_query_inputs))))) if notes else []


def _notes_on(step: Step, plan: ExecutablePlan) -> list[Note]:
    """Its own, and those inside the scans just below: a PushedScan's line holds only its query."""
    inside = (note for scan in step.inputs if scan in plan.pushdown.scans for note in _notes_within(scan, plan))
    return list(dict.fromkeys(filter(None, (plan.note_on(step), *inside))))


def _label(step: Step) -> str:
    """A table in a cluster goes by what fills it."""
    while isinstance(step.node, Held):
        step = step.inputs[0]
    return label_of(step.node)


class Description:
    def __init__(self, plan: ExecutablePlan, sizes: Estimator, target: str) -> None:
        self._plan = plan
        self._rows = sizes.rows
        self._target = target
        self._sizes: dict[PlanNode, int | None] = {}
        self._events: list[Event] = []
        self._nodes: dict[Step, PlanNode] = {}
        self._spools: dict[Step, int] = {}

    def of(self, root: Step) -> Plan:
        separate_inputs = self._plan.separate_inputs
        # A spool's subtree is drawn under the reader that comes first, and spools are numbered as they are drawn.
        first_readers: set[tuple[Step, int]] = set()
        local_readers: dict[Step, int] = {}
        pending: list[tuple[Step, tuple[Step, int] | None]] = [(root, None)]
        while pending:
            step, edge = pending.pop()
            local_readers[step] = local_readers.get(step, 0) + 1
            if local_readers[step] == 1:
                first_readers.update([edge] if edge else [])
                pending += [(each, (step, index)) for index, each in reversed(list(enumerate(separate_inputs(step))))]
        self._spools = {step: n for n, step in enumerate((s for s, count in local_readers.items() if count > 1), 1)}
        for step in postorder(root, separate_inputs):
            children = [self._read(each, (step, i) in first_readers) for i, each in enumerate(separate_inputs(step))]
            self._nodes[step] = self._node(step, children)
        return Plan(self._nodes[root], Estimates(self._sizes), tuple(self._events))

    def _read(self, step: Step, first: bool) -> PlanNode:
        if step not in self._spools:
            return self._nodes[step]
        number = self._spools[step]
        if not first:
            return self._made(step, Line("Spool", f"Spool #{number} (shared)", {"id": number, "shared": True}), [])
        self._tell("SPOOL", f"spool #{number} is computed once for its readers")
        return self._made(step, Line("Spool", f"Spool #{number}", {"id": number}), [self._nodes[step]])

    def _node(self, step: Step, children: Sequence[PlanNode]) -> PlanNode:
        node, plan = step.node, self._plan
        reason, ordered = plan.pushdown.reasons.get(step), plan.demands[step].ordered
        if scan := plan.pushdown.scans.get(step):
            self._events.append(pushdown_event(scan, self._target))
            for note in _notes_within(step, plan):
                self._tell(note.code, f"{note.text}: {', '.join(table.name for table in scan.tables)}")
            if step.traced:
                return self._made(step, line_of(step, ordered), [], reason)
            held = [self._held(*each) for each in zip(plan.separate_inputs(step), children, strict=True)]
            kind, name = scan.connection.kind, scan.connection.name
            fields: dict[str, object] = {"connectorType": kind, "connection": name, "query": scan.shown}
            return self._made(step, Line("PushedScan", f"PushedScan [{kind}/{name}] {scan.shown}", fields), held)
        if own := plan.note_on(step):
            self._tell(own.code, own.text)
        if isinstance(node, Name | TableCall) and children:
            return children[0]
        if isinstance(node, InEngine | Recur):
            return self._in_engine(step, children)
        if isinstance(node, Join | NaturalJoin | Compose):
            join = self._made(step, self._join(step), children, reason)
            return self._made(step, word("Project"), [join]) if isinstance(node, Compose) else join
        if isinstance(node, SetOperation) and node.kind is SetKind.SYMMETRIC_DIFFERENCE:
            both = self._made(step, set_line(SetKind.UNION_ALL), children, reason)
            return self._made(step, word("Select"), [self._made(step, word("Aggregate", streaming=False), [both])])
        return self._made(step, line_of(step, ordered), children, reason)

    def _held(self, step: Step, rows: PlanNode) -> PlanNode:
        table = self._plan.temporary_tables.by_step[step]
        op, name, connection = "Send" if table.is_sent else "Rounds", table.name, table.connection
        fields: dict[str, object] = {"connectorType": connection.kind, "connection": connection.name, "table": name}
        line = Line(op, f"{op} [{connection.kind}/{connection.name}] as {name}", fields)
        return self._made(step, line, [rows])

    def _in_engine(self, step: Step, children: Sequence[PlanNode]) -> PlanNode:
        if is_single_pair(step):
            self._tell("TRACE", "both ends are fixed, so one pair is searched for")
        for each in self._plan.unchanging_inputs(step) if isinstance(step.node, Loop) else ():
            self._tell("SPOOL", f"{_label(each)} is computed once for all rounds of {label_of(step.node)}")
        return self._made(step, in_engine_line(step), children, self._plan.pushdown.reasons.get(step))

    def _join(self, step: Step) -> Line:
        own = step.node.kind if isinstance(step.node, Join) else None
        kind = own.name if own else "NATURAL"
        hashed = own is not JoinKind.UNIVERSAL_SEMI and bool(equated_columns(step))
        left, right = (self._rows(each) for each in step.inputs)
        turns = not (own and own.filters) and left is not None and right is not None and left < right
        algorithm, build = "HASH" if hashed else "NESTED_LOOP", "LEFT" if turns else "RIGHT"
        self._tell("JOIN", f"{kind} join: {algorithm}, build={build}")
        if not hashed and own is not JoinKind.PRODUCT:
            self._tell("JOIN-NESTED-LOOP", f"no equality key was found for the {kind} join")
        return join_line(kind, algorithm, build)

    def _made(self, step: Step, line: Line, children: Sequence[PlanNode], reason: str | None = None) -> PlanNode:
        notes = (
            ()
            if step in self._plan.pushdown.scans or line.op in ("Spool", "Send", "Rounds")
            else tuple(note.text for note in _notes_on(step, self._plan))
        )
        node = PlanNode(line.op, line.label, step.heading, tuple(children), line.fields, reason, notes)
        self._sizes[node] = self._rows(step)
        return node

    def _tell(self, code: str, description: str) -> None:
        self._events.append(Event("PLAN", code, description, self._target))
