import json

import pytest

FILES = """
source Orders from csv("./orders.csv") { header: true, schema: { order_id: NUMBER, customer_id: NUMBER, status: STRING, amount: NUMBER } };
source Customers from csv("./customers.csv") { header: true, schema: { customer_id: NUMBER, name: STRING } };
source Ticks from generator { name: "Naturals" };
source Log from csv("log.csv") { schema: { at: TIMESTAMP, until: TIMESTAMP, who: STRING, n: NUMBER } };
BigOpenOrders := { σ status = 'OPEN' (σ amount > 100 (Orders)) };
Totals := { γ customer_id, SUM(amount) → total (Orders) };
def of(c: NUMBER): RELATION := { σ customer_id = c (Orders) };
"""  # noqa: E501
INLINE = """
Items := csv[item, bin
a, 1
b, 1
c, 2
d, 2
e, 2];
Bins := csv[bin, aisle
1, N
2, S];
"""
QUERIES = [
    "τ total (λ 2, 3 (δ (π total (Totals))))",
    "Totals ⟕ Totals.total < T.total ρ T (Totals)",
    "(Orders ∘ Customers) × UNIT",
    "(Customers ∆ Customers) ∪ (Customers − Customers) ⊔ (Orders ÷ π status (Orders))",
    "μ OUTER a WITH ORDINALITY i (π [name] → a (∀ name : customer_id > 1 (Customers)))",
    "Customers LATERAL of(customer_id) ⋉ name = status_r of(7)",
    "Log ASOF INNER Log.at > P.at WITHIN DURATION 'PT5M' TIES(FIRST) ρ P (Log)",
    "Log IJOIN DURING (at, until, at, until) Log",
    "TOP 1, 2 n DESC PER who (WINDOW LAG(n) SORT at PER who AS p (ROLLING SUM(n) OVER 3 ROWS SORT at AS s (Log)))",
    "PIVOT sum_n BY bucket PER who (DOWNSAMPLE at BY '5m' USING SUM PER who FOR 9 ROWS (Log))",
    "UNPIVOT (n, s) AS (k, v) (SESSIONIZE n GAP 2 PER who AS s (SAMPLE 0.2 SEED 1 (SAMPLE 9 ROWS (Log))))",
    "σ n < 9 (Ticks)",
    "σ 1 = 0 (Orders)",
]


@pytest.fixture
def db(db):
    """None of the files exists."""
    return db.define(FILES + INLINE)


def test_a_view_is_rewritten_with_no_file_present(db):
    rewritten = db.relation("π customer_id, amount (BigOpenOrders)").optimized()
    assert rewritten.render() == (
        'π customer_id, amount (σ (status = "OPEN") ∧ (amount > 100) (π customer_id, status, amount (Orders)))'
    )
    fired = [(event.code, event.target) for event in rewritten.events()]
    assert fired == [(code, "query[1]") for code in ("INLINE-001", "RENAME-002", "SEL-002", "PROJ-004")]


def test_explain_shows_the_tree_as_written(db):
    events = []
    joined = db.relation("σ amount > 100 (Orders ⨝ Orders.customer_id = Customers.customer_id Customers)")
    assert joined.explain(events.append) == (
        "Select amount > 100\n"
        "└─ Join INNER/HASH build=RIGHT on Orders.customer_id = Customers.customer_id\n"
        "   ├─ Scan Orders\n"
        "   └─ Scan Customers\n"
    )
    assert [(e.stage, e.code, e.description) for e in events] == [("PLAN", "JOIN", "INNER join: HASH, build=RIGHT")]


@pytest.mark.parametrize("query", QUERIES)
def test_each_operator_has_its_line_and_its_json(db, snapshot, query):
    relation, events = db.relation(query), []
    text = relation.explain(events.append)
    assert "\n".join([text, *map(str, events), relation.explain_json()]) == snapshot

    pending, nodes = [json.loads(relation.explain_json())], 0
    while pending:
        pending += pending.pop()["children"]
        nodes += 1
    assert nodes == text.count("\n")


