"""Column pruning (PROJ-004): each table and each input of a join gives only the columns that are read above it.

No reference is rewritten. Where one relies on a name like `id_r`, the column that causes the suffix is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.node import postorder
from relix.algebra.operators.analytics import AsOfJoin, IntervalJoin
from relix.algebra.operators.in_engine import InEngine
from relix.algebra.operators.subqueries import operands_of
from relix.algebra.relations import (
    ColumnUse,
    Join,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Unary,
    Unnest,
)
from relix.algebra.scalars import Ref
from relix.algebra.symbols import Table
from relix.analysis.column_pruning import (
    all_columns,
    by_input,
    clause_evaluated,
    columns_needed,
    positions_read,
    source_positions,
)
from relix.analysis.schema.headings import heading_of
from relix.rewrite.barriers import Subtree, rebuild
from relix.rewrite.column_references import named_item, scope_of, target_of, without_suffix
from relix.rewrite.driver import RewriteContext

_JOINS = (Join, AsOfJoin, IntervalJoin, NaturalJoin)

# In a longer chain of joins, a π between each two would nest the text too deeply.
_MAX_JOINS_NARROWED = 32


class _RequiredColumns(NamedTuple):
    """Columns that are read, by position. The `named` ones are found by their present name, which must last."""

    read: set[int]
    named: set[int]


class _Pruned(NamedTuple):
    relation: Rel
    kept: Sequence[int]  # where each of its columns was before


def prune(root: Rel, context: RewriteContext) -> Rel:
    subtrees = context.subtrees(root)
    needs = {subtree: _RequiredColumns(set(), set()) for subtree in subtrees}
    (whole,) = all_columns([heading_of(root)])
    needs[subtrees[-1]] = _RequiredColumns(whole, whole)
    asked: dict[Subtree, list[_RequiredColumns]] = {}
    for subtree in reversed(subtrees):
        asked[subtree] = _needs_of_inputs(subtree.relation, needs[subtree]) if subtree.inputs else []
        for each, need in zip(subtree.inputs, asked[subtree], strict=True):
            needs[each].read.update(need.read)
            needs[each].named.update(need.named)

    under_projection = {subtree.inputs[0] for subtree in subtrees if isinstance(subtree.relation, Project)}
    long_chain = sum(isinstance(subtree.relation, _JOINS) for subtree in subtrees) > _MAX_JOINS_NARROWED
    new: dict[Subtree, _Pruned] = {}
    for subtree in subtrees:
        relation, inputs = subtree.relation, [new[each] for each in subtree.inputs]
        if isinstance(relation, _JOINS) or (isinstance(relation, Rename) and relation.pairs):
            inputs = [
                each if long_chain and _is_plain_join(each.relation, relation) else _narrow(each, need.read, context)
                for each, need in zip(inputs, asked[subtree], strict=True)
            ]
        new[subtree] = _rebuild_pruned(relation, inputs, needs[subtree], context)
        if isinstance(relation, Name) and isinstance(relation.symbol, Table) and subtree not in under_projection:
            new[subtree] = _narrow(new[subtree], needs[subtree].read, context)
    return new[subtrees[-1]].relation


def _is_plain_join(relation: Rel, reader: Rel) -> bool:
    return isinstance(relation, _JOINS) and not isinstance(reader, Rename)


def _is_prunable(relation: Rel) -> bool:
    """Whether pruning knows the operator, and its inputs' columns have fixed positions."""
    if isinstance(relation, Rename):
        known = not relation.columns
    elif isinstance(relation, Unary) and not isinstance(relation, InEngine):
        known = relation.column_use is not ColumnUse.OPAQUE or isinstance(relation, Unnest)
    else:
        known = isinstance(relation, _JOINS)
    return known and not any(heading_of(each).open for each in relation.inputs)


def _needs_of_inputs(relation: Rel, need: _RequiredColumns) -> list[_RequiredColumns]:
    heading, inputs = heading_of(relation), [heading_of(each) for each in relation.inputs]
    if not _is_prunable(relation):
        return [_RequiredColumns(each, each) for each in all_columns(inputs)]
    # This rule drops the items of π, and no other operator's.
    wanted = set(_items_kept(relation, need)) if isinstance(relation, Project) else need.read
    if relation.column_use is ColumnUse.COMPUTED and not isinstance(relation, Project):
        wanted = set(range(len(heading.columns)))
    read = columns_needed(relation, heading, inputs, wanted)
    if isinstance(relation, Rename | NaturalJoin):
        # A ρ also makes each column answer to its present name, as in `B.id_r`. Where that matters, it must stay.
        renamed = any(each.origin and each.origin[1] != each.name.lower() for each in inputs[0].columns)
        if isinstance(relation, Rename) and not relation.name and renamed:
            read[0].update(positions_read((Ref((old,)) for old, _ in relation.pairs[:1]), inputs[0]))
        return [_RequiredColumns(each, each) for each in read]
    named = by_input(_found_by_name(relation, inputs, wanted, need.named, read), inputs)
    return [_RequiredColumns(mine | by_name, by_name) for mine, by_name in zip(read, named, strict=True)]


