"""The text of the in-engine operators."""

from __future__ import annotations

from relix.algebra.operators import in_engine as e
from relix.syntax.render.scalars import (
    Piece,
    Style,
    alias_text,
    as_value,
    join_pieces,
    name_text,
    names_text,
    per_clause,
)


def loop_pieces(loop: e.Loop) -> Piece:
    stop = f" {stop_text(loop.stop)}" if isinstance(loop, e.Iterate) else ""
    return [f"{keyword_of(loop)} {alias_text(loop.name)} (", loop.base, ", ", loop.step, ")", stop]


def keyword_of(relation: e.InEngine) -> str:
    if isinstance(relation, e.FixAll):
        return "FIX ALL"
    return "RCLOSURE" if isinstance(relation, e.Closure) and relation.reflexive else type(relation).__name__.upper()


def stop_text(stop: e.Stop) -> str:
    if isinstance(stop, e.UntilConverged):
        predicate = f"{names_text(stop.columns)} WITHIN {stop.within:f}{per_clause(stop.per)}"
        return f"UNTIL {predicate} MAX {stop.rounds} ROUNDS"
    return f"UNTIL STABLE MAX {stop.rounds} ROUNDS" if isinstance(stop, e.UntilStable) else f"ROUNDS {stop.rounds}"


def seed_clause(seed: int | None) -> str:
    return "" if seed is None else f" SEED {seed}"


def sense_text(maximize: bool) -> str:
    return "MAXIMIZE" if maximize else "MINIMIZE"


def in_engine_clause(relation: e.InEngine, style: Style) -> Piece:
    """An operator of one input, without it."""
    match relation:
        case e.Graph():
            return f"{keyword_of(relation)} {_edge(relation, style)}{_graph_clause(relation)}"
        case e.Tree(key=key, parent=parent, order=order):
            ordered: Piece = [" ORDER ", join_pieces(order)] if order else ""
            return [f"TREE {name_text(key)} BY {name_text(parent)}", ordered, f" AS {alias_text(relation.name)}"]
        case e.Solve():
            return _solve(relation)
        case e.Roll(weight=weight, seed=seed):
            return ["ROLL", [" BY ", as_value(weight)] if weight else "", seed_clause(seed)]
        case e.Optimize():
            return _optimize(relation, style)
        case e.Cover(strength=strength, exact=exact):
            return f"COVER {'EXACT ' * exact}{strength}"
    assert isinstance(relation, e.Annotated), relation
    return style("ω")


def _edge(graph: e.Graph, style: Style) -> str:
    between = f" {style('↔')} " if isinstance(graph, e.Search) and graph.undirected else ", "
    return name_text(graph.a) + between + name_text(graph.b)


def _graph_clause(graph: e.Graph) -> str:
    match graph:
        case e.Cluster():
            return f" AS {alias_text(graph.label)}"
        case e.Path():
            return f" HOPS {graph.min_hops} TO {graph.max_hops} AS {alias_text(graph.depth)}"
        case e.Trace():
            return f" VIA {name_text(graph.weight)} {sense_text(graph.maximize)} AS {alias_text(graph.route)}"
    return ""


def _solve(solve: e.Solve) -> Piece:
    equations: list[Piece] = [[as_value(each.left), " = ", as_value(each.right)] for each in solve.equations]
    starts: list[Piece] = [[f"{name_text(each.column)} = ", as_value(each.value)] for each in solve.starts]
    return [
        "SOLVE ",
        ["{ ", join_pieces(equations), " }"] if len(equations) > 1 else equations,
        per_clause(solve.per),
        "" if solve.within is None else f" WITHIN {solve.within:f}",
        "" if solve.rounds is None else f" MAX {solve.rounds} ROUNDS",
        [" START ", join_pieces(starts)] if starts else "",
    ]


def constraint_pieces(constraint: e.Constraint, sign: str) -> Piece:
    """`sign` is its comparison, as it is to be written."""
    groups = f" FOR EACH {names_text(constraint.keys)}" if constraint.keys else ""
    return ["SUM(", as_value(constraint.value), f"){sign}", as_value(constraint.bound), groups]


def optimize_options(optimize: e.Optimize) -> str:
    return ("" if optimize.gap is None else f" WITHIN {optimize.gap:f}") + " SKIP INFEASIBLE" * optimize.skip_infeasible


def _optimize(optimize: e.Optimize, style: Style) -> Piece:
    share = optimize.allocation
    return [
        ["OPTIMIZE ALLOCATE (", as_value(share.low), ", ", as_value(share.high), ") "] if share else "OPTIMIZE ",
        [f"{sense_text(optimize.maximize)} SUM(", as_value(optimize.objective), ") SUBJECT TO "],
        join_pieces([constraint_pieces(each, f" {style(each.operator)} ") for each in optimize.constraints], " AND "),
        f" -> {name_text(share.name)}" if share else "",
        per_clause(optimize.per),
        optimize_options(optimize),
    ]
