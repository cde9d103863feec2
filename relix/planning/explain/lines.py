"""The plan's line, and its JSON fields, for each operator that runs here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from relix.algebra import relations as r
from relix.algebra.operators import analytics as a
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.scalars import Literal
from relix.algebra.values import display
from relix.analysis.labels import label_of, lateral_text, relation_name
from relix.analysis.schema.analytic_headings import bucket_seconds
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.join_headings import asof_comparisons
from relix.planning.plan.nodes import PlanNode
from relix.syntax.render.renderer import render
from relix.syntax.render.templates import frame_text


class Line(NamedTuple):
    op: str
    label: str
    fields: dict[str, object]


_BARE = {r.Select: "Select", r.Project: "Project", r.Rename: "Rename", r.Sort: "Sort", r.Divide: "Division"}


def simple_line(op: str, **fields: object) -> Line:
    return Line(op, op, fields)


def set_line(kind: r.SetKind) -> Line:
    return Line("SetOp", f"SetOp {kind.name}", {"kind": kind.name.lower()})


def join_line(kind: str, algorithm: str, build: str) -> Line:
    fields: dict[str, object] = {"kind": kind.lower(), "algorithm": algorithm.lower(), "build": build.lower()}
    return Line("Join", f"Join {kind}/{algorithm} build={build}", fields)


def listed_field(key: str, names: Sequence[str]) -> dict[str, object]:
    return {key: list(names)} if names else {}


def order_specs(keys: Sequence[r.SortKey]) -> list[str]:
    return [
        f"{render(key.value)} {'DESC' if key.descending else 'ASC'}{' NULLS FIRST' * key.nulls_first}" for key in keys
    ]


def _cut(count: int, offset: int) -> tuple[str, dict[str, object]]:
    most = None if count == r.EVERY_ROW else count
    text = f"{'ALL' if most is None else most}{f' OFFSET {offset}' if offset else ''}"
    return text, {"count": most, "offset": offset or None}


def line_of(plan_node: PlanNode, ordered: bool) -> Line:
    """For all but views, ∘, ∆, the in-engine operators and the joins that have a build side."""
    node = plan_node.node
    if plan_node.is_empty:
        return simple_line("Empty")
    match node:
        case r.Name() | r.Truth():
            name = relation_name(node) if isinstance(node, r.Name) else render(node)
            if not plan_node.stop:
                return Line("Scan", f"Scan {name}", {"source": name})
            bound = f"n {plan_node.stop[0]} {display(plan_node.stop[1])}"
            return Line("Scan", f"Scan {name} ⟨produce while {bound}⟩", {"source": name, "produceWhile": bound})
        case r.Distinct() | r.Grouped():
            return simple_line("Distinct" if isinstance(node, r.Distinct) else "Aggregate", streaming=False)
        case r.Limit():
            text, fields = _cut(node.count, node.offset)
            return Line("Limit", f"Limit {text}", fields)
        case a.Top():
            text, fields = _cut(node.count, node.offset)
            per = f" PER {', '.join(node.per)}" if node.per else ""
            fields |= {"groupingAttributes": list(node.per)} | ({"withTies": True} if node.with_ties else {})
            return Line("TopK", f"TOP {text}{' WITH TIES' * node.with_ties}{per}", fields)
        case r.SetOperation():
            return set_line(node.kind)
        case r.Unnest(column=column, outer=outer, ordinality=ordinality):
            label = f"Unnest {column}{' OUTER' * outer}" + (f" ORDINALITY {ordinality}" if ordinality else "")
            return Line(
                "Unnest", label, {"column": column, "outer": outer} | ({"ordinality": ordinality} if ordinality else {})
            )
        case r.ForAll(keys=keys):
            return Line("Universal", f"Universal {', '.join(keys)}".rstrip(), {"groupingAttributes": list(keys)})
        case Widened(value=value):
            return simple_line("Project" if value else "Number")
        case Restored(number=number):
            return simple_line("Sort" if number and ordered else "Project")
        case r.Lateral(parts=parts, arguments=arguments, outer=outer):
            fields = {"functionName": ".".join(parts), "arguments": [render(each) for each in arguments]}
            return Line(
                "LateralJoin",
                f"LateralJoin {'OUTER ' * outer}{lateral_text(node)}",
                fields | ({"outer": True} if outer else {}),
            )
        case a.AsOfJoin():
            return _as_of(plan_node, node)
        case a.IntervalJoin():
            return _interval(plan_node, node)
    return simple_line(_BARE[type(node)]) if type(node) in _BARE else _analytic(node)


def _as_of(plan_node: PlanNode, node: a.AsOfJoin) -> Line:
    sign = asof_comparisons(node, *(each.heading for each in plan_node.inputs))[-1].operator
    direction, strict = "backward" if sign in "≥>" else "forward", sign in "<>"
    within = display(node.within.value) if isinstance(node.within, Literal) else None
    marks = [
        direction,
        strict and "strict",
        node.inner and "inner",
        within and f"within {within}",
        node.ties_first and "ties(first)",
    ]
    ties = "first" if node.ties_first else "last"
    fields = {"direction": direction, "strict": strict, "inner": node.inner, "tieBreak": ties, "tolerance": within}
    return Line("AsOfJoin", "AsOfJoin " + "/".join(mark for mark in marks if isinstance(mark, str)), fields)


def _interval(plan_node: PlanNode, node: a.IntervalJoin) -> Line:
    left, right = (each.heading for each in plan_node.inputs)
    ends = (node.left_start, left), (node.left_end, left), (node.right_start, right), (node.right_end, right)
    at = [resolve(*end).position for end in ends]
    keys = "leftStartIdx", "leftEndIdx", "rightStartIdx", "rightEndIdx"
    label = "IntervalJoin {} [{},{};{},{}]".format(node.relation, *("?" if each is None else each for each in at))
    return Line(
        "IntervalJoin", label, {"relation": node.relation.lower(), **dict(zip(keys, at, strict=True)), "merge": False}
    )


def _analytic(node: r.Rel) -> Line:
    label = label_of(node)
    fields: dict[str, object]
    match node:
        case a.Window() | a.Rolling():
            rolling = isinstance(node, a.Rolling)
            arguments = (node.argument,) if isinstance(node, a.Rolling) else node.arguments
            fields = {
                "kind": "rolling" if rolling else "window",
                "function": f"{node.function}({', '.join(map(render, arguments))})",
                "frame": frame_text(node.frame) if isinstance(node, a.Rolling) else "PARTITION",
                **listed_field("partitionKeys", node.per),
                "sortSpecs": order_specs(node.order),
                "outputColumn": node.name,
            }
            return Line("Window", label, fields)
        case a.Sessionize():
            fields = {
                "orderColumn": node.column,
                "threshold": render(node.gap),
                **listed_field("partitionKeys", node.per),
            }
            return Line("Sessionize", label, {**fields, "sessionColumn": node.name})
        case a.Downsample():
            seconds = bucket_seconds(node)
            fields = {"timestampColumn": node.column, "intervalSeconds": seconds, "function": node.function.lower()}
            fields |= listed_field("groupingKeys", node.per) | ({"maxRows": node.max_rows} if node.max_rows else {})
            return Line("Downsample", label.replace(f"'{node.width}'", f"{seconds}s"), fields)
        case a.Pivot():
            return Line(
                "Pivot",
                label,
                {"valueColumn": node.value, "keyColumn": node.key, **listed_field("groupKeys", node.per)},
            )
        case a.Unpivot():
            return Line(
                "Unpivot", label, {"columns": list(node.columns), "nameColumn": node.name, "valueColumn": node.value}
            )
        case a.Seeded():
            fields = {} if node.seed is None else {"seed": node.seed}
            if isinstance(node, a.Sample):
                return Line("BernoulliSample", label, {"probability": float(node.probability), **fields})
            count = {"count": node.count} if isinstance(node, a.ReservoirSample) else {}
            return Line(type(node).__name__, label, {**count, **fields})
    return Line(type(node).__name__, label, listed_field("partitionKeys", node.partition_keys or ()))
