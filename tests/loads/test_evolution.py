"""`evolve=True` adds columns and widens types. Without it, the refusal lists what differs."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import relix
from tests.support.warehouse import only

pytestmark = pytest.mark.slow

NOON = datetime(2024, 3, 1, 12, 0, 0, 5, tzinfo=UTC)
MIDNIGHT = datetime(2024, 3, 1, tzinfo=UTC)
SERVERS, SIZED = ("postgres", "mariadb", "mysql"), ("postgres", "mariadb", "mysql", "duckdb")
# A type, a value as SQL and in Python, one that needs a wider type, and the backends where it does.
WIDENINGS = [
    ("smallint", "-7", -7, 70_000, SIZED),
    ("integer", "7", 7, -(2**40), SIZED),
    ("bigint", "7", 7, 2**70, SIZED),
    ("integer", "2147483647", 2**31 - 1, Decimal("0.125"), (*SIZED, "sqlite")),
    ("integer", "7", 7, 1.5, (*SIZED, "sqlite")),
    ("decimal(4, 2)", "-99.99", Decimal("-99.99"), Decimal("1234.00000001"), SIZED),
    ("int unsigned", "4294967295", 2**32 - 1, -1, ("mariadb", "mysql")),
    ("varchar(3)", "'éé'", "éé", "é" * 4, SERVERS),
    ("char(3)", "'a'", "a", "abcd", SERVERS),
    ("tinytext", "'a'", "a", "é" * 200, ("mariadb", "mysql")),
    ("varbinary(2)", "x'00'", b"\0", b"\0\1\2", ("mariadb", "mysql")),
    ("real", "6.1", 6.1, 0.1 + 0.2, ("postgres", "duckdb")),
    ("date", "'2024-03-01'", MIDNIGHT, NOON, SIZED),
    ("timestamp(0)", "'2024-03-01'", MIDNIGHT, NOON, ("postgres", "duckdb")),
    ("datetime", "'2024-03-01'", MIDNIGHT, NOON, ("mariadb", "mysql")),
]


def read(dw):
    return dw.db.relation("τ id (dw.t)").to_list()


def test_each_narrow_column_is_widened_and_keeps_its_values(dw):
    cases = {f"v{i}": each for i, each in enumerate(WIDENINGS) if dw.kind in each[4]}
    dw.run(f"""CREATE TABLE t (id integer, {", ".join(f"{name} {each[0]}" for name, each in cases.items())});
        INSERT INTO t VALUES (1, {", ".join(each[1] for each in cases.values())})""")
    row = {"id": 2, **{name: each[3] for name, each in cases.items()}, "new": "x"}
    with pytest.raises(relix.QueryExecutionError, match=r"the table has no column 'new'.* evolve=True") as refusal:
        dw.write([row], "append")
    assert [name for name in cases if f"widen column '{name}'" not in str(refusal.value)] == []
    assert len(dw.rows()[0]) == len(cases) + 1
    assert len(dw.write([row], "upsert", "id", evolve=True).altered) == len(cases) + 1
    assert read(dw) == [(1, *(each[2] for each in cases.values()), None), tuple(row.values())]
    assert dw.write([row], "upsert", "id", evolve=True).altered == ()


def test_a_column_whose_values_fit_is_left_alone_and_none_is_dropped(dw):
    dw.run("CREATE TABLE t (id smallint, price decimal(9, 2), name varchar(5), day date, kept int DEFAULT 3)")
    row = {"id": 1, "price": Decimal("1.500"), "name": "ééééé", "day": MIDNIGHT}
    assert dw.write([row], "append", evolve=True).altered == ()
    assert read(dw) == [(1, 1.5, "ééééé", date(2024, 3, 1), 3)]
    with pytest.raises(relix.QueryExecutionError, match="does not hold a STRING"):
        dw.write({"id": ["a"]}, "append", evolve=True)


@only("postgres", "mariadb", "duckdb")
def test_the_last_row_of_many_decides_and_the_query_may_read_the_table(dw):
    dw.run("CREATE TABLE t (id smallint); INSERT INTO t VALUES (1)")
    dw.db.define('source N from generator { name: "Range", lo: "1", hi: "70000" };')
    rows = dw.db.relation("π id * IIf(n = 70000, n, 1) → id (dw.t × N)")
    with pytest.raises(relix.QueryExecutionError, match=r"(?i)'id' is smallint.* 70000 does not fit. evolve=True"):
        rows.write_table("dw.t", "replace")
    assert dw.rows() == [(1,)]
    assert rows.write_table("dw.t", "replace", evolve=True).altered[0].startswith("widened column 'id' from")
    assert dw.ask("SELECT count(*), max(id) FROM t") == [(70_000, 70_000)]


@only("postgres", "mariadb", "mysql")
def test_a_widened_column_keeps_its_constraints_and_takes_its_source_s_size(dw):
    dw.run("""CREATE TABLE t (id int, k varchar(2) NOT NULL DEFAULT 'a,' UNIQUE);
        CREATE TABLE s (id int, k varchar(40), extra decimal(7, 3)); INSERT INTO s VALUES (1, 'abc', 1)""")
    altered = dw.db.relation("dw.s").write_table("dw.t", "append", evolve=True).altered
    assert ["(7,3)" in altered[0], altered[1].endswith("varchar(40)")] == [True, True]
    dw.run("INSERT INTO t (id) VALUES (2)")
    for value in ("NULL", "'abc'"):
        with pytest.raises(Exception, match=r"(?i)null|duplicate"):
            dw.run(f"INSERT INTO t (k) VALUES ({value})")
    assert dw.rows() == [(1, "abc", 1), (2, "a,", None)]


def test_a_failed_write_takes_its_changes_back_where_the_server_can(dw):
    dw.run("CREATE TABLE t (id int PRIMARY KEY, v integer); INSERT INTO t VALUES (1, 1)")
    with pytest.raises(relix.QueryExecutionError, match=r"(?i)duplicate|unique") as failure:
        dw.write({"id": [1], "v": [0.5], "new": [2]}, "append", evolve=True)
    if dw.kind in ("mariadb", "mysql"):
        assert "cannot take back the changes to the table's columns" in str(failure.value)
        assert dw.rows() == [(1, 1, None)]
    else:
        assert dw.rows() == read(dw) == [(1, 1)]


@only("sqlite")
@pytest.mark.parametrize("table", ["t (id integer PRIMARY KEY)", "t (id integer) STRICT"])
def test_sqlite_keeps_a_type_that_decides_how_values_are_stored(dw, table):
    dw.run(f"CREATE TABLE {table}")
    with pytest.raises(relix.QueryExecutionError, match="column 'id'"):
        dw.write({"id": [0.5]}, "append", evolve=True)
    assert dw.ask("PRAGMA integrity_check") == [("ok",)]


@only("sqlite")
def test_sqlite_changes_only_the_type_of_that_column(dw):
    definition = 'CREATE TABLE t (id INT CHECK (id IN (1, "n m")), -- , "n m" INT\n "n m" {} NOT NULL, o INT)'
    dw.run(definition.format("INT"))
    dw.write({"id": [1], "n m": [Decimal("0.5")]}, "append", evolve=True)
    assert dw.ask("SELECT sql FROM sqlite_master") == [(definition.format("DECIMAL(20,1)"),)]


@pytest.mark.parametrize("options", [{}, {"rejects": "bad.csv", "filename": "file"}])
def test_a_text_column_gets_a_file_s_own_text_whatever_tonight_s_values_look_like(dw, tmp_path, options):
    dw.run("CREATE TABLE t (id varchar(9), flag varchar(9), seen varchar(30), n decimal(5, 2))")
    dw.run("INSERT INTO t (id) VALUES ('A'), ('1.10')")
    (tmp_path / "t.csv").write_text("id,flag,seen,n\n1.10,TRUE,2024-03-01 03:04:05+02:00,2.50\n7,,,\n0,,,\n")
    rows = dw.db.read_csv("t.csv", **options).select("id > 0").project("id", "flag", "seen", "n")
    assert rows.write_table("dw.t", "upsert", "id").updated == 1
    assert dw.rows() == [("1.10", "TRUE", "2024-03-01 03:04:05+02:00", 2.5), ("7", *[None] * 3), ("A", *[None] * 3)]


def test_a_column_that_is_empty_tonight_fits_any_type_and_a_new_one_waits_for_a_value(dw, tmp_path):
    dw.run("CREATE TABLE t (id int, n int, day date)")
    altered = []
    for text in ("id,n,day\n", "id,new,n,day\n1,,,\n", "id,new,n,day\n2,10,5,2024-03-01\n"):
        (tmp_path / "t.csv").write_text(text)
        altered.append(len(dw.db.read_csv("t.csv").write_table("dw.t", "upsert", "id", evolve=True).altered))
    assert (altered, read(dw)) == ([0, 0, 1], [(1, None, None, None), (2, 5, date(2024, 3, 1), 10)])
