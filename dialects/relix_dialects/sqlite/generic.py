"""The generic dialect's variant for SQLite."""

from __future__ import annotations

from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.generic import COMPARISONS, Generic, compare
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, operation
from relix_dialects.sqlite.columns import check_operand, reads_as, translate_column
from relix_dialects.sqlite.scalars import SCALARS
from relix_dialects.stored import StoredColumn
from relix_dialects.types import ValueType


def _compare_checked(node: Expr, parts: dict[str, Any]) -> Expr:
    def checked(side: str) -> Expr:
        source = node.args[side]
        return check_operand(source.expressions[0] if operation(source) == Op.CONVERT else source, parts[side])

    return compare(node, parts if type(node) is exp.EQ else {side: checked(side) for side in parts})


class GenericOnSqlite(Generic):
    """A declared type binds nothing in SQLite, so even the plainest predicate needs its checks."""

    sqlglot_name = "sqlite"
    tidy = False
    translations: ClassVar[Translations] = {
        **Generic.translations,
        **dict.fromkeys(COMPARISONS, _compare_checked),
        exp.Column: translate_column,
        exp.Literal: SCALARS[exp.Literal],
    }

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        return reads_as(column, declared, label)
