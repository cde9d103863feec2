"""Postgres's stored types travel. The server itself compares each copy with its original."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest

import relix
from tests.support.databases import ask

OWN_TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'ok');
    CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0);
    CREATE TYPE pair AS (n numeric(4,1), t text, tags int[]);
"""
WIDE = "1234567890123456789012345678901234567890.0123456789"
VALUES = {
    "smallint": "-32768",
    "integer": "2147483647",
    "bigint": "-9223372036854775808",
    "numeric(9,2)": "12.00",
    "numeric": f"{WIDE}00",
    "numeric(50,10)": WIDE,
    "numeric(3,-2)": "12300",
    "real": "7.038531e-26",
    "double precision": "NaN",
    "money": "-12.34",
    "oid": "4294967295",
    "boolean": "t",
    "text": 'a "b", \\ c',
    "varchar(12)": "twelve chars",
    "char(5)": "ab",
    "name": "é",
    '"char"': "x",
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "bytea": "\\x00ff",
    "bit(1)": "1",
    "bit(5)": "00101",
    "varbit(9)": "001",
    "date": "2024-02-29",
    "time(3)": "23:59:59.999",
    "timetz(2)": "01:02:03.45+05:30",
    "timestamp": "2024-01-01 01:02:03.456789",
    "timestamptz(0)": "2024-01-01 01:02:03+02",
    "interval": "1 month -2 days 25:00:00",
    "interval year to month": "1 year 2 months",
    "inet": "10.0.0.1",
    "cidr": "10.1.0.0/16",
    "macaddr": "08:00:2b:01:02:03",
    "macaddr8": "08:00:2b:01:02:03:04:05",
    "int4range": "[1,5)",
    "tstzrange": "[2024-01-01,infinity)",
    "nummultirange": "{[1.0,2),[3,)}",
    "point": "(0.1,1e300)",
    "line": "{1,2,3}",
    "lseg": "[(0,0),(1,1)]",
    "box": "(1,1),(0,0)",
    "path": "[(0,0),(1,1)]",
    "polygon": "((0,0),(1,1),(1,0))",
    "circle": "<(0,0),2>",
    "tsvector": "cat:1A dog:2",
    "tsquery": "cat & !dog",
    "xml": "<a b='c'>d</a>",
    "pg_lsn": "16/B374D848",
    "jsonpath": "$.a[*]",
    "json": '{"b": 1.0,  "b": [1e400]}',
    "jsonb": "null",
    "mood": "ok",
    "price": "1.50",
    "pair": '(1.5,"a ""b""","{1,2}")',
    "int[]": "[0:1][2:3]={{1,2},{3,NULL}}",
    "text[]": '{"a,b",NULL,"NULL",""}',
    "real[]": "{6.1,NaN}",
    "jsonb[]": '{"null",NULL,"[1]"}',
    "box[]": "{(1,1),(0,0);(2,2),(0,0)}",
    "mood[]": "{sad}",
    "pair[]": '{"(1.5,a,)"}',
    "price[]": "{1.50}",
}


def create(pg, values, table="t"):
    """A table with a row of the values and a row of NULLs, in columns c0, c1, …"""
    columns = ", ".join(f"c{i} {each}" for i, each in enumerate(values))
    row = ", ".join(f"$${each}$$" for each in values.values())
    pg.create(f"CREATE TABLE {table} (id int, {columns}); INSERT INTO {table} VALUES (1, {row});")
    return pg.create(f"INSERT INTO {table} (id) VALUES (2)")


def types(url, table):
    query = f"SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{table}'::regclass"
    return [each for (each,) in ask(url, f"{query} AND attnum > 0 ORDER BY attnum")]


def texts(url, table):
    return [each for (each,) in ask(url, f"SELECT r::text FROM {table} r ORDER BY 1")]


def test_every_type_is_copied_to_new_and_existing_columns(pg):
    create(pg.create(OWN_TYPES), VALUES)
    pg.session.table("Ids", [{"id": 1}, {"id": 2}])
    for query, mode in [("d.t", "create"), ("d.t ⋈ Ids", "replace"), ("τ id (d.t)", "upsert")]:
        pg.relation(query).write_table("d.copy", mode, keys="id" if mode == "upsert" else None)
        assert types(pg.url, "copy") == types(pg.url, "t")
        assert texts(pg.url, "copy") == texts(pg.url, "t")


