"""Delta tables, which deltalake writes for us to read, and reads after we wrote."""

import json
import struct
import sys
import traceback
import uuid
import zlib
from datetime import UTC, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import relix
from relix import col
from tests.support.lakes import DAYS, SALES, bag, pruning, put, tree
from tests.support.servers.s3 import SECRET_KEY

MOMENT = datetime(2024, 1, 2, 3, 4, 5, 6, UTC)
TYPES = pa.table(
    {
        "small": pa.array([1, None], pa.int16()),
        "Money Due": pa.array([Decimal("1.50"), None], pa.decimal128(30, 2)),
        "single": pa.array([6.1, None], pa.float32()),
        "at": pa.array([MOMENT, None], pa.timestamp("us", "UTC")),
        "local": pa.array([MOMENT, None], pa.timestamp("us")),
        "day": [DAYS[0], None],
        "flag": [True, None],
        "text": ["a b/%é'", None],
        "bytes": [b"\0", None],
        "nested": [{"tags": ["x", None]}, None],
    }
)

IN_UTC = TYPES.set_column(4, "local", TYPES["at"])


def rows_of(path, **options):
    table = DeltaTable(path, **options)
    return pa.table(table.scan()).cast(pa.schema(table.schema().to_arrow()))


def commit(path, *actions):
    number = DeltaTable(path).version() + 1
    (path / f"_delta_log/{number:020}.json").write_text("\n".join(map(json.dumps, actions)))


def protocol(*features):
    listed = {"readerFeatures": features, "writerFeatures": features}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **listed}}


def test_versions_deletes_and_added_columns(db, tmp_path):
    write_deltalake(path := tmp_path / "t", SALES, partition_by=["day"])
    latest = db.read_delta("t")
    DeltaTable(path).delete("id % 3 = 0")
    DeltaTable(path).create_checkpoint()
    assert (latest.count(), bag(latest)) == (8, bag(rows_of(path)))
    write_deltalake(path, SALES.append_column("note", pa.array(["n"] * 12)), mode="append", schema_mode="merge")
    assert bag(db.relation("t")) == bag(rows_of(path))
    assert bag(db.read_delta("t", 0, name="First")) == bag(SALES)
    assert 'source First from delta("t") { version: 0 };' in db.definitions()
    with pytest.raises(relix.AnalysisError, match="has no version 9; its latest is 2"):
        db.read_delta("t", version=9)
    with pytest.raises(relix.AnalysisError, match=r"Delta table at .*t also have its deleted rows"):
        db.read_parquet("t")
    DeltaTable(path).delete()
    assert db.relation("t").to_list() == []


@pytest.mark.parametrize("mapping", ["none", "name"])
@pytest.mark.parametrize("keys", [None, ["small", "Money Due", "at", "local", "day", "flag", "text"], ["single"]])
def test_types_and_partitions(db, tmp_path, keys, mapping):
    configuration = {"delta.columnMapping.mode": mapping} if mapping != "none" else None
    write_deltalake(tmp_path / "t é", TYPES, partition_by=keys, configuration=configuration)
    read = db.read_delta("t é")
    assert read.sort("small").to_arrow().equals(IN_UTC)
    assert read.select(col("text") == "a b/%é'").select(col("at") == MOMENT).count() == 1


def test_partitions_are_pruned(db, tmp_path):
    write_deltalake(tmp_path / "t", SALES, partition_by=["day", "region"])
    read = db.read_delta("t", filename="file")
    (kept,) = tmp_path.glob("t/day=2024-01-02/region=west/*")
    for file in set(tmp_path.glob("t/day*/*/*")) - {kept}:
        file.unlink()
    query = read.select('region = "west"').join(db.table("Days", [{"day": DAYS[1]}])).project("id", "file").sort("id")
    assert pruning(query) == ([(5, str(kept)), (7, str(kept))], ["reads 1 of 6 files, in 1 of 6 partitions"])


