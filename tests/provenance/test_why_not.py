"""`why_not` names the operator that dropped the last candidate."""

import pytest

import relix

TABLES = """
Customers := csv[
cid, name, city
1, Ann, Oslo
2, Bo, Rome
3, Cy, Oslo
4, Di,
];
Orders := csv[
oid, cid, amount, status
10, 1, 50, paid
11, 1, 5, paid
12, 2, 70, open
13, 2, 9, open
14, 4, 20, paid
];
Paid := { σ status = "paid" (Orders) };
Totals := { γ name, SUM(amount) → total (Customers ⋈ Paid) };
"""


@pytest.fixture(autouse=True)
def tables(db):
    db.define(TABLES)


@pytest.mark.parametrize(
    ("text", "where", "reason", "first_values"),
    [
        ('σ amount > 10 ∧ status = "paid" (Orders)', "cid = 2", 'none has status = "paid"', [12]),
        ('σ city ≠ "Rome" (Customers)', "cid = 4", 'none has city ≠ "Rome"', [4]),
        ("Totals", 'name = "Cy"', "none has a partner with equal cid", [3]),
        ("Totals", 'name = "Ann" ∧ total > 60', "none has total > 60", ["Ann"]),
        ("σ total > 30 (Totals)", 'name = "Di"', "none has total > 30", ["Di"]),
        ("λ 2 (τ amount (Orders))", "cid = 4", "none is among the rows that it keeps: the first is number 3", [14]),
        ("π cid (Customers) − π cid (Orders)", "cid = 1", "each is on the other side too", [1]),
        ("π cid (Customers) ∩ π cid (Paid)", "cid = 2", 'none has status = "paid"', [12, 13]),
        (
            "Customers ▷ Customers.cid = Orders.cid Orders",
            'name = "Bo"',
            "each has a partner with Customers.cid = Orders.cid",
            [2],
        ),
        (
            "Customers ⟕ Customers.cid = Orders.cid Orders",
            'name = "Cy" ∧ amount > 0',
            "none has a partner with Customers.cid = Orders.cid",
            [3],
        ),
        ("π oid, amount * 2 → twice (Paid)", "twice > 120", 'none has status = "paid"', [12]),
    ],
)
def test_the_drop_and_its_rows(db, text, where, reason, first_values):
    (drop,) = db.relation(text).why_not(where).drops
    assert (drop.reason, drop.count) == (reason, len(first_values))
    assert [row[0] for row in drop.rows.to_list()] == [row[0] for row in drop.sample] == first_values


def test_a_join_says_where_the_partners_went(db):
    found = db.relation("Totals").why_not('name = "Bo"')
    assert {name: each.count for name, each in found.candidates.items()} == {"Customers": 1}
    (cause,) = found.drops[0].causes
    assert (cause.view, cause.condition, cause.count) == ("Paid", 'status = "paid"', 2)
    assert [row["oid"] for row in cause.rows.to_list()] == [12, 13]
    assert db.relation("Totals").why_not('name = "Cy"').drops[0].causes == []


def test_each_side_of_a_union_has_its_drop(db):
    found = db.relation('π cid (Paid) ∪ π cid (σ city = "Oslo" (Customers))').why_not("cid = 2")
    assert {(each.condition, each.count) for each in found.drops} == {('status = "paid"', 2), ('city = "Oslo"', 1)}


def test_a_source_without_the_row_is_named_once(db):
    found = db.relation("Totals").why_not('name = "Ed"')
    assert str(found) == 'No result row has name = "Ed".\nCustomers has no row with name = "Ed".'
    assert [(each.operator, each.count) for each in found.drops] == [("Customers", 0)]


def test_a_row_that_is_there(db):
    found = db.relation("Totals").why_not("total > 10")
    assert (found.matches, found.drops) == (2, [])
    assert str(found) == "Nothing is missing: the result has 2 rows with total > 10."


@pytest.mark.parametrize(("where", "message"), [("nme = 1", "no column 'nme'"), ("name", "one condition")])
def test_a_bad_test_is_refused(db, where, message):
    with pytest.raises(relix.AnalysisError, match=message):
        db.relation("Totals").why_not(where)


@pytest.mark.parametrize(
    ("text", "where", "glyph", "reason", "first_row"),
    [
        ("Customers ⋈ USING (cid) Paid", "cid = 2", "⋈", "none has a partner with equal cid", (2, "Bo", "Rome")),
        ("Paid ⋈ USING (cid) Customers", 'name = "Bo"', "⋈", "none has a partner with equal cid", (2, "Bo", "Rome")),
        ("Paid ⟕ USING (cid) Customers", 'name = "Bo"', "⟕", "none has a partner with equal cid", (2, "Bo", "Rome")),
        ("Customers ⟖ USING (cid) Paid", 'name = "Bo"', "⟖", "none has a partner with equal cid", (2, "Bo", "Rome")),
        ("Customers ⋉ USING (cid) Paid", "cid = 2", "⋉", "none has a partner with equal cid", (2, "Bo", "Rome")),
        ("Customers ▷ USING (cid) Paid", "cid = 4", "▷", "each has a partner with equal cid", (4, "Di", None)),
        (
            "Customers ⟕ USING (cid) Paid",
            "cid = 4 ∧ amount < cid",
            "⟕",
            "none has amount < cid",
            (4, "Di", None, 14, 20, "paid"),
        ),
        (
            "Customers ⟗ USING (cid) Paid",
            'name = "Di" ∧ cid = 9',
            "⟗",
            "none has cid = 9",
            (4, "Di", None, 14, 20, "paid"),
        ),
    ],
)
def test_a_using_join_is_shown_as_it_was_written(db, text, where, glyph, reason, first_row):
    db.define(f"Joined := {{ {text} }};")
    for relation in (db.relation(text), db.relation("Joined")):
        account = relation.why_not(where)
        (drop,) = account.drops
        assert (drop.operator, drop.reason) == (f"{glyph} USING (cid)", reason)
        assert (drop.rows.columns[0], tuple(drop.sample[0])) == ("cid", first_row)
        assert "cid_key" not in str(account)
