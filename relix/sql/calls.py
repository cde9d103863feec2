"""The syntax of aggregate and window calls, whose parts sqlglot wraps around and inside the call."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from relix.errors import AnalysisError
from relix.sql.parsing import Syntax, allow_only, function_name, parts_outside_subqueries, refuse, span_of

# Each of SQL's aggregates under the name that its translation goes by.
AGGREGATES = {
    **{name: name.upper() for name in ("count", "sum", "avg", "min", "max", "median", "mode", "bool_and", "bool_or")},
    **{name: name.upper() for name in ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop")},
    **{name: name.upper() for name in ("corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept")},
    **dict.fromkeys(("string_agg", "group_concat", "listagg"), "STRING_AGG"),
    **dict.fromkeys(("list", "array_agg"), "COLLECT"),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), "ARGMAX"),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), "ARGMIN"),
    **dict.fromkeys(("quantile_cont", "percentile_cont"), "PERCENTILE_CONT"),
    **dict.fromkeys(("quantile_disc", "quantile", "percentile_disc"), "PERCENTILE_DISC"),
    **dict.fromkeys(("count_if", "countif"), "COUNT_IF"),
    **dict.fromkeys(("first", "arbitrary"), "FIRST"),
    **dict.fromkeys(("grouping", "grouping_id"), "GROUPING"),
    "count_star": "COUNT",
    "mean": "AVG",
    "last": "LAST",
    "any_value": "ANY_VALUE",
}
WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)


@dataclass
class CallSyntax:
    """A call taken apart. `COUNT(*)` has no arguments."""

    name: str = ""
    arguments: list[Syntax] = field(default_factory=list)
    distinct: bool = False
    order: list[Syntax] = field(default_factory=list)
    is_within_group: bool = False
    where: Syntax | None = None
    ignores_nulls: bool = False


def read_call(syntax: Syntax) -> CallSyntax:
    found = CallSyntax()
    while isinstance(syntax, WRAPPERS):
        if isinstance(syntax, exp.Filter):
            found.where = syntax.expression.this
        elif isinstance(syntax, exp.WithinGroup):
            if not syntax.expression:
                raise AnalysisError("WITHIN GROUP needs ORDER BY", span_of(syntax))
            found.order, found.is_within_group = syntax.expression.expressions, True
        found.ignores_nulls |= isinstance(syntax, exp.IgnoreNulls)
        syntax = syntax.this
    if not isinstance(syntax, exp.Anonymous):
        refuse(syntax)
    found.name = function_name(syntax)
    pending = syntax.expressions[::-1]
    while pending:
        part = pending.pop()
        if isinstance(part, exp.Distinct):
            allow_only(part, "expressions")
            if not part.expressions:
                raise AnalysisError("DISTINCT needs a value after it", span_of(syntax))
            found.distinct = True
            pending += reversed(part.expressions)
        elif isinstance(part, exp.Order | exp.IgnoreNulls | exp.RespectNulls):
            found.order = found.order or part.expressions
            found.ignores_nulls |= isinstance(part, exp.IgnoreNulls)
            pending += [part.this] if part.this else []
        elif isinstance(part, exp.Star) and found.name == "count" and not found.distinct:
            allow_only(part)
        else:
            found.arguments.append(part)
    return found


def is_aggregate(part: Syntax) -> bool:
    """Whether this is an aggregate's name and arguments, with no OVER after them."""
    if function_name(part) not in AGGREGATES:
        return False
    while isinstance(part.parent, WRAPPERS) and part.arg_key == "this":
        part = part.parent
    return not (isinstance(part.parent, exp.Window) and part.arg_key == "this")


def has_aggregate(root: Syntax) -> bool:
    return any(map(is_aggregate, parts_outside_subqueries(root)))
