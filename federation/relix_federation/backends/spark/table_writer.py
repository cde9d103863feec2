"""The writer for Spark tables. The rows are computed and checked in full before the table is touched."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress

from pyspark.sql.connect import functions as f
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.types import ArrayType, DataType, StructType
from sqlglot import exp

from relix_dialects.portable import identifier
from relix_dialects.spark.casts_and_constants import type_name
from relix_dialects.spark.dialect import SPARK
from relix_dialects.sql import cast, string
from relix_dialects.stored import StoredColumn, StoredTable, StoredType
from relix_dialects.types import MAX_DIGITS, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation.backends.spark.catalog import path_of, quote_path
from relix_federation.backends.spark.remote_tables import RemoteTables, union_all
from relix_federation.backends.spark.session import Session
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import NEVER
from relix_federation.core.writing.statements import table_at
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Changes, Load, Mode, new_scale

_ROWS = "relix_written"
_NO_UPSERT = "Spark cannot upsert all or nothing; use the mode append or replace"
# In these Spark trims text, takes empty text for NULL, or drops microseconds.
_LOSSY_FORMATS = ("csv", "json", "text", "xml")
_LIMITED_TEXT = ("char(", "varchar(")


class SparkWriter:
    """Writes Spark tables, and calls `on_written` with the name of each one that has changed."""

    supports_nested = True
    supports_infinity = False
    supports_transactional_ddl = False

    def __init__(
        self, tables: Callable[[], AbstractContextManager[RemoteTables]], on_written: Callable[[str], None]
    ) -> None:
        self._on_written = on_written
        self._open_tables = tables

    def target_columns(self, table: StoredTable, mode: Mode) -> Sequence[TargetColumn]:
        if mode is Mode.UPSERT:
            raise SourceError(_NO_UPSERT)
        with self._open_tables() as tables:
            details = _describe_extended(tables.session, quote_path(*table.path))
        if "# Detailed Table Information" not in details or details.get("Type") == "VIEW":
            raise SourceError("it is a view")
        if (format_ := details.get("Provider", "").lower()) in _LOSSY_FORMATS:
            raise SourceError(f"it is kept as {format_}, in which Spark would change values in silence")
        can_move = details.get("Type") == "MANAGED" and "# Partition Information" not in details
        if mode is Mode.REPLACE and not can_move and not _has_transactions(details):
            raise SourceError("an external or partitioned table of plain files cannot be replaced all or nothing")
        return [_target_column(column) for column in table.columns or ()]

    def new_column(self, name: str, type_: ValueType, is_key: bool, stored: StoredType | None) -> TargetColumn:
        if is_key:
            raise SourceError(_NO_UPSERT)
        if isinstance(type_, Exact) and not type_.integer:
            type_ = Exact(MAX_DIGITS - new_scale(type_), new_scale(type_))
        if type_ is Plain.TIME:
            return TargetColumn(name, "time", "TIME")
        if type_ is Plain.NULL:
            return TargetColumn(name, "string", "STRING")
        native = _named_type(type_)
        return TargetColumn(name, kind_of(type_), native) if native else TargetColumn(name, "json", "STRING")

    def can_widen(self, column: TargetColumn, stored: StoredType) -> bool:
        return False

    def write(self, load: Load) -> Changes:
        with self._open_tables() as tables:
            target, parts = _Target(tables.session, load), list[DataFrame]()
            for batch in load.batches:
                present = [position for position, each in enumerate(batch.columns) if each.null_count < len(each)]
                parts.append(target.cast_rows(tables.upload_batch(batch, is_first=not parts), present))
            nothing = tables.session.frame("SELECT 1 LIMIT 0")
            changes = target.write(union_all(parts) if parts else target.cast_rows(nothing, ()))
        self._on_written(target.name)
        return changes

    def write_query(self, tables: RemoteTables, query: str, types: Sequence[ValueType], load: Load) -> Changes | None:
        """Gives None if a column must be converted, which is only done here."""
        natives = ["BIGINT" if each is Plain.TIME else _named_type(each) for each in types]
        present = [position for position, each in enumerate(types) if each is not Plain.NULL]
        if any(natives[each] is None or kind_of(types[each]) != load.target_columns[each].kind for each in present):
            return None
        frame = tables.numbered(query, dict(enumerate(types)))
        named = frame.select(f.lit(1), *(f.col(f"c{i}").cast(natives[i]).alias(f"c{i}") for i in present))
        target = _Target(tables.session, load)
        changes = target.write(target.cast_rows(named, present))
        self._on_written(target.name)
        return changes


class _Target:
    def __init__(self, session: Session, load: Load) -> None:
        self._session = session
        self._load = load
        self._path = load.path if load.exists else path_of(".".join(load.path))
        self.name = quote_path(*self._path)
        new = load.added if load.exists else load.target_columns
        nulls = (exp.alias_(cast(exp.Null(), each.native), identifier(each.name)) for each in new)
        query = exp.select("*", *nulls).from_(table_at(self._path)) if load.exists else exp.select(*nulls)
        table = session.frame(SPARK.print(query))
        self._schema: StructType = session.call(lambda: table.schema)

    def cast_rows(self, rows: DataFrame, present: Sequence[int]) -> DataFrame:
        """The columns c0, c1, … in the table's types. Spark would round or cut in silence, so each is cast back."""
        given: StructType = self._session.call(lambda: rows.schema)
        columns = []
        for position, column in enumerate(self._load.target_columns):
            name, wanted = f"c{position}", self._schema[column.name].dataType
            value = f.lit(None).cast(wanted)
            if position in present:
                value = _cast_checked(f.col(name), given[name].dataType, wanted, column)
            columns.append(value.alias(name))
        return rows.select(*columns)

    def write(self, rows: DataFrame) -> Changes:
        session, load = self._session, self._load
        rows = session.checkpoint(rows.toDF(*(column.name for column in load.target_columns)))
        count: int = session.call(rows.count)
        session.call(lambda: rows.createOrReplaceTempView(_ROWS))
        if added := ", ".join(f"{quote_path(each.name)} {each.native}" for each in load.added):
            session.commit(lambda: session.spark.sql(f"ALTER TABLE {self.name} ADD COLUMNS ({added})"))
        is_replace = load.exists and load.mode is Mode.REPLACE
        deleted = session.call(session.frame(f"SELECT 1 FROM {self.name}").count) if is_replace else 0
        if not load.exists:
            default = session.call(lambda: session.spark.conf.get("spark.sql.sources.default")) or ""
            format_ = "parquet" if default.lower() in _LOSSY_FORMATS else None
            session.commit(lambda: rows.write.saveAsTable(self.name, format_, mode="error"))
        elif load.mode is Mode.APPEND:
            session.commit(lambda: self._insert("INTO", self.name))
        elif _has_transactions(_describe_extended(session, self.name)):
            session.commit(lambda: self._insert("OVERWRITE", self.name))
        else:
            self._swap()
        return Changes(count, deleted=deleted)

    def _swap(self) -> None:
        """Replaces the rows by swapping folders, which is atomic. Spark would empty a table of plain files first."""
        session, new = self._session, quote_path(*self._path[:-1], f"relix_new_{uuid.uuid4().hex[:12]}")
        run = session.spark.sql
        session.commit(lambda: run(f"CREATE TABLE {new} LIKE {self.name}"))
        try:
            session.call(lambda: self._insert("INTO", new))
            before, after = (
                SPARK.print(string(_describe_extended(session, each)["Location"])) for each in (self.name, new)
            )
        except BaseException:
            with NEVER.active(), suppress(SourceError):
                session.commit(lambda: run(f"DROP TABLE {new}"))
            raise
        # As one script, it runs to its end whatever becomes of this process.
        moves = f"ALTER TABLE {self.name} SET LOCATION {after}; ALTER TABLE {new} SET LOCATION {before}"
        session.commit(lambda: run(f"BEGIN {moves}; DROP TABLE {new}; END"))

    def _insert(self, how: str, table: str) -> None:
        names = ", ".join(quote_path(column.name) for column in self._load.target_columns)
        self._session.spark.sql(f"INSERT {how} {table} ({names}) SELECT * FROM {_ROWS}")


