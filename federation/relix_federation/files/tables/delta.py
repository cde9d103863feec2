"""Delta tables. deltalake reads the log. It reads the rows too where the files alone do not give them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from sqlglot import exp

from relix_dialects.portable import identifier
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource, Workspace
from relix_federation.files.parquet.source import ParquetSource
from relix_federation.files.source_files import DataFile, SourceFiles
from relix_federation.files.stores.locations import Location, Remote, is_store_url
from relix_federation.files.tables.table_dataset import (
    Snapshot,
    TableDataset,
    call_library,
    can_prune_by,
    partition_text,
    require_library,
    spool,
)

# The reader features that leave a file's rows as they are, or whose use shows in the log.
_PLAIN_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
_MOST_PARTITIONS_NAMED = 500
_OPTION_NAMES = {
    "s3": {
        "access_key": "aws_access_key_id",
        "secret_key": "aws_secret_access_key",
        "session_token": "aws_session_token",
        "role_arn": "aws_iam_role_arn",
        "anonymous": "aws_skip_signature",
        "force_virtual_addressing": "aws_virtual_hosted_style_request",
    },
    "gs": {"anonymous": "google_skip_signature"},
    "az": {
        name: f"azure_storage_{name}"
        for name in ("account_name", "account_key", "sas_token", "tenant_id", "client_id", "client_secret")
    },
}


@dataclass(frozen=True, eq=False, kw_only=True)
class _DeltaSnapshot(Snapshot):
    is_plain: bool  # whether its rows are those of its Parquet files, with the partitions' values


def library_arguments(location: Location) -> tuple[str, dict[str, str] | None]:
    """A table's URI and storage options, as deltalake takes them."""
    # The library decodes a path once too often when it reads, so it would commit a write and then report a failure.
    if escape := re.search("%[0-9A-Fa-f]{2}", str(location if isinstance(location, Remote) else location.absolute())):
        raise SourceError(f"deltalake cannot use a path with '{escape[0]}' in it, as {location} has; rename the folder")
    if not isinstance(location, Remote):
        return location.absolute().as_uri(), None
    options = location.store.options
    names = _OPTION_NAMES[options.kind]
    given = {names[name]: value for name, value in options.entries if name in names}
    given |= {"max_retries": "3", "connect_timeout": f"{options.seconds('connect_timeout', 10)}s"}
    if options.get("request_timeout"):
        given["timeout"] = f"{options.seconds('request_timeout', 0)}s"
    if options.kind == "s3":
        given["aws_region"] = str(location.store.region)
    if endpoint := options.endpoint:
        given["aws_endpoint_url" if options.kind == "s3" else "google_base_url"] = endpoint
        given["allow_http"] = str(endpoint.startswith("http://")).lower()
    return re.sub("^gcs:", "gs:", str(location)), given


def load_table(location: Location, version: int | None = None) -> Any:
    """The DeltaTable, or None if there is none."""
    deltalake = require_library("deltalake", "a Delta table")
    if isinstance(location, Path) and not (location / "_delta_log").is_dir():
        return None
    uri, options = library_arguments(location)
    try:
        return deltalake.DeltaTable(uri, version=version, storage_options=options)
    except deltalake.exceptions.TableNotFoundError:
        return None


class DeltaDataset(TableDataset):
    def _list(self) -> Snapshot:
        return call_library(self._declaration.location, self._read_log)

    def _load(self) -> Any:
        location, version = self._declaration.location, self._declaration.options.get("version")
        assert isinstance(version, int | None)
        try:
            table = load_table(location, version)
        except Exception:
            if version is None or not (latest := load_table(location)) or version <= latest.version():
                raise
            raise SourceError(f"{location} has no version {version}; its latest is {latest.version()}") from None
        if table is None:
            raise SourceError(f"there is no Delta table at {location}: it has no _delta_log with a commit")
        return table

    def _read_log(self) -> Snapshot:
        table = self._load()
        schema, metadata = pa.schema(table.schema().to_arrow()), table.metadata()
        actions = pa.table(table.get_add_actions()).sort_by([("modification_time", "ascending"), ("path", "ascending")])

        def listed(name: str) -> list[Any]:
            return actions[name].to_pylist() if name in actions.column_names else [None] * len(actions)

        # The library does not give the partitions of a table whose columns are mapped.
        is_mapped = metadata.configuration.get("delta.columnMapping.mode", "none") != "none"
        prunable = [n for n in metadata.partition_columns if can_prune_by(schema.field(n).type) and not is_mapped]
        paths, counts, deleted = listed("path"), listed("num_records"), listed("deletion_vector")
        for path in filter(is_store_url, paths):
            self._declaration.locate(path)  # which refuses it if remote files are turned off
        files = [
            self._describe_file(unquote(path), {name.lower(): partition_text(values[name]) for name in prunable})
            for path, values in zip(paths, listed("partition"), strict=True)
        ]
        is_plain = (
            not is_mapped
            and not any(deleted)
            and prunable == metadata.partition_columns
            and _PLAIN_FEATURES.issuperset(table.protocol().reader_features or ())
            and not any(re.match(r"/|\w+:/", path) for path in paths)
        )
        rows = None if None in counts else sum(counts) - sum(each["cardinality"] for each in deleted if each)
        columns = {name.lower(): name for name in prunable}
        return _DeltaSnapshot(files, columns, table=table, schema=schema, rows=rows, is_plain=is_plain)

    def _describe_file(self, path: str, partition: Mapping[str, str | None]) -> DataFile:
        name = str(self._declaration.location / path)
        return DataFile(name, None, False, partition, None if self._store else name)

    @property
    def _adds_partitions(self) -> bool:
        assert isinstance(self.listing, _DeltaSnapshot)
        return self.listing.is_plain

    def _open_reader(self, workspace: Workspace, files: SourceFiles, columns: Declared | None) -> FileSource:
        names = self._stored_names(columns)
        if self._adds_partitions:
            return ParquetSource(files, None, self._store)
        if files.numbered:
            raise SourceError(
                f"{self._shown} has deletion vectors, mapped columns or the like, and deltalake does not tell "
                "which file such a row is from; leave out filename"
            )
        predicate = self._partition_predicate(files.files) if files.pruned else None

        def scan(file: Path) -> DataFile:
            stream = self._snapshot.table.scan(columns=names, predicate=predicate)
            return spool(file, self._projected_schema(names), pa.RecordBatchReader.from_stream(stream), self._shown)

        read = partial(call_library, self._declaration.location, partial(scan, workspace.scratch_file()))
        spooled = workspace.once((self.listing, *names, predicate), read)
        return ParquetSource(replace(files, files=[spooled], pruned=()), None)

    def _partition_predicate(self, files: Sequence[DataFile]) -> str | None:
        """The library's SQL for the rows of these files' partitions."""
        partitions = list(dict.fromkeys(tuple(each.partition.items()) for each in files))
        if not files or len(partitions) > _MOST_PARTITIONS_NAMED or not partitions[0]:
            return None if files else "FALSE"

        def equals(key: str, text: str | None) -> exp.Expression:
            column = exp.Column(this=identifier(self.listing.partition_columns[key]))
            return column.is_(exp.Null()) if text is None else column.eq(exp.Literal.string(text))

        return exp.or_(*(exp.and_(*(equals(*pair) for pair in each)) for each in partitions)).sql(identify=True)
