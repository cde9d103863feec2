from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

MANY = 400_000


@pytest.fixture
def many(db, tmp_path):
    """Enough row groups for DuckDB to read in parallel, and so out of order."""
    pq.write_table(pa.table({"n": range(MANY, 0, -1)}), tmp_path / "many.parquet", row_group_size=20_000)
    return db.define('source Many from parquet("many.parquet");')


@pytest.mark.parametrize(
    "query",
    [
        "σ Mod(n, 1000) ∈ {1, 2, 3, 5, 8, 13, 21, 34} (Many)",
        "σ " + " ∨ ".join(f"Mod(n, 1000) = {i}" for i in (1, 2, 3, 5, 8, 13, 21, 34)) + " (Many)",
        "δ (π n - Mod(n, 50) → n (Many))",
        "π n (τ Sgn(n) (Many))",
        "SAMPLE 0.1 SEED 1 (Many)",
        "λ 300000 (σ n > 0 (" * 12 + "Many" + "))" * 12,
    ],
)
def test_a_files_order_survives_a_parallel_scan(many, query):
    found = many.relation(query).as_written().to_arrow()["n"].to_pylist()
    assert len(found) > 1000
    assert found == sorted(found, reverse=True)


def test_a_file_reports_its_rows_only_when_it_is_read_to_its_end(many):
    def scans(query):
        return [(e.target, e.rows) for e in many.relation(query).run().events if e.code == "SCAN"]

    assert scans("λ 1 (γ SUM(n) (Many))") == [("many", MANY)]
    assert scans("λ 1 (σ Mod(n, 2) = 0 (Many))") == []


def test_a_product_whose_type_is_too_wide_is_measured_and_fits(db):
    db.define("T := csv[a, b\n1, 2\n3, 4];")
    rows = db.relation("π (a / b) * (a / b) * (a / b) * (a / b) * (a / b) (T)")
    expected = [(Decimal("0.03125"),), (Decimal("0.2373046875"),)]
    assert rows.to_list() == list(rows.stream()) == expected


def test_an_overflow_of_a_capped_type_is_run_again_with_measured_ones(db):
    db.define(f"T := csv[a, b\n{10**30}, 4];")
    assert db.relation("π a * (b / 2) (T)").to_list() == [(2 * 10**30,)]


def test_a_placeholders_value_stays_out_of_errors(tmp_path):
    with relix.open(env={"FOLDER": str(tmp_path / "s3cret")}) as db:
        db.define('source T from csv("${FOLDER}/t.csv") { schema: { n: NUMBER } };')
        with pytest.raises(relix.QueryExecutionError, match=r"source 'T'.*\$\{FOLDER\}/t\.csv") as caught:
            db.relation("T").to_list()
    assert "s3cret" not in f"{caught.value} {caught.value.__cause__} {caught.value.__context__}"


def test_a_source_that_cannot_give_its_heading_fails_as_a_run_would(db):
    with pytest.raises(relix.QueryExecutionError, match=r"none\.parquet") as caught:
        db.define('source T from parquet("none.parquet");')
    assert isinstance(caught.value, relix.AnalysisError)


def test_long_expressions_run(db):
    db.define("T := csv[a\n1.5];")
    assert db.relation("π " + " + a - 1".join(["a"] + [""] * 1000) + " (T)").to_list() == [(Decimal("501.5"),)]
    nested = "".join(f"IIf(a = {i}, {i}, " for i in range(200)) + "-1" + ")" * 200
    assert db.relation(f"π {nested} (T)").to_list() == [(-1,)]
    assert db.relation(" ⊎ ".join(f"π {i} → n (UNIT)" for i in range(500))).count() == 500


@pytest.mark.parametrize("join", ["⨝", "⋉", "⟖"])
def test_a_join_condition_is_not_evaluated_when_there_is_no_pair(db, join):
    db.define("A := csv[x\n0]; C := csv[k\n1];")
    assert db.relation(f"A {join} 10 / x > 1 (σ k * k > 99 (C))").as_written().to_list() == []
