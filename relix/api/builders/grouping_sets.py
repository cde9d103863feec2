"""Builders for grouping sets, which stand among the keys of `Relation.aggregate`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import KeySet, KeySets
from relix.algebra.relations import AggregateItem, Item
from relix.api.builders import arguments as given
from relix.api.builders.arguments import Value
from relix.api.builders.expressions import Aggregation, Named, col, node_of
from relix.syntax.parser.parse import parse_group_key

Key = Value | Named


@dataclass(frozen=True, eq=False)
class Sets:
    """Grouping sets, as `rollup`, `cube` and `grouping_sets` build them."""

    form: str
    parts: tuple[tuple[Key, ...], ...]


def rollup(*keys: Key | Iterable[Key]) -> Sets:
    """ROLLUP: groups by all the keys, by all but the last, and so on down to none."""
    return Sets("ROLLUP", (tuple(given.flatten(keys)),))


def cube(*keys: Key | Iterable[Key]) -> Sets:
    """CUBE: groups by every subset of the keys, of which there may be 12."""
    return Sets("CUBE", (tuple(given.flatten(keys)),))


def grouping_sets(*sets: Key | Iterable[Key]) -> Sets:
    """GROUPING SETS: groups by each of these, a key or a list of keys. `[]` gives the grand total."""
    return Sets("GROUPING SETS", tuple(tuple(given.as_list(each)) for each in sets))


def grouping(*keys: Value) -> Aggregation:
    """GROUPING: a bit for each of these key columns, the last one lowest, set where the row's set lacks that key."""
    return Aggregation(AggregateItem("GROUPING", tuple(node_of(col(k) if isinstance(k, str) else k) for k in keys)))


def group_key(key: Key | Sets, heading: Heading) -> Item | KeySets:
    if not isinstance(key, Sets):
        is_text = isinstance(key, str) and heading.position(key) is None
        return parse_group_key(str(key)) if is_text else given.item(key, heading)
    sets = [KeySet(tuple(given.item(each, heading) for each in part)) for part in key.parts]
    return KeySets(key.form, tuple(sets) if key.form == "GROUPING SETS" else sets[0].keys)
