"""COLLATE, in each place where it may stand."""

from contextlib import closing

import pytest

import relix
from tests.support.databases import Database

WORDS = ["b", "Äpfel", "B", "apple", "zebra", "Öl", "ÉTÉ", "été", "Zoo", None]


@pytest.fixture(autouse=True)
def words(db):
    db.table("T", {"s": WORDS, "n": list(range(len(WORDS)))})


def column(db, query):
    return [row[0] for row in db.relation(query).to_list()]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("s COLLATE NOCASE = 'b'", ["b", "B"]),
        ("s = 'Été' COLLATE NOCASE", ["ÉTÉ", "été"]),
        ("s COLLATE BINARY = 'b'", ["b"]),
        ("s COLLATE NOCASE ∈ {'ZOO', 'APPLE'}", ["apple", "Zoo"]),
        ("s COLLATE NOCASE LIKE 'Z%'", ["zebra", "Zoo"]),
        ("s BETWEEN 'A' AND 'B' COLLATE NOCASE", ["b", "B", "apple"]),
        ("s COLLATE 'de' < 'b'", ["Äpfel", "apple"]),
        ("s + 'X' = 'bx' COLLATE NOCASE", ["b", "B"]),
    ],
)
def test_predicates(db, predicate, expected):
    relation = db.relation(f"π s (σ {predicate} (T))")
    for way in (relation, relation.as_written(), db.relation(relation.render())):
        assert [value for (value,) in way.to_list()] == expected


def test_sorts(db):
    assert column(db, "τ s COLLATE NOCASE (T)") == [
        "apple",
        "b",
        "B",
        "zebra",
        "Zoo",
        "Äpfel",
        "ÉTÉ",
        "été",
        "Öl",
        None,
    ]
    swedish = ["apple", "b", "B", "été", "ÉTÉ", "zebra", "Zoo", "Äpfel", "Öl", None]
    assert column(db, "τ s COLLATE 'sv-SE' (T)") == swedish
    assert [s for s, _ in db.relation("T").sort(relix.col("s").collate("sv")).to_list()] == swedish


def test_a_locale_orders_as_postgres_does(db, postgres_db, tmp_path):
    with closing(Database(postgres_db, tmp_path)) as database:
        rows = ", ".join(f"('{each}')" for each in WORDS if each)
        database.create(f"CREATE TABLE t (s text); INSERT INTO t VALUES {rows}")
        theirs = database.session.sql("d", """SELECT string_agg(s, ' ' ORDER BY s COLLATE "de-x-icu") AS s FROM t""")
        assert database.values("τ s COLLATE 'de' (d.t)") == theirs.scalar().split()
        assert sorted(database.agreed("σ s COLLATE NOCASE = 'ÉTÉ' (d.t)")) == [("ÉTÉ",), ("été",)]


def test_a_group_shows_its_least_member(db):
    found = db.relation("σ count_expr > 1 (γ s COLLATE NOCASE, (n ≥ 0) → known, COUNT(*), SUM(n) (T))")
    assert found.schema().names == ("s", "known", "count_expr", "sum_n")
    assert sorted(map(tuple, found.to_list())) == [("B", True, 2, 2), ("ÉTÉ", True, 2, 13)]


def test_a_join_and_a_view(db):
    db.table("U", {"t": ["ZOO"]})
    db.define("V := { T ⨝ s = t COLLATE NOCASE U };")
    assert column(db, "V") == ["Zoo"]
    assert "COLLATE NOCASE" in db.definitions()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("π s COLLATE NOCASE (T)", "COLLATE stands only in"),
        ("σ s COLLATE NOCASE = 'a' COLLATE 'de' (T)", "NOCASE and 'de' cannot be compared"),
        ("σ s LIKE 'a' COLLATE 'de' (T)", "LIKE takes no locale"),
        ("σ n COLLATE NOCASE = 1 (T)", "string"),
        ("τ s COLLATE 'zz' (T)", "no constant collation 'zz'"),
    ],
)
def test_refusals(db, query, message):
    with pytest.raises(relix.RelixError, match=message):
        db.relation(query).to_list()
