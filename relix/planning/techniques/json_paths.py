"""Has a source extract the fields that are read of its JSON columns, so that the documents stay there."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Set
from typing import NamedTuple

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import Item, Project, Rename
from relix.algebra.scalars import Ref, Scalar, StructValue
from relix.algebra.types import ANY
from relix.planning.plan.executable import Note
from relix.planning.plan.nodes import PlanNode
from relix.planning.plan.path_demands import Path
from relix.syntax.render.renderer import render


class Extraction(NamedTuple):
    """Operators over a plan node, which together give its rows again, but for the fields that nothing reads."""

    unqualified: PlanNode  # so that no path is taken for a relation's column
    extracted: PlanNode  # for the source: the same columns, and then one for each path
    rebuilt: PlanNode  # for here: each document is a struct of those
    note: Note


def extract_paths(source: PlanNode, paths: Mapping[int, Set[Path]]) -> Extraction:
    """`paths` are by the positions of JSON columns, none of which is read whole."""
    names = source.heading.names
    columns = [Column(each.name, each.type) for each in source.heading.columns]
    unqualified = PlanNode(Rename(source.node, None, tuple(names)), (source,), Heading(tuple(columns)))
    items = [Item(Ref((name,))) for name in names]
    values = [each.value for each in items]
    for position, wanted in paths.items():
        leaves: dict[Path, Scalar] = {}
        for path in _outermost(wanted):
            name = path[-1]
            while Heading(tuple(columns)).position(name) is not None:
                name += "_"
            columns.append(Column(name, ANY))
            items.append(Item(Ref((names[position], *path)), name))
            leaves[path] = Ref((name,))
        values[position] = _struct_of(leaves)
    extracted = PlanNode(Project(unqualified.node, tuple(items)), (unqualified,), Heading(tuple(columns)))
    rebuilt = PlanNode(Project(extracted.node, tuple(map(Item, values, names))), (extracted,), source.heading)
    shown = ", ".join(render(each.value) for each in items[len(names) :])
    return Extraction(unqualified, extracted, rebuilt, Note("JSON-PATHS", f"the source extracts {shown}"))


def _outermost(paths: Set[Path]) -> list[Path]:
    return sorted(path for path in paths if not any(path[:end] in paths for end in range(len(path))))


def _struct_of(leaves: Mapping[Path, Scalar]) -> Scalar:
    if () in leaves:
        return leaves[()]
    names: Collection[str] = dict.fromkeys(path[0] for path in leaves)
    inner = ({path[1:]: value for path, value in leaves.items() if path[0] == name} for name in names)
    return StructValue(tuple(names), tuple(map(_struct_of, inner)))