@pytest.mark.parametrize(
    "query",
    [
        "π c0, c1, c2 (σ c1 IS NULL (d.t))",
        "π a, b, c (ρ R(i, a, b, c) (λ 5 (τ id (d.t))))",
        "π c0, c1, c2 (σ id = 1 (d.t)) ⊎ π c0, c1, c2 (σ id = 2 (d.t))",
        "π B.c0, B.c1, A.c2 (ρ A (d.t) ⨝ A.id = B.id ρ B (d.t))",
        "π c0, c1, c2 (V)",
    ],
)
def test_types_and_source_text_pass_through_operators(pg, query):
    create(pg, {"varchar(3)": "abc", "jsonb": "null", "numeric": WIDE})
    pg.session.define("V := { σ id > 0 (d.t) };")
    for table, relation in {"a": pg.relation(query), "b": pg.relation(query).as_written()}.items():
        relation.write_table(f"d.{table}")
        assert types(pg.url, table) == ["character varying(3)", "jsonb", "numeric"]
        assert set(texts(pg.url, table)) == {"(,,)", f"(abc,null,{WIDE})"}


def test_keys_keep_their_types_and_computed_columns_do_not(pg):
    values = {"smallint": "1", "varchar(3)": "abc", "pair": '(1.5,a,"{1,2}")', "numeric(4,1)[]": "{{1.5},{2.0}}"}
    create(pg.create(OWN_TYPES), values)
    pg.relation("δ (d.t)").write_table("d.a")
    assert (types(pg.url, "a"), texts(pg.url, "a")) == (types(pg.url, "t"), texts(pg.url, "t"))
    pg.relation("γ c0, c1, SUM(c0) → n (d.t)").write_table("d.b")
    assert types(pg.url, "b")[:2] == ["smallint", "character varying(3)"]
    pg.relation("π c0, c1 (d.t) ∪ π id + 40000 → c0, c1 + 'd' → c1 (d.t)").write_table("d.c")
    assert types(pg.url, "c") == ["bigint", "text"]


def test_a_database_without_the_type_gets_its_values(pg):
    create(pg.create(OWN_TYPES), {"mood": "ok", "price": "1.50", "pair": "(1.5,a,)", "mood[]": "{sad}"})
    # The same names, for other types.
    pg.create("CREATE SCHEMA other; CREATE DOMAIN other.price AS numeric(6,0); CREATE TYPE other.pair AS (n int)")
    pg.session.connection("e", f"{pg.url}?options=-csearch_path%3Dother")
    pg.relation("σ id = 1 (d.t)").write_table("e.copy")
    assert types(pg.url, "other.copy") == ["integer", "text", "numeric(6,2)", "jsonb", "text[]"]
    found = ask(pg.url, "SELECT * FROM other.copy")
    assert found == [(1, "ok", Decimal("1.50"), {"n": 1.5, "t": "a", "tags": None}, ["sad"])]


def test_arrow_gets_the_nearest_types_and_gives_them_back(pg):
    values = {"smallint": "1", "numeric(9,2)": "3", "real": "6.1", "int[]": "{1,2}", "timestamp": "2024-01-01"}
    table = create(pg, values).relation("τ id (d.t)").to_arrow()
    expected = [pa.int32(), pa.int16(), pa.decimal128(9, 2), pa.float32(), pa.list_(pa.int32())]
    assert table.schema.types[:5] == expected
    pg.session.table("A", table.set_column(5, "c4", table["c4"].cast(pa.timestamp("us")))).write_table("d.copy")
    assert (types(pg.url, "copy"), texts(pg.url, "copy")) == (types(pg.url, "t"), texts(pg.url, "t"))


def test_a_host_is_found_by_its_address_through_the_index(pg):
    pg.create("CREATE TABLE t (ip inet PRIMARY KEY); INSERT INTO t VALUES ('10.0.0.1'), ('10.0.0.1/8'), ('::1')")
    assert pg.pushed("τ ip (d.t)") == [("10.0.0.1",), ("10.0.0.1/8",), ("::1",)]
    assert pg.pushed("σ ip = '10.0.0.1' (d.t)") == [("10.0.0.1",)]
    assert pg.pushed("σ ip = 'nowhere' (d.t)") == []
    assert "Index Cond" in str(ask(pg.url, "EXPLAIN " + pg.sent("σ ip = '10.0.0.1' (d.t)")[0]))


