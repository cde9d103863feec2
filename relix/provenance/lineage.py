"""Column lineage: the source columns that each column of a result is computed from. Nothing runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from relix.algebra import relations as r
from relix.algebra.node import Node, postorder
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.subqueries import Exists, LateralQuery, Subquery
from relix.algebra.relations import Rel, SetKind, TableDef
from relix.algebra.scalars import Argument, Ref, Scalar
from relix.analysis.labels import op_of
from relix.analysis.schema.analytic_headings import downsampled_positions
from relix.analysis.schema.grouping_keys import expand_grouping_sets
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError
from relix.provenance.columns import inputs_or_body, made_columns, named, split_ref, value_below
from relix.provenance.facts import source_name
from relix.provenance.sources import name_sources


@dataclass(frozen=True)
class _Scope:
    """What encloses a relation: a loop, or a call whose `arguments` read a row of `relation`."""

    around: _Scope | None
    relation: Rel
    arguments: tuple[tuple[Argument, Scalar], ...] | None = None


@dataclass(frozen=True)
class _Read:
    """An expression, or a part of a clause, over the rows of a relation."""

    part: Node
    relation: Rel
    scope: _Scope | None


def find_lineage(root: Rel) -> dict[str, set[str]]:
    """For each column, every `Source.column` that its values are computed from."""
    spelled = {source.symbol: name for name, source in name_sources(root).items()}
    # A loop's column reads itself, so this is a search of a graph, whose edges all the columns share.
    edges: dict[_Read, list[_Read]] = {}

    def sources_of(name: str) -> Iterator[str]:
        pending = [_Read(Ref((name,)), root, None)]
        seen = set(pending)
        while pending:
            read = pending.pop()
            if isinstance(read.part, Ref) and isinstance(read.relation, r.Name) and source_name(read.relation):
                yield f"{spelled[read.relation.symbol]}.{split_ref(read.part, heading_of(read.relation))[0]}"
                continue
            if read not in edges:
                edges[read] = list(_reads_of(read))
            pending += (new := set(edges[read]) - seen)
            seen |= new

    return {name: set(sources_of(name)) for name in heading_of(root).names}


def _reads_of(read: _Read) -> Iterator[_Read]:
    if isinstance(read.part, Ref):
        yield from _column_reads(read.part, read.relation, read.scope)
        return
    for part in postorder(read.part, _evaluated_parts):
        if isinstance(part, Ref):
            yield _Read(part, read.relation, read.scope)
        elif isinstance(part, Argument) and part.value is None:
            yield from _argument_reads(part, read.scope)
        elif isinstance(part, Subquery):
            scope = _call_scope(part.source, part.arguments, read.relation, read.scope)
            # EXISTS has no column to give: its value comes of the columns that tie it to the outer row.
            for column in () if isinstance(part, Exists) else named(heading_of(part.relation).names):
                yield _Read(column, part.relation, scope)


def _evaluated_parts(part: Node) -> Iterable[Node]:
    if isinstance(part, Subquery) and not isinstance(part, Exists):
        return [each for each in part.children if not any(each is argument for argument in part.arguments)]
    # The order of a COLLECT's elements is no source of them.
    return [each for each in part.children if not isinstance(each, r.SortKey)]


def _call_scope(function: object, arguments: Iterable[Scalar], row: Rel, around: _Scope | None) -> _Scope:
    assert isinstance(function, TableDef)
    return _Scope(around, row, tuple(zip(function.parameters, arguments, strict=True)))


def _argument_reads(parameter: Argument, scope: _Scope | None) -> Iterator[_Read]:
    while scope and parameter not in dict(scope.arguments or ()):
        scope = scope.around
    if scope:
        yield _Read(dict(scope.arguments or ())[parameter], scope.relation, scope.around)


def _column_reads(ref: Ref, operator: Rel, scope: _Scope | None) -> Iterator[_Read]:
    heading, inputs = heading_of(operator), inputs_or_body(operator)
    name, path = split_ref(ref, heading)
    ref = Ref(ref.parts[: len(ref.parts) - len(path)])
    if isinstance(operator, e.Recur):
        while scope and (scope.arguments is not None or _loop_name(scope.relation) != operator.name.lower()):
            scope = scope.around
        assert scope is not None
        yield _Read(Ref((name,)), scope.relation, scope.around)
    elif type(operator) in (e.Fix, e.FixAll, e.Iterate):
        base, step = inputs
        by_name = heading.open or heading_of(step).open
        own = name if by_name else heading_of(step).names[heading.position(name) or 0]
        yield _Read(Ref((name,)), base, scope)
        if heading_of(step).open or heading_of(step).position(own) is not None:
            yield _Read(Ref((own,)), step, _Scope(scope, operator))
    elif isinstance(operator, Diff):
        is_key = name.lower() in map(str.lower, operator.keys)
        for side in {"old": inputs[:1], "new": inputs[1:]}.get(name.lower(), inputs):
            yield from (_Read(each, side, scope) for each in named([name] if is_key else heading_of(side).names))
    elif type(operator) in COMPUTED:
        parts = COMPUTED[type(operator)](operator, name)
        copy = None if parts is not None else value_below(operator, ref, 0, None)
        yield from (_Read(each, inputs[0], scope) for each in parts or ([copy] if copy else []))
    elif type(operator) in COPYING:
        only_left = isinstance(operator, r.SetOperation) and operator.kind is SetKind.DIFFERENCE
        for index, source in enumerate(inputs[:1] if only_left else inputs):
            if value := value_below(operator, ref, index, None):
                yield _Read(value, source, _body_scope(operator, scope) if index else scope)
    else:
        raise AnalysisError(f"lineage cannot go through {op_of(operator)}", operator.span)


def _loop_name(loop: Rel) -> str:
    assert isinstance(loop, e.Loop)
    return loop.name.lower()


def _body_scope(operator: Rel, scope: _Scope | None) -> _Scope | None:
    if isinstance(operator, r.Lateral):
        return _call_scope(operator.function, operator.arguments, operator.input, scope)
    if isinstance(operator, LateralQuery):
        return _call_scope(operator.body.source, operator.body.arguments, operator.input, scope)
    return scope


def _item(operator: r.Project | r.Aggregate | GroupingSets, name: str) -> list[Node]:
    items: list[Node]
    if isinstance(operator, r.Project):
        items = [each.value for each in operator.items]
    else:
        plain = isinstance(operator, r.Aggregate)
        keys = operator.keys if plain else expand_grouping_sets(operator.keys, heading_of(operator.input)).columns
        items = [*keys, *operator.aggregates]
    return [items[heading_of(operator).position(name) or 0]]


def _made(parts: Callable[[Any, str], Iterable[Node]]) -> Callable[[Rel, str], list[Node] | None]:
    """A rule for the columns that an operator makes, beside which it copies its input's."""

    def rule(operator: Rel, name: str) -> list[Node] | None:
        return list(parts(operator, name.lower())) if name.lower() in map(str.lower, made_columns(operator)) else None

    return rule