def _found_by_name(
    relation: Rel, inputs: list[Heading], wanted: set[int], named_above: set[int], read: list[set[int]]
) -> set[int]:
    """The input columns whose present names must last, with those that give a join's columns their suffixes."""
    scope = scope_of(relation)
    is_computed = relation.column_use is ColumnUse.COMPUTED
    named = set() if is_computed else {position for position in named_above if position < len(scope.columns)}
    if isinstance(relation, IntervalJoin):
        named |= read[0] | {len(inputs[0].columns) + position for position in read[1]}
    else:
        parts = clause_evaluated(relation, heading_of(relation), wanted)
        for ref in {each for part in parts for each in postorder(part) if type(each) is Ref}:
            position, _ = target_of(ref, scope)
            if scope.columns[position].origin != (".".join(ref.parts[:-1]).lower(), ref.parts[-1].lower()):
                named.add(position)
    before = [name for each in inputs for name in each.names]
    stems = {without_suffix(before[position]) for position in named if scope.columns[position].name != before[position]}
    return named.union(position for position, name in enumerate(before) if stems and without_suffix(name) in stems)


def _items_kept(project: Project, need: _RequiredColumns) -> Sequence[int]:
    names = heading_of(project).names
    kept = sorted(need.read) or [0]
    # An unaliased column that is called `id_1` would lose either that name or its origin with the first `id`.
    items = ((project.items[index], names[index]) for index in kept)
    numbered = any(isinstance(item.value, Ref) and not item.alias and item.value.parts[-1] != n for item, n in items)
    # A subquery may be the only place in which a loop's step mentions the loop.
    mentions_loop = len(kept) < len(names) and any(map(free_loop_refs, operands_of(project)[1:]))
    return range(len(names)) if numbered or mentions_loop else kept


def _rebuild_pruned(relation: Rel, inputs: list[_Pruned], need: _RequiredColumns, context: RewriteContext) -> _Pruned:
    """An operator over its pruned inputs."""
    whole = range(len(heading_of(relation).columns))
    sources = [each.relation for each in inputs]
    if not inputs or not _is_prunable(relation):
        return _Pruned(rebuild(relation, sources), whole)
    first = inputs[0].kept
    match relation:
        case Project(items=items) if len(kept := _items_kept(relation, need)) < len(items):
            names = heading_of(relation).names
            fewer = (named_item(names[i], items[i].value, at, bool(items[i].alias)) for at, i in enumerate(kept))
            context.report("PROJ-004", f"narrowed a π to {len(kept)} of its {len(items)} items", relation)
            return _Pruned(relation.replace(input=sources[0], items=tuple(fewer)), kept)
        case Rename(source, name, pairs=pairs):
            present = set(first)
            pairs = tuple(pair for pair in pairs if heading_of(source).position(pair[0]) in present)
            if pairs != relation.pairs:
                return _Pruned(relation.replace(input=sources[0], pairs=pairs) if pairs or name else sources[0], first)
    if relation.column_use is ColumnUse.COMPUTED:
        return _Pruned(rebuild(relation, sources), whole)
    headings = [heading_of(each) for each in relation.inputs]
    width = len(headings[0].columns)
    left = {*first, *(width + position for each in inputs[1:] for position in each.kept)}
    copies = source_positions(relation, heading_of(relation), headings)
    return _Pruned(rebuild(relation, sources), [at for at in whole if copies[at] is None or copies[at] in left])


def _narrow(source: _Pruned, read: set[int], context: RewriteContext) -> _Pruned:
    """A π of the columns that are read, if there are others. Rows that are only counted keep their first."""
    places = [at for at, position in enumerate(source.kept) if position in read] or [0]
    if len(places) >= len(source.kept) or (heading := heading_of(source.relation)).open:
        return source
    names = [heading.columns[at].name for at in places]
    project = Project(source.relation, tuple(named_item(name, Ref((name,)), 0) for name in names))
    context.report("PROJ-004", f"kept {len(places)} of {len(source.kept)} columns", project)
    return _Pruned(project, [source.kept[at] for at in places])
