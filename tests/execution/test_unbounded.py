from itertools import islice

import pytest

import relix
from relix.execution.local.context import LocalContext


@pytest.fixture
def db(db):
    return db.define("""
        source N from generator { name: "Naturals" };
        source P from generator { name: "Primes" };
        Marks := csv[n, mark
        3, a
        70000, b];
        Late := { π n → m (σ n > 5 (N)) };
    """)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("λ 3 (P)", [(2,), (3,), (5,)]),
        ("λ 9999, 1 (P)", [(104729,)]),
        ("λ 0 (N)", []),
        ("λ 2 (σ Mod(n, 100000) = 99999 (N))", [(99999,), (199999,)]),
        ("σ 12 ≥ n ∧ n > 4 (P)", [(5,), (7,), (11,)]),
        ("γ SUM(m) (σ m < 8.5 (Late))", [(21,)]),
        ("σ n = 4 (N)", [(4,)]),
        ("σ n < -1 (P)", []),
        ("γ COUNT(*) (σ n ≤ 1000000 (P))", [(78498,)]),
        ("γ MAX(n) (TOP 1, 3 n (P))", [(7,)]),
        ("τ n (λ 2 (Marks ⋈ N))", [(3, "a"), (70000, "b")]),
        ("λ 1022, 3 (ROLLING SUM(n) OVER 3 ROWS SORT n AS s (N))", [(1022, 3063), (1023, 3066), (1024, 3069)]),
        (
            "λ 1024, 1 (ROLLING SUM(n) OVER 2 ROWS SORT n PER k AS s (π n, Mod(n, 1000) → k (N)))",
            [(1024, 24, 1048)],
        ),
        ("λ 2046, 3 (μ a (π [n, -n] → a (N)))", [(1023,), (-1023,), (1024,)]),
    ],
)
def test_a_bounded_query_over_a_generator_ends(db, query, expected):
    assert db.relation(query).to_list() == db.relation(query).as_written().to_list() == expected


def test_the_rewriter_can_bring_a_bound_down_to_the_generator(db):
    assert len(db.relation("λ 3 (N ⊎ P)").to_list()) == 3
    assert db.relation("σ n < 2 + 2 (τ n DESC (P))").to_list() == [(3,), (2,)]


def test_an_endless_relation_streams(db):
    squares = db.relation("π n * n → square (P)")
    with squares.stream() as rows:
        assert list(islice(rows, 998, 1000)) == [(7907**2,), (7919**2,)]
    with squares.to_batches() as batches:
        assert batches.read_next_batch()["square"][:3].to_pylist() == [4, 9, 25]


@pytest.mark.parametrize(
    "query",
    ["λ 1 (δ (N))", "λ 1 (γ SUM(n) (N))", "λ 1 (τ n DESC (N))", "λ 1 (Marks ▷ Marks.n = N.n N)", "λ 1 (N × P)"],
)
def test_a_blocking_operator_is_refused_when_planning(db, query):
    with pytest.raises(relix.UnboundedRelationError, match="N never ends"):
        db.relation(query).optimized().explain()


@pytest.mark.parametrize("terminal", ["to_list", "run", "count", "to_arrow"])
def test_a_terminal_that_collects_is_refused(db, terminal):
    with pytest.raises(relix.UnboundedRelationError, match="N never ends"):
        getattr(db.relation("σ n > 3 ∨ n < 1 (N)"), terminal)()


def test_a_bound_may_be_arithmetic_on_arguments_and_parameters(db):
    db.define("def upto(k: NUMBER): RELATION := { σ n < k + 1 (N) };")
    assert db.relation("upto(3 / 2)").to_list() == [(0,), (1,), (2,)]
    assert db.relation("σ n ≤ 2 * $half (P)", half=3).to_list() == [(2,), (3,), (5,)]


def test_a_lateral_may_take_the_first_rows_of_a_generator(db):
    db.define("def after(k: NUMBER): RELATION := { λ 2 (σ n > k (P)) };")
    found = db.relation("τ n_r (π n (Marks) LATERAL after(n))").to_list()
    assert found == [(3, 5), (3, 7), (70000, 70001), (70000, 70003)]


@pytest.mark.parametrize("query", ["P", "ROLLING SUM(n) OVER 2 ROWS SORT n AS s (N)"])
def test_a_stretch_of_an_endless_input_leaves_no_table_behind(db, query, monkeypatch):
    held = []
    create = LocalContext.create

    def counting(context, *arguments):
        held.append(context.workspace.connection.sql("SELECT count(*) FROM duckdb_tables()").fetchall()[0][0])
        return create(context, *arguments)

    monkeypatch.setattr(LocalContext, "create", counting)
    assert len(db.relation(f"λ 1 (σ n > 100000 ({query}))").to_list()) == 1
    assert len(held) > 5
    assert max(held) <= 2
