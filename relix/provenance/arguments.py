"""Arguments: puts values in the place of the parameters of a table function or a subquery."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from relix.algebra.node import Node, derive_cached, postorder, transform
from relix.algebra.operators.subqueries import Subquery
from relix.algebra.relations import AggregateItem, Item, Rel, TableCall, TableDef
from relix.algebra.scalars import Argument, Scalar
from relix.algebra.table_functions import body_of
from relix.analysis.schema.column_names import aggregate_name

N = TypeVar("N", bound=Node)


def free_arguments(root: Node) -> frozenset[Argument]:
    """The parameters that a tree reads from outside."""

    def derive(part: Node) -> frozenset[Argument]:
        own = [part] if isinstance(part, Argument) and part.value is None else []
        return frozenset(own).union(*map(free_arguments, part.children))

    return derive_cached(root, "_free_arguments", derive)


def expand_call(call: TableCall) -> Rel:
    """The body of a table function, with the call's arguments in it."""

    def derive(_: Rel) -> Rel:
        assert call.function is not None
        return substitute_arguments(body_of(call), dict(zip(call.function.parameters, call.arguments, strict=True)))

    return derive_cached(call, "_expanded", derive, lambda _: ())


def substitute_arguments(root: N, values: Mapping[Argument, Scalar]) -> N:
    """A tree with values for these parameters, in its subqueries too, so that its text means the same."""

    def prepare(part: Node) -> Node:
        # A column that is named after a parameter keeps that name.
        if isinstance(part, Item) and isinstance(part.value, Argument):
            return part.replace(alias=part.alias or part.value.name)
        if isinstance(part, AggregateItem) and any(isinstance(each, Argument) for each in part.arguments):
            return part.replace(alias=aggregate_name(part))
        if isinstance(part, Subquery) and isinstance(part.source, TableDef):
            given = dict(zip(part.source.parameters, part.arguments, strict=True))
            passed_on = {each: values[each] for each in given if given[each] == each and each in values}
            return bind_subquery(part, substitute_arguments(part.relation, passed_on), given) if passed_on else part
        return part

    def put(part: Node) -> Node:
        return part.value or values.get(part, part) if isinstance(part, Argument) else part

    return transform(transform(root, prepare), put)


def bind_subquery(subquery: Subquery, body: Rel, given: Mapping[Argument, Scalar]) -> Subquery:
    """A subquery over `body`. A parameter that is not `given` comes from further out."""
    parameters = tuple(dict.fromkeys(each for each in postorder(body) if isinstance(each, Argument)))
    arguments = tuple(given.get(each, each) for each in parameters)
    return subquery.replace(source=TableDef("", parameters, body), arguments=arguments)
