"""Schema-on-read rows keep track of which fields each of them has, and where those came from."""

import pytest

from tests.support.lowering import rows

SOURCES = """
source A from json("a.json");
source B from json("b.json");
One := { π 9 → id (UNIT) };
"""
# Operators that change no row.
KEEPING = ["{0}", "δ ({0})", "δ (({0}) ⊎ ({0}))", "({0}) ∪ ({0})", "({0}) ∩ ({0})", "({0}) ⊔ ({0})", "λ 9 (τ a ({0}))"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.json").write_text('[{"id": 1, "a": "x"}, {"a": "y"}, {"id": null, "a": "z"}]')
    (tmp_path / "b.json").write_text('[{"id": 7}]')
    return tmp_path


@pytest.mark.parametrize("keeping", KEEPING)
def test_a_field_is_only_renamed_where_the_left_row_has_its_name(folder, keeping):
    query = f"π id, id_r (τ a (({keeping.format('A')}) × One))"
    assert rows(query, SOURCES, base_dir=folder) == [(1, 9), (9, None), (None, 9)]


@pytest.mark.parametrize("keeping", KEEPING)
def test_a_qualifier_finds_the_field_whatever_it_is_called(folder, keeping):
    query = f"π A.id, B.id (τ a ({keeping.format('A × B')}))"
    assert rows(query, SOURCES, base_dir=folder) == [(1, 7), (None, 7), (None, 7)]


def test_a_field_may_take_a_name_that_its_row_lacks(folder):
    assert rows("π id (ρ (a → id) (σ a = 'y' (δ (A ⊎ B))))", SOURCES, base_dir=folder) == [("y",)]
