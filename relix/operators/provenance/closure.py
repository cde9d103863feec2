"""Annotated CLOSURE and RCLOSURE: the ⊕ over all walks of the ⊗ of their edges, found one length at a time."""

from __future__ import annotations

import itertools

from relix.algebra.operators.in_engine import Closure
from relix.algebra.relations import SetKind
from relix.analysis.schema.headings import derive_heading
from relix.errors import QueryExecutionError
from relix.lowering.relations.aggregation.grouping import distinct
from relix.lowering.relations.rows import add_filter
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars.mixed import to_common_type
from relix.lowering.select_builder import SelectBuilder, ensure_plain
from relix.operators.arrays import numbers_in
from relix.operators.host import Host, Stored
from relix.operators.numbered_rows import equi_join, project_values
from relix.operators.provenance.annotated_rows import (
    annotate,
    concatenate,
    order_by_position,
    pair_position,
    split,
    with_positions,
)
from relix.operators.provenance.sql_semiring import SqlSemiring
from relix_dialects import portable as sql


def annotated_closure(
    host: Host, semiring: SqlSemiring, node: Closure, source: SelectBuilder
) -> tuple[SelectBuilder, int]:
    """Gives an annotated SELECT with a row for each length of walk, and the bound on its positions."""
    context = host.context

    def with_ends(builder: SelectBuilder) -> SelectBuilder:
        builder = ensure_plain(context, builder)
        ends, _ = to_common_type(context, [builder.named(node.a), builder.named(node.b)])
        builder = annotate(project_values(builder, ends), *builder.values[-2:])
        return add_filter(context, builder, lambda edges: [sql.is_not_null(end) for end in edges.values[:2]])

    links = host.store(order_by_position(semiring.merge(host.apply(with_ends, source))))
    ends = [
        project_values(builder, [builder.values[end]]).unordered()
        for end, builder in enumerate([links.read(), links.read()])
    ]
    everyone = distinct(context, build_compound(context, SetKind.UNION_ALL, ends, ends[0].heading))
    nodes = host.store(ensure_plain(context, everyone).but(natural=True))
    edges = _number_edges(host, semiring, links, nodes, node.undirected)
    if semiring.refuses_cycles and (cycle := _describe_cycle(host, edges, nodes)):
        raise QueryExecutionError(
            f"CLOSURE has no {semiring.refuses_cycles} provenance: its edges hold a cycle, {cycle}, so there are "
            "infinitely many walks. Leave out one of its edges with a σ on the input, "
            "or use the cheapest-route semiring"
        )
    known = _find_walks(host, semiring, node, edges, nodes.rows)
    parts = [(with_positions(known.read()), known.rows)]
    if node.reflexive:
        builder = _with_ids(nodes)
        parts.append(
            (annotate(project_values(builder, [builder.values[1]] * 2), semiring.one(), builder.values[1]), nodes.rows)
        )
    walks, position_bound = concatenate(context, parts)
    heading = derive_heading(node, [split(source)[0].heading])
    own, annotation, position = split(_map_nodes(host, walks, nodes, to_ids=False))
    return annotate(own.but(heading=heading), annotation, position), position_bound


def _with_ids(nodes: Stored) -> SelectBuilder:
    builder = nodes.read()
    return project_values(builder, [builder.values[0], builder.order[0].value])


def _map_nodes(host: Host, pairs: SelectBuilder, nodes: Stored, to_ids: bool) -> SelectBuilder:
    """An annotated SELECT of pairs, with the nodes' values turned into their numbers, or back."""
    for end in range(2):
        pairs = equi_join(host.context, pairs, end, _with_ids(nodes), int(not to_ids))
    return annotate(project_values(pairs, pairs.values[4 + to_ids :: 2]), *pairs.values[2:4])


def _number_edges(host: Host, semiring: SqlSemiring, links: Stored, nodes: Stored, undirected: bool) -> Stored:
    def edges() -> SelectBuilder:
        return _map_nodes(host, with_positions(links.read()), nodes, to_ids=True)

    if not undirected:
        return host.store(order_by_position(edges()))
    back = edges()
    start, end, *rest = back.values
    both, _ = concatenate(host.context, [(edges(), links.rows), (back.but(values=(end, start, *rest)), links.rows)])
    return host.store(order_by_position(semiring.merge(both)))


def _describe_cycle(host: Host, edges: Stored, nodes: Stored) -> str | None:
    # These load SciPy.
    from relix.operators.graphs.cycles import cycle_text, find_cycle
    from relix.operators.graphs.network import node_names

    builder = edges.read()
    starts, ends = map(numbers_in, host.to_arrow(project_values(builder, builder.values[:2])).arrays)
    cycle = find_cycle(starts, ends, nodes.rows)
    return cycle_text(cycle, lambda shown: node_names(host, nodes, shown)) if cycle else None


def _find_walks(host: Host, semiring: SqlSemiring, node: Closure, edges: Stored, nodes: int) -> Stored:
    """Each round extends by one edge the walks that the round before found."""
    known, latest = host.store(edges.read()), edges
    progress = semiring.walk_filter(known)
    for rounds in itertools.count(1):
        if not latest.rows:
            break
        host.check_rounds(rounds, node)
        both = equi_join(host.context, with_positions(latest.read()), 1, with_positions(edges.read()), 0)
        longer = _extend_walks(semiring, both, edges.rows)
        found = host.store(order_by_position(progress(semiring.merge(longer), rounds >= nodes)))
        host.append(known, found)
        if latest is not edges:
            host.drop(latest)
        latest = found
    return known


def _extend_walks(semiring: SqlSemiring, both: SelectBuilder, edges: int) -> SelectBuilder:
    start, _, walk, first, _, end, edge, second = both.values
    return annotate(project_values(both, [start, end]), semiring.times(walk, edge), pair_position(first, second, edges))
