"""The statements of one write to MySQL or MariaDB."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import cast
from relix_federation.backends.mysql.adapter import MIN_ERROR_COUNT
from relix_federation.backends.mysql.catalog import ROW_ID
from relix_federation.backends.mysql.literals import split_rows, to_rows
from relix_federation.backends.mysql.load_data import can_load, load_data
from relix_federation.backends.mysql.side_effects import SideEffects
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.merging import check_staged_keys, merge, with_checked_keys
from relix_federation.core.writing.sending import join_texts, send_pipelined
from relix_federation.core.writing.statements import Statements, table_at
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Changes, Load, Mode, stale_sequence_warning

# Without the last, a 0 in an AUTO_INCREMENT column would become the next number.
_SETTINGS = (
    "SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',"
    " default_storage_engine = InnoDB, default_tmp_storage_engine = InnoDB,"
    " foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0, sql_notes = 1"
)
_KEY_SETTINGS = """SHOW VARIABLES WHERE variable_name IN
    ('sql_require_primary_key', 'innodb_force_primary_key', 'sql_generate_invisible_primary_key')"""
_ROW_ID = f"`{ROW_ID}` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY"
_ACCESS_DENIED = (1044, 1142, 1143)
# LOAD DATA leaves gaps in AUTO_INCREMENT, which a few rows are spared.
_LEAST_LOADED = 1000
_ENCODED_ROWS = 8192  # at a time, as their text is copied several times
_UNION_ROWS = 500  # each is a SELECT of its own
_NAMED_COLUMN = re.compile(r"(?<=column )(?:'(?:relix_\w+\.)?(.+?)' at row|`[^`]*`\.`[^`]*`\.`(.+?)` at row)")
_LONG_NUMBER = r"[\d.]{16}|\d[eE]"  # a double keeps any other


class _Statements(Statements):
    def find_new_row(self) -> str:
        """It locks, and so sees the rows as the INSERT will, not as the transaction's snapshot has them."""
        return f"{super().find_new_row()} LOCK IN SHARE MODE"

    def delete_matched(self) -> str:
        target = table_at(self.load.path, "t")
        target.set("joins", [exp.Join(this=self._source.copy(), on=self._match_predicate())])
        return self.text(exp.Delete(tables=[table_at(["t"])], this=target))

    def _only_new(self, staged: exp.Select) -> exp.Select:
        """A locking read does not reach into a subquery."""
        absent = exp.Is(this=self._target_column(self.load.keys[0]), expression=exp.Null())
        return staged.join(table_at(self.load.path, "t"), on=self._match_predicate(), join_type="left").where(absent)

    def _build_update(
        self, target: Expr, stage: Expr, match: exp.Condition, values: Sequence[tuple[Expr, Expr]]
    ) -> Expr:
        """MySQL has no UPDATE … FROM."""
        target.set("joins", [exp.Join(this=stage, on=match)])
        return exp.Update(this=target, expressions=[column.eq(value) for column, value in values])


