"""The entry: takes the syntax of a query, and gives its bound tree."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from relix.algebra.relations import Name, Rel
from relix.algebra.scalars import Scalar
from relix.analysis.binding.parameters import bind_parameters, infer_parameter_types, unbound_parameters
from relix.analysis.checks.mistakes import mark_translated
from relix.analysis.model import Model
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, locate_errors
from relix.sql.clauses.named_queries import with_named_queries
from relix.sql.clauses.ordering import Output, read_ordering, select_list
from relix.sql.clauses.select import read_select
from relix.sql.clauses.sets import read_set_operation
from relix.sql.clauses.tables import name_table, read_values
from relix.sql.context import Context, QueryContext
from relix.sql.parsing import Syntax, allow_only, refuse, span_of
from relix.sql.scope import Result, Scope
from relix.syntax.nesting_limit import check_nesting

_ENDINGS = ("order", "limit", "offset")


def translate_query(syntax: Syntax, model: Model, parameters: Mapping[str, Scalar]) -> Rel:
    """`parameters` are the values of `$name`s."""
    queries = QueryContext(model, {name.lower(): value for name, value in parameters.items()}, _query)
    try:
        with locate_errors(span_of(syntax)):
            tree = check_nesting(queries.query(syntax, None).relation)
    except RecursionError:
        raise AnalysisError("the SQL is nested too deeply", span_of(syntax), "give a part of it a name") from None
    # The views that it reads may have parameters too, and a name that nothing has is an error.
    own = {name.lower() for name in parameter_names(syntax)} - {each.name.lower() for each in unbound_parameters(tree)}
    tree = bind_parameters(tree, {name: value for name, value in parameters.items() if name.lower() not in own})
    infer_parameter_types(tree)
    mark_translated(tree)
    return tree


def names_in(syntax: Syntax) -> list[Rel]:
    """What a query may name of the session's tables, unbound."""
    tables = (each for each in syntax.find_all(exp.Table) if isinstance(each.this, exp.Identifier | exp.Dot))
    return [Name(tuple(part.name for part in each.parts), span=span_of(each)) for each in tables]


def parameter_names(syntax: Syntax) -> list[str]:
    return list(dict.fromkeys(each.name for each in syntax.find_all(exp.Placeholder)))


def _query(syntax: Syntax, queries: QueryContext, outer: Scope | None) -> Result:
    if clause := syntax.args.get("with_"):
        queries = with_named_queries(clause, queries, outer)
    if isinstance(syntax, exp.Select):
        return read_select(syntax, queries, outer)
    if isinstance(syntax, exp.SetOperation):
        result = read_set_operation(syntax, queries, outer)
    elif isinstance(syntax, exp.Subquery):
        allow_only(syntax, "this", "with_", "alias", "joins", *_ENDINGS)
        result = queries.query(syntax.this, outer)
    elif isinstance(syntax, exp.Values):
        allow_only(syntax, "expressions", "with_", "alias", "joins", *_ENDINGS)
        result = read_values(syntax, queries, outer)
    else:
        refuse(syntax)
    return _sort_and_limit(result, syntax, queries, outer) if any(map(syntax.args.get, _ENDINGS)) else result


def _sort_and_limit(result: Result, syntax: Syntax, queries: QueryContext, outer: Scope | None) -> Result:
    """ORDER BY and LIMIT after a query that is no plain SELECT. A key may repeat an item of its first one."""
    first = syntax
    while not isinstance(first, exp.Select | exp.Values):
        first = first.this
    items = [each.unalias() for each in first.expressions]
    for key in syntax.args["order"].expressions if syntax.args.get("order") else ():
        is_name = isinstance(key.this, exp.Literal) or (isinstance(key.this, exp.Column) and not key.this.table)
        if not is_name and key.this in items and not any(each.is_star for each in items):
            key.set("this", exp.Literal.number(items.index(key.this) + 1))
    rows, source = name_table(result, (), (), queries, outer.qualifiers if outer else frozenset())
    scope = Scope((source,), source.fields, heading_of(rows), outer)
    outputs = [Output(scope.reference(each), each.name) for each in source.fields]
    ordering = read_ordering(syntax, outputs, Context(queries, scope, "ORDER BY"))
    return result._replace(relation=select_list(rows, None if source.is_open else outputs, ordering, queries.bind))
