"""Rules for π, and for μ beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from relix.algebra.heading import Heading
from relix.algebra.node import fold, postorder
from relix.algebra.relations import Aggregate, AggregateItem, Item, Project, Rel, Select, Unnest
from relix.algebra.scalars import Ref, Scalar
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.rewrite.column_references import copied_columns, named_item, refs_of, substitute_refs, target_of
from relix.rewrite.constants import is_constant
from relix.rewrite.driver import RewriteContext, rule
from relix.rewrite.row_facts import is_empty, is_unbounded_generator
from relix.rewrite.rules.filter_pushdown.conjuncts import filter_of

# Merging stops at an item of this many nodes, or a chain of views would build one expression as long as itself.
_MAX_MERGED_ITEM = 64


@rule("PROJ-001", "dropped a π of all its input's columns", Project)
def drop_identity(project: Project, context: RewriteContext) -> Rel | None:
    """π a, b (R) = R, where R has just a and b"""
    source = heading_of(project.input)
    if source.open or len(project.items) != len(source.columns):
        return None
    return project.input if copied_columns(project) == list(range(len(source.columns))) else None


@rule("PROJ-002", "merged two π", Project, over=Project)
def merge_projections(outer: Project, context: RewriteContext) -> Rel | None:
    """π f(x) (π e → x (R)) = π f(e) (R), where that works out no e twice"""
    inner = outer.input
    assert isinstance(inner, Project)
    between = heading_of(inner)
    targets = {ref: target_of(ref, between) for item in outer.items for ref in refs_of(item.value)}
    if any(path for _, path in targets.values()) or not all(map(is_repeatable, inner.items)):
        return None
    sources = {ref: inner.items[position] for ref, (position, _) in targets.items()}
    computed = {ref for ref, item in sources.items() if not isinstance(item.value, Ref) and not is_constant(item.value)}
    if computed and max(Counter(targets[ref] for ref in _uses(outer) if ref in computed).values()) > 1:
        return None
    items = []
    for index, (item, name) in enumerate(zip(outer.items, heading_of(outer).names, strict=True)):
        value = substitute_refs(item.value, {ref: sources[ref].value for ref in refs_of(item.value)})
        if not isinstance(item.value, Ref) and not computed.isdisjoint(refs_of(item.value)) and _is_large(value):
            return None
        # An alias also takes away the column's origin.
        aliased = item.alias or (isinstance(item.value, Ref) and sources[item.value].alias)
        items.append(named_item(name, value, index, bool(aliased)))
    return Project(inner.input, tuple(items), span=outer.span)


def _uses(project: Project) -> list[Ref]:
    parts = (part for item in project.items for each in postorder(item) for part in each.children)
    return [part for part in parts if isinstance(part, Ref)]


def _is_large(value: Scalar) -> bool:
    return fold(value, lambda _, sizes: 1 + sum(sizes)) > _MAX_MERGED_ITEM


@rule("PROJ-003", "moved π below σ", Project, over=Select)
def project_below_selection(project: Project, context: RewriteContext) -> Rel | None:
    """π l (σ p R) = σ p (π l R), where l is columns only, and has those of p"""
    select = project.input
    assert isinstance(select, Select)
    if None in (copied := copied_columns(project)) or is_empty(select) or is_unbounded_generator(select.input):
        return None
    places = {source: position for position, source in enumerate(copied) if source is not None}
    predicate = filter_of(select.where, heading_of(select))
    moved = predicate.remap(places, heading_of(project)) if predicate.columns else None
    return moved and Select(project.replace(input=select.input), moved.predicate(heading_of(project)), span=select.span)


@rule("NEST-001", "dropped a COLLECT that μ undoes", Unnest, over=Aggregate)
def unnest_collected(unnest: Unnest, context: RewriteContext) -> Rel | None:
    """μ g (γ k, COLLECT(x) → g (R)) = π k, x → g (R)"""
    heading = heading_of(unnest)
    match unnest:
        case Unnest(Aggregate(source, keys, (AggregateItem("COLLECT", (x,), is_bare=True),)), column, False, None):
            if heading.position(column) == len(keys) and all(map(is_repeatable, (*keys, x))):
                return projection([*keys, Item(x, heading.names[-1])], heading, source)
    return None


def projection(items: Sequence[Item], heading: Heading, source: Rel) -> Project:
    """A π that gives another operator's items the names of its `heading`."""
    named = enumerate(zip(heading.names, items, strict=True))
    return Project(source, tuple(named_item(name, item.value, at, bool(item.alias)) for at, (name, item) in named))


@rule("NEST-003", "moved π below μ", Project, over=Unnest)
def project_below_unnest(project: Project, context: RewriteContext) -> Rel | None:
    """π l (μ c R) = μ c (π l R), where l is columns only, and has c once"""
    unnest = project.input
    assert isinstance(unnest, Unnest)
    if unnest.ordinality or None in (copied := copied_columns(project)):
        return None
    array = heading_of(unnest).position(unnest.column)
    if copied.count(array) != 1 or heading_of(project).position(unnest.column) != copied.index(array):
        return None
    return unnest.replace(input=project.replace(input=unnest.input))
