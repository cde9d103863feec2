from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest

import relix
from relix import asc, col, count, desc, fn, lit

SAME = "Orders.customer = Customers.customer"
BUILT = [
    (lambda o, c: o.select(col("amount") > 100), "σ amount > 100 (Orders)"),
    (lambda o, c: o.select("amount > 100"), "σ amount > 100 (Orders)"),
    (
        lambda o, c: o.select(((col("id") == 1) | ~(col("status") != "x")) & col("amount").is_not_null()),
        'σ (id = 1 ∨ ¬(status ≠ "x")) ∧ amount ≠ ⊥ (Orders)',
    ),
    (lambda o, c: o.select(col("amount") == None), "σ amount = ⊥ (Orders)"),  # noqa: E711
    (lambda o, c: o.select(col("id").is_in([1, -2])), "σ id ∈ {1, -2} (Orders)"),
    (
        lambda o, c: o.select(col("id").is_in(1, 2) & col("status").like("p%")),
        "σ id ∈ {1, 2} ∧ status LIKE 'p%' (Orders)",
    ),
    (
        lambda o, c: o.project("id", (1 - col("amount") * 0.1).alias("x"), "-id / 2 → y", col("id") % 2),
        "π id, 1 - amount * 0.1 → x, -id / 2 → y, Mod(id, 2) (Orders)",
    ),
    (lambda o, c: o.project(["id", fn("Round", col("Orders.amount"), 1)]), "π id, Round(Orders.amount, 1) (Orders)"),
    (lambda o, c: c.rename("C"), "ρ C (Customers)"),
    (lambda o, c: c.rename("C", ["a", "b"]), "ρ C (a, b) (Customers)"),
    (lambda o, c: c.rename(None, {"name": "who"}), "ρ (name → who) (Customers)"),
    (
        lambda o, c: o.aggregate(["status"], [col("amount").sum().alias("s"), count(), "AVG(amount) → a"]),
        "γ status, SUM(amount) → s, COUNT(*), AVG(amount) → a (Orders)",
    ),
    (
        lambda o, c: o.aggregate_by([fn("DAY", col("placed")).alias("d")], [col("amount").argmax(col("id"))]),
        "γ DAY(placed) → d, ARGMAX(amount, id) (Orders)",
    ),
    (lambda o, c: o.aggregate("status", []), "γ status (Orders)"),
    (lambda o, c: o.sort(desc("amount"), asc(col("id")), "status DESC"), "τ amount DESC, id, status DESC (Orders)"),
    (lambda o, c: o.limit(2, offset=1).distinct(), "δ (λ 1, 2 (Orders))"),
    (lambda o, c: o.project("[id] → a").unnest("a", True, "i"), "μ OUTER a WITH ORDINALITY i (π [id] → a (Orders))"),
    (lambda o, c: o.forall(["customer"], col("amount") > 50), "∀ customer : amount > 50 (Orders)"),
    (lambda o, c: o.forall(c, "id < Customers.customer"), "Orders USEMI id < Customers.customer Customers"),
    (lambda o, c: o.join(c), "Orders ⋈ Customers"),
    (lambda o, c: o.join(c, col("Orders.customer") == col("Customers.customer")), f"Orders ⨝ {SAME} Customers"),
    (lambda o, c: o.left_join(c, SAME), f"Orders ⟕ {SAME} Customers"),
    (lambda o, c: o.right_join(c, SAME), f"Orders ⟖ {SAME} Customers"),
    (lambda o, c: o.full_join(c, SAME), f"Orders ⟗ {SAME} Customers"),
    (lambda o, c: o.semi_join(c, SAME), f"Orders ⋉ {SAME} Customers"),
    (lambda o, c: o.anti_join(c, SAME), f"Orders ▷ {SAME} Customers"),
    (lambda o, c: o.cross(c), "Orders × Customers"),
    (lambda o, c: o.compose(c), "Orders ∘ Customers"),
    (lambda o, c: c.lateral("dearer", col("customer") * 4), "Customers LATERAL dearer(customer * 4)"),
    (lambda o, c: c.union(c).union_all(c).intersect(c), "(Customers ∪ Customers ⊎ Customers) ∩ Customers"),
    (lambda o, c: c.difference(c).symmetric_difference(c).outer_union(o), "Customers − Customers ∆ Customers ⊔ Orders"),
    (lambda o, c: o.divide(o.project("status")), "Orders ÷ π status (Orders)"),
    (
        lambda o, c: o.asof_join(o.rename("P"), "Orders.placed > P.placed", timedelta(hours=1), True, "first"),
        "Orders ASOF INNER Orders.placed > P.placed WITHIN DURATION 'PT1H' TIES(FIRST) ρ P (Orders)",
    ),
    (
        lambda o, c: o.interval_join(o, "overlaps", "id", "customer", "id", "amount"),
        "Orders IJOIN OVERLAPS (id, customer, id, amount) Orders",
    ),
    (
        lambda o, c: o.window("RANK()", ["status"], [desc("amount")], None, "r"),
        "WINDOW RANK() SORT amount DESC PER status AS r (Orders)",
    ),
    (
        lambda o, c: o.window(fn("LAG", col("id"), 2), [], "id", name="r"),
        "WINDOW LAG(id, 2) SORT id AS r (Orders)",
    ),
    (
        lambda o, c: o.window(col("amount").avg(), [], ["id"], 2, "r"),
        "ROLLING AVG(amount) OVER 2 ROWS SORT id AS r (Orders)",
    ),
    (
        lambda o, c: o.window("COUNT(*)", "status", ["id"], "ALL ROWS", "r"),
        "ROLLING COUNT(1) OVER ALL ROWS SORT id PER status AS r (Orders)",
    ),
    (lambda o, c: o.top(["status"], ["amount DESC"], 1), "TOP 1 amount DESC PER status (Orders)"),
    (
        lambda o, c: o.sessionize("placed", "PT30M", ["status"], "s"),
        "SESSIONIZE placed GAP DURATION 'PT30M' PER status AS s (Orders)",
    ),
    (
        lambda o, c: o.downsample("placed", timedelta(hours=1), "sum", ["status"]),
        "DOWNSAMPLE placed BY '3600s' USING SUM PER status (Orders)",
    ),
    (lambda o, c: o.pivot("amount", "status", ["customer"]), "PIVOT amount BY status PER customer (Orders)"),
    (lambda o, c: o.unpivot(["id", "status"], "n", "v"), "UNPIVOT (id, status) AS (n, v) (Orders)"),
    (lambda o, c: o.sample(0.5, seed=3), "SAMPLE 0.5 SEED 3 (Orders)"),
    (lambda o, c: o.sample_reservoir(2, seed=3), "SAMPLE 2 ROWS SEED 3 (Orders)"),
]