def test_arrays_are_read_at_any_depth(pg):
    values = {
        "int[]": "{{1,2},{3,4}}",
        "text[][]": "{{a},{NULL}}",
        "money[]": "{1.5}",
        "inet[]": "{::1}",
        "bit[]": "{1}",
    }
    create(pg, values)
    assert pg.rows("σ id = 1 (d.t)") == [(1, [[1, 2], [3, 4]], [["a"], [None]], [Decimal("1.5")], ["::1"], [True])]
    with pytest.raises(relix.QueryExecutionError, match=r"column 'c0' .* more dimensions"):
        pg.rows("γ SUM(c0) → n (μ c0 (d.t))")
    pg.session.define('source S from d { table: "t", schema: { c0: ANY } };')
    assert pg.values("γ SUM(c0) → n (μ c0 (μ c0 (S)))") == [10]
    pg.create("INSERT INTO t (id, c0) VALUES (3, '{5}'), (4, '{}')")
    assert pg.values("π c0 (τ id (d.t))") == [[[1, 2], [3, 4]], None, [5], []]


def test_existing_columns_take_values_that_fit_and_refuse_the_rest(pg):
    cases = {
        "money": (Decimal("1.25"), "$1.25", Decimal("1.255")),
        "bit(1)": (True, "1", "10"),
        "bit(3)": ("101", "101", "1011"),
        "name": ("é", "é", "é" * 32),
        "timetz(1)": ("01:02:03.4+01", "01:02:03.4+01", "01:02:03.45+01"),
        "numeric(4,1)[]": ([[Decimal("1.5")]], "{{1.5}}", [Decimal("1.55")]),
        "real[]": ([6.1], "{6.1}", [0.1234567891]),
        "varchar(2)[]": (["ab", None], "{ab,NULL}", ["ab "]),
        "date[]": (["2024-01-01"], "{2024-01-01}", ["2024-01-01T01:00"]),
        "box[]": (["(1,1),(0,0)", None], "{(1,1),(0,0);NULL}", [{"a": 1}]),
        "jsonb[]": ([{"a": 1}], '{"{\\"a\\": 1}"}', 1),
        "pair": ({"n": Decimal("1.5"), "tags": [1]}, "(1.5,,{1})", {"n": Decimal("1.55")}),
    }
    pg.create(OWN_TYPES)
    for number, (native, (fits, text, unfit)) in enumerate(cases.items()):
        pg.create(f"CREATE TABLE t{number} (v {native})")
        pg.session.table(f"Good{number}", [{"v": fits}]).write_table(f"d.t{number}", "append")
        with pytest.raises(relix.QueryExecutionError, match=r"column '?v"):
            pg.session.table(f"Bad{number}", [{"v": unfit}]).write_table(f"d.t{number}", "replace")
        assert ask(pg.url, f"SELECT v::text FROM t{number}") == [(text,)]


def test_json_goes_into_jsonb_unless_a_key_is_repeated(pg):
    create(pg, {"json": "null"}).create("CREATE TABLE b (id int, c0 jsonb)")
    pg.relation("d.t").write_table("d.b", "append")
    pg.create("""INSERT INTO t VALUES (3, '{"a": 1, "a": 2}')""")
    with pytest.raises(relix.QueryExecutionError, match=r"column 'c0' .* repeated key"):
        pg.relation("d.t").write_table("d.b", "replace")
    assert texts(pg.url, "b") == ["(1,null)", "(2,)"]


def test_a_number_past_38_digits_is_carried_whole_but_not_computed_on(pg, tmp_path):
    create(pg, {"numeric(52,12)": f"-{WIDE}", "numeric": "1e80"})
    relation = pg.relation("τ id (d.t)")
    expected = [(1, Decimal(f"-{WIDE}"), 10**80), (2, None, None)]
    assert pg.rows("τ id (d.t)") == list(map(tuple, relation.stream())) == expected
    table = relation.to_arrow()
    assert table.schema.types[1:] == [pa.decimal256(52, 12), pa.string()]
    assert table.to_pylist()[0] == {"id": 1, "c0": Decimal(f"-{WIDE}"), "c1": str(10**80)}
    relation.write_csv("t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == f"1,-{WIDE},{10**80}"
    relation.write_json("t.json")
    found = json.loads((tmp_path / "t.json").read_text(), parse_float=Decimal)
    assert [tuple(each.values()) for each in found] == expected
    with pytest.raises(relix.QueryExecutionError, match="38"):
        pg.rows("π c0 + 1 → n (d.t)")
    with pytest.raises(relix.RelixError, match=r"'c0'.*38"):
        pg.session.materialize("M", relation)


def test_an_array_of_floats_stays_floating_point(pg):
    [found] = create(pg, {"float8[]": "{0.1,1e300,NaN,-Infinity}"}).values("π c0 (σ id = 1 (d.t))")
    assert list(map(repr, found)) == ["0.1", "1e+300", "nan", "-inf"]
