"""Portable expressions: sqlglot nodes with Relix's meaning, each carrying its type.

Lowering builds them and dialects translate them. They are never changed once built, so one node may have many parents.
They hold no brackets, and no casts but CONVERT. Each operation means the same on every backend, and NULL in gives
NULL out unless its line says otherwise. Operands are of one kind, though numbers may differ in width.

Standard nodes
    Column        a table's column (see `stored_column`) or a subquery's
    Literal       any constant, NULL included: read it with `constant_of`
    And, Or       n-ary, in `expressions`; no order of evaluation is promised
    Not; EQ, NEQ, LT, LTE, GT, GTE; NullSafeEQ      text compares by code point; NaN equals NaN and is the greatest
    Is            `this` IS NULL
    In            `expressions` are constants, none of them NULL
    Like          case matters, and there is no escape character
    Case          evaluates only the branch taken; the branches have its type. It may have a subject in `this`
    Coalesce      evaluates only what it needs; the arguments have its type
    Add, Sub, Mul, Neg      of numbers; exact, unless the type is FLOAT, as the operands then are
    DPipe         joins text
    Count, Sum, Min, Max    aggregates; Count of Star counts rows; Sum is exact, unless its type is FLOAT
    Distinct      as the operand of a Count: its one expression, each value once
    GroupConcat   an aggregate that joins the texts in `this`, perhaps an Order of them, with a constant `separator`
    Window, WindowSpec, Ordered     an Ordered puts NULLs last in both directions
    Exists, Select, Union, Intersect, Except and their clauses. See `FENCE`

A named operation is an Anonymous node whose name is an `Op`.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

from sqlglot import exp

from relix_dialects.operations import Op
from relix_dialects.stored import StoredColumn
from relix_dialects.temporal_values import nanosecond_of
from relix_dialects.type_records import plain_type_of
from relix_dialects.types import IN_NANOSECONDS, Plain, ValueType, exact

Expr = exp.Expression
Constant = Decimal | str | bytes | bool | date | time | datetime | timedelta | None

# What the trims remove.
WHITE_SPACE = (
    *range(0x09, 0x0E),
    *range(0x1C, 0x21),
    0x1680,
    *range(0x2000, 0x2007),
    *range(0x2008, 0x200B),
    *(0x2028, 0x2029, 0x205F, 0x3000),
)

# Above this many nodes, an operand that is needed twice is bound once instead of being repeated.
_LARGEST_REPEATED = 48
_variables = itertools.count()
_T = TypeVar("_T")


class MetaKey(Generic[_T]):
    """A typed entry in a node's `meta`. sqlglot copies the value with the node."""

    def __init__(self, name: str) -> None:
        self._name = name

    def of(self, node: exp.Expr) -> _T:
        return node.meta[self._name]  # type: ignore[no-any-return]

    def get(self, node: exp.Expr) -> _T | None:
        return node.meta.get(self._name)

    def set(self, node: exp.Expr, value: _T) -> None:
        node.meta[self._name] = value


# On a VARIABLE and on the operation that binds it.
VARIABLE_NAME = MetaKey[str]("variable")
# On a VARIABLE: the value that LET binds it to, or the array whose elements it stands for.
BOUND_VALUE = MetaKey[Expr]("bound_value")
BOUND_ARRAY = MetaKey[Expr]("bound_array")
# On INTEGER_LIST, IN_TEXTS, NATIVE, DECODE and ASSUME_TYPE.
INTEGERS = MetaKey[Sequence[int]]("integers")
TEXTS = MetaKey[Sequence[str]]("texts")
NATIVE_QUERY = MetaKey[Expr]("native_query")
DECODER = MetaKey[Callable[[Expr], Expr]]("decoder")
ASSUMED_TYPE = MetaKey[ValueType]("assumed_type")
# On a Select: its results are the statement's; it must be computed before a predicate from outside is applied.
OUTERMOST = MetaKey[bool]("outermost")
FENCE = MetaKey[bool]("fence")


class Facts(NamedTuple):
    type: ValueType
    can_fail: bool = False  # overflow aside
    volatile: bool = False  # it differs from one evaluation to the next
    constant: bool = True  # it reads no column
    size: int = 1  # nodes, when written out


# Facts, stored columns and constants are read for every node, so their accessors below use no MetaKey.
def facts(expr: exp.Expr) -> Facts:
    return expr.meta["facts"]  # type: ignore[no-any-return]


def is_typed(expr: exp.Expr) -> bool:
    """Whether a node is a value, as against a clause."""
    return "facts" in expr.meta


def type_of(expr: Expr) -> ValueType:
    return facts(expr).type


def typed(expr: Expr, type_: ValueType, parts: Iterable[Expr] = (), **own: Any) -> Expr:
    """Records a new node's type, and the facts that follow from its `parts` unless given as `own`."""
    can_fail, volatile, constant, size = False, False, True, 1
    for part in parts:
        known = facts(part)
        can_fail, volatile = can_fail or known.can_fail, volatile or known.volatile
        constant, size = constant and known.constant, size + known.size
    result = Facts(type_, can_fail, volatile, constant, size)
    expr.meta["facts"] = result._replace(**own) if own else result
    return expr


def operation(expr: Expr) -> type[Expr] | Op:
    """The key by which dialects look a node up: its class, or its named operation."""
    return expr.this if type(expr) is exp.Anonymous else type(expr)


def call(op: Op, type_: ValueType, *arguments: Expr, **own: Any) -> Expr:
    return typed(exp.Anonymous(this=op, expressions=list(arguments)), type_, arguments, **own)


