"""Trees and headings as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from relix.algebra.heading import Heading
from relix.algebra.node import fold
from relix.algebra.relations import Lateral, Name, Rel, TableCall
from relix.algebra.scalars import Call
from relix.analysis.labels import kind_of, label_of, op_of, relation_name, written_inputs
from relix.analysis.schema.headings import heading_of

T = TypeVar("T")


def schema_json(heading: Heading) -> dict[str, object]:
    return {"open": heading.open, "columns": [{"name": c.name, "type": c.type.code} for c in heading.columns]}


def tree_json(root: T, fields: Callable[[T], Mapping[str, object]], children: Callable[[T], Sequence[T]]) -> str:
    """One line: each node's `fields`, then its `children`, parents first. `json` alone would recurse on the depth."""
    written = []
    pending: list[tuple[T] | str] = [(root,)]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            written.append(item)
            continue
        own = json.dumps({**fields(item[0]), "children": []}, ensure_ascii=False, separators=(",", ":"))
        written.append(own.removesuffix("]}"))
        pending.append("]}")
        for from_last, child in enumerate(reversed(children(item[0]))):
            pending += [",", (child,)] if from_last else [(child,)]
    return "".join(written)


def render_json(root: Rel) -> str:
    """The logical tree as written. If any of it is not bound, the schemas are null."""
    bound = fold(root, lambda node, parts: all(parts) and _is_bound(node))

    def fields(relation: Rel) -> dict[str, object]:
        named = {}
        if isinstance(relation, Name):
            named = {"relation": relation_name(relation), "kind": kind_of(relation.symbol)}
        return {
            "op": op_of(relation),
            "label": label_of(relation),
            **named,
            "schema": schema_json(heading_of(relation)) if bound else None,
            "materialization": relation.materialization,
        }

    return tree_json(root, fields, written_inputs)


def _is_bound(node: object) -> bool:
    if isinstance(node, Name):
        return node.symbol is not None
    return not isinstance(node, Call | TableCall | Lateral) or node.function is not None
