"""Queries that would run for hours without a server, each spending them in another place."""

import itertools
import random
import sqlite3
import time

from relix.syntax.parser.parse import parse_script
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


def _pairs(size):
    return f"σ (k, v) ∈ {{{', '.join(f'({n}, {n + 1})' for n in range(size))}}} (T)"


def _relation_with_pairs(db, size):
    db.table("T", [{"k": 1, "v": 2}])
    return db.relation(_pairs(size))


def parsing(db, folder, size):
    text = _pairs(5 * size)
    return lambda: db.relation(text)


def parsing_sql(db, folder, size):
    text = f"SELECT 1 IN ({', '.join(map(str, range(3 * size)))})"
    return lambda: db.from_sql(text)


def analysing(db, folder, size):
    db.table("T", [{"k": 1, "v": 2}])
    statements = parse_script("".join(f"V{n} := {{ σ k > {n} (T) }};" for n in range(size)))
    return lambda: db.script(statements)


def rewriting(db, folder, size):
    return _relation_with_pairs(db, size).optimized


def planning_and_printing_for_a_server(db, folder, size):
    db.define("""connection d from database { url: "${URL}", dialect: postgres };
                 source T from d { table: "t", schema: { k: INTEGER, v: INTEGER } };""")
    return db.relation(_pairs(size)).explain


def lowering_for_duckdb(db, folder, size):
    return _relation_with_pairs(db, size).as_written().to_list


def listing_files(db, folder, size):
    for n in range(size):
        (folder / f"{n}.csv").write_text("k\n1\n")
    return lambda: db.read_csv(folder / "*.csv")


def waiting_for_a_locked_sqlite_file(db, folder, size):
    holder = sqlite3.connect(folder / "locked.db", isolation_level=None, check_same_thread=False)
    holder.executescript("CREATE TABLE t (k INTEGER); BEGIN IMMEDIATE")
    rows = db.connection("lite", f"sqlite:///{folder}/locked.db").table("T", [{"k": 1}])
    return lambda held=holder: rows.write_table("lite.t", mode="append")


# Each gives a call that spends its time in one phase before any row is read: about a second for a size of 5,000.
LONG_PHASES = [
    parsing,
    parsing_sql,
    analysing,
    rewriting,
    planning_and_printing_for_a_server,
    lowering_for_duckdb,
    listing_files,
    waiting_for_a_locked_sqlite_file,
]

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
