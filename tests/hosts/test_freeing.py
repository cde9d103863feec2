"""A long-lived session lets go of what no relation holds."""

import gc
import weakref

import pyarrow as pa
import pytest

import relix
from tests.reliability.servers import Postgres, eventually
from tests.support.databases import execute, rows


@pytest.fixture
def no_collector():
    """The collector does not know how large a table is, so freeing one must not wait for it."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def megabyte(k):
    return pa.table({"n": pa.repeat(k, 125_000)})


@pytest.mark.parametrize(
    "declare",
    [
        lambda db, k: db.table("T", megabyte(k)),
        lambda db, k: db.materialize("T", db.table("Input", megabyte(k)).project("n + 0 → n")),
        lambda db, k: db.source("T", {"n": "NUMBER"}, megabyte(k).to_batches),
    ],
)
def test_a_replaced_table_is_freed_unless_a_relation_holds_it(db, no_collector, declare):
    held = declare(db, -1)
    db.define("Least := { γ MIN(n) → n (T) };")
    before = pa.total_allocated_bytes()
    for k in range(8):
        assert declare(db, k).limit(1).scalar() == k
        assert db.relation("Least").scalar() == k
    assert pa.total_allocated_bytes() - before < 2_500_000
    assert rows(held.distinct()) == [(-1,)]


def test_replaced_functions_views_and_sources_are_freed(db, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    db.table("T", {"n": [1]})
    references = []
    for k in range(3):
        db.function("Add", function := lambda n, k=k: n + k, ["NUMBER"], "NUMBER").read_csv("a.csv", nulls=[f"x{k}"])
        db.define(f"V := {{ π Add(n) + {k} → m (T ⋈ a) }};")
        assert db.relation("V").scalar() == 1 + 2 * k
        references.append([weakref.ref(each) for each in (function, *db.statements()[1:])])
    gc.collect()
    assert [[each() is None for each in found] for found in references] == [[True] * 3, [True] * 3, [False] * 3]


@pytest.mark.slow
def test_only_the_latest_raw_queries_stay_declared_and_older_relations_still_run(tmp_path, monkeypatch):
    monkeypatch.setattr("relix.api.session._MOST_GENERATED_NAMES", 5)
    monkeypatch.setattr("relix.execution.catalog.session_catalog._SWEEP_EVERY", 4)
    execute(url := f"duckdb:///{tmp_path}/a.duckdb", "CREATE TABLE t AS SELECT 1 AS n")
    with relix.open() as db:
        db.connection("d", url)
        first, used = (db.sql("d", "SELECT n + $k AS m FROM t", k=k) for k in (100, 200))
        db.define(f"V := {{ {used.render()} }};")
        for k in [*range(15), 0]:
            assert db.sql("d", "SELECT n + $k AS m FROM t", k=k).scalar() == k + 1
            gc.collect(1)
        assert len(db.statements()) == 3 + 5
        assert (first.scalar(), db.relation("V").scalar()) == (101, 201)


def test_a_variable_that_rotates_leaves_no_connections_behind(postgres_db):
    server, env = Postgres(postgres_db), {}
    with relix.open(env=env) as db:
        db.connection("d", "${URL}")
        for k in [*range(12), 0]:
            env["URL"] = f"{postgres_db}?application_name=turn{k}"
            assert db.relation("d.small").count() == 10
        eventually(lambda: server.connections() <= 8)
