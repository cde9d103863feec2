"""Column references: the columns that an expression reads, and how to refer to them under another heading."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.node import Node, derive_cached, postorder, transform
from relix.algebra.relations import Binary, Item, Join, Project, Rel, Unary
from relix.algebra.scalars import Ref, Scalar
from relix.analysis.schema.column_names import concat_headings, item_name
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError

# A column's position, then the struct fields read from it.
Target = tuple[int, tuple[str, ...]]


def nothing_below(_: Node) -> tuple[Any, ...]:
    return ()


def scope_of(relation: Rel) -> Heading:
    """The heading that an operator's expressions read."""
    if isinstance(relation, Join) and relation.kind.filters:
        return derive_cached(relation, "_scope", lambda j: concat_headings(*map(heading_of, j.inputs)), nothing_below)
    if isinstance(relation, Binary):
        return heading_of(relation)
    return heading_of(relation.input) if isinstance(relation, Unary) else Heading()


def refs_of(scalar: Scalar) -> tuple[Ref, ...]:
    """The distinct references in an expression, left to right."""
    if type(scalar) is Ref:
        return (scalar,)
    return derive_cached(scalar, "_refs", _find_refs, nothing_below)


def _find_refs(scalar: Scalar) -> tuple[Ref, ...]:
    return tuple(dict.fromkeys(each for each in postorder(scalar) if type(each) is Ref))


def target_of(ref: Ref, closed: Heading) -> Target:
    found = resolve(ref, closed)
    assert found.position is not None
    return found.position, found.path


def column_of(scalar: Scalar, heading: Heading) -> int | None:
    """The position of the column, if the expression is one whole column of a closed heading."""
    if not isinstance(scalar, Ref) or heading.open:
        return None
    position, path = target_of(scalar, heading)
    return None if path else position


def columns_read(scalars: Iterable[Scalar], closed: Heading) -> set[int]:
    return {target_of(ref, closed)[0] for scalar in scalars for ref in refs_of(scalar)}


def copied_columns(project: Project) -> list[int | None]:
    """For each item of a π, the input column that it copies, if it does."""

    def find(_: Project) -> list[int | None]:
        source = heading_of(project.input)
        return [column_of(item.value, source) for item in project.items]

    return derive_cached(project, "_copied", find, nothing_below)


def ref_to(written: Ref, target: Target, closed: Heading) -> Ref | None:
    """A reference to `target`: the written one if it leads there, else the column's bare name.

    None only for a path whose first part would be taken for a relation.
    """
    position, path = target
    bare = (closed.columns[position].name, *path)
    if written.parts == bare and not path:
        return written
    # Where no column has an origin any qualifier is accepted, but it would name nothing.
    if (closed.has_origins or len(written.parts) == len(bare)) and _leads_to(written, target, closed):
        return written
    ref = Ref(bare, span=written.span)
    return ref if not path or _leads_to(ref, target, closed) else None


def _leads_to(ref: Ref, target: Target, closed: Heading) -> bool:
    if len(ref.parts) == 1:
        return (closed.position(ref.parts[0]), ()) == target
    try:
        return target_of(ref, closed) == target
    except AnalysisError:
        return False


def without_suffix(name: str) -> str:
    """A name in lower case, without the suffixes that joins add."""
    return re.split(r"_r[0-9]*(?=_r|$)", name.lower(), maxsplit=1)[0]


def substitute_refs(scalar: Scalar, values: Mapping[Ref, Scalar]) -> Scalar:
    if all(old is new for old, new in values.items()):
        return scalar
    return transform(scalar, lambda each: values.get(each, each) if isinstance(each, Ref) else each)


def named_item(name: str, value: Scalar, index: int, aliased: bool = False) -> Item:
    """The item at `index` of a π, with an alias only if it needs one to be called `name`."""
    plain = Item(value)
    return Item(value, name) if aliased or item_name(plain, f"_col{index}") != name else plain
