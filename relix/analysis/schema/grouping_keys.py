"""Grouping keys: the key columns of a γ, and its grouping sets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.node import Node, transform
from relix.algebra.operators.aggregates import KeySet, KeySets
from relix.algebra.relations import AggregateItem, Item
from relix.algebra.scalars import Call, Ref, Scalar
from relix.analysis.schema.column_names import item_name
from relix.analysis.schema.column_resolution import resolve
from relix.errors import AnalysisError
from relix.syntax.render.renderer import render

MAX_CUBE_KEYS = 12
MAX_GROUPING_SETS = 65_536


class GroupingKeys(NamedTuple):
    columns: list[Item]
    # For each set, the positions of the columns that it has.
    sets: list[frozenset[int]]


def expand_grouping_sets(elements: Sequence[Item | KeySets], source: Heading) -> GroupingKeys:
    """Expands keys to grouping sets. Equal expressions go together, and are one column unless an alias asks for
    another.
    """
    positions: dict[Scalar, list[int]] = {}
    columns: list[Item] = []
    seen: dict[int, Scalar] = {}

    def register(key: Item) -> Scalar:
        if id(key) not in seen:
            seen[id(key)] = normalize_names(key.value, source)
            own = positions.setdefault(seen[id(key)], [])
            if not own or (key.alias and key.alias.lower() not in (item_name(columns[i], "").lower() for i in own)):
                own.append(len(columns))
                columns.append(key)
        return seen[id(key)]

    _check_size(elements)
    combined = [[register(k) for part in parts for k in part] for parts in itertools.product(*map(_sets_of, elements))]
    return GroupingKeys(columns, [frozenset(i for meaning in each for i in positions[meaning]) for each in combined])


def grouping_positions(item: AggregateItem, columns: Sequence[Item], source: Heading) -> list[int]:
    """The key column of each argument of a GROUPING."""
    meanings = [normalize_names(key.value, source) for key in columns]
    found = []
    for argument in item.arguments:
        if (meaning := normalize_names(argument, source)) not in meanings:
            raise AnalysisError(f"GROUPING takes keys of its γ, and {render(argument)} is none", argument.span)
        found.append(meanings.index(meaning))
    return found


def normalize_names(value: Scalar, source: Heading) -> Scalar:
    """Normalises an expression, so that all the spellings of its names compare equal."""

    def normalize_name(node: Node) -> Node:
        if isinstance(node, Ref) and not source.open:
            found = resolve(node, source)
            return Ref((str(found.position), *map(str.lower, found.path)))
        return node.replace(parts=tuple(map(str.lower, node.parts))) if isinstance(node, Ref | Call) else node

    return transform(value, normalize_name)


def _sets_of(element: Item | KeySets) -> Iterable[Sequence[Item]]:
    if isinstance(element, Item):
        return [[element]]
    keys = element.keys
    if element.form == "ROLLUP":
        return [keys[:size] for size in range(len(keys), -1, -1)]
    if element.form == "CUBE":
        return [list(itertools.compress(keys, kept)) for kept in itertools.product((True, False), repeat=len(keys))]
    return [part.keys for part in element.parts if isinstance(part, KeySet)]


def _check_size(elements: Sequence[Item | KeySets]) -> None:
    counts = []
    for element in (each for each in elements if isinstance(each, KeySets)):
        size = len(element.parts)
        if not size:
            raise AnalysisError(f"{element.form} lists nothing", element.span)
        if element.form == "CUBE" and size > MAX_CUBE_KEYS:
            raise AnalysisError(f"CUBE takes at most {MAX_CUBE_KEYS} keys, not {size}", element.span)
        counts.append(2**size if element.form == "CUBE" else size + (element.form == "ROLLUP"))
        if math.prod(counts) > MAX_GROUPING_SETS:
            raise AnalysisError(f"a γ has at most {MAX_GROUPING_SETS:,} grouping sets", element.span)
