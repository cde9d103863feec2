"""BINARY in the language, in files and on each backend. Python's own bytes, hashlib and base64 are the oracle."""

import base64
import hashlib
import json
import sqlite3
import struct
import uuid
from contextlib import closing

import bson
import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.federation.files.parquet_corpus import find_differences
from tests.support.databases import Database, ask, execute, rows, sent
from tests.support.servers.mariadb import connect_mariadb

# Some differ only by a zero byte, a space or a letter's case, and some are no UTF-8.
VALUES = [b"\xff", b"a\0", b"", b"a", b"a ", b"A", b"\x80", b"\0", b"\0\xff", "é".encode(), b"\\x61", bytes(range(256))]
ROWS = list(enumerate([*VALUES, b"a", None]))
POINT = struct.pack("<BIdd", 1, 1, 10.75, 59.9)
FUNCTIONS = {
    "Len(v)": len,
    "v || X'00ff'": lambda v: v + b"\0\xff",
    "TO_HEX(v)": bytes.hex,
    "CAST(v AS STRING)": bytes.hex,
    "FROM_HEX(UCase(TO_HEX(v)))": bytes,
    "CAST(TO_HEX(v) AS BINARY)": bytes,
    "TO_BASE64(v)": lambda v: base64.b64encode(v).decode(),
    "FROM_BASE64(TO_BASE64(v))": bytes,
    "TO_UTF8(TO_HEX(v) || 'é')": lambda v: f"{v.hex()}é".encode(),
    "FROM_UTF8(TO_UTF8(TO_HEX(v) || 'é'))": lambda v: f"{v.hex()}é",
    "OCTET_LENGTH(TO_HEX(v) || 'é')": lambda v: 2 * len(v) + 2,
    "MD5(v)": lambda v: hashlib.md5(v).hexdigest(),
    "SHA1(v)": lambda v: hashlib.sha1(v).hexdigest(),
    "SHA256(v)": lambda v: hashlib.sha256(v).hexdigest(),
    "SHA2(v, 512)": lambda v: hashlib.sha512(v).hexdigest(),
}
# What every SQL backend is sent whole.
QUERIES = {
    "π v (τ v, id (T))": [*sorted([*VALUES, b"a"]), None],
    "π v (λ 3 (τ v DESC (T)))": sorted(VALUES)[:-4:-1],
    "π id (τ id (σ v = X'61' (T)))": [3, 12],
    "π id (τ id (σ v = '6100' (T)))": [1],
    "π id (τ id (σ v ∈ {X'', X'6120', BINARY 'FF'} (T)))": [0, 2, 4],
    "π id (τ id (σ v > X'61' ∧ v ≤ X'80' (T)))": [1, 4, 6],
    "γ MIN(v) → m (σ id < 2 (T))": [b"a\0"],
    "γ MAX(v) → m (T)": [b"\xff"],
    "γ COUNT(*) → n (γ v, COUNT(*) → k (T))": [13],
    "γ COUNT(*) → n (δ (π v (T)))": [13],
    "γ COUNT(*) → n (T ⋈ π v, id → other (T))": [15],
    "π Coalesce(v, X'01') → c (σ id = 13 (T))": [b"\1"],
}
BACKENDS = ["postgres_db", "mariadb_db", pytest.param("mysql_db", marks=pytest.mark.soak), "sqlite", "duckdb"]


def declare(db):
    return db.table("T", [{"id": id_, "v": value} for id_, value in ROWS])


def column(relation):
    return [value for (value,) in rows(relation)]


def check_functions(db, table):
    for call, oracle in FUNCTIONS.items():
        found = column(db.relation(f"π r (τ id (π id, {call} → r ({table})))"))
        assert found == [None if value is None else oracle(value) for _, value in ROWS], call


def check_queries(db, table):
    for query, expected in QUERIES.items():
        assert column(db.relation(query.replace("(T", f"({table}"))) == expected, query


