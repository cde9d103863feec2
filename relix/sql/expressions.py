"""Expressions: takes the syntax of a value or a test, and gives its typed scalar."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlglot import exp

from relix.algebra.desugar import predicates
from relix.algebra.operators.analytics import WINDOW_FUNCTIONS
from relix.algebra.operators.subqueries import Exists, Quantified, ScalarSubquery
from relix.algebra.relations import Item, Project, Rel, Rename, Select
from relix.algebra.scalars import (
    And,
    ArrayValue,
    Call,
    In,
    InArray,
    IsNull,
    Like,
    Literal,
    Not,
    Or,
    Parameter,
    Ref,
    Scalar,
    StructValue,
    conjunction,
    conjuncts,
)
from relix.algebra.symbols import Function
from relix.algebra.types import ANY, BOOLEAN
from relix.analysis.declarations.environment import UnknownName
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import check_comparable
from relix.errors import AnalysisError, did_you_mean, locate_errors
from relix.sql.calls import AGGREGATES, WRAPPERS, read_call
from relix.sql.context import Context
from relix.sql.functions import SQL_FUNCTIONS, dates, nested, text
from relix.sql.functions.family import apply
from relix.sql.parsing import (
    QUERIES,
    Syntax,
    allow_only,
    function_name,
    refuse,
    span_of,
    unsupported,
    without_brackets,
)
from relix.sql.scalars import casts, operators
from relix.sql.scalars.typed import (
    NULL,
    UNKNOWN,
    bind_calls,
    call,
    is_null,
    null_of,
    repeatable,
    require_text,
    switch,
    type_of,
    typed,
    value_of,
)
from relix.sql.scope import Scope, unused_name
from relix_dialects.checkpoints import checkpoint

_Rule = Callable[[Any, Context], Scalar]
_RULES: dict[type, tuple[_Rule, tuple[str, ...]]] = {}
_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "≠", exp.LT: "<", exp.LTE: "≤", exp.GT: ">", exp.GTE: "≥"}
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_BINARY = ("this", "expression")
_MAX_EXPONENT = 999
_EXACT_FORMS = {"approx_count_distinct": "write count(DISTINCT …)", "approx_quantile": "write quantile_cont(…)"}


def translate(syntax: Syntax, context: Context) -> Scalar:
    checkpoint()
    with locate_errors(span_of(syntax)):
        if context.group_key and (key := context.group_key(syntax, context)):
            return key
        if type(syntax) not in _RULES:
            refuse(syntax)
        rule, parts = _RULES[type(syntax)]
        allow_only(syntax, *parts)
        scalar = rule(syntax, context)
        type_of(scalar)
        return scalar


def predicate(syntax: Syntax, context: Context) -> Scalar:
    with locate_errors(span_of(syntax)):
        found = operators.as_predicate(translate(syntax, context))
        type_of(found)
        return found


def filter_conjuncts(syntax: Syntax, context: Context) -> list[Scalar]:
    """The conjuncts of a test of which only TRUE counts, as in WHERE."""
    found = []
    for part in _terms(syntax, exp.And):
        if isinstance(part, exp.In) and part.args.get("query") and _row_of(part.this):
            with locate_errors(span_of(part)):
                found.append(_row_in_query(part, context, only_true=True))
        else:
            found += conjuncts(predicate(part, context))
    return found


def _rule(*kinds: type, parts: tuple[str, ...] = _BINARY) -> Callable[[_Rule], _Rule]:
    """Declares the translation of some kinds of syntax, and the `parts` of them that it reads."""

    def add(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(kinds, (rule, parts)))
        return rule

    return add


def _operands(syntax: Syntax, context: Context) -> tuple[Scalar, Scalar]:
    return translate(syntax.this, context), translate(syntax.expression, context)


def _define_binary(kind: type, build: Callable[[Scalar, Scalar], Scalar], *more: str) -> None:
    _rule(kind, parts=(*_BINARY, *more))(lambda syntax, context: build(*_operands(syntax, context)))


# ── Constants and names

_rule(exp.Null)(lambda syntax, context: NULL)
_rule(exp.Boolean)(lambda syntax, context: Literal(bool(syntax.this)))
_rule(exp.RawString, exp.ByteString)(lambda syntax, context: Literal(syntax.name))
_rule(exp.Paren)(lambda syntax, context: translate(syntax.this, context))
_rule(exp.CurrentDate, parts=())(lambda syntax, context: call("CURRENT_DATE"))
_rule(exp.CurrentTimestamp, exp.Localtimestamp, parts=())(lambda syntax, context: call("NOW"))
_rule(exp.CurrentTime, exp.Localtime, parts=())(lambda syntax, context: call("CURRENT_TIME"))


@_rule(exp.Literal, parts=("this", "is_string"))
def _literal(syntax: exp.Literal, context: Context) -> Scalar:
    if syntax.is_string:
        return Literal(syntax.name)
    written = re.sub(r"\.(?![0-9])", "", syntax.name.replace("_", ""))
    found = re.fullmatch(r"[0-9]*\.?[0-9]+(?:[eE][+-]?([0-9]{1,9}))?", written)
    if not found or int(found[1] or 0) > _MAX_EXPONENT:
        raise AnalysisError(f"{syntax.name} is not a number that Relix can write")
    return Literal(Decimal(written), written)


@_rule(exp.Placeholder, parts=("this", "jdbc"))
def _parameter(syntax: exp.Placeholder, context: Context) -> Scalar:
    if not syntax.name.isidentifier():
        raise unsupported("a parameter without a name", hint="write $name")
    value = context.queries.parameters.get(syntax.name.lower())
    return Parameter(syntax.name, value, span=span_of(syntax))


def name_parts(syntax: exp.Column) -> tuple[str, ...]:
    return tuple(each.name for each in syntax.parts)


@_rule(exp.Column, parts=("this", "table", "db", "catalog"))
def _column(syntax: exp.Column, context: Context) -> Scalar:
    if isinstance(syntax.this, exp.Star):
        refuse(syntax.this)
    parts = name_parts(syntax)
    if names_alias(parts, context):
        return expand_alias(parts[0], context)
    return context.scope.resolve(parts, span_of(syntax))


def names_alias(parts: tuple[str, ...], context: Context) -> bool:
    """Whether a name means an item of the SELECT list. A column comes first, as does a field that the item reads."""
    name = parts[0].lower()
    if len(parts) > 1 or name not in context.aliases or context.scope.declares(name):
        return False
    return not any(each.name.lower() == name for each in context.aliases[name].find_all(exp.Column))


def expand_alias(name: str, context: Context) -> Scalar:
    """An item may only use the aliases before it."""
    names = list(context.aliases)
    earlier = {each: context.aliases[each] for each in names[: names.index(name.lower())]}
    return repeatable(translate(context.aliases[name.lower()], replace(context, aliases=earlier)))


@_rule(exp.Dot)
def _dot(syntax: exp.Dot, context: Context) -> Scalar:
    if not isinstance(syntax.expression, exp.Identifier):
        raise unsupported("a call or a * after a dot", syntax.expression)
    return nested.field(translate(syntax.this, context), [syntax.expression.name])


# ── Operators

_define_binary(exp.Mod, lambda a, b: call("Mod", a, b), "safe")
_define_binary(exp.IntDiv, operators.quotient)
_define_binary(exp.Pow, lambda a, b: call("Power", a, b))
_define_binary(exp.DPipe, operators.concatenate, "safe")
_define_binary(exp.NullSafeNEQ, operators.is_distinct)
_define_binary(exp.NullSafeEQ, lambda a, b: operators.is_distinct(a, b, negated=True))
_define_binary(exp.RegexpLike, text.matches)
_define_binary(exp.RegexpFullMatch, text.fully_matches)
_define_binary(exp.RegexpILike, lambda a, b: text.matches(a, b, Literal("i")))
_define_binary(exp.StartsWith, SQL_FUNCTIONS["starts_with"])
_rule(exp.Neg)(lambda syntax, context: operators.negate(translate(syntax.this, context)))


@_rule(*_ARITHMETIC, parts=(*_BINARY, "typed", "safe"))
def _arithmetic(syntax: Syntax, context: Context) -> Scalar:
    """A long chain is a loop. Above a γ, any start of it may be a key."""
    chain = [syntax]
    while type(chain[-1].this) in _ARITHMETIC and not context.group_key:
        chain.append(chain[-1].this)
    result = translate(chain[-1].this, context)
    for step in reversed(chain):
        with locate_errors(span_of(step)):
            result = operators.arithmetic(result, _ARITHMETIC[type(step)], translate(step.expression, context))
            type_of(result)
    return result


def _terms(syntax: Syntax, kind: type) -> list[Syntax]:
    found, pending = [], [syntax]
    while pending:
        if type(part := without_brackets(pending.pop())) is kind:
            pending += part.expression, part.this
        else:
            found.append(part)
    return found


_rule(exp.And)(lambda syntax, context: And(tuple(predicate(each, context) for each in _terms(syntax, exp.And))))
_rule(exp.Or)(lambda syntax, context: Or(tuple(predicate(each, context) for each in _terms(syntax, exp.Or))))


@_rule(exp.Not)
def _not(syntax: exp.Not, context: Context) -> Scalar:
    return _negation(predicate(syntax.this, context))


def _negation(operand: Scalar) -> Scalar:
    if isinstance(operand, IsNull | In | Like) and operand != UNKNOWN:
        return operand.replace(negated=not operand.negated)
    if isinstance(operand, Quantified) and (operand.operator, operand.every) == ("=", False):
        return typed(operand.replace(operator="≠", every=True), BOOLEAN)
    return Not(operand)


@_rule(exp.Is, parts=(*_BINARY, "negate"))
def _is(syntax: exp.Is, context: Context) -> Scalar:
    negated = bool(syntax.args.get("negate"))
    if isinstance(syntax.expression, exp.Null):
        return IsNull(translate(syntax.this, context), negated)
    if not isinstance(syntax.expression, exp.Boolean):
        refuse(syntax.expression)
    return bind_calls(predicates.is_truth(predicate(syntax.this, context), syntax.expression.this, negated))


def _row_of(syntax: Syntax) -> list[Syntax] | None:
    syntax = without_brackets(syntax)
    return syntax.expressions if isinstance(syntax, exp.Tuple) or function_name(syntax) == "row" else None


def _translate_row(syntax: Syntax, context: Context) -> list[Scalar]:
    return [translate(each, context) for each in _row_of(syntax) or [syntax]]


def _joins_in_named_query(syntax: Syntax) -> bool:
    """A WITH query may come to stand in a subquery, where Relix text takes bare names in `a = b` for a mistake."""
    sides = (syntax.this, syntax.expression)
    is_bare = all(isinstance(each, exp.Column) for each in sides) and not all(each.table for each in sides)
    return isinstance(syntax, exp.EQ) and is_bare and syntax.find_ancestor(exp.CTE) is not None


@_rule(*_COMPARISONS)
def _comparison(syntax: Syntax, context: Context) -> Scalar:
    operator, right = _COMPARISONS[type(syntax)], syntax.expression
    if _row_of(syntax.this) and _row_of(right):
        return operators.compare_rows(_translate_row(syntax.this, context), operator, _translate_row(right, context))
    if _joins_in_named_query(syntax) and not (context.group_key or context.scope.heading.open):
        context = replace(context, scope=replace(context.scope, always_qualifies=True))
    operand = translate(syntax.this, context)
    if function_name(right) in ("all", "some") and len(right.expressions) == 1:
        right = (exp.All if function_name(right) == "all" else exp.Any)(this=right.expressions[0].copy())
    if not isinstance(right, exp.Any | exp.All):
        return operators.compare(operand, operator, translate(right, context))
    every = isinstance(right, exp.All)
    if isinstance(inner := without_brackets(right.this), QUERIES):
        return _quantified(operand, operator, every, inner, context)
    elements = translate(inner, context)
    if isinstance(known := value_of(elements), ArrayValue):
        if (operator, every) == ("=", False):
            return operators.is_in(operand, known.elements)
        tests = [operators.compare(repeatable(operand), operator, each) for each in known.elements]
        return predicates.any_or_all(tests, every)
    if (operator, every) not in (("=", False), ("≠", True)):
        raise unsupported(f"{'ALL' if every else 'ANY'} of a list with this comparison", right)
    found = And((IsNull(repeatable(elements), negated=True), InArray(operand, elements)))
    return Not(found) if every else found


@_rule(exp.Between, parts=("this", "low", "high"))
def _between(syntax: exp.Between, context: Context) -> Scalar:
    return operators.between(*(translate(syntax.args[part], context) for part in ("this", "low", "high")))


@_rule(exp.In, parts=("this", "expressions", "query", "field"))
def _in(syntax: exp.In, context: Context) -> Scalar:
    query, members = syntax.args.get("query"), syntax.expressions
    if _row_of(syntax.this) and query:
        return _row_in_query(syntax, context)
    if _row_of(syntax.this) and not syntax.args.get("field"):
        row = _translate_row(syntax.this, context)
        predicates.check_expansion_size(row, len(members), None)
        equal = [operators.compare_rows(row, "=", _translate_row(each, context)) for each in members]
        return predicates.any_or_all(equal, every=False)
    operand = translate(syntax.this, context)
    if query:
        return _quantified(operand, "=", False, query, context)
    if container := syntax.args.get("field"):
        return text.contains(translate(container, context), operand)
    if not members:
        return And((IsNull(operand), UNKNOWN))
    return operators.is_in(operand, [translate(each, context) for each in members])


@_rule(exp.Like, exp.ILike, exp.Escape, parts=(*_BINARY, "negate"))
def _like(syntax: Syntax, context: Context) -> Scalar:
    escape = None
    if isinstance(syntax, exp.Escape):
        escape, syntax = require_text(translate(syntax.expression, context), "an ESCAPE") or None, syntax.this
        if not isinstance(syntax, exp.Like | exp.ILike) or len(escape or "") > 1:
            raise AnalysisError("ESCAPE follows LIKE or ILIKE, and takes one character")
    found = text.like(*_operands(syntax, context), isinstance(syntax, exp.ILike), escape)
    return _negation(found) if syntax.args.get("negate") else found


@_rule(exp.Case, parts=("this", "ifs", "default"))
def _case(syntax: exp.Case, context: Context) -> Scalar:
    branches, default = syntax.args["ifs"], syntax.args.get("default")
    if syntax.this:
        subject = repeatable(translate(syntax.this, context))
        predicates.check_expansion_size([subject], len(branches), None)
        tests = [operators.compare(subject, "=", translate(each.this, context)) for each in branches]
    else:
        tests = [predicate(each.this, context) for each in branches]
    results = [*(each.args["true"] for each in branches), *([default] if default else [])]
    values = casts.unify([translate(each, context) for each in results], "CASE")
    return switch(*(part for pair in zip(tests, values, strict=False) for part in pair), *values[len(tests) :])


@_rule(exp.Cast, exp.TryCast, parts=("this", "to", "safe", "requires_string"))
def _cast(syntax: exp.Cast, context: Context) -> Scalar:
    return casts.cast(translate(syntax.this, context), syntax.to, strict=not isinstance(syntax, exp.TryCast))


# ── Subqueries


def _one_column(query: Syntax, context: Context) -> tuple[Rel, Scalar]:
    """A subquery's relation, and a reference to its only column."""
    relation, doubles = context.queries.query(query, context.scope)
    heading = heading_of(relation)
    if heading.open or len(heading.columns) != 1:
        found = "is schema-on-read" if heading.open else f"has {len(heading.columns)}"
        raise AnalysisError(f"a subquery here needs one column, but this {found}", span_of(query))
    return _with_operator(relation, context), typed(Ref(heading.names), heading.columns[0].type, bool(doubles))


