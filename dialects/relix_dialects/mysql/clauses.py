"""Queries in MySQL: their clauses, aggregates and windows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translations
from relix_dialects.mysql.casts_and_constants import failure, require_repeatable, unless
from relix_dialects.mysql.columns import parse_native_type
from relix_dialects.mysql.indexes import add_index_predicates
from relix_dialects.mysql.invalid_values import keep_invalid, validity_check
from relix_dialects.operations import Op
from relix_dialects.portable import FENCE, Expr, MetaKey, facts, stored_column, type_of, walk_scope
from relix_dialects.sql import (
    BARE_COLUMN,
    add_checks,
    copy_node,
    function,
    infix,
    join_with,
    named,
    number,
    string,
)
from relix_dialects.stored import Json
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import Plain

# The server sorts by the first `max_sort_length` bytes, at four for each character.
SORTED_CHARACTERS = 4000
NO_LIMIT = 2**64 - 1
_NEED_ORDER = (Op.RANK, Op.DENSE_RANK, Op.NTILE, Op.LAG, Op.LEAD)  # in MariaDB

# On a sort key that tests a NOT NULL column for NULL, which only an outer join can make it.
_ONLY_FOR_PADDING = MetaKey[bool]("only_for_padding")
# On a GROUP BY: its keys, without those added to tell texts apart.
_KEYS = MetaKey[list[Expr]]("keys")


def _select(node: Expr, parts: dict[str, Any]) -> Expr:
    joins = parts.get("joins") or []
    clauses = [part for part in node.iter_expressions() if not isinstance(part, exp.From | exp.With)]
    nodes = list(walk_scope(clauses))
    _require_lazy_failures(node)
    columns = {(each.table, each.name): each for each in nodes if type(each) is exp.Column}
    add_checks(parts, list(filter(None, map(validity_check, columns.values()))))
    if parts.get("order") and not any(join.side for join in joins):
        keys = [key for key in parts["order"].expressions if not _ONLY_FOR_PADDING.get(key)]
        parts["order"] = exp.Order(expressions=keys)
    if parts.get("having") and parts.get("group"):
        parts["having"] = _aggregate_keys(parts["having"], _KEYS.of(parts["group"]))
    windowed = {id(each.this) for each in nodes if type(each) is exp.Window}
    if any(isinstance(each, exp.AggFunc) and id(each) not in windowed for each in nodes):
        _fail_after_grouping(parts)
    if (FENCE.get(node) or parts.get("offset")) and not parts.get("limit"):
        parts["limit"] = exp.Limit(expression=number(NO_LIMIT))
    return exp.Select(**parts)


def _require_lazy_failures(select: Expr) -> None:
    for value in (result.this for result in select.expressions if facts(result.this).can_fail):
        if select.args.get("having"):
            raise Declined("MySQL may compute a result that can fail for a group that HAVING drops")
        if type(value) is not exp.Window and any(type(each) is exp.Window for each in walk_scope([value])):
            raise Declined("MySQL computes what can fail beside a window before the test that guards it")


def _fail_after_grouping(parts: dict[str, Any]) -> None:
    """The server computes ahead, for every row, each part of a result that holds no aggregate. So give failures one.

    They keep their RAND: MariaDB also computes ahead a result that reads no column, with a COUNT(*) of 0.
    """

    def delayed(node: Expr) -> Expr:
        if isinstance(node, exp.AggFunc):
            return node.copy()
        is_random = type(node) is exp.Anonymous and node.name == "RAND"
        return exp.Add(this=exp.Count(this=exp.Star()), expression=node.copy()) if is_random else node

    parts["expressions"] = [each.transform(delayed) for each in parts["expressions"]]
    parts.update({key: parts[key].transform(delayed) for key in ("having", "order") if parts.get(key)})


def _aggregate_keys(having: Expr, keys: list[Expr]) -> Expr:
    """Reads each key as its least value in its group, which is the key.

    MySQL's HAVING cannot see the columns inside a computed key, or a derived table's. MariaDB moves a test of a bare
    key to WHERE, where it may warn that a text in it is no number.
    """
    read = [key.copy() for key in keys if key.find(exp.Column)]

    def replaced(node: Expr) -> Expr:
        if isinstance(node, exp.AggFunc):
            return node.copy()
        return _extreme(exp.Min, node.copy()) if node in read else node

    return having.transform(replaced) if read else having


def _extreme(cls: type[Expr], value: Expr) -> Expr:
    """MIN or MAX. Without the COALESCE, MySQL stores a group's first text as if it had never been converted."""
    return cls(this=function("COALESCE", value))


def _min_or_max(node: Expr, parts: dict[str, Any]) -> Expr:
    is_stored = type(parts["this"]) is exp.Column and BARE_COLUMN.get(parts["this"])
    return (
        _extreme(type(node), parts["this"])
        if type_of(node) is Plain.STRING and not is_stored
        else copy_node(node, parts)
    )


def _filter(predicate: Expr) -> Expr:
    return keep_invalid(add_index_predicates(predicate))


def _join(node: Expr, parts: dict[str, Any]) -> Expr:
    if node.args.get("side") == "FULL":
        raise Declined("MySQL has no FULL JOIN")
    return join_with(_filter, node, parts)


