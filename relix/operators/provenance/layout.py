"""An annotated block: a relation's own columns, then each row's annotation, then its position of first appearance."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.in_engine import ANNOTATED_COLUMNS
from relix.algebra.relations import SetKind
from relix.algebra.types import ANY
from relix.lowering.block import Block, Key, is_placeholder, plain
from relix.lowering.context import Context
from relix.lowering.relations.grouping import Summary, as_columns, grouped_with_hidden, least
from relix.lowering.relations.sets import combined
from relix.operators.host import Columns, Host
from relix.operators.numbered_rows import working
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import INT64


def extra_names(side: int = 0) -> list[str]:
    """The two sides of a join get different ones."""
    return [name + "'" * side for name in ANNOTATED_COLUMNS]


def annotated(block: Block, annotation: Expr, position: Expr, *, side: int = 0) -> Block:
    heading = block.heading.with_columns([*block.heading.columns, *(Column(name, ANY) for name in extra_names(side))])
    return block.unordered().but(heading=heading, values=(*block.values, annotation, position))


def split(block: Block, side: int = 0) -> tuple[Block, Expr, Expr]:
    """The other columns, then the annotation and the position of that side, wherever they stand."""
    annotation, position = map(block.heading.names.index, extra_names(side))
    others = [index for index in range(len(block.values)) if index not in (annotation, position)]
    heading = block.heading.with_columns(block.heading.columns[index] for index in others)
    rest = block.but(heading=heading, values=tuple(block.values[index] for index in others))
    return rest, block.values[annotation], block.values[position]


def with_annotation(block: Block, annotation: Expr) -> Block:
    return block.but(values=(*block.values[:-2], annotation, block.values[-1]))


def in_order(block: Block) -> Block:
    """The relation and its annotation, in order of first appearance."""
    heading = block.heading.with_columns(block.heading.columns[:-1])
    return block.but(heading=heading, values=block.values[:-1], order=(Key(block.values[-1], position=True),))


def positioned(block: Block) -> Block:
    """The reverse of `in_order`, for a stored block: its rows' numbers from 0 are their positions."""
    heading = block.heading.with_columns(block.heading.columns[:-1])
    return annotated(block.but(heading=heading, values=block.values[:-1]), block.values[-1], block.order[0].value)


def shifted(position: Expr, by: int) -> Expr:
    return sql.binary(exp.Add, INT64, position, sql.literal(by)) if by else position


def paired(left: Expr, right: Expr, places: int) -> Expr:
    """The position of a joined row. The `right` position is less than `places`."""
    return sql.binary(exp.Add, INT64, sql.binary(exp.Mul, INT64, left, sql.literal(places)), right)


def end_to_end(context: Context, parts: Sequence[tuple[Block, int]]) -> tuple[Block, int]:
    """The rows of annotated blocks, each given with the bound on its positions, one after the other."""
    sides, places = placed_in_turn(parts)
    return combined(context, SetKind.UNION_ALL, [plain(context, each) for each in sides], sides[0].heading), places


def placed_in_turn(parts: Sequence[tuple[Block, int]]) -> tuple[list[Block], int]:
    sides, start = [], 0
    for block, places in parts:
        sides.append(block.but(values=(*block.values[:-1], shifted(block.values[-1], start))))
        start += places
    return sides, start


def rewritten_in_arrow(host: Host, block: Block, rewrite: Callable[[Columns], Columns]) -> Block:
    """`block` with its rows, in their order, passed through `rewrite`. Its hidden values follow its columns there."""
    width, everything = len(block.values), working(block, [*block.values, *block.hidden.values()])
    result = host.from_arrow(everything.heading, rewrite(host.to_arrow(everything)), ordered=bool(block.order))
    hidden = dict(zip(block.hidden, result.values[width:], strict=True))
    return result.but(heading=block.heading, values=result.values[:width], hidden=hidden)


def merged_by(
    context: Context,
    block: Block,
    combine: Callable[[Expr, Expr], Summary],
    apart: Callable[[Expr], Sequence[Expr]] = lambda annotation: (),
) -> Block:
    """Equal rows as one, annotated with `combine(annotation, position)`, unless their annotations tell them `apart`."""
    block = plain(context, block)
    filled = [index for index, value in enumerate(block.values[:-2]) if not is_placeholder(value)]
    keys = [*(block.values[index] for index in filled), *apart(block.values[-2])]
    block, keys = as_columns(context, block, keys or [sql.literal(1)])
    annotation, position = block.values[-2:]
    summaries = [combine(annotation, position), Summary([least(position)])]
    result = grouped_with_hidden(context, block, keys, summaries, Heading(), position)
    own = dict(zip(filled, result.values, strict=False))
    values = [own.get(index, value) for index, value in enumerate(block.values[:-2])]
    return result.but(heading=block.heading, values=(*values, *result.values[-2:]))
