"""Writing to a cluster's table. The rows are computed and checked in full before the table is touched."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress

from pyspark.sql.connect import functions as f
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.types import ArrayType, DataType, StructType

from relix_dialects.spark.basics import type_name
from relix_dialects.spark.dialect import SPARK
from relix_dialects.sql import string
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import MAX_DIGITS, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation.errors import SourceError
from relix_federation.spark.catalog import path_of, quoted
from relix_federation.spark.session import Session
from relix_federation.spark.workplace import Workplace, united
from relix_federation.stopping import NEVER
from relix_federation.writing.load import Load, Mode, new_scale
from relix_federation.writing.slots import Slot

_ROWS = "relix_written"
_NO_UPSERT = "Spark cannot upsert all or nothing; use the mode append or replace"
# In these Spark trims text, takes empty text for NULL, or drops microseconds.
_LOSSY_FORMATS = ("csv", "json", "text", "xml")
_LIMITED_TEXT = ("char(", "varchar(")


class SparkWriter:
    """`written` is told the name of each table that has changed."""

    holds_nested = True

    def __init__(
        self, workplace: Callable[[], AbstractContextManager[Workplace]], written: Callable[[str], None]
    ) -> None:
        self._written = written
        self._workplace = workplace

    def slots(self, table: StoredTable, mode: Mode) -> Sequence[Slot]:
        if mode is Mode.UPSERT:
            raise SourceError(_NO_UPSERT)
        with self._workplace() as workplace:
            details = _details(workplace.session, quoted(*table.path))
        if "# Detailed Table Information" not in details or details.get("Type") == "VIEW":
            raise SourceError("it is a view")
        if (format_ := details.get("Provider", "").lower()) in _LOSSY_FORMATS:
            raise SourceError(f"it is kept as {format_}, in which Spark would change values in silence")
        can_move = details.get("Type") == "MANAGED" and "# Partition Information" not in details
        if mode is Mode.REPLACE and not can_move and not _has_transactions(details):
            raise SourceError("an external or partitioned table of plain files cannot be replaced all or nothing")
        return [_slot_of(column) for column in table.columns or ()]

    def new_slot(self, name: str, type_: ValueType, is_key: bool) -> Slot:
        if is_key:
            raise SourceError(_NO_UPSERT)
        if isinstance(type_, Exact) and not type_.integer:
            type_ = Exact(MAX_DIGITS - new_scale(type_), new_scale(type_))
        if type_ is Plain.TIME:
            return Slot(name, "time", "TIME")
        if type_ is Plain.NULL:
            return Slot(name, "string", "STRING")
        native = _named_type(type_)
        return Slot(name, kind_of(type_), native) if native else Slot(name, "json", "STRING")

    def write(self, load: Load) -> None:
        with self._workplace() as workplace:
            target, parts = _Target(workplace.session, load), list[DataFrame]()
            for batch in load.batches:
                present = [position for position, each in enumerate(batch.columns) if each.null_count < len(each)]
                parts.append(target.fitted(workplace.uploaded(batch, is_first=not parts), present))
            nothing = workplace.session.frame("SELECT 1 LIMIT 0")
            target.write(united(parts) if parts else target.fitted(nothing, ()))
        self._written(target.name)

    def write_query(self, workplace: Workplace, query: str, types: Sequence[ValueType], load: Load) -> int | None:
        """Gives the number of rows; or None if a column must be converted, which is only done here."""
        natives = ["BIGINT" if each is Plain.TIME else _named_type(each) for each in types]
        present = [position for position, each in enumerate(types) if each is not Plain.NULL]
        if any(natives[each] is None or kind_of(types[each]) != load.slots[each].kind for each in present):
            return None
        frame = workplace.numbered(query, dict(enumerate(types)))
        named = frame.select(f.lit(1), *(f.col(f"c{i}").cast(natives[i]).alias(f"c{i}") for i in present))
        target = _Target(workplace.session, load)
        rows = target.write(target.fitted(named, present))
        self._written(target.name)
        return rows


class _Target:
    def __init__(self, session: Session, load: Load) -> None:
        self._session = session
        self._load = load
        self._path = load.path if load.exists else path_of(".".join(load.path))
        self.name = quoted(*self._path)
        columns = ", ".join(f"CAST(NULL AS {slot.native}) AS {quoted(slot.name)}" for slot in load.slots)
        table = session.frame(f"SELECT * FROM {self.name}" if load.exists else f"SELECT {columns}")
        self._schema: StructType = session.call(lambda: table.schema)

    def fitted(self, rows: DataFrame, present: Sequence[int]) -> DataFrame:
        """The columns c0, c1, … in the table's types. Spark would round or cut in silence, so each is cast back."""
        given: StructType = self._session.call(lambda: rows.schema)
        columns = []
        for position, slot in enumerate(self._load.slots):
            name, wanted = f"c{position}", self._schema[slot.name].dataType
            value = f.lit(None).cast(wanted)
            if position in present:
                value = _checked(f.col(name), given[name].dataType, wanted, slot)
            columns.append(value.alias(name))
        return rows.select(*columns)

    def write(self, rows: DataFrame) -> int:
        session, load = self._session, self._load
        rows = session.checkpoint(rows.toDF(*(slot.name for slot in load.slots)))
        count: int = session.call(rows.count)
        session.call(lambda: rows.createOrReplaceTempView(_ROWS))
        if not load.exists:
            default = session.call(lambda: session.spark.conf.get("spark.sql.sources.default")) or ""
            format_ = "parquet" if default.lower() in _LOSSY_FORMATS else None
            session.commit(lambda: rows.write.saveAsTable(self.name, format_, mode="error"))
        elif load.mode is Mode.APPEND:
            session.commit(lambda: self._insert("INTO", self.name))
        elif _has_transactions(_details(session, self.name)):
            session.commit(lambda: self._insert("OVERWRITE", self.name))
        else:
            self._swap()
        return count

    def _swap(self) -> None:
        """Spark would empty a table of plain files before it filled it. A change of its folder is one step."""
        session, new = self._session, quoted(*self._path[:-1], f"relix_new_{uuid.uuid4().hex[:12]}")
        run = session.spark.sql
        session.commit(lambda: run(f"CREATE TABLE {new} LIKE {self.name}"))
        try:
            session.call(lambda: self._insert("INTO", new))
            before, after = (SPARK.print(string(_details(session, each)["Location"])) for each in (self.name, new))
        except BaseException:
            with NEVER.active(), suppress(SourceError):
                session.commit(lambda: run(f"DROP TABLE {new}"))
            raise
        # As one script, it runs to its end whatever becomes of this process.
        moves = f"ALTER TABLE {self.name} SET LOCATION {after}; ALTER TABLE {new} SET LOCATION {before}"
        session.commit(lambda: run(f"BEGIN {moves}; DROP TABLE {new}; END"))

    def _insert(self, how: str, table: str) -> None:
        names = ", ".join(quoted(slot.name) for slot in self._load.slots)
        self._session.spark.sql(f"INSERT {how} {table} ({names}) SELECT * FROM {_ROWS}")


