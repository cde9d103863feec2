"""The writer for MySQL and MariaDB: the columns that it writes, and what it cannot do in a transaction."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, cast

from relix_dialects.mysql.columns import parse_native_type
from relix_dialects.stored import StoredColumn, StoredTable, StoredType
from relix_dialects.types import MAX_DIGITS, Exact, ValueType
from relix_federation.backends.mysql.loader import Loader
from relix_federation.backends.mysql.stored_types import new_target_column, target_column
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Changes, Load, Mode

_FILLED_IN = """SELECT column_name, extra, column_default FROM information_schema.columns
    WHERE table_schema = COALESCE(%s, DATABASE()) AND table_name = %s"""
_IS_TRANSACTIONAL = """SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
    WHERE t.table_schema = COALESCE(%s, DATABASE()) AND t.table_name = %s AND e.transactions = 'YES'"""
_NEXT_VALUE = re.compile(r"nextval\((`(?:[^`]|``)+`\.`(?:[^`]|``)+`)\)")
# A FLOAT's values would gain digits as a DOUBLE, and the others have no wider type of their own kind.
_NOT_WIDENED = ("float", "year", "bit", "binary", "timestamp")


class MySqlWriter:
    """`connect` lends a connection that no other work uses afterwards, and turns its errors into ours."""

    supports_nested = False
    supports_infinity = False
    supports_transactional_ddl = False

    def __init__(
        self, connect: Callable[[], AbstractContextManager[Any]], is_mariadb: bool, in_transaction: bool
    ) -> None:
        self._connect, self._is_mariadb, self._in_transaction = connect, is_mariadb, in_transaction

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        place = (None, *table.path)[-2:]
        with self._connect() as connection, connection.cursor() as cursor:
            if not cursor.execute(_IS_TRANSACTIONAL, place):
                raise SourceError("it is a view or has no transactions, so it cannot be written all or nothing")
            cursor.execute(_FILLED_IN, place)
            filled_in = {name: (extra.lower(), default or "") for name, extra, default in cursor.fetchall()}
        return [_to_target_column(each, *filled_in[each.name]) for each in table.columns or ()]

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        is_wide_number = stored and stored.is_text and stored.digits
        return new_target_column(name, Exact(MAX_DIGITS) if is_wide_number else type_, is_key, stored, self._is_mariadb)

    def takes_source_text(self, stored: StoredType, existing: TargetColumn | None) -> bool:
        if stored.digits and stored.backend != "mysql":
            target = existing or new_target_column("", Exact(MAX_DIGITS), False, stored, self._is_mariadb)
            base, precision, scale = parse_native_type(target.native)
            return base == "decimal" and precision > MAX_DIGITS and scale >= stored.digits[1]
        return stored.backend == "mysql" and (existing is None or existing.native == stored.native)

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        base, (collation, _) = parse_native_type(stored.native)[0], cast("tuple[str | None, bool]", stored.details)
        counts_other_bytes = base.endswith("text") and not (collation or "").startswith("utf8")
        return base not in _NOT_WIDENED and "zerofill" not in stored.native and not counts_other_bytes

    def write(self, load: Load) -> Changes:
        if self._in_transaction and (not load.exists or load.added or load.widened):
            raise SourceError(
                f"{'altering' if load.exists else 'making'} a table would commit the transaction on this server; "
                "write it once before the transaction, with no rows if need be"
            )
        with self._connect() as connection, connection.cursor() as cursor:
            return Loader(cursor, load, self._is_mariadb).run(self._in_transaction)


def _to_target_column(column: StoredColumn, extra: str, default: str) -> TargetColumn:
    sequence = _NEXT_VALUE.fullmatch(default)
    return replace(
        target_column(column.name, column.native or ""),
        # The server may put the next number or the current time in place of a NULL.
        nullable=column.nullable and "auto_increment" not in extra,
        is_generated="virtual generated" in extra or "stored generated" in extra,
        sequence=sequence[1] if sequence else None,
    )