def _describe_extended(session: Session, table: str) -> dict[str, str]:
    """A table's properties. They are listed after the columns, and so win over a column of the same name."""
    return {row[0]: row[1] for row in session.call(session.frame(f"DESCRIBE TABLE EXTENDED {table}").collect)}


def _has_transactions(details: Mapping[str, str]) -> bool:
    return details.get("Provider", "").lower() in ("delta", "iceberg")


def _cast_checked(value: f.Column, actual: DataType, wanted: DataType, column: TargetColumn) -> f.Column:
    if column.kind == "time":
        value, actual = f.time_from_micros(value), "TIME"
    elif _field_names(actual) != _field_names(wanted):
        raise SourceError(
            f"column '{column.name}' is {wanted.simpleString()}, which does not hold {actual.simpleString()}"
        )
    converted = value.try_cast(wanted)
    is_kept, fate = converted.try_cast(actual).eqNullSafe(value), "would be rounded, or does not fit"
    if column.length is not None:
        is_kept, fate = value.isNull() | (f.length(value) <= column.length), "would be cut"
    before, after = f"relix{{column '{column.name}' is {wanted.simpleString()}, so ", f" {fate}}}"
    shown = f.substring(value.cast("STRING"), 1, 80)
    return f.when(is_kept, converted).otherwise(f.raise_error(f.concat(f.lit(before), shown, f.lit(after))))


def _field_names(root: DataType) -> list[str]:
    """A cast pairs fields by position."""
    names, pending = list[str](), [root]
    while pending:
        type_ = pending.pop()
        if isinstance(type_, StructType):
            names += map(str.lower, type_.names)
            pending += [field.dataType for field in type_.fields]
        elif isinstance(type_, ArrayType):
            pending.append(type_.elementType)
    return names


def _target_column(column: StoredColumn) -> TargetColumn:
    native = column.native or ""
    if column.type is not Plain.TIME and not _named_type(column.type):
        return TargetColumn(column.name, "unwritable", native)
    length = int(native.partition("(")[2][:-1]) if native.startswith(_LIMITED_TEXT) else None
    return TargetColumn(
        column.name, kind_of(column.type), kind_of(column.type) if "{" in native else native, length=length
    )


def _named_type(type_: ValueType) -> str | None:
    """Spark's name for a type, with its field names. None if Spark has no type for the wire representation."""
    match type_:
        case ListOf():
            element = _named_type(type_.element)
            return element and f"ARRAY<{element}>"
        case StructOf() if type_.fields:
            fields = {quote_path(name): _named_type(each) for name, each in type_.fields}
            listed = ", ".join(f"{name}: {each}" for name, each in fields.items())
            return f"STRUCT<{listed}>" if all(fields.values()) else None
        case Plain.BINARY:
            return type_name(type_)
        case Exact() | Plain.FLOAT | Plain.STRING | Plain.BOOLEAN | Plain.DATE | Plain.TIMESTAMP | Plain.DURATION:
            return type_name(type_)
    return None
