"""Carries annotations through σ, π, ρ, the inner joins, the unions and closures, by lowering them as usual."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from relix.algebra.in_engine import Closure
from relix.algebra.node import postorder
from relix.algebra.relations import (
    Item,
    Join,
    JoinKind,
    Name,
    NaturalJoin,
    Project,
    Rel,
    Rename,
    Select,
    SetKind,
    SetOperation,
    Truth,
)
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.subqueries import Lookup, Restored, Widened
from relix.analysis.headings import derive
from relix.analysis.properties import can_fail, is_repeatable
from relix.lowering.block import Block, wrap
from relix.lowering.relations.operators import lower_operator
from relix.lowering.relations.rows import limit
from relix.operators.host import Host
from relix.operators.provenance.carrier import Carrier
from relix.operators.provenance.closure import annotated_closure
from relix.operators.provenance.layout import (
    annotated,
    extra_names,
    in_order,
    paired,
    placed_in_turn,
    positioned,
    split,
)
from relix.operators.provenance.leaves import Leaf, read_leaf, summary_of
from relix.planning.columns import row_heading
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.types import COUNT

# Positions are 64-bit integers.
_MOST_PLACES = 10**17
# Merging so few rows costs no more than finding out whether it is worth it.
_FEW_ROWS = 16_384


class _Repeats(Enum):
    """How many equal rows are likely to be waiting for ⊕, which is put off unless a join would multiply them."""

    NONE = auto()
    FEW = auto()
    MANY = auto()


@dataclass(frozen=True)
class _Traced:
    block: Block  # annotated
    places: int  # every position is below this
    repeats: _Repeats
    leaf: Leaf | None = None  # whose rows these are, if σ and ρ are all that lies between


def _traced_inputs(step: Step) -> Sequence[Step]:
    """None for a leaf."""
    node = step.node
    if isinstance(node, Lookup | Widened | Restored):
        return step.inputs[:1]
    if isinstance(node, Join):
        return step.inputs if node.kind in (JoinKind.PRODUCT, JoinKind.INNER) else []
    if isinstance(node, SetOperation):
        return step.inputs if node.kind in (SetKind.UNION, SetKind.UNION_ALL) else []
    return step.inputs if isinstance(node, Name | Select | Project | Rename | NaturalJoin | Closure) else []


class Tracer:
    def __init__(self, host: Host, carrier: Carrier) -> None:
        self._host = host
        self._carrier = carrier
        self._leaf_readers: dict[object, Callable[[], _Traced]] = {}
        self.leaves: list[Leaf] = []

    def trace(self, root: Step) -> Block:
        """An annotated block with one row for each distinct row."""
        steps = list(postorder(root, _traced_inputs))
        readers = Counter(each for step in steps for each in _traced_inputs(step))
        read: dict[Step, Callable[[], _Traced]] = {}
        for step in steps:
            if isinstance(step.node, Truth) or step.is_empty:
                read[step] = self._constant(step)
            elif not _traced_inputs(step):
                read[step] = self._leaf(step)
            else:
                traced = self._operator(step, [read[each]() for each in _traced_inputs(step)])
                read[step] = self._kept(traced) if readers[step] > 1 else [traced].pop
        return self._merged(read[root]()).block

    def _constant(self, step: Step) -> Callable[[], _Traced]:
        return lambda: _Traced(annotated(self._host.lower(step), self._carrier.one(), sql.literal(0)), 1, _Repeats.FEW)

    def _leaf(self, step: Step) -> Callable[[], _Traced]:
        # Each mention of a table is a step of its own.
        key = step.node if step.table else step
        if key not in self._leaf_readers:
            leaf = read_leaf(self._host, step, sum(each.rows for each in self.leaves))
            self.leaves.append(leaf)
            base = self._carrier.base(leaf)
            repeats = _Repeats.MANY if leaf.rows <= _FEW_ROWS else _Repeats.FEW

            def read() -> _Traced:
                block, position = leaf.read()
                block = self._carrier.without_zeros(annotated(block, base(block, position), position))
                return _Traced(block, leaf.rows, repeats, leaf)

            self._leaf_readers[key] = read
        return self._leaf_readers[key]

    def _seems_distinct(self, leaf: Leaf) -> bool:
        """A guess from the first rows. A wrong one only costs time."""
        head = wrap(self._host.context, limit(self._host.context, leaf.read()[0].unordered(), _FEW_ROWS, 0))
        estimate = sql.call("roughly_distinct", COUNT, sql.literal(1), *head.values, constant=False)
        return 2 * summary_of(self._host, head, estimate)[0] > _FEW_ROWS

    def _fit_to_join(self, inputs: list[_Traced]) -> list[_Traced]:
        """Repeats multiply only if both sides have them, so a large side is not merged, nor even looked at."""
        sides = [self._merged(each) if each.repeats is _Repeats.MANY else each for each in inputs]
        smaller = min(sides, key=lambda each: each.places)
        if any(each.repeats is _Repeats.NONE for each in sides) or (
            smaller.leaf and self._seems_distinct(smaller.leaf)
        ):
            return sides
        return [self._merged(each) if each is smaller else each for each in sides]

    def _merged(self, traced: _Traced) -> _Traced:
        if traced.repeats is _Repeats.NONE:
            return traced
        return _Traced(self._carrier.merged(traced.block), traced.places, _Repeats.NONE)

    def _kept(self, traced: _Traced) -> Callable[[], _Traced]:
        """Stores the rows, which also closes the gaps between their positions."""
        stored = self._host.store(in_order(self._merged(traced).block))
        return lambda: _Traced(positioned(stored.read()), stored.rows, _Repeats.NONE)

    def _operator(self, step: Step, inputs: list[_Traced]) -> _Traced:
        node = step.node
        if isinstance(node, Closure):
            return _Traced(*annotated_closure(self._host, self._carrier, node, inputs[0].block), _Repeats.MANY)
        if isinstance(node, SetOperation):
            return self._union(node, inputs)
        if self._needs_final_rows(step):
            inputs = [self._merged(each) for each in inputs]
        if isinstance(node, Lookup | Widened):
            # Each row gains columns, or is dropped, so its annotation only has to go last again.
            blocks = [inputs[0].block, *(self._host.lower(each) for each in step.inputs[1:])]
            return replace(inputs[0], block=annotated(*split(self._lowered(node, blocks))))
        if isinstance(node, Join | NaturalJoin):
            return self._join(node, inputs)
        (source,) = inputs
        if isinstance(node, Project):
            node = node.replace(items=(*node.items, *(Item(Ref((name,))) for name in extra_names())))
            source = _Traced(source.block, source.places, _Repeats.MANY)
        elif isinstance(node, Rename) and node.columns:
            node = node.replace(columns=(*node.columns, *extra_names()))
        return replace(source, block=self._lowered(node, [source.block]))

    def _needs_final_rows(self, step: Step) -> bool:
        """Chance is drawn once for each distinct row, and a row that is zero must not cause an error."""
        clause = [part.value if isinstance(part, Item) else part for part in step.node.children]
        return any(
            not is_repeatable(part) or (self._carrier.has_zeros and can_fail(part, row_heading(step)))
            for part in clause
            if isinstance(part, Scalar)
        )

    def _lowered(self, node: Rel, blocks: Sequence[Block]) -> Block:
        heading = derive(node, [block.heading for block in blocks])
        everything = range(len(heading.columns))
        context = self._host.context
        return self._host.apply(lambda *each: lower_operator(context, node, each, heading, everything, False), *blocks)

    def _join(self, node: Join | NaturalJoin, inputs: list[_Traced]) -> _Traced:
        left, right = self._fit_to_join(inputs)
        if left.places * right.places > _MOST_PLACES:
            left, right = self._kept(left)(), self._kept(right)()
        both = self._lowered(node, [left.block, annotated(*split(right.block), side=1)])
        both, mine, my_position = split(both)
        both, theirs, their_position = split(both, side=1)
        block = annotated(both, self._carrier.times(mine, theirs), paired(my_position, their_position, right.places))
        return _Traced(block, left.places * right.places, _Repeats.FEW if self._carrier.defers_sums else _Repeats.MANY)

    def _union(self, node: SetOperation, inputs: list[_Traced]) -> _Traced:
        if sum(each.places for each in inputs) > _MOST_PLACES:
            inputs = [self._kept(each)() for each in inputs]
        sides, places = placed_in_turn([(each.block, each.places) for each in inputs])
        # Schema-on-read sides are matched by name, which puts the fields of later ones after the annotation.
        block = annotated(*split(self._lowered(node.replace(kind=SetKind.UNION_ALL), sides)))
        return _Traced(block, places, _Repeats.MANY)
