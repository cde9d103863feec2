"""`write_table` in the mode sync."""

import uuid
from datetime import date, datetime, time

import bson
import pytest

import relix
from tests.support.warehouse import counts, only

TABLE = """CREATE TABLE t (id int PRIMARY KEY, name varchar(9), n int);
    INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', NULL)"""
BEFORE = [(1, "a", 1), (2, "b", 2), (3, "c", None)]


def given(*rows, names=("id", "name", "n")):
    return [dict(zip(names, row, strict=False)) for row in rows]


def test_a_sync_inserts_updates_and_deletes(dw):
    dw.run(TABLE)
    wanted = [(2, "B", 2), (3, "c", None), (4, "d", 4), (5, None, 5)]
    assert counts(dw.write(given(*wanted), "sync", "id")) == (3, 2, 1, 1)
    assert dw.rows() == wanted
    assert counts(dw.write(given(*wanted), "sync", "id")) == (0, 0, 0, 0)


def test_a_missing_table_is_made_and_columns_that_the_relation_lacks_stay(dw):
    assert counts(dw.write(given(*BEFORE), "sync", "id", where="id < 3")) == (2, 2, 0, 0)
    assert counts(dw.write(given((1, "a"), (2, "x")), "sync", "id")) == (1, 0, 1, 0)
    assert dw.rows() == [(1, "a", 1), (2, "x", 2)]


@only("postgres", "mariadb", "sqlite")
def test_equal_rows_fire_no_trigger(dw):
    body = "INSERT INTO log VALUES (NEW.id);"
    trigger = {
        "postgres": f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body} RETURN NEW; END';"
        "CREATE TRIGGER g AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f()"
    }.get(dw.kind, f"CREATE TRIGGER g AFTER UPDATE ON t FOR EACH ROW BEGIN {body} END")
    dw.run(f"{TABLE}; CREATE TABLE log (id int); {trigger}")
    dw.write(given((1, "a", 1), (2, "b ", 2), (3, "c", None)), "sync", "id")
    assert dw.rows("log") == [(2,)]


def test_where_confines_a_sync(dw):
    dw.run(TABLE)
    assert counts(dw.write(given((2, "b", 5), (7, "x", 0), (8, "y", 8)), "sync", "id", where="n >= 2")) == (2, 1, 1, 0)
    assert dw.rows() == [(1, "a", 1), (2, "b", 5), (3, "c", None), (8, "y", 8)]
    # The relation need not have the column.
    assert counts(dw.write(given((8, "z")), "sync", "id", where=relix.col("n") >= 2)) == (1, 0, 1, 1)
    with pytest.raises(relix.QueryExecutionError, match="the key id = 3 in a row that `where` leaves out"):
        dw.write(given((3, "c", 9), (8, "z", 8)), "sync", "id", where="n >= 2")
    assert dw.rows() == [(1, "a", 1), (3, "c", None), (8, "z", 8)]


def test_deleting_every_row_must_be_allowed(dw):
    dw.run(TABLE)
    nothing = dw.db.relation("σ id < 0 (dw.t)")
    with pytest.raises(relix.QueryExecutionError, match=r"delete every row of it \(3\).*allow_delete_all=True"):
        nothing.write_table("dw.t", "sync", "id")
    with pytest.raises(relix.QueryExecutionError, match="every row of it"):
        dw.write(given((9, "z", 9)), "sync", "id")
    with pytest.raises(relix.QueryExecutionError, match="every row for which `where` is true"):
        nothing.write_table("dw.t", "sync", "id", where="id = 1")
    assert dw.rows() == BEFORE
    assert counts(nothing.write_table("dw.t", "sync", "id", allow_delete_all=True)) == (0, 0, 0, 3)
    assert counts(nothing.write_table("dw.t", "sync", "id")) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "x", 1), (3, "c", None), (4, "d", 0.5)], "0.5"),
        ([(1, "x", 1), (1, "y", 1)], "the relation has several rows with the key id = 1"),
        ([(1, "x", 1), (None, "y", 1)], "the relation has a row with the key id = NULL"),
    ],
)
def test_a_sync_that_fails_changes_nothing(dw, rows, message):
    dw.run(TABLE)
    with pytest.raises(relix.QueryExecutionError, match=message):
        dw.write(given(*rows), "sync", "id")
    assert dw.rows() == BEFORE


def test_a_constraint_that_the_last_step_breaks_takes_back_the_others(dw):
    dw.run(TABLE.replace("n int", "n int CHECK (n < 9)"))
    with pytest.raises(relix.QueryExecutionError, match=r"(?i)constraint"):
        dw.write(given((1, "x", 1), (4, "d", 9)), "sync", "id")
    assert dw.rows() == BEFORE


