"""SQL's aggregates: takes a call, and gives its value in terms of Relix's aggregates."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from relix.algebra.heading import Column, Heading
from relix.algebra.node import Node, postorder
from relix.algebra.operators.aggregates import PERCENTILES, SPREADS, aggregate_error
from relix.algebra.operators.subqueries import OuterColumn, Subquery
from relix.algebra.relations import AggregateItem, SortKey, clause_children
from relix.algebra.scalars import (
    Arithmetic,
    ArrayValue,
    Compare,
    IsNull,
    Literal,
    Ref,
    Scalar,
    StructValue,
    conjunction,
)
from relix.algebra.types import ANY, BOOLEAN, DURATION, NUMBER
from relix.analysis.schema.aggregate_types import aggregate_type
from relix.errors import a_or_an
from relix.sql.calls import AGGREGATES, CallSyntax
from relix.sql.clauses.ordering import sort_key, varies
from relix.sql.context import Context
from relix.sql.expressions import predicate, translate
from relix.sql.parsing import unsupported, without_brackets
from relix.sql.scalars.casts import as_text, coerce
from relix.sql.scalars.operators import as_predicate
from relix.sql.scalars.typed import ONE, ZERO, call, is_double, is_null, null_of, repeatable, switch, type_of, typed
from relix.sql.steps import Steps

# Computes one of Relix's aggregates, over a group or a window, and gives the column that holds it.
Summarise = Callable[[AggregateItem], Scalar]
# Gives each row the least of a value, among rows that include all those that it is aggregated with.
FindLeast = Callable[[Scalar], Scalar]

_OF_PAIRS = ("CORR", "COVAR_POP", "COVAR_SAMP", "REGR_SLOPE", "REGR_INTERCEPT")
_ARITIES = {
    "COUNT": (0, 1),
    "STRING_AGG": (1, 2),
    **dict.fromkeys(("ARGMAX", "ARGMIN", *PERCENTILES, *_OF_PAIRS), (2,)),
}
_OF_NUMBERS = ("SUM", "AVG", "MEDIAN", "PERCENTILE_CONT", *SPREADS)


def aggregate(written: CallSyntax, context: Context, summarise: Summarise, find_least: FindLeast) -> Scalar:
    """`context` is that of the rows that are aggregated."""
    function = AGGREGATES[written.name]
    if written.ignores_nulls:
        raise unsupported(f"IGNORE NULLS in {written.name}")
    arguments = [_argument(each, function, context) for each in written.arguments]
    order = [sort_key(each, translate(each.this, context)) for each in written.order]
    where = predicate(written.where, context) if written.where else None
    if written.is_within_group or written.name.startswith("percentile"):
        arguments, order = _from_within_group(written.name, arguments, order), []
    if len(arguments) not in _ARITIES.get(function, (1,)):
        raise unsupported(f"{written.name} with {len(arguments)} argument{'s' * (len(arguments) != 1)}")
    _refuse_outer_aggregate([*arguments, *([where] if where else [])])
    item = AggregateItem(
        function, tuple(arguments), None, written.distinct, tuple(k for k in order if varies(k.value)), where
    )
    return _of_pairs(item, summarise, find_least) if function in _OF_PAIRS else _translate(item, summarise)


def _argument(syntax: exp.Expr, function: str, context: Context) -> Scalar:
    if function == "COUNT" and isinstance(row := without_brackets(syntax), exp.Tuple):
        values = tuple(translate(each, context) for each in row.expressions)
        return StructValue(tuple(f"v{at}" for at in range(len(values))), values)
    value = translate(syntax, context)
    if is_null(value):
        return null_of(BOOLEAN if function.startswith("BOOL") else NUMBER)
    return coerce(value, NUMBER) if function == "SUM" else value


def _from_within_group(name: str, arguments: list[Scalar], order: Sequence[SortKey]) -> list[Scalar]:
    """The arguments of the aggregate's plain form."""
    if len(order) != 1 or (name, len(arguments)) not in (("percentile_cont", 1), ("percentile_disc", 1), ("mode", 0)):
        raise unsupported(f"this form of {name}", hint="write percentile_cont(0.5) WITHIN GROUP (ORDER BY x)")
    if order[0].descending and name != "percentile_cont":
        raise unsupported(f"DESC in {name}")
    return [order[0].value, *(Arithmetic(ONE, "-", each) if order[0].descending else each for each in arguments)]


def _refuse_outer_aggregate(values: Sequence[Node]) -> None:
    """SQL gives such an aggregate to the query whose columns it reads."""
    kinds = {type(part) for value in values for part in postorder(value, clause_children)}
    if OuterColumn in kinds and not any(issubclass(each, Ref | Subquery) for each in kinds):
        raise unsupported("an aggregate of only an outer query's columns")


