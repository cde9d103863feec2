"""The EXPLAIN tree: the plan as people and programs see it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.analysis.introspection.tree_drawing import draw_tree
from relix.analysis.introspection.tree_json import schema_json, tree_json
from relix.errors import expect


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

    def text(self) -> str:
        """The plan as `Relation.explain` gives it."""
        nodes = postorder(self.plan, lambda node: node.children)
        estimated = any(self.estimates.rows(node) is not None for node in nodes)

        def line(node: ExplainNode) -> str:
            rows = self.estimates.rows(node)
            size = f"  ~{'?' if rows is None else rows} rows" if estimated else ""
            notes = "".join(f"  ⟨{note}⟩" for note in node.notes)
            return node.label + notes + size + (f"  not pushed: {node.reason}" if node.reason else "")

        return draw_tree(self.plan, line, lambda node: node.children)

    def json(self) -> str:
        """The plan as `Relation.explain_json` gives it."""

        def fields(node: ExplainNode) -> dict[str, object]:
            reason = {"notPushed": node.reason} if node.reason else {}
            notes = {"notes": node.notes} if node.notes else {}
            size = {"estimatedRows": self.estimates.rows(node), "schema": schema_json(node.schema)}
            return {"op": node.op, **node.fields, **notes, **reason, **size}

        return tree_json(self.plan, fields, lambda node: node.children)
