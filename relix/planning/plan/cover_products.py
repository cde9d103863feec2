"""The product that a COVER takes apart, so that it is never built."""

from __future__ import annotations

from dataclasses import dataclass, field

from relix.algebra.heading import Heading
from relix.algebra.operators.in_engine import Cover
from relix.algebra.relations import Join, JoinKind, Name, Select, TableCall
from relix.algebra.scalars import Scalar, conjuncts
from relix.planning.plan.nodes import PlanNode


@dataclass(frozen=True)
class Condition:
    """A conjunct over `heading`, whose columns are the product's from position `first` on."""

    test: Scalar
    heading: Heading
    first: int


@dataclass
class Product:
    factors: list[PlanNode] = field(default_factory=list)  # left to right
    conditions: list[Condition] = field(default_factory=list)  # the innermost first
    joints: list[PlanNode] = field(default_factory=list)  # the plan nodes between the COVER and its factors


def factors_of(cover: PlanNode) -> Product | None:
    """The input of a greedy COVER, if it is × or ⨝, perhaps under σ or a view's name."""
    if not isinstance(cover.node, Cover) or cover.node.exact or not _is_product(cover.inputs[0]):
        return None
    product = Product()
    pending, first = [cover.inputs[0]], 0
    while pending:
        plan_node = pending.pop()
        if not _is_product(plan_node):
            product.factors.append(plan_node)
            first += len(plan_node.heading.columns)
            continue
        product.joints.append(plan_node)
        node = plan_node.node
        predicate = node.where if isinstance(node, Select) else node.condition if isinstance(node, Join) else None
        if predicate:
            product.conditions[:0] = [Condition(each, plan_node.heading, first) for each in conjuncts(predicate)]
        pending += reversed(plan_node.inputs)
    return product


def _is_product(plan_node: PlanNode) -> bool:
    while isinstance(plan_node.node, Select | Name | TableCall) and plan_node.inputs:
        plan_node = plan_node.inputs[0]
    return isinstance(plan_node.node, Join) and plan_node.node.kind in (JoinKind.PRODUCT, JoinKind.INNER)
