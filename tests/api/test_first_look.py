"""head() and describe()."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import relix
from tests.support.databases import execute

COLUMNS = ["column", "type", "nulls", "distinct", "min", "max", "mean"]
AWKWARD = {
    "id": [1, 2, 9007199254740993, None],
    "unit price": [Decimal("1.50"), Decimal("1.5"), None, Decimal("-3.25")],
    "weight": [0.125, 2.5, None, None],
    "place": ["b", "", "B", "é"],
    "summary": [True, False, None, True],
    "count_0": [date(2024, 2, 29), None, date(1999, 1, 1), None],
    "a.b": [datetime(2024, 1, 1, 12, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC), None, None],
    "`": [time(9), time(17, 30), None, time(9)],
    "min": [timedelta(hours=1), timedelta(days=2), None, None],
    "*": [b"\xff", b"\x00\x01", b"", None],
}


def summary(relation):
    return {row["column"]: tuple(row)[1:] for row in relation.describe().to_list()}


def test_head_is_a_lazy_limit(db):
    numbers = db.table("N", {"n": list(range(9))})
    assert (numbers.head().to_list(), numbers.head(0).count()) == ([(n,) for n in range(5)], 0)
    assert db.source("S", {"a": "NUMBER"}, pytest.fail).head(2).describe().columns == COLUMNS
    with pytest.raises(relix.AnalysisError, match=r"\bn\b"):
        numbers.head(-1)


def test_describe_agrees_with_python_on_every_scalar_type(db):
    table = db.table("T", AWKWARD)
    found = summary(table)
    assert list(found) == list(AWKWARD)
    for column in table.schema().columns:
        values = [each for each in AWKWARD[column.name] if each is not None]
        *exact, mean = found[column.name]
        assert exact == [str(column.type), 4 - len(values), len(set(values)), min(values), max(values)]
        expected = pytest.approx(float(sum(values)) / len(values)) if str(column.type) == "number" else None
        assert (mean and float(mean)) == expected
    assert db.relation(table.describe().render()).node == table.describe().node
    assert table.describe().to_pandas()["nulls"].tolist() == [each[1] for each in found.values()]


def test_describe_counts_nested_values_and_gives_them_no_extremes(db):
    table = db.table("T", {"tags": [[1], [1], [], None], "at": [{"x": 1}, {"x": 2}, None, None]})
    assert [each[1:] for each in summary(table).values()] == [(1, 2, None, None, None), (2, 2, None, None, None)]


def test_describe_of_no_rows(db):
    table = db.table("T", {"n": [1], "s": ["a"]}).select("n > 1")
    assert summary(table) == {"n": ("number", 0, 0, None, None, None), "s": ("string", 0, 0, None, None, None)}
    assert summary(db.table("Open", [])) == {}
    with pytest.raises(relix.AnalysisError, match="describe needs a column"):
        db.relation("UNIT").describe()


def test_describe_finds_the_fields_of_schema_on_read_rows(db, tmp_path):
    rows = [{"n": 1, "v": "x", "s": "b"}, {"n": 2.5, "v": 7, "deep": {"a": [1]}}, {"n": None, "v": [1], "s": "a"}]
    (tmp_path / "log.json").write_text(json.dumps(rows))
    log = db.define('source Log from json("log.json");').relation("Log")
    expected = {
        "deep": ("any", 2, 1, None, None, None),
        "n": ("any", 1, 2, 1, Decimal("2.5"), Decimal("1.75")),
        "s": ("any", 1, 2, "a", "b", None),
        "v": ("any", 0, 3, 7, 7, 7),
    }
    assert log.schema().open
    assert summary(log) == summary(log.project(*expected)) == expected
    assert db.relation(log.describe().render()).node == log.describe().node


def test_describe_is_a_relation_to_build_on(db):
    described = db.table("T", {"a": [1, None], "b": [5, 6]}).describe()
    assert [str(each.type) for each in described.schema().columns][:4] == ["string", "string", "number", "number"]
    assert described.select("nulls > 0").project("column").to_list() == [("a",)]


@pytest.mark.slow
def test_describe_of_many_columns_agrees_with_duckdb(db):
    wide = pa.table({f"c{i}": [f"v{n % 5}" if i % 2 else n * i % 7 for n in range(20)] for i in range(200)})
    theirs = duckdb.from_arrow(wide)
    found = summary(db.table("Wide", wide))
    assert list(found) == wide.column_names
    for name in wide.column_names[::37]:
        assert found[name][2:5] == theirs.aggregate(f"count(DISTINCT {name}), min({name}), max({name})").fetchall()[0]


def test_a_database_describes_its_table_in_one_query(db, postgres_db):
    execute(
        postgres_db,
        """
        CREATE TABLE t (id int, amount numeric(8, 2), note text, day date);
        INSERT INTO t VALUES (1, 2.5, 'a', '2024-01-01'), (2, NULL, 'B', NULL), (4, 3.5, 'a', '2024-03-01');
    """,
    )
    result = db.connection("d", postgres_db).relation("d.t").describe().run()
    assert [event.rows for event in result.events if event.code == "SCAN"] == [1]
    assert result.rows == [
        ("id", "number", 0, 3, 1, 4, Decimal("2.3333333333")),
        ("amount", "number", 1, 2, Decimal("2.5"), Decimal("3.5"), 3),
        ("note", "string", 0, 2, "B", "a", None),
        ("day", "date", 1, 2, date(2024, 1, 1), date(2024, 3, 1), None),
    ]


def test_unpivot_of_every_column(db):
    table = db.table("T", {"a": [1, 2], "b": ["x", None]})
    cells = db.relation("UNPIVOT (*) AS (k, v) (T)")
    assert cells.to_list() == table.unpivot("*", "k", "v").to_list() == [("a", 1), ("b", "x"), ("a", 2), ("b", None)]
    assert cells.lineage()["v"] == {"T.a", "T.b"}
    assert cells.contributors("k = 'b' ∧ v = ⊥")["T"].to_list() == [(2, None)]


def test_of_type_converts_nothing(db):
    mixed = db.relation("μ v (π [1, '2', [3]] → v (UNIT))")
    assert mixed.project("OfType(v, 'NUMBER')", "OfType(v, 'array') → a").to_list() == [
        (1, None),
        (None, None),
        (None, [3]),
    ]
    with pytest.raises(relix.RelixError, match="one of number"):
        mixed.project("OfType(v, 'int')").to_list()
