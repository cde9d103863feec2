"""The SQL that each operator and function becomes in each SQL dialect. Each query also runs, there and locally."""

import re

import pytest

pytestmark = pytest.mark.slow


SIDES = "(ρ O (π id, customer, qty (d.orders))) {} (ρ C (d.customers))"
KEYS = "π customer (d.orders) {} π customer (d.customers)"

# What Postgres must take whole.
OPERATORS = {
    "scan": "π id, status (d.orders)",
    "select": 'π id, amount (σ amount > 100 ∧ status = "open" (d.orders))',
    "select_or_not": "π id (σ ¬(qty = 3 ∨ customer = 40) (d.orders))",
    "select_on_a_dropped_decimal": "π id (σ amount > 100 (d.orders))",
    "select_null": "π id (σ status = NULL ∨ customer ≠ NULL (d.orders))",
    "select_in": 'π id (σ status ∈ {"open", ""} ∧ qty ∉ {1, 2} (d.orders))',
    "select_like": 'π id (σ status LIKE "o_e%" (d.orders))',
    "select_like_column": "π id (σ status LIKE status (d.orders))",
    "select_text_range": 'π id (σ status < "a" (d.orders))',
    "select_boolean": "π id (σ paid = true (d.orders))",
    "select_date": "π id (σ placed ≥ DATE '2024-01-01' ∧ shipped < TIMESTAMP '2024-03-01T00:00:00Z' (d.orders))",
    "select_float": "π id (σ weight = 0.1 ∨ weight > 1024.12499 (d.orders))",
    "select_guarded": "π id (σ qty ≠ 0 ∧ 10 / qty > 1 (d.orders))",
    "constants": "π 1 → a, 2.50 → b, 'it\\'s' → c, true → e, DATE '2024-03-01' → f (d.customers)",
    "rename": "ρ C (key, label, cap) (d.customers)",
    "distinct": "δ (π status (d.orders))",
    "sort": "τ status DESC, id (π id, status (d.orders))",
    "sort_distinct": "τ status (δ (π status (d.orders)))",
    "sort_not_null": "λ 2 (τ customer DESC (d.customers))",
    "sort_by_dropped_key": "π id (λ 1, 3 (τ qty DESC, id (d.orders)))",
    "select_above_limit": "σ qty > 0 (λ 3 (τ id (π id, qty (d.orders))))",
    "count": "γ COUNT(*) → n, COUNT(status) → known (d.orders)",
    "aggregate": "γ status, SUM(qty) → total, MIN(amount) → least, MAX(status) → last (d.orders)",
    "aggregate_decimals": "γ customer, SUM(amount) → total, AVG(amount) → mean, AVG(qty) → size (d.orders)",
    "aggregate_booleans": "γ MIN(paid) → every, MAX(paid) → some (d.orders)",
    "aggregate_by_constant": "γ 7 → k, 'x' → t, COUNT(*) → n (d.orders)",
    "aggregate_by_expression": "γ YEAR(placed) → y, MONTH(placed) → m, COUNT(*) → n (d.orders)",
    "aggregate_twice": "γ MAX(n) → most (σ n > 0 (γ customer, COUNT(*) → n (d.orders)))",
    "natural_join": "π id, name (d.orders ⋈ d.customers)",
    "product": SIDES.format("×"),
    "theta_join": SIDES.format("⨝ qty < credit"),
    "left_join": SIDES.format("⟕ O.customer = C.customer"),
    "right_join": SIDES.format("⟖ O.customer = C.customer"),
    "full_join": SIDES.format("⟗ O.customer = C.customer ∧ qty = credit"),
    "full_join_without_equality": SIDES.format("⟗ qty > credit"),
    "semi_join": SIDES.format("⋉ O.customer = C.customer"),
    "anti_join": SIDES.format("▷ O.customer = C.customer"),
    "universal_semi_join": SIDES.format("USEMI id < C.customer"),
    "sort_after_outer_join": f"τ C.customer DESC, id ({SIDES.format('⟕ O.customer = C.customer')})",
    "union": KEYS.format("∪"),
    "union_all": KEYS.format("⊎"),
    "union_of_scales": "π amount (d.orders) ∪ π credit (d.customers)",
    "union_of_limits": "λ 1 (τ id (π id (d.orders))) ⊎ λ 1 (τ customer (π customer (d.customers)))",
    "intersect": KEYS.format("∩"),
    "difference": KEYS.format("−"),
    "intersect_after_union": f"({KEYS.format('∪')}) ∩ π credit + 17 (d.customers)",
    "symmetric_difference": KEYS.format("∆"),
    "division": "π status, qty (d.orders) ÷ π credit → qty (σ credit = 3 (d.customers))",
    "for_all": "∀ customer : qty > 0 (d.orders)",
    "top": "TOP 1 id DESC PER customer (π id, customer (d.orders))",
    "rank": "WINDOW RANK() SORT status PER customer AS r (π id, customer, status (d.orders))",
    "lag": "WINDOW LAG(status, 1) SORT id AS previous (π id, status (d.orders))",
    "ntile": "WINDOW NTILE(4) SORT id AS tile (π id (d.orders))",
    "percent_rank": "WINDOW PERCENT_RANK() SORT id AS share (π id (σ id ≠ 2 ∧ id ≠ 3 (d.orders)))",
    "argmax": "γ customer, ARGMAX(qty, status) → largest, ARGMIN(id, qty) → first (d.orders)",
    "as_of": SIDES.format("ASOF qty >= credit"),
    "as_of_inner": SIDES.format("ASOF INNER O.customer = C.customer ∧ qty > credit"),
    "sessionize": "SESSIONIZE qty GAP 5 AS visit (π id, qty (d.orders))",
    "downsample": "DOWNSAMPLE shipped BY '1d' USING MAX (π shipped, qty (d.orders))",
    "interval_join": "ρ A (π id, qty (d.orders)) IJOIN PRECEDES (A.qty, A.id, B.id, B.qty) ρ B (π id, qty (d.orders))",
    "rolling": "ROLLING SUM(qty) OVER 2 ROWS SORT id AS total (π id, qty (d.orders))",
}

