"""The statements of one write to Postgres. Rows go by COPY, unless the role may not use it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from psycopg.sql import Literal
from sqlglot import exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.sql import cast
from relix_federation.backends.postgres.writing.nested_text import check_unique_keys, encode_nested
from relix_federation.backends.postgres.writing.sequences import advance_sequence
from relix_federation.backends.postgres.writing.side_effects import SideEffects
from relix_federation.backends.postgres.writing.target_types import PostgresColumn
from relix_federation.core.arrow.infinities import convert_finite, has_infinity
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.merging import check_own_cascades, check_staged_keys, merge, with_checked_keys
from relix_federation.core.writing.sending import join_texts, quote_texts, send_pipelined, to_hex
from relix_federation.core.writing.statements import Statements, kept_rows_error
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Changes, Load, Mode

_CSV = pyarrow.csv.WriteOptions(include_header=False, batch_size=8192)
_RIGHTS = """SELECT has_database_privilege(current_database(), 'TEMPORARY'), row_security_active(%(table)s::text),
    has_table_privilege(%(table)s::text, 'UPDATE, DELETE'), has_any_column_privilege(%(table)s::text, 'SELECT')"""
# A cast to a type with a size would cut a value, where the assignment to its column refuses it.
_UNSIZED_TYPES = """SELECT attname::text, format_type(atttypid, -1) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0"""
# The planner charges an index for the pages that it visits, but an update visits them by any plan.
_FOR_MERGING = """SELECT set_config('jit', 'off', true),
    set_config('random_page_cost', LEAST(current_setting('random_page_cost')::float8, 1.1)::text, true)"""
_INLINE_BYTES = 8 << 20


class _Statements(Statements):
    def _print_insert(self, rows: Expr) -> str:
        overriding = "OVERRIDING SYSTEM VALUE " * any(each.is_identity for each in self.load.target_columns)
        return f"INSERT INTO {self.target_with_columns} {overriding}{self.text(rows)}"


class Loader:
    """Runs a load inside the cursor's transaction."""

    def __init__(self, cursor: psycopg.Cursor[Any], load: Load) -> None:
        self._cursor, self._load = cursor, load
        self._statements = _Statements(load, "postgres", _by_code_point)
        self._effects = SideEffects(cursor, self._statements.target)

    def fetch(self, query: str) -> Sequence[Sequence[Any]]:
        return self._cursor.execute(query).fetchall()

    def change(self, statement: str) -> int:
        return self._cursor.execute(statement).rowcount

    def run(self) -> Changes:
        cursor, load, statements, target = self._cursor, self._load, self._statements, self._statements.target
        if not load.exists:
            cursor.execute(statements.create_table())
        if clauses := statements.additions() + statements.widenings():
            cursor.execute(f"ALTER TABLE {target} {', '.join(clauses)}")
        ((may_stage, has_policies, may_lock, may_read),) = cursor.execute(_RIGHTS, {"table": target}).fetchall()
        if load.exists and load.mode is not Mode.APPEND:
            if may_lock:
                # Other writers wait. Readers go on, and the query itself may be one, so TRUNCATE will not do.
                cursor.execute(f"LOCK TABLE {target} IN SHARE ROW EXCLUSIVE MODE")
            self._effects.check_catalog(load.mode)  # again, now that no foreign key can be added
        is_replace = load.exists and load.mode is Mode.REPLACE
        changes = Changes(deleted=self._delete_all(may_read) if is_replace else 0)
        if not load.needs_staging and not has_policies:  # COPY cannot check them
            changes += Changes(self._copy(statements.target_with_columns))
        else:
            changes += self._merge_staged() if may_stage and load.needs_staging else self._merge_inline()
        if has_policies and load.mode is Mode.UPSERT and statements.update():
            _check_all_written(load.batches.rows, changes)
        if is_replace:
            self._effects.check_deferred_triggers()
        ranges = load.batches.id_ranges if changes.inserted or load.mode is Mode.UPSERT else {}
        warnings = [advance_sequence(cursor, column, *ends) for column, ends in ranges.items()]
        return changes + Changes(warnings=tuple(filter(None, warnings)) if changes.inserted else ())

    def _delete_all(self, may_read: bool) -> int:
        with self._effects.guard_deletion():
            deleted = self.change(self._statements.deletion)
        if may_read and self.fetch(self._statements.find_row()):
            raise kept_rows_error()
        return deleted

    def _merge_staged(self) -> Changes:
        statements = self._statements
        self._cursor.execute(statements.create_stage(like_target=False))
        rows = self._copy(statements.stage)
        keys = f" ({', '.join(f'c{each}' for each in self._load.keys)})" if self._load.keys else ""
        self._cursor.execute(f"ANALYZE {statements.stage}{keys}")
        self._cursor.execute(_FOR_MERGING)
        check_staged_keys(self, statements)
        changes = self._merge(statements, rows)
        self._cursor.execute(statements.drop_stage())
        return changes

    def _merge_inline(self) -> Changes:
        """Each statement holds its rows, as an array of text for each column."""
        load, changes = self._load, Changes()
        types = dict(self._cursor.execute(_UNSIZED_TYPES, [self._statements.target]).fetchall())
        names = [f"c{i}" for i in range(len(load.target_columns))]
        casts = (f"CAST({n} AS {types[each.name]}) AS {n}" for n, each in zip(names, load.target_columns, strict=True))
        select = f"SELECT {', '.join(casts)}"
        for batch in (part for whole in with_checked_keys(load) for part in _split(whole)):
            arrays = ", ".join(map(self._to_array, batch.columns, load.target_columns))
            query = f"{select} FROM unnest({arrays}) AS given ({', '.join(names)})"
            changes += self._merge(self._statements.over(query), batch.num_rows)
        return changes

    def _to_array(self, values: pa.Array, column: TargetColumn) -> str:
        elements = join_texts(quote_texts(_encode(values, column), '"').fill_null("NULL"), ",")
        if "\0" in elements:
            raise SourceError(f"column '{column.name}' is given text with a NUL character, which Postgres cannot hold")
        return f"CAST({Literal('{' + elements + '}').as_string(self._cursor)} AS text[])"

    def _merge(self, statements: Statements, rows: int) -> Changes:
        if self._load.mode is Mode.UPSERT:
            self._effects.check_inherited_rows(statements)
        if self._load.mode is Mode.DELETE:
            check_own_cascades(self, statements, self._effects.find_own_cascades())
        return merge(self, statements, rows, self._effects.guard_update)

    def _copy(self, table: str) -> int:
        """Arrow quotes every text and no NULL, as COPY needs."""

        def to_csv(batch: pa.RecordBatch) -> memoryview:
            columns, text = list(map(_encode, batch.columns, self._load.target_columns)), pa.BufferOutputStream()
            pyarrow.csv.write_csv(pa.record_batch(columns, names=batch.schema.names), text, _CSV)
            return memoryview(text.getvalue()).cast("B")

        with self._cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            send_pipelined(map(to_csv, self._load.batches), copy.write)
        return self._cursor.rowcount


