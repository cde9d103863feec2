"""Column pruning (PROJ-004): each table and each input of a join gives only the columns that are read above it.

No reference is rewritten. Where one relies on a name like `id_r`, the column that causes the suffix is kept.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.operators.analytics import AsOfJoin, IntervalJoin
from relix.algebra.operators.in_engine import InEngine
from relix.algebra.operators.subqueries import operands_of
from relix.algebra.relations import (
    Binary,
    ColumnUse,
    Join,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Unary,
    Unnest,
    scalars_of,
)
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.symbols import Table
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.rewrite.barriers import Subtree, rebuild
from relix.rewrite.column_references import named_item, refs_of, scope_of, target_of, without_suffix
from relix.rewrite.driver import RewriteContext

_JOINS = (Join, AsOfJoin, IntervalJoin, NaturalJoin)

# In a longer chain of joins, a π between each two would nest the text too deeply.
_MAX_JOINS_NARROWED = 32


@dataclass
class _RequiredColumns:
    """Columns that are read, by position. The `named` ones are found by their present name, which must last."""

    read: set[int] = field(default_factory=set)
    named: set[int] = field(default_factory=set)

    def add_named(self, positions: Iterable[int | None]) -> _RequiredColumns:
        found = {position for position in positions if position is not None}
        self.read |= found
        self.named |= found
        return self

    def add_read_by(self, scalars: Iterable[Scalar], heading: Heading) -> _RequiredColumns:
        for ref in {ref for scalar in scalars for ref in refs_of(scalar)}:
            position, _ = target_of(ref, heading)
            self.read.add(position)
            if heading.columns[position].origin != (".".join(ref.parts[:-1]).lower(), ref.parts[-1].lower()):
                self.named.add(position)
        return self

    def part(self, start: int, width: int) -> _RequiredColumns:
        read, named = ({p - start for p in each if 0 <= p - start < width} for each in (self.read, self.named))
        return _RequiredColumns(read, named)


class _Pruned(NamedTuple):
    relation: Rel
    kept: Sequence[int]  # where each of its columns was before


def prune(root: Rel, context: RewriteContext) -> Rel:
    subtrees = context.subtrees(root)
    needs = {subtree: _RequiredColumns() for subtree in subtrees}
    needs[subtrees[-1]] = _all_columns(root)
    asked: dict[Subtree, list[_RequiredColumns]] = {}
    for subtree in reversed(subtrees):
        asked[subtree] = _needs_of_inputs(subtree.relation, needs[subtree]) if subtree.inputs else []
        for each, need in zip(subtree.inputs, asked[subtree], strict=True):
            needs[each].read |= need.read
            needs[each].named |= need.named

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


def _all_columns(relation: Rel) -> _RequiredColumns:
    return _RequiredColumns().add_named(range(len(heading_of(relation).columns)))


def _is_prunable(relation: Rel) -> bool:
    """Whether pruning knows the operator, and its inputs' columns have fixed positions."""
    if isinstance(relation, Rename):
        known = not relation.columns
    elif isinstance(relation, Unary) and not isinstance(relation, InEngine):
        known = relation.column_use is ColumnUse.COMPUTED or _keeps_positions(relation)
    else:
        known = isinstance(relation, _JOINS)
    return known and not any(heading_of(each).open for each in relation.inputs)


def _needs_of_inputs(relation: Rel, need: _RequiredColumns) -> list[_RequiredColumns]:
    if not _is_prunable(relation):
        return [_all_columns(each) for each in relation.inputs]
    if isinstance(relation, Binary):
        left, right = heading_of(relation.left), heading_of(relation.right)
        split = _needs_of_natural_join if isinstance(relation, NaturalJoin) else _needs_of_join
        return split(relation, need, left, right)
    source = scope_of(relation)
    if isinstance(relation, Project):
        return [
            _RequiredColumns().add_read_by(
                (relation.items[index].value for index in _items_kept(relation, need)), source
            )
        ]
    if isinstance(relation, Rename):
        # A ρ also makes each column answer to its present name, as in `B.id_r`. Where that matters, it must stay.
        stays = not relation.name and any(c.origin and c.origin[1] != c.name.lower() for c in source.columns)
        return [
            _RequiredColumns().add_named(
                [*need.read, *(source.position(old) for old, _ in relation.pairs[:1] if stays)]
            )
        ]
    passed = need.part(0, len(source.columns)) if _keeps_positions(relation) else _RequiredColumns()
    return [passed.add_read_by(scalars_of(relation), source).add_named(map(source.position, relation.named_columns))]


def _keeps_positions(relation: Rel) -> bool:
    """Whether an operator's first columns are its input's. μ changes the values of one, but not its place."""
    return relation.column_use is ColumnUse.COPIED or isinstance(relation, Unnest)


def _needs_of_join(join: Binary, need: _RequiredColumns, left: Heading, right: Heading) -> list[_RequiredColumns]:
    both, width = scope_of(join), len(left.columns)
    joint = need.part(0, len(both.columns))
    if not isinstance(join, IntervalJoin):
        joint.add_read_by(scalars_of(join), both)
    before = left.columns + right.columns
    if stems := {without_suffix(before[p].name) for p in joint.named if both.columns[p].name != before[p].name}:
        joint.add_named(p for p, column in enumerate(before) if without_suffix(column.name) in stems)
    needs = [joint.part(0, width), joint.part(width, len(right.columns))]
    if isinstance(join, IntervalJoin):
        needs[0].add_read_by([join.left_start, join.left_end], left)
        needs[1].add_read_by([join.right_start, join.right_end], right)
    return needs


def _needs_of_natural_join(
    join: Binary, need: _RequiredColumns, left: Heading, right: Heading
) -> list[_RequiredColumns]:
    common, width = common_columns(left, right), len(left.columns)
    rest = _unmerged(left, right)
    mine = [i for i, _ in common] + [position for position in need.read if position < width]
    theirs = [j for _, j in common] + [rest[position - width] for position in need.read if position >= width]
    return [_RequiredColumns().add_named(mine), _RequiredColumns().add_named(theirs)]


def _unmerged(left: Heading, right: Heading) -> list[int]:
    return [position for position, name in enumerate(right.names) if left.position(name) is None]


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
    first, width = inputs[0].kept, len(heading_of(relation.inputs[0]).columns)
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
            kept = first
        case NaturalJoin(left, right):
            places = {j: at for at, j in enumerate(_unmerged(heading_of(left), heading_of(right)), width)}
            kept = [*first, *(places[j] for j in inputs[1].kept if j in places)]
        case Binary():
            kept = [*first, *(width + j for j in inputs[1].kept if width + j in whole)]
        case _:
            kept = [*first, *whole[width:]] if _keeps_positions(relation) else whole
    return _Pruned(rebuild(relation, sources), kept)


def _narrow(source: _Pruned, read: set[int], context: RewriteContext) -> _Pruned:
    """A π of the columns that are read, if there are others. Rows that are only counted keep their first."""
    places = [at for at, position in enumerate(source.kept) if position in read] or [0]
    if len(places) >= len(source.kept) or (heading := heading_of(source.relation)).open:
        return source
    names = [heading.columns[at].name for at in places]
    project = Project(source.relation, tuple(named_item(name, Ref((name,)), 0) for name in names))
    context.report("PROJ-004", f"kept {len(places)} of {len(source.kept)} columns", project)
    return _Pruned(project, [source.kept[at] for at in places])
