"""`write_parquet` of a folder."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import relix
from relix_federation.files.lake_writing import partitioning
from tests.support.lakes import DAYS, SALES, bag, put, tree


def read_with_pyarrow(folder, table, keys):
    hive = ds.partitioning(table.select(keys).schema, flavor="hive")
    return ds.dataset(folder, partitioning=hive).to_table()


@pytest.fixture
def sales(db):
    return db.table("Sales", SALES)


@pytest.mark.parametrize(
    "keys",
    [
        pa.array(["a b", "a/b", "..", "100%", "é=ü\n", "", None, "NULL", "[x]*", "__HIVE_DEFAULT_PARTITION__"]),
        pa.array(["1", "20"]),
        pa.array([-1, None, 7], pa.int16()),
        pa.array([Decimal("1.50"), Decimal("-0.01")], pa.decimal128(5, 2)),
        pa.array([True, False, None]),
        pa.array(DAYS),
        pa.array([datetime(2024, 1, 2, 3, 4, 10, micro, UTC) for micro in (0, 120)], pa.timestamp("us", "UTC")),
        pa.array([1, 10**18], pa.timestamp("ns", "UTC")),
        pa.array([None], pa.date32()),
    ],
    ids=lambda keys: str(keys.type),
)
def test_partition_columns_come_back_in_value_and_type(db, tmp_path, keys):
    table = pa.table({"n": range(len(keys)), "_k y": keys})
    assert db.table("T", table).write_parquet("deep/out", partition_by="_K Y") == len(keys)
    assert db.read_parquet("deep/out").sort("n").to_arrow().equals(table)


def test_other_tools_read_what_is_written(db, tmp_path):
    table = SALES.set_column(3, "region", pa.array(["a b/ü%", None, "NULL", ""] * 3))
    db.table("T", table).write_parquet("out", partition_by=["day", "region"])
    assert bag(read_with_pyarrow(tmp_path / "out", table, ["day", "region"])) == bag(table)
    with duckdb.connect() as plain:
        assert bag(plain.sql(f"FROM '{tmp_path}/out/**/*.parquet'").to_arrow_table()) == bag(table)


def test_the_three_modes(db, sales, tmp_path):
    def ids():
        return sorted(read_with_pyarrow(tmp_path / "out", SALES, ["day"])["id"].to_pylist())

    sales.select("id < 8").write_parquet("out", partition_by="day", mode="append")
    sales.select("id ∈ {0, 8}").write_parquet("out", partition_by="day", mode="append")
    assert ids() == [0, 0, 1, 2, 3, 4, 5, 6, 7, 8]
    assert [row["id"] for row in db.read_parquet("out").limit(5).to_list()] == [0, 1, 2, 3, 0]
    sales.select("id ∈ {1, 9}").write_parquet("out", partition_by="day", mode="replace_partitions")
    sales.select("id < 0").write_parquet("out", partition_by="day", mode="replace_partitions")
    assert ids() == [1, 4, 5, 6, 7, 9]
    assert db.read_parquet("out").select("id > 6").write_parquet("out", partition_by="day") == 2
    assert ids() == [7, 9]
    assert sorted(each.name for each in tmp_path.glob("*")) == ["out"]
    assert sorted(each.name for each in tmp_path.glob("out/*")) == ["day=2024-01-02", "day=2024-01-03"]


def test_a_partition_is_found_however_it_is_spelled(db, tmp_path):
    put(tmp_path / "out/month=01/city=San José/old.parquet", n=[1])
    put(tmp_path / "out/month=02/city=San José/old.parquet", n=[2])
    new = db.table("New", [{"n": 3, "month": 1, "city": "San José"}])
    new.write_parquet("out", partition_by=["month", "city"], mode="replace_partitions")
    assert db.read_parquet("out").to_list() == [(3, 1, "San José"), (2, 2, "San José")]


def test_no_rows_leave_a_folder_that_has_its_columns(db, sales, tmp_path):
    assert sales.select("id < 0").write_parquet("out", partition_by=["day", "region"]) == 0
    assert db.read_parquet("out").to_arrow().equals(SALES.slice(0, 0))
    sales.write_parquet("out", partition_by=["day", "region"], mode="append")
    assert bag(ds.dataset(tmp_path / "out").to_table()) == bag(SALES.select(["id", "amount"]))


def test_a_folder_without_partitions(db, sales):
    sales.write_parquet("out/")
    sales.write_parquet("out", mode="append")
    assert db.read_parquet("out").to_arrow().equals(pa.concat_tables([SALES, SALES]))


def test_rows_that_wait_on_disk_keep_their_order_in_one_file_for_each_partition(db, tmp_path, monkeypatch):
    monkeypatch.setattr(partitioning, "_BYTES_IN_MEMORY", 1_500_000)
    db.define('source N from generator { name: "Range", lo: "1", hi: "200000" };')
    db.relation("π n, n % 3 → k (N)").write_parquet("out", partition_by="k")
    files = sorted(tmp_path.glob("out/*/*"))
    found = [ds.dataset(file).to_table()["n"].to_pylist() for file in files]
    assert found == [list(range(start, 200_001, 3)) for start in (3, 1, 2)]


@pytest.mark.parametrize("mode", ["replace", "append", "replace_partitions"])
def test_a_failure_leaves_the_old_files_whole(db, sales, tmp_path, monkeypatch, mode):
    sales.select("id < 8").write_parquet("out", partition_by="day")
    before = tree(tmp_path)
    with pytest.raises(relix.QueryExecutionError, match="zero"):
        sales.with_columns(amount="1 / (id - 11)").write_parquet("out", partition_by="day", mode=mode)
    assert tree(tmp_path) == before
    rename = Path.rename
    for failing in range(20):
        calls = iter(range(99))

        def rename_or_fail(source, destination, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(28, "No space left on device")
            return rename(source, destination)

        monkeypatch.setattr(Path, "rename", rename_or_fail)
        try:
            sales.write_parquet("out", partition_by="day", mode=mode)
            break
        except relix.QueryExecutionError as error:
            assert "cannot write out: No space left" in str(error)
            assert tree(tmp_path) == before
    assert failing >= 3 and tree(tmp_path) != before


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ("out/notes.txt", {"partition_by": "day"}, "holds notes.txt, which is no Parquet file"),
        ("out/orders/p.parquet", {"partition_by": "day"}, "holds orders/p.parquet"),
        ("out/.git/config", {"partition_by": "day"}, r"holds \.git/"),
        ("out/_delta_log/0.json", {"partition_by": "day", "mode": "append"}, "use write_delta"),
        (None, {"partition_by": "region", "mode": "append"}, "is partitioned by day; give that partition_by"),
        (None, {"mode": "append"}, "is partitioned by day"),
        (None, {"mode": "replace_partitions"}, "needs partition_by"),
        (None, {"mode": "overwrite"}, "the modes are replace, append, replace_partitions"),
        (None, {"partition_by": "dya"}, "did you mean 'day'"),
        (None, {"partition_by": ["day", "DAY"]}, "twice"),
        (None, {"partition_by": SALES.column_names}, "leaves none for the files"),
    ],
)
def test_refusals(sales, tmp_path, change, arguments, message):
    sales.write_parquet("out", partition_by="day")
    if change:
        (tmp_path / change).parent.mkdir(exist_ok=True)
        (tmp_path / change).write_text("mine")
    before = tree(tmp_path)
    with pytest.raises(relix.RelixError, match=message):
        sales.write_parquet("out", **arguments)
    assert tree(tmp_path) == before


def test_types_that_would_not_come_back_are_refused(db, sales):
    with pytest.raises(relix.QueryExecutionError, match="'x' holds double, which a folder's name cannot give back"):
        sales.with_columns(x="Sqrt(id)").write_parquet("out", partition_by="x")
    sales.write_parquet("out", partition_by="day")
    for name in ("id", "day"):
        with pytest.raises(relix.QueryExecutionError, match=f"'{name}' holds STRING values, but"):
            sales.with_columns(**{name: "region"}).write_parquet("out", partition_by="day", mode="append")


def test_a_folder_of_other_tables_is_not_replaced(db, sales, tmp_path):
    put(tmp_path / "out/customers.parquet", id=[1], name=["Al"])
    before = tree(tmp_path)
    for arguments in ({"partition_by": "day"}, {}):
        with pytest.raises(relix.QueryExecutionError, match=r"customers\.parquet, which has other columns"):
            sales.write_parquet("out/", **arguments)
    assert tree(tmp_path) == before
    (tmp_path / "out/customers.parquet").rename(tmp_path / "out/part-0.parquet")
    put(tmp_path / "out/january.parquet", id=[1], amount=[2])
    sales.write_parquet("out", partition_by="day")
    assert bag(db.read_parquet("out")) == bag(SALES)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pa.array([1000]), pa.array([9], pa.int8())),
        (pa.array([Decimal("1.25")]), pa.array([Decimal("1.5")])),
        (pa.array([1500], pa.timestamp("ns", "UTC")), pa.array([9], pa.timestamp("s", "UTC"))),
    ],
    ids=lambda keys: str(keys.type),
)
def test_an_append_of_a_narrower_type_leaves_the_older_partitions_readable(db, first, later):
    for name, keys in (("First", first), ("Later", later)):
        db.table(name, pa.table({"n": [1], "k": keys})).write_parquet("out", partition_by="k", mode="append")
    expected = pa.concat_arrays([first, later.cast(first.type)]).sort()
    assert db.read_parquet("out").sort("k").to_arrow()["k"].combine_chunks().cast(first.type) == expected


def test_a_number_does_not_replace_two_partitions_that_readers_tell_apart(db, tmp_path):
    for code in ("007", "7"):
        put(tmp_path / f"out/code={code}/old.parquet", n=[1])
    new = db.table("New", [{"n": 2, "code": 7}])
    with pytest.raises(relix.QueryExecutionError, match="code=007 and code=7 spell one number"):
        new.write_parquet("out", partition_by="code", mode="replace_partitions")
    new.with_columns(code='"7"').write_parquet("out", partition_by="code", mode="replace_partitions")
    assert db.read_parquet("out").to_list() == [(1, "007"), (2, "7")]
