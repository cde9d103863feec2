"""The rules for the graph operators and TREE."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal

from relix.algebra import relations as r
from relix.algebra.operators import in_engine as e
from relix.algebra.relations import Item, NaturalJoin, Project, Rel
from relix.algebra.scalars import Arithmetic, Compare, IsNull, Literal, Ref, Scalar
from relix.analysis.schema.headings import heading_of
from relix.provenance.columns import columns_read, named
from relix.provenance.contributors.steps import Step, Walker, join_back, without_known
from relix.provenance.selection import Selection, match_on, union_all

_ZERO, _ONE = Literal(Decimal(0)), Literal(Decimal(1))
# A wanted pair goes from `start` to `goal`, and an edge from `tail` to `head`.
_START, _GOAL, _TAIL, _HEAD = named(("start", "goal", "tail", "head"))


def _project(relation: Rel, **values: Scalar) -> Rel:
    return Project(relation, tuple(Item(v, None if v == Ref((name,)) else name) for name, v in values.items()))


def _ends(graph: e.Graph) -> list[Ref]:
    return named((graph.a, graph.b))


def _is_edge(graph: e.Graph) -> Selection:
    return Selection(tuple(IsNull(end, True) for end in _ends(graph)))


def _directions(graph: e.Search) -> list[list[Ref]]:
    return [_ends(graph), _ends(graph)[::-1]] if graph.undirected else [_ends(graph)]


def _edges(graph: e.Search, **more: Scalar) -> Rel:
    rows = _is_edge(graph).of(graph.input)
    return union_all([_project(rows, tail=tail, head=head, **more) for tail, head in _directions(graph)])


def _rows_of(graph: e.Search, used: Rel, more: Sequence[Ref] = (), keys: Sequence[Ref] = ()) -> Iterator[Step]:
    """The input's rows that are one of the `used` edges."""
    for ends in _directions(graph):
        yield graph.input, Selection(matches=(match_on([*ends, *more], used, [_TAIL, _HEAD, *keys], not_null=True),))


def _reach(walker: Walker, base: Rel, edges: Rel, near: Ref, far: Ref) -> Rel:
    """The rows of `base`, and those that come of moving their column `near` along edges to their end `far`."""
    name, names = walker.fresh_name("Reached"), heading_of(base).names
    reached = NaturalJoin(e.Recur(name, heading_of(base).qualified(name)), edges)
    return e.Fix(
        name, base, _project(reached, **{each: far if Ref((each,)) == near else Ref((each,)) for each in names})
    )


def closure(walker: Walker, graph: e.Closure, wanted: Selection) -> Iterator[Step]:
    """An edge contributes if a wanted pair's start reaches its tail, and its head reaches that pair's goal."""
    (a, b), edges = _ends(graph), _edges(graph)
    pairs = _project(wanted.of(graph), start=a, goal=b)
    read = columns_read(wanted.conditions, heading_of(graph))
    if a in read and b in read:
        onward = _reach(walker, _project(pairs, start=_START, tail=_START), edges, _TAIL, _HEAD)
        back = _reach(walker, _project(pairs, head=_GOAL, goal=_GOAL), edges, _HEAD, _TAIL)
        used: Rel = NaturalJoin(NaturalJoin(NaturalJoin(onward, edges), back), pairs)
    elif b in read:
        used = NaturalJoin(_reach(walker, _project(pairs, head=_GOAL), edges, _HEAD, _TAIL), edges)
    else:
        used = NaturalJoin(_reach(walker, _project(pairs, tail=_START), edges, _TAIL, _HEAD), edges)
    yield from _rows_of(graph, used)
    # A node is paired with itself for being the end of an edge.
    for end in _ends(graph) if graph.reflexive else ():
        loops = r.Select(pairs, Compare(_START, "=", _GOAL))
        yield graph.input, _is_edge(graph).matching(match_on([end], loops, [_START], not_null=True))


def path(walker: Walker, graph: e.Path, wanted: Selection) -> Iterator[Step]:
    """An edge is on a shortest walk if the distances to it and from it add up to that walk's length."""
    (a, b), depth = _ends(graph), Ref((graph.depth,))
    pairs = _project(wanted.of(graph), start=a, goal=b, hops=depth)
    distances = r.Select(graph.replace(min_hops=1), Compare(a, "≠", b))
    from_starts = match_on([a], pairs, [_START], not_null=True).join(distances.input)
    to_goals = match_on([b], pairs, [_GOAL], not_null=True).join(distances.input)
    onward = _project(distances.replace(input=from_starts), start=a, tail=b, before=depth)
    back = _project(distances.replace(input=to_goals), head=a, goal=b, after=depth)
    onward = union_all([onward, r.Distinct(_project(pairs, start=_START, tail=_START, before=_ZERO))])
    back = union_all([back, r.Distinct(_project(pairs, head=_GOAL, goal=_GOAL, after=_ZERO))])
    walks = NaturalJoin(NaturalJoin(NaturalJoin(onward, _edges(graph)), back), pairs)
    before, after, hops = named(("before", "after", "hops"))
    yield from _rows_of(
        graph, r.Select(walks, Compare(Arithmetic(Arithmetic(before, "+", _ONE), "+", after), "=", hops))
    )


def trace(walker: Walker, graph: e.Trace, wanted: Selection) -> Iterator[Step]:
    (a, b), (weight, route) = _ends(graph), named((graph.weight, graph.route))
    stop, place, cost = named(("stop", "place", "cost"))
    stops = r.Unnest(_project(wanted.of(graph), start=a, goal=b, stop=route), "stop", ordinality="place")
    tails = _project(stops, start=_START, goal=_GOAL, tail=stop, place=Arithmetic(place, "+", _ONE))
    legs = NaturalJoin(tails, _project(stops, start=_START, goal=_GOAL, head=stop, place=place))
    # Of parallel edges the best counts. The test leaves out NaN, which is no weight.
    edges = r.Select(_edges(graph, cost=weight), Compare(Arithmetic(cost, "-", cost), "=", _ZERO))
    best = r.AggregateItem("MAX" if graph.maximize else "MIN", (cost,), "cost")
    on_routes = match_on([_TAIL, _HEAD], legs, [_TAIL, _HEAD], not_null=True).join(edges)
    yield from _rows_of(graph, r.Aggregate(on_routes, (Item(_TAIL), Item(_HEAD)), (best,)), [weight], [cost])


def cluster(walker: Walker, graph: e.Cluster, wanted: Selection) -> Iterator[Step]:
    node, label = named((graph.a, graph.label))
    members = match_on([label], wanted.of(graph), [label], not_null=True).join(graph)
    yield graph.input, _is_edge(graph).matching(match_on([node], members, [node], not_null=True))


def tree(walker: Walker, operator: e.Tree, wanted: Selection) -> Iterator[Step]:
    key, parent = named((operator.key, operator.parent))
    source, roots = join_back(walker, operator, wanted, 0, [key, parent])
    yield source, without_known(roots)
    edges = _project(operator.input, tail=parent, head=key)
    below = _reach(walker, _project(wanted.of(operator), tail=key), edges, _TAIL, _HEAD)
    yield source, Selection(matches=(match_on([parent], below, [_TAIL], not_null=True),))
