"""`$name` parameters: finding them, keeping their types in agreement, and giving them values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.node import Node, derive_cached, postorder
from relix.algebra.operators.subqueries import Subquery
from relix.algebra.relations import Lateral, Name, Rel, TableCall, TableDef, View, clause_children
from relix.algebra.scalars import Call, Compare, In, Like, Parameter, Scalar, ScalarDef
from relix.algebra.types import ANY, STRING, Type
from relix.analysis.binding.binder import bind_loop
from relix.analysis.binding.http_parameters import push_http_inputs
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import parts_and_bodies
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError, did_you_mean


def _has_parameters(root: Node) -> bool:
    def compute(node: Node) -> bool:
        return isinstance(node, Parameter) or any(map(_has_parameters, parts_and_bodies(node)))

    return derive_cached(root, "_has_parameters", compute, parts_and_bodies)


def _parts_with_parameters(node: Node) -> list[Node]:
    return [part for part in parts_and_bodies(node) if _has_parameters(part)]


def _parameters(tree: Node) -> list[Parameter]:
    return [node for node in postorder(tree, _parts_with_parameters) if isinstance(node, Parameter)]


def unbound_parameters(tree: Rel) -> list[Parameter]:
    """The first mention of each parameter that has no value, in the views and defs that the tree reaches too."""
    first: dict[str, Parameter] = {}
    for parameter in _parameters(tree):
        if parameter.value is None:
            first.setdefault(parameter.name.lower(), parameter)
    return list(first.values())


def bind_parameters(tree: Rel, values: Mapping[str, Scalar]) -> Rel:
    """Gives `tree`'s parameters values, and checks it again. The views and defs that contain one are rebuilt."""
    if not values:
        return tree
    known = {parameter.name.lower(): parameter.name for parameter in _parameters(tree)}
    for name in values:
        if name.lower() not in known:
            hint = did_you_mean(name, known.values()) or (known and "it has $" + ", $".join(known.values()))
            raise AnalysisError(f"the relation has no parameter ${name}", hint=hint or None)
    given = {name.lower(): value for name, value in values.items()}
    new: dict[int, Any] = {}
    root: Node = tree
    for old in postorder(root, _parts_with_parameters):
        node: Node = old.map_children(lambda child: new.get(id(child), child))
        if isinstance(node, Parameter) and node.name.lower() in given:
            node = node.replace(value=given[node.name.lower()])
        elif isinstance(node, Name) and isinstance(node.symbol, View):
            node = node.replace(symbol=_rebuild_symbol(node.symbol, new))
        elif isinstance(node, Call | TableCall | Lateral) and isinstance(node.function, ScalarDef | TableDef):
            node = node.replace(function=_rebuild_symbol(node.function, new))
        elif isinstance(node, Subquery):
            node = node.over(new.get(id(node.relation), node.relation))
        new[id(old)] = push_http_inputs(bind_loop(node)) if isinstance(node, Rel) else node
    bound: Rel = new[id(tree)]
    heading_of(bound)
    return bound


def _rebuild_symbol(symbol: View | ScalarDef | TableDef, new: dict[int, Any]) -> Any:
    if id(symbol) not in new:
        body = new.get(id(symbol.body), symbol.body)
        new[id(symbol)] = symbol if body is symbol.body else symbol.replace(body=body)
        if isinstance(body, Scalar):
            type_of(body, Heading())
    return new[id(symbol)]


# For each parameter, by its name in lower case: the type that it takes, and the mention that says so.
ParameterTypes = Mapping[str, tuple[Type, Parameter]]


def infer_parameter_types(root: Node) -> ParameterTypes:
    """Infers a checked tree's parameter types from what they are compared with. Two types for one are an error."""

    def compute(node: Node) -> ParameterTypes:
        return unify_parameter_types(
            [*map(infer_parameter_types, _parts_with_parameters(node)), *_own_parameter_types(node)]
        )

    return derive_cached(root, "_demands", compute, _parts_with_parameters) if _has_parameters(root) else {}


def unify_parameter_types(several: Iterable[ParameterTypes]) -> ParameterTypes:
    merged: dict[str, tuple[Type, Parameter]] = {}
    for parameter_types in several:
        for name, (type_, mention) in parameter_types.items():
            first, earlier = merged.setdefault(name, (type_, mention))
            if first != type_:
                where = f"at {earlier.span.place}" if earlier.span else "elsewhere"
                message = f"${mention.name} is compared with a {type_} here, but with a {first} {where}"
                raise AnalysisError(message, mention.span)
    return merged


def _own_parameter_types(node: Node) -> Iterator[ParameterTypes]:
    """The parameter types implied by an operator's own clause, or by the body of the scalar def that a call names."""
    row, scalars = Heading(), []
    if isinstance(node, Rel):
        scalars = clause_children(node)
        for source in node.inputs if scalars else ():
            row = concat_headings(row, heading_of(source))
    elif isinstance(node, Call) and isinstance(node.function, ScalarDef):
        scalars = [node.function.body]
    for scalar in filter(_has_parameters, scalars):
        for predicate in postorder(scalar):
            for mention, type_ in _compared_parameters(predicate, row):
                if type_ is not ANY:
                    yield {mention.name.lower(): (type_, mention)}


def _compared_parameters(predicate: Node, row: Heading) -> Iterator[tuple[Parameter, Type]]:
    if isinstance(predicate, Compare | In | Like):
        first, *others = predicate.children
        for other in others:
            for one, partner in ((first, other), (other, first)):
                if isinstance(one, Parameter) and one.value is None and isinstance(partner, Scalar):
                    yield one, STRING if isinstance(predicate, Like) else type_of(partner, row)
