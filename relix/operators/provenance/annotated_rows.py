"""An annotated SELECT: a relation's own columns, then each row's annotation, then its position of first appearance."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.in_engine import ANNOTATED_COLUMNS
from relix.algebra.relations import SetKind
from relix.algebra.types import ANY
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, group_by_with_hidden, min_of, project_keys
from relix.lowering.relations.sets import build_compound
from relix.lowering.select_builder import OrderKey, SelectBuilder, ensure_plain, is_null_literal
from relix.operators.host import Columns, Host
from relix.operators.numbered_rows import project_values
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import INT64


def extra_names(side: int = 0) -> list[str]:
    """The two sides of a join get different ones."""
    return [name + "'" * side for name in ANNOTATED_COLUMNS]


def annotate(builder: SelectBuilder, annotation: Expr, position: Expr, *, side: int = 0) -> SelectBuilder:
    heading = builder.heading.with_columns(
        [*builder.heading.columns, *(Column(name, ANY) for name in extra_names(side))]
    )
    return builder.unordered().but(heading=heading, values=(*builder.values, annotation, position))


def split(builder: SelectBuilder, side: int = 0) -> tuple[SelectBuilder, Expr, Expr]:
    """The other columns, then the annotation and the position of that side, wherever they stand."""
    annotation, position = map(builder.heading.names.index, extra_names(side))
    others = [index for index in range(len(builder.values)) if index not in (annotation, position)]
    heading = builder.heading.with_columns(builder.heading.columns[index] for index in others)
    rest = builder.but(heading=heading, values=tuple(builder.values[index] for index in others))
    return rest, builder.values[annotation], builder.values[position]


def with_annotation(builder: SelectBuilder, annotation: Expr) -> SelectBuilder:
    return builder.but(values=(*builder.values[:-2], annotation, builder.values[-1]))


def order_by_position(builder: SelectBuilder) -> SelectBuilder:
    """The relation and its annotation, in order of first appearance."""
    heading = builder.heading.with_columns(builder.heading.columns[:-1])
    return builder.but(
        heading=heading, values=builder.values[:-1], order=(OrderKey(builder.values[-1], position=True),)
    )


def with_positions(builder: SelectBuilder) -> SelectBuilder:
    """The reverse of `order_by_position`, for a stored SELECT: its rows' numbers from 0 are their positions."""
    heading = builder.heading.with_columns(builder.heading.columns[:-1])
    return annotate(
        builder.but(heading=heading, values=builder.values[:-1]), builder.values[-1], builder.order[0].value
    )


def shift_position(position: Expr, by: int) -> Expr:
    return sql.binary(exp.Add, INT64, position, sql.literal(by)) if by else position


def pair_position(left: Expr, right: Expr, position_bound: int) -> Expr:
    """The position of a joined row. The `right` position is less than `position_bound`."""
    return sql.binary(exp.Add, INT64, sql.binary(exp.Mul, INT64, left, sql.literal(position_bound)), right)


def concatenate(context: Context, parts: Sequence[tuple[SelectBuilder, int]]) -> tuple[SelectBuilder, int]:
    """The rows of annotated SELECTs, each given with the bound on its positions, one after the other."""
    sides, position_bound = offset_positions(parts)
    return build_compound(
        context, SetKind.UNION_ALL, [ensure_plain(context, each) for each in sides], sides[0].heading
    ), position_bound


def offset_positions(parts: Sequence[tuple[SelectBuilder, int]]) -> tuple[list[SelectBuilder], int]:
    sides, start = [], 0
    for builder, position_bound in parts:
        sides.append(builder.but(values=(*builder.values[:-1], shift_position(builder.values[-1], start))))
        start += position_bound
    return sides, start


def rewrite_in_arrow(host: Host, builder: SelectBuilder, rewrite: Callable[[Columns], Columns]) -> SelectBuilder:
    """`builder` with its rows, in their order, passed through `rewrite`. Its hidden values follow its columns there."""
    width, everything = len(builder.values), project_values(builder, [*builder.values, *builder.hidden.values()])
    result = host.from_arrow(everything.heading, rewrite(host.to_arrow(everything)), ordered=bool(builder.order))
    hidden = dict(zip(builder.hidden, result.values[width:], strict=True))
    return result.but(heading=builder.heading, values=result.values[:width], hidden=hidden)


def merge_equal_rows(
    context: Context,
    builder: SelectBuilder,
    combine: Callable[[Expr, Expr], LoweredAggregate],
    apart: Callable[[Expr], Sequence[Expr]] = lambda annotation: (),
) -> SelectBuilder:
    """Equal rows as one, annotated with `combine(annotation, position)`, unless their annotations tell them `apart`."""
    builder = ensure_plain(context, builder)
    filled = [index for index, value in enumerate(builder.values[:-2]) if not is_null_literal(value)]
    keys = [*(builder.values[index] for index in filled), *apart(builder.values[-2])]
    builder, keys = project_keys(context, builder, keys or [sql.literal(1)])
    annotation, position = builder.values[-2:]
    summaries = [combine(annotation, position), LoweredAggregate([min_of(position)])]
    result = group_by_with_hidden(context, builder, keys, summaries, Heading(), position)
    own = dict(zip(filled, result.values, strict=False))
    values = [own.get(index, value) for index, value in enumerate(builder.values[:-2])]
    return result.but(heading=builder.heading, values=(*values, *result.values[-2:]))
