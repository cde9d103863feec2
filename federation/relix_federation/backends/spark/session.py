"""One Spark session: its settings, its queries, and their cancellation."""

from __future__ import annotations

import atexit
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar, cast

import grpc
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import SQL
from pyspark.sql.connect.proto import ConfigRequest, KeyValue
from pyspark.sql.connect.session import SparkSession

from relix_dialects.spark.dialect import SETTINGS
from relix_dialects.types import ValueType
from relix_federation.backends.spark.errors import translate_error
from relix_federation.backends.spark.to_arrow import to_wire_batch
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import (
    NEVER,
    current_stop,
    on_stop,
    run_detached,
    start_background,
    wait_for,
)

T = TypeVar("T")

_SETTINGS = {
    **SETTINGS,
    # Otherwise rows would go missing in silence.
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.sources.partitionOverwriteMode": "static",
    # Under version 2 a task's files are visible at once, and stay if its job fails.
    "mapreduce.fileoutputcommitter.algorithm.version": "1",
    "spark.sql.storeAssignmentPolicy": "ANSI",
    "spark.sql.caseSensitive": "false",
    "spark.sql.scripting.enabled": "true",
    "spark.sql.runSQLOnFiles": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
# The client's own number would wait ten minutes for a cluster that is not there.
_RETRIES = 3

# The client prints each failed query with its SQL. We report our own, which are those that run under a stop.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    PySparkLogger.getLogger(_name).addFilter(lambda record: current_stop() is NEVER)


class _FewRetries(DefaultPolicy):  # type: ignore[misc]
    """A short retry policy. The last failure counts as not retryable, since the client warns when retries run out."""

    def to_state(self) -> Any:
        state = super().to_state()
        state.can_retry = lambda error: state._attempt < _RETRIES and self.can_retry(error)
        return state


class Session:
    """A session whose methods raise only SourceError, or the reason why the work was stopped."""

    def __init__(self, target: str | SparkSession, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._has_checkpoints = False
        origin = _connect(target) if isinstance(target, str) else target
        self._address = origin.client.host
        # A URL may name a session, which is then as much the caller's as one that is handed over.
        is_ours = isinstance(target, str) and ";session_id=" not in target
        if origin.is_stopped:
            raise SourceError("the SparkSession has been stopped")
        with self._translate_errors():
            self.spark = origin if is_ours else _clone(origin)
        self.spark.client.set_retry_policies([_FewRetries()])
        atexit.unregister(self.spark.client._on_exit)  # that would keep every client until the program ends
        try:
            with self._translate_errors():
                pairs = [KeyValue(key=key, value=value) for key, value in _SETTINGS.items()]
                self.spark.client.config(ConfigRequest.Operation(set=ConfigRequest.Set(pairs=pairs)))
        except BaseException:
            self.spark.client.close()
            raise

    def frame(self, query: str) -> DataFrame:
        """Unlike `spark.sql`, this does not have the query analysed once more, ahead of its use."""
        return cast(DataFrame, DataFrame(SQL(query), self.spark))

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        schema, client = to_arrow_schema(types), self.spark.client
        with self._interruptible():
            found: Any = client.to_table_as_iterator(SQL(native).to_proto(client), {})
            with closing(found):
                for table in found:
                    for batch in table.to_batches() if isinstance(table, pa.Table) else ():
                        yield to_wire_batch(batch, schema)

    def call(self, work: Callable[[], T]) -> T:
        """Does something with `spark`. A stop interrupts its jobs, and does not wait for a cluster that is silent."""

        def run() -> T:
            with self._interruptible():
                return work()

        return run_detached(run)

    def checkpoint(self, frame: DataFrame, eager: bool = True) -> DataFrame:
        """Keeps the rows on the executors, cut off from their lineage."""

        def create() -> DataFrame:
            if not self._has_checkpoints:
                # What Spark infers of a checkpoint's columns, it would also apply to the table that they came from.
                self.spark.conf.set("spark.sql.constraintPropagation.enabled", "false")
                self._has_checkpoints = True
            # The client takes a checkpoint to be the active session's. This thread ends with the work.
            SparkSession._active_session.session = self.spark
            return cast(DataFrame, frame.localCheckpoint(eager))

        return self.call(create)

    def commit(self, work: Callable[[], object]) -> None:
        """Does something that must not be left half done, so a stop waits for it."""
        self.spark.clearTags()
        with on_stop(lambda: None, writing=True), self._translate_errors():
            work()

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        tag = f"relix-{uuid.uuid4().hex}"
        self.spark.clearTags()
        self.spark.addTag(tag)
        with on_stop(lambda: self.spark.interruptTag(tag)), self._translate_errors():
            yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
            return
        except (PySparkException, grpc.RpcError) as error:
            found = translate_error(error, self._address, self._secrets)
        raise found

    def close(self) -> None:
        """Ends its jobs and drops its tables. `spark.stop` would also stop a server that the caller started."""

        def release() -> None:
            self.spark.client.set_retry_policies([])
            futures.wait(self.spark.client._release_futures, timeout=1)  # or the server logs each as an error
            with suppress(PySparkException, ValueError), closing(self.spark.client):
                self.spark.client.release_session()

        wait_for(start_background("relix-release", release))


def _clone(origin: SparkSession) -> SparkSession:
    origin.conf.get("spark.sql.ansi.enabled")  # the server only has a session once that has asked for something
    return origin.cloneSession()


def _connect(url: str) -> SparkSession:
    with suppress(PySparkException, ValueError):
        spark = SparkSession(DefaultChannelBuilder(url))
        spark.client.set_retry_policies([_FewRetries()])
        return spark
    raise SourceError("the URL must be like sc://host:15002 or sc://host:15002/;token=…;use_ssl=true")