def _translate(item: AggregateItem, summarise: Summarise) -> Scalar:
    function, arguments = item.function, item.arguments
    takes = (NUMBER, ANY, DURATION) if function in ("SUM", "AVG") else (NUMBER, ANY)
    if function in _OF_NUMBERS and type_of(arguments[0]) not in takes:
        raise unsupported(f"{function.lower()} of {a_or_an(type_of(arguments[0]))}")
    if function == "STRING_AGG":
        between = as_text(arguments[1]) if arguments[1:] else Literal(",")
        return summarise(item.replace(arguments=(as_text(arguments[0]), between)))
    if function == "COLLECT":
        return _collect(item, summarise)
    if function in ("FIRST", "LAST", "ANY_VALUE"):
        known = [IsNull(repeatable(arguments[0]), negated=True)] * (function == "ANY_VALUE")
        if function != "LAST" and not item.order:
            return summarise(
                _filtered(item, known).replace(function="ARGMIN", arguments=(ONE, *arguments), distinct=False)
            )
        values = summarise(_filtered(item, known).replace(function="COLLECT"))
        return call("ELEMENT", values, -1 if function == "LAST" else 1)
    if item.order and function in ("ARGMAX", "ARGMIN", "MODE"):
        raise unsupported(f"ORDER BY in {function.lower()}")
    item = item.replace(order=())
    if function in ("ARGMAX", "ARGMIN"):
        # SQL's passes over the rows without a value, and takes the value first.
        known_value = _filtered(item, [IsNull(repeatable(arguments[0]), negated=True)])
        return summarise(known_value.replace(arguments=arguments[::-1], distinct=False))
    if function in PERCENTILES:
        if isinstance(several := arguments[1], ArrayValue) and several.elements:
            found = [_translate(item.replace(arguments=(arguments[0], each)), summarise) for each in several.elements]
            return switch(IsNull(found[0], negated=True), ArrayValue(tuple(found)))
        if type_of(arguments[1]) is not NUMBER:
            raise unsupported("a computed list of quantiles")
        return summarise(item.replace(arguments=arguments[::-1]))
    if function == "COUNT_IF":
        test = as_predicate(repeatable(arguments[0]))
        return summarise(item.replace(function="SUM", arguments=(call("IIf", test, 1, 0),)))
    return summarise(item)


def _filtered(item: AggregateItem, tests: Sequence[Scalar]) -> AggregateItem:
    return item.replace(where=conjunction([*([item.where] if item.where else []), *tests])) if tests else item


def _collect(item: AggregateItem, summarise: Summarise) -> Scalar:
    """SQL's list of no rows is NULL."""
    values = summarise(item)
    return switch(Compare(call("CARDINALITY", values), ">", ZERO), values)


def _of_pairs(item: AggregateItem, summarise: Summarise, find_least: FindLeast) -> Scalar:
    """Covariance and what follows from it, from sums over the rows that have both values."""
    if item.distinct:
        raise unsupported(f"DISTINCT in {item.function.lower()}")
    for each in map(type_of, item.arguments):
        if each not in (NUMBER, ANY):
            raise unsupported(f"{item.function.lower()} of {a_or_an(each)}")
    given_y, given_x = map(repeatable, item.arguments)
    both = _filtered(item, [IsNull(given_y, negated=True), IsNull(given_x, negated=True)])
    assert both.where
    # A shift leaves a covariance as it is. Without it, the sums of squares of floats that are far from 0 would cancel.
    y, x = (Arithmetic(each, "-", find_least(switch(repeatable(both.where), each))) for each in (given_y, given_x))

    def total(value: Scalar, function: str = "SUM") -> Scalar:
        return summarise(both.replace(function=function, arguments=(value,)))

    def comoment(a: Scalar, b: Scalar) -> Scalar:
        """The count squared, times the covariance of a population."""
        return Arithmetic(
            Arithmetic(count, "*", total(Arithmetic(a, "*", b))), "-", Arithmetic(total(a), "*", total(b))
        )

    def ratio(a: Scalar, b: Scalar) -> Scalar:
        return Arithmetic(a, "/", b)

    count = total(x, "COUNT")
    if item.function == "COVAR_POP":
        return ratio(comoment(x, y), Arithmetic(count, "*", count))
    if item.function == "COVAR_SAMP":
        return ratio(comoment(x, y), call("NULLIF", Arithmetic(count, "*", Arithmetic(count, "-", ONE)), ZERO))
    if item.function == "CORR":
        return ratio(comoment(x, y), Arithmetic(call("SQRT", comoment(x, x)), "*", call("SQRT", comoment(y, y))))
    if item.function == "REGR_SLOPE":
        return ratio(comoment(x, y), comoment(x, x))
    above = Arithmetic(
        Arithmetic(total(given_y), "*", comoment(x, x)), "-", Arithmetic(total(given_x), "*", comoment(x, y))
    )
    return ratio(above, Arithmetic(count, "*", call("NULLIF", comoment(x, x), ZERO)))


def reference_to_aggregate(name: str, item: AggregateItem) -> Ref:
    """The column `name`, which holds an aggregate."""
    columns = tuple(Column(f"a{at}", type_of(each)) for at, each in enumerate(item.arguments))
    plain = AggregateItem(item.function, tuple(Ref((each.name,)) for each in columns))
    type_ = aggregate_type(plain, Heading(columns))
    is_exact = item.function not in ("AVG", "MEDIAN", "PERCENTILE_CONT", *SPREADS)
    keeps = item.function != "COUNT" and any(map(is_double, item.arguments[-1:]))
    return typed(Ref((name,)), type_, type_ is NUMBER and (keeps or not is_exact))


def without_subqueries(item: AggregateItem, steps: Steps) -> AggregateItem:
    """Checks an aggregate, and has the subqueries in it computed below."""
    if error := aggregate_error(item):
        raise unsupported(f"this aggregate ({error})")
    return item.replace(
        arguments=tuple(map(steps.without_subqueries, item.arguments)),
        order=tuple(key.replace(value=steps.without_subqueries(key.value)) for key in item.order),
        where=item.where and as_predicate(steps.without_subqueries(item.where)),
    )
