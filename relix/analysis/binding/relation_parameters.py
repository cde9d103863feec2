"""Relation parameters of a `def`: finds the names that are relation arguments or parameters, and checks them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from relix.algebra.heading import Column, Heading
from relix.algebra.loop_scopes import bind_loop_name
from relix.algebra.node import Node, postorder, transform
from relix.algebra.operators.in_engine import Loop
from relix.algebra.relations import Lateral, Name, TableCall, TableDef
from relix.algebra.scalars import Ref
from relix.algebra.statements import FunctionDeclaration, RelationField
from relix.algebra.symbols import RelationParameter
from relix.algebra.types import ANY
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import first_repeated
from relix.errors import AnalysisError, a_or_an, did_you_mean

N = TypeVar("N", bound=Node)


def parameters_of(declaration: FunctionDeclaration) -> tuple[RelationParameter, ...]:
    return tuple(
        RelationParameter(each.name, Heading(tuple(Column(c.name, c.type) for c in each.columns)), place)
        for place, each in enumerate(declaration.parameters)
        if isinstance(each, RelationField)
    )


def resolve_relation_arguments(tree: N, declaration_of: Callable[[TableCall], Node | None]) -> N:
    """Turns relation arguments, which the parser takes for columns, into relations. Only the def says which."""

    def unchecked(node: Node) -> list[Any]:
        return [part for part in node.children if "_heading" not in part.__dict__]

    def visit(node: Node) -> Node:
        if _may_pass_relation(node) and isinstance(node, TableCall):
            declaration = declaration_of(node)
            return (
                _split_arguments(node, parameters_of(declaration))
                if isinstance(declaration, FunctionDeclaration)
                else node
            )
        if isinstance(node, Loop):
            return node.replace(step=bind_loop_name(node.name, node.step))
        return _bind_relation_parameters(node) if isinstance(node, FunctionDeclaration) else node

    concerned = any(_may_pass_relation(each) or isinstance(each, RelationField) for each in postorder(tree, unchecked))
    return transform(tree, visit, unchecked) if concerned else tree


def _may_pass_relation(node: Node) -> bool:
    unbound = isinstance(node, TableCall) and node.function is None and not node.relations
    return unbound and any(isinstance(each, Ref) for each in node.children)


def _split_arguments(call: TableCall, parameters: tuple[RelationParameter, ...]) -> TableCall:
    wanted = {each.place for each in parameters}
    named = {i: each for i, each in enumerate(call.arguments) if i in wanted and isinstance(each, Ref)}
    return call.replace(
        arguments=tuple(each for i, each in enumerate(call.arguments) if i not in named),
        relations=tuple(Name(each.parts, span=each.span) for each in named.values()),
        places=tuple(named),
    )


def _bind_relation_parameters(declaration: FunctionDeclaration) -> FunctionDeclaration:
    called: dict[tuple[str, ...], RelationParameter] = {
        (each.name.lower(),): each for each in parameters_of(declaration)
    }

    def visit(node: Node) -> Node:
        parameter = called.get(tuple(map(str.lower, node.parts))) if isinstance(node, Name) else None
        return node.replace(symbol=parameter) if parameter else node

    return transform(declaration, visit)


def check_parameters(declaration: FunctionDeclaration) -> None:
    for each in declaration.parameters:
        if isinstance(each, RelationField) and (repeated := first_repeated([c.name for c in each.columns])):
            raise AnalysisError(f"the parameter '{each.name}' lists the column '{repeated}' twice", each.span)


def check_all_passed(use: TableCall | Lateral, function: TableDef) -> None:
    for parameter in function.relations:
        takes = f"{function.name} takes a relation for '{parameter.name}'"
        if isinstance(use, Lateral):
            raise AnalysisError(f"{takes}, so it cannot follow LATERAL", use.span)
        if parameter.place not in use.places:
            raise AnalysisError(f"{takes}, which must be given by its name", use.span, "make a view of an expression")


def check_columns(call: TableCall) -> None:
    """Checks that each relation argument has the listed columns, with their types. It may have more."""
    assert call.function is not None, "the tree is not bound"
    for parameter, passed in zip(call.function.relations, call.relations, strict=True):
        heading, span = heading_of(passed), passed.span or call.span
        needs = f"{call.function.name} needs '{parameter.name}' to have"
        for column in parameter.heading.columns:
            position = heading.position(column.name)
            if position is None and not heading.open:
                hint = did_you_mean(column.name, heading.names)
                raise AnalysisError(f"{needs} a column '{column.name}', which this relation lacks", span, hint)
            type_ = ANY if position is None else heading.columns[position].type
            if ANY not in (type_, column.type) and type_ != column.type:
                raise AnalysisError(f"{needs} {a_or_an(column.type)} in '{column.name}', not {a_or_an(type_)}", span)
