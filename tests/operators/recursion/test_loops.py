import sqlite3
import threading
from contextlib import closing
from decimal import Decimal

import psycopg
import pytest

import relix
from relix.execution.local.context import LocalContext
from tests.bench.engine import recursion as bench

pytestmark = pytest.mark.slow

ZERO = "π 0 → n (UNIT)"
RUNAWAY = f"FIX R ({ZERO}, π n + 1 (R))"
CHAIN = "E := [\n| a | b |\n| 1 | 2 |\n| 2 | 3 |\n| 3 | 4 |\n];"


def rows(db, text, **parameters):
    return sorted((tuple(row) for row in db.relation(text, **parameters).to_list()), key=repr)


def test_a_hierarchy_ten_thousand_deep(session):
    db = session().define('source N from generator { name: "Range", lo: "1", hi: "10000" };')
    levels = "FIX R (π 0 → n, 0 → depth (UNIT), π N.n, depth + 1 (R ⨝ R.n = N.n - 1 N))"
    assert rows(db, f"γ COUNT(*), MAX(depth) ({levels})") == [(10_001, 10_000)]


def test_numbers_grow_past_64_bits(db):
    assert (10**30,) in rows(db, "FIX R (π 1 → n (UNIT), π n * 1000 (σ n < 1e30 (R)))")


def test_numbers_that_outgrow_38_digits_are_an_error(db):
    with pytest.raises(relix.QueryExecutionError, match="more than 38 digits"):
        db.relation("FIX R (π 1 → n (UNIT), π n * 1000 (R))").run()


def test_a_state_may_go_from_large_to_small(db):
    assert rows(db, "ITERATE R (π 1e30 → n (UNIT), π n * 0.00001 (R)) ROUNDS 12") == [(Decimal("1e-30"),)]


def test_arrays_and_text_grow(db):
    db.define(CHAIN)
    found = rows(db, 'σ a = 4 (FIX R (π 1 → a, [1] → at, "" → s (UNIT), π b, [a, b * 100], s + "x" (R ⋈ E)))')
    assert found == [(4, [3, 400], "xxx")]


def test_a_null_column_gains_a_type(db):
    db.define(CHAIN)
    assert rows(db, "FIX R (π 2 → a, ⊥ → via (UNIT), π b, a (R ⋈ E))") == [(2, None), (3, 2), (4, 3)]


def test_documents_pair_by_name_and_may_gain_fields(db, tmp_path):
    (tmp_path / "d.json").write_text('[{"n": 1, "tag": "x"}]')
    db.define('source D from json("d.json");')
    grown = "FIX R (D, π true → made, R.n + 1 → n (σ n < 2 (R)))"
    assert rows(db, f"π n, tag, made ({grown})") == [(1, "x", None), (2, None, True)]
    with pytest.raises(relix.QueryExecutionError, match="known columns"):
        db.relation("ITERATE R (D, R) UNTIL n WITHIN 1 PER tag MAX 3 ROUNDS").run()


def test_equal_steps_of_two_loops_are_kept_apart(db):
    step = "σ n < 12 (π n + 5 → n (R))"
    assert rows(db, f"FIX R ({ZERO}, {step}) ⊎ FIX R (π 3 → n (UNIT), {step})") == [(0,), (10,), (3,), (5,), (8,)]


def test_an_inner_loop_hides_the_name_only_in_its_step(db):
    inner = "ITERATE R (π n + 1 → n (R), π n * 2 (R)) ROUNDS 2"
    assert rows(db, f"ITERATE R ({ZERO}, {inner}) ROUNDS 2") == [(20,)]


def test_an_inner_step_may_read_the_outer_name(db):
    inner = "ITERATE S (π 1 → n (UNIT), π S.n + m (S × γ SUM(n) → m (R))) ROUNDS 3"
    assert rows(db, f"ITERATE R (π 1 → n (UNIT), {inner}) ROUNDS 2") == [(13,)]