def _with_operator(relation: Rel, context: Context) -> Rel:
    """In Relix text a bare name in brackets is a column, so a subquery needs more."""
    return relation if relation.inputs else context.queries.bind(Rename(relation, "subquery"))


@_rule(exp.Subquery, exp.Select, parts=(*exp.Subquery.arg_types, *exp.Select.arg_types))
def _only_value(syntax: Syntax, context: Context) -> Scalar:
    relation, column = _one_column(syntax, context)
    return typed(ScalarSubquery(relation, span=span_of(syntax)), type_of(column), column.__dict__["_is_double"])


@_rule(exp.Exists, parts=("this",))
def _exists(syntax: exp.Exists, context: Context) -> Scalar:
    return typed(Exists(_with_operator(context.queries.query(syntax.this, context.scope).relation, context)), BOOLEAN)


def _quantified(operand: Scalar, operator: str, every: bool, query: Syntax, context: Context) -> Scalar:
    relation, column = _one_column(query, context)
    operand, value = operators.comparable([operand, column])
    if value is not column:
        relation = context.queries.bind(Project(relation, (Item(value, "value"),)))
    if is_null(operand):
        operand = null_of(BOOLEAN if type_of(value) is ANY else type_of(value))
    check_comparable(type_of(operand), operator, type_of(value), None)
    return typed(Quantified(relation, operand, operator, every), BOOLEAN)