def _check_all_written(rows: int, changes: Changes) -> None:
    """An UPDATE skips, in silence, a row that its policies let the role see but not change."""
    if (skipped := rows - changes.inserted - changes.updated) > 0:
        raise SourceError(f"a row-level security policy does not let the role update {skipped} of the matching rows")


def _split(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    step = max(1, batch.num_rows * _INLINE_BYTES // max(1, batch.nbytes))
    return (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def _by_code_point(text: Expr) -> Expr:
    return exp.Collate(this=cast(text, "TEXT"), expression=identifier("C"))


def _encode(values: pa.Array, column: TargetColumn) -> pa.Array:
    if pa.types.is_duration(values.type):
        return pc.replace_substring_regex(values.view(pa.int64()).cast(pa.string()), r"(.+)", r"\1 microseconds")
    if has_infinity(values):
        return convert_finite(values, lambda finite: finite.cast(pa.string()))
    if pa.types.is_binary(values.type):
        return pc.binary_replace_slice(to_hex(values), 0, 0, "\\x")
    if isinstance(column, PostgresColumn):
        if column.kind in ("array", "struct"):
            return encode_nested(values, column)
        if column.base == "bit" and pa.types.is_boolean(values.type):
            return values.cast(pa.int8())
        if column.loses_repeated_keys:
            check_unique_keys(values, column)
    return values