def test_rows_that_a_deletion_vector_names_stay_deleted(db, tmp_path):
    path = tmp_path / "t"
    write_deltalake(path, SALES, partition_by=["day"], configuration={"delta.enableDeletionVectors": "true"})
    actions = map(json.loads, (path / f"_delta_log/{0:020}.json").read_text().splitlines())
    add = next(each["add"] for each in actions if "2024-01-02" in each.get("add", {}).get("path", ""))
    # The protocol's magic number, and a 64-bit roaring bitmap of the rows 1 and 2.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 2)
    (file := path / "vector.bin").write_bytes(
        b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    vector = {
        "storageType": "p",
        "pathOrInlineDv": file.as_uri(),
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": 2,
    }
    commit(path, {"remove": {"path": add["path"], "dataChange": True}}, {"add": {**add, "deletionVector": vector}})
    read = db.read_delta("t")
    assert bag(read) == bag(SALES.take([0, 1, 2, 3, 4, 7, 8, 9, 10, 11]))
    assert (read.count(), read.select("Day(day) = 9").count()) == (10, 0)
    assert pruning(read.select("Day(day) = 2").project("id")) == (
        [(4,), (7,)],
        ["reads 1 of 3 files, in 1 of 3 partitions"],
    )


def test_a_feature_that_the_library_lacks_is_refused(db, tmp_path):
    write_deltalake(tmp_path / "t", SALES)
    commit(tmp_path / "t", protocol("fromTheFuture"))
    for attempt in (lambda: db.read_delta("t").to_list(), lambda: db.table("S", SALES).write_delta("t", "append")):
        with pytest.raises(relix.RelixError, match="fromTheFuture"):
            attempt()


def test_no_table_and_no_library(db, tmp_path, monkeypatch):
    with pytest.raises(relix.AnalysisError, match="there is no Delta table at"):
        db.read_delta("t")
    assert not (tmp_path / "t").exists()
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(relix.AnalysisError, match=r"pip install 'relix-sql\[lake\]'"):
        db.read_delta("t")


def test_the_modes_of_a_write(db, tmp_path):
    sales, path = db.table("Sales", SALES), tmp_path / "t"
    assert sales.select("id < 4").write_delta("t", partition_by="day") == 4
    sales.select("id = 4").project("day", "id → ID").write_delta("t", "append")
    sales.select("id ∈ {3, 5}").project("id", "day", "-1 → amount").write_delta("t", "upsert", keys="id")
    found = rows_of(path).sort_by("id")
    assert found["amount"].to_pylist() == [0, 10, 20, -1, None, -1]
    assert found["region"].to_pylist() == ["east", "west", "east", "west", None, None]
    assert db.read_delta("t").select("id = 1").write_delta("t", "replace") == 1
    assert bag(rows_of(path)) == bag(SALES.slice(1, 1))
    assert sales.select("id < 0").write_delta("t", "replace") == len(rows_of(path)) == 0
    assert (DeltaTable(path).version(), DeltaTable(path).metadata().partition_columns) == (4, ["day"])


@pytest.mark.parametrize("keys", [None, ["small", "Money Due", "at", "day", "flag", "text"]])
def test_written_types(db, tmp_path, keys):
    table = db.table("T", TYPES)
    table.write_delta("t", partition_by=keys)
    table.select("flag = true").write_delta("t", "upsert", keys=["Money Due", "text"])
    assert rows_of(tmp_path / "t").cast(IN_UTC.schema).sort_by("small").equals(IN_UTC)
    others = pa.table({"byte": pa.array([255], pa.uint8()), "id": pa.array([uuid.UUID(int=1).bytes], pa.uuid())})
    db.table("U", others).write_delta("u")
    assert rows_of(tmp_path / "u").to_pylist() == [{"byte": 255, "id": str(uuid.UUID(int=1))}]


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({"small": [1]}, {"mode": "create"}, "the table exists"),
        ({"other": [1]}, {}, "has no column 'other'"),
        ({"small": [2**15]}, {}, "'small' holds a value that the table's int16 would round or cut"),
        ({"small": [Decimal("1.5")]}, {}, "would round or cut"),
        ({"Money Due": [0.125]}, {}, "would round or cut"),
        ({"single": [2**24 + 1]}, {}, "would round or cut"),
        ({"single": [0.123456789]}, {}, "would round or cut"),
        ({"at": pa.array([1], pa.timestamp("ns", "UTC"))}, {}, "would round or cut"),
        ({"small": ["1"]}, {}, "'small' holds string, but the table has int16"),
        ({"nested": [{"more": 1}]}, {}, "has no field 'more'"),
        ({"text": [""]}, {}, "the empty string, which a partition would make NULL"),
        ({"small": [1, 1]}, {"mode": "upsert", "keys": "small"}, "the key small = 1 is repeated"),
        ({"small": [1, None]}, {"mode": "upsert", "keys": "small"}, "a key cannot be NULL"),
        ({"small": [1]}, {"mode": "upsert"}, "an upsert needs keys"),
        ({"small": [1]}, {"partition_by": "small"}, "the table is partitioned by text"),
    ],
)
def test_a_refused_write_changes_nothing(db, tmp_path, columns, arguments, message):
    write_deltalake(tmp_path / "t", TYPES, partition_by=["text"])
    before = tree(tmp_path)
    with pytest.raises(relix.RelixError, match=message):
        db.table("New", pa.table(columns)).write_delta("t", **{"mode": "append", **arguments})
    assert tree(tmp_path) == before