def _row_in_query(syntax: exp.In, context: Context, only_true: bool = False) -> Scalar:
    """`(a, b) IN (query)` is true if a row is equal, and else unknown if a NULL leaves one open."""
    name = unused_name("candidate", context.scope.qualifiers)
    bind = context.queries.bind
    rows = bind(Rename(context.queries.query(syntax.args["query"], context.scope).relation, name))
    from_inside = Context(context.queries, Scope(outer=context.scope), "a row before IN")
    columns = [typed(Ref((name, each.name)), each.type) for each in heading_of(rows).columns]
    pairs = operators.pair_rows(columns, _translate_row(syntax.this, from_inside))
    equal = conjunction([operators.compare(a, "=", b) for a, b in pairs])
    found = typed(Exists(bind(Select(rows, equal))), BOOLEAN)
    if only_true:
        return found
    return Or((found, conjunction([typed(Exists(bind(Select(rows, IsNull(equal)))), BOOLEAN), UNKNOWN])))


# ── Lists, structs and JSON

_rule(exp.Array, parts=("expressions", "value_constructor"))(
    lambda syntax, context: _array(syntax.expressions, context)
)


def _array(elements: list[Syntax], context: Context) -> Scalar:
    if any(isinstance(each, exp.Select | exp.SetOperation) for each in elements):
        raise unsupported("ARRAY of a query", hint="write (SELECT list(…) FROM …)")
    return nested.array(*(translate(each, context) for each in elements))


