"""Writing to a cluster's table. The rows are computed and checked in full before the table is touched."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from operator import and_

from pyspark.sql.connect import functions as f
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.types import ArrayType, DataType, StructType

from relix_dialects.spark.basics import type_name
from relix_dialects.stored import StoredColumn, StoredTable
from relix_dialects.types import MAX_DIGITS, Exact, ListOf, Plain, StructOf, ValueType, kind_of
from relix_federation.errors import SourceError
from relix_federation.spark.catalog import path_of, quoted
from relix_federation.spark.session import Session
from relix_federation.spark.workplace import Workplace, united
from relix_federation.writing.load import Load, Mode, new_scale
from relix_federation.writing.slots import Slot

_LIMITED_TEXT = ("char(", "varchar(")


class SparkWriter:
    holds_nested = True

    def __init__(self, workplace: Callable[[], AbstractContextManager[Workplace]]) -> None:
        self._workplace = workplace

    def slots(self, table: StoredTable, mode: Mode) -> Sequence[Slot]:
        with self._workplace() as workplace:
            session = workplace.session
            kind = session.call(lambda: session.spark.catalog.getTable(quoted(*table.path)).tableType)
        if kind in ("VIEW", "TEMPORARY"):
            raise SourceError("it is a view")
        return [_slot_of(column) for column in table.columns or ()]

    def new_slot(self, name: str, type_: ValueType, is_key: bool) -> Slot:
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

    def write_query(self, workplace: Workplace, query: str, types: Sequence[ValueType], load: Load) -> int | None:
        """Gives the number of rows; or None if a column must be converted, which is only done here."""
        natives = ["BIGINT" if each is Plain.TIME else _named_type(each) for each in types]
        present = [position for position, each in enumerate(types) if each is not Plain.NULL]
        if any(natives[each] is None or kind_of(types[each]) != load.slots[each].kind for each in present):
            return None
        frame = workplace.numbered(query, dict(enumerate(types)))
        named = frame.select(f.lit(1), *(f.col(f"c{i}").cast(natives[i]).alias(f"c{i}") for i in present))
        target = _Target(workplace.session, load)
        return target.write(target.fitted(named, present))


class _Target:
    def __init__(self, session: Session, load: Load) -> None:
        self._session = session
        self._load = load
        self._path = load.path if load.exists else path_of(".".join(load.path))
        self._name = quoted(*self._path)
        columns = ", ".join(f"CAST(NULL AS {slot.native}) AS {quoted(slot.name)}" for slot in load.slots)
        table = session.frame(f"SELECT * FROM {self._name}" if load.exists else f"SELECT {columns}")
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
        rows = session.checkpoint(rows)
        count: int = session.call(rows.count)
        self._check_keys(rows)
        named = rows.toDF(*(slot.name for slot in load.slots))
        if not load.exists:
            session.commit(lambda: named.write.saveAsTable(self._name, mode="error"))
        elif load.mode is Mode.APPEND:
            session.call(lambda: named.createOrReplaceTempView("relix_written"))
            session.commit(lambda: self._insert("INTO", "relix_written", named.columns))
        else:
            self._replace(named if load.mode is Mode.REPLACE else self._merged(rows))
        return count

    def _check_keys(self, rows: DataFrame) -> None:
        keys = [f.col(f"c{position}") for position in self._load.keys]
        if not keys:
            return
        wrong = (f.col("count") > 1) | ~reduce(and_, (key.isNotNull() for key in keys))
        for *values, _ in self._session.call(rows.groupBy(*keys).count().where(wrong).limit(1).collect):
            names = [self._load.slots[position].name for position in self._load.keys]
            if None in values:
                raise SourceError(f"the key '{names[values.index(None)]}' is NULL in a row, and so matches none")
            raise SourceError(f"two rows have the same key ({', '.join(names)})")

    def _merged(self, new: DataFrame) -> DataFrame:
        """All the rows that the table is to have. Spark's own tables cannot be updated in place."""
        fields, given = self._schema.fields, {slot.name: f"c{i}" for i, slot in enumerate(self._load.slots)}
        own = {field.name: f"o{position}" for position, field in enumerate(fields)}
        old = self._session.spark.table(self._name).toDF(*own.values()).withColumn("is_old", f.lit(True))
        keys = [self._load.slots[position].name for position in self._load.keys]
        same = reduce(and_, (f.col(own[key]) == f.col(given[key]) for key in keys))
        both, columns = old.join(new.withColumn("is_new", f.lit(True)), same, "full"), []
        for field in fields:
            kept = f.col(own[field.name])
            if field.name in given:
                value = f.when(f.col("is_new"), f.col(given[field.name])).otherwise(kept)
            else:
                value = f.when(f.col("is_old"), kept).otherwise(f.expr(field.metadata.get("CURRENT_DEFAULT", "NULL")))
            columns.append(value.cast(field.dataType).alias(field.name))
        return both.select(*columns)

    def _replace(self, rows: DataFrame) -> None:
        """Spark may empty the table before it fills it, so the rows are first made safe in a table beside it."""
        session, copy = self._session, quoted(*self._path[:-1], f"relix_new_{uuid.uuid4().hex[:12]}")
        session.call(lambda: rows.write.saveAsTable(copy, mode="error"))

        def overwrite() -> None:
            self._insert("OVERWRITE", copy, rows.columns)
            session.spark.sql(f"DROP TABLE {copy}")

        try:
            session.commit(overwrite)
        except SourceError as error:
            raise SourceError(f"{error}; the table may have lost its rows, and the new ones are in {copy}") from error

    def _insert(self, how: str, source: str, names: Sequence[str]) -> None:
        self._session.spark.sql(f"INSERT {how} {self._name} ({', '.join(map(quoted, names))}) SELECT * FROM {source}")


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
