"""DIFF BY: its rows, its errors, and what it moves."""

from datetime import date
from urllib.parse import urlsplit

import pytest

import relix
from tests.support.databases import execute
from tests.support.servers.link import Link
from tests.support.warehouse import only

OLD = [{"id": 1, "name": "Ann", "n": None}, {"id": 2, "name": "Bo", "n": 2}, {"id": 3, "name": "Cy", "n": 3}]
NEW = [{"N": None, "ID": 1, "name": "Ann"}, {"N": None, "ID": 2, "name": "bo"}, {"N": 4, "ID": 4, "name": None}]


@pytest.fixture
def sides(db):
    return db.table("Old", OLD), db.table("New", NEW)


def test_a_diff_has_a_row_for_each_key_that_differs(db, sides):
    old, new = sides
    changes = old.diff(new, "id")
    assert changes.schema().names == ("change", "id", "columns", "old", "new")
    assert [tuple(row) for row in changes.sort("id").to_list()] == [
        ("changed", 2, ["name", "n"], OLD[1], {"id": 2, "name": "bo", "n": None}),
        ("removed", 3, [], OLD[2], None),
        ("added", 4, [], None, {"id": 4, "name": None, "n": 4}),
    ]
    assert changes.node == db.relation("Old DIFF BY (id) New").node == db.relation(changes.render()).node
    assert old.diff(old, ["id", "name"]).count() == 0
    assert changes.to_arrow().num_rows == 3


def test_a_diff_is_a_relation_like_any_other(db, sides):
    db.define("Changes := { Old DIFF BY (id) σ id < 4 (New) };")
    found = db.relation("τ id (π id, old.name → was, new.name → now (σ change = 'changed' (Changes)))")
    assert (
        [tuple(row) for row in found.to_list()]
        == [tuple(row) for row in found.as_written().to_list()]
        == [(2, "Bo", "bo")]
    )
    assert db.relation("π id (Old) DIFF BY (id) π id (New)").count() == 2


def test_the_difference_of_sets_keeps_its_keyword(db, sides):
    assert db.relation("π id (Old) DIFF π id (New)").to_list() == [(3,)]
    with pytest.raises(relix.ParseError, match="EXCEPT takes no BY"):
        db.relation("Old EXCEPT BY (id) New")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Old DIFF BY (id) π id, name, 1 → m (New)", "only the old side has 'n', and only the new side has 'm'"),
        ("Old DIFF BY (idd) New", "idd"),
        ("Old DIFF BY (id, ID) New", "the key 'ID' is listed twice"),
        (
            "Old DIFF BY (id) π id, 1 → name, n (New)",
            "column 'name' of the diff: cannot compare a string with a number",
        ),
        ("ρ (id → change) (Old) DIFF BY (change) ρ (id → change) (New)", "a diff has a column 'change' of its own"),
    ],
)
def test_sides_that_do_not_match_are_refused(db, sides, text, message):
    with pytest.raises(relix.AnalysisError, match=message):
        db.relation(text)


@pytest.mark.parametrize("checksums", [True, False])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("(1, 'a'), (1, 'a'), (2, 'b')", "side of the diff has several rows with the key a = 1, b = 'a'"),
        ("(1, NULL), (2, 'b')", "side of the diff has a row with the key a = 1, b = NULL, and NULL matches nothing"),
    ],
)
def test_a_bad_key_is_an_error_even_where_both_sides_have_it(dw, rows, message, checksums):
    dw.run(f"CREATE TABLE t (a int, b varchar(9)); INSERT INTO t VALUES {rows}")
    with relix.open(techniques={"checksums": checksums}) as db:
        stored = db.connection("dw", dw.url).relation("dw.t")
        changes = stored.diff(db.table("Copy", stored.to_arrow()), ["a", "b"])
        for terminal in (changes.to_list, changes.count):
            with pytest.raises(relix.QueryExecutionError, match=message):
                terminal()


@only("postgres")
@pytest.mark.parametrize(("extra", "message"), [(7, "several rows with the key id = 7"), (None, "id = NULL")])
def test_a_bad_key_of_the_copy_alone_is_found_in_the_buckets_that_differ(dw, extra, message):
    dw.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 5000)")
    stored, copy = dw.db.relation("dw.t"), dw.db.table("Copy", {"id": [*range(1, 5001), extra]})
    for side, changes in (("new", stored.diff(copy, "id")), ("old", copy.diff(stored, "id"))):
        assert "compares checksums first" in changes.explain()
        with pytest.raises(relix.QueryExecutionError, match=f"the {side} side of the diff has .*{message}"):
            changes.to_list()


