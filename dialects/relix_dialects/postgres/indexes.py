"""Index predicates and sort keys: exact equivalents that an index on the bare column can serve."""

from __future__ import annotations

import re

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import BARE_COLUMN, conjuncts, connect, infix
from relix_dialects.stored import StoredColumn
from relix_dialects.types import Plain

UUID_TEXT = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
# The constants for which a type's own equality is that of its text.
_FAITHFUL = {
    "text": re.compile(".*"),
    "varchar": re.compile(".*"),
    "bpchar": re.compile("(.*[^ ])?"),
    "inet": re.compile(rf"{_OCTET}(\.{_OCTET}){{3}}"),
    "uuid": UUID_TEXT,
}


def add_index_predicates(predicate: Expr) -> Expr:
    """A translated WHERE or ON, whose rows are not yet grouped, so that any stored column may be named."""
    return connect(exp.And, [form for conjunct in conjuncts(predicate) for form in _index_predicates(conjunct)])


def _index_predicates(predicate: Expr) -> list[Expr]:
    """The predicate on bare columns where that is the same; both where that keeps too much; else itself alone."""
    if type(predicate) not in (exp.EQ, exp.In):
        return [predicate]
    operands = (
        [predicate.this, *predicate.expressions]
        if type(predicate) is exp.In
        else [predicate.this, predicate.expression]
    )
    columns = [found[1] for each in operands if (found := BARE_COLUMN.get(each))]
    constants = [each.this for each in operands if each.is_string]
    if len(columns) + len(constants) < len(operands) or not _is_hidden_from_index(operands, columns):
        return [predicate]
    native = columns[0].native or ""
    faithful = native in _FAITHFUL and all(_FAITHFUL[native].fullmatch(each) for each in constants)
    if not faithful and native != "citext":
        return [predicate]
    first, *rest = (found[0] if (found := BARE_COLUMN.get(each)) else each for each in operands)
    bare = exp.In(this=first, expressions=rest) if type(predicate) is exp.In else infix(exp.EQ, first, rest[0])
    if faithful and columns[0].collation is None:
        return [bare]
    # Postgres 18 loses rows when it joins on both equalities of the same two columns. IS TRUE makes one a mere filter.
    return [bare, infix(exp.Is, predicate, exp.true()) if len(columns) > 1 else predicate]


def _is_hidden_from_index(operands: list[Expr], columns: list[StoredColumn]) -> bool:
    """Whether the columns are text of one type and collation, hidden from an index by a cast or a COLLATE."""
    alike = len({(column.native, column.collation) for column in columns}) == 1
    return alike and columns[0].type is Plain.STRING and any(type(each) in (exp.Cast, exp.Collate) for each in operands)


def indexable_order(key: Expr, *, grouped: bool) -> Expr:
    """A translated sort key of a SELECT that has no outer join."""
    value = key.this
    found = BARE_COLUMN.get(value) or (BARE_COLUMN.get(value.this) if type(value) is exp.Collate else None)
    if found is None:
        return key
    bare, stored = found
    descending = key.args.get("desc")
    # A uuid sorts as its text does. Descending with NULLs first is the order of an index read backwards.
    return exp.Ordered(
        this=bare if stored.native == "uuid" and not grouped else value,
        desc=descending,
        nulls_first=bool(descending) and not stored.nullable,
    )
