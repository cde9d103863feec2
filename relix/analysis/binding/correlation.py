"""Correlated subqueries: finds the outer columns that a subquery reads, and makes it a function of them."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any

from relix.algebra.desugar.shorthands import ComputingAggregate
from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import replace_loop_refs
from relix.algebra.node import Node, postorder, transform
from relix.algebra.operators.analytics import IntervalJoin
from relix.algebra.operators.in_engine import Loop
from relix.algebra.operators.subqueries import (
    LateralQuery,
    OuterColumn,
    Quantified,
    ScalarSubquery,
    Subquery,
    subqueries_in,
    with_subqueries,
)
from relix.algebra.relations import Project, Rel, Select, TableDef, clause_children
from relix.algebra.scalars import Argument, Ref, Scalar
from relix.algebra.types import ANY, StructType
from relix.analysis.binding.shorthands import expand_shorthands
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import comes_from_relation, resolve
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, did_you_mean

# Each level is a subquery of the SQL as well, which cannot be flattened while it reads the row around it.
MAX_SUBQUERY_DEPTH = 16

# The rows around a subquery, the nearest first.
_OuterRows = tuple[Heading, ...]
# Yields each relation that it needs resolved, and is sent the result.
_Resolution = Generator[tuple[Rel, _OuterRows], Rel, Rel]


def bind_subqueries(root: Rel, finish: Callable[[Rel], Rel]) -> Rel:
    """Binds the subqueries of `root`, whose names are bound. `finish` does any other work that needs input headings."""
    done: dict[tuple[Rel, _OuterRows], Rel] = {}
    stack = [((root, _OuterRows()), _resolve_relation(root, (), finish))]
    result: Any = None
    while stack:
        try:
            wanted = stack[-1][1].send(result)
        except StopIteration as end:
            result = done[stack.pop()[0]] = end.value
            continue
        result = wanted[0] if "_heading" in wanted[0].__dict__ else done.get(wanted)
        if result is None:
            stack.append((wanted, _resolve_relation(*wanted, finish)))
    return result  # type: ignore[no-any-return]


def _resolve_relation(relation: Rel, around: _OuterRows, finish: Callable[[Rel], Rel]) -> _Resolution:
    if isinstance(relation, Loop):
        base = yield relation.base, around
        heading = heading_of(base).qualified(relation.name)
        step = replace_loop_refs(relation, lambda mention: mention.replace(heading=heading)).step
        return relation.replace(base=base, step=(yield step, around))
    inputs = []
    for each in relation.inputs:
        inputs.append((yield each, around))
    relation = relation.with_inputs(inputs)
    if not around and not subqueries_in(relation):
        return finish(relation)
    row = Heading()
    for each in inputs:
        row = concat_headings(row, heading_of(each))
    # An interval's ends are columns of its inputs.
    if around and not isinstance(relation, IntervalJoin):
        relation = transform(relation, lambda part: _resolve_outer_ref(part, row, around), clause_children)
    if isinstance(relation, ComputingAggregate):
        relation = expand_shorthands(relation)
        row = heading_of(relation.inputs[0])
    if isinstance(relation, Select | Project | LateralQuery):
        found = []
        for subquery in subqueries_in(relation):
            if len(around) == MAX_SUBQUERY_DEPTH:
                raise AnalysisError(
                    f"subqueries may nest {MAX_SUBQUERY_DEPTH} deep", subquery.span, "write some as joins"
                )
            body = None if subquery.is_bound else (yield subquery.relation, (row, *around))
            found.append(_as_function(subquery, body, row) if body else subquery)
        relation = with_subqueries(relation, found)
    return finish(relation)


def _resolve_outer_ref(ref: Node, own: Heading, around: _OuterRows) -> Node:
    if not isinstance(ref, Ref) or len(ref.parts) == 1 or _is_own(ref, own):
        return ref
    owner = ".".join(ref.parts[:-1]).lower()
    for row in around:
        if comes_from_relation(ref, row):
            return OuterColumn(ref.parts[-1], resolve(ref, row).type, owner, parts=ref.parts, span=ref.span)
    # Its own row would ignore the qualifier, or read NULL, and so hide the mistake.
    if names := [c.origin[1] for row in around for c in row.columns if c.origin and c.origin[0] == owner]:
        message = f"{'.'.join(ref.parts[:-1])} has no column '{ref.parts[-1]}' here"
        if own.open or own.has_origins or own.position(ref.parts[-1]) is None:
            raise AnalysisError(message, ref.span, did_you_mean(ref.parts[-1], names))
    return ref


def _is_own(ref: Ref, row: Heading) -> bool:
    qualifiers = {".".join(ref.parts[:end]).lower() for end in range(1, len(ref.parts))}
    if qualifiers & (row.open_origins | {column.origin[0] for column in row.columns if column.origin}):
        return True
    first = row.position(ref.parts[0])
    return first is not None and (row.columns[first].type is ANY or isinstance(row.columns[first].type, StructType))


def _as_function(subquery: Subquery, body: Rel, row: Heading) -> Subquery:
    heading, type_ = heading_of(body), subquery.column_type
    if isinstance(subquery, ScalarSubquery | Quantified):
        if heading.open or len(heading.columns) != 1:
            found = "is schema-on-read" if heading.open else f"has {len(heading.columns)}"
            raise AnalysisError(f"a subquery here needs one column, but this {found}", body.span, "choose it with π")
        type_ = heading.columns[0].type
    parameters = tuple(dict.fromkeys(each for each in postorder(body) if isinstance(each, Argument)))
    arguments = tuple(_argument_for(each, row) for each in parameters)
    return subquery.replace(source=TableDef("", parameters, body), arguments=arguments, column_type=type_)


def _argument_for(parameter: Argument, row: Heading) -> Scalar:
    """The argument for a parameter: a column of `row`. One from further out, or from a def, is passed on."""
    if isinstance(parameter, OuterColumn) and comes_from_relation(
        ref := Ref(parameter.parts, span=parameter.span), row
    ):
        return ref
    return parameter
