"""Results that the cluster writes, and writing to its tables."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq
import pytest

import relix

FAILING = "π 1 / (id - 2) → id (T)"


@pytest.fixture(autouse=True)
def table(both):
    both.parquet(
        "T",
        id=[3, 1, 2],
        price=[Decimal("1.25"), None, Decimal("2.50")],
        at=[datetime(2024, 3, 1, 20, tzinfo=UTC)] * 3,
        tags=[[{"k": "a"}], [], None],
    )


@pytest.fixture
def shop(client):
    client.sql("CREATE DATABASE shop")
    yield client
    client.sql("DROP DATABASE shop CASCADE")


def crossed(session):
    """The rows that the last run fetched."""
    return session.relation('σ code = "SCAN" (relix.events)').count()


def test_a_file_is_the_one_that_would_be_written_here(both):
    text = "τ id DESC (π id, price * 2 → `a.b c`, at, tags (T))"
    assert both.big.relation(text).write_parquet("out.parquet") == 3
    assert crossed(both.big) == 0
    assert pq.read_table(both.folder / "out.parquet") == both.big.relation(text).to_arrow()
    assert both.big.relation("σ id > 5 (T)").write_parquet("T.parquet") == 0
    assert pq.read_schema(both.folder / "T.parquet").names == ["id", "price", "at", "tags"]


def test_a_file_is_whole_though_the_cluster_limits_its_files_rows(client, tmp_path):
    client.conf.set("spark.sql.files.maxRecordsPerFile", "1")
    with relix.open(spark=client, base_dir=tmp_path) as db:
        assert db.read_parquet("T.parquet").write_parquet("out.parquet") == 3
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [3, 1, 2]


def test_a_folder_is_replaced_all_or_nothing(big, tmp_path):
    assert big.relation("π id (T)").write_parquet("out/") == 3
    assert big.read_parquet("out").select("id > 1").write_parquet("out") == 2
    with pytest.raises(relix.QueryExecutionError, match="division by zero"):
        big.relation(FAILING).write_parquet("out")
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == [2, 3]
    with pytest.raises(relix.QueryExecutionError, match="something other than a cluster's Parquet files"):
        big.relation("T").write_parquet(tmp_path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["T.parquet", "out"]


def test_a_folder_of_rows_that_are_computed_here_or_are_partitioned(big, tmp_path):
    assert big.relation("π 1 → n (UNIT)").write_parquet("out/") == 1
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"n": 1}]
    assert big.relation("π id, id % 2 → k (T)").write_parquet("out", partition_by="k") == 3
    assert pq.read_table(tmp_path / "out/k=0").to_pylist() == [{"id": 2}]


def test_a_url_is_written_once(big, tmp_path):
    url = (tmp_path / "lake").as_uri()
    assert big.relation("T").write_parquet(url) == 3
    with pytest.raises(relix.QueryExecutionError, match="already exists"):
        big.relation("σ id = 1 (T)").write_parquet(url)
    assert pq.read_table(tmp_path / "lake").num_rows == 3


def test_types_that_spark_would_change_are_written_from_here(big, tmp_path):
    big.relation("π at - at → took (T)").write_parquet("out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["took"].to_pylist() == [timedelta(0)] * 3


def test_a_table_is_made_by_the_cluster(both, shop):
    assert both.big.relation("T").write_table("spark.shop.t") == 3
    assert crossed(both.big) == 0
    assert both.big.relation("τ id (spark.shop.t)").to_list() == both.small.relation("τ id (T)").to_list()
    with pytest.raises(relix.QueryExecutionError, match="the table exists"):
        both.big.relation("T").write_table("spark.shop.t")


def test_a_table_keeps_its_definition_and_a_failure_changes_nothing(shop, tmp_path):
    shop.sql("CREATE TABLE shop.t (note VARCHAR(3) DEFAULT 'new', price DECIMAL(5, 1), id INT) USING parquet")
    shop.sql("INSERT INTO shop.t VALUES ('old', 9, 7)")

    def rows():
        return list(map(tuple, shop.table("shop.t").orderBy("id").collect()))

    with relix.open(spark=shop, base_dir=tmp_path) as db:
        db.read_parquet("T.parquet")
        assert rows() == [("old", 9, 7)]
        assert db.relation("π id, 0.5 → price (σ id = 3 (T))").write_table("spark.shop.t", "append") == 1
        for text, mode, message in [
            (FAILING, "replace", "division by zero"),
            ("π price (T)", "replace", r"column 'price' is decimal\(5,1\), so 1.25 would be rounded"),
            ('π "abc " → note (T)', "append", "would be cut"),
            ("π at (T)", "append", "no column 'at'"),
        ]:
            with pytest.raises(relix.QueryExecutionError, match=message):
                db.relation(text).write_table("spark.shop.t", mode)
        assert rows() == [("new", Decimal("0.5"), 3), ("old", 9, 7)]
        assert db.relation("π id + 1 → id (σ id = 7 (spark.shop.t))").write_table("spark.shop.t", "replace") == 1
        assert rows() == [("new", None, 8)]
    (table,) = shop.sql("SHOW TABLES IN shop").collect()
    file = shop.table(f"shop.{table.tableName}").inputFiles()[0]
    assert len(list(Path(urlsplit(file).path).parents[1].iterdir())) == 1


def test_what_cannot_be_all_or_nothing_is_refused(big, shop):
    shop.sql("CREATE TABLE shop.parts (n INT, id INT) USING parquet PARTITIONED BY (id)")
    shop.sql("CREATE VIEW shop.seen AS SELECT 1 AS id")
    for table, mode, keys, message in [
        ("parts", "replace", None, "partitioned table of plain files cannot be replaced"),
        ("parts", "upsert", ["id"], "cannot upsert"),
        ("seen", "append", None, "it is a view"),
    ]:
        with pytest.raises(relix.QueryExecutionError, match=message):
            big.relation("π id (T)").write_table(f"spark.shop.{table}", mode, keys)


def test_rows_from_here_are_written_to_a_table(big, shop):
    rows = big.table("Here", [{"clock": time(1, 2), "took": timedelta(1), "n": Decimal("1.5"), "none": None}])
    assert rows.write_table("spark.shop.t") == 1
    assert big.relation("spark.shop.t").to_list() == rows.to_list()


def test_no_table_is_written_in_a_format_that_changes_values(shop):
    shop.sql("CREATE TABLE shop.loose (s STRING) USING csv")
    shop.conf.set("spark.sql.sources.default", "csv")
    try:
        with relix.open(spark=shop) as db:
            texts = db.relation("μ s (π ['', ' a '] → s (UNIT))")
            with pytest.raises(relix.RelixError, match="it is kept as csv"):
                texts.write_table("spark.shop.loose", mode="append")
            texts.write_table("spark.shop.exact")
            assert db.relation("τ s (spark.shop.exact)").to_list() == [("",), (" a ",)]
    finally:
        shop.conf.unset("spark.sql.sources.default")


def test_evolve_adds_a_column_and_a_sync_is_refused(db, spark, shop):
    db.define(f'connection c from spark {{ url: "{spark}" }};')
    db.table("Monday", {"id": [1]}).write_table("c.shop.t")
    tuesday = db.table("Tuesday", {"id": [2], "note": ["new"]})
    with pytest.raises(relix.QueryExecutionError, match="evolve=True would add column 'note'"):
        tuesday.write_table("c.shop.t", "append")
    count = tuesday.write_table("c.shop.t", "append", evolve=True)
    assert (count.inserted, count.altered) == (1, ("added column 'note' as STRING",))
    with pytest.raises(relix.QueryExecutionError, match="cannot sync all or nothing"):
        tuesday.write_table("c.shop.t", "sync", "id")
    assert [tuple(row) for row in shop.sql("SELECT * FROM shop.t ORDER BY id").collect()] == [(1, None), (2, "new")]


def test_a_filtered_input_is_joined_first(both):
    both.parquet("A", a=[1, 2, 3], x=[5, 6, 7])
    both.parquet("B", b=[1, 2, 2, 3], y=["p", "q", "r", "s"])
    text = "τ y (π id, x, y (T ⨝ id = b B ⨝ id = a σ x = 6 (A)))"
    assert both.big.relation(text).to_list() == [(2, 6, "q"), (2, 6, "r")]
    plan = both.big.relation(text).optimized().explain()
    assert plan.startswith("PushedScan")
    assert plan.index("A.parquet") < plan.index("B.parquet")
