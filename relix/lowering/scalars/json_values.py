"""Computing, in a source, on the values that paths find in its JSON columns.

Each row's value has a kind of its own. Where an operation is only sent for one kind, a value of another stops the
query, and the run tries again with whole documents.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from relix.algebra.scalars import Arithmetic, Call, Compare, In, IsNull, Like, Negate, Scalar
from relix.algebra.symbols import Function
from relix.algebra.types import BOOLEAN, NUMBER, STRING
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.times.temporal import try_parse
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, is_literal, operation, type_of
from relix_dialects.stored import Json
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import COUNT, Plain, ValueType, is_number, kind_of

# Compares two values, neither of which is JSON.
Comparison = Callable[[Expr, Expr], Expr]

_SCALARS = ("number", "string", "boolean")


def _json_type(value: Expr) -> Json:
    type_ = type_of(value)
    assert isinstance(type_, Json)
    return type_


def is_json(value: Expr) -> bool:
    """Whether a value was found by a path, so that JSON's null is NULL in it."""
    return isinstance(type_ := type_of(value), Json) and type_.is_found


def is_key(value: Expr) -> bool:
    return is_json(value) and _json_type(value).is_key


def follow(document: Expr, name: str) -> Expr:
    type_ = _json_type(document)
    start = document.expressions if operation(document) == Op.JSON_PATH else [document]
    found = replace(type_, is_found=True, is_key=type_.has_equality)
    return sql.call(Op.JSON_PATH, found, *start, sql.literal(name))


def member(value: Expr, kind: str) -> Expr:
    """The value where it is of this kind, else NULL."""
    return sql.call(Op.JSON_MEMBER, _json_type(value).number if kind == "number" else Plain(kind), value)


def _give_up(context: ScalarContext, type_: ValueType) -> Expr:
    return sql.fail(type_, f"{BEYOND_THE_SERVER}{context.quote()} meets a JSON value of another kind")


def _give_up_where(context: ScalarContext, condition: Expr, like: Expr) -> Expr:
    return sql.case(type_of(like), [(condition, _give_up(context, type_of(like)))])


def _assume(context: ScalarContext, value: Expr, kind: str) -> Expr:
    if not is_json(value):
        return value
    found = member(value, kind)
    return sql.coalesce(type_of(found), found, _give_up_where(context, sql.is_not_null(value), found))


def presence(value: Expr) -> Expr:
    """TRUE, or NULL for NULL."""
    return sql.case(Plain.BOOLEAN, [(sql.is_not_null(value), sql.literal(True))])


def as_key(value: Expr) -> Expr:
    """The value in a form that the source groups as Relix does: 1.0 with 1, and "\\u0061" with "a"."""
    if not is_json(value) or (is_key(value) and operation(value) != Op.JSON_PATH):
        return value
    # What can fail is computed once, behind a fence. Without one, Postgres expects a group for each distinct document,
    # and sorts them all.
    return sql.call(Op.JSON_KEY, replace(_json_type(value), is_key=True, is_binary=True), value, can_fail=True)


def as_aggregated(value: Expr, function: str, distinct: bool) -> Expr:
    """An aggregate's operand, as far as the aggregate reads it."""
    if is_json(value) and function in ("SUM", "AVG"):
        return member(value, "number")
    return presence(value) if is_json(value) and function == "COUNT" and not distinct else value


def extreme(
    context: ScalarContext, value: Expr, best: Callable[[Expr], Expr]
) -> tuple[list[Expr], Callable[..., Expr]]:
    """MIN or MAX, for a group of numbers alone or of strings alone: the source's aggregates, and how to finish them."""
    members = [member(value, kind) for kind in ("number", "string")]
    counts = [sql.unary(exp.Count, COUNT, each, constant=False) for each in (presence(value), *members)]
    type_ = replace(_json_type(value), is_key=_json_type(value).has_equality)

    def finish(number: Expr, text: Expr, total: Expr, numbers: Expr, texts: Expr) -> Expr:
        pairs = ((numbers, number), (texts, text))
        branches = [(sql.binary_predicate(exp.EQ, n, total), sql.call(Op.TO_JSON, type_, each)) for n, each in pairs]
        return sql.typed(
            sql.case(type_, branches, _give_up(context, type_)), type_, [number, text, total, numbers, texts]
        )

    return [*map(best, members), *counts], finish


