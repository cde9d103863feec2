from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

import relix
from relix import col, lit, when

TABLES = """
Was := [
| tint | sku  |
|------|------|
| red  | 1    |
| tan  | 2    |
| fog  | NULL |
];
Now := [
| SKU  | tint |
|------|------|
| 2    | ash  |
| 3    | sky  |
| NULL | ink  |
];
"""
BOTH, OLD, NEW = [(2, "tan", "ash")], [(1, "red", None), (None, "fog", None)], [(3, None, "sky"), (None, None, "ink")]


def rows(db, relation):
    """Having checked that its text parses back, and that rewriting changes nothing."""
    for ascii in (False, True):
        assert db.relation(relation.render(ascii)).node == relation.node
    found = sorted(map(tuple, relation.to_list()), key=repr)
    assert found == sorted(map(tuple, relation.as_written().to_list()), key=repr)
    return found


def value(db, expression):
    return rows(db, db.relation("UNIT").project(expression))[0][0]


@pytest.mark.parametrize(
    ("method", "sign", "wanted"),
    [
        ("join", "⋈", BOTH),
        ("left_join", "LJOIN", BOTH + OLD),
        ("right_join", "⟖", BOTH + NEW),
        ("full_join", "|><|", BOTH + OLD + NEW),
        ("semi_join", "⋉", [("tan", 2)]),
        ("anti_join", "▷", [("red", 1), ("fog", None)]),
    ],
)
def test_joins_on_names(db, method, sign, wanted):
    db.define(TABLES)
    joined = getattr(db.relation("Was"), method)(db.relation("Now"), ["sku"])
    assert rows(db, joined) == sorted(wanted, key=repr)
    assert joined.schema().names == (("sku", "tint", "tint_r") if len(wanted[0]) == 3 else ("tint", "sku"))
    assert getattr(db.relation("Was"), method)(db.relation("Now"), "sku").node == joined.node
    for text in (f"Was {sign} USING (sku) Now", f"Was {sign} Now USING (sku)", f"(Was) {sign} (Now) USING(sku)"):
        assert db.relation(text).node == joined.node


def test_using_keeps_qualifiers_and_works_in_views_and_loops(db):
    db.define(TABLES + "V := { Was ⋈ Now USING (sku) ⟕ π sku, 1 → one (Now) USING (sku) };")
    assert rows(db, db.relation("π Was.sku, Was.tint, Now.tint (Was ⋈ USING (sku) Now)")) == BOTH
    with relix.open() as other:
        assert other.define(db.definitions()).relation("V").to_list() == [(2, "tan", "ash", 1)]
    loop = db.relation("FIX R (π 1 → sku (UNIT), π sku + 1 → sku (R ⋈ Was USING (sku)))")
    assert rows(db, loop) == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Was ⋈ Now USING (skew)", "left side of the join has no column 'skew'"),
        ("Was ⋈ Now USING (sku, SKU)", "twice"),
        ("Was ⋈ π tint → sku (Now) USING (sku)", "number on the left of the join and a string"),
        ("Was × USING (sku) Now", "takes no USING"),
        ("π CAST(sku AS BIGINT) (Was)", "cannot cast to BIGINT"),
        ("π CAST(sku AS DATE) (Was)", "cannot cast a number to a date"),
        ("π CAST(tint AS NUMBER FORMAT '%Y') (Was)", "a format reads"),
        ("π CAST(tint AS DATE FORMAT '%Y %Q') (Was)", "is not a format"),
        ("π CAST(tint AS NUMBER) (Was)", "cannot convert 'red' to a number"),
        ("π Switch(sku = 1, 1, sku, 2) (Was)", "must be a test"),
        ("σ sku IS DISTINCT FROM tint (Was)", "cannot compare"),
    ],
)
def test_faults(db, text, message):
    with pytest.raises(relix.RelixError, match=message):
        db.define(TABLES).relation(text).to_list()


def test_with_columns_and_drop(db, orders):
    changed = orders.limit(1).with_columns(amount=col("amount") * 2, was="amount", one=1).drop("placed", ["status"])
    assert changed.schema().names == ("id", "customer", "amount", "was", "one")
    assert rows(db, changed) == [(1, 10, 241, Decimal("120.5"), 1)]
    with pytest.raises(relix.AnalysisError, match="did you mean 'amount'"):
        orders.drop("amout")