class Loader:
    def __init__(self, cursor: Any, load: Load, is_mariadb: bool) -> None:
        self._cursor, self._load, self._is_mariadb = cursor, load, is_mariadb
        self._statements = _Statements(load, "mysql", lambda text: cast(text, "BINARY"))
        self._columns = {each.name: each for each in load.target_columns}
        self._staged = {f"c{i}": each for i, each in enumerate(load.target_columns)}

    def fetch(self, query: str, parameters: object = None) -> Sequence[Sequence[Any]]:
        self._cursor.execute(query, parameters)
        return list(self._cursor.fetchall())

    def change(self, statement: str) -> int:
        return self._change_exactly(statement, self._columns)

    def run(self, in_transaction: bool) -> Changes:
        self.fetch(_SETTINGS)
        if self.fetch("SELECT @@max_error_count")[0][0] < MIN_ERROR_COUNT:
            self.fetch("SET SESSION max_error_count = %s", [MIN_ERROR_COUNT])
        if not self._load.exists:
            return self._create()
        if not self._alter():
            return self._write(in_transaction)
        try:
            return self._write(in_transaction)
        except (SourceError, self._cursor.connection.DatabaseError) as error:
            kept = "no row was written, but this server cannot take back the changes to the table's columns"
            raise SourceError(f"{error.args[-1]}; {kept}") from error

    def _create(self) -> Changes:
        """CREATE TABLE ends a transaction, but together with its SELECT it is all or nothing."""
        statements = self._statements
        self.fetch(statements.create_stage(False, exp.Var(this=_ROW_ID)))
        self.fetch("START TRANSACTION")
        self._stage()
        settings = {name for name, value in self.fetch(_KEY_SETTINGS) if value == "ON"}
        needs_key = settings and "sql_generate_invisible_primary_key" not in settings and not self._load.keys
        key = [exp.Var(this=f"{_ROW_ID} INVISIBLE")] if needs_key else []
        return Changes(
            self._cursor.execute(f"{statements.create_table(*key)} {statements.text(statements.staged_rows())}")
        )

    def _alter(self) -> bool:
        """MODIFY takes a column's whole definition, so the table's own is given with another type."""
        statements, clauses = self._statements, self._statements.additions()
        for old, new in self._load.widened:
            name = statements.text(identifier(old.name))
            ((_, definition),) = self.fetch(f"SHOW CREATE TABLE {statements.target}")
            line = re.search(rf"(?m)^  {re.escape(name)} {re.escape(old.native)}(.*?),?$", definition)
            if not line:
                raise SourceError(f"column '{old.name}' was altered during the write")
            clauses.append(f"MODIFY COLUMN {name} {new.native.partition(' COLLATE ')[0]}{line[1]}")
        if clauses:
            self.fetch(f"ALTER TABLE {statements.target} {', '.join(clauses)}")
        return bool(clauses)

    def _write(self, in_transaction: bool) -> Changes:
        load, statements = self._load, self._statements
        is_staged = load.needs_staging and self._create_stage()
        if not in_transaction:
            self.fetch("START TRANSACTION")
        if is_staged:
            self._stage()
        effects = SideEffects(self, statements)
        changes = Changes(deleted=effects.delete_all(self._is_mariadb) if load.mode is Mode.REPLACE else 0)
        if is_staged:
            effects.check_merge(statements)
            changes += merge(self, statements, load.batches.rows)
            self.fetch(f"DROP TEMPORARY TABLE {statements.stage}")
        elif load.needs_staging:
            changes += self._merge_inline(effects)
        else:
            changes += Changes(self._insert(statements.target, self._columns))
        changes += Changes(warnings=tuple(filter(None, map(self._advance_sequence, load.batches.id_ranges))))
        if not in_transaction:
            self.fetch("COMMIT")
        return changes

    def _create_stage(self) -> bool:
        """Gives whether the user may. Hosted servers want a primary key even on a temporary table."""
        try:
            self.fetch(self._statements.create_stage(True, exp.Var(this=_ROW_ID)))
        except self._cursor.connection.DatabaseError as error:
            if error.args[0] not in _ACCESS_DENIED:
                raise
            return False
        return True

    def _stage(self) -> None:
        self._insert(self._statements.stage, self._staged)
        check_staged_keys(self, self._statements)

    def _insert(self, table: str, columns: dict[str, TargetColumn]) -> int:
        """Inside a transaction. Rows that LOAD DATA warns of are taken back, for an INSERT to judge."""
        names, connection = (
            ", ".join(self._statements.text(identifier(each)) for each in columns),
            self._cursor.connection,
        )
        may_load = can_load(connection, columns.values()) and self.fetch("SELECT @@local_infile")[0][0]
        counts = []

        def send(rows: pa.Array) -> None:
            if may_load and len(rows) >= _LEAST_LOADED:
                self.fetch("SAVEPOINT loading")
                if load_data(connection, table, names, (join_texts(rows, "\n") + "\n").encode()) == len(rows):
                    counts.append(len(rows))
                    return
                self.fetch("ROLLBACK TO loading")
            for part in split_rows(rows):
                statement = f"INSERT INTO {table} ({names}) VALUES ({join_texts(part, '),(')})"
                counts.append(self._change_exactly(statement, columns))

        self._send(self._load.batches, send)
        return sum(counts)

    def _merge_inline(self, effects: SideEffects) -> Changes:
        """Each statement holds its rows. The union takes the collations of the keys from an empty first branch."""
        load, changes = self._load, list[Changes]()
        compared = [
            exp.alias_(identifier(each.name) if i in load.keys else exp.Null(), f"c{i}")
            for i, each in enumerate(load.target_columns)
        ]
        empty = self._statements.text(exp.select(*compared).from_(table_at(load.path)).where(exp.false()))

        def send(rows: pa.Array) -> None:
            for part in split_rows(rows, _UNION_ROWS):
                statements = self._statements.over(f"{empty} UNION ALL SELECT {join_texts(part, ' UNION ALL SELECT ')}")
                effects.check_merge(statements)
                changes.append(merge(self, statements, len(part)))

        self._send(with_checked_keys(load), send)
        return sum(changes, Changes())

    def _send(self, batches: Iterable[pa.RecordBatch], send: Callable[[pa.Array], None]) -> None:
        columns = self._load.target_columns

        def send_batch(item: tuple[pa.RecordBatch, pa.Array]) -> None:
            for values, column in zip(item[0].columns, columns, strict=True):
                if column.kind == "json" and not self._is_mariadb:
                    self._check_json_numbers(values, column)
            send(item[1])

        parts = (each.slice(start, _ENCODED_ROWS) for each in batches for start in range(0, len(each), _ENCODED_ROWS))
        send_pipelined(((each, to_rows(each, columns)) for each in parts), send_batch)

    def _change_exactly(self, statement: str, columns: dict[str, TargetColumn]) -> int:
        """Even a strict server only notes that it cut a text's spaces, so the warnings are read."""
        try:
            count: int = self._cursor.execute(statement)
        except self._cursor.connection.DatabaseError as error:
            _refuse_named_column(error.args[-1], columns)
            raise
        for _, _, message in self.fetch("SHOW WARNINGS"):
            _refuse_named_column(message, columns)
        return count

    def _check_json_numbers(self, texts: pa.Array, column: TargetColumn) -> None:
        """MySQL keeps a number in JSON as a 64-bit integer or a double, and does not always find the nearest double."""
        numbers: list[str] = []
        for text in texts.filter(pc.match_substring_regex(texts, _LONG_NUMBER)).to_pylist():
            json.loads(text, parse_int=numbers.append, parse_float=numbers.append)
        if numbers:
            ((kept,),) = self.fetch("SELECT CAST(%s AS JSON)", [f"[{','.join(numbers)}]"])
            for given, stored in zip(numbers, json.loads(kept, parse_float=Decimal), strict=True):
                if Decimal(given) != stored:
                    column.refuse(Decimal(given), "would be rounded; round it, or write it as text")

    def _advance_sequence(self, column: TargetColumn) -> str | None:
        """SETVAL only moves a sequence on, in whichever direction it runs."""
        least, greatest = self._load.batches.id_ranges[column]
        try:
            self.fetch(f"SELECT SETVAL({column.sequence}, {least}), SETVAL({column.sequence}, {greatest})")
        except self._cursor.connection.DatabaseError as error:
            if error.args[0] not in _ACCESS_DENIED:
                raise
            return stale_sequence_warning(column, greatest, "INSERT")
        return None


def _refuse_named_column(message: object, columns: dict[str, TargetColumn]) -> None:
    found = _NAMED_COLUMN.search(str(message))
    if found and (column := columns.get(found[1] or found[2].replace("``", "`"))):
        reason = found.string[: found.start()].removesuffix(" for column ")
        raise SourceError(f"column '{column.name}' is {column.native}, which cannot hold a value as it is: {reason}")
