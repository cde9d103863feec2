import pytest

from tests.support.databases import execute
from tests.support.reversing import reverse_undefined_orders


@pytest.mark.parametrize(
    ("query", "turns"), [("d.t", True), ("π UCase(s) (d.t)", True), ("τ s (d.t)", False), ("τ UCase(s) (d.t)", False)]
)
def test_the_plugin_reverses_only_an_undefined_order(db, tmp_path, monkeypatch, query, turns):
    """SQLite and the engine both keep a small table's order, though nothing makes them."""
    execute(url := f"sqlite:///{tmp_path}/d.db", "CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('a'), ('c'), ('b')")
    relation = db.connection("d", url).relation(query)
    before = relation.to_list()
    reverse_undefined_orders(monkeypatch)
    assert relation.to_list() == (before[::-1] if turns else before)
