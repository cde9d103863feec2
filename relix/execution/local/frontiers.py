"""Fetching by frontier: a search's edges come a hop at a time, as the rows whose end is a node just reached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from relix.algebra.events import Event
from relix.algebra.operators.in_engine import Closure, Search
from relix.algebra.relations import SetKind
from relix.algebra.scalars import Literal, number_of
from relix.analysis.search_endpoints import Endpoints, value_of
from relix.execution.local.context import LocalContext
from relix.execution.local.stages import Stages
from relix.execution.output import python_values
from relix.execution.scans.inputs import Inputs
from relix.lowering.relations.aggregation.grouping import distinct
from relix.lowering.relations.rows import add_filter
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars.dynamic_filters import MOST_LISTED, KeyFilter, KeyList, NegativeValues
from relix.lowering.select_builder import SelectBuilder, ensure_plain
from relix.operators.numbered_rows import project_values
from relix.planning.plan.executable import Frontier, PushedScan
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.types import Exact, Plain, ValueType


class _NotLocal(Exception):
    """The reason to read all the edges after all."""


class FrontierFetch:
    """Gives a scan of edges only those rows that its search can reach. More do no harm, and neither do duplicates."""

    def __init__(
        self, stages: Stages, context: LocalContext, inputs: Inputs, plan_node: PlanNode, scan: PushedScan
    ) -> None:
        self._stages, self._context, self._inputs = stages, context, inputs
        self._plan_node, self._scan = plan_node, scan
        self._frontier: Frontier = stages.plan.dynamic_filters.frontiers[plan_node]
        self._types = dict(zip(scan.positions or (), scan.types, strict=False))
        self._parts: list[SelectBuilder] = []
        self._rows = 0

    def run(self) -> bool:
        """Whether the scan's rows are now here. If not, it is yet to be sent."""
        try:
            rounds = self._fetch_rounds()
        except _NotLocal as reason:
            self._report(f"reads all the edges: {reason}", None)
            return False
        context, heading = self._context, self._plan_node.heading

        def unite(*parts: SelectBuilder) -> SelectBuilder:
            plain = [ensure_plain(context, each) for each in parts]
            return build_compound(context, SetKind.UNION_ALL, plain, heading) if len(plain) > 1 else plain[0]

        context.operator = "Frontier"
        self._stages.give(self._plan_node, context.store(context.build_or_stage(unite, self._parts)))
        self._report(f"fetched {self._rows} edges in {rounds} round{'s' * (rounds != 1)}", self._rows)
        return True

    def _fetch_rounds(self) -> int:
        frontier, node = self._frontier, self._frontier.search.node
        assert isinstance(node, Search)
        end, first = self._first_nodes()
        near, far = frontier.columns[end], frontier.columns[1 - end]
        ways = [(near, far), (far, near)] if node.undirected else [(near, far)]
        seen, nodes, rounds = set(first), first, 0
        while not rounds or (nodes and rounds != frontier.hops):
            self._check_size(len(nodes), len(seen) - len(nodes), rounds)
            rounds += 1
            found = [(self._fetch(KeyList((own,), len(nodes), nodes)), other) for own, other in ways]
            if rounds != frontier.hops:
                nodes = sorted({each for rows, other in found for each in self._values(rows, other)} - seen)
                seen.update(nodes)
        if isinstance(node, Closure) and node.reflexive and not node.undirected:
            # A node that edges only lead to is still paired with itself.
            known = {each for rows in self._parts for each in self._values(rows, near, beside=far)}
            if unknown := sorted(set(first) - known):
                self._fetch(KeyList((far,), len(unknown), unknown))
        if frontier.weight is not None:
            before = self._rows
            self._fetch(NegativeValues((frontier.weight,), 0))
            if self._rows > before:
                raise _NotLocal("some have negative weights")
        return rounds

    def _first_nodes(self) -> tuple[int, list[Any]]:
        """The end that is bound to the fewest nodes, and those."""
        frontier, search = self._frontier, self._frontier.search
        kinds = {_kind_of_key(self._types[each]) for each in frontier.columns}
        if len(kinds) > 1 or None in kinds:
            raise _NotLocal("the nodes are neither exact numbers nor text")
        if frontier.weight is not None and _kind_of_key(self._types[frontier.weight]) is not Plain.NUMBER:
            raise _NotLocal("the weights are not exact numbers")
        (kind,), choices = kinds, []
        for end in frontier.ends:
            if (listed := _keys_of((search.start, search.goal)[end], kind)) is not None:
                choices.append((end, listed))
            keys = self._stages.search_keys.get(search, {}).get(end)
            if keys and (not keys.rows or _kind_of_key(keys.types[0]) is kind):
                choices.append((end, python_values(keys.arrays[0], keys.types[0])))
        if not choices:
            raise _NotLocal("the search has too many starts, or some of another type")
        end, nodes = min(choices, key=lambda each: len(each[1]))
        return end, sorted(set(nodes))

    def _check_size(self, nodes: int, expanded: int, rounds: int) -> None:
        most_rows, most_rounds = self._frontier.limits or (None, None)
        # The next round is taken to find as many edges for each node as those before did.
        expected = self._rows + nodes * max(1, self._rows // max(1, expanded))
        if nodes > MOST_LISTED or (most_rows is not None and expected > most_rows):
            raise _NotLocal(f"the search reaches too many of them by round {rounds + 1}")
        if rounds == most_rounds:
            raise _NotLocal(f"the search goes on after {rounds} rounds")

    def _fetch(self, key_filter: KeyFilter) -> SelectBuilder:
        plan, context = self._stages.plan, self._context
        assert plan.pushdown.scan_with_keys
        scan, used = plan.pushdown.scan_with_keys(self._plan_node, [[key_filter]])
        if not used:
            raise _NotLocal(f"the source does not take {key_filter.describe()}")
        self._inputs.announce(scan)
        rows = self._inputs.lower_leaf(context, self._plan_node, plan.demands[self._plan_node], scan, False)
        self._rows += context.arrow_of(project_values(rows, [rows.values[self._frontier.columns[0]]])).rows
        self._parts.append(rows)
        return rows

    def _values(self, rows: SelectBuilder, column: int, beside: int | None = None) -> list[Any]:
        """A column's different values, NULL aside, in the rows where the column `beside` is not NULL either."""
        context = self._context
        needed = [column] if beside is None else [column, beside]
        whole = add_filter(context, rows, lambda each: [sql.is_not_null(each.values[at]) for at in needed])
        found = context.arrow_of(distinct(context, project_values(whole, [whole.values[column]])))
        return python_values(found.arrays[0], found.types[0])

    def _report(self, description: str, rows: int | None) -> None:
        target = ", ".join(each.name for each in self._scan.tables).lower()
        self._context.report(Event("EXECUTE", "FRONTIER", description, target, rows))


def _kind_of_key(type_: ValueType) -> Plain | None:
    if isinstance(type_, Exact) or type_ is Plain.NUMBER:
        return Plain.NUMBER
    return Plain.STRING if type_ is Plain.STRING else None


def _keys_of(constants: Endpoints, kind: Plain | None) -> Sequence[Any] | None:
    """The constants as keys, if there are some and all are of this kind."""
    keys: list[Any] = []
    for constant in map(value_of, constants):
        if kind is Plain.NUMBER and (number := number_of(constant)) is not None:
            keys.append(number)
        elif kind is Plain.STRING and isinstance(constant, Literal) and isinstance(constant.value, str):
            keys.append(constant.value)
        elif constant != Literal(None):
            return None
    return keys if constants else None
