"""Mistakes that would give a plausible wrong answer: each is refused, and what its error suggests works."""

import pytest

import relix
from relix import col, desc, fn, lit

TABLES = """
O := csv[\nid, user_id, status, kind, amount, unit price, day\n1, 7, paid, status, 5, 1, 1\n2, 8, open, x, 9, 2, 1\n];
U := csv[\nid, name\n7, Ann\n9, Bo\n];
P := csv[\nlat, lon\n1, 2\n]; Q := csv[\nLon, lat\n4, 3\n];
source JO from json("o.json"); source JU from json("u.json"); source JQ from json("q.json");
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    (folder / "o.json").write_text('[{"id": 1, "user_id": 7, "status": "paid"}]')
    (folder / "u.json").write_text('[{"id": 7, "uid": 7, "name": "Ann"}]')
    (folder / "q.json").write_text('[{"lon": 4, "lat": 3}]')
    with relix.open(base_dir=folder) as session:
        yield session.define(TABLES)


def rows(relation):
    return sorted(map(tuple, relation.to_list()), key=repr)


def hint_for(db, query):
    """It is refused as an expression, a query, a view and a def."""
    with pytest.raises(relix.AnalysisError) as caught:
        db.relation(query)
    for script in (f"query {{ {query} }};", f"V := {{ {query} }};", f"def f(): RELATION := {{ {query} }};"):
        assert [each.severity for each in db.validate(script) if caught.value.hint in each.message] == ["error"]
    return caught.value.hint


@pytest.mark.parametrize(
    ("query", "wrong", "right"),
    [
        *(
            (query, '"status"', "status")
            for query in [
                "σ @ = 'paid' (O)",
                "σ id > 0 ∧ ¬('paid' = @) (O)",
                "σ @ LIKE 'p%' (O)",
                "σ @ ∈ {'paid', 'open'} (O)",
                "σ 'paid' ∈ {@} (O)",
                "σ @ BETWEEN 'a' AND 'p' (O)",
                "σ @ IS NULL (O)",
                "σ @ IS DISTINCT FROM 'paid' (O)",
                "σ UCase(@) = 'PAID' (O)",
                "σ (@, id) = ('paid', 1) (O)",
                "σ @ = 'paid' (JO)",
                "σ EXISTS (σ @ = 'paid' (O)) (U)",
                "π CASE @ WHEN 'paid' THEN 1 END → n (O)",
                "∀ id : @ = 'paid' (O)",
                "U ⨝ U.id = user_id ∧ @ = 'paid' O",
                "τ @ DESC (O)",
                "TOP 1 Len(@) DESC (O)",
                "γ @, COUNT(*) (O)",
                "γ @ → state, COUNT(*) (O)",
                "γ ROLLUP(@), COUNT(*) (O)",
                "γ COUNT(DISTINCT @) (O)",
                "γ ARGMAX(amount, @) (O)",
                "γ COUNT(*) FILTER (WHERE @ = 'paid') (O)",
                "γ COLLECT(id ORDER BY @) (O)",
                "WINDOW LAG(@) SORT id AS before (O)",
                "ROLLING MAX(@) OVER 2 ROWS SORT id AS most (O)",
            ]
        ),
        ("σ @ = 'paid' (O)", "'STATUS'", "status"),
        ("σ @ = 'paid' (O)", '"O.status"', "O.status"),
        ("σ @ > 1 (O)", '"unit price"', "`unit price`"),
        ("γ SUM(@) (O)", '"amount"', "amount"),
        ("τ @ (O)", "3 DESC", "status DESC"),
        ("τ id, @ (O)", "2", "user_id"),
        ("TOP 1 @ (O)", "5 DESC", "amount DESC"),
        ("λ 1 WITH TIES (τ @ (O))", "5", "amount"),
        ("WINDOW RANK() SORT @ AS r (O)", "5", "amount"),
        ("ROLLING SUM(id) OVER 2 ROWS SORT @ AS r (O)", "5", "amount"),
        ("γ STRING_AGG(status, ',' ORDER BY @) (O)", "5", "amount"),
        ("γ PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY @) (O)", "5", "amount"),
        *((f"O {join} user_id = @ U", "id", "U.id") for join in ["⨝", "⟕", "⟖", "⟗", "⋉", "▷", "USEMI"]),
        ("O ASOF user_id ≥ @ U", "id", "U.id"),
        ("O ⨝ status ≠ name ∧ @ = user_id U", "id", "U.id"),
        ("O ⨝ Abs(O.id - @) < 7 U", "id", "U.id"),
        ("O ⨝ user_id = 7 ∧ @ = 7 U", "id", "U.id"),
        ("O ⨝ user_id = @ O", "id", "id_r"),
        ("γ id (O) ⨝ O.id = @ γ id (U)", "U.id", "id_r"),
        ("σ user_id = @ (O × U)", "id", "U.id"),
        ("O ⨝ user_id = @ JU", "id", "JU.id"),
        ("σ EXISTS (σ user_id = @ (O)) (U)", "id", "U.id"),
        ("U LATERAL (σ @ = user_id (O))", "id", "U.id"),
    ],
)
def test_the_error_shows_what_to_write(db, query, wrong, right):
    assert f"write {right}" in hint_for(db, query.replace("@", wrong))
    db.relation(query.replace("@", right)).to_list()


@pytest.mark.parametrize("key", ["1 + 1", "99", "'x'", "NULL", "$key"])
def test_any_constant_is_no_sort_key(db, key):
    assert "column" in hint_for(db, f"τ {key} (O)")


def test_a_quoted_partition_key(db):
    with pytest.raises(relix.ParseError, match="write `unit price`"):
        db.relation('TOP 1 id DESC PER "unit price" (O)')


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π id (σ kind = 'status' (O))", [(1,)]),
        ("π id (σ 'status' ∈ {kind, status} (O))", [(1,)]),
        ("π id (σ 1 = 1 ∧ 'y' = 'z' (O))", []),
        ('π "status" → label, id (λ 1 (O))', [("status", 1)]),
        ("γ 'amount' → metric, SUM(amount), COUNT(1) (O)", [("amount", 14, 2)]),
        ("γ STRING_AGG(id, 'day') (O)", [("1day2",)]),
        ("π id (σ DATE_TRUNC('day', NOW()) < TIMESTAMP '2000-01-01T00:00:00Z' (O))", []),
        ("π id (τ Rand() (O))", [(1,), (2,)]),
        ("π id (λ 1 (τ c, id (π id, 1 → c (O))))", [(1,)]),
        ("π name (O ⨝ user_id = U.id ∧ id = 1 ∧ amount < user_id U)", [("Ann",)]),
        ("π name (JO ⨝ user_id = uid JU)", [("Ann",)]),
        ("π name (σ id < user_id (JO ⨝ user_id = uid JU))", [("Ann",)]),
        ("π id (σ EXISTS (σ id = day (O)) (O))", [(1,), (2,)]),
        ("P ∪ π lon, lat + 4 → height (P)", [(1, 2), (2, 5)]),
        ("P ⊔ Q", [(1, 2), (3, 4)]),
        ("P ∪ JQ", [(1, 2), (3, 4)]),
        ("FIX Both (P, π lon, lat (Both))", [(1, 2), (2, 1)]),
    ],
)
def test_honest_queries_run(db, query, expected):
    assert rows(db.relation(query)) == rows(db.relation(query).optimized().distinct()) == expected


def test_parameters_and_python_values_are_data(db):
    assert db.relation("σ $a = 'paid' (O)", a="status").count() == 0
    assert db.relation('σ $by = "amount" (O)', by="amount").count() == 2
    assert db.relation("O").select(fn("UCase", "status") == "STATUS").count() == 2
    with pytest.raises(relix.AnalysisError, match="write status"):
        db.relation('σ "status" = $wanted (O)', wanted="paid")


@pytest.mark.parametrize("query", ["JO ⨝ user_id = id U", "JO ⟕ user_id = id JU", "JO ▷ user_id = id JU"])
def test_a_field_on_both_sides_is_refused_when_it_is_met(db, query):
    with pytest.raises(relix.AnalysisError, match=r"(?i)write j?u\.id"):
        db.relation(query).to_list()


@pytest.mark.parametrize(
    "query",
    [
        *(f"P {sign} @" for sign in "∪⊎∩−∆"),
        "P ∪ P ∪ @",
        "FIX R (P, @ ⋉ R.lat > 0 R)",
        "ITERATE R (P, @ ⋉ R.lat > 0 R) ROUNDS 1",
    ],
)
def test_the_same_names_in_another_order(db, query):
    hint = hint_for(db, query.replace("@", "(Q)").replace("(Q) ⋉", "Q ⋉"))
    for way, row in [("π lat, lon (…)", "π 3 → lat, 4 → lon (UNIT)"), ("ρ R(lat, lon) (…)", "π 4, 3 (UNIT)")]:
        assert way in hint
        fixed = way.replace("…", "Q").replace("R(", "S(")
        assert rows(db.relation(query.replace("@", fixed))) == rows(db.relation(query.replace("@", row)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda t: t("O").select("\"status\" = 'paid'"), "write status"),
        (lambda t: t("O").aggregate('"status"', "COUNT(*)"), "write status"),
        (lambda t: t("O").sort("3 DESC"), "write status DESC"),
        (lambda t: t("O").sort(3), "write 'status'"),
        (lambda t: t("O").sort(desc(lit("amount"))), "write amount DESC"),
        (lambda t: t("O").window("RANK()", None, lit(5), None, "r"), "write amount"),
        (lambda t: t("O").join(t("U"), "user_id = id"), r"write U\.id"),
        (lambda t: t("O").anti_join(t("U"), col("user_id") == col("id")), r"write U\.id"),
        (lambda t: t("P").union_all(t("Q")), "to match by name"),
        (lambda t: t("P").with_columns(a=1).union(t("Q").with_columns(b=1)), r"π lat, lon, b \("),
        (lambda t: t("P").fix("R", lambda r: r.project("lon", "lat + 1 → lat")), "to match by name"),
    ],
)
def test_methods_are_refused_too(db, build, message):
    with pytest.raises(relix.AnalysisError, match=message):
        build(db.relation)


def test_a_collection_s_short_name_is_not_taken_for_a_field(db, mongo_db):
    mongo_db.orders.insert_one({"oid": 1, "orders": {"oid": 7}})
    mongo_db.items.insert_one({"oid": 1, "sku": "jam"})
    db.connection("docs", mongo_db)
    for query in ("docs.orders ⨝ orders.oid = items.oid docs.items", "σ orders.oid = 1 (docs.orders)"):
        with pytest.raises(relix.AnalysisError, match=r"write docs.orders.oid for the former, or docs.orders.orders"):
            db.relation(query)
    joined = db.relation("π sku, docs.orders.orders.oid (docs.orders ⨝ docs.orders.oid = docs.items.oid docs.items)")
    assert joined.to_list() == [("jam", 7)]
