"""`write_parquet` of a query that runs wholly on Spark."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from relix.execution.output import arrow_type
from relix.execution.sinks import SparkQuery
from relix.lowering.representation import contains
from relix_dialects.types import Forest, MapOf, Mixed, Plain, is_final
from relix_federation.core.errors import SourceError
from relix_federation.files.paths import URL

# Spark would write these in other types than `to_arrow` has.
_WRITTEN_HERE = (Plain.NULL, Plain.TIME, Plain.DURATION, Mixed, MapOf, Forest)


class ParquetSink:
    """A `Sink` that has Spark write the Parquet files, if it can. Otherwise they are written from here."""

    def __init__(self, base_dir: Path, path: str) -> None:
        self._base_dir = base_dir
        self._path = path

    def __call__(self, query: SparkQuery | None) -> int | None:
        url = URL.match(self._path)
        if query and all(is_final(t) and not any(contains(t, each) for each in _WRITTEN_HERE) for t in query.types):
            from relix_federation.backends.spark.files import Files
            from relix_federation.backends.spark.parquet_writer import write_parquet

            schema = pa.schema(list(zip(query.heading.names, map(arrow_type, query.types), strict=True)))
            try:
                return write_parquet(
                    query.remote_tables.session, query.native, schema, Files(self._base_dir, self._path)
                )
            except SourceError as error:
                # A URL may hold a password.
                error.args = (f"cannot write {f'to {url[0]}/…' if url else self._path}: {error}",)
                raise
        return None
