"""The EXPLAIN tree: the plan as people and programs see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from relix.algebra.events import Event
from relix.algebra.heading import Heading
from relix.algebra.node import fold
from relix.algebra.values import escape_controls
from relix.analysis.introspection.tree_drawing import draw_tree
from relix.analysis.introspection.tree_json import schema_json, tree_json
from relix.errors import expect
from relix.planning.explain.actuals import Actual, Totals, rows_text
from relix.planning.explain.picture import DUCKDB, Box, Picture, Place, draw

_LONGEST_LABEL, _LONGEST_OTHER_QUERY = 160, 2000


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 40]} … {text[-37:]}"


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
    place: Place = field(default=DUCKDB, repr=False)
    actual: Actual | None = None  # in an analysed plan, for a source or the top of a stage

    @cached_property
    def detail(self) -> str:
        """The condition, columns, keys or aggregates that the label leaves out. A long list is shortened."""
        return self._detail()

    @property
    def summary(self) -> str:
        """The label and the detail. Only a native query is never shortened."""
        label = self.label if self.op == "PushedScan" else _shortened(self.label, _LONGEST_LABEL)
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
    totals: Totals | None = None  # of the run, if the plan was analysed

    def _remarks(self) -> dict[ExplainNode, tuple[list[str], list[str]]]:
        """Each node's notes, and its reason if it has one, without what a node below it has said."""
        found = {}

        def visit(node: ExplainNode, below: list[frozenset[str]]) -> frozenset[str]:
            said = frozenset[str]().union(*below)
            reasons = [f"not pushed: {node.reason}"] if node.reason else []
            found[node] = [each for each in node.notes if each not in said], [r for r in reasons if r not in said]
            return said.union(node.notes, reasons)

        fold(self.plan, visit, children_of)
        return found

    def _estimate(self, node: ExplainNode) -> list[str]:
        rows = self.estimates.rows(node)
        return [] if rows is None else [f"~{rows_text(rows)}"]

    def text(self) -> str:
        """The plan as `Relation.explain` gives it."""
        remarks, drawn = self._remarks(), []

        def line(node: ExplainNode) -> str:
            drawn.append(node.actual or Actual())
            notes, reason = remarks[node]
            parts = [node.summary, *(f"⟨{note}⟩" for note in notes), *self._estimate(node), *reason]
            return escape_controls("  ".join(parts))

        tree = draw_tree(self.plan, line, children_of)
        if not self.totals:
            return tree
        # The figures go to the left, where no long query can push them out of sight.
        others = self.totals.other_queries
        also = (f"Also sent to {each.connection}: {_shortened(each.text, _LONGEST_OTHER_QUERY)}" for each in others)
        lines = [*tree.splitlines(), *map(escape_controls, also)]
        figures = [each.texts() for each in (*drawn, *(query.actual for query in others))]
        widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
        lines = ["  ".join([*map(str.rjust, own, widths), text]) for own, text in zip(figures, lines, strict=True)]
        return "".join(f"{each}\n" for each in (*lines, *map(escape_controls, self.totals.lines())))

    def draw(self) -> Picture:
        """The plan as `Relation.draw` gives it."""
        remarks = self._remarks()

        def box(node: ExplainNode, children: list[Box]) -> Box:
            title, detail = node.summary.removesuffix(f" {node.detail}"), node.detail
            if node.op == "PushedScan":
                title = f"PushedScan [{node.place.kind}/{node.place.name}]"
                detail = node.label.removeprefix(f"{title} ")
            figures = self._estimate(node)
            if node.actual:
                figures = [str(node.actual), *(f"(expected {each})" for each in figures)]
            notes, reason = remarks[node]
            is_reference = node.op == "RecursiveRef" or "shared" in node.fields
            return Box(title, detail, [*notes, *reason], " ".join(figures), node.place, is_reference, children)

        return draw(fold(self.plan, box, children_of), self.totals.lines() if self.totals else ())

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.text().rstrip("\n"))

    def json(self) -> str:
        """The plan as `Relation.explain_json` gives it."""

        def fields(node: ExplainNode) -> dict[str, object]:
            reason = {"notPushed": node.reason} if node.reason else {}
            notes = {"notes": node.notes} if node.notes else {}
            size = {"estimatedRows": self.estimates.rows(node), **(node.actual.fields() if node.actual else {})}
            total = {"total": self.totals.fields()} if self.totals and node is self.plan else {}
            return {
                "op": node.op,
                **node.fields,
                **notes,
                **reason,
                **size,
                **total,
                "schema": schema_json(node.schema),
            }

        return tree_json(self.plan, fields, children_of)