def test_a_sync_evolves_its_table(dw):
    dw.run(TABLE)
    rows = given((1, "a", 1, None), (2, "b", 2, "new"), names=("id", "name", "n", "more"))
    with pytest.raises(relix.QueryExecutionError, match="evolve=True would add column 'more'"):
        dw.write(rows, "sync", "id")
    count = dw.write(rows, "sync", "id", evolve=True)
    assert (counts(count), len(count.altered)) == ((1, 0, 1, 1), 1)
    assert dw.rows() == [(1, "a", 1, None), (2, "b", 2, "new")]


def test_a_sync_is_part_of_a_transaction(dw):
    dw.run(TABLE)
    with pytest.raises(KeyError), dw.db.transaction("dw"):
        dw.write(given((4, "d", 4)), "append")
        assert counts(dw.write(given((1, "x", 1)), "sync", "id")) == (1, 0, 1, 3)
        raise KeyError
    assert dw.rows() == BEFORE
    with dw.db.transaction("dw"):
        dw.write(given((1, "x", 1)), "sync", "id")
    assert dw.rows() == [(1, "x", 1)]


@only("postgres", "mariadb", "sqlite")
def test_a_removed_row_frees_its_unique_value_and_takes_no_reassigned_row_with_it(dw):
    dw.run(
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(9) UNIQUE, n int,"
        "FOREIGN KEY (n) REFERENCES t (id) ON DELETE CASCADE);"
        "INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 2), (4, 'd', 3)"
    )
    wanted = [(1, "a", None), (3, "c", 1), (4, "d", 3), (5, "b", 1)]
    assert counts(dw.write(given(*wanted), "sync", "id")) == (2, 1, 1, 1)
    assert dw.rows() == wanted


@only("mariadb", "sqlite")
def test_a_key_that_changes_its_case_is_another_key(dw):
    collation = "COLLATE NOCASE" * (dw.kind == "sqlite")
    dw.run(f"CREATE TABLE t (k varchar(9) {collation} PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')")
    dw.run(f"CREATE TABLE u (k varchar(9) {collation}); INSERT INTO u VALUES ('a'), ('A')")
    assert counts(dw.write([{"k": "A"}, {"k": "b"}], "sync", "k")) == (1, 1, 0, 1)
    assert counts(dw.write([{"k": "A"}], "sync", "k", table="dw.u")) == (0, 0, 0, 1)
    assert (dw.rows(), dw.rows("u")) == ([("A",), ("b",)], [("A",)])


def test_a_csv_file_is_compared_as_it_would_be_written(dw, tmp_path):
    moment = "timestamp" if dw.kind in ("postgres", "duckdb") else "datetime"
    dw.run(f"CREATE TABLE t (id int, price varchar(9), seen {moment}, ok boolean, note int)")
    (tmp_path / "t.csv").write_text("id,price,seen,ok,note\n1,1.50,2026-01-02,true,\n2,2,2026-01-03,false,\n")
    rows = dw.db.read_csv("t.csv")
    assert counts(rows.write_table("dw.t", "sync", "id")) == (2, 2, 0, 0)
    assert counts(rows.write_table("dw.t", "sync", "id")) == (0, 0, 0, 0)
    dw.run("UPDATE t SET price = '1.5' WHERE id = 1; UPDATE t SET seen = '2026-01-03 10:00:00' WHERE id = 2")
    assert counts(rows.write_table("dw.t", "sync", "id")) == (2, 0, 2, 0)
    assert dw.ask("SELECT price FROM t ORDER BY id") == [("1.50",), ("2",)]


@only("postgres", "mariadb")
def test_a_sync_needs_no_right_to_make_tables(dw):
    dw.run(TABLE)
    with dw.as_user("SELECT, INSERT, UPDATE, DELETE ON t"):
        assert counts(dw.write(given((1, "x", 1), (4, "d", 4)), "sync", "id")) == (2, 1, 1, 2)
    assert dw.rows() == [(1, "x", 1), (4, "d", 4)]


@only("postgres")
def test_a_policy_that_hides_a_row_from_the_deletion_is_an_error(dw):
    dw.run(f"{TABLE}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t FOR SELECT USING (true)")
    with dw.as_user("SELECT, DELETE ON t"), pytest.raises(relix.QueryExecutionError, match="a policy keeps rows"):
        dw.write(given(BEFORE[0]), "sync", "id")


@only("postgres")
def test_stored_types_travel_through_a_sync(dw):
    columns = "id uuid PRIMARY KEY, span int4range, doc jsonb, tags text[], wait interval"
    rows = (
        """(md5('a')::uuid, '[1,5)', '{"a": 1.50}', '{x,y}', '1 mon'), (md5('b')::uuid, NULL, NULL, NULL, '30 days')"""
    )
    dw.run(f"CREATE TABLE s ({columns}); CREATE TABLE t ({columns}); INSERT INTO s VALUES {rows}")
    dw.run("INSERT INTO t (id) VALUES (md5('a')::uuid), (md5('c')::uuid)")
    assert counts(dw.db.relation("dw.s").write_table("dw.t", "sync", "id")) == (2, 1, 1, 1)
    assert dw.ask("SELECT t::text FROM t ORDER BY 1") == dw.ask("SELECT s::text FROM s ORDER BY 1")
    assert dw.db.relation("dw.s").write_table("dw.t", "sync", "id") == 0


