"""A limit of a server is no error of the user's: what passes one runs here."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy

import relix
from tests.support.databases import Database, execute, rows, sent
from tests.support.servers.postgres import fresh_database

pytestmark = pytest.mark.slow

SMALL = "CREATE TABLE t (id INT, s VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (2, NULL)"


def listed(form, count, between=", "):
    return between.join(form.format(i) for i in range(count))


def chain_of_joins(count):
    return " ⋈ ".join(f"π id, id + {i} → c{i} (d.t)" for i in range(count))


def declined(database, query, reason):
    """The rows of a query that a foreseen limit keeps here. Nothing is sent in vain."""
    plan, result = database.plan(query), database.relation(query).run()
    assert reason in plan, plan[:2000]
    assert sum(event.code == "PUSHDOWN" for event in result.events) == plan.count("PushedScan")
    return sorted(map(tuple, result.rows), key=repr)


@pytest.fixture
def database(request):
    return request.getfixturevalue(request.param).create(SMALL)


@pytest.mark.parametrize(
    ("database", "width", "most"),
    [("pg", 900, "1,664"), pytest.param("lite", 1000, "2,000", marks=pytest.mark.soak)],
    indirect=["database"],
)
def test_a_join_of_two_wide_tables(database, width, most):
    for name in "ab":
        database.create(f"CREATE TABLE {name} (id INT, {listed(name + '{} INT', width)})")
        database.create(f"INSERT INTO {name} (id, {name}7) VALUES (1, 7)")
    (row,) = declined(database, "d.a ⋈ d.b", f"at most {most} results")
    assert (len(row), row[8], row[width + 8]) == (2 * width + 1, 7, 7)
    assert database.pushed("π a7, b7 (d.a ⋈ d.b)") == [(7, 7)]


def test_a_view_that_is_too_wide_stays_here_for_each_reader(pg):
    pg.create(SMALL).session.define(f"Wide := {{ δ (π id, {listed('id + {0} → c{0}', 1700)} (d.t)) }};")
    assert declined(pg, "π c1 (σ id = 1 (Wide)) ∪ π c2 (σ id = 2 (Wide))", "at most 1,664 results") == [(2,), (4,)]


def test_views_that_sqlite_would_plan_too_often(lite):
    views = (f"V{n + 1} := {{ π id + 1 → id (V{n}) ∪ π id + 2 → id (V{n}) }};" for n in range(9))
    lite.create(SMALL).session.define("V0 := { d.t };" + "".join(views))
    assert declined(lite, "V9", "at most 64 copies of one view") == [(n,) for n in range(10, 21)]


def test_many_arguments(pg, lite):
    first = f"π Coalesce({listed('NULLIF(id, 1 + 0 * {})', 200)}, 9) → v (d.t)"
    assert declined(lite.create(SMALL), first, "127 arguments") == [(2,), (9,)]
    assert sorted(pg.create(SMALL).pushed(first)) == [(2,), (9,)]
    assert declined(pg, f"π CONCAT({listed('s', 200)}) → v (d.t)", "100 arguments") == [("",), ("a" * 200,)]


@pytest.mark.parametrize(("database", "most"), [("lite", 64), ("maria", 61)], indirect=["database"])
def test_a_join_of_many_tables(database, most):
    half = chain_of_joins(35)
    query = f"π id, c34, last (({half}) ⋈ π id, c34 + 1 → last ({half.replace('+', '-')}))"
    assert declined(database, query, f"{most} tables") == [(1, 35, -32), (2, 36, -31)]


def test_a_long_pattern(lite):
    assert declined(lite.create(SMALL), f"σ s LIKE '{'a' * 60_000}%' (d.t)", "50,000 bytes") == []


def test_text_that_the_databases_encoding_lacks(postgres, tmp_path):
    options = "TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C'"
    with fresh_database(postgres, options) as url, closing(Database(url, tmp_path)) as latin:
        latin.create("CREATE TABLE t (id INT, s TEXT); INSERT INTO t VALUES (1, 'é'), (2, NULL)")
        query = "π '€' → c, MD5(IIf(id = 1, 'é', '')) → m, Trim(CStr(id)) → n (σ id = 1 (d.t))"
        assert declined(latin, query, "not in UTF-8") == [("€", "66ddcd97cfdeabb2f6fb8a999b4bc76f", "1")]
        assert latin.rows("π Coalesce(s, '€') (σ s = '€' ∨ id = 2 (d.t))") == [("€",)]
        assert rows(latin.session.sql("d", "SELECT 1 AS n").project("'€'")) == [("€",)]
        assert latin.pushed("π 'plain' → c (σ id = 1 (d.t))") == [("plain",)]


def test_a_lower_stack_than_is_usual(postgres_db, tmp_path):
    execute(postgres_db, f"{SMALL}; ALTER DATABASE {postgres_db.rpartition('/')[2]} SET max_stack_depth = '100kB'")
    execute(postgres_db, "CREATE TABLE f AS SELECT id, 0.5::float8 AS x FROM t")
    for target in (postgres_db, engine := sqlalchemy.create_engine(postgres_db.replace(":", "+psycopg:", 1))):
        with relix.open() as db:
            result = db.connection("d", target).relation(f"π {listed('x', 300, ' + ')} → v (σ id = 2 (d.f))").run()
        assert result.rows == [(150.0,)]
        queries = [each.description for each in result.events if each.code == "PUSHDOWN"]
        assert [("WHERE" in each, each.count("+")) for each in queries] == [(True, 299), (True, 0)]
    engine.dispose()


def test_a_callers_sqlite_with_lower_limits(db, tmp_path):
    execute(url := f"sqlite:///{tmp_path}/t.db", SMALL)
    engine = sqlalchemy.create_engine(url)
    limits = {sqlite3.SQLITE_LIMIT_COMPOUND_SELECT: 2, sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 20}
    sqlalchemy.event.listen(engine, "connect", lambda driver, _: [driver.setlimit(*each) for each in limits.items()])
    db.connection("d", engine)
    union = db.relation(listed("π id + {} → n (σ id = 1 (d.t))", 4, " ⊎ "))
    assert sorted(rows(union)) == [(1,), (2,), (3,), (4,)]
    refused, *simpler = sent(union)
    assert "UNION" in refused and all("WHERE" in each and "UNION" not in each for each in simpler)
    # The simple query is the one that was refused, so only a bare scan is left.
    pattern = db.relation(f"σ s LIKE 'a{'%b' * 20}' ∨ id = 2 (d.t)")
    assert list(pattern.stream()) == [(2, None)]
    assert ["WHERE" in each for each in sent(pattern)] == [True, False]
    with pytest.raises(relix.QueryExecutionError, match="pattern too complex"):
        db.sql("d", f"SELECT id FROM t WHERE s LIKE '{'a' * 30}'").to_list()
    engine.dispose()


def test_a_query_and_a_value_longer_than_the_packet(maria):
    maria.create(SMALL).create("CREATE VIEW long_texts AS SELECT id, REPEAT('a', 9000000) AS s FROM t WHERE id = 1")
    assert maria.values("π Len(s + s) (d.long_texts)") == [18_000_000]
    with maria.session.transaction("d"):
        wanted = maria.session.relation("π id (σ id = 1 ∧ s ≠ $s (d.t))", s="b" * 17_000_000)
        assert rows(wanted) == [(1,)]


def test_a_command_longer_than_mongodb_takes(db, mongo_db):
    mongo_db["t"].insert_many([{"id": 1, "s": "a"}, {"id": 2, "s": "b"}])
    db.connection("d", mongo_db).define('source T from d { table: "t", schema: { id: NUMBER, s: STRING } };')
    texts = {f"s{i}": str(i) * 1_700_000 for i in range(10)}
    query = db.relation(f"π {listed('IIf(id > 0, $s{0}, NULL) → n{0}', 10)} (T)", **texts)
    assert "bytes in one query" in query.optimized().explain()
    assert query.to_list()[0] == tuple(texts.values())
