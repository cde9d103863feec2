"""Postgres's table of translations."""

from __future__ import annotations

from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Translations
from relix_dialects.limits import Limits, Measure
from relix_dialects.operations import Op
from relix_dialects.portable import TEXTS, Expr, constant_of, is_literal, operation
from relix_dialects.postgres.casts_and_constants import CASTS_AND_CONSTANTS
from relix_dialects.postgres.checksums import CHECKSUMS
from relix_dialects.postgres.clauses import CLAUSES
from relix_dialects.postgres.columns import translate_column
from relix_dialects.postgres.json_paths import JSON_PATHS
from relix_dialects.postgres.key_filters import KEY_FILTERS
from relix_dialects.postgres.numbers import NUMBERS
from relix_dialects.postgres.temporal import TEMPORAL
from relix_dialects.postgres.text import TEXT
from relix_dialects.sql import STANDARD, SqlDialect
from relix_dialects.stored import NOT_UTF8, AnyDepth, Json, StoredColumn
from relix_dialects.translations.inlining import INLINING
from relix_dialects.types import Converted, Exact, ListOf, MapOf, Plain, StructOf, ValueType


class Postgres(SqlDialect):
    name = "Postgres"
    sqlglot_name = "postgres"
    translations: ClassVar[Translations] = {
        **STANDARD,
        **INLINING,
        **CASTS_AND_CONSTANTS,
        **NUMBERS,
        **TEXT,
        **CHECKSUMS,
        **TEMPORAL,
        **CLAUSES,
        **KEY_FILTERS,
        **JSON_PATHS,
        exp.Column: translate_column,
    }
    limits: ClassVar[Limits] = {
        Measure.COLUMNS: 1664,
        Measure.ARGUMENTS: 100,
        # These two are well within the default max_stack_depth.
        Measure.DEPTH: 1000,
        Measure.BRANCHES: 1000,
    }

    def for_server(self, server: str) -> Dialect:
        return _InOtherEncoding() if server == NOT_UTF8 else self

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        if isinstance(column.type, ListOf | StructOf | MapOf):
            if declared in (None, Plain.ANY):
                return AnyDepth(Plain.ANY, _nested(column.type), label)
            return Converted(Plain.ANY, declared, label)
        if column.type is Plain.BINARY and declared is Plain.STRING:
            return declared
        type_ = super().reads_as(column, declared, label)
        if type_ is Plain.STRING and column.collation == NOT_UTF8:
            return Converted(type_, type_, label)
        return type_

    def json_type(self, column: StoredColumn) -> Json | None:
        if column.native not in ("json", "jsonb") or column.collation == NOT_UTF8:
            return None
        return Json(is_binary=column.native == "jsonb", has_equality=column.native == "jsonb")


class _InOtherEncoding(Postgres):
    """The database's encoding may lack a character, and gives the others different bytes. ASCII is the same in all."""

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        constants = [constant_of(node)] if is_literal(node) else TEXTS.get(node) or ()
        has_others = any(isinstance(each, str) and not each.isascii() for each in constants)
        if has_others or operation(node) in (Op.TRIM, Op.LTRIM, Op.RTRIM):
            raise Declined("the database is not in UTF-8, so it is sent only ASCII text")
        return super().translate_node(node, parts)


def _nested(type_: ValueType) -> ValueType:
    """In JSON text an exact number has no fixed width."""
    if isinstance(type_, ListOf):
        return ListOf(_nested(type_.element))
    return Plain.NUMBER if isinstance(type_, Exact) else type_


POSTGRES = Postgres()
