"""Parquet sources that the cluster reads."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.support.lakes import SALES, put


def test_every_type_arrives_as_it_does_locally(both):
    both.parquet(
        "T",
        n=[2**63 - 1, None],
        exact=[Decimal("0.00000000000000000001"), None],
        real=pa.array([6.1, None], pa.float32()),
        day=[date(1, 1, 1), None],
        at=[datetime(1500, 1, 1, 1, 2, 3, 4, tzinfo=UTC), None],
        naive=[datetime(2024, 3, 1, 20), None],
        nested=[[{"a": 1, "b c": ["é", None]}, None], None],
    )
    both.fetched("T", in_order=True)
    assert both.run("π exact * 0.001 → tiny (T)").rows[0]["tiny"] == Decimal("1e-23")


def test_files_keep_their_order_and_a_folder_is_not_sorted(both):
    (folder := both.folder / "k[1] {a}").mkdir()
    for name, values in {"a b": [9, 8], "a!": range(1000, 0, -1), "b": [7]}.items():
        pq.write_table(pa.table({"n": list(values)}), folder / f"{name}.parquet")
    both.define('source T from parquet("k[1] {a}/*.parquet");')
    both.fetched("λ 4 (T)", in_order=True)
    whole = both.big.read_parquet(folder)
    assert "ORDER BY" not in whole.explain()
    assert whole.count() == 1003


def test_a_file_that_is_written_again_is_read_anew(both):
    both.parquet("T", n=[1])
    total = both.big.relation("γ SUM(n) → s (T)")
    assert total.scalar() == 1
    pq.write_table(pa.table({"n": [Decimal("1.5")]}), both.folder / "T.parquet")
    assert total.scalar() == Decimal("1.5")


def test_a_file_that_spark_would_misread_is_read_here(both):
    both.parquet("T", took=[timedelta(seconds=1)])
    assert "PushedScan" not in both.big.relation("T").explain()
    assert both.run("T").rows[0][0] == timedelta(seconds=1)


def write_each(folder, names, column="n"):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({column: [number]}), folder / name)


@pytest.mark.parametrize(
    ("glob", "names", "expected"),
    [
        ("*", ["a", "old/b"], [0]),
        ("*/a", [".old/a", "new/a"], [1]),
        ("*", ["_a", "b"], [0, 1]),
        ("*", ["a", "b._COPYING_"], [0, 1]),
        ("[^a]", ["a", "b"], [0]),
    ],
)
def test_a_glob_means_the_same_files_as_it_does_here(both, glob, names, expected):
    write_each(both.folder, names)
    both.define(f'source T from parquet("{glob}");')
    assert [row["n"] for row in both.run("T", in_order=True).rows] == expected


@pytest.mark.parametrize("column", ["_metadata", "relix_row"])
def test_a_column_may_have_a_name_that_the_order_is_read_by(big, tmp_path, column):
    write_each(tmp_path, ["a", "b"], column)
    assert [row[column] for row in big.read_parquet("*", name="T").to_list()] == [0, 1]


def test_no_file_of_a_folder_is_skipped_in_silence(big, tmp_path):
    write_each(tmp_path, ["plain/a", "plain/more/b", "mixed/a", "mixed/k=1/b", "parts/k=7/a", "parts/_temporary/b"])
    assert big.read_parquet("plain").sort("n").to_list() == [(0,), (1,)]
    assert big.read_parquet("mixed").to_list() == [(2, None), (3, 1)]
    with pytest.raises(relix.RelixError, match="Spark cannot read mixed/a and k=1/b as one table"):
        big.read_parquet(f"{(tmp_path / 'mixed').as_uri()}/")
    assert [row.as_dict() for row in big.read_parquet("parts").to_list()] == [{"n": 4, "k": 7}]


def test_what_the_cluster_cannot_read_is_one_line(big, tmp_path):
    (tmp_path / "text.parquet").write_text("not Parquet")
    for path, message in [
        ("gone.parquet", r"the cluster sees no file at file:.*gone\.parquet"),
        ("text.parquet", r"text\.parquet"),
        ("**/*.gone", r"Spark has no \*\*"),
    ]:
        with pytest.raises(relix.RelixError, match=message) as caught:
            big.read_parquet(path, schema={"a": "NUMBER"}).to_list()
        assert "\n" not in str(caught.value)


def test_a_folder_with_durations_is_read_here(both):
    put(both.folder / "waits/a.parquet", wait=[timedelta(seconds=5)])
    both.define('source W from parquet("waits/");')
    assert both.run("W").rows == [(timedelta(seconds=5),)]


@pytest.mark.parametrize("path", ["k=0 é", "k=0 é/*/*/*/*/*/*.parquet"])
def test_partitions_filename_and_added_columns_are_as_they_are_here(both, path):
    put(both.folder / "k=0 é/month=01/k=a%2Fb+c/ok=true/x=1.5/at=2024-01-02 03%3A04%3A05/p.parquet", n=[1])
    put(both.folder / "k=0 é/month=12/k=/ok=false/x=NULL/at=__HIVE_DEFAULT_PARTITION__/p.parquet", n=[2], more=["m"])
    both.define(f'source T from parquet("{path}") {{ filename: "file" }};')
    both.define(f'source D from parquet("{path}") {{ schema: {{ month: NUMBER, x: STRING }} }};')
    both.fetched("T", in_order="*" in path)
    both.fetched("σ month = 1 (D)")
    (other,) = both.folder.glob("*/month=12/**/p.parquet")
    other.write_bytes(b"PAR1" + bytes(30) + other.read_bytes()[34:])
    both.fetched('γ SUM(n) → s (σ month = "01" (T))')


def test_spark_finds_the_partitions_itself_where_it_agrees(both):
    both.small.table("S", SALES.append_column("code", pa.array(["7"] * 12))).write_parquet("a", partition_by="day")
    both.small.relation("S").write_parquet("b", partition_by="code")
    both.define('source A from parquet("a"); source B from parquet("b");')
    both.fetched("σ Day(day) = 2 (A)")
    both.fetched("B")
    assert "_metadata" not in both.big.relation("A").explain()


def test_a_store_that_the_cluster_cannot_read_is_read_here(big, s3, bucket):
    big.table("S", SALES).write_parquet(f"s3://{bucket}/t", partition_by="day")
    assert big.read_parquet(f"s3://{bucket}/t").count() == 12


def test_the_files_of_a_delta_table_are_refused_as_they_are_here(big):
    big.table("Sales", SALES).write_delta("t", partition_by="region")
    for path in ("t", "t/region=east", "t/*/*.parquet"):
        with pytest.raises(relix.RelixError, match="also have its deleted rows"):
            big.read_parquet(path).to_list()


def test_the_files_of_a_table_at_a_url_are_refused_too(big, tmp_path):
    big.table("Sales", SALES).write_delta("lake/a, b", partition_by="region")
    put(tmp_path / "ice/data/k=1/a.parquet", n=[1])
    (tmp_path / "ice/metadata").mkdir()
    (tmp_path / "ice/metadata/v1.metadata.json").write_text("{}")
    tables = {"Delta table at file:.*/lake/a, b": ("lake", "lake/a, b/region=east/", "lake/*/*/*.parquet")}
    for table, paths in (tables | {"Iceberg table at file:.*/ice": ("ice/data/k=1",)}).items():
        for path in paths:
            with pytest.raises(relix.RelixError, match=f"{table} also have its deleted rows"):
                big.read_parquet(f"file://{tmp_path}/{path}").to_list()
    with pytest.raises(relix.RelixError, match="also have its deleted rows"):
        big.read_parquet(f"file://{tmp_path}/lake/a, b/", name="Declared", schema={"region": "STRING"}).to_list()
    assert big.read_parquet(f"file://{tmp_path}/ice/data/k=1/a.parquet").count() == 1


def test_contributors_are_found_in_the_cluster(both):
    both.parquet("Orders", id=[1, 2, 3, 4], user=[1, 1, 2, 3], amount=[5, 7, 9, 0])
    both.parquet("Users", user=[1, 2, 3], team=["a", "b", "a"])
    report = both.big.relation("γ team, SUM(amount) → total (σ amount > 0 (Orders) ⋈ Users)")
    found = report.contributors('team = "a"')
    assert {name: sorted(map(tuple, rows.to_list())) for name, rows in found.items()} == {
        "Orders": [(1, 1, 5), (2, 1, 7)],
        "Users": [(1, "a")],
    }
    assert all(rows.optimized().plan().plan.op == "PushedScan" for rows in found.values())


def test_partitions_that_were_appended_in_a_narrower_type(big):
    for name, keys in (("First", [Decimal("1000.25")]), ("Later", [Decimal("1.5")])):
        big.table(name, pa.table({"n": [1], "k": keys})).write_parquet("t", partition_by="k", mode="append")
    assert big.read_parquet("t").sort("k").to_arrow()["k"].to_pylist() == [Decimal("1.5"), Decimal("1000.25")]
