"""A path into documents with optional keys leaves every terminal as the kind that its values have."""

import csv
import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import openpyxl
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy

import relix
from tests.support.servers.web import serving

pytestmark = pytest.mark.slow


DOCUMENTS = [
    {"city": "Oslo", "zip": 1, "ok": True, "tags": ["a", "b"], "at": {"x": 1, "y": "n"}, "any": "1"},
    {"city": 'R"ome', "tags": [], "at": {"x": 2, "y": None}, "any": 1, "list": [{"k": "v"}, {"k": "w"}]},
    {"zip": 3, "any": {"k": [1]}},
]
PATHS = ["city", "zip", "ok", "tags", "at", "list"]
EXPECTED = [{name: each.get(name) for name in PATHS} for each in DOCUMENTS]
ROWS = [{"id": number, "m": each} for number, each in enumerate(DOCUMENTS)]


def in_database(db, url, column_type):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE docs (id int, m {column_type})")
        rows = [{"id": each["id"], "m": json.dumps(each["m"])} for each in ROWS]
        connection.execute(sqlalchemy.text("INSERT INTO docs VALUES (:id, :m)"), rows)
    return db.connection("c", engine).relation("c.docs")


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(lambda _: ROWS) as server:
        yield server


@pytest.fixture(params=["jsonb", "mysql", "mongodb", "file", "http", "table", "source"])
def documents(request, db, tmp_path):
    match request.param:
        case "jsonb":
            url = request.getfixturevalue("postgres_db").replace("postgresql:", "postgresql+psycopg:")
            return in_database(db, url, "jsonb")
        case "mysql":
            url = sqlalchemy.make_url(request.getfixturevalue("mysql_db")).set(drivername="mysql+pymysql")
            return in_database(db, url, "json")
        case "http":
            url = request.getfixturevalue("web").url
            return db.define(f'source D from http {{ url: "{url}" }};').relation("D")
        case "mongodb":
            database = request.getfixturevalue("mongo_db")
            database.docs.insert_many([dict(each) for each in ROWS])
            return db.connection("c", database).relation("c.docs")
        case "file":
            (tmp_path / "docs.json").write_text(json.dumps(ROWS))
            return db.read_json("docs.json")
        case "table":
            return db.table("D", ROWS)
    return db.source("D", {"id": "NUMBER", "m": "ANY"}, lambda: ROWS)


def project_paths(documents):
    return documents.sort("id").project(*(f"m.{name} → `{name}`" for name in PATHS))


def test_paths_of_one_kind_keep_it_from_every_source(documents):
    assert project_paths(documents).to_arrow().to_pylist() == EXPECTED


@pytest.mark.parametrize("documents", ["source"], indirect=True)
def test_paths_of_one_kind_keep_it_through_every_terminal(documents, tmp_path):
    paths = project_paths(documents)
    assert [row.as_dict() for row in paths.to_list()] == EXPECTED
    paths.write_parquet("out.parquet")
    tables = paths.to_batches().read_all(), pa.table(paths), pq.read_table(tmp_path / "out.parquet")
    for table in tables:
        assert table.to_pylist() == EXPECTED
    assert paths.to_polars().to_dicts() == polars.DataFrame(paths).to_dicts() == EXPECTED
    paths.write_json("out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == EXPECTED
    paths.write_csv("out.csv")
    _, first, *_ = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert first == ["Oslo", "1", "true", '["a","b"]', '{"x":1,"y":"n"}', ""]
    paths.write_xlsx("out.xlsx")
    _, first, *_ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert first == ("Oslo", 1, True, '["a","b"]', '{"x":1,"y":"n"}', None)


def test_a_new_table_has_columns_of_those_kinds(db, tmp_path):
    sqlite3.connect(tmp_path / "out.db").close()
    db.connection("out", "sqlite:///out.db")
    db.source("D", {"id": "NUMBER", "m": "ANY"}, lambda: ROWS).project("m.city", "m.zip").write_table("out.t")
    with closing(sqlite3.connect(tmp_path / "out.db")) as connection:
        assert connection.execute("SELECT * FROM t").fetchall() == [("Oslo", 1), ('R"ome', None), (None, 3)]
        assert [each[2] for each in connection.execute("PRAGMA table_info(t)")] == ["TEXT", "INTEGER"]


def test_a_really_mixed_column_is_json_text_in_arrow(db, tmp_path):
    mixed = db.source("D", {"id": "NUMBER", "m": "ANY"}, lambda: ROWS).project("id", "m.any → v")
    assert mixed.to_arrow()["v"].to_pylist() == ['"1"', "1", '{"k":[1]}']
    assert mixed.select("id = 1").to_arrow()["v"].to_pylist() == [Decimal(1)]
    mixed.write_csv("out.csv")
    assert (tmp_path / "out.csv").read_text() == 'id,v\n0,1\n1,1\n2,"{""k"":[1]}"\n'


def test_a_query_that_is_sent_whole_leaves_the_same(db, tmp_path):
    with duckdb.connect(str(tmp_path / "c.db")) as connection:
        connection.execute("CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'b')) AS v(n, s)")
    table = db.connection("c", "duckdb:///c.db").relation("τ n (c.t)")
    assert table.project("IIf(n = 1, n, s) → v").to_arrow()["v"].to_pylist() == ["1", '"b"']
    assert table.project("IIf(n = 3, n, s) → v").to_arrow()["v"].to_pylist() == ["a", "b"]


def test_the_first_rows_of_an_endless_relation_decide(db):
    db.define('source N from generator { name: "Naturals" };')
    with db.relation('π IIf(n = 5000, 0, "a") → v (N)').to_batches() as batches:
        assert set(batches.read_next_batch()["v"].to_pylist()) == {"a"}
        with pytest.raises(relix.QueryExecutionError, match=r"later rows of column 'v' differ.*use stream\(\)"):
            batches.read_all()


def test_an_exact_number_is_not_rounded_for_the_sake_of_a_float_under_another_key(db):
    rows = [{"m": {"id": 2**53 + 1, "score": float("nan")}}, {"m": {"id": 3}}]
    with pytest.raises(relix.QueryExecutionError, match=r"column 'm' holds 9007199254740993.* would be rounded"):
        db.source("D", {"m": "ANY"}, lambda: rows).project("m.id").to_list()


@pytest.mark.parametrize("documents", ["jsonb"], indirect=True)
@pytest.mark.parametrize("distinct", [False, True])
def test_a_callers_driver_does_not_turn_json_text_into_a_number(documents, distinct):
    values = documents.select("id < 2").project("m.any")
    assert {value for (value,) in (values.distinct() if distinct else values).to_list()} == {"1", 1}