def ask_driver(url, query):
    if url.startswith("postgres"):
        return ask(url, query)
    if url.startswith("mysql"):
        with connect_mariadb(url) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())
    with closing((sqlite3 if url.startswith("sqlite") else duckdb).connect(url.partition(":///")[2])) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def database(request, tmp_path):
    is_file = request.param in ("sqlite", "duckdb")
    url = f"{request.param}:///{tmp_path}/stored.db" if is_file else request.getfixturevalue(request.param)
    execute(url, "CREATE TABLE unused (id INTEGER)")
    with closing(Database(url, tmp_path)) as opened:
        yield opened


def test_the_local_engine(db):
    declare(db)
    check_queries(db, "T")
    check_functions(db, "T")


def test_parameters_and_rendering(db):
    declare(db)
    for given in (b"a\0", bytearray(b"a\0")):
        assert column(db.relation("π id (σ v = $p (T))", p=given)) == [1]
    assert "X'6100'" in db.relation("σ v = BINARY '6100' (T)").render()


def test_x_and_binary_are_still_names(db):
    db.table("binary", [{"x": "a", "binary": 1}])
    assert rows(db.relation("π x, binary + 1 → X2 (σ x = 'a' ∧ x ∈ {'a'} (binary))")) == [("a", 2)]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("X'abc'", "two hexadecimal digits for each byte"),
        ("FROM_HEX('zz')", "two hexadecimal digits for each byte, not 'zz'"),
        ("CAST('tea' AS BINARY)", "TO_UTF8 gives the bytes of a text"),
        ("FROM_BASE64('YQ')", "padded base64, not 'YQ'"),
        ("FROM_UTF8(v)", "needs UTF-8, not ff"),
        ("v + 'a'", "cannot compute binary \\+ string"),
        ("IIf(v = 'tea', 1, 2)", "'tea' is not hexadecimal"),
        ("IIf(v ∈ {'00', 'tea'}, 1, 2)", "'tea' is not hexadecimal"),
    ],
)
def test_what_is_no_bytes_is_refused(db, value, message):
    declare(db)
    with pytest.raises(relix.RelixError, match=message):
        db.relation(f"π {value} → r (σ id = 0 (T))").to_list()


def test_files_keep_empty_bytes_apart_from_null(db, tmp_path):
    table, schema = declare(db), {"id": "NUMBER", "v": "BINARY"}
    table.write_csv("t.csv"), table.write_json("t.json"), table.write_parquet("t.parquet"), table.write_xlsx("t.xlsx")
    assert (tmp_path / "t.csv").read_text().startswith('id,v\n0,ff\n1,6100\n2,""\n')
    assert rows(db.read_csv("t.csv", schema=schema)) == rows(db.read_json("t.json", schema=schema)) == ROWS
    assert pq.read_table(tmp_path / "t.parquet")["v"].to_pylist() == [value for _, value in ROWS]
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1:3] == [(0, "ff"), (1, "6100")]
    for kept in ([b"", b"a"], [None, b"a"]):
        db.table("One", [{"v": each} for each in kept]).write_csv("one.csv")
        assert column(db.read_csv("one.csv", schema={"v": "BINARY"})) == kept


@pytest.mark.parametrize("type_", [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)], ids=str)
def test_arrows_types(db, type_):
    values = [b"\0\xff", None]
    table = db.table("A", pa.table({"v": pa.array(values, type_)}))
    assert table.to_arrow().schema.types == [pa.binary()]
    assert column(db.table("Pd", table.to_pandas())) == column(db.table("Pl", table.to_polars())) == values


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_a_geometry_is_its_wkb(database, tmp_path):
    database.create(f"CREATE TABLE t AS SELECT 'POINT(10.75 59.9)'::GEOMETRY AS g; COPY t TO '{tmp_path}/t.parquet'")
    assert database.values("d.t") == column(database.session.read_parquet("t.parquet")) == [POINT]
    assert list(find_differences(tmp_path / "t.parquet")) == []


def test_a_parquet_encoding_that_duckdb_lacks_blocks_no_other_column(db, tmp_path):
    table = pa.table({"id": [1], "v": pa.array([b"ab"], pa.binary(2))})
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False, column_encoding={"v": "BYTE_STREAM_SPLIT"})
    assert column(db.read_parquet("t.parquet", name="T").project("id")) == [1]
    with pytest.raises(relix.QueryExecutionError, match=r"t\.parquet cannot be read: BYTE_STREAM_SPLIT"):
        db.relation("T").to_list()