def _window(window: a.Window, name: str) -> Iterable[Node]:
    ranks = window.function == "NTILE" or not window.arguments
    return [key.value for key in window.order] if ranks else window.arguments


def _unpivot(unpivot: a.Unpivot, name: str) -> Iterable[Node]:
    return named(unpivot.columns or heading_of(unpivot.input).names) if name == unpivot.value.lower() else ()


def _downsample(downsample: a.Downsample, name: str) -> list[Node] | None:
    source, position = heading_of(downsample.input), heading_of(downsample).position(name) or 0
    if position < len(downsample.per):
        return None
    columns = [downsample.column, *(source.names[at] for at in downsampled_positions(downsample, source))]
    return [*named(columns[position - len(downsample.per) :][:1])]


def _graph(graph: e.Graph, name: str) -> list[Node]:
    if isinstance(graph, e.Trace) and name.lower() == graph.weight.lower():
        return [Ref((graph.weight,))]
    # Only along directed edges does a start come from one column, and a goal from the other.
    either = not isinstance(graph, e.Search) or graph.undirected or (isinstance(graph, e.Closure) and graph.reflexive)
    ends = [each for each in (graph.a, graph.b) if each.lower() == name.lower() and not either]
    return [*named(ends or (graph.a, graph.b))]


def _every_column(operator: r.Unary, name: str) -> Iterable[Node]:
    return named(heading_of(operator.input).names)


# For a column, the parts of the clause that it is computed from; or None if it is a copy of the input's.
COMPUTED: dict[type[Rel], Callable[[Any, str], list[Node] | None]] = {
    **dict.fromkeys((r.Project, r.Aggregate, GroupingSets), _item),
    **dict.fromkeys((e.Closure, e.Path, e.Trace, e.Cluster), _graph),
    **dict.fromkeys((e.Tree, e.Why), _made(_every_column)),
    **dict.fromkeys((e.Solve, e.Optimize), _made(lambda operator, name: r.scalars_of(operator))),
    r.Unnest: _made(lambda unnest, name: named([unnest.column])),
    a.Window: _made(_window),
    a.Rolling: _made(lambda rolling, name: [rolling.argument]),
    a.Sessionize: _made(lambda sessionize, name: named([sessionize.column])),
    a.Unpivot: _made(_unpivot),
    a.Downsample: _downsample,
    a.Pivot: lambda pivot, name: None if name.lower() in map(str.lower, pivot.per) else [Ref((pivot.value,))],
}
COPYING: tuple[type[Rel], ...] = (
    *(r.Name, r.TableCall, r.Select, r.Rename, r.Distinct, r.Sort, r.Limit, r.ForAll, r.SetOperation, r.Divide),
    *(r.Join, r.NaturalJoin, r.Compose, r.Lateral, LateralQuery, a.AsOfJoin, a.IntervalJoin),
    *(a.Top, a.TiedLimit, a.Sample, a.ReservoirSample, a.Shuffle, e.Roll, e.Cover),
)
