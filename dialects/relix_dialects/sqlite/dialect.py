"""SQLite's table of translations."""

from __future__ import annotations

from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Translations, decline
from relix_dialects.limits import Limits, Measure
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, MetaKey
from relix_dialects.sql import STANDARD, SqlDialect, number
from relix_dialects.sqlite import columns
from relix_dialects.sqlite.clauses import CLAUSES
from relix_dialects.sqlite.scalars import SCALARS, only_narrow
from relix_dialects.stored import StoredColumn
from relix_dialects.translations.inlining import INLINING
from relix_dialects.types import ValueType

# Before version 3.46 the parser's stack has 100 places. This is about how many each node takes; the rest take 2.
_PLACES: dict[type, int] = {exp.Union: 0, exp.Select: 3, exp.Case: 4, exp.Coalesce: 5, exp.Anonymous: 5}
# A query that was accepted must stay so when it is shared as a CTE, so that costs nothing.
_PLACES |= {exp.CTE: 0, exp.With: -2}
_MOST_PLACES = 66  # the others are for a WITH, and for the check on a column

_PLACES_USED = MetaKey[int]("places")


class Sqlite(SqlDialect):
    name = "SQLite"
    sqlglot_name = "sqlite"
    tidy = False  # SQLite takes an unqualified name that is no column for a string
    translations: ClassVar[Translations] = {
        **STANDARD,
        **INLINING,
        **SCALARS,
        **CLAUSES,
        exp.Column: columns.translate_column,
    }
    limits: ClassVar[Limits] = {
        Measure.COLUMNS: 2000,
        Measure.TABLES: 64,
        Measure.BRANCHES: 500,
        Measure.COPIES: 64,
        Measure.DEPTH: 1000,
        Measure.ARGUMENTS: 127,
        Measure.COALESCED: 127,
        Measure.PATTERN_BYTES: 50_000,
    }

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        return columns.reads_as(column, declared, label)

    def fence(self, select: exp.Select) -> None:
        select.set("limit", exp.Limit(expression=number(-1)))
        super().fence(select)

    def measured(self) -> Dialect:
        return _WithoutOverflow()

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        children = [part for each in parts.values() for part in (each if type(each) is list else [each])]
        inner = max((_PLACES_USED.of(child) for child in children if isinstance(child, Expr)), default=0)
        places = inner + _PLACES.get(type(node), 2)
        if places > _MOST_PLACES:
            raise Declined("the query is nested too deeply for SQLite's parser")
        translated = super().translate_node(node, parts)
        if _PLACES_USED.get(translated) is None:  # a translation may give back one of its parts
            _PLACES_USED.set(translated, places)
        return translated


class _WithoutOverflow(Sqlite):
    translations: ClassVar[Translations] = {
        **Sqlite.translations,
        exp.Sum: decline("the sum may pass SQLite's 64 bits"),
        **{each: only_narrow(SCALARS[each]) for each in (exp.Add, exp.Sub, exp.Mul, exp.Neg, Op.ABS)},
    }


SQLITE = Sqlite()
