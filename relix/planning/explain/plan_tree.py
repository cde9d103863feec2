"""The EXPLAIN tree: the plan as people and programs see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import fold
from relix.algebra.values import escape_controls
from relix.analysis.introspection.tree_drawing import draw_tree
from relix.analysis.introspection.tree_json import schema_json, tree_json
from relix.errors import expect

_LONGEST_LABEL = 160


@dataclass(frozen=True, eq=False)
class ExplainNode:
    """One line of a plan. `reason` says why an operator just above a PushedScan was not pushed too."""

    op: str
    label: str
    schema: Heading
    children: tuple[ExplainNode, ...] = field(default=(), repr=False)
    fields: Mapping[str, object] = field(default_factory=dict, repr=False)
    reason: str | None = None
    notes: tuple[str, ...] = ()  # what is done here to move less data
    # Every run describes its plan for the events, so the text is only made for a reader.
    _detail: Callable[[], str] = field(default=str, repr=False)

    @cached_property
    def detail(self) -> str:
        """The condition, columns, keys or aggregates that the label leaves out. A long list is shortened."""
        return self._detail()

    @property
    def summary(self) -> str:
        """The label and the detail. Only a native query is never shortened."""
        label = self.label
        if self.op != "PushedScan" and len(label) > _LONGEST_LABEL:
            label = f"{label[: _LONGEST_LABEL - 40]} … {label[-37:]}"
        return f"{label} {self.detail}" if self.detail else label


def children_of(node: ExplainNode) -> tuple[ExplainNode, ...]:
    return node.children


@dataclass(frozen=True)
class Estimates:
    """Estimated sizes, by plan node."""

    _rows: Mapping[ExplainNode, int | None] = field(repr=False)

    def rows(self, node: ExplainNode) -> int | None:
        """None when unknown."""
        expect(isinstance(node, ExplainNode), "rows takes a node of the plan", node)
        return self._rows.get(node)


@dataclass(frozen=True)
class Plan:
    """What would run, and where: the root node `plan`, its `estimates`, and the `events` of planning."""

    plan: ExplainNode
    estimates: Estimates
    events: tuple[Event, ...]

    def remarks(self) -> dict[ExplainNode, tuple[list[str], list[str]]]:
        """Each node's notes, and its reason if it has one, without what a node below it has said."""
        found = {}

        def visit(node: ExplainNode, below: list[frozenset[str]]) -> frozenset[str]:
            said = frozenset[str]().union(*below)
            reasons = [f"not pushed: {node.reason}"] if node.reason else []
            found[node] = [each for each in node.notes if each not in said], [r for r in reasons if r not in said]
            return said.union(node.notes, reasons)

        fold(self.plan, visit, children_of)
        return found

    def text(self) -> str:
        """The plan as `Relation.explain` gives it."""
        remarks = self.remarks()

        def line(node: ExplainNode) -> str:
            rows = self.estimates.rows(node)
            notes, reason = remarks[node]
            size = [] if rows is None else [f"~{rows} row{'s' * (rows != 1)}"]
            return escape_controls("  ".join([node.summary, *(f"⟨{note}⟩" for note in notes), *size, *reason]))

        return draw_tree(self.plan, line, children_of)

    def json(self) -> str:
        """The plan as `Relation.explain_json` gives it."""

        def fields(node: ExplainNode) -> dict[str, object]:
            reason = {"notPushed": node.reason} if node.reason else {}
            notes = {"notes": node.notes} if node.notes else {}
            size = {"estimatedRows": self.estimates.rows(node), "schema": schema_json(node.schema)}
            return {"op": node.op, **node.fields, **notes, **reason, **size}

        return tree_json(self.plan, fields, children_of)