@_rule(exp.Struct, parts=("expressions",))
def _struct(syntax: Syntax, context: Context) -> Scalar:
    entries = syntax.expressions
    if not entries or not all(isinstance(each, exp.PropertyEQ | exp.Column) for each in entries):
        raise unsupported("a struct whose fields have no names", hint="write {'name': value}")
    values = [translate(each if isinstance(each, exp.Column) else each.expression, context) for each in entries]
    return StructValue(tuple(each.name for each in entries), tuple(values))


@_rule(exp.Bracket, parts=("this", "expressions", "source_offset"))
def _element(syntax: exp.Bracket, context: Context) -> Scalar:
    if len(syntax.expressions) != 1:
        raise AnalysisError("a subscript is one value")
    if isinstance(part := syntax.expressions[0], exp.Slice):
        allow_only(part, *_BINARY)
        ends = (translate(each, context) if each else None for each in (part.this, part.expression))
        return text.slice_of(translate(syntax.this, context), *ends)
    return nested.element(translate(syntax.this, context), translate(syntax.expressions[0], context))


_define_binary(exp.JSONExtract, nested.json_at)
_define_binary(exp.JSONExtractScalar, nested.json_text_at)


# ── Dates


@_rule(exp.Interval, parts=("this", "unit", "fraction_in_string"))
def _interval(syntax: exp.Interval, context: Context) -> Scalar:
    amount, unit = translate(syntax.this, context), syntax.args.get("unit")
    if unit is None:
        return casts.interval_of(require_text(amount, "an INTERVAL without a unit"))
    if not isinstance(unit, exp.Var):
        refuse(unit)
    if syntax.args.get("fraction_in_string"):
        return casts.interval_of(f"{syntax.this.name} {unit.name}")
    return dates.interval(unit.name, amount)


