"""Invalid stored dates and times, such as 0000-00-00, 2023-02-30 and 30:15:00. A query that uses one fails."""

from __future__ import annotations

from datetime import date, datetime, time

from sqlglot import exp

from relix_dialects.mysql.casts_and_constants import constant, overflow, unless
from relix_dialects.mysql.columns import parse_native_type
from relix_dialects.portable import Expr, stored_column, type_of, walk_scope
from relix_dialects.sql import BARE_COLUMN, conjuncts, connect, function, infix, number, string
from relix_dialects.translations.failures import tag_message
from relix_dialects.types import Plain

_TEMPORAL = ("date", "datetime", "timestamp", "time")
_SEARCHES = (exp.EQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.In)


def validity_check(node: Expr) -> Expr | None:
    """For a stored date or time: a predicate that is true, or fails on an invalid value."""
    stored = stored_column(node)
    if stored is None or stored.native is None or type_of(node) not in (Plain.DATE, Plain.TIMESTAMP, Plain.TIME):
        return None
    column = exp.Column(this=node.this.copy(), table=node.args["table"].copy())
    wanted = "a time of day; bind it as a DURATION" if type_of(node) is Plain.TIME else "a date"
    message = [string(f"column '{node.name}' holds "), column, string(f", which is not {wanted}")]
    return unless(_is_invalid(column, parse_native_type(stored.native)[0]), overflow(tag_message(message)), exp.true())


def keep_invalid(predicate: Expr) -> Expr:
    """A translated WHERE or ON that drops no row because of an invalid value, so that `validity_check` meets it."""
    return connect(exp.And, list(map(_or_invalid, conjuncts(predicate))))


def _or_invalid(predicate: Expr) -> Expr:
    columns = {
        (each.table, each.name): (each, name)
        for each in walk_scope([predicate])
        if type(each) is exp.Column
        and (found := BARE_COLUMN.get(each))
        and (name := parse_native_type(found[1].native)[0]) in _TEMPORAL
    }
    if not columns or _is_join_key(predicate):
        return predicate
    invalid = _is_out_of_range if _is_search(predicate) else _is_invalid
    return connect(exp.Or, [predicate, *(invalid(column.copy(), name) for column, name in columns.values())])


def _is_join_key(predicate: Expr) -> bool:
    """An invalid key equals no valid one. An OR would make the server try every pair of rows."""
    if type(predicate) not in (exp.EQ, exp.NullSafeEQ):
        return False
    left, right = (
        {each.table for each in side.find_all(exp.Column)} for side in (predicate.this, predicate.expression)
    )
    return bool(left and right and left != right)


def _is_search(predicate: Expr) -> bool:
    """Whether an index could serve a predicate. A date such as 2023-02-30 is then only met in the range that is
    searched.
    """
    if type(predicate) is exp.Paren:
        return _is_search(predicate.this)
    if isinstance(predicate, exp.And | exp.Or):
        return all(map(_is_search, predicate.flatten()))  # type: ignore[arg-type]
    if type(predicate) is exp.Is:
        return type(predicate.this) is exp.Column
    return type(predicate) in _SEARCHES and any(
        type(each) is exp.Column for each in (predicate.this, predicate.expression)
    )


def _is_out_of_range(column: Expr, name: str) -> Expr:
    """A zero date, or a time outside one day. An index finds those at its ends."""
    if name == "time":
        too_late = infix(exp.GTE, column, exp.Var(this="TIME '24:00:00'"))
        return infix(exp.Or, infix(exp.LT, column, constant(time.min)), too_late)
    return infix(exp.LT, column, constant(datetime(1970, 1, 1, 0, 0, 1) if name == "timestamp" else date.min))


def _is_invalid(column: Expr, name: str) -> Expr:
    if name in ("time", "timestamp"):
        return _is_out_of_range(column, name)
    last = exp.Coalesce(this=function("DAYOFMONTH", function("LAST_DAY", column)), expressions=[number(0)])
    in_month = exp.Paren(this=exp.Between(this=function("DAYOFMONTH", column), low=number(1), high=last))
    return infix(exp.Or, _is_out_of_range(column, name), exp.Not(this=in_month))
