"""The generic SQL dialect: one table's columns, its row count, and predicates on exact numbers and NULL."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Translations, decline
from relix_dialects.operations import Op
from relix_dialects.portable import INTEGERS, Expr, constant_of, is_literal, operation, stored_column, type_of
from relix_dialects.sql import STANDARD, SqlDialect, cast, copy_node, infix, number, string, widen_float
from relix_dialects.stored import CLAIMED_EXACT, Single, StoredColumn, read_as_single
from relix_dialects.types import Converted, Exact, Plain, ValueType

# As a column's native type: a predicate on it means what ours does; it is only read; it is read through a cast to TEXT;
# it is a 32-bit float that the server prints too few digits of. Any other is a type that cannot be read.
COMPARABLE, OPAQUE, AS_TEXT, SINGLE = "comparable", "opaque", "as text", "single"
# As a table's server: one that quotes names so. Any other takes double quotes.
BACKTICKS = "backticks"

_MOST_LISTED = 1000  # Oracle's limit
_MOST_DIGITS = 15  # a database may read a constant with a fraction as a double
_NOT_EVERYWHERE = "the generic dialect sends only columns, COUNT(*) and simple predicates"
COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


def _column(node: Expr, parts: dict[str, Any]) -> Expr:
    column, stored = exp.Column(**parts), stored_column(node)
    if stored is None:
        raise Declined(_NOT_EVERYWHERE)
    if stored.native not in (None, COMPARABLE, OPAQUE, AS_TEXT, SINGLE):
        raise Declined(f"column '{stored.name}' has the type {stored.native}, which the generic dialect does not know")
    if isinstance(type_of(node), Single):
        return widen_float(column)
    return cast(column, "TEXT") if stored.native == AS_TEXT else column


def _literal(node: Expr, parts: dict[str, Any]) -> Expr:
    value, type_ = constant_of(node), type_of(node)
    if value is None:
        return exp.Null()
    if isinstance(type_, Exact) and (type_.integer or type_.precision <= _MOST_DIGITS):
        return number(format(Decimal(value), "f"))
    # An empty text may be NULL, a backslash an escape, and a letter beyond ASCII in need of a prefix.
    if isinstance(value, str) and value and value.isascii() and value.isprintable() and "\\" not in value:
        return string(value)
    raise Declined("databases differ in how they read this constant")


def _is_exact(type_: ValueType) -> bool:
    return isinstance(type_, Exact) or type_ is Plain.NUMBER


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    """Exact numbers compare as they are, whatever their scales."""
    if not (_is_exact(type_of(node)) and _is_exact(type_of(node.expressions[0]))):
        raise Declined(_NOT_EVERYWHERE)
    return parts["expressions"][0]  # type: ignore[no-any-return]


def _require_comparable(node: Expr) -> None:
    node = node.expressions[0] if operation(node) == Op.CONVERT else node
    if is_literal(node):
        return
    stored = stored_column(node)
    if stored is None or stored.native in (OPAQUE, AS_TEXT):
        raise Declined(_NOT_EVERYWHERE)
    if type_of(node) is Plain.STRING and stored.collation != CLAIMED_EXACT:
        raise Declined("the database may compare text in its own way; `collation: exact` says that it does not")
    if type_of(node) is not Plain.STRING and not _is_exact(type_of(node)):
        raise Declined(_NOT_EVERYWHERE)


def compare(node: Expr, parts: dict[str, Any]) -> Expr:
    _require_comparable(node.this)
    _require_comparable(node.expression)
    return infix(type(node), parts["this"], parts["expression"])


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    _require_comparable(node.this)
    if len(INTEGERS.get(node.expressions[0]) or node.expressions) > _MOST_LISTED:
        raise Declined(f"some databases take a list of {_MOST_LISTED} values at most")
    return copy_node(node, parts)


def _is_null(node: Expr, parts: dict[str, Any]) -> Expr:
    if type(node.this) is not exp.Column:
        raise Declined(_NOT_EVERYWHERE)
    return infix(exp.Is, parts["this"], exp.Null())


def _condition(node: Expr, parts: dict[str, Any]) -> Expr:
    """Not every database takes a value for a predicate."""
    if any(operation(each) in (exp.Column, exp.Literal, Op.CONVERT) for each in node.iter_expressions()):
        raise Declined(_NOT_EVERYWHERE)
    translated: Expr = STANDARD[type(node)](node, parts)
    return translated


def _select_item(node: Expr, parts: dict[str, Any]) -> Expr:
    """A SELECT item. Not every database takes a predicate as a value."""
    is_count = type(node.this) is exp.Count and type(node.this.this) is exp.Star
    if not (is_count or type(node.this) is exp.Column or parts["this"].is_int or type(parts["this"]) is exp.Null):
        raise Declined(_NOT_EVERYWHERE)
    return copy_node(node, parts)


class Generic(SqlDialect):
    name = "a generic database"
    sqlglot_name = ""
    translations: ClassVar[Translations] = {
        **dict.fromkeys(
            (exp.Select, exp.From, exp.Table, exp.TableAlias, exp.Identifier, exp.Star, exp.Count), copy_node
        ),
        exp.Var: copy_node,
        **dict.fromkeys((exp.Where, exp.And, exp.Or, exp.Not), _condition),
        **dict.fromkeys(COMPARISONS, compare),
        exp.In: _in,
        Op.INTEGER_LIST: STANDARD[Op.INTEGER_LIST],
        exp.Is: _is_null,
        exp.Alias: _select_item,
        exp.Column: _column,
        exp.Literal: _literal,
        Op.CONVERT: _convert,
    }

    def __init__(self, **variants: Dialect) -> None:
        """`variants` are for the servers that need more than this dialect, by their names."""
        self._variants = variants

    def for_server(self, server: str) -> Dialect:
        return _InBackticks() if server == BACKTICKS else self._variants.get(server, self)

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        if column.native == SINGLE:
            return read_as_single(declared, label)
        if column.native == AS_TEXT and column.type is Plain.DURATION:
            return Converted(Plain.STRING, column.type if declared in (None, Plain.ANY) else declared, label)
        return super().reads_as(column, declared, label)

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        return self.translations.get(operation(node), decline(_NOT_EVERYWHERE))(node, parts)


class _InBackticks(Generic):
    sqlglot_name = "mysql"
