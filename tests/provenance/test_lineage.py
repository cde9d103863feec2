"""`lineage` gives the source columns of each column."""

import pytest

TABLES = """
source R from csv("absent.csv") { schema: { id: NUMBER, a: NUMBER, b: NUMBER } };
source S from csv("absent too.csv") { schema: { id: NUMBER, c: NUMBER } };
Sums := { γ id, SUM(a * b) → s, COUNT(*) → n (σ a > 0 (R)) };
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sums", {"id": "R.id", "s": "R.a R.b", "n": ""}),
        ("π s + c → x, 1 → one (Sums ⨝ Sums.id = S.id S)", {"x": "R.a R.b S.c", "one": ""}),
        ("π id, c (R ⋈ S)", {"id": "R.id S.id", "c": "S.c"}),
        ("π a (R ⋉ a = c S)", {"a": "R.a"}),
        ("π a (R) ∪ π c (S)", {"a": "R.a S.c"}),
        ("π a (R) − π c (S)", {"a": "R.a"}),
        ("ρ T(x, y) (S)", {"x": "S.id", "y": "S.c"}),
        ("π p (WINDOW LAG(a) SORT id AS p (R))", {"p": "R.a"}),
        ("π a + (γ MAX(c) (σ S.id = R.id (S))) → m (R)", {"m": "R.a S.c"}),
        ("CLOSURE a, b (R)", {"a": "R.a", "b": "R.b"}),
        ("FIX X (π c → n (S), π n + b (X ⨝ n = a R))", {"n": "R.b S.c"}),
    ],
)
def test_the_source_columns_are_found_without_reading_the_files(db, text, expected):
    found = db.define(TABLES).relation(text).lineage()
    assert found == {name: set(sources.split()) for name, sources in expected.items()}
