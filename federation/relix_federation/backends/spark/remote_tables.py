"""Remote temporary tables of one run. They are views in the run's own Spark session, and end with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql.connect import functions
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from relix_dialects.spark.casts_and_constants import type_name
from relix_dialects.types import Plain, ValueType
from relix_federation.backends.spark.session import Session
from relix_federation.backends.spark.to_arrow import to_spark_table
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.connector import Batches

# The types of a query's results, by the number in the name that each is given: c0, c1, …
Results = Mapping[int, ValueType]

# A table that is appended to is copied into one checkpoint when it has this many.
_MAX_PARTS = 16
# Of so many checkpoints, each made from the one before, the last is measured.
_MAX_AGE = 6


class RemoteTables:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._parts: dict[str, list[DataFrame]] = {}
        self._ages: dict[str, int] = {}

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        return self.session.open_query(native, types)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.session.call(self.session.frame(query).collect)]

    def name(self, name: str, query: str, types: Sequence[ValueType]) -> None:
        """Creates a temporary view of a query, without computing it."""
        self.session.call(lambda: self._cast_columns(query, dict(enumerate(types))).createOrReplaceTempView(name))

    def checkpoint(self, name: str, query: str, results: Results) -> int:
        """Materializes the rows and counts them. Their lineage would otherwise grow with each round."""
        session = self.session
        rows = session.checkpoint(self._cast_columns(query, results), eager=False)
        count = int(session.call(rows.count))
        age = 1 + max((age for each, age in self._ages.items() if f"`{each}`" in query), default=0)
        if age == _MAX_AGE:
            rows, age = self._checkpoint_with_size(rows), 0
        self._ages[name] = age
        session.call(partial(self._register, name, [rows]))
        return count

    def _checkpoint_with_size(self, rows: DataFrame) -> DataFrame:
        """A checkpoint inherits the estimate of its size, which each join multiplies, until Spark does nothing else.

        One that is made from the cache has the true size.
        """
        self.session.call(lambda: rows.persist().count())
        try:
            return self.session.checkpoint(rows)
        finally:
            self.session.commit(rows.unpersist)

    def numbered(self, query: str, results: Results) -> DataFrame:
        """A column that is always NULL is tested, since it may raise an error that leaving it out would lose."""
        frame = self.session.frame(query).toDF(*(f"c{each}" for each in results or [0]))
        nulls = [functions.col(f"c{each}").isNull() for each, type_ in results.items() if type_ is Plain.NULL]
        return frame.where(functions.forall(functions.array(*nulls), lambda each: each)) if nulls else frame

    def _cast_columns(self, query: str, results: Results) -> DataFrame:
        """A column that is always NULL is left out, so a constant may have to stand in."""
        frame = self.numbered(query, results)
        typed = {f"c{each}": type_name(type_) for each, type_ in results.items() if type_ is not Plain.NULL}
        columns = [functions.col(name).cast(type_).alias(name) for name, type_ in typed.items()]
        return frame.select(*columns or [functions.lit(True).alias("present")])

    def append(self, name: str, more: str) -> None:
        """Appends the table `more` to the table `name`, whose types must hold its values."""
        parts, (added,) = self._parts[name], self._parts[more]
        fields, given = self.session.call(lambda: (parts[0].schema.fields, added.columns))
        columns = ((functions.col(f.name) if f.name in given else functions.lit(None)).cast(f.dataType) for f in fields)
        parts = [*parts, added.select(*columns)]
        if len(parts) == _MAX_PARTS:
            parts = [self.session.checkpoint(union_all(parts).hint("rebalance"))]
        self.session.call(partial(self._register, name, parts))

    def send(self, name: str, batches: Iterable[pa.RecordBatch], results: Results) -> None:
        """Uploads batches as a table. Their columns have the layout of the wire types."""
        schema = pa.schema([(f"c{each}", to_arrow_type(type_)) for each, type_ in results.items()])
        parts: list[DataFrame] = []
        for batch in batches:
            columns = [each.view(type_) for each, type_ in zip(batch.columns, schema.types, strict=True)]
            parts.append(self.upload_batch(pa.record_batch(columns, schema=schema), is_first=not parts))
        parts = parts or [self.upload_batch(pa.RecordBatch.from_pylist([], schema), is_first=True)]
        self.session.call(partial(self._register, name, parts))

    def upload_batch(self, batch: pa.RecordBatch, is_first: bool) -> DataFrame:
        """The first batch is part of each query that reads it, so Spark knows a small table's size.

        The others wait in the cluster, and so take no memory here.
        """
        rows = to_spark_table(batch)
        frame = self.session.call(partial(self.session.spark.createDataFrame, rows, from_arrow_schema(rows.schema)))
        return frame if is_first else self.session.checkpoint(frame)

    def _register(self, name: str, parts: list[DataFrame]) -> None:
        union_all(parts).createOrReplaceTempView(name)
        self._parts[name] = parts

    def drop(self, name: str) -> None:
        """Drops a table's checkpoints. The client reports to Spark each one that it releases."""
        self.session.call(lambda: self._parts[name].clear())


def union_all(parts: Sequence[DataFrame]) -> DataFrame:
    """Unions the parts in pairs, since a plan's depth is limited."""
    while len(parts) > 1:
        parts = [a.union(b) for a, b in zip(parts[::2], parts[1::2], strict=False)] + [parts[-1]] * (len(parts) % 2)
    return parts[0]
