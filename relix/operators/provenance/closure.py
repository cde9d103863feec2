"""Annotated CLOSURE and RCLOSURE: the ⊕ over all walks of the ⊗ of their edges, found one length at a time."""

from __future__ import annotations

import itertools

from relix.algebra.in_engine import Closure
from relix.algebra.relations import SetKind
from relix.analysis.headings import derive
from relix.errors import QueryExecutionError
from relix.lowering.block import Block, plain
from relix.lowering.relations.grouping import distinct
from relix.lowering.relations.rows import filtered
from relix.lowering.relations.sets import combined
from relix.lowering.scalars.mixed import common
from relix.operators.arrays import numbers_in
from relix.operators.host import Host, Stored
from relix.operators.numbered_rows import matched, working
from relix.operators.provenance.carrier import Carrier
from relix.operators.provenance.layout import annotated, end_to_end, in_order, paired, positioned, split
from relix_dialects import portable as sql


def annotated_closure(host: Host, carrier: Carrier, node: Closure, source: Block) -> tuple[Block, int]:
    """Gives an annotated block with a row for each length of walk, and the bound on its positions."""
    context = host.context

    def with_ends(block: Block) -> Block:
        block = plain(context, block)
        ends, _ = common(context, [block.named(node.a), block.named(node.b)])
        block = annotated(working(block, ends), *block.values[-2:])
        return filtered(context, block, lambda edges: [sql.is_not_null(end) for end in edges.values[:2]])

    links = host.store(in_order(carrier.merged(host.apply(with_ends, source))))
    ends = [working(block, [block.values[end]]).unordered() for end, block in enumerate([links.read(), links.read()])]
    everyone = distinct(context, combined(context, SetKind.UNION_ALL, ends, ends[0].heading))
    nodes = host.store(plain(context, everyone).but(natural=True))
    edges = _numbered_edges(host, carrier, links, nodes, node.undirected)
    if carrier.refuses_cycles and (cycle := _cycle(host, edges, nodes)):
        raise QueryExecutionError(
            f"CLOSURE has no {carrier.refuses_cycles} provenance: its edges hold a cycle, {cycle}, so there are "
            "endless walks. Leave out one of its edges with a σ on the input, or use the cheapest-route semiring"
        )
    known = _walks(host, carrier, node, edges, nodes.rows)
    parts = [(positioned(known.read()), known.rows)]
    if node.reflexive:
        block = _with_ids(nodes)
        parts.append((annotated(working(block, [block.values[1]] * 2), carrier.one(), block.values[1]), nodes.rows))
    walks, places = end_to_end(context, parts)
    heading = derive(node, [split(source)[0].heading])
    own, annotation, position = split(_translated(host, walks, nodes, to_ids=False))
    return annotated(own.but(heading=heading), annotation, position), places


def _with_ids(nodes: Stored) -> Block:
    block = nodes.read()
    return working(block, [block.values[0], block.order[0].value])


def _translated(host: Host, pairs: Block, nodes: Stored, to_ids: bool) -> Block:
    """An annotated block of pairs, with the nodes' values turned into their numbers, or back."""
    for end in range(2):
        pairs = matched(host.context, pairs, end, _with_ids(nodes), int(not to_ids))
    return annotated(working(pairs, pairs.values[4 + to_ids :: 2]), *pairs.values[2:4])


def _numbered_edges(host: Host, carrier: Carrier, links: Stored, nodes: Stored, undirected: bool) -> Stored:
    def edges() -> Block:
        return _translated(host, positioned(links.read()), nodes, to_ids=True)

    if not undirected:
        return host.store(in_order(edges()))
    back = edges()
    start, end, *rest = back.values
    both, _ = end_to_end(host.context, [(edges(), links.rows), (back.but(values=(end, start, *rest)), links.rows)])
    return host.store(in_order(carrier.merged(both)))


def _cycle(host: Host, edges: Stored, nodes: Stored) -> str | None:
    # These load SciPy.
    from relix.operators.graphs.cycles import any_cycle, cycle_text
    from relix.operators.graphs.network import node_names

    block = edges.read()
    starts, ends = map(numbers_in, host.to_arrow(working(block, block.values[:2])).arrays)
    cycle = any_cycle(starts, ends, nodes.rows)
    return cycle_text(cycle, lambda shown: node_names(host, nodes, shown)) if cycle else None


def _walks(host: Host, carrier: Carrier, node: Closure, edges: Stored, nodes: int) -> Stored:
    """Each round extends by one edge the walks that the round before found."""
    known, latest = host.store(edges.read()), edges
    progress = carrier.progress(known)
    for rounds in itertools.count(1):
        if not latest.rows:
            break
        host.check_rounds(rounds, node)
        both = matched(host.context, positioned(latest.read()), 1, positioned(edges.read()), 0)
        longer = _extended(carrier, both, edges.rows)
        found = host.store(in_order(progress(carrier.merged(longer), rounds >= nodes)))
        host.append(known, found)
        if latest is not edges:
            host.drop(latest)
        latest = found
    return known


def _extended(carrier: Carrier, both: Block, edges: int) -> Block:
    start, _, walk, first, _, end, edge, second = both.values
    return annotated(working(both, [start, end]), carrier.times(walk, edge), paired(first, second, edges))
