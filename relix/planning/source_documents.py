"""Source documents: passes each row's stored document up beside its columns, so that a copy keeps its BSON types."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from relix.algebra.heading import Column, Heading
from relix.algebra.relations import ColumnUse, Item, Name, NaturalJoin, Project, Rel, Rename, Unnest, View
from relix.algebra.scalars import Call, Ref
from relix.algebra.symbols import ConnectionTable
from relix.algebra.types import STRING
from relix.analysis.column_pruning import source_positions
from relix.analysis.schema.headings import heading_of

_MOST_OPERATORS = 200  # a tree that uses views twice may be exponentially large


@dataclass(frozen=True)
class Origins:
    """Where a relation's carried columns come from."""

    # By name in lower case: the column that has the source document, and the field in it.
    fields: dict[str, tuple[str, str]] = field(default_factory=dict)
    # In schema-on-read rows: the column whose document has every other field, under the same name.
    rest: str | None = None

    def of(self, name: str) -> tuple[str, str] | None:
        return self.fields.get(name.lower()) or ((self.rest, name) if self.rest else None)


class SourceDocuments:
    """The documents of one tree's tables, on connections of a kind. `columns` names the columns that hold them."""

    def __init__(self, kind: str) -> None:
        self._kind, self._origins = kind, Origins()
        self.columns: list[str] = []

    def add_to(self, root: Rel) -> Rel:
        widened, self._origins = _widen(root, self._kind, self.columns, itertools.count())
        return widened

    def origin_of(self, column: str) -> tuple[str, str] | None:
        return self._origins.of(column)


def _widen(relation: Rel, kind: str, added: list[str], visits: Iterator[int]) -> tuple[Rel, Origins]:
    if next(visits) > _MOST_OPERATORS:
        return relation, Origins()
    if isinstance(relation, Name):
        if isinstance(view := relation.symbol, View):
            body, origins = _widen(view.body, kind, added, visits)
            return relation.replace(symbol=view.replace(body=body)), origins
        if isinstance(table := relation.symbol, ConnectionTable) and table.connection.kind == kind:
            added.append(f"$source{len(added)}")
            return _widen_table(relation, table, added[-1])
        return relation, Origins()
    headings = list(map(heading_of, relation.inputs))
    is_open = any(each.open for each in headings)
    passes = relation.column_use is ColumnUse.COPIED or isinstance(relation, Project | NaturalJoin | Unnest)
    if not passes or relation.gives_set or not headings or (isinstance(relation, Rename) and relation.columns):
        return relation, Origins()
    if is_open and len(headings) > 1 and not relation.gives_subset:
        return relation, Origins()
    count, before = 1 if relation.gives_subset else len(headings), len(added)
    widened = [_widen(each, kind, added, visits) for each in relation.inputs[:count]]
    if len(added) == before:
        return relation, Origins()
    origins = _pass_on(relation, headings, [each for _, each in widened])
    result = relation.with_inputs([*(each for each, _ in widened), *relation.inputs[count:]])
    if isinstance(result, Project):
        result = result.replace(items=(*result.items, *(Item(Ref((name,))) for name in added[before:])))
    return result, origins


def _widen_table(name: Name, table: ConnectionTable, column: str) -> tuple[Rel, Origins]:
    marked = table.replace(text_columns=((column, ""),))
    if table.heading.open:
        return name.replace(symbol=marked), Origins(rest=column)
    fields = {each.name.lower(): (column, each.name) for each in table.heading.columns if not each.sized}
    heading = Heading((*table.heading.columns, Column(column, STRING)))
    return name.replace(symbol=marked.replace(heading=heading)), Origins(fields)


def _without_fallbacks(projection: Project) -> Project:
    """COALESCE counts as a copy of its first column, since a stored value is only restored where it is equal."""

    def first_choice(item: Item) -> Item:
        call = item.value
        if isinstance(call, Call) and call.parts[-1].lower() == "coalesce":
            return item.replace(value=call.arguments[0])
        return item

    return projection.replace(items=tuple(map(first_choice, projection.items)))


def _pass_on(relation: Rel, headings: list[Heading], given: list[Origins]) -> Origins:
    heading, first = heading_of(relation), given[0]
    if relation.gives_subset:
        return first
    if not headings[0].open:
        sources = [origins.of(name) for origins, each in zip(given, headings, strict=True) for name in each.names]
        copying = _without_fallbacks(relation) if isinstance(relation, Project) else relation
        found = [None if at is None else sources[at] for at in source_positions(copying, heading, headings)]
        return Origins({name.lower(): each for name, each in zip(heading.names, found, strict=True) if each})
    if isinstance(relation, Project):
        values = (each.value for each in relation.items)
        pairs = [
            (v.parts[0], n)
            for v, n in zip(values, heading.names, strict=True)
            if isinstance(v, Ref) and not v.parts[1:]
        ]
        return Origins({new.lower(): origin for old, new in pairs if (origin := first.of(old))})
    renamed = relation.pairs if isinstance(relation, Rename) else ()
    return Origins(
        first.fields | {new.lower(): origin for old, new in renamed if (origin := first.of(old))}, first.rest
    )