def test_a_collection_is_synced(db, mongodb_primary, replicated_mongo_db):
    collection = replicated_mongo_db["t"]
    day = datetime(2026, 1, 2)
    collection.insert_many([{"id": i, "day": day, "own": i} for i in (1, 2, 3)])
    db.define(f'connection m from mongodb {{ uri: "{mongodb_primary}", database: "{replicated_mongo_db.name}" }};')
    rows = db.table("Given", [{"id": 1, "day": day.date()}, {"id": 2, "day": date(2027, 1, 1)}, {"id": 4, "day": None}])
    assert counts(rows.write_table("m.t", "sync", "id")) == (2, 1, 1, 1)
    assert list(collection.find({}, {"_id": 0}).sort("id")) == [
        {"id": 1, "day": day, "own": 1},
        {"id": 2, "day": datetime(2027, 1, 1), "own": 2},
        {"id": 4, "day": None},
    ]
    assert rows.write_table("m.t", "sync", "id") == 0


def test_the_options_of_a_sync_are_for_a_sync(db):
    rows = db.table("Given", given(*BEFORE))
    with pytest.raises(relix.AnalysisError, match="a sync needs keys"):
        rows.write_table("dw.t", "sync")
    with pytest.raises(relix.AnalysisError, match="only a sync takes where"):
        rows.write_table("dw.t", "replace", where="id = 1")


def sync_twice(rows, keys="id", **options):
    """The counts of a sync, after which another finds nothing to do."""
    first, second = (counts(rows.write_table("dw.t", "sync", keys, **options))[1:] for _ in range(2))
    assert second == (0, 0, 0)
    return first


@only("postgres", "mariadb", "duckdb")
def test_a_uuid_in_another_spelling_is_the_same_key(dw):
    ids = [f"abcdef0{i}-e89b-12d3-a456-426655440000" for i in range(5)]
    dw.run("CREATE TABLE t (id uuid PRIMARY KEY, name uuid, own int)")
    dw.run("INSERT INTO t VALUES " + ", ".join(f"('{each}', '{each}', 7)" for each in ids[:4]))
    spelled = [ids[0].upper(), f"{{{ids[1].upper()}}}", ids[2].replace("-", ""), ids[4].upper()]
    assert sync_twice(dw.db.table("Given", given(*zip(spelled, spelled, strict=True)))) == (1, 0, 1)
    assert dw.ask("SELECT count(own) FROM t") == [(3,)]


def test_a_text_column_is_compared_with_the_text_that_it_would_be_given(dw):
    dw.run("CREATE TABLE t (id varchar(9) PRIMARY KEY, name varchar(20), n varchar(9))")
    dw.run("INSERT INTO t VALUES ('01', 'a', NULL), ('2', 'n/a', '[1]'), ('3', '2026-01-02', '[2,3]'), ('x', '', '')")
    day = date(2026, 1, 2)
    assert sync_twice(dw.db.table("Given", given((1, day, []), (2, day, [1]), (3, day, [2, 3])))) == (1, 1, 2)
    assert dw.rows() == [("1", "2026-01-02", "[]"), ("2", "2026-01-02", "[1]"), ("3", "2026-01-02", "[2,3]")]
    assert sync_twice(dw.db.table("Mixed", given((1, 5), (2, "2026-01-02"), (3, {"a": 1})))) == (0, 2, 0)


def test_iso_text_and_booleans_are_compared_as_their_columns_hold_them(dw):
    moment = "timestamp" if dw.kind in ("postgres", "duckdb") else "datetime"
    dw.run(f"CREATE TABLE t (id {moment} PRIMARY KEY, name date, n int)")
    dw.run("INSERT INTO t VALUES ('2026-01-02 10:00:00', '2026-01-02', 1), ('2026-01-03 10:00:00', NULL, 5)")
    rows = given(("2026-01-02T12:00:00+0200", "2026-01-02", True), ("2026-01-03 09:00:00-01", None, False))
    assert sync_twice(dw.db.table("Given", rows)) == (0, 1, 0)
    with pytest.raises(relix.QueryExecutionError, match="'name' is a DATE, which does not hold a NUMBER"):
        dw.write(given(("2026-01-02 10:00:00", 5)), "sync", "id")
    with pytest.raises(relix.QueryExecutionError, match="would lose its time of day"):
        dw.write(given(("2026-01-02 10:00:00", "2026-01-02 01:00:00")), "sync", "id")