ROWS = 60_000
FILLED = {
    "postgres": f"SELECT i, md5(i::text), DATE '2020-01-01' + i % 900 FROM generate_series(1, {ROWS}) i",
    "mariadb": f"SELECT seq, md5(seq), DATE '2020-01-01' + INTERVAL seq % 900 DAY FROM seq_1_to_{ROWS}",
}
CREATE = "CREATE TABLE t (id int PRIMARY KEY, code varchar(40), day date); INSERT INTO t {}"


def steps(result):
    return [each.description for each in result.events if each.code == "CHECKSUMS"]


@pytest.mark.parametrize("key", ["id", "code"])
def test_only_checksums_and_the_buckets_that_differ_cross(db, postgres_db, mariadb_db, key):
    execute(postgres_db, CREATE.format(FILLED["postgres"]))
    execute(mariadb_db, CREATE.format(FILLED["mariadb"]))
    execute(mariadb_db, "UPDATE t SET day = '1999-12-31' WHERE id % 1500 = 7; DELETE FROM t WHERE id = 3")
    with Link(urlsplit(postgres_db).port) as one, Link(urlsplit(mariadb_db).port) as other:
        db.connection("p", one.url_for(postgres_db)).connection("m", other.url_for(mariadb_db))
        result = db.relation(f"p.t DIFF BY ({key}) m.t").run()
        moved = one.moved() + other.moved()
        db.relation("p.t ∆ m.t").count()
        assert moved < (one.moved() + other.moved()) / 8
        assert "⟨compares checksums first" in db.relation(f"p.t DIFF BY ({key}) m.t").explain()
    assert sorted(row["old"]["id"] for row in result.rows) == [3, *range(7, ROWS, 1500)]
    assert {row["new"]["day"] for row in result.rows if row["new"]} == {date(1999, 12, 31)}


@only("postgres")
def test_a_diff_falls_back_after_a_sample_where_much_differs(db, dw):
    dw.run(CREATE.format(FILLED["postgres"]))
    stored = db.relation("dw.t")
    changed = db.table("Copy", stored.to_arrow()).project("id", "IIf(Mod(id, 2) = 0, 'x', code) → code", "day")
    result = stored.diff(changed, "id").aggregate("change", "COUNT(*)").run()
    assert result.rows == [("changed", ROWS // 2)]
    assert len(steps(result)) == 2
    assert "all rows are compared, as about" in steps(result)[1]


@only("postgres")
def test_a_server_that_has_both_sides_compares_them_itself(db, dw):
    dw.run(CREATE.format(FILLED["postgres"]) + "; CREATE TABLE u AS SELECT * FROM t WHERE id <> 5")
    result = db.relation("π change, id (dw.t DIFF BY (id) dw.u)").run()
    assert (result.rows, steps(result)) == ([("removed", 5)], [])
    assert sum(each.rows for each in result.events if each.code == "SCAN") == 1


@only("postgres", "mariadb")
def test_every_round_reads_one_snapshot(dw):
    dw.run(CREATE.format(FILLED[dw.kind]))

    def write_between_rounds(event):
        if event.code == "CHECKSUMS":
            dw.run("UPDATE t SET code = 'later' WHERE id IN (8, 9)")

    stored = dw.db.relation("dw.t")
    copy = dw.db.table("Copy", stored.to_arrow()).select("id <> 9")
    (row,) = stored.diff(copy, "id").stream(listener=write_between_rounds)
    assert (row["change"], row["old"]["code"]) == ("removed", "45c48cce2e2d7fbdea1afc51c7c6ad26")
    assert dw.ask("SELECT code FROM t WHERE id = 9") == [("later",)]


@only("mariadb")
def test_a_zero_date_is_not_hashed_as_null(dw):
    dw.run("CREATE TABLE t (id int, at datetime); INSERT INTO t VALUES (1, '0000-00-00')")
    with relix.open(techniques={"checksums": True}) as db:
        stored = db.connection("dw", dw.url).relation("dw.t")
        with pytest.raises(relix.QueryExecutionError, match="holds 0000-00-00"):
            stored.diff(db.table("Copy", [{"id": 1, "at": None}]), "id").to_list()


@only("mariadb")
def test_bytes_whose_hexadecimal_would_pass_mysqls_packets_are_hashed(dw):
    dw.run("CREATE TABLE t (id int, b longblob); INSERT INTO t SELECT 1, REPEAT('a', @@max_allowed_packet / 2 + 1)")
    with relix.open(techniques={"checksums": True}) as db:
        stored = db.connection("dw", dw.url).relation("dw.t")
        assert stored.diff(db.table("Copy", [{"id": 1, "b": None}]), "id").project("columns").to_list() == [(["b"],)]
