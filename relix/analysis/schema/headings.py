"""The heading of every relational expression. Deriving it is also what checks the expression."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.desugar.shorthands import ParameterLimit
from relix.algebra.heading import Column, Heading
from relix.algebra.node import derive_cached
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.in_engine import InEngine, Recur
from relix.algebra.operators.subqueries import LateralQuery, Restored, Widened, subqueries_in
from relix.algebra.relations import (
    Aggregate,
    Binary,
    Distinct,
    ForAll,
    Item,
    Lateral,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    SetOperation,
    Sort,
    TableCall,
    Truth,
    Unnest,
)
from relix.algebra.scalars import Call, Ref
from relix.algebra.symbols import Table
from relix.algebra.types import ANY, MAX_WIDTH, NUMBER, ArrayType, width_of
from relix.analysis.schema.aggregate_types import aggregate_type
from relix.analysis.schema.analytic_headings import analytic_heading, append_column, check_keys
from relix.analysis.schema.column_names import aggregate_name, concat_headings, deduplicate_names, item_name
from relix.analysis.schema.column_resolution import position_of, resolve
from relix.analysis.schema.diff_headings import diff_heading
from relix.analysis.schema.grouping_keys import expand_grouping_sets, grouping_positions
from relix.analysis.schema.in_engine_headings import in_engine_heading
from relix.analysis.schema.join_headings import join_heading, set_heading
from relix.analysis.schema.properties import reads
from relix.analysis.schema.scalar_types import (
    check_arguments,
    check_condition,
    first_repeated,
    misplaced_subquery_error,
    type_of,
)
from relix.errors import AnalysisError
from relix_dialects.checkpoints import checkpoint


def heading_of(relation: Rel) -> Heading:
    """The heading of a bound tree, or an AnalysisError. Each node is worked out once."""
    return derive_cached(relation, "_heading", _checked_heading, reads)


def _checked_heading(relation: Rel) -> Heading:
    checkpoint()
    heading = derive_heading(relation, [heading_of(each) for each in reads(relation)])
    if sum(width_of(each.type) for each in heading.columns) > MAX_WIDTH:
        raise AnalysisError(f"this relation has more than {MAX_WIDTH:,} columns and fields", relation.span)
    return heading


def derive_heading(relation: Rel, inputs: Sequence[Heading]) -> Heading:
    """Derives the heading of one node from the headings of the relations that it `reads`.

    A run calls this again once it knows which fields its schema-on-read inputs have.
    """
    if not isinstance(relation, Select | Project | LateralQuery) and (subqueries := subqueries_in(relation)):
        raise misplaced_subquery_error(subqueries[0])
    match relation:
        case Name(parts, symbol):
            own = symbol.heading if isinstance(symbol, Table) and not inputs else inputs[0]
            return own.qualified(".".join(parts))
        case TableCall() | Lateral():
            return _call(relation, inputs)
        case LateralQuery():
            type_of(relation.body, inputs[0])
            return concat_headings(*inputs)
        case Widened(name=name, value=value):
            return append_column(inputs[0], Column(name, type_of(value, inputs[0]) if value else NUMBER), relation.span)
        case Restored(added=added):
            return inputs[0].with_columns(each for each in inputs[0].columns if each.name not in added)
        case Recur():
            assert relation.heading is not None, "the tree is not bound"
            return relation.heading
        case InEngine():
            return in_engine_heading(relation, inputs)
        case Truth():
            return Heading()
        case Select():
            check_condition(relation.where, inputs[0])
            return inputs[0]
        case Sort():
            for key in relation.keys:
                type_of(key.value, inputs[0])
            return inputs[0]
        case Distinct() | Limit() | ParameterLimit():
            return inputs[0]
        case Project():
            return _project(relation, inputs[0])
        case Rename():
            return _rename(relation, inputs[0])
        case Aggregate() | GroupingSets():
            return _aggregate(relation, inputs[0])
        case Unnest():
            return _unnest(relation, inputs[0])
        case ForAll():
            check_condition(relation.where, inputs[0])
            return Heading(check_keys(relation.keys, inputs[0], relation.span))
        case SetOperation():
            return set_heading(relation, inputs)
        case Diff():
            return diff_heading(relation, *inputs)
        case Binary():
            return join_heading(relation, *inputs)
    return analytic_heading(relation, inputs[0])


def _call(call: TableCall | Lateral, inputs: Sequence[Heading]) -> Heading:
    assert call.function is not None, "the tree is not bound"
    row = inputs[0] if isinstance(call, Lateral) else Heading()
    check_arguments(call.function, call.arguments, [type_of(each, row) for each in call.arguments], call.span)
    return concat_headings(*inputs) if isinstance(call, Lateral) else inputs[0]


def _project(project: Project, source: Heading) -> Heading:
    if not project.items:
        raise AnalysisError("π needs at least one item", project.span)
    columns = []
    for index, item in enumerate(project.items):
        name, origin = item_name(item, f"_col{index}"), None
        if isinstance(item.value, Ref) and item.alias is None:
            origin = _origin(item.value, source)
        elif filled := _coalesced_key(item):
            origin = _origin(filled, source)
        columns.append(Column(name, type_of(item.value, source), origin))
    return Heading(deduplicate_names(columns))


def _coalesced_key(item: Item) -> Ref | None:
    """The `k` of `Coalesce(k, other) → k`, which is how a full USING join merges its key."""
    match item.value:
        case Call((function,), (Ref() as first, Ref())) if function.lower() == "coalesce":
            return first if first.parts[-1] == item.alias else None
    return None


def _origin(ref: Ref, source: Heading) -> tuple[str, str] | None:
    found = resolve(ref, source)
    if found.path:
        return None
    if not source.open:
        assert found.position is not None
        return source.columns[found.position].origin
    # Whether a field exists must not decide what it answers to, so only the spelling counts here.
    name = ref.parts[-1].lower()
    if len(ref.parts) > 1:
        return ".".join(ref.parts[:-1]).lower(), name
    origin = None if found.position is None else source.columns[found.position].origin
    if origin and origin[0] not in source.open_origins:
        return origin
    return (next(iter(source.open_origins)), name) if len(source.open_origins) == 1 else None


def _rename(rename: Rename, source: Heading) -> Heading:
    names = list(source.names)
    if rename.columns:
        if source.open:
            raise AnalysisError("a schema-on-read relation has no positions to rename", rename.span, "use old → new")
        if len(rename.columns) != len(names):
            message = f"ρ lists {len(rename.columns)} name(s) for {len(names)} column(s): {', '.join(names)}"
            raise AnalysisError(message, rename.span)
        names = list(rename.columns)
    if repeated := first_repeated([old for old, _ in rename.pairs]):
        raise AnalysisError(f"ρ renames '{repeated}' twice", rename.span)
    for old, new in rename.pairs:
        if (position := position_of(old, source, rename.span)) is not None:
            names[position] = new
    if repeated := first_repeated([new for _, new in rename.pairs] if source.open else names):
        raise AnalysisError(f"ρ would give two columns the name '{repeated}'", rename.span)
    renamed = source.with_columns(
        Column(name, column.type, column.origin and (column.origin[0], name.lower()))
        for name, column in zip(names, source.columns, strict=True)
    )
    return renamed.qualified(rename.name) if rename.name else renamed


def _aggregate(aggregate: Aggregate | GroupingSets, source: Heading) -> Heading:
    if not aggregate.keys and not aggregate.aggregates:
        raise AnalysisError("γ needs a key or an aggregate", aggregate.span)
    items = aggregate.keys if isinstance(aggregate, Aggregate) else expand_grouping_sets(aggregate.keys, source).columns
    keys = [Column(item_name(key, "group"), type_of(key.value, source)) for key in items]
    values = [Column(aggregate_name(each), aggregate_type(each, source)) for each in aggregate.aggregates]
    for each in aggregate.aggregates:
        if each.function == "GROUPING":
            grouping_positions(each, items, source)
    return Heading(deduplicate_names(keys + values))


def _unnest(unnest: Unnest, source: Heading) -> Heading:
    columns = list(source.columns)
    if (position := position_of(unnest.column, source, unnest.span)) is not None:
        array = columns[position]
        element = array.type.element if isinstance(array.type, ArrayType) else ANY
        columns[position] = Column(array.name, element, array.origin)
    result = source.with_columns(columns)
    return append_column(result, Column(unnest.ordinality, NUMBER), unnest.span) if unnest.ordinality else result