@pytest.mark.parametrize(("build", "text"), BUILT, ids=[text for _, text in BUILT])
def test_methods_build_the_tree_that_text_does(db, orders, customers, build, text):
    built = build(orders, customers)
    assert built.node == db.relation(text).node == db.relation(built.render()).node
    assert sorted(map(repr, built.to_list())) == sorted(map(repr, built.as_written().to_list()))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *(
            (each, each)
            for each in (None, True, -7, 'it\'s "x" \\ \n -- */ \0 $1 ?', date(2024, 2, 29), time(1, 2, 3, 4))
        ),
        *((each, each) for each in (timedelta(days=-400_000, microseconds=1), [1, None], {"a b": {"c": "d"}})),
        (0.1, Decimal("0.1")),
        (Decimal("-1234567890123456789012345678.9012"), Decimal("-1234567890123456789012345678.9012")),
        (datetime(2024, 1, 1, 1, tzinfo=timezone(timedelta(hours=2))), datetime(2023, 12, 31, 23, tzinfo=UTC)),
    ],
)
def test_a_python_value_stays_that_value(db, value, expected):
    for relation in (db.relation("UNIT").project(lit(value)), db.relation("π $v (UNIT)", v=value)):
        [(found,)] = relation.to_list()
        assert (found, type(found)) == (expected, type(expected))


def test_a_string_that_is_a_columns_name_is_that_column(db):
    odd = db.relation("π 1 → `a + b`, 2 → `x.y`, 3 → a, 4 → b, 5 → `top DESC` (UNIT)")
    assert odd.project("a + b", "x.y", col("x.y") + 1, "a+b").to_list() == [(1, 2, 3, 7)]
    assert odd.sort("top DESC").render().startswith("τ `top DESC` (")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda o: o.select("id", "amount"), "to choose columns, use project"),
        (lambda o: o.select("amount"), "to choose columns, use project"),
        (lambda o: o.select(col("amout") > 1), "did you mean 'amount'"),
        (lambda o: o.select(col("amount") < None), "comparison with NULL"),
        (lambda o: o.select(col("status") == 1), "cannot compare a string with a number"),
        (lambda o: o.select(col("id") > 1 and col("id") < 3), "use & | ~"),
        (lambda o: o.project(col("amount").sum()), "can only stand in an item of γ"),
        (lambda o: o.project(lit(object())), "not a Relix value"),
        (lambda o: o.project(lit(float("nan"))), "not a number"),
        (lambda o: o.project(fn("Rond", 1)), "did you mean 'Round'"),
        (lambda o: o.project(), "at least one item"),
        (lambda o: o.aggregate([], [col("id")]), "is not an aggregate"),
        (lambda o: o.limit(-1), "count must be a whole number"),
        (lambda o: o.limit(1.5), "count must be a whole number"),
        (lambda o: o.join("Customers"), "expected a Relation"),
        (lambda o: o.window("RANK()", [], ["id"], 3, "r"), "takes no frame"),
        (lambda o: o.sample(2), "from 0 to 1"),
    ],
)
def test_a_misuse_is_refused_when_it_is_built(orders, build, message):
    with pytest.raises(relix.AnalysisError) as caught:
        build(orders)
    assert message in str(caught.value)


def test_relations_of_two_sessions_do_not_mix(orders):
    with relix.open() as other, pytest.raises(relix.AnalysisError, match="different sessions"):
        orders.cross(other.relation("UNIT"))
