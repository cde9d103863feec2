"""Folders as sources: partition columns, pruning, `filename`, and Parquet files that differ."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import relix
from relix import col
from relix_federation.files.datasets import folders
from tests.support.lakes import DAYS, SALES, bag, pruning, put

FORMATS = ["parquet", "csv", "json"]
SCHEMA = {"id": "NUMBER", "amount": "NUMBER", "day": "DATE", "region": "STRING"}


def write_sales(folder, format="parquet"):
    with duckdb.connect() as plain:
        plain.register("sales", SALES)
        if format != "json":
            plain.execute(f"COPY sales TO '{folder}' (FORMAT {format}, PARTITION_BY (day, region))")
            return
    for row in SALES.to_pylist():
        (part := folder / f"day={row.pop('day')}/region={row.pop('region')}").mkdir(parents=True, exist_ok=True)
        with (part / "data_0.json").open("a") as out:
            print(json.dumps(row), file=out)


def damage_other_days(folder, day="2024-01-02"):
    for file in folder.rglob("data_0.*"):
        if day not in str(file):
            file.write_bytes(b'"\xff not a data file')


@pytest.fixture
def sales(db, tmp_path):
    write_sales(tmp_path / "sales")
    return db.read_parquet("sales")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("path", ["sales", "sales/", "sales/*/*/*", "sales/day=*/**/*", "**/data*", "sales/day=*"])
def test_folders_name_columns(db, tmp_path, format, path):
    write_sales(tmp_path / "sales", format)
    for junk in ("_SUCCESS", "day=2024-01-01/region=east/.data_0.crc", "_temporary/0/data_0", "day=9/r=1/_SUCCESS"):
        (tmp_path / "sales" / junk).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sales" / junk).write_text("junk")
    if path == "sales/day=*":
        (tmp_path / "sales/day=2024-01-01/README.md").write_text("# Sales")
    read = getattr(db, f"read_{format}")
    assert bag(read(path, name="Inferred")) == bag(read(path, name="Declared", schema=SCHEMA)) == bag(SALES)


def test_escapes_and_nulls_are_as_pyarrow_writes_them(db, tmp_path):
    keys = ["a b", "a/b", "100%", "é=ü", "", None, "NULL", "it's", "[x]*", "a+b", "_x", ".", "007"]
    table = pa.table({"n": range(len(keys)), "k": keys})
    ds.write_dataset(table, tmp_path / "t", format="parquet", partitioning=["k"], partitioning_flavor="hive")
    read = db.read_parquet("t")
    assert bag(read) == bag(table)
    for n, key in enumerate(keys):
        assert pruning(read.select(col("k") == key)) == ([(n, key)], ["reads 1 of 13 files, in 1 of 13 partitions"])


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "-20"], [1, -20]),
        (["01", "12"], ["01", "12"]),
        (["1.5", "2"], [Decimal("1.5"), 2]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1e3", "2"], ["1e3", "2"]),
        (["9" * 30, "9" * 39], ["9" * 30, "9" * 39]),
        (["9" * 30], [int("9" * 30)]),
        (["true", "False"], [True, False]),
        (["2024-02-29", "NULL", "__HIVE_DEFAULT_PARTITION__"], [date(2024, 2, 29), None, None]),
        (["2023-02-29"], ["2023-02-29"]),
        (["2024-01-02 03%3A04%3A05.5"], [datetime(2024, 1, 2, 3, 4, 5, 500000, UTC)]),
        (
            ["2024-01-02T03:04:05+02:00", "2024-01-02 03:04:05Z"],
            [datetime(2024, 1, 2, h, 4, 5, 0, UTC) for h in (1, 3)],
        ),
    ],
)
def test_a_partition_column_has_the_type_that_all_its_values_fit(db, tmp_path, texts, values):
    for n, text in enumerate(texts):
        put(tmp_path / f"t/k={text}/p.parquet", n=[n])
    assert [row["k"] for row in db.read_parquet("t").sort("n").to_list()] == values


def test_a_schema_types_partitions_or_does_without_them(db, tmp_path):
    for month in ("01", "10"):
        put(tmp_path / f"t/Month={month}/p.parquet", n=[1])
    numbers = db.read_parquet("t", schema={"month": "NUMBER", "n": "NUMBER"})
    assert pruning(numbers.select("month = 1")) == ([(1, 1)], ["reads 1 of 2 files, in 1 of 2 partitions"])
    assert db.read_parquet("t", name="Bare", schema={"n": "NUMBER"}).to_list() == [(1,), (1,)]
    assert db.read_parquet("t/Month=01", name="One").schema().names == ("n",)
    with pytest.raises(relix.QueryExecutionError, match="a folder month=… holds '01', which is not a DATE"):
        db.read_parquet("t", name="Wrong", schema={"month": "DATE"}).to_list()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["declared", "inferred"])
def test_a_pruned_file_is_not_opened(db, tmp_path, format, schema):
    write_sales(tmp_path / "sales", format)
    sales = getattr(db, f"read_{format}")("sales", schema=schema)
    damage_other_days(tmp_path / "sales")
    query = sales.select(col("day") == DAYS[1]).select("amount > 40").project("id").sort("id")
    assert pruning(query) == ([(5,), (6,), (7,)], ["reads 2 of 6 files, in 2 of 6 partitions"])
    assert "Scan sales  ⟨reads 2 of 6 files, in 2 of 6 partitions⟩" in query.optimized().explain()
    with pytest.raises(relix.QueryExecutionError, match="day=2024-01-01"):
        sales.to_list()


@pytest.mark.parametrize(
    ("predicate", "sql", "files"),
    [
        ("day ≥ DATE '2024-01-02' ∧ region ≠ 'east'", "day >= '2024-01-02' AND region <> 'east'", 2),
        ('Day(day) ∈ {1, 3} ∧ Upper(region) LIKE "W%"', "day(day) IN (1, 3) AND region = 'west'", 2),
        ('region = "east" ∨ id = 1', "region = 'east' OR id = 1", 6),
        ("(Day(day) = 1 ∧ id > 1) ∨ (Day(day) = 3 ∧ id < 9)", "id IN (2, 3, 8)", 4),
        ('¬(region = "east" ∧ id > 3)', "NOT (region = 'east' AND id > 3)", 6),
        ('region = "north"', "FALSE", 0),
        ("day > CURRENT_DATE()", "FALSE", 0),
        ("id > 99 ∧ 1 / (Day(day) - 1) > 0", "FALSE", 6),
        ("Day(day) > 1 ∧ 1 / (Day(day) - 1) = 1", "day(day) = 2", 2),
    ],
)
def test_pruning_keeps_every_row_that_passes(sales, predicate, sql, files):
    with duckdb.connect() as plain:
        plain.register("sales", SALES)
        expected = plain.sql(f"SELECT id FROM sales WHERE {sql} ORDER BY id").fetchall()
    query = sales.select(predicate).project("id").sort("id")
    rows, (said,) = pruning(query)
    assert (rows, query.as_written().to_list()) == (expected, expected)
    assert said.startswith(f"reads {files} of 6 files")


def test_each_scan_is_pruned_by_its_own_filters_through_views(db, sales):
    db.define("V := { π day → d, region, amount (sales) };")
    first = db.relation("σ d = $day (V)", day=DAYS[0]).as_written()
    rows, said = pruning(first.union_all(db.relation('σ region = "west" (V)')).aggregate([], ["SUM(amount) → s"]))
    assert rows == [(60 + 360,)]
    assert [each[:12] for each in said] == ["reads 2 of 6", "reads 3 of 6"]
    assert sales.limit(1).select(col("day") == DAYS[1]).to_list() == []


@pytest.mark.parametrize("partner", ["memory", "sqlite", "lake"])
def test_the_keys_of_a_join_prune(db, sales, tmp_path, partner):
    if partner == "memory":
        db.table("Open", [{"region": "west", "boss": "Al"}, {"region": None, "boss": "Bo"}])
    elif partner == "lake":
        put(tmp_path / "Open/region=west/p.parquet", boss=["Al"])
        db.read_parquet("Open")
    else:
        with closing(sqlite3.connect(tmp_path / "d.db")) as made:
            made.executescript(
                "CREATE TABLE r (region TEXT, boss TEXT); INSERT INTO r VALUES ('west', 'Al'), ('east', 'X')"
            )
        db.connection("d", f"sqlite:///{tmp_path}/d.db").define('Open := { σ boss = "Al" (d.r) };')
    for file in (tmp_path / "sales").glob("*/region=east/*"):
        file.write_text("damaged")
    partners = db.relation("Open")
    for query in (sales.join(partners), partners.join(sales), sales.semi_join(partners, "region")):
        rows, said = pruning(query.project("id").sort("id"))
        assert rows == [(n,) for n in range(1, 12, 2)]
        assert "reads 3 of 6 files, in 3 of 6 partitions" in said
        assert "prunes the files of sales by the other side's keys" in query.optimized().explain()


def test_the_more_filtered_of_two_lakes_prunes_the_other(db, sales):
    rows, said = pruning(db.relation("γ COUNT(*) (sales ⋈ π day (σ id = 5 (sales)))"))
    assert (rows, sorted(each[:12] for each in said)) == ([(4,)], ["reads 2 of 6", "reads 6 of 6"])


def test_keys_do_not_prune_the_side_that_a_join_keeps(db, sales):
    days = db.table("Days", [{"day": DAYS[0]}])
    assert [sales.left_join(days, "day").count(), sales.anti_join(days, "day").count()] == [12, 8]
    assert pruning(days.left_join(sales, "day").aggregate([], ["COUNT(*) → n"])) == (
        [(4,)],
        ["reads 2 of 6 files, in 2 of 6 partitions"],
    )


def test_each_run_lists_the_folder_anew(sales, tmp_path):
    assert sales.count() == 12
    put(tmp_path / "sales/day=2024-01-04/region=east/p.parquet", id=[12], amount=[Decimal("0.5")])
    assert sales.select("Day(day) = 4").to_arrow().to_pylist()[0]["amount"] == Decimal("0.5")


@pytest.mark.parametrize("format", FORMATS)
def test_filename(db, tmp_path, format):
    write_sales(tmp_path / "sales", format)
    db.define(f'source S from {format}("sales") {{ filename: "file" }};')
    expected = [
        (row["id"], f"{tmp_path}/sales/day={row['day']}/region={row['region']}/data_0.{format}")
        for row in SALES.to_pylist()
    ]
    assert db.relation("τ id (π id, file (S))").to_list() == expected
    rows, said = pruning(db.relation('π id, file (σ file LIKE "%03/region=w%" (S))'))
    assert (rows, said[0][:12]) == ([expected[9], expected[11]], "reads 1 of 6")
    declared = getattr(db, f"read_{format}")("sales", schema={"id": "NUMBER"}, filename="file", union_by_name=True)
    assert declared.sort("id").to_list() == expected
    with pytest.raises(relix.RelixError, match="has a column 'ID' already"):
        getattr(db, f"read_{format}")("sales", filename="ID").to_list()


def test_filename_beside_columns_that_have_duckdbs_own_names(db, tmp_path):
    for name in "ab":
        put(tmp_path / f"{name}.parquet", file_index=[7], filename=["x"])
    assert db.read_parquet("*.parquet", filename="f").to_list() == [(7, "x", f"{tmp_path}/{n}.parquet") for n in "ab"]


def test_a_column_that_is_in_the_files_too(db, tmp_path):
    import polars

    polars.from_arrow(SALES).write_parquet(tmp_path / "t", partition_by=["day"])
    assert db.read_parquet("t").to_arrow().equals(SALES)
    assert pruning(db.relation("π id (σ Day(day) = 3 ∧ id < 9 (t))")) == (
        [(8,)],
        ["reads 1 of 3 files, in 1 of 3 partitions"],
    )
    put(tmp_path / "t/day=2024-01-04/p.parquet", id=[1], day=[DAYS[0]])
    with pytest.raises(
        relix.QueryExecutionError, match="day holds '2024-01-01', but its folder's name says '2024-01-04'"
    ):
        db.relation("t").to_list()


def test_a_folder_named_after_a_column_that_it_abbreviates_is_no_partition(db, tmp_path):
    put(tmp_path / "t/day=2024-01/p.parquet", day=DAYS)
    assert db.read_parquet("t").select(col("day") == DAYS[1]).to_list() == [(DAYS[1],)]


def test_files_outside_the_partitions_give_their_own_values(db, tmp_path):
    put(tmp_path / "t/a.parquet", n=[1, 2], k=[5, 6])
    put(tmp_path / "t/b.parquet", n=[3])
    put(tmp_path / "t/k=5/p.parquet", n=[4])
    put(tmp_path / "t/k=6/p.parquet", n=[5])
    assert db.read_parquet("t").to_list() == [(1, 5), (2, 6), (3, None), (4, 5), (5, 6)]
    assert db.relation("π n (σ k = 5 (t))").to_list() == [(1,), (4,)]


def test_parquet_files_unite_by_name_as_in_duckdb(db, tmp_path):
    put(tmp_path / "t/1.parquet", id=pa.array([1], pa.int8()), s=[{"a": 1}], items=[[{"x": 1}]], late=[None])
    put(tmp_path / "t/2.parquet", s=[{"b": "x", "a": Decimal("2.5")}], ID=[2**40], late=[{"z": True}])
    put(tmp_path / "t/3.parquet", items=[[{"y": {"deep": DAYS[0]}}, None]], extra=["e"])
    with duckdb.connect() as plain:
        expected = plain.sql(f"FROM read_parquet('{tmp_path}/t/*', union_by_name = true)").to_arrow_table().to_pylist()
    assert [row.as_dict() for row in db.read_parquet("t").to_list()] == expected
    assert db.relation("t").to_arrow().to_pylist() == expected


def test_a_declared_column_must_be_in_some_file(db, tmp_path):
    put(tmp_path / "t/k=1/p.parquet", n=[1])
    put(tmp_path / "t/k=2/p.parquet", n=[2], added=["x"])
    read = db.read_parquet("t", schema={"k": "NUMBER", "added": "STRING"})
    assert read.select("k = 1").to_list() == [(1, None)]
    with pytest.raises(relix.QueryExecutionError, match="has no column 'nn'; did you mean 'n'"):
        db.read_parquet("t", name="Typo", schema={"nn": "NUMBER"}).to_list()


def test_many_files(db, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_FILES_PER_SCAN", 110)
    for n in range(120):
        put(tmp_path / f"t/k={n}/it's [{n}].parquet", n=[Decimal(n) if n == 99 else n], day=[DAYS[0]])
    result = db.read_parquet("t").select("n = k").run()
    assert result.rows == [(n, DAYS[0], n) for n in sorted(range(120), key=lambda n: f"{n}/")]
    assert [each.rows for each in result.events if each.code == "SCAN"] == [120]


def test_sources_that_share_a_file_each_report_their_rows(db, tmp_path):
    put(tmp_path / "a.parquet", n=[1, 2])
    put(tmp_path / "b.parquet", n=[3])
    put(tmp_path / "c.parquet", n=[4], more=[0])
    events = (
        db.read_parquet("*.parquet", name="Every").project("n").union_all(db.read_parquet("b.parquet")).run().events
    )
    assert {each.target: each.rows for each in events if each.code == "SCAN"} == {"every": 4, "b": 1}


def test_pruning_changes_no_type(db, tmp_path):
    put(tmp_path / "t/k=1/p.parquet", x=[1], small=pa.array([1], pa.int16()))
    put(tmp_path / "t/k=2/p.parquet", x=[0.5], late=pa.array([1], pa.decimal128(5, 2)))
    read = db.read_parquet("t")
    assert read.select("k = 1").project("x / 3").scalar() == 1 / 3
    assert len({read.select(f"k = {k}").to_arrow().schema for k in (1, 2, 3)} | {read.to_arrow().schema}) == 1


def test_folders_that_cannot_be_read(db, tmp_path):
    put(tmp_path / "twice/k=1/k=2/p.parquet", n=[1])
    put(tmp_path / "ring/p.parquet", n=[1])
    (tmp_path / "ring/again").symlink_to(tmp_path / "ring")
    (tmp_path / "empty").mkdir()
    for name, message in {
        "twice": "two values",
        "ring": "a link to a folder",
        "empty": "holds no parquet files",
    }.items():
        with pytest.raises(relix.AnalysisError, match=message):
            db.read_parquet(name)


def test_rejects_are_of_all_partitions(db, tmp_path):
    for k, text in {1: "n\n1\nx\n", 2: "n\ny\n2\n"}.items():
        (tmp_path / f"t/k={k}").mkdir(parents=True)
        (tmp_path / f"t/k={k}/p.csv").write_text(text)
    read = db.read_csv("t", schema={"n": "NUMBER", "k": "NUMBER"}, rejects="t/rejects.csv")
    for _ in range(2):
        assert read.project("n").union_all(read.select("k = 2").project("k")).to_list() == [(1,), (2,), (2,)]
        assert len((tmp_path / "t/rejects.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("predicate", "files"),
    [
        ("day IN (SELECT d FROM Days)", 2),
        ("day IN (SELECT d FROM Days) AND region IN (SELECT r FROM Days)", 1),
        ("day = (SELECT MAX(d) FROM Days)", 2),
        ("day = (SELECT MAX(d) FROM Days WHERE r = 'none')", 0),
        ("EXISTS (SELECT 1 FROM Days WHERE d = day)", 2),
        ("day NOT IN (SELECT d FROM Days WHERE d IS NOT NULL)", 6),
        ("day IN (SELECT d FROM Days) OR id = 0", 6),
        ("day = (SELECT MAX(d) FROM Days) OR id = 0", 6),
    ],
)
def test_a_subquery_prunes(db, sales, predicate, files):
    days = pa.table({"d": [DAYS[1], None], "r": ["west", "west"]})
    db.table("Days", days)
    with duckdb.connect() as plain:
        plain.register("sales", SALES).register("Days", days)
        expected = plain.sql(f"SELECT id FROM sales WHERE {predicate} ORDER BY day, region, id").fetchall()
    rows, (said,) = pruning(db.from_sql(f"SELECT id FROM sales WHERE {predicate}"))
    assert (rows, said[:12]) == (expected, f"reads {files} of 6")


def test_a_schema_keeps_the_stored_types_of_the_files_that_are_read(db, tmp_path):
    types = {"n": pa.int32(), "x": pa.float32(), "d": pa.decimal128(7, 2), "k": pa.int16()}
    rows = pa.table({"n": [1, 2], "x": [6.1, 0.5], "d": [Decimal("1.5"), None], "k": [1, 2]}, pa.schema(types))
    db.table("Rows", rows).write_parquet("t", partition_by="k")
    put(tmp_path / "t/k=3/p.parquet", n=[2**40])
    read = db.read_parquet("t", schema=dict.fromkeys(types, "NUMBER"))
    assert read.select("k < 3").to_arrow() == rows
    read.select("k < 3").write_parquet("copy.parquet")
    assert db.read_parquet("copy.parquet").to_arrow() == rows
    both = read.select("k = 1").union_all(read.select("k = 3")).sort("k")
    assert both.to_arrow()["n"].to_pylist() == [1, 2**40]


def test_dates_unite_with_timestamps_in_either_order(db, tmp_path):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    for folder, values in (("a", [DAYS[0], noon]), ("b", [noon, DAYS[0]])):
        for number, value in enumerate(values):
            put(tmp_path / folder / f"{number}.parquet", at=[value])
        assert sorted(map(tuple, db.read_parquet(folder).to_list())) == [(noon.replace(hour=0),), (noon,)]


def test_an_empty_part_of_sparks_json_has_no_rows(db, tmp_path):
    (tmp_path / "t").mkdir()
    for number, text in enumerate(["", '{"n": 1}\n']):
        (tmp_path / f"t/part-0000{number}-3e434235-4d04-4bd0-833b-a7f6287c1332-c000.json").write_text(text)
    assert db.read_json("t").to_list() == [(1,)]
    (tmp_path / "t/export.json").touch()
    with pytest.raises(relix.QueryExecutionError, match=r"export\.json, line 1: the file is empty"):
        db.relation("t").to_list()


@pytest.mark.parametrize("schema", [{"n": "NUMBER", "k": "NUMBER"}, None], ids=["declared", "inferred"])
def test_pruning_does_not_change_what_a_csv_number_is(db, tmp_path, schema):
    for k, text in enumerate(["1.000", "1.200,5"]):
        (tmp_path / f"t/k={k}").mkdir(parents=True)
        (tmp_path / f"t/k={k}/a.csv").write_text(f"n\tnote\n{text}\tx\n")
    with pytest.raises(relix.RelixError, match=r"k=0/a\.csv, line 2, column n: '1\.000' can be read in two ways"):
        db.read_csv("t", schema=schema).to_list()
    settled = db.read_csv("t", name="Settled", schema=schema, decimal=",").project("n", "k")
    assert settled.to_list() == [(1000, 0), (Decimal("1200.5"), 1)]
    assert settled.select("k = 0").to_list() == [(1000, 0)]
