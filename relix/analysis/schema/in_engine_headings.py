"""Headings and checks for the in-engine operators."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.heading import Column, Heading
from relix.algebra.node import postorder
from relix.algebra.operators import in_engine as e
from relix.algebra.scalars import Ref, Scalar, number_of
from relix.algebra.types import ANY, NUMBER, ArrayType
from relix.analysis.schema.analytic_headings import append_column
from relix.analysis.schema.column_resolution import column_type_of
from relix.analysis.schema.equations import check_solve
from relix.analysis.schema.loop_checks import check_loop
from relix.analysis.schema.scalar_types import check_number, first_repeated, type_of
from relix.errors import AnalysisError, a_or_an
from relix.syntax.render.in_engine import keyword_of


def in_engine_heading(relation: e.InEngine, inputs: Sequence[Heading]) -> Heading:
    source, span = inputs[0], relation.span
    match relation:
        case e.Loop():
            check_loop(relation, *inputs)
        case e.Graph():
            return _graph(relation, source)
        case e.Tree():
            for name in (relation.key, relation.parent):
                column_type_of(name, source, span)
            for key in relation.order:
                type_of(key.value, source)
            return append_column(source, Column(relation.name, ANY), span)
        case e.Solve():
            check_solve(relation, source)
        case e.Roll(weight=Scalar() as weight):
            check_number(type_of(weight, source), "ROLL's weight", weight.span or span)
        case e.Optimize():
            return _optimize(relation, source)
        case e.Cover() if source.open:
            raise AnalysisError(
                "COVER needs known columns, but its input is schema-on-read", span, "choose them with π"
            )
        case e.Cover(strength=strength) if strength > len(source.columns):
            raise AnalysisError(f"COVER {strength} needs {strength} columns, but has only {len(source.columns)}", span)
        case e.Why():
            if source.position(e.PROVENANCE_COLUMN) is not None and not source.open:
                message = f"WHY adds the column '{e.PROVENANCE_COLUMN}', which its input already has"
                raise AnalysisError(message, span, "rename it with ρ")
            return append_column(source, Column(e.PROVENANCE_COLUMN, ANY), span)
        case e.Provenance():
            return source.with_columns([*source.columns, *(Column(name, ANY) for name in e.ANNOTATED_COLUMNS)])
    return source


def _graph(graph: e.Graph, source: Heading) -> Heading:
    word, span = keyword_of(graph), graph.span
    a, b = (Column(name, column_type_of(name, source, span)) for name in (graph.a, graph.b))
    if graph.a.lower() == graph.b.lower():
        raise AnalysisError(f"{word} needs two different columns, but both ends are '{graph.a}'", span)
    if a.type != b.type and ANY not in (a.type, b.type) and not isinstance(graph, e.Trace):
        raise AnalysisError(
            f"the ends of {word} differ in type: '{a.name}' is {a_or_an(a.type)}, '{b.name}' {a_or_an(b.type)}", span
        )
    columns = [a, b]
    match graph:
        case e.Cluster():
            columns = [a, Column(graph.label, NUMBER)]
        case e.Path():
            columns = [a, b, Column(graph.depth, NUMBER)]
        case e.Trace():
            check_number(column_type_of(graph.weight, source, span), f"TRACE's weight '{graph.weight}'", span)
            route = Column(graph.route, ArrayType(a.type))
            append_column(source, route, span)
            columns = [a, Column(b.name, a.type), Column(graph.weight, NUMBER), route]
    if repeated := first_repeated([column.name for column in columns]):
        raise AnalysisError(f"{word} would give two columns the name '{repeated}'", span, "choose another name")
    return Heading(tuple(columns))


def _optimize(optimize: e.Optimize, source: Heading) -> Heading:
    share, span = optimize.allocation, optimize.span
    for name in optimize.named_columns:
        column_type_of(name, source, span)
    if optimize.gap is not None and not 0 <= optimize.gap < 1:
        message = f"OPTIMIZE's gap is a share of the sum, from 0 to less than 1, not {optimize.gap:f}"
        raise AnalysisError(message, span, "for 1%, write WITHIN 0.01")
    for value in (optimize.objective, *(each.value for each in optimize.constraints)):
        for part in postorder(value) if share else ():
            if share and isinstance(part, Ref) and part.parts[0].lower() == share.name.lower():
                message = f"'{share.name}' is the allocation itself, so no SUM can use it"
                raise AnalysisError(message, part.span, "SUM(e) already means the sum of e times the allocation")
        type_of(value, source)
    for bound in (*(each.bound for each in optimize.constraints), *((share.low, share.high) if share else ())):
        check_number(type_of(bound, source), "a bound in OPTIMIZE", bound.span or span)
    if share is None:
        return source
    low, high = number_of(share.low), number_of(share.high)
    if low is not None and high is not None and low > high:
        raise AnalysisError(f"ALLOCATE's lower bound {low:f} is above its upper bound {high:f}", span)
    return append_column(source, Column(share.name, NUMBER), span)