def _set_operation(node: Expr, parts: dict[str, Any]) -> Expr:
    """In a derived table, MySQL keeps both sides in columns that are NOT NULL if one side's are, so NULL becomes 0."""
    return copy_node(node, parts | {side: _with_nullable_results(parts[side]) for side in ("this", "expression")})


def _with_nullable_results(query: Expr) -> Expr:
    if type(query) is exp.Select:
        results = [
            exp.Alias(this=function("IF", exp.true(), each.this, exp.Null()), alias=each.args["alias"])
            for each in query.expressions
        ]
        return exp.Select(**query.args | {"expressions": results})
    if isinstance(query, exp.Intersect | exp.Except):
        return query
    return type(query)(**query.args | {"this": _with_nullable_results(query.this)})


def _is_text(key: Expr) -> bool:
    return type_of(key) in (Plain.STRING, Plain.BINARY) or isinstance(type_of(key), Json)


def may_be_long(key: Expr) -> bool:
    """Whether this is a text or bytes that the server might sort by its start alone."""
    stored = stored_column(key)
    if not _is_text(key) or (stored and stored.native is None):
        return False
    name, size, _ = parse_native_type(stored.native if stored else None)
    if type_of(key) is Plain.BINARY:
        return not (name in ("binary", "varbinary", "tinyblob") and size <= SORTED_CHARACTERS)
    return name not in ("enum", "uuid", "tinytext") and not (name in ("char", "varchar") and size <= SORTED_CHARACTERS)


def _sort_keys(key: Expr, translated: Expr) -> list[Expr]:
    """The sort keys that tell a key's values apart. The server pads a text with U+0000, so the length follows."""
    if not _is_text(key) or (type(translated) is exp.Column and not may_be_long(key)):
        return [translated]
    length = function("CHAR_LENGTH", require_repeatable(translated))
    if not may_be_long(key):
        return [translated, length]
    refusal = failure(Plain.BOOLEAN, [string(f"{BEYOND_THE_SERVER}a text is too long to sort")])
    return [translated, unless(infix(exp.GT, length, number(SORTED_CHARACTERS)), refusal, length)]


def _all_sort_keys(keys: list[Expr], translated: list[Expr]) -> list[Expr]:
    return [each for pair in zip(keys, translated, strict=True) for each in _sort_keys(*pair)]


def grouping_keys(node: Expr) -> list[Expr]:
    """The values by which a portable clause tells groups, partitions, peers or duplicates apart."""
    if type(node) is exp.Window:
        order = node.args.get("order")
        return [*node.args["partition_by"], *(key.this for key in (order.expressions if order else ()))]
    if type(node) is exp.Select and node.args.get("distinct"):
        return [each.this for each in node.expressions]
    return node.expressions if type(node) is exp.Group else []


def _group(node: Expr, parts: dict[str, Any]) -> Expr:
    group = exp.Group(expressions=_all_sort_keys(node.expressions, parts["expressions"]))
    _KEYS.set(group, parts["expressions"])
    return group


def _window(node: Expr, parts: dict[str, Any]) -> Expr:
    parts["partition_by"] = _all_sort_keys(node.args["partition_by"], parts["partition_by"])
    if not parts.get("order") and parts["this"].name.lower() in _NEED_ORDER:
        parts["order"] = exp.Order(expressions=[exp.Ordered(this=exp.Null(), nulls_first=True)])
    return exp.Window(**parts)


def _order(node: Expr, parts: dict[str, Any]) -> Expr:
    pairs = zip(node.expressions, parts["expressions"], strict=True)
    return exp.Order(expressions=[each for key, translated in pairs for each in _ordered(key, translated.this)])


def _ordered(key: Expr, value: Expr) -> Iterator[Expr]:
    """NULL is the least value there, so it comes last by itself only in a descending order."""
    descending, stored = bool(key.args.get("desc")), stored_column(key.this)
    if not descending:
        nulls = exp.Ordered(this=infix(exp.Is, value, exp.Null()), nulls_first=True)
        _ONLY_FOR_PADDING.set(nulls, bool(stored and not stored.nullable))
        yield nulls
    for each in _sort_keys(key.this, value):
        yield exp.Ordered(this=each, desc=descending or None, nulls_first=not descending)


_WINDOW_FUNCTIONS = (
    Op.ROW_NUMBER,
    Op.RANK,
    Op.DENSE_RANK,
    Op.NTILE,
    Op.LAG,
    Op.LEAD,
    Op.FIRST_VALUE,
    Op.LAST_VALUE,
    Op.NTH_VALUE,
)

CLAUSES: Translations = {
    exp.Select: _select,
    exp.Where: lambda node, parts: exp.Where(this=_filter(parts["this"])),
    exp.Join: _join,
    exp.Lateral: copy_node,
    **dict.fromkeys((exp.Intersect, exp.Except), _set_operation),
    exp.Group: _group,
    exp.Order: _order,
    exp.Window: _window,
    **dict.fromkeys((exp.Min, exp.Max), _min_or_max),
    **dict.fromkeys((exp.Ordered, exp.WindowSpec), copy_node),
    **{name: named(name.upper()) for name in _WINDOW_FUNCTIONS},
}