def test_a_view_in_the_step_still_means_the_relation_that_the_name_hides(db):
    db.define(CHAIN + "Hops := { ρ (b, c) (E) };")
    query = db.relation("FIX E (σ a = 2 (E), π a, c (E ⋈ Hops))").optimized()
    assert rows(db, query.render()) == [(2, 3), (2, 4)]


def test_a_rewrite_may_not_take_the_name_out_of_the_step(db):
    assert rows(db, f"FIX R ({ZERO}, π 7 → n (UNIT) ⊎ σ 1 = 2 (R))") == [(0,), (7,)]


@pytest.mark.parametrize(
    "step",
    [
        "π 7 → n (UNIT) ⊎ σ 1 = 2 (R)",
        "π n (π 7 → n, (γ COUNT(*) → c (R)) → m (UNIT))",
        "π 7 + 0 * (γ COUNT(*) → c (R)) → n (UNIT)",
        "π 7 → n (σ 1 = 1 ∨ EXISTS (δ (R)) (UNIT))",
        "π 7 → n (UNIT) ⊎ π 1 → n (σ 1 = 2 ∧ EXISTS (δ (R)) (UNIT))",
        "π IIf(1 = 1, 7, (γ COUNT(*) → c (R))) → n (UNIT)",
    ],
)
def test_a_rewrite_keeps_a_mention_that_cannot_affect_the_step(db, step):
    assert rows(db, f"ITERATE R ({ZERO}, {step}) ROUNDS 2") == [(7,)]


def test_a_parameter_may_type_the_base(db):
    assert rows(db, "FIX R (π $first → n (UNIT), π n + 1 (σ n < $last (R)))", first=5, last=6) == [(5,), (6,)]


def test_a_step_may_read_an_endless_generator_through_a_limit(db):
    db.define('source P from generator { name: "Primes" };')
    assert rows(db, f"ITERATE R ({ZERO}, λ 1 (π P.n (P ⨝ P.n > R.n R))) ROUNDS 5") == [(11,)]


def test_a_loop_in_a_table_function_runs_for_each_row(db):
    db.define(CHAIN + "def after(x: NUMBER): RELATION := { FIX R (π b → n (σ a = x (E)), π b (R ⨝ n = a E)) };")
    assert rows(db, "π b, n (E LATERAL after(b))") == [(2, 3), (2, 4), (3, 4)]
    assert rows(db, "σ a > 9 (E) LATERAL after(b)") == []
    db.define("def twice(y: NUMBER): RELATION := { π n → m (after(y)) LATERAL after(m + y - y) };")
    assert rows(db, "π a, m, n (E LATERAL twice(a))") == [(1, 2, 3), (1, 2, 4), (1, 3, 4), (2, 3, 4)]


def test_a_search_below_a_lateral_is_not_bound_by_its_argument(db):
    db.define(CHAIN + "def after(x: NUMBER): RELATION := { π b → n (σ a = x (CLOSURE a, b (E))) };")
    assert rows(db, "π b, n (E LATERAL after(b))") == [(2, 3), (2, 4), (3, 4)]


def test_a_step_may_hold_a_lateral(db):
    db.define(CHAIN + "def next(x: NUMBER): RELATION := { π b (σ a = x (E)) };")
    assert rows(db, "FIX R (π 2 → n (UNIT), π b (R LATERAL next(n)))") == [(2,), (3,), (4,)]


@pytest.mark.parametrize(
    ("loop", "said"),
    [
        ("ITERATE R (π 1 → k, a → x (E), R) UNTIL x WITHIN 1 PER k MAX 3 ROUNDS", "share a key"),
        ("ITERATE R (π a → k, a → x (E), π 1, x (R)) UNTIL x WITHIN 1 PER k MAX 3 ROUNDS", "share a key"),
        ('ITERATE R (π a → k, ⊥ → x (E), π k, "no" (R)) UNTIL x WITHIN 1 PER k MAX 3 ROUNDS', "'x' .* not a number"),
        (f"ITERATE R ({ZERO}, π n + 1 (R)) UNTIL STABLE MAX 4 ROUNDS", "did not converge within 4"),
        ("ITERATE R (π a → k, a → x (E), π k, -x (R)) UNTIL x WITHIN 1 PER k MAX 9 ROUNDS", "period 2"),
    ],
)
def test_an_iteration_that_cannot_end_well(session, loop, said):
    with pytest.raises(relix.QueryExecutionError, match=said):
        session().define(CHAIN).relation(loop).run()


