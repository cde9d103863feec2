"""The symbols of `def` declarations."""

from __future__ import annotations

from relix.algebra.heading import Heading
from relix.algebra.node import Node, fold, postorder
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Rel, TableDef
from relix.algebra.scalars import Argument, Call, Ref, ScalarDef
from relix.algebra.statements import Field, FunctionDeclaration
from relix.algebra.types import ANY
from relix.analysis.binding.binder import NameResolver, bind_names
from relix.analysis.binding.relation_parameters import check_parameters, parameters_of
from relix.analysis.declarations.namespaces import Scope
from relix.analysis.schema.scalar_types import first_repeated, misplaced_subquery_error, type_of
from relix.errors import AnalysisError, a_or_an, did_you_mean

# Each call is written out in the SQL, so defs that each call the one before twice would double it at every level.
MAX_CALLS = 1000


def bind_def(declaration: FunctionDeclaration, scope: Scope, names: NameResolver) -> ScalarDef | TableDef:
    name, returns = declaration.name, declaration.returns
    listed = [each.name for each in declaration.parameters]
    if repeated := first_repeated(listed):
        raise AnalysisError(f"{name} has two parameters called '{repeated}'", declaration.span)
    owner = f"{scope.file if declaration.private else scope.namespace}.{name}/{len(listed)}"
    check_parameters(declaration)
    parameters = tuple(Argument(p.name, p.type, owner) for p in declaration.parameters if isinstance(p, Field))
    body = bind_names(declaration.body, names, {each.name.lower(): each for each in parameters})
    if isinstance(body, Rel):
        return TableDef(name, parameters, body, parameters_of(declaration))
    assert returns is not None
    for subquery in subqueries_in(body):
        raise misplaced_subquery_error(subquery)
    for node in postorder(body):
        if isinstance(node, Ref):
            written = ".".join(node.parts)
            hint = did_you_mean(written, listed) or "a def sees no columns: pass it as an argument"
            raise AnalysisError(f"{name} has no parameter '{written}'", node.span, hint)
    given = type_of(body, Heading())
    if ANY not in (given, returns) and given != returns:
        raise AnalysisError(f"{name} is declared to give a {returns}, but its body is {a_or_an(given)}", body.span)
    calls = fold(body, _count_calls)
    if calls > MAX_CALLS:
        message = f"{name} stands for {calls:,} calls of other defs, and the limit is {MAX_CALLS:,}"
        raise AnalysisError(message, declaration.span, "compute a value that is used twice once, as an argument")
    return ScalarDef(name, parameters, returns, body, calls)


def _count_calls(node: Node, below: list[int]) -> int:
    function = node.function if isinstance(node, Call) else None
    return sum(below) + (function.calls + 1 if isinstance(function, ScalarDef) else 0)
