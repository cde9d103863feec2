"""Order and guards where DuckDB works in parallel, on several row groups and on dictionaries."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

SIZE = 260_000
# A permutation, so that the file's order is no sorted one.
IDS = [n * 7919 % SIZE for n in range(SIZE)]
TEXTS = ["0", "4", "four"]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    table = pa.table({"id": IDS, "k": [n % 3 for n in IDS], "s": [TEXTS[n % 3] for n in IDS]})
    pq.write_table(table, folder / "rows", row_group_size=20_000)
    with relix.open(base_dir=folder, threads=4) as opened:
        yield opened.define('source R from parquet("rows"); V := { σ k ≠ 1 (R) };')


def of_key(*keys):
    return [n for key in keys for n in IDS if n % 3 == key]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("σ k ∈ {0, 2, 5, 6, 7, 8, 9} (R)", lambda: [n for n in IDS if n % 3 != 1]),
        ("σ k = 0 ∨ k = 2 ∨ k = 5 ∨ k = 6 ∨ k = 7 ∨ k = 8 (R)", lambda: [n for n in IDS if n % 3 != 1]),
        ("λ 200000, 5 (R)", lambda: IDS[200_000:200_005]),
        ("τ k DESC (R)", lambda: of_key(2, 1, 0)),
        ("σ id ≥ 0 (λ 100000 (τ k (R)))", lambda: of_key(0, 1)[:100_000]),
        ("δ (π Mod(id, 1000) (R))", lambda: list(dict.fromkeys(n % 1000 for n in IDS))),
        ("μ a (π [id, -id] → a (σ k = 1 (R)))", lambda: [m for n in of_key(1) for m in (n, -n)]),
        ("π v (UNPIVOT (id, k) AS (c, v) (σ k = 1 (R)))", lambda: [m for n in of_key(1) for m in (n, 1)]),
        ("μ a (γ COLLECT(id) → a (R))", lambda: IDS),
        ("γ ARGMAX(k, id) (R)", lambda: of_key(2)[:1]),
        ("τ k (TOP 80000, 1 k PER s (R))", lambda: [of_key(key)[80_000] for key in range(3)]),
        ("τ n (WINDOW ROW_NUMBER() SORT k AS n (R))", lambda: of_key(0, 1, 2)),
        ("π four (PIVOT id BY s (R))", lambda: of_key(2)[-1:]),
        ("π id ((π 1 → at (UNIT)) ASOF at ≥ k R)", lambda: of_key(1)[-1:]),
        ("τ id (λ 150000, 1 (V) ⊎ λ 150000, 1 (V))", lambda: [[n for n in IDS if n % 3 != 1][150_000]] * 2),
    ],
)
def test_input_order_is_kept(session, query, expected):
    assert session.relation(query).to_arrow().column(0).to_pylist() == expected()


@pytest.mark.parametrize(
    "query",
    [
        "σ 4 / k > 2 (σ k ≠ 0 (R))",
        "σ CDbl(s) = 4 (σ IsNumeric(s) = true (R))",
        "σ n = 4 (π CDbl(s) → n (σ k < 2 (R)))",
        "σ IIf(k = 2, 0, CDbl(s)) + IIf(k ≥ 2, 0, CDbl(s)) = 8 (R)",
        "σ k ≠ 0 ∧ Mod(id, k) = 0 ∧ k = 1 (R)",
        "σ CDbl(s) > 0 (R ⋉ k < n (π 2 → n (UNIT)))",
        "R ⨝ k < n ∧ CDbl(s) = 2 * n (π 2 → n (UNIT))",
    ],
)
def test_guards_hold(session, query):
    assert session.relation(query).count() == len(of_key(1))