def sent(result):
    return [event.rows for event in result.events if event.code == "SCAN"]


def test_a_postgres_table_in_a_step_is_fetched_once_with_its_filter(db, postgres_db):
    with psycopg.connect(postgres_db) as connection:
        connection.execute("CREATE TABLE e AS SELECT i AS a, i + 1 AS b FROM generate_series(0, 99) i")
    db.define(f'connection pg from database {{ url: "{postgres_db}" }};')
    query = db.relation("FIX R (π 0 → a (UNIT), π b (R ⋈ σ a < 20 (pg.e)))")
    result = query.run()
    assert (len(result.rows), sent(result)) == (21, [20])
    assert "SPOOL" in [event.code for event in result.events]


def test_a_file_and_a_database_are_read_once(db, tmp_path):
    (tmp_path / "e.csv").write_text("a,b\n0,1\n1,2\n2,3\n")
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.executescript("CREATE TABLE ok (b INTEGER); INSERT INTO ok VALUES (1), (2);")
    db.define('source E from csv("e.csv") { header: true }; connection s from database { url: "sqlite:///s.db" };')
    result = db.relation("ITERATE R (π 0 → a (UNIT), π b (R ⋈ E ⋈ s.ok)) ROUNDS 2").run()
    assert (result.rows[0][0], sorted(sent(result))) == (2, [2, 3])


@pytest.mark.parametrize(
    "loop",
    [
        f"FIX R ({ZERO}, π n + 1 (σ n < 30 (R)))",
        f"ITERATE R ({ZERO}, π IIf(n < 30, n + 1, n) (R ∪ δ (R))) UNTIL STABLE MAX 50 ROUNDS",
        f"ITERATE R ({ZERO}, γ MAX(n) (FIX S (R, π n + 1 (σ n % 3 ≠ 0 (S))))) ROUNDS 10",
    ],
)
def test_the_tables_of_past_rounds_are_dropped(db, loop, monkeypatch):
    counts, create = [], LocalContext.create

    def counting(context, *arguments):
        counts.extend(context.workspace.connection.execute("SELECT count(*) FROM duckdb_tables()").fetchall()[0])
        return create(context, *arguments)

    monkeypatch.setattr(LocalContext, "create", counting)
    db.relation(loop).run()
    assert 0 < max(counts) <= 6


def memory_in_tables(db):
    with db._runtime.engine.workspace() as workspace:
        return workspace.connection.sql("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()[0][0]


def once_running(action):
    """A listener that has another thread do `action` once the loop's base is stored."""
    timer = threading.Timer(0.3, action)
    return lambda event: event.code == "MATERIALIZE" and timer.ident is None and timer.start()


def test_ctrl_c_stops_a_runaway_and_leaves_nothing(db, ctrl_c):
    listener = once_running(ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        next(db.relation(RUNAWAY).stream(listener=listener))
    assert memory_in_tables(db) == 0
    assert rows(db, ZERO) == [(0,)]


def test_closing_the_session_stops_a_runaway(db):
    with pytest.raises(relix.RelixError, match="closed"):
        next(db.relation(RUNAWAY).stream(listener=once_running(db.close)))


def test_a_budget_stops_a_runaway_and_leaves_nothing(session):
    db = session(max_fixpoint_rounds=20)
    with pytest.raises(relix.QueryExecutionError, match=r"FIX R .* 20 round.*max_fixpoint_rounds"):
        db.relation(f"λ 1 ({RUNAWAY})").run()
    assert memory_in_tables(db) == 0


@pytest.mark.parametrize("name", bench.WORK)
def test_the_benchmark_agrees_with_its_peer(name):
    text, by_hand, *_ = bench.WORK[name]
    assert min(bench.measure(text, by_hand, nodes=30, edges=90, runs=1)) > 0