EXPRESSIONS = [
    *("qty + 1", "qty * qty * qty", "-qty", "amount * (1 - amount)", "amount / 3", "1 / (id + 1)", "weight * 2"),
    *("weight / 4", "status + '!'", "IIf(qty > 2, amount, 0)", "IIf(qty = 0, 0, amount / qty)", "Coalesce(qty, id)"),
    *("Nz(status)", "IsNull(status)", "Round(amount, 1)", "Round(qty, -1)", "Round(weight)", "Abs(qty)", "Sgn(amount)"),
    *(
        "Int(amount)",
        "Fix(weight)",
        "Ceil(amount)",
        "Mod(qty, 2)",
        "Len(status)",
        "Left(status, 2)",
        "Left(status, id)",
    ),
    *("Right(status, 2)", "Mid(status, 2, 2)", "InStr(status, 'e')", "Replace(status, 'e', '')", "Trim(status)"),
    *("CStr(Coalesce(amount, 0))", "YEAR(placed)", "DAY(shipped)", "SECOND(shipped)", "DATE_TRUNC('month', shipped)"),
    *("placed + DURATION 'P1DT2H'", "shipped - DURATION 'PT0.5S'", "placed - DATE '2024-01-01'"),
    *("TIMESTAMP '2024-01-01T00:00:00Z' - shipped", "(placed - DATE '2024-01-01') / 7", "to_date(shipped)"),
    *("DAYS(shipped - to_timestamp(placed))", "to_time(shipped) + DURATION 'PT1H'"),
]

WHOLE = {**OPERATORS, **{text: f"π {text} → x (d.orders)" for text in EXPRESSIONS}}
KEPT_HERE = {text: f"π {text} → x (d.orders)" for text in ("UCase(status)", "Sqr(id)", "[id, qty]")}
QUERIES = WHOLE | KEPT_HERE


def plan(database, text):
    """The query and its plan, without the estimates."""
    return text + "\n" + re.sub(r"  ~\S+ rows?", "", database.plan(text)).strip()


@pytest.mark.parametrize("name", QUERIES)
def test_postgres(name, postgres_shop, snapshot):
    check = postgres_shop.pushed if name in WHOLE else postgres_shop.agreed
    assert check(QUERIES[name])
    assert plan(postgres_shop, QUERIES[name]) == snapshot


@pytest.mark.parametrize("name", QUERIES)
def test_sqlite(name, sqlite_shop, snapshot):
    assert sqlite_shop.agreed(QUERIES[name])
    assert plan(sqlite_shop, QUERIES[name]) == snapshot


@pytest.mark.parametrize("name", QUERIES)
def test_duckdb(name, duckdb_shop, snapshot):
    assert duckdb_shop.pushed(QUERIES[name])
    assert plan(duckdb_shop, QUERIES[name]) == snapshot


@pytest.mark.parametrize("name", QUERIES)
def test_mariadb(name, mariadb_shop, snapshot):
    is_whole = name in WHOLE and not name.startswith(("full_join", "Round(weight)", "percent_rank"))
    assert (mariadb_shop.pushed if is_whole else mariadb_shop.agreed)(QUERIES[name])
    assert plan(mariadb_shop, QUERIES[name]) == snapshot


@pytest.mark.parametrize("name", QUERIES)
def test_mysql(name, mysql_shop):
    assert mysql_shop.agreed(QUERIES[name])


@pytest.mark.parametrize("name", QUERIES)
def test_generic(name, generic_shop, snapshot):
    assert generic_shop.agreed(QUERIES[name])
    assert plan(generic_shop, QUERIES[name]) == snapshot
