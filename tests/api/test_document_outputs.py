"""A path into documents with optional keys leaves every terminal as the kind that its values have."""

import csv
import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import openpyxl
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy

import relix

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


@pytest.fixture(params=["jsonb", "mariadb", "mongodb", "file", "table", "source"])
def documents(request, db, tmp_path):
    match request.param:
        case "jsonb":
            url = request.getfixturevalue("postgres_db").replace("postgresql:", "postgresql+psycopg:")
            return in_database(db, url, "jsonb")
        case "mariadb":
            url = sqlalchemy.make_url(request.getfixturevalue("mariadb_db")).set(drivername="mysql+pymysql")
            in_database(db, url, "json")
            return db.define('source D from c { table: "docs", schema: { id: NUMBER, m: ANY } };').relation("D")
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


def test_paths_of_one_kind_keep_it(documents, db, tmp_path):
    paths = documents.sort("id").project(*(f"m.{name} → `{name}`" for name in PATHS))
    assert [row.as_dict() for row in paths.to_list()] == EXPECTED
    paths.write_parquet("out.parquet")
    tables = paths.to_arrow(), paths.to_batches().read_all(), pa.table(paths), pq.read_table(tmp_path / "out.parquet")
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


def test_the_first_rows_of_an_endless_relation_decide(db):
    db.define('source N from generator { name: "Naturals" };')
    with db.relation('π IIf(n = 5000, 0, "a") → v (N)').to_batches() as batches:
        assert set(batches.read_next_batch()["v"].to_pylist()) == {"a"}
        with pytest.raises(relix.QueryExecutionError, match=r"later rows of column 'v' differ.*use stream\(\)"):
            batches.read_all()
