"""Carries annotations through σ, π, ρ, the inner joins, the unions and closures, by lowering them as usual."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from relix.algebra.events import UNTRACED
from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Closure
from relix.algebra.operators.subqueries import Lookup, Restored, Widened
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
from relix.analysis.schema.headings import derive_heading
from relix.analysis.schema.properties import can_fail, is_repeatable
from relix.lowering.relations.operators import lower_operator
from relix.lowering.relations.rows import limit
from relix.lowering.select_builder import SelectBuilder, wrap
from relix.operators.host import Host
from relix.operators.provenance.annotated_rows import (
    annotate,
    extra_names,
    offset_positions,
    order_by_position,
    pair_position,
    split,
    with_positions,
)
from relix.operators.provenance.closure import annotated_closure
from relix.operators.provenance.leaves import Leaf, fetch_aggregates, read_leaf
from relix.operators.provenance.sql_semiring import SqlSemiring
from relix.planning.plan.column_demands import row_heading
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.types import COUNT

# Positions are 64-bit integers.
_MAX_POSITIONS = 10**17
# Merging so few rows costs no more than finding out whether it is worth it.
_FEW_ROWS = 16_384


class _Duplicates(Enum):
    """An estimate of the equal rows that await ⊕, which is put off unless a join would multiply them."""

    NONE = auto()
    FEW = auto()
    MANY = auto()


@dataclass(frozen=True)
class _Traced:
    builder: SelectBuilder  # annotated
    position_bound: int  # every position is below this
    duplicates: _Duplicates
    leaf: Leaf | None = None  # whose rows these are, if σ and ρ are all that lies between


def _traced_inputs(plan_node: PlanNode) -> Sequence[PlanNode]:
    """The inputs that annotations come from; none for a leaf."""
    node = plan_node.node
    if isinstance(node, Lookup | Widened | Restored):
        return plan_node.inputs[:1]
    if isinstance(node, Join):
        return plan_node.inputs if node.kind in (JoinKind.PRODUCT, JoinKind.INNER) else []
    if isinstance(node, SetOperation):
        return plan_node.inputs if node.kind in (SetKind.UNION, SetKind.UNION_ALL) else []
    return plan_node.inputs if isinstance(node, Name | Select | Project | Rename | NaturalJoin | Closure) else []


class Tracer:
    def __init__(self, host: Host, semiring: SqlSemiring) -> None:
        self._host = host
        self._semiring = semiring
        self._leaf_readers: dict[object, Callable[[], _Traced]] = {}
        self.leaves: list[Leaf] = []

    def trace(self, root: PlanNode) -> SelectBuilder:
        """An annotated SELECT with one row for each distinct row."""
        plan_nodes = list(postorder(root, _traced_inputs))
        readers = Counter(each for plan_node in plan_nodes for each in _traced_inputs(plan_node))
        read: dict[PlanNode, Callable[[], _Traced]] = {}
        for plan_node in plan_nodes:
            if isinstance(plan_node.node, Truth) or plan_node.is_empty:
                read[plan_node] = self._constant(plan_node)
            elif not _traced_inputs(plan_node):
                read[plan_node] = self._leaf(plan_node)
            else:
                traced = self._operator(plan_node, [read[each]() for each in _traced_inputs(plan_node)])
                read[plan_node] = self._materialize(traced) if readers[plan_node] > 1 else [traced].pop
        return self._merge(read[root]()).builder

    def _constant(self, plan_node: PlanNode) -> Callable[[], _Traced]:
        return lambda: _Traced(
            annotate(self._host.lower(plan_node), self._semiring.one(), sql.literal(0)), 1, _Duplicates.FEW
        )

    def _leaf(self, plan_node: PlanNode) -> Callable[[], _Traced]:
        # Each mention of a table is a plan node of its own.
        key = plan_node.node if plan_node.table else plan_node
        if key not in self._leaf_readers:
            leaf = read_leaf(self._host, plan_node, sum(each.rows for each in self.leaves))
            self.leaves.append(leaf)
            if not plan_node.table:
                text = f"tracing stops at {leaf.label}; contributors goes on to the sources"
                self._host.report(UNTRACED, text)
            base = self._semiring.base(leaf)
            duplicates = _Duplicates.MANY if leaf.rows <= _FEW_ROWS else _Duplicates.FEW

            def read() -> _Traced:
                builder, position = leaf.read()
                builder = self._semiring.without_zeros(annotate(builder, base(builder, position), position))
                return _Traced(builder, leaf.rows, duplicates, leaf)

            self._leaf_readers[key] = read
        return self._leaf_readers[key]

    def _seems_distinct(self, leaf: Leaf) -> bool:
        """Guesses from its first rows whether a leaf's rows are distinct. A wrong guess only costs time."""
        head = wrap(self._host.context, limit(self._host.context, leaf.read()[0].unordered(), _FEW_ROWS, 0))
        estimate = sql.call(Op.APPROX_COUNT_DISTINCT, COUNT, sql.literal(1), *head.values, constant=False)
        return 2 * fetch_aggregates(self._host, head, estimate)[0] > _FEW_ROWS

    def _prepare_join_inputs(self, inputs: list[_Traced]) -> list[_Traced]:
        """Merges duplicates before a join. They multiply only if both sides have them, so a large side is not read."""
        sides = [self._merge(each) if each.duplicates is _Duplicates.MANY else each for each in inputs]
        smaller = min(sides, key=lambda each: each.position_bound)
        if any(each.duplicates is _Duplicates.NONE for each in sides) or (
            smaller.leaf and self._seems_distinct(smaller.leaf)
        ):
            return sides
        return [self._merge(each) if each is smaller else each for each in sides]

    def _merge(self, traced: _Traced) -> _Traced:
        if traced.duplicates is _Duplicates.NONE:
            return traced
        return _Traced(self._semiring.merge(traced.builder), traced.position_bound, _Duplicates.NONE)

    def _materialize(self, traced: _Traced) -> Callable[[], _Traced]:
        """Stores the rows, which also closes the gaps between their positions."""
        stored = self._host.store(order_by_position(self._merge(traced).builder))
        return lambda: _Traced(with_positions(stored.read()), stored.rows, _Duplicates.NONE)

    def _operator(self, plan_node: PlanNode, inputs: list[_Traced]) -> _Traced:
        node = plan_node.node
        if isinstance(node, Closure):
            return _Traced(*annotated_closure(self._host, self._semiring, node, inputs[0].builder), _Duplicates.MANY)
        if isinstance(node, SetOperation):
            return self._union(node, inputs)
        if self._needs_final_rows(plan_node):
            inputs = [self._merge(each) for each in inputs]
        if isinstance(node, Lookup | Widened):
            # Each row gains columns, or is dropped, so its annotation only has to go last again.
            builders = [inputs[0].builder, *(self._host.lower(each) for each in plan_node.inputs[1:])]
            return replace(inputs[0], builder=annotate(*split(self._lower(node, builders))))
        if isinstance(node, Join | NaturalJoin):
            return self._join(node, inputs)
        (source,) = inputs
        if isinstance(node, Project):
            node = node.replace(items=(*node.items, *(Item(Ref((name,))) for name in extra_names())))
            source = _Traced(source.builder, source.position_bound, _Duplicates.MANY)
        elif isinstance(node, Rename) and node.columns:
            node = node.replace(columns=(*node.columns, *extra_names()))
        return replace(source, builder=self._lower(node, [source.builder]))

    def _needs_final_rows(self, plan_node: PlanNode) -> bool:
        """Whether rows must be merged first: chance is drawn once per distinct row, and a zero row must not fail."""
        clause = [part.value if isinstance(part, Item) else part for part in plan_node.node.children]
        return any(
            not is_repeatable(part) or (self._semiring.has_zeros and can_fail(part, row_heading(plan_node)))
            for part in clause
            if isinstance(part, Scalar)
        )

    def _lower(self, node: Rel, builders: Sequence[SelectBuilder]) -> SelectBuilder:
        heading = derive_heading(node, [builder.heading for builder in builders])
        everything = range(len(heading.columns))
        context = self._host.context
        return self._host.apply(
            lambda *each: lower_operator(context, node, each, heading, everything, False), *builders
        )

    def _join(self, node: Join | NaturalJoin, inputs: list[_Traced]) -> _Traced:
        left, right = self._prepare_join_inputs(inputs)
        if left.position_bound * right.position_bound > _MAX_POSITIONS:
            left, right = self._materialize(left)(), self._materialize(right)()
        both = self._lower(node, [left.builder, annotate(*split(right.builder), side=1)])
        both, mine, my_position = split(both)
        both, theirs, their_position = split(both, side=1)
        builder = annotate(
            both, self._semiring.times(mine, theirs), pair_position(my_position, their_position, right.position_bound)
        )
        return _Traced(
            builder,
            left.position_bound * right.position_bound,
            _Duplicates.FEW if self._semiring.defers_sums else _Duplicates.MANY,
        )

    def _union(self, node: SetOperation, inputs: list[_Traced]) -> _Traced:
        if sum(each.position_bound for each in inputs) > _MAX_POSITIONS:
            inputs = [self._materialize(each)() for each in inputs]
        sides, position_bound = offset_positions([(each.builder, each.position_bound) for each in inputs])
        # Schema-on-read sides are matched by name, which puts the fields of later ones after the annotation.
        builder = annotate(*split(self._lower(node.replace(kind=SetKind.UNION_ALL), sides)))
        return _Traced(builder, position_bound, _Duplicates.MANY)
