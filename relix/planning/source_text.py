"""Source text: delivers a carried column as the text that its source prints, for values that no type of ours holds.

The table gets a second column, which is passed up beside the first. Operators go on reading the first, and if none
does, it is never transferred.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from relix.algebra.heading import Column, Heading
from relix.algebra.node import postorder
from relix.algebra.operators.analytics import IntervalJoin
from relix.algebra.relations import (
    ColumnUse,
    Item,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    SetKind,
    SetOperation,
    Unnest,
    View,
)
from relix.algebra.scalars import Ref
from relix.algebra.symbols import ConnectionTable, FileTable
from relix.algebra.types import STRING
from relix.analysis.column_pruning import source_positions
from relix.analysis.schema.headings import heading_of

# A relation, and the position of one of its columns.
_Column = tuple[Rel, int]


def with_source_text(root: Rel, names: Iterable[str]) -> tuple[Rel, set[str]]:
    """Rewrites a tree to give these columns as source text. Also gives those for which that was possible."""
    heading, texts = heading_of(root), {}
    for number, name in enumerate(names):
        position = heading_of(root).position(name)
        if position is not None and (widened := _add_text_column((root, position), f"$text{number}")):
            root, texts[name] = widened, f"$text{number}"
    if texts:
        root = Project(root, tuple(Item(Ref((texts.get(name, name),)), name) for name in heading.names))
    return root, set(texts)


def _add_text_column(top: _Column, name: str) -> Rel | None:
    widened: dict[_Column, Rel] = {}
    met: dict[_Column, _Column] = {}  # the walk tells columns apart by identity
    for column in postorder(top, lambda above: [met.setdefault(each, each) for each in _find_sources(above).values()]):
        inputs = {index: widened[source] for index, source in _find_sources(column).items()}
        if (relation := _widen(column, inputs, name)) is None:
            return None
        widened[column] = relation
    return widened[top]


def _inputs(relation: Rel) -> Sequence[Rel]:
    symbol = relation.symbol if isinstance(relation, Name) else None
    return (symbol.body,) if isinstance(symbol, View) else relation.inputs


def _find_sources(column: _Column) -> dict[int, _Column]:
    """The columns that one copies, by their input's index; none if one more column would change the rows."""
    relation, position = column
    inputs = _inputs(relation)
    if isinstance(relation, SetOperation) and relation.kind is SetKind.UNION_ALL:
        return {index: (each, position) for index, each in enumerate(inputs)}
    passes = relation.column_use is ColumnUse.COPIED or isinstance(
        relation, Project | NaturalJoin | Unnest | IntervalJoin
    )
    headings = list(map(heading_of, inputs))
    source = source_positions(relation, heading_of(relation), headings)[position]
    if passes and not relation.gives_set and source is not None:
        for index, heading in enumerate(headings):
            if source < len(heading.columns):
                return {index: (inputs[index], source)}
            source -= len(heading.columns)
    return {}


def _widen(column: _Column, inputs: dict[int, Rel], name: str) -> Rel | None:
    relation, position = column
    if isinstance(relation, Name) and isinstance(table := relation.symbol, ConnectionTable | FileTable):
        texts = (*table.text_columns, (name, table.heading.columns[position].name))
        heading = Heading((*table.heading.columns, Column(name, STRING)))
        return relation.replace(symbol=table.replace(heading=heading, text_columns=texts))
    places = {heading_of(each).position(name) for each in inputs.values()}
    if len(places) != 1:
        return None
    if isinstance(relation, Name) and isinstance(relation.symbol, View):
        return relation.replace(symbol=relation.symbol.replace(body=inputs[0]))
    if isinstance(relation, Project):
        return relation.replace(input=inputs[0], items=(*relation.items, Item(Ref((name,)))))
    if isinstance(relation, Rename) and relation.columns:
        at = places.pop()
        return relation.replace(input=inputs[0], columns=(*relation.columns[:at], name, *relation.columns[at:]))
    return relation.with_inputs([inputs.get(index, each) for index, each in enumerate(relation.inputs)])