def test_when_passes_over_unknown_and_guards_its_values(db, orders):
    size = when(col("amount") > 100, "large").when("amount > 50", "medium")
    assert rows(db, orders.project("id", size.otherwise("small"), size)) == [
        (1, "large", "large"),
        (2, "small", None),
        (3, "medium", "medium"),
        (4, "small", None),
    ]
    text = 'π CASE WHEN amount > 100 THEN "large" WHEN amount > 50 THEN "medium" END (Orders)'
    assert db.relation(text).node == orders.project(size).node
    assert rows(db, db.relation("π CASE id - 1 WHEN 0 THEN 0 ELSE 6 / (id - 1) END (λ 2 (Orders))")) == [(0,), (6,)]


def test_the_new_words_are_still_names(db):
    named = "π 1 → case, 2 → when, 3 → end, 4 → cast, 5 → format (UNIT)"
    text = f"π case, when, cast + format, CASE WHEN case = 1 THEN end ELSE when END (σ case < when ({named}))"
    assert rows(db, db.relation(text)) == [(1, 2, 9, 3)]


@pytest.mark.parametrize(
    ("a", "b", "differ"),
    [(1, 1.0, False), (1, 2, True), (None, None, False), (None, "a", True), ("2024-03-01", date(2024, 3, 1), False)],
)
def test_is_distinct_from(db, a, b, differ):
    assert value(db, lit(a).is_distinct_from(b)) is differ
    assert db.relation("σ $a IS NOT DISTINCT FROM $b (UNIT)", a=a, b=b).count() == (not differ)


@pytest.mark.parametrize(
    ("given", "type", "format", "wanted"),
    [
        ("007.50", "NUMBER", None, Decimal("7.5")),
        ("n/a", "NUMBER", None, None),
        ("1e400", "NUMBER", None, None),
        (True, "NUMBER", None, 1),
        (2.50, "STRING", None, "2.5"),
        (" Off", "BOOLEAN", None, False),
        (2, "BOOLEAN", None, True),
        ("2024-03-01T23:30:00-02:00", "DATE", None, date(2024, 3, 2)),
        ("2024-02-30", "DATE", None, None),
        ("3/4/2024", "DATE", "dd/mm/yyyy", date(2024, 4, 3)),
        ("3/4/24", "DATE", "%d/%m/%Y", None),
        ("epoch", "DATE", "%d/%m/%Y", None),
        ("9:05 PM", "TIME", "%I:%M %p", time(21, 5)),
        ("1.3.2024 09:00 +0200", "TIMESTAMP", "%d.%m.%Y %H:%M %z", datetime(2024, 3, 1, 7, tzinfo=UTC)),
    ],
)
def test_casts(db, given, type, format, wanted):
    column = db.relation("UNIT").project(lit([given, None]).alias("v")).unnest("v")
    lenient, strict = (column.project(col("v").cast(type, strict, format)) for strict in (False, True))
    assert set(rows(db, lenient)) == {(wanted,), (None,)}
    assert value(db, lit(given).cast(type, False, format)) == wanted
    if wanted is None:
        with pytest.raises(relix.QueryExecutionError, match=f"cannot convert '{given}'"):
            strict.to_list()
    else:
        assert strict.to_list() == [(wanted,), (None,)]


def test_a_mixed_column_is_cast_value_by_value(db):
    mixed = db.relation("μ v (π [1.5, '2', 'x', true, [1]] → v (UNIT))")
    assert [each for (each,) in mixed.project("TRY_CAST(v AS NUMBER)").to_list()] == [1.5, 2, None, 1, None]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π L.k (L ⟗ USING (k) R)", [1, 2, 3]),
        ("π L.k (σ L.k > 2 (L ⟗ USING (k) R))", [3]),
        ("π L.k (σ a = 1 (L ⟗ USING (k) R))", [1]),
        ("π L.k (L ⟗ USING (k) σ 1 = 2 (R))", [1, 2]),
        ("π L.k (σ 1 = 2 (L) ⟗ USING (k) R)", [2, 3]),
        ("π L.k (L ⟗ USING (k) R ⟗ USING (k) π k + 1 → k (R))", [1, 2, 3, 4]),
        ("π L.k ((L ⟗ USING (k) R) ⨝ L.k = Other.k ρ Other (R))", [2, 3]),
        ("γ SUM(L.k) (δ (L ⟗ USING (k) R))", [6]),
    ],
)
def test_the_key_of_a_full_using_join_has_the_left_qualifier(db, query, expected):
    db.table("L", {"k": [1, 2], "a": [1, 2]})
    db.table("R", {"k": [2, 3], "b": [2, 3]})
    relation = db.relation(query)
    for each in (relation, relation.as_written(), db.relation(relation.optimized().render())):
        assert sorted(k for (k,) in each.to_list()) == expected