@pytest.mark.parametrize(("native", "version", "query"), [("TEXT", 1, "UCase(v)"), ("BLOB", 2, "TO_HEX(v)")])
@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_only_a_snapshot_with_a_new_type_is_version_2(database, tmp_path, native, version, query):
    database.create(f"CREATE TABLE t (v {native})").rows("d.t")
    database.session.capture_catalog().save(file := tmp_path / "catalog.json")
    assert json.loads(file.read_text())["version"] == version
    with relix.open(env={}, catalog=file) as offline:
        offline.connection("d", "sqlite:///missing.db")
        assert "PushedScan" in offline.relation(f"π {query} → r (d.t)").explain()


@pytest.mark.parametrize("database", BACKENDS, indirect=True)
def test_a_database_is_written_read_and_sent_the_work(database):
    db = database.session
    declare(db).write_table("d.t")
    assert ask_driver(database.url, "SELECT id, v FROM t ORDER BY id") == ROWS
    check_queries(db, "d.t")
    for query in QUERIES:
        plan = database.plan(query.replace("(T", "(d.t")).strip()
        assert plan.startswith("PushedScan") and "\n" not in plan, plan
    check_functions(db, "d.t")
    database.agreed("ROLLING MAX(v) OVER 2 ROWS SORT id AS m (d.t)")

    db.table("K", [{"v": b"a", "n": 1}, {"v": b"a\0", "n": 2}]).write_table("d.k", keys="v", mode="upsert")
    db.table("More", [{"v": b"a\0", "n": 3}, {"v": b"A", "n": 4}]).write_table("d.k", keys="v", mode="upsert")
    assert ask_driver(database.url, "SELECT v, n FROM k ORDER BY n") == [(b"a", 1), (b"a\0", 3), (b"A", 4)]


@pytest.mark.parametrize("database", BACKENDS[:3], indirect=True)
def test_keys_are_sent_and_a_string_binding_gets_text(database):
    db = database.session
    db.table("Many", [{"v": n.to_bytes(2)} for n in range(20_000)]).write_table("d.many")
    execute(database.url, f"ANALYZE {'TABLE' * database.url.startswith('mysql')} many")
    db.table("Few", [{"v": b"\0\xff"}, {"v": b"\0"}])
    joined = db.relation("Few ⋈ d.many")
    assert rows(joined) == [(b"\0\xff",)]
    assert "00ff" in sent(joined)[0]
    db.define('source S from d { table: "many", schema: { v: STRING } };')
    assert rows(db.relation(r"σ v = '\\x00ff' (S)")) == [("\\x00ff",)]


@pytest.mark.parametrize("database", ["postgres_db", "mariadb_db", "sqlite"], indirect=True)
def test_the_generic_dialect(database, tmp_path):
    declare(database.session).write_table("d.t")
    with closing(Database(database.url, tmp_path, dialect="generic")) as generic:
        check_queries(generic.session, "d.t")
        generic.session.define('source S from d { table: "t", schema: { id: NUMBER, v: STRING } };')
        assert generic.values("π v (σ id = 8 (S))") == ["\\x00ff"]


@pytest.mark.parametrize("database", ["postgres_db"], indirect=True)
def test_postgres_arrays_and_text(database):
    database.create("CREATE TABLE t (v bytea, a bytea[])")
    db = database.session
    db.table("A", [{"v": "\\x00ff", "a": [b"\xca\xfe", None, b""]}]).write_table("d.t", mode="append")
    assert ask(database.url, "SELECT * FROM t") == database.rows("d.t") == [(b"\0\xff", [b"\xca\xfe", None, b""])]


