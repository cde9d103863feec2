"""Nothing is in an empty set, not even NULL."""

import pytest

from relix import col
from tests.support.lowering import column

TABLES = "L := csv[\nid,x\n1,1\n2,\n]; R := csv[\nk,y\n1,1\n];"
NONE = "(π y (σ y > 9 (R)))"


@pytest.mark.parametrize(
    ("never", "always"),
    [
        ("x ∈ {}", "x ∉ {}"),
        ("NULL ∈ {}", "NULL ∉ {}"),
        ("x ∈ []", "x ∉ []"),
        ("NULL ∈ []", "NULL ∉ []"),
        ("IIf(id = 1, x, 'a' + NULL) ∈ []", "IIf(id = 1, x, 'a' + NULL) ∉ {}"),
        ("x ∈ IIf(id > 0, [], [1])", "x ∉ IIf(id > 0, [], [1])"),
        ("x = ANY {}", "x ≠ ALL {}"),
        (f"x ∈ {NONE}", f"x ∉ {NONE}"),
        (f"x > ANY {NONE}", f"x > ALL {NONE}"),
        ("x ∈ (π y (σ y > L.id + 9 (R)))", "x ∉ (π y (σ y > L.id + 9 (R)))"),
        ("(id, x) ∈ {}", "(id, x) ∉ {}"),
    ],
)
def test_no_members(never, always):
    assert column(f"π ({never}) → t (L)", TABLES) == [False, False]
    assert column(f"π ({always}) → t (L)", TABLES) == [True, True]
    assert column(f"π id (σ {never} (L))", TABLES) == []
    assert column(f"π id (σ {always} (L))", TABLES) == [1, 2]
    assert column(f"π id (σ ¬({never}) (L))", TABLES) == [1, 2]


@pytest.mark.parametrize("test", ["y ∉ {}", "y ∉ []", "y ∉ IIf(1 = 1, [], [1])"])
def test_an_outer_join_keeps_its_padded_rows(test):
    assert sorted(column(f"π id (σ {test} (L ⟕ id = k R))", TABLES)) == [1, 2]


def test_null_against_members_or_a_null_array_is_unknown():
    for test in ("x ∉ {5}", "x ∉ [5]", "NULL ∉ [5]", "x ∉ IIf(id = 1, [], NULL)"):
        assert column(f"π ({test}) → t (σ id = 2 (L))", TABLES) == [None]


def test_the_builder(db):
    table = db.table("T", [{"x": 1}, {"x": None}])
    assert table.select(~col("x").is_in([])).count() == 2
    assert table.select(col("x").is_in([])).count() == 0