def test_a_file_with_only_a_header_empties_a_table_if_that_is_allowed(dw, tmp_path):
    dw.run(TABLE)
    with pytest.raises(relix.QueryExecutionError, match="'id' is a NUMBER in the table, which does not hold '1'"):
        dw.write(given(("1", "a", 1)), "sync", "id")
    (tmp_path / "t.csv").write_text("id,name,n\n")
    assert sync_twice(dw.db.read_csv("t.csv"), allow_delete_all=True) == (0, 0, 3)


@only("sqlite")
@pytest.mark.parametrize("where", ["dw.t.id < 3", "id < 3 ∧ n > 0", "id IN (π k (Chosen))"])
def test_where_confines_the_relation_by_each_condition_whose_columns_it_has(dw, where):
    dw.run(TABLE)
    dw.db.table("Chosen", {"k": [1, 2]})
    assert sync_twice(dw.db.table("Given", given((1, "x"), (3, "y"), (4, "z"))), where=where) == (0, 1, 1)
    assert dw.rows() == [(1, "x", 1), (3, "c", None)]


@only("sqlite")
def test_a_time_is_the_same_key_however_sqlite_spells_it(dw):
    stored = [
        ("2026-01-02T10:00:00", "10:00", 0),
        ("2026-01-01T23:00:00.000001-11:00", "10:00:00.000", 0),
        ("2026-01-02 10:00:00.500Z", "10:00:00", 0),
        ("2026-01-02 10:00:00.000000", "10:00:00.5", 0),
        ("9999-12-31T00:00:00", "00:00", 0),
    ]
    dw.run("CREATE TABLE t (id datetime, name time, n int, PRIMARY KEY (id, name))")
    dw.run(f"INSERT INTO t VALUES {', '.join(map(str, stored))}")
    wanted = [(datetime(2026, 1, 2, 10, 0, 0, each), time(10), 1) for each in (0, 1, 500_000)]
    assert sync_twice(dw.db.table("Given", given(*wanted)), ["id", "name"]) == (0, 3, 2)
    assert counts(dw.write(given(*wanted), "upsert", ["id", "name"])) == (3, 0, 3, 0)
    assert sorted(dw.rows()) == sorted((*each[:2], 1) for each in stored[:3])


@only("sqlite")
def test_a_rejected_line_does_not_delete_its_row(dw, tmp_path):
    dw.run(TABLE)
    (tmp_path / "t.csv").write_text("id,n\n1,1\n2,two\n3,3\n")
    rows = dw.db.read_csv("t.csv", schema={"id": "NUMBER", "n": "NUMBER"}, rejects="bad.csv")
    with pytest.raises(relix.QueryExecutionError, match=r"rejected 1 row to bad.csv, and a sync would take"):
        rows.write_table("dw.t", "sync", "id")
    assert dw.rows() == BEFORE
    dw.run("DELETE FROM t WHERE id = 2")
    assert sync_twice(rows) == (0, 1, 0)


@only("postgres", "mariadb", "sqlite")
def test_a_deletion_does_not_cascade_to_a_row_that_should_stay(dw):
    parent = "t" if dw.kind == "sqlite" else "t (id)"
    dw.run(
        f"CREATE TABLE t (id int PRIMARY KEY, name varchar(9), n int, FOREIGN KEY (n) REFERENCES {parent} "
        "ON DELETE CASCADE); INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 2)"
    )
    before = dw.rows()
    for rows, where in ((given(before[0], before[2]), None), (given(before[0]), "id < 3")):
        with pytest.raises(relix.QueryExecutionError, match=r"foreign key \(n\) is ON DELETE CASCADE"):
            dw.write(rows, "sync", "id", where=where)
    assert dw.rows() == before
    assert sync_twice(dw.db.table("Given", given(before[0]))) == (0, 0, 2)


@pytest.mark.parametrize(
    ("key", "make"), [("_id", lambda: bson.Binary.from_uuid(uuid.uuid4())), ("ref", bson.ObjectId)]
)
def test_a_document_is_found_by_a_key_that_reads_as_text(db, mongodb_primary, replicated_mongo_db, key, make):
    ids, store = [make() for _ in range(4)], replicated_mongo_db
    store["s"].insert_many([{key: each, "n": n} for n, each in enumerate(ids[:3])])
    store["t"].insert_many([{key: each, "n": 1} for each in ids[1:]])
    db.define(f'connection m from mongodb {{ uri: "{mongodb_primary}", database: "{store.name}" }};')
    assert counts(db.relation(f"π {key}, n (m.s)").write_table("m.t", "sync", key)) == (2, 1, 1, 1)
    copy, source = ([(each[key], each["n"]) for each in store[name].find().sort("n")] for name in "ts")
    assert copy == source
