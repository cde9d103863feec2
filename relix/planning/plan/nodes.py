"""Plan nodes: a tree with its views and table functions expanded, and what is read twice made one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from relix.algebra.heading import Heading
from relix.algebra.http_tables import HttpTable
from relix.algebra.node import Node, derive_cached, node, postorder, transform
from relix.algebra.operators.in_engine import Recur
from relix.algebra.relations import (
    NO_INPUTS,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    TableCall,
    Unary,
)
from relix.algebra.scalars import NEVER, Argument, Ref
from relix.algebra.symbols import Table
from relix.algebra.table_functions import body_of
from relix.analysis.binding.http_parameters import push_http_inputs, push_http_limit
from relix.analysis.schema.properties import is_ordered, reads
from relix.analysis.search_endpoints import Endpoints


@node
class RemoteTableRead(Unary):
    """A read of its input's rows from a remote temporary table that the run makes in Spark. Only a plan has one."""

    materialized_inputs = ordered_inputs = NO_INPUTS


@dataclass(frozen=True, eq=False, slots=True)
class PlanNode:
    """One operator to run. A view's or a function's body is an input like any other. Passes key their results by it."""

    node: Rel
    inputs: tuple[PlanNode, ...]
    heading: Heading
    correlated: bool = False  # it is evaluated for each row around a LATERAL
    unbounded: bool = False
    stop: tuple[str, Decimal] | None = None  # the bound on `n` at which an unbounded generator is cut
    traced: bool = False  # it is below WHY, so it is evaluated as written and only whole tables are transferred
    # For CLOSURE, PATH and TRACE: the constants that the σ above, which stays, allows the start and the goal.
    start: Endpoints = ()
    goal: Endpoints = ()
    loops: frozenset[int] = frozenset()  # a number for each loop around it whose rounds change its rows

    @property
    def table(self) -> Table | None:
        symbol = self.node.symbol if isinstance(self.node, Name) else None
        return symbol if isinstance(symbol, Table) else None

    @property
    def has_order(self) -> bool:
        return is_ordered(self.node)

    @property
    def is_empty(self) -> bool:
        return isinstance(self.node, Select) and not self.inputs

    def with_inputs(self, inputs: Iterable[PlanNode]) -> PlanNode:
        inputs = tuple(inputs)
        return self if inputs == self.inputs else replace(self, inputs=inputs)


def inputs_of(plan_node: PlanNode) -> tuple[PlanNode, ...]:
    return plan_node.inputs


def same_query_inputs(plan_node: PlanNode) -> tuple[PlanNode, ...]:
    return () if isinstance(plan_node.node, RemoteTableRead) else plan_node.inputs


def substitute(root: PlanNode, replacements: Mapping[PlanNode, PlanNode]) -> dict[PlanNode, PlanNode]:
    """Rebuilds a plan with some nodes replaced, in the replacements' inputs too. Gives what each has become."""
    rebuilt: dict[PlanNode, PlanNode] = {}
    for plan_node in postorder(root, lambda each: replacements.get(each, each).inputs):
        new = replacements.get(plan_node, plan_node)
        rebuilt[plan_node] = new.with_inputs(rebuilt[each] for each in new.inputs)
    return rebuilt


def top_down(root: PlanNode) -> list[PlanNode]:
    """Every plan node, after all of its readers."""
    return list(postorder(root, inputs_of))[::-1]


def reads_arguments(root: Node) -> bool:
    """Whether a tree contains a parameter of a `def` that has no value yet."""

    def judge(node: Node) -> bool:
        if isinstance(node, Name) and isinstance(node.symbol, HttpTable):
            return any(isinstance(value, Argument) for _, value in node.symbol.sent)
        return (isinstance(node, Argument) and node.value is None) or any(map(reads_arguments, node.children))

    return derive_cached(root, "_reads_arguments", judge)


def expanded_inputs(node: Rel) -> tuple[Rel, ...]:
    """The relations that a node's plan node reads."""
    if isinstance(node, Select) and node.where == NEVER:
        return ()
    if not isinstance(node, TableCall):
        return reads(push_http_limit(push_http_inputs(node, per_call=True)))
    assert node.function is not None
    given = {p.key: value for p, value in zip(node.function.parameters, node.arguments, strict=True)}

    def filled(each: Node) -> Node:
        if isinstance(each, Argument) and each.value is None and each.key in given:
            return each.replace(value=given[each.key])
        return each

    return (transform(body_of(node), filled, lambda each: filter(reads_arguments, each.children)),)


def only_renames(node: Rel) -> bool:
    """Whether an operator does no work: reading it twice costs no more than reading its input twice."""
    if isinstance(node, Project):
        return all(isinstance(item.value, Ref) for item in node.items)
    return isinstance(node, Name | TableCall | Rename | Recur)