@_rule(exp.Extract)
def _extract(syntax: exp.Extract, context: Context) -> Scalar:
    return dates.date_part(Literal(syntax.this.name), translate(syntax.expression, context))


@_rule(exp.AtTimeZone, parts=("this", "zone"))
def _at_time_zone(syntax: exp.AtTimeZone, context: Context) -> Scalar:
    value, zone = translate(syntax.this, context), translate(syntax.args["zone"], context)
    return dates.at_time_zone(value, zone, _is_instant(syntax.this))


def _is_instant(syntax: Syntax) -> bool:
    """Whether SQL takes a value for a TIMESTAMPTZ. A column reads as a TIMESTAMP either way, so it needs a cast."""
    syntax = without_brackets(syntax)
    if isinstance(syntax, exp.AtTimeZone):
        return not _is_instant(syntax.this)
    if isinstance(syntax, exp.Cast):
        return syntax.to.this is exp.DType.TIMESTAMPTZ
    if isinstance(syntax, exp.CurrentTimestamp) or function_name(syntax) in ("now", "to_timestamp"):
        return True
    hint = "write x::TIMESTAMPTZ for the time on a clock in that zone, or x::TIMESTAMP if x is such a time"
    raise unsupported("AT TIME ZONE without a cast before it", syntax, hint)


