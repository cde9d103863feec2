"""Portable expressions: sqlglot nodes with Relix's meaning, each carrying its type.

Lowering builds them and dialects translate them. They are never changed once built, so one node may have many parents.
They hold no brackets, and no casts but `convert`. Each operation means the same on every backend, and NULL in gives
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
    Exists, Select, Union, Intersect, Except and their clauses. A Select with `is_fence` must be computed
                  before any predicate from outside it is applied

Named operations, as Anonymous nodes
    convert(x)    x in the node's type, which holds it exactly (or is FLOAT); or a NULL of that type
    rounding_error(x)       the sign of an exact x less the shortest text of its nearest double
    fail(text, …) a run error whose message is the texts joined
    let(x, body), variable()        `body` with x evaluated once; the variable is in `meta["variable"]` of both
    divide(a, b), remainder(a, b)   b is not 0. An exact quotient is rounded to 10 places, halves away from zero
    round(x, places), truncate(x, places)       halves away from zero; toward zero. `places` is a constant
    lot()         only as a result of a subquery: a random number in [0, 1) for each row of a sample
    integers()    as the only member of an In: the many whole numbers in `meta["values"]`, without a node for each
    abs, sign, floor, ceil, trunc
    length(s), left(s, n), right(s, n), substring(s, i[, n]), position(s, t), replace(s, t, u)
                  in code points; counts are integers that are not negative, and i is 1 or more
    lpad(s, n, t), rpad(s, n, t)    t is not empty, and n is not negative; a longer s loses its end
    repeat(s, n), reverse(s), split_part(s, t, n)       the last n is not 0; an empty t leaves one piece
    concat_with(t, s, …)            skips each NULL s, and is NULL only if t is
    like_escaped(s, p)              LIKE where `!` stands before a plain `%`, `_` or `!`
    matches(s, p)                   whether the valid RE2 pattern is found, `.` taking line breaks; see `patterns`
    md5, sha1, sha224, sha256, sha384, sha512           of the UTF-8 bytes, in lower-case hexadecimal
    upper, lower, trim, ltrim, rtrim        as the language defines them
    year, month, day, hour, minute, second; date_trunc(unit, ts) with a constant unit
    quarter, day_of_year, iso_week, iso_year; weekday, from Sunday 0; iso_weekday, from Monday 1
    last_day(d), days_between(a, b)     the DATE that ends d's month; b's date less a's. These take TIMESTAMPs too
    add_days(d, n), add_months(d, n)    of d's type, and in the years 1 to 9999; a missing day becomes the month's last
    microseconds(v)     since 1970 or midnight, or a duration's length; from_microseconds(n) is the reverse
    row_number(), rank(), dense_rank(), ntile(n), lag(x, n), lead(x, n), first_value(x), last_value(x), nth_value(x, n)
    distance(n)   a constant bound of a RANGE frame, whose one key is a number of the same type
    root_of_quotient(a, b)          √(a / b) for exact a ≥ 0 and whole b > 0, rounded as a quotient is
    field(s, name), elements(a), positions(a)       also of a Converted value that has `parts`
    padded(a)     only under those two: for an empty or NULL array, one row where both are NULL
    perhaps(test) only as a filter: TRUE at least where the predicate is TRUE or fails
    looked_up(document, name, …)    the ANY value at a path in a schema-on-read document
    supposing(x, test)      binds x like `let`, as the type in `meta["supposed"]`; TRUE where x may be of another
    only_fields(document, name, …)  the document with at least these fields
The rest are listed where DuckDB's dialect translates them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from sqlglot import exp

from relix_dialects.stored import StoredColumn
from relix_dialects.types import Plain, ValueType, exact

Expr = exp.Expression
Constant = Decimal | str | bool | date | time | datetime | timedelta | None

# What the trims remove.
WHITE_SPACE = (
    *range(0x09, 0x0E),
    *range(0x1C, 0x21),
    0x1680,
    *range(0x2000, 0x2007),
    *range(0x2008, 0x200B),
    *(0x2028, 0x2029, 0x205F, 0x3000),
)

# The named operations of doubles whose last digit depends on the machine.
FLOATING_FUNCTIONS = (
    *("sqrt", "ln", "log", "log10", "exp", "power"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "degrees", "radians"),
)

# Above this many nodes, an operand that is needed twice is bound once instead of being repeated.
_LARGEST_REPEATED = 48
_variables = itertools.count()


class Facts(NamedTuple):
    type: ValueType
    can_fail: bool = False  # overflow aside
    volatile: bool = False  # it differs from one evaluation to the next
    constant: bool = True  # it reads no column
    size: int = 1  # nodes, when written out


def facts(expr: Expr) -> Facts:
    return expr.meta["facts"]  # type: ignore[no-any-return]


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


def operation(expr: Expr) -> type[Expr] | str:
    """The key by which dialects look a node up: its class, or the name of a named operation."""
    return expr.this if type(expr) is exp.Anonymous else type(expr)


def call(name: str, type_: ValueType, *arguments: Expr, **own: Any) -> Expr:
    return typed(exp.Anonymous(this=name, expressions=list(arguments)), type_, arguments, **own)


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
    return node if type_ is Plain.NULL else call("convert", type_, node)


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
    kinds = (
        (bool, Plain.BOOLEAN),
        (str, Plain.STRING),
        (datetime, Plain.TIMESTAMP),
        (date, Plain.DATE),
        (time, Plain.TIME),
        (timedelta, Plain.DURATION),
    )
    return next((type_ for cls, type_ in kinds if isinstance(value, cls)), Plain.NULL)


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
    return call("fail", type_, *(literal(part) if isinstance(part, str) else part for part in message), can_fail=True)


def variable(type_: ValueType, **own: Any) -> Expr:
    """A fresh name, for `let` or for the element in a list operation."""
    node = call("variable", type_, **{"constant": False, **own})
    node.meta["variable"] = f"v{next(_variables)}"
    return node


def binding(name: str, type_: ValueType, value: Expr, bound: Expr, body: Expr) -> Expr:
    """An operation that evaluates `body` with the variable `bound` standing for `value`, or for each of its parts."""
    node = call(name, type_, value, body)
    node.meta["variable"] = bound.meta["variable"]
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
    bound.meta["stands_for"] = value
    result = body(bound)
    return binding("let", type_of(result), value, bound, result)


def let_all(values: Sequence[Expr], body: Callable[..., Expr]) -> Expr:
    """`let` for several values."""
    if not values:
        return body()
    return let(values[0], lambda first: let_all(values[1:], lambda *rest: body(first, *rest)))


def is_outermost(select: Expr) -> bool:
    """Whether a SELECT's results are the statement's."""
    return bool(select.meta.get("outermost"))


def is_fence(select: Expr) -> bool:
    return bool(select.meta.get("fence"))


def walk_scope(roots: Iterable[Expr], through: tuple[type[Expr], ...] = (Expr,)) -> Iterator[Expr]:
    """Each node once, stopping at subqueries."""
    pending, seen = list(roots), set()
    while pending:
        node = pending.pop()
        if id(node) not in seen and not isinstance(node, exp.Query):
            seen.add(id(node))
            yield node
            pending.extend(node.iter_expressions() if isinstance(node, through) else ())
