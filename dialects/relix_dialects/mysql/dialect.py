"""The table of translations for MySQL and MariaDB, and the few places where they or their versions differ."""

from __future__ import annotations

from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Translations
from relix_dialects.limits import Limits, Measure
from relix_dialects.mysql.casts_and_constants import constant, failure
from relix_dialects.mysql.checksums import CHECKSUMS
from relix_dialects.mysql.clauses import CLAUSES, NO_LIMIT, grouping_keys, may_be_long
from relix_dialects.mysql.columns import parse_native_type, translate_column
from relix_dialects.mysql.comparisons import COMPARISONS
from relix_dialects.mysql.json_paths import JSON_NUMBER, JSON_PATHS
from relix_dialects.mysql.key_filters import KEY_FILTERS
from relix_dialects.mysql.numbers import NUMBERS
from relix_dialects.mysql.temporal import TEMPORAL
from relix_dialects.mysql.text import TEXT
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, operation, type_of
from relix_dialects.sql import STANDARD, SqlDialect, number
from relix_dialects.stored import Json, StoredColumn, read_as_single
from relix_dialects.translations.inlining import INLINING
from relix_dialects.types import Plain, ValueType

# The names of the servers whose behaviour differs, and the version from which each holds.
MYSQL_VERSIONS = {"mysql 9.6": (9, 6), "mysql 9": (9,), "mysql": ()}
_BINARY_NO_PAD = {**dict.fromkeys(MYSQL_VERSIONS, "utf8mb4_0900_bin"), "mariadb": "utf8mb4_nopad_bin"}


class MySql(SqlDialect):
    name = "MySQL"
    sqlglot_name = "mysql"
    translations: ClassVar[Translations] = {
        **STANDARD,
        **INLINING,
        **NUMBERS,
        **COMPARISONS,
        **TEXT,
        **CHECKSUMS,
        **TEMPORAL,
        **CLAUSES,
        **KEY_FILTERS,
        **JSON_PATHS,
        exp.Column: translate_column,
        exp.Literal: lambda node, parts: constant(constant_of(node)),
        Op.FAIL: lambda node, parts: failure(type_of(node), parts["expressions"]),
    }
    limits: ClassVar[Limits] = {
        Measure.COLUMNS: 4096,
        Measure.TABLES: 61,
        Measure.NESTING: 63,
        Measure.CTES: 8,  # MariaDB takes 64, but both servers parse one anew for each of its readers
        Measure.WINDOWS: 127,
        Measure.DEPTH: 400,  # within MariaDB's default thread_stack
    }

    def __init__(self, server: str) -> None:
        self._server, self._version = server, MYSQL_VERSIONS.get(server, ())

    def fence(self, select: exp.Select) -> None:
        select.set("limit", exp.Limit(expression=number(NO_LIMIT)))

    def for_server(self, server: str) -> Dialect:
        return MySql(server) if server in _BINARY_NO_PAD else self

    def measured(self) -> Dialect:
        return _WithinLimits(self._server)

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        name = parse_native_type(column.native)[0]
        if name == "float":
            return read_as_single(declared, label)
        if column.type is Plain.BINARY and declared is Plain.STRING:
            return declared
        if name == "time" and declared is Plain.DURATION:
            return declared
        return super().reads_as(column, declared, label)

    def json_type(self, column: StoredColumn) -> Json | None:
        return Json(number=JSON_NUMBER, is_binary=self._server != "mariadb") if column.native == "json" else None

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        if self._server == "mariadb" and type(node) is exp.Lateral:
            raise Declined("MariaDB has no LATERAL")
        # Seen in 9.6 and not in 8.4. The versions between are untried.
        if self._version >= (9,) and any(type_of(key) is Plain.TIME for key in grouping_keys(node)):
            raise Declined("MySQL 9 may take two NULL times for different keys")
        if self._version >= (9, 6) and operation(node) in (Op.MD5, Op.SHA1):
            raise Declined("MySQL has no MD5 or SHA1 since 9.6")
        return super().translate_node(node, parts)

    def print(self, native: Expr) -> str:
        for collated in native.find_all(exp.Collate):
            collated.expression.set("this", _BINARY_NO_PAD[self._server])
        return super().print(native)


class _WithinLimits(MySql):
    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        keys = {exp.Ordered: [node.this], exp.Group: node.expressions, exp.Window: node.args.get("partition_by")}
        if any(map(may_be_long, keys.get(type(node)) or ())):
            raise Declined("MySQL sorts a long text by its start alone")
        if operation(node) == Op.FROM_MICROSECONDS and type_of(node) is Plain.TIMESTAMP:
            raise Declined("the timestamp may be outside MySQL's years")
        if operation(node) in (Op.MATCHES, Op.TRIM, Op.LTRIM, Op.RTRIM):
            raise Declined("MySQL limits the work of a regular expression")
        return super().translate_node(node, parts)


MYSQL = MySql("mysql")
