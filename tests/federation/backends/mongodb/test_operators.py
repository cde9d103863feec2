"""τ, γ, δ, μ and paths give in MongoDB the rows that they give here."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from bson import Binary, Decimal128, Int64, ObjectId

import relix
from tests.federation.backends.mongodb.answers import agreed, crossed, pushed, work_of

NAN, INFINITY = float("nan"), float("inf")
HEX = "65f1c0ffee65f1c0ffee0001"
MOMENT = datetime(2024, 3, 1, 9, 30)
# Each is in ascending order, and its second and third values are equal.
ASCENDING = {
    "exact": ("NUMBER", ["-1e3", 0.1, Decimal128("0.10"), Decimal128("0.100000000000000001"), "9", Int64(10)]),
    "doubles": ("NUMBER", [-INFINITY, 0.3, 0.3, 0.1 + 0.2, 1234567.891, 1e16, INFINITY, NAN]),
    "text": ("STRING", [10, HEX, ObjectId(HEX), 9, "B", "a", "\uffff", "🙂"]),
    "booleans": ("BOOLEAN", ["0", True, "TRUE"]),
    "dates": ("DATE", ["1960-01-01", MOMENT, "2024-03-01", datetime(2024, 3, 2)]),
    "timestamps": ("TIMESTAMP", [datetime(1960, 1, 1), MOMENT, "2024-03-01T18:30+09:00", "2024-03-01T09:30:00.000001"]),
}


@pytest.mark.parametrize("case", ASCENDING)
def test_sorting_and_grouping_every_stored_form(bind, case):
    type_, values = ASCENDING[case]
    db = bind(f"v: {type_}", [{"v": None}, *({"v": value} for value in values), {}])
    last = len(values)
    assert pushed(db, "π id (τ v, id (@))", ordered=True) == [(i,) for i in (*range(1, last + 1), 0, last + 1)]
    assert pushed(db, "π id (τ v DESC, id DESC (@))", ordered=True) == [
        (i,) for i in (*range(last, 0, -1), last + 1, 0)
    ]
    assert len(pushed(db, "δ (π v (@))")) == last
    groups = pushed(db, "τ v (γ v, COUNT(*) → n, COUNT(v), MIN(id) (@))", ordered=True)
    assert (groups[1][1:], groups[-1]) == ((2, 2, 2), (None, 2, 0, 0))
    assert pushed(db, "γ MIN(v), MAX(v) (@)")[0][0] == groups[0][0]
    for query in ("λ 1, 2 (π v (τ v (@)))", "λ 2 (π v (τ v DESC (@)))", f"λ {last + 1} (π v (τ v (@)))"):
        pushed(db, query, ordered=True)


def test_a_sort_does_not_look_inside_arrays(bind):
    db = bind("v: STRING", [{"v": v} for v in ("b", ["a", "z"], "A", {}, Binary.from_uuid(UUID(int=0)))])
    assert agreed(db, "π id (τ v (@))", ordered=True)[0] == [(4,), (2,), (1,), (0,), (3,)]
    assert agreed(db, "π id (λ 1 (τ v DESC (@)))")[0] == [(3,)]
    assert len(agreed(db, "δ (π v (@))")[0]) == 5


def test_a_collations_order_and_equality_are_not_inherited(bind, mongo_db):
    mongo_db.create_collection("t", collation={"locale": "en", "strength": 1}).create_index("v")
    db = bind("v: STRING", [{"v": v} for v in ("a", "A", "á", "B")])
    assert pushed(db, "λ 3 (π v (τ v (@)))", ordered=True) == [("A",), ("B",), ("a",)]
    assert pushed(db, "γ COUNT(*), MIN(v), MAX(v) (δ (π v (@)))") == [(4, "A", "á")]


@pytest.mark.parametrize("query", ["λ 3 (τ at DESC (T))", "λ 2, 3 (τ s (T))", "τ id (σ s LIKE 'k29%' (T))"])
def test_an_index_serves_a_sort(bind, mongo_db, query):
    db = bind("s: STRING, at: TIMESTAMP", [{"s": f"k{n}", "at": datetime(2000 + n, 1, 1)} for n in range(300)])
    mongo_db.t.create_index("s")
    mongo_db.t.create_index("at")
    assert work_of(mongo_db, db.relation(query).explain()) < 20


def test_aggregates_of_nothing(bind):
    db = bind("v: NUMBER", [{"v": None}, {}])
    assert pushed(db, "γ SUM(v), AVG(v), MIN(v), COUNT(v), COUNT(*) (@)") == [(None, None, None, 0, 2)]
    assert pushed(db, "γ SUM(v), AVG(v), MAX(v), COUNT(v), COUNT(*) (σ id > 5 (@))") == [(None, None, None, 0, 0)]
    assert pushed(db, "γ v, COUNT(*) (σ id > 5 (@))") == []
    assert pushed(db, "σ n > 0 (γ COUNT(*) → n (λ 0 (@)))") == []


def test_sums_and_averages_are_exact(bind):
    groups = {
        "a": [1, 2.5, Decimal128("0.1")],
        "d": [0.1, "0.2"],
        "b": [10**15 - 1] * 2 + [0],
        "c": ["-0.00000001"] + [0] * 199,
    }
    db = bind("k: STRING, v: NUMBER", [{"k": k, "v": v} for k, values in groups.items() for v in values])
    assert pushed(db, "γ k, SUM(v), AVG(v) (@)") == [
        ("a", Decimal("3.6"), Decimal("1.2")),
        ("b", 2 * 10**15 - 2, 666666666666666),
        ("c", Decimal("-1e-8"), Decimal("-1e-10")),
        ("d", Decimal("0.3"), Decimal("0.15")),
    ]
    of_counts = pushed(db, "γ SUM(n), AVG(n) (σ n = 3 ∨ k = 'c' (γ k, COUNT(*) → n (@)))")
    assert of_counts == [(206, Decimal("68.6666666667"))]


@pytest.mark.parametrize("values", [[0.1 + 0.2, 1], [1, NAN], [2**63 - 1] * 2, ["1e20", "1e-15"]])
def test_a_sum_that_the_server_would_round_is_made_here_from_the_filtered_rows(bind, values):
    db = bind("v: NUMBER", [*({"v": value} for value in values), *[{}] * 5])
    assert agreed(db, f"γ SUM(v), AVG(v) (σ id ≤ {len(values) - 1} (@))")[1] == [len(values)]


@pytest.mark.parametrize("query", ["π id (τ v (T))", "γ COUNT(v) (T)", "γ MAX(v) (T)", "γ COUNT(*) (δ (π v (T)))"])
def test_a_misfit_is_an_error_in_every_operator(bind, query):
    with pytest.raises(relix.QueryExecutionError, match="field 'v' holds 'x', which does not fit NUMBER"):
        bind("v: NUMBER", [{"v": 1}, {"v": "x"}]).relation(query).as_written().to_list()


def test_unnest(bind):
    db = bind("v: [NUMBER]", [{"v": [1, "2", None]}, {"v": []}, {"v": None}, {}, {"v": [1]}])
    assert pushed(db, "μ v (@)") == [(0, 1), (0, 2), (0, None), (4, 1)]
    padded = [(1, None, None), (2, None, None), (3, None, None)]
    assert pushed(db, "μ OUTER v WITH ORDINALITY i (@)") == [(0, 1, 1), (0, 2, 2), (0, None, 3), *padded, (4, 1, 1)]
    assert pushed(db, "γ v, COUNT(*) (σ v < 2 (μ v (@)))") == [(1, 2)]
    assert pushed(db, "μ v (π v, v → w (σ id = 4 (@)))") == [(1, [1])]
    assert agreed(db, "π id, v (μ v (τ id DESC (@)))", ordered=True)[0] == [(4, 1), (0, 1), (0, 2), (0, None)]


def test_unnest_of_structs_and_of_arrays(bind):
    lines = [{"sku": "a", "on": [[MOMENT], ["2024-01-01"]]}, {"sku": 7}, None]
    db = bind("lines: [{ sku: STRING, on: [[DATE]] }]", [{"lines": lines}])
    assert pushed(db, "π lines.SKU (μ lines (@))") == [("7",), ("a",), (None,)]
    assert pushed(db, "γ MAX(d) (μ d (μ d (π lines.on → d (μ lines (@)))))") == [(date(2024, 3, 1),)]


def test_paths(bind, mongo_db):
    places = [{"city": "Oslo", "geo": {"at": MOMENT}}, {"city": ["Oslo"], "geo": None}, {"City": "Oslo"}, None]
    db = bind("p: { city: STRING, geo: { at: TIMESTAMP } }", [*({"p": p} for p in places), {}, {"p.city": "Oslo"}])
    assert pushed(db, "π id, p.geo.at (σ p.city = 'Oslo' (@))") == [(0, MOMENT.replace(tzinfo=UTC))]
    assert pushed(db, "π id (σ p.city = NULL (@))") == [(2,), (3,), (4,), (5,)]
    assert pushed(db, "γ p.geo.at, COUNT(*) (@)") == [(None, 5), (MOMENT.replace(tzinfo=UTC), 1)]
    pushed(db, "π p.geo (@)")


def test_an_index_serves_a_path(bind, mongo_db):
    db = bind("p: { n: NUMBER }", [{"p": {"n": n}} for n in range(100)])
    mongo_db.t.create_index("p.n")
    assert work_of(mongo_db, db.relation("σ p.n = 5 (T)").explain()) < 20


@pytest.mark.parametrize(
    ("type_", "stored", "query", "named"),
    [
        ("[NUMBER]", 5, "μ v (T)", "field 'v' holds 5"),
        ("[NUMBER]", ["x"], "μ v (T)", "field 'v' holds 'x'"),
        ("{ a: STRING }", 5, "π v.a (T)", "field 'v' holds 5"),
        ("{ a: NUMBER }", [{"a": 1}], "π id (σ v.a = 1 (T))", r"field 'v' holds \["),
        ("{ a: NUMBER }", {"a": "x"}, "π v.a (T)", "field 'v.a' holds 'x'"),
    ],
)
def test_a_nested_misfit_is_an_error(bind, type_, stored, query, named):
    with pytest.raises(relix.QueryExecutionError, match=named):
        bind(f"v: {type_}", [{"v": stored}]).relation(query).to_list()


def test_a_field_with_the_name_of_a_pipelines_own_is_kept(bind):
    db = bind("_relix0_key0: STRING", [{"_relix0_key0": "x"}])
    assert agreed(db, "τ id (@)")[0] == [(0, "x")]


@pytest.mark.parametrize(
    ("type_", "stored", "literal"),
    [
        ("NUMBER", lambda n: n, str),
        ("STRING", lambda n: f"k{n}", lambda n: f"k{n}"),
        ("DATE", lambda n: datetime.fromordinal(700_000 + n), lambda n: date.fromordinal(700_000 + n)),
    ],
    ids=["NUMBER", "STRING", "DATE"],
)
def test_a_joins_keys_are_one_filter_that_an_index_serves(bind, mongo_db, tmp_path, type_, stored, literal):
    db = bind(f"v: {type_}", [{"v": stored(n)} for n in range(5000)])
    mongo_db.t.create_index("v")
    (tmp_path / "keys.csv").write_text("\n".join(["v", *(str(literal(n)) for n in range(100, 200))]))
    db.define(f'source Keys from csv("{tmp_path / "keys.csv"}") {{ schema: {{ v: {type_} }} }};')
    result = db.relation("Keys ⋈ T").run()
    assert len(result.rows) == 100
    assert max(crossed(result)) == 100
    [sent] = (event.description for event in result.events if "aggregate(" in event.description)
    assert '"$in": ["$' not in sent  # which would try each key on each document
    assert work_of(mongo_db, sent) < 210