@pytest.mark.parametrize("database", BACKENDS[1:3], indirect=True)
def test_mysqls_fixed_lengths_long_values_and_geometries(database):
    database.create("""CREATE TABLE t (a BINARY(2), b BINARY(4), c VARBINARY(2), g GEOMETRY, KEY (a), KEY (c));
        INSERT INTO t VALUES (X'6100', X'61000000', X'61', ST_GeomFromText('POINT(10.75 59.9)', 0))""")
    db = database.session
    assert database.rows("d.t") == [(b"a\0", b"a\0\0\0", b"a", POINT)]
    for test in ("a = X'61'", "a = X'610000'", "a = b", "a = c", "c = X'6100'", "c = X'610000'", "a > X'6100'"):
        assert database.pushed(f"σ {test} (d.t)") == [], test
    assert "`a` = _binary X'6100'" in database.sent("σ a = X'6100' (d.t)")[0]  # which the index serves
    assert len(database.pushed("π a → v (d.t) ∪ π b → v (d.t)")) == 2
    assert database.pushed("δ (π IIf(c = X'61', a, b) → v, Coalesce(a, b) → w (d.t))") == [(b"a\0", b"a\0")]
    assert database.pushed("γ g, MAX(g) → m (d.t)") == [(POINT, POINT)]
    db.define('source S from d { table: "t", schema: { a: STRING, g: STRING } };')
    assert rows(db.relation("S")) == [("\\x6100", "POINT(10.75 59.9)")]

    db.table("G", [{"g": POINT}]).write_table("d.t", mode="replace")
    assert ask_driver(database.url, "SELECT ST_AsText(g) FROM t") == [("POINT(10.75 59.9)",)]
    for name, value, message in [("a", b"a", "X'61' would be padded"), ("c", b"abc", "column 'c'"), ("g", b"a", "")]:
        with pytest.raises(relix.RelixError, match=message or "(?i)geometry"):
            db.table("Bad", [{name: value}]).write_table("d.t", mode="append")

    long = [bytes(70_000) + bytes([last]) for last in (2, 3, 1)]
    db.table("Long", [{"v": each} for each in long]).write_table("d.long")
    assert database.values("τ v (δ (d.long))") == sorted(long)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sqlite_holds_anything_in_any_column(database):
    database.create("CREATE TABLE t (v BLOB, w); INSERT INTO t VALUES (X'00ff', X'00ff'), ('tea', 'tea')")
    for query in ("d.t", "σ v > X'00' (d.t)", "γ MAX(v) → m (d.t)", "π Len(v) → n (d.t)", "γ COUNT(v) → n (d.t)"):
        with pytest.raises(relix.QueryExecutionError, match="column 'v' holds 'tea', which is not a blob"):
            database.rows(query)
    database.session.define('source S from d { table: "t", schema: { v: ANY, w: ANY } };')
    assert database.rows("S") == [(b"\0\xff", b"\0\xff"), ("tea", "tea")]


def test_mongodb(db, mongodb, mongo_db):
    db.define(f'connection m from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};')
    declare(db).write_table("m.t")
    assert [(each["id"], each["v"]) for each in mongo_db.t.find()] == ROWS
    db.define('source S from m { table: "t", schema: { id: NUMBER, v: BINARY } };')
    check_queries(db, "S")
    assert column(db.relation("π id (σ v = X'6100' (m.t))")) == column(db.relation("π id (σ v = '6100' (m.t))")) == [1]
    key = uuid.UUID(int=7)
    mongo_db.t.insert_many([{"id": 20, "v": bson.Binary.from_uuid(key)}, {"id": 21, "v": bson.Binary(b"a", 128)}])
    assert column(db.relation("π v (τ id (σ id ≥ 20 (S)))")) == [key.bytes, b"a"]


def test_spark(db, spark):
    db.connection("s", spark)
    name = f"s.binary_{uuid.uuid4().hex}"
    declare(db).write_table(name)
    assert column(db.relation(f"π v (τ v, id ({name}))")) == QUERIES["π v (τ v, id (T))"]
    assert column(db.relation(f"γ MAX(v) → m (σ v < X'80' ({name}))")) == [b"a "]
    calls = [call for call in FUNCTIONS if not any(word in call for word in ("FROM_HEX", "AS BINARY", "FROM_BASE64"))]
    computed = db.relation(f"τ id (π id, {', '.join(f'{call} → r{n}' for n, call in enumerate(calls))} ({name}))")
    assert rows(computed)[:-1] == [(id_, *(FUNCTIONS[call](value) for call in calls)) for id_, value in ROWS[:-1]]
    assert "BASE64" in sent(computed)[0]
    assert column(db.relation(f"π FROM_HEX(TO_HEX(v)) → r (σ id = 1 ({name}))")) == [b"a\0"]