def test_a_table_is_not_made_of_what_it_cannot_hold_or_over_other_files(db, tmp_path):
    with pytest.raises(relix.QueryExecutionError, match="Delta has no type for the column 't'"):
        db.table("T", [{"t": time(1)}]).write_delta("t")
    with pytest.raises(relix.QueryExecutionError, match="'m', whose values differ in kind"):
        db.table("M", [{"m": 1}, {"m": "x"}]).write_delta("t")
    put(tmp_path / "plain/p.parquet", n=[1])
    with pytest.raises(relix.QueryExecutionError, match="is no Delta table"):
        db.table("S", SALES).write_delta("plain")


def test_the_tables_own_constraints_hold(db, tmp_path):
    write_deltalake(tmp_path / "t", SALES)
    DeltaTable(tmp_path / "t").alter.add_constraint({"positive": "amount >= 0"})
    with pytest.raises(relix.QueryExecutionError, match="cannot write t"):
        db.table("S", SALES).with_columns(amount="amount - 1").write_delta("t", "replace")
    assert bag(rows_of(tmp_path / "t")) == bag(SALES)


def test_in_an_object_store(db, s3, bucket):
    url, sales = f"s3://{bucket}/a b/t", db.table("Sales", SALES)
    sales.select("id < 9").write_delta(url, partition_by="day", storage_options=s3.options)
    sales.write_delta(url, "upsert", keys="id")
    assert bag(rows_of(url, storage_options={"allow_http": "true"})) == bag(SALES)
    read = db.read_delta(url)
    assert bag(read) == bag(SALES)
    s3.requests.clear()
    assert read.select("Day(day) = 1").aggregate([], ["SUM(id)"]).scalar() == 6
    assert {"2024-01-01" in each.line for each in s3.requests if "/day=" in each.line} == {True}
    with s3.fault("_delta_log", status=403), pytest.raises(relix.QueryExecutionError, match="cannot be read") as raised:
        read.to_list()
    assert SECRET_KEY not in "".join(traceback.format_exception(raised.value))
    with s3.fault("PUT .*_delta_log", status=403), pytest.raises(relix.QueryExecutionError, match="cannot write"):
        sales.limit(1).write_delta(url, "replace")
    assert bag(read) == bag(SALES)


@pytest.mark.parametrize("is_remote", [False, True])
def test_no_part_of_a_table_passes_for_plain_files(db, request, is_remote):
    root = f"s3://{request.getfixturevalue('bucket')}/lake" if is_remote else "lake"
    sales = db.table("Sales", SALES)
    sales.write_delta(f"{root}/t", partition_by="region")
    for path in ("", "/t/region=east", "/t/*/*.parquet", "/*/*/*.parquet", "/t/region=east/*"):
        with pytest.raises(relix.RelixError, match=r"Delta table at .*lake/t also have its deleted rows"):
            db.read_parquet(root + path)
    with pytest.raises(relix.QueryExecutionError, match=r"it lies in the Delta table at .*lake/t,"):
        sales.drop("region").write_parquet(f"{root}/t/region=east/")
    assert bag(db.read_delta(f"{root}/t")) == bag(SALES)
    sales.write_parquet(f"{root}/plain", partition_by="region")
    assert db.read_parquet(f"{root}/plain/region=east").count() == db.read_parquet(f"{root}/p*/*=w*").count() == 6


def test_a_path_that_the_library_would_misread_is_refused_before_the_commit(db, tmp_path):
    with pytest.raises(relix.QueryExecutionError, match="cannot use a path with '%20'"):
        db.table("Sales", SALES).write_delta("a%20b")
    assert not (tmp_path / "a%20b").exists()
