"""A new relation sees a table or a file as it is now, and an older one keeps its heading."""

from contextlib import closing

import pytest

import relix
from tests.support.databases import Database, rows


@pytest.fixture(params=["postgres_db", "mariadb_db", "sqlite"])
def d(request, tmp_path):
    url = f"sqlite:///{tmp_path}/t.db" if request.param == "sqlite" else request.getfixturevalue(request.param)
    with closing(Database(url, tmp_path)) as database:
        yield database.create("CREATE TABLE t (k INT PRIMARY KEY, v INT NOT NULL); INSERT INTO t VALUES (1, 2)")


def test_an_added_column(d):
    d.session.define("V := { σ k > 0 (d.t) }; W := { δ (V) }; def f(): RELATION := { W };")
    makers = [lambda: d.relation("d.t"), lambda: d.relation("f()"), lambda: d.session.script("query W;")[0]]
    makers.append(lambda: d.relation("V"))
    for added, make in enumerate(makers):
        old = make()
        assert rows(old) == [(1, 2, *[3] * added)]
        d.create(f"ALTER TABLE t ADD COLUMN c{added} INT DEFAULT 3")
        assert rows(make()) == [(1, 2, *[3] * (added + 1))]
        assert rows(old) == [(1, 2, *[3] * added)]


def test_a_dropped_column_fails_only_what_reads_it(d):
    d.session.define("Broken := { π v (d.t) };")
    old = d.relation("d.t")
    d.create("ALTER TABLE t DROP COLUMN v")
    assert rows(d.relation("d.t")) == rows(old.project("k")) == [(1,)]
    with pytest.raises(relix.QueryExecutionError, match="no column 'v'"):
        old.to_list()
    with pytest.raises(relix.AnalysisError, match="no column 'v'"):
        d.relation("Broken")
    assert rows(d.session.script("Broken := { π k (d.t) }; query Broken;")[0]) == [(1,)]


def test_a_table_made_again_with_other_types(d):
    assert rows(d.relation("d.t")) == [(1, 2)]
    d.create("DROP TABLE t; CREATE TABLE t (k TEXT, v INT); INSERT INTO t VALUES ('a', 2)")
    assert rows(d.relation("σ k = 'a' (d.t)")) == [("a", 2)]


@pytest.mark.parametrize("name", ["d.t", "V", "Declared"])
def test_dropped_constraints_are_not_relied_on(d, name):
    d.session.define('V := { d.t }; source Declared from d { table: "t", schema: { k: NUMBER, v: NUMBER } };')
    queries = [f"λ 1 (τ v DESC ({name}))", f"λ 1 (τ v ({name}))", f"σ v = 2 (δ ({name}))"]
    assert [rows(d.relation(each)) for each in queries] == [[(1, 2)]] * 3
    d.create("DROP TABLE t; CREATE TABLE t (k INT, v INT); INSERT INTO t VALUES (1, 2), (1, 2), (3, NULL)")
    assert [rows(d.relation(each)) for each in queries] == [[(1, 2)]] * 3


def test_a_changed_collation(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/t.db", tmp_path)) as d:
        for collation in ("BINARY", "NOCASE"):
            d.create(f"DROP TABLE IF EXISTS t; CREATE TABLE t (s TEXT COLLATE {collation})")
            d.create("INSERT INTO t VALUES ('a'), ('A')")
            assert rows(d.relation("σ s = 'a' (d.t)")) == [("a",)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_whose_heading_changed(tmp_path, kind):
    with relix.open(base_dir=tmp_path) as db:

        def write(**columns):
            getattr(db.table("Given", columns), f"write_{kind}")(f"f.{kind}")

        write(a=[1])
        old = getattr(db, f"read_{kind}")(f"f.{kind}", name="F")
        db.define("V := { δ (F) };")
        write(a=[1], b=[2])
        assert rows(db.relation("π b (V)")) == [(2,)]
        assert rows(old) == [(1,)]
        write(a=["x"], b=[2])
        assert rows(db.relation("σ a = 'x' (F)")) == [("x", 2)]