def test_estimates_come_from_inline_tables(db):
    assert db.relation("γ aisle, COUNT(*) (Items ⋈ Bins)").explain() == (
        "Aggregate by aisle: COUNT(*)  ~2 rows\n"
        "└─ Join NATURAL/HASH build=RIGHT on bin  ~5 rows\n"
        "   ├─ Scan Items  ~5 rows\n"
        "   └─ Scan Bins  ~2 rows\n"
    )
    assert "build=LEFT" in db.relation("Bins ⋈ Items").explain()


def test_unknown_is_never_zero(db):
    plan = db.relation("σ item = 'z' ∧ bin = 9 ∧ bin > 3 (Items) × Customers").plan()
    assert [plan.estimates.rows(each) for each in (plan.plan, *plan.plan.children)] == [None, 1, None]
    assert db.relation("Items × Customers").explain().endswith("Scan Items  ~5 rows\n└─ Scan Customers\n")


def test_a_parquet_file_is_estimated_from_its_metadata(db, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"n": range(1234)}), tmp_path / "n.parquet")
    assert db.define('source P from parquet("n.parquet");').relation("P").explain() == "Scan P  ~1234 rows\n"


def test_views_that_each_use_the_last_twice_are_planned_and_run_once_each(db):
    db.define("V0 := { Bins };" + "".join(f"V{i + 1} := {{ δ (V{i} ⊎ V{i}) }};" for i in range(60)))
    result = db.relation("V60").run()
    assert sorted(result.rows) == [(1, "N"), (2, "S")]
    assert sum(event.code == "SPOOL" for event in result.events) == 59
    assert db.relation("V60").explain().count("(shared)") == 59


def test_what_is_not_repeatable_is_not_shared(db):
    drawn = db.define("Drawn := { π Rand() → r (Bins) };").relation("Drawn ∪ Drawn")
    assert "Spool" not in drawn.explain()
    assert drawn.count() == 4


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("σ bin > 1 ∧ (item = 'a' ∨ item = 'b') (Items)", 'Select bin > 1 ∧ (item = "a" ∨ item = "b")'),
        ("π item, bin * 2 → `twice over` (Items)", "Project item, bin * 2 → `twice over`"),
        ("ρ (bin → shelf) (Items)", "Rename bin → shelf"),
        ("ρ T(a, b) (Items)", "Rename to T (a, b)"),
        ("γ MAX(bin) (Items)", "Aggregate MAX(bin)"),
        ("γ ROLLUP (bin, item), COUNT(*) → n (Items)", "Aggregate by ROLLUP (bin, item): COUNT(*) → n"),
        ("τ bin DESC, item (Items)", "Sort by bin DESC, item"),
        ("of(7)", "Select customer_id = 7"),
        ("σ item = 'a\\n\x1b[2J' (Items)", 'Select item = "a\\n\\x1b[2J"'),
    ],
)
def test_a_line_shows_its_operators_clause(db, query, line):
    assert db.relation(query).explain().splitlines()[0].partition("  ~")[0] == line


def test_long_clauses_are_shortened_and_keep_what_is_computed(db):
    wide = db.table("Wide", [{f"column_{i}": i for i in range(300)}])
    assert wide.with_columns(total="column_0 + 1").plan().plan.detail.endswith("column_0 + 1 → total, … 293 more")
    listed = wide.select(f"column_0 ∈ {{{', '.join(map(str, range(5000)))}}}")
    unpivoted = wide.unpivot(wide.columns, "name", "value")
    assert max(len(line) for each in (listed, unpivoted) for line in each.explain().splitlines()) < 200
    assert unpivoted.plan().plan.summary.endswith("column_299) AS (name, value)")


def test_a_reason_is_not_repeated_up_the_tree(db):
    db.define("""
        connection shop from database { url: "postgresql://localhost/shop" };
        source Stock from shop { table: "stock", schema: { item: STRING, n: NUMBER } };
        source Aisles from shop { table: "aisles", schema: { aisle: STRING, floor: NUMBER } };
    """)
    relation = db.relation("Stock ⟕ Stock.item = Items.item Items ⟗ n = floor Aisles")
    assert ["not pushed" in line for line in relation.explain().splitlines()] == [False, True, False, False, False]
    assert relation.explain_json().count("notPushed") == 2
