"""The preamble phase: inlines views, and simplifies the ρ that inlining leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from relix.algebra.heading import Heading
from relix.algebra.node import Node, derive_cached, postorder
from relix.algebra.operators.in_engine import Loop
from relix.algebra.operators.subqueries import Subquery
from relix.algebra.relations import Join, JoinKind, Lateral, Name, Rel, Rename, TableCall, View, scalars_of
from relix.algebra.scalars import Call, Literal
from relix.algebra.types import ANY, ScalarType
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail, is_repeatable, reads
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError
from relix.rewrite.barriers import Subtree, rebuild, rewritable_inputs, subtrees_of
from relix.rewrite.column_references import refs_of
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import may_fail, reads_unbounded

# Binds names as the text of the query was bound.
Binder = Callable[[Node], Node]

# The most operators that are written out at each use of a view that is used more than once.
_MAX_COPY_SIZE = 200


def inline_views(root: Rel, context: RewriteContext, bind: Binder | None, deepest: float) -> Rel:
    """INLINE-001: V → ρ V (body), for views no more than `deepest` operators below the root."""
    subtrees = subtrees_of(root, _inputs_or_body)
    loop_names = {(subtree.relation.name.lower(),) for subtree in subtrees if isinstance(subtree.relation, Loop)}
    depths = {subtrees[-1]: 0}
    inlined: set[Subtree] = set()
    for subtree in reversed(subtrees):
        if subtree not in depths:
            continue
        if view := _view_named(subtree.relation):
            copied = subtree.readers > 1 or subtree.inputs[0].readers > 1
            if depths[subtree] >= deepest or (copied and _size(view.body) > _MAX_COPY_SIZE):
                continue
            if bind and not all(_means_the_same(part, bind) for part in _written_parts(view.body)):
                continue
            if loop_names and any(_is_called(part, loop_names) for part in _written_parts(view.body)):
                continue
            inlined.add(subtree)
        for each in subtree.inputs:
            depths[each] = max(depths.get(each, 0), depths[subtree] + 1)

    new: dict[Subtree, Rel] = {}
    for subtree in filter(depths.__contains__, subtrees):
        relation = subtree.relation
        if not isinstance(relation, Name):
            new[subtree] = rebuild(relation, [new[each] for each in subtree.inputs])
        elif subtree in inlined:
            name = ".".join(relation.parts)
            new[subtree] = Rename(new[subtree.inputs[0]], name, span=relation.span)
            context.firings.append(("INLINE-001", f"inlined the view {name}"))
        else:
            new[subtree] = relation
    context.qualifiers = _qualifiers(new[subtrees[-1]])
    return new[subtrees[-1]]


def _written_parts(root: Node) -> Iterator[Node]:
    return postorder(
        root, lambda part: (*part.children, part.relation) if isinstance(part, Subquery) else part.children
    )


def _means_the_same(part: Node, bind: Binder) -> bool:
    """False for a name that is private to the view's file, or is something else where the query is written."""
    if not isinstance(part, Name | Call | TableCall | Lateral):
        return True
    try:
        return bind(part.replace(symbol=None) if isinstance(part, Name) else part.replace(function=None)) == part
    except AnalysisError:
        return False


def _is_called(part: Node, names: set[tuple[str]]) -> bool:
    return isinstance(part, Name) and tuple(map(str.lower, part.parts)) in names


def _view_named(relation: Rel) -> View | None:
    return relation.symbol if isinstance(relation, Name) and isinstance(relation.symbol, View) else None


def _inputs_or_body(relation: Rel) -> tuple[Rel, ...]:
    view = _view_named(relation)
    return (view.body,) if view else rewritable_inputs(relation)


def _size(root: Rel) -> int:
    return derive_cached(root, "_size", lambda relation: 1 + sum(map(_size, reads(relation))), reads)


def _qualifiers(root: Rel) -> set[str]:
    scalars = (scalar for relation in postorder(root, rewritable_inputs) for scalar in scalars_of(relation))
    dotted = {ref.parts for scalar in scalars for ref in refs_of(scalar) if len(ref.parts) > 1}
    return {".".join(parts[:end]).lower() for parts in dotted for end in range(1, len(parts))}


@rule("RENAME-001", "merged two ρ", Rename, over=Rename)
def rename_once(outer: Rename, context: RewriteContext) -> Rel | None:
    """ρ V (ρ W … R) = ρ V … R"""
    if outer.columns or outer.pairs or not outer.name:
        return None
    return outer.input.replace(name=outer.name)


@rule("RENAME-002", "dropped a ρ that no qualifier needs", Rename)
def drop_unused_name(rename: Rename, context: RewriteContext) -> Rel | None:
    """ρ V (R) = R, where no reference could tell"""
    return None if rename.columns or rename.pairs else rename.input


@rule("RENAME-003", "dropped the renaming of a column to itself", Rename)
def drop_idle_pairs(rename: Rename, context: RewriteContext) -> Rel | None:
    """ρ (a → a, …) R = ρ (…) R"""
    if not rename.pairs or (source := heading_of(rename.input)).open:
        return None
    names = set(source.names)
    pairs = tuple((old, new) for old, new in rename.pairs if old != new or new not in names)
    if pairs == rename.pairs:
        return None
    return rename.replace(pairs=pairs) if pairs or rename.name else rename.input


@rule("RENAME-004", "composed two renamings", Rename, over=Rename)
def compose_pairs(outer: Rename, context: RewriteContext) -> Rel | None:
    """ρ (b → d) (ρ (a → b) R) = ρ (a → d) R"""
    inner = outer.input
    assert isinstance(inner, Rename)
    if not outer.pairs or not inner.pairs or (source := heading_of(inner.input)).open:
        return None
    if {old.lower() for old, _ in outer.pairs} & {old.lower() for old, _ in inner.pairs}:
        return None
    pairs = tuple((old, new) for old, new in zip(source.names, heading_of(outer).names, strict=True) if old != new)
    name = outer.name or inner.name
    return Rename(inner.input, name, pairs=pairs, span=outer.span) if pairs or name else inner.input


@rule("LATERAL-001", "made a LATERAL that reads no column a ×", Lateral)
def uncorrelated_lateral(lateral: Lateral, context: RewriteContext) -> Rel | None:
    """L LATERAL f(c) = L × f(c)"""
    if lateral.outer or not lateral.parts:
        return None
    call = TableCall(lateral.parts, lateral.arguments, lateral.function, span=lateral.span)
    for argument in lateral.arguments:
        # Only LATERAL refuses a NULL or nested argument.
        if refs_of(argument) or Literal(None) in postorder(argument):
            return None
        type_ = type_of(argument, Heading())
        if type_ is ANY or not isinstance(type_, ScalarType) or can_fail(argument, Heading()):
            return None
    # × may run the call even when L has no row.
    if not is_repeatable(call) or may_fail(call) or reads_unbounded(call):
        return None
    return Join(lateral.input, call, JoinKind.PRODUCT, span=lateral.span)
