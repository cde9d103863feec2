"""Queries that would run for hours without a server, each spending them in another place."""

import itertools
import random
import time

from tests.support.databases import execute

_COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) AS n FROM c"


def in_duckdb(db, folder):
    db.define('source R from generator { name: "Range", lo: "1", hi: "9000000000000" };')
    return db.relation("γ MAX(n % 7) → m (R)")


def before_the_first_row(db, folder):
    db.define('source R from generator { name: "Range", lo: "1", hi: "9000000000000" };')
    return db.relation("σ n % 7 > n + 1 (R)")


def in_a_recursion(db, folder):
    return db.table("One", [{"n": 1}]).fix("F", lambda found: found.project("n + 1 → n"))


def in_a_loop(db, folder):
    db.table("One", [{"n": 1}])
    return db.relation("ITERATE F (One, π n + 1 → n (F)) ROUNDS 100000000")


def in_an_endless_relation(db, folder):
    db.define('source N from generator { name: "Naturals" };')
    return db.relation("λ 1 (σ n % 7 > 8 (N))")


def in_a_solver(db, folder):
    """A market split: small, and beyond any solver."""
    chance = random.Random(1)
    rows = [{f"w{k}": chance.randrange(100, 1000) for k in range(7)} for _ in range(60)]
    halves = [f"SUM(w{k}) = {sum(row[f'w{k}'] for row in rows) // 2}" for k in range(7)]
    return db.table("Items", rows).optimize("maximize", "SUM(w0)", halves)


def in_a_users_source(db, folder):
    db.source("Slow", {"n": "NUMBER"}, lambda: (time.sleep(0.2) or (n,) for n in itertools.count()))
    return db.relation("γ MAX(n) → m (Slow)")


def in_a_users_function(db, folder):
    db.function("Slowly", lambda n: time.sleep(0.2) or n, ["NUMBER"], "NUMBER")
    db.define('source R from generator { name: "Range", lo: "1", hi: "1000000" };')
    return db.relation("π Slowly(n) → m (R)")


def in_sqlite(db, folder):
    execute(f"sqlite:///{folder}/slow.db", f"CREATE VIEW IF NOT EXISTS slow AS {_COUNTING}")
    return db.connection("lite", f"sqlite:///{folder}/slow.db").relation("lite.slow")


def in_a_duckdb_file(db, folder):
    view = "CREATE OR REPLACE VIEW slow AS SELECT max(range % 7) AS n FROM range(9000000000000)"
    execute(f"duckdb:///{folder}/slow.duckdb", view)
    return db.connection("duck", f"duckdb:///{folder}/slow.duckdb").relation("duck.slow")


LONG_WORK = [
    in_duckdb,
    before_the_first_row,
    in_a_recursion,
    in_a_loop,
    in_an_endless_relation,
    in_a_solver,
    in_a_users_source,
    in_a_users_function,
    in_sqlite,
    in_a_duckdb_file,
]
