"""A carried column keeps its stored type in Arrow and Parquet."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

TABLE = pa.table(
    {
        "a": pa.array([1, 2], pa.int16()),
        "f": pa.array([6.1, None], pa.float32()),
        "d": pa.array([Decimal(1), None], pa.decimal128(9, 2)),
        "s": pa.array([{"xs": [1]}, None], pa.struct([("xs", pa.list_(pa.uint8()))])),
    }
)


@pytest.fixture
def session(tmp_path):
    pq.write_table(TABLE, tmp_path / "t.parquet")
    with relix.open(base_dir=tmp_path) as db:
        db.table("T", TABLE)
        db.materialize("M", db.read_parquet("t.parquet", name="P"))
        yield db


@pytest.mark.parametrize(
    "query", ["T", "M", "λ 5 (τ a (σ a > 0 (P)))", "δ (P)", "M ∪ P", "P ⊔ T", "P ⋈ π a (T)", "γ a, f, d, s (P)"]
)
def test_values_and_types_leave_as_they_came(session, query):
    assert session.relation(query).to_arrow().sort_by("a").equals(TABLE)


def test_types_do_not_depend_on_the_rows(session, tmp_path):
    session.relation("σ 1 = 0 (P)").write_parquet("empty.parquet")
    assert pq.read_schema(tmp_path / "empty.parquet").equals(TABLE.schema)


@pytest.mark.parametrize("query", ["π a * 40000 → a (P)", "π a (P) ⊎ π a * 40000 → a (T)"])
def test_a_computed_column_does_not_get_the_stored_type(session, query):
    assert max(session.relation(query).to_arrow()["a"].to_pylist()) == 80000