# ── Calls


def _define_call(kind: type, name: str, *parts: str) -> None:
    """A call that has keywords among its arguments."""

    @_rule(kind, parts=parts)
    def rule(syntax: Syntax, context: Context) -> Scalar:
        given = [translate(syntax.args[part], context) for part in parts if syntax.args.get(part)]
        return apply(name, SQL_FUNCTIONS[name], given)


_define_call(exp.Substring, "substring", "this", "start", "length")
_define_call(exp.StrPosition, "strpos", "this", "substr")
_define_call(exp.If, "if", "this", "true", "false")
_define_call(exp.Abs, "abs", "this")


@_rule(exp.Trim, parts=(*_BINARY, "position"))
def _trim(syntax: exp.Trim, context: Context) -> Scalar:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(syntax.args.get("position")).upper(), "trim")
    given = [translate(each, context) for each in (syntax.this, syntax.expression) if each]
    return apply(name, SQL_FUNCTIONS[name], given)


@_rule(exp.Window, parts=("this", "partition_by", "order", "spec", "alias", "over"))
def _window(syntax: exp.Window, context: Context) -> Scalar:
    if context.window is None:
        hint = "filter by one with QUALIFY" if context.clause in ("WHERE", "HAVING") else None
        raise AnalysisError(f"a window function cannot stand in {context.clause}", hint=hint)
    return context.window(syntax, context)


@_rule(*WRAPPERS)
def _aggregate(syntax: Syntax, context: Context) -> Scalar:
    if (name := read_call(syntax).name) not in AGGREGATES:
        raise unsupported(f"the aggregate {name}", hint=did_you_mean(name, AGGREGATES))
    if context.aggregate is None:
        hint = "filter by one with HAVING" if context.clause == "WHERE" else None
        if context.scope.outer and context.scope.outer.regroup:
            hint = "if it is the outer query's, compute it in a subquery in that query's FROM"
        raise AnalysisError(f"an aggregate cannot stand in {context.clause}", hint=hint)
    return context.aggregate(syntax, context)


@_rule(exp.Anonymous, parts=("this", "expressions"))
def _call(syntax: exp.Anonymous, context: Context) -> Scalar:
    name = function_name(syntax)
    if name in AGGREGATES:
        return _aggregate(syntax, context)
    if name.upper() in WINDOW_FUNCTIONS:
        raise AnalysisError(f"{name} needs OVER (…)")
    if name == "unnest":
        if context.unnest is None:
            raise unsupported(f"UNNEST in {context.clause}")
        return context.unnest(syntax, context)
    if name == "struct_pack":
        return _struct(syntax, context)
    if name in SQL_FUNCTIONS:
        return apply(name, SQL_FUNCTIONS[name], [translate(each, context) for each in syntax.expressions])
    unbound = Call((syntax.name,), (NULL,) * len(syntax.expressions))
    function = _own_function(unbound, context)
    if function is None:
        hint = _EXACT_FORMS.get(name) or did_you_mean(name, [*SQL_FUNCTIONS, *AGGREGATES])
        raise unsupported(f"the function {name}", hint=hint)
    return function.replace(arguments=tuple(translate(each, context) for each in syntax.expressions))


def _own_function(unbound: Call, context: Context) -> Call | None:
    """A `def` or a Python function. One of Relix's own might not mean what DuckDB's of that name does."""
    try:
        bound = context.queries.model.bind(unbound)
    except UnknownName:
        return None
    return None if isinstance(bound.function, Function) and bound.function.category != "python" else bound