def unary(cls: type[Expr], type_: ValueType, operand: Expr, **own: Any) -> Expr:
    return typed(cls(this=operand), type_, [operand], **own)


def binary(cls: type[Expr], type_: ValueType, left: Expr, right: Expr) -> Expr:
    return typed(cls(this=left, expression=right), type_, [left, right])


def column(table: str, name: str, type_: ValueType, stored: StoredColumn | None = None, **own: Any) -> Expr:
    reference = exp.Column(this=identifier(name), table=identifier(table))
    if stored:
        reference.meta["stored"] = stored
    return typed(reference, type_, constant=False, **own)


def stored_column(reference: Expr) -> StoredColumn | None:
    """How a Column is stored, if it is a source table's own. Its type is then what the dialect said it `reads_as`."""
    return reference.meta.get("stored")


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def literal(value: Constant | int) -> Expr:
    held = Decimal(value) if type(value) is int else value
    node = exp.Literal(this=str(value), is_string=isinstance(value, str))
    node.meta["value"] = held
    return typed(node, type_of_constant(held))


def null(type_: ValueType = Plain.NULL) -> Expr:
    node = literal(None)
    return node if type_ is Plain.NULL else call(Op.CONVERT, type_, node)


def is_literal(expr: Expr) -> bool:
    return type(expr) is exp.Literal


def constant_of(expr: Expr) -> Any:
    """A Literal's value. A number is a Decimal, and a timestamp is in UTC."""
    return expr.meta["value"]


def type_of_constant(value: object) -> ValueType:
    if isinstance(value, Decimal):
        _, digits, exponent = value.as_tuple()
        significant = len("".join(map(str, digits)).rstrip("0"))
        if not significant:
            return exact(1)
        return exact(max(0, value.adjusted() + 1), max(0, significant - len(digits) - int(exponent)))
    type_ = plain_type_of(value) or Plain.NULL
    return IN_NANOSECONDS[type_] if nanosecond_of(value) else type_


def all_of(predicates: Sequence[Expr]) -> Expr:
    return _connect(exp.And, predicates) if predicates else literal(True)


def any_of(predicates: Sequence[Expr]) -> Expr:
    return _connect(exp.Or, predicates) if predicates else literal(False)


def _connect(cls: type[Expr], predicates: Sequence[Expr]) -> Expr:
    return (
        predicates[0] if len(predicates) == 1 else typed(cls(expressions=list(predicates)), Plain.BOOLEAN, predicates)
    )


def binary_predicate(cls: type[Expr], left: Expr, right: Expr) -> Expr:
    return binary(cls, Plain.BOOLEAN, left, right)


def negation(operand: Expr) -> Expr:
    return unary(exp.Not, Plain.BOOLEAN, operand)


def is_null(operand: Expr) -> Expr:
    return unary(exp.Is, Plain.BOOLEAN, operand)


def is_not_null(operand: Expr) -> Expr:
    return negation(is_null(operand))


def case(
    type_: ValueType, branches: Sequence[tuple[Expr, Expr]], default: Expr | None = None, subject: Expr | None = None
) -> Expr:
    ifs = [exp.If(this=condition, true=value) for condition, value in branches]
    parts = [part for part in (subject, *itertools.chain(*branches), default) if part is not None]
    return typed(exp.Case(this=subject, ifs=ifs, default=default), type_, parts)


def coalesce(type_: ValueType, *values: Expr) -> Expr:
    if len(values) == 1:
        return values[0]
    return typed(exp.Coalesce(this=values[0], expressions=list(values[1:])), type_, values)


def fail(type_: ValueType, *message: str | Expr) -> Expr:
    return call(Op.FAIL, type_, *(literal(part) if isinstance(part, str) else part for part in message), can_fail=True)


def variable(type_: ValueType, **own: Any) -> Expr:
    """A fresh name, for `let` or for the element in a list operation."""
    node = call(Op.VARIABLE, type_, **{"constant": False, **own})
    VARIABLE_NAME.set(node, f"v{next(_variables)}")
    return node


def binding(op: Op, type_: ValueType, value: Expr, bound: Expr, body: Expr) -> Expr:
    """An operation that evaluates `body` with the variable `bound` standing for `value`, or for each of its parts."""
    node = call(op, type_, value, body)
    VARIABLE_NAME.set(node, VARIABLE_NAME.of(bound))
    return node


def may_repeat(value: Expr) -> bool:
    """Whether writing a value out several times is as good as evaluating it once."""
    return facts(value).size <= _LARGEST_REPEATED and not facts(value).volatile


def let(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(value)`, where the body may use its argument many times."""
    if may_repeat(value):
        return body(value)
    known = facts(value)
    bound = variable(known.type, constant=known.constant)
    BOUND_VALUE.set(bound, value)
    result = body(bound)
    return binding(Op.LET, type_of(result), value, bound, result)


def let_all(values: Sequence[Expr], body: Callable[..., Expr]) -> Expr:
    """`let` for several values."""
    if not values:
        return body()
    return let(values[0], lambda first: let_all(values[1:], lambda *rest: body(first, *rest)))


def can_fail_within(query: Expr) -> bool:
    """Whether a value in any clause of a query, or of its subqueries, can fail."""
    return any(is_typed(node) and facts(node).can_fail for node in query.walk())


def walk_scope(roots: Iterable[Expr], through: tuple[type[Expr], ...] = (Expr,)) -> Iterator[Expr]:
    """Each node once, stopping at subqueries."""
    pending, seen = list(roots), set()
    while pending:
        node = pending.pop()
        if id(node) not in seen and not isinstance(node, exp.Query):
            seen.add(id(node))
            yield node
            pending.extend(node.iter_expressions() if isinstance(node, through) else ())
