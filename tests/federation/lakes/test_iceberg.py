"""Iceberg tables, which pyiceberg writes."""

import shutil
import uuid
from datetime import UTC, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType

import relix
from relix import col
from tests.support.lakes import DAYS, SALES, bag, pruning
from tests.support.servers.s3 import ACCESS_KEY, REGION, SECRET_KEY


@pytest.fixture
def create(tmp_path):
    catalogs = []

    def create_table(rows, partition_by=(), warehouse=None, **properties):
        uri = f"sqlite:///{tmp_path}/catalog.db"
        catalogs.append(
            catalog := SqlCatalog("test", uri=uri, warehouse=warehouse or f"file://{tmp_path}", **properties)
        )
        catalog.create_namespace("shop")
        table = catalog.create_table("shop.sales", rows.schema)
        with table.update_spec() as spec:
            for name in partition_by:
                spec.add_identity(name)
        if partition_by:
            # Writing partitions needs a library of its own, and adding their files does not.
            for number, key in enumerate(rows.group_by(partition_by, use_threads=False).aggregate([]).to_pylist()):
                part = pa.Table.from_pylist([r for r in rows.to_pylist() if key.items() <= r.items()], rows.schema)
                pq.write_table(part, file := tmp_path / f"{number}.parquet")
                table.add_files([f"file://{file}"])
        else:
            table.append(rows)
        return table

    yield create_table
    for each in catalogs:
        each.close()


def test_a_table_by_its_folder_its_metadata_or_its_object(db, create):
    table = create(SALES)
    first, by_folder = table.current_snapshot().snapshot_id, db.read_iceberg("shop/sales", name="Folder")
    table.delete("id < 5")
    expected = bag(SALES.slice(5))
    assert bag(by_folder) == bag(db.read_iceberg(table)) == bag(db.read_iceberg(table.metadata_location)) == expected
    assert db.relation("sales").count() == 7
    db.define(f'source Old from iceberg("shop/sales") {{ snapshot: {first} }};')
    assert bag(db.relation("Old")) == bag(SALES) and f"{{ snapshot: {first} }}" in db.definitions()
    with pytest.raises(relix.AnalysisError, match="has no snapshot 1"):
        db.read_iceberg(table, snapshot=1)
    with pytest.raises(relix.AnalysisError, match="the files of the Iceberg table"):
        db.read_parquet("shop/sales")


def test_a_folder_whose_current_metadata_is_in_doubt(db, create, tmp_path):
    latest = create(SALES).metadata_location.removeprefix("file://")
    shutil.copy(latest, latest.replace(".metadata", "x.metadata"))
    with pytest.raises(relix.AnalysisError, match="has 2 files of version 1"):
        db.read_iceberg("shop/sales")
    (tmp_path / "shop/sales/metadata/version-hint.text").write_text("0\n")
    assert db.read_iceberg("shop/sales").count() == 0
    with pytest.raises(relix.AnalysisError, match="there is no Iceberg table at"):
        db.read_iceberg("shop")


def test_columns_go_by_their_ids(db, create):
    table = create(SALES.set_column(0, "id", SALES["id"].cast(pa.int32())))
    with table.update_schema() as change:
        change.rename_column("amount", "total").delete_column("region").update_column("id", LongType())
    with table.update_schema() as change:
        change.add_column("region", StringType())
    table.append(pa.table({"id": [2**40], "total": [1], "day": [DAYS[0]], "region": ["new"]}))
    read = db.read_iceberg(table)
    assert bag(read) == bag(table.scan().to_arrow())
    assert read.project("region").distinct().to_list() == [(None,), ("new",)]


def test_types(db, create):
    rows = pa.table(
        {
            "n": pa.array([1, None], pa.int32()),
            "money": pa.array([Decimal("1.50"), None], pa.decimal128(30, 2)),
            "single": pa.array([6.1, None], pa.float32()),
            "at": pa.array([datetime(2024, 1, 2, 3, 4, 5, 6, UTC), None], pa.timestamp("us", "UTC")),
            "clock": [time(1, 2), None],
            "id": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
            "bytes": [b"\0", None],
            "nested": [{"tags": ["x", None]}, None],
        }
    )
    assert (
        db.read_iceberg(create(rows))
        .to_arrow()
        .equals(rows.set_column(5, "id", pa.array([str(uuid.UUID(int=1)), None])))
    )


def test_files_are_pruned_by_partitions_keys_and_statistics(db, create, tmp_path):
    read = db.read_iceberg(create(SALES, ["day"]), filename="file")
    assert bag(read.drop("file")) == bag(SALES)
    for number in (0, 2):
        (tmp_path / f"{number}.parquet").unlink()
    days = db.table("Days", [{"day": DAYS[1]}])
    for query in (read.select("Day(day) = 2"), read.join(days), read.select("id > 3 ∧ 8 > id")):
        rows = [(n, f"file://{tmp_path}/1.parquet") for n in range(4, 8)]
        assert pruning(query.project("id", "file")) == (rows, ["reads 1 of 3 files, in 1 of 3 partitions"])
    assert read.select(col("day") == DAYS[1]).select("id > 6.5").project("id").to_list() == [(7,)]


def add_deletes(table, monkeypatch, file, content, rows, **more):
    """pyiceberg writes no delete files, so one goes through its append, into a manifest of deletes."""
    pq.write_table(rows, file)
    described = DataFile.from_args(
        content=content,
        file_path=str(file),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=file.stat().st_size,
        **more,
    )
    described.spec_id = 0
    monkeypatch.setattr(ManifestWriterV2, "content", lambda writer: ManifestContent.DELETES)
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(described)


def test_deleted_positions_stay_deleted(db, create, tmp_path, monkeypatch):
    table = create(SALES)
    (task,) = table.scan().plan_files()
    positions = pa.table({"file_path": [task.file.file_path] * 2, "pos": [0, 11]})
    add_deletes(table, monkeypatch, tmp_path / "d.parquet", DataFileContent.POSITION_DELETES, positions)
    read = db.read_iceberg(table)
    assert (bag(read), read.count()) == (bag(SALES.slice(1, 10)), 10)


def test_equality_deletes_are_refused(db, create, tmp_path, monkeypatch):
    table, rows = create(SALES), pa.table({"id": [1]})
    add_deletes(table, monkeypatch, tmp_path / "d.parquet", DataFileContent.EQUALITY_DELETES, rows, equality_ids=[1])
    with pytest.raises(relix.AnalysisError, match="equality deletes"):
        db.read_iceberg(table)


@pytest.mark.filterwarnings("ignore")
def test_in_an_object_store(db, create, s3, bucket, monkeypatch):
    keys = {"s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    table = create(SALES, warehouse=f"s3://{bucket}", **keys, **{"s3.endpoint": s3.endpoint, "s3.region": REGION})
    assert bag(db.read_iceberg(f"s3://{bucket}/shop/sales")) == bag(db.read_iceberg(table)) == bag(SALES)
    assert s3.endpoint in db.definitions() and SECRET_KEY not in db.definitions()
    with s3.fault(r"GET .*\.parquet", status=403), pytest.raises(relix.QueryExecutionError) as raised:
        db.relation("sales").to_list()
    assert "cannot be read" in str(raised.value) and SECRET_KEY not in str(raised.value)


def test_its_data_folder_does_not_pass_for_plain_files(db, create):
    with pytest.raises(relix.RelixError, match=r"the files of the Iceberg table at .* read it with read_iceberg"):
        db.read_parquet(f"{create(SALES).location()}/data")