def _details(session: Session, table: str) -> dict[str, str]:
    """They are listed after the columns, and so win over a column of the same name."""
    return {row[0]: row[1] for row in session.call(session.frame(f"DESCRIBE TABLE EXTENDED {table}").collect)}


def _has_transactions(details: Mapping[str, str]) -> bool:
    return details.get("Provider", "").lower() in ("delta", "iceberg")


def _checked(value: f.Column, own: DataType, wanted: DataType, slot: Slot) -> f.Column:
    if slot.kind == "time":
        value, own = f.time_from_micros(value), "TIME"
    elif _field_names(own) != _field_names(wanted):
        raise SourceError(f"column '{slot.name}' is {wanted.simpleString()}, which does not hold {own.simpleString()}")
    held = value.try_cast(wanted)
    is_kept, fate = held.try_cast(own).eqNullSafe(value), "would be rounded, or does not fit"
    if slot.length is not None:
        is_kept, fate = value.isNull() | (f.length(value) <= slot.length), "would be cut"
    before, after = f"relix{{column '{slot.name}' is {wanted.simpleString()}, so ", f" {fate}}}"
    shown = f.substring(value.cast("STRING"), 1, 80)
    return f.when(is_kept, held).otherwise(f.raise_error(f.concat(f.lit(before), shown, f.lit(after))))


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


def _slot_of(column: StoredColumn) -> Slot:
    native = column.native or ""
    if column.type is not Plain.TIME and not _named_type(column.type):
        return Slot(column.name, "unwritable", native)
    length = int(native.partition("(")[2][:-1]) if native.startswith(_LIMITED_TEXT) else None
    return Slot(column.name, kind_of(column.type), kind_of(column.type) if "{" in native else native, length=length)


def _named_type(type_: ValueType) -> str | None:
    """With its fields' own names. None if Spark has no type that holds such values as they cross."""
    match type_:
        case ListOf():
            element = _named_type(type_.element)
            return element and f"ARRAY<{element}>"
        case StructOf() if type_.fields:
            fields = {quoted(name): _named_type(each) for name, each in type_.fields}
            listed = ", ".join(f"{name}: {each}" for name, each in fields.items())
            return f"STRUCT<{listed}>" if all(fields.values()) else None
        case Exact() | Plain.FLOAT | Plain.STRING | Plain.BOOLEAN | Plain.DATE | Plain.TIMESTAMP | Plain.DURATION:
            return type_name(type_)
    return None
