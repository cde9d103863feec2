"""Lowers a value or a predicate over one row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import cast

from sqlglot import exp

from relix.algebra.desugar.forms import is_distinct_from
from relix.algebra.node import children_of, fold
from relix.algebra.scalars import (
    And,
    Argument,
    Arithmetic,
    ArrayValue,
    Call,
    Compare,
    Connective,
    In,
    InArray,
    IsNull,
    Like,
    Literal,
    Negate,
    Not,
    Parameter,
    Ref,
    Scalar,
    ScalarDef,
    StructValue,
    conjuncts,
)
from relix.algebra.symbols import Function
from relix.algebra.types import ANY, MAX_WIDTH, ArrayType, StructType, Type, width_of
from relix.errors import AnalysisError, QueryExecutionError
from relix.lowering.representation import language_type, require_computable
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import json_values, nested
from relix.lowering.scalars.arithmetic import arithmetic, long_sum, negation
from relix.lowering.scalars.comparison import array_membership, compare, membership
from relix.lowering.scalars.dynamic_filters import in_integers
from relix.lowering.scalars.guards import describe_value, fail_unless_null, short_circuit
from relix.lowering.scalars.matching import like
from relix.lowering.scalars.mixed import convert, dispatch, to_common_type
from relix.lowering.scalars.numbers import number_literal
from relix.lowering.scalars.times import intervals, temporal
from relix_dialects import portable as sql
from relix_dialects.checkpoints import checkpoint
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import INT64, Exact, ListOf, Plain, kind_of

# Gives the value of a column, or of a path into one.
Row = Callable[[Ref], Expr]

_LONGEST_NESTED_SUM = 16
_MOST_MEMBER_NODES = 1000


def lower_value(context: ScalarContext, scalar: Scalar, row: Row) -> Expr:
    def lower_part(node: Scalar, parts: list[Expr]) -> Expr:
        if isinstance(node, Ref):
            return row(node)
        checkpoint()
        context.subject = node
        if any(map(json_values.is_json, parts)):
            parts = json_values.as_operands(context, node, parts)
        for part in parts:
            if not json_values.is_compared(node, part) and not _takes_untyped(node):
                require_computable(type_of(part))
        if chain := _sum_chain(node):
            result = long_sum(context, parts, [each.operator for each in chain])
        elif isinstance(node, In) and _is_large_set(node):
            result = _in_large_set(context, node, parts[0])
        else:
            result = _lower_node(context, node, parts)
        known = facts(result)
        if known.constant and known.can_fail and not context.local:
            raise Declined(f"the source might evaluate {context.quote()} even for no rows")
        return result

    return fold(scalar, lower_part, _operands)


def _takes_untyped(node: Scalar) -> bool:
    return isinstance(node, Call) and isinstance(node.function, Function) and node.function.takes_untyped


def _sum_chain(node: Scalar) -> list[Arithmetic]:
    """The additions and subtractions of a long chain that ends in `node`, from the first."""
    chain = []
    while isinstance(node, Arithmetic) and node.operator in "+-":
        chain.append(node)
        node = node.left
    return chain[::-1] if len(chain) > _LONGEST_NESTED_SUM else []


def _is_large_set(node: In) -> bool:
    return len(node.members) > _MOST_MEMBER_NODES and all(isinstance(each, Literal) for each in node.members)


def _in_large_set(context: ScalarContext, node: In, subject: Expr) -> Expr:
    """Whole numbers go to DuckDB as one node, since a node for each takes most of the query's time."""
    type_, members = type_of(subject), cast(Sequence[Literal], node.members)
    if context.local and isinstance(type_, Exact) and type_.scale == 0:
        values = (each.value for each in members)
        keys = [int(v) for v in values if isinstance(v, Decimal) and abs(v) < 10**INT64.whole // 10 and v == int(v)]
        if len(keys) == len(members):
            found = in_integers(subject, keys)
            return sql.negation(found) if node.negated else found
    return _lower_node(context, node, [subject, *(_lower_node(context, each, []) for each in members)])


def _operands(node: Scalar) -> Sequence[Scalar]:
    if isinstance(node, In) and _is_large_set(node):
        return [node.operand]
    chain = _sum_chain(node)
    return [chain[0].left, *(each.right for each in chain)] if chain else children_of(node)


def lower_filters(context: ScalarContext, condition: Scalar, row: Row) -> list[Expr]:
    """The conjuncts of a condition, in order, where only TRUE matters."""
    predicates = []
    for conjunct in conjuncts(condition):
        if isinstance(conjunct, Compare) and conjunct.operator == "=" and not is_distinct_from(conjunct):
            left, right = (lower_value(context, side, row) for side in (conjunct.left, conjunct.right))
            context.subject = conjunct
            predicates.append(compare(context, left, "=", right, filtering=True))
        else:
            predicates.append(lower_value(context, conjunct, row))
    return predicates


def _lower_node(context: ScalarContext, node: Scalar, parts: list[Expr]) -> Expr:
    match node:
        case Literal(value):
            return number_literal(context, value) if isinstance(value, Decimal) else sql.literal(value)
        case Parameter():
            if not parts:
                raise AnalysisError(f"the parameter ${node.name} has no value", node.span)
            return parts[0]
        case Argument():
            if not parts:
                return context.arguments[node.key]
            return check_type(context, parts[0], node.type, f"the parameter '{node.name}'")
        case Arithmetic():
            return arithmetic(context, parts[0], node.operator, parts[1])
        case Negate():
            return negation(context, parts[0])
        case Call(function=ScalarDef() as function):
            return _call_def(context, function, parts)
        case Call(function=Function() as function):
            return _call(context, function, parts)
        case ArrayValue():
            elements, type_ = to_common_type(context, parts)
            return sql.call(Op.ARRAY, ListOf(type_), *elements)
        case StructValue():
            struct = nested.struct(list(zip(node.names, parts, strict=True)))
            # Analysis has not seen inside a value of type ANY.
            if width_of(language_type(type_of(struct))) > MAX_WIDTH:
                raise QueryExecutionError(f"{context.quote()} has more than {MAX_WIDTH:,} fields")
            return struct
        case Compare(Call(function=Function()), right=Literal(wanted)) if is_distinct_from(node):
            return parts[0] if wanted else parts[0].this if type(parts[0]) is exp.Not else sql.negation(parts[0])
        case Compare():
            return compare(context, parts[0], node.operator, parts[1])
        case Connective():
            return short_circuit(parts, isinstance(node, And))
        case Not():
            return sql.negation(parts[0])
    assert isinstance(node, IsNull | In | InArray | Like), node
    predicate = _lower_predicate(context, node, parts)
    return sql.negation(predicate) if node.negated else predicate


def _lower_predicate(context: ScalarContext, node: IsNull | In | InArray | Like, parts: list[Expr]) -> Expr:
    if isinstance(node, IsNull):
        return sql.is_null(parts[0])
    if isinstance(node, In):
        return membership(context, parts[0], parts[1:])
    if isinstance(node, InArray):
        # An array that is written out, as the value of `$name` is, goes to a source as a list.
        is_listed = sql.operation(parts[1]) is Op.ARRAY and parts[1].expressions
        return membership(context, parts[0], parts[1].expressions) if is_listed else array_membership(context, *parts)

    def of_known_kinds(*texts: Expr) -> Expr:
        wrong = next((each for each in texts if type_of(each) is not Plain.STRING), None)
        if wrong is None:
            return like(texts[0], texts[1], node.escape)
        return fail_unless_null(texts, "LIKE needs strings, not ", *describe_value(wrong))

    return convert(dispatch(context, parts, of_known_kinds), Plain.BOOLEAN)


def _kind(type_: Type) -> str:
    return "array" if isinstance(type_, ArrayType) else "struct" if isinstance(type_, StructType) else str(type_)


def check_type(context: ScalarContext, value: Expr, type_: Type, what: str) -> Expr:
    """Checks that `value` has the type that was declared for `what`; an error on the rows where it does not."""
    if type_ is ANY:
        return value

    def of_known_kind(one: Expr) -> Expr:
        fits = kind_of(type_of(one)) == _kind(type_)
        return one if fits else fail_unless_null([one], f"{what} must be a {type_}, not ", *describe_value(one))

    return dispatch(context, [value], of_known_kind)


def _call(context: ScalarContext, function: Function, arguments: Sequence[Expr]) -> Expr:
    if function.takes_null:
        return function.lower(context, *arguments)  # type: ignore[no-any-return]
    signature = function.signature(len(arguments))
    assert signature is not None

    def of_known_kinds(*values: Expr) -> Expr:
        for at, (value, takes) in enumerate(zip(values, signature, strict=True)):
            if intervals.has_offset(value) and function.reads_clock(takes):
                return sql.let(value, partial(on_clock, values[:at], values[at + 1 :]))
            if takes and kind_of(type_of(value)) not in map(_kind, takes):
                wanted = " or ".join(map(str, takes))
                return fail_unless_null(values, f"{function.name} needs a {wanted}, not ", *describe_value(value))
        return function.lower(context, *values)  # type: ignore[no-any-return]

    def on_clock(before: Sequence[Expr], after: Sequence[Expr], moment: Expr) -> Expr:
        result = of_known_kinds(*before, temporal.clock_of(moment), *after)
        is_moment = type_of(result) is Plain.TIMESTAMP
        return temporal.at_offset(result, intervals.offset_of(moment)) if is_moment else result

    return dispatch(context, arguments, of_known_kinds)


def _no_columns(ref: Ref) -> Expr:
    raise AssertionError(f"a def cannot read the column {ref}")


def _call_def(context: ScalarContext, function: ScalarDef, arguments: Sequence[Expr]) -> Expr:
    given = [
        check_type(context, value, parameter.type, f"'{parameter.name}' of {function.name}")
        for parameter, value in zip(function.parameters, arguments, strict=True)
    ]

    def body(*values: Expr) -> Expr:
        for parameter, value in zip(function.parameters, values, strict=True):
            context.arguments[parameter.key] = value
        result = lower_value(context, function.body, _no_columns)
        return check_type(context, result, function.returns, f"the result of {function.name}")

    return sql.let_all(given, body)