def as_operands(context: ScalarContext, node: Scalar, parts: list[Expr]) -> list[Expr]:
    """A node's operands, with JSON values as the one kind that it takes, if there is one."""
    kinds: Sequence[str | None] = [None] * len(parts)
    match node:
        case IsNull():
            return [presence(parts[0])]
        case Like():
            kinds = ["string"] * len(parts)
        case Negate():
            kinds = ["number"]
        case Arithmetic() if all(is_json(each) or is_number(type_of(each)) for each in parts):
            kinds = ["number"] * len(parts)
        case Call(function=Function(takes_null=False) as function) if signature := function.signature(len(parts)):
            kinds = [str(takes[0]) if takes in ((NUMBER,), (STRING,)) else None for takes in signature]
    return [_assume(context, part, kind) if kind else part for part, kind in zip(parts, kinds, strict=True)]


def is_compared(node: Scalar, part: Expr) -> bool:
    return isinstance(node, Compare | In) and is_json(part)


def compare(
    context: ScalarContext, value: Expr, operator: str, other: Expr, filtering: bool, plain: Comparison
) -> Expr:
    """Compares a JSON value with another. `plain` takes the two in that order."""
    kind = kind_of(type_of(other))
    if type_of(other) is Plain.NULL:
        return plain(presence(value), other)
    if kind not in _SCALARS:
        raise Declined("a JSON value is only compared with a number, a string or a boolean there")
    if operator not in "=≠":
        return plain(_assume(context, value, kind), other)
    found = member(value, kind)
    # Text equals the boolean that it spells.
    across = member(value, "string" if kind == "boolean" else "boolean")
    if kind == "boolean" or (kind == "string" and not is_literal(other)):
        found = sql.coalesce(type_of(found), found, _give_up_where(context, sql.is_not_null(across), found))
        # The retry is no error of the query's, so it needs no guard, and a join keeps an equality to hash.
        found = sql.typed(found, type_of(found), [value, value, value])
    outcomes = [plain(found, other)] + ([plain(across, other)] if _spells_boolean(other) else [])
    return _or_unequal(outcomes, [] if filtering and operator == "=" else [value, other], operator == "≠")


def _spells_boolean(value: Expr) -> bool:
    return is_literal(value) and type_of(value) is Plain.STRING and is_literal(try_parse(value, BOOLEAN))


def _or_unequal(outcomes: list[Expr], operands: list[Expr], unequal: bool) -> Expr:
    """The first of the outcomes that is known, or else `unequal` where none of the operands is NULL."""
    present = [sql.is_not_null(each) for each in operands if not is_literal(each)]
    otherwise = [sql.case(Plain.BOOLEAN, [(sql.all_of(present), sql.literal(unequal))])] if present else []
    return sql.coalesce(Plain.BOOLEAN, *outcomes, *otherwise)


def membership(
    value: Expr,
    members: Sequence[Expr],
    plain: Callable[[Expr, Sequence[Expr]], Expr],
    compare: Callable[[Expr, str, Expr], Expr],
) -> Expr:
    """`value ∈ {members}`. The constant numbers are one test, and so are the constant strings."""
    listed: dict[str, list[Expr]] = {}
    others = []
    for each in members:
        kind = kind_of(type_of(each))
        if is_literal(each) and kind in ("number", "string") and not _spells_boolean(each):
            listed.setdefault(kind, []).append(each)
        else:
            others.append(compare(value, "=", each))
    found = [plain(member(value, kind), constants) for kind, constants in listed.items()]
    return sql.any_of([*([_or_unequal(found, [value], False)] if found else []), *others])
