import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset  # once this is loaded, DuckDB may have pyarrow apply its filters
import pytest

import relix

MOMENT = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
ROW = {
    "n": 2**62,
    "price": Decimal("1234567890123456789.25"),
    "ratio": 0.5,
    "name": "0071",
    "day": date(2024, 3, 1),
    "at": MOMENT,
    "took": timedelta(seconds=1.5),
    "tags": ["a", "b"],
    "to": {"city": "Oslo", "waits": [timedelta(days=1)]},
}
ROWS = [ROW, dict.fromkeys(ROW)]
TYPES = ["number"] * 3 + ["string", "date", "timestamp", "duration"]


def dicts(relation):
    return [row.as_dict() for row in relation.to_list()]


@pytest.mark.parametrize(
    "make",
    [
        list,
        pa.Table.from_pylist,
        pa.RecordBatch.from_pylist,
        lambda rows: pa.Table.from_pylist(rows).to_reader(),
        lambda rows: pd.DataFrame(rows).astype({"n": "object"}).assign(n=pd.array([2**62, None])),
        pl.DataFrame,
    ],
)
def test_a_table_keeps_its_types_and_goes_out_again(db, make):
    table = db.table("T", make(ROWS))
    assert [str(each.type) for each in table.schema().columns[:7]] == TYPES
    assert dicts(table) == dicts(db.relation("T")) == ROWS
    assert table.project("n").union_all(table.project("n")).count() == 4
    for out in (table.to_pandas(), table.to_polars(), table):
        assert dicts(db.table("Again", out)) == ROWS


def test_arrow_memory_is_shared_and_its_filters_are_ours(db):
    data = pa.table({"x": [1.0, math.nan, None, 3.0] * 50_000})
    before = pa.total_allocated_bytes()
    table = db.table("T", data)
    assert pa.total_allocated_bytes() - before < data.nbytes / 100
    assert table.select("x > 2").count() == 100_000


def test_pandas_types_of_its_own(db):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["a", None]),
            "x": [math.nan, 1.5],
            "at": pd.to_datetime(["2024-03-01T18:30:00.000000999+09:00", None]),
            "mixed": [1, "a"],
        },
        index=pd.Index([7, 8], name="id"),
    )
    assert db.table("T", frame).to_list() == [(7, "a", None, frame["at"][7], 1), (8, None, 1.5, None, "a")]


def test_python_values_are_not_forced_into_one_type(db):
    tokyo = MOMENT.astimezone(timezone(timedelta(hours=9)))
    rows = [{"a": date(2024, 3, 1), "b": 2**70, "c": 1}, {"a": tokyo, "b": Decimal("0.5"), "c": 2.5, "late": True}]
    assert db.table("T", rows).to_list() == [(date(2024, 3, 1), 2**70, 1, None), (MOMENT, Decimal("0.5"), 2.5, True)]
    assert db.table("T", [{"id": UUID(int=1), "at": pd.NaT}]).to_list() == [(str(UUID(int=1)), None)]
    assert db.table("None", []).select("anything = 1").to_list() == []


def test_dataclasses_type_a_column_without_values(db):
    @dataclass
    class Order:
        id: int
        shipped: date | None = None

    table = db.table("Orders", [Order(1), Order(2)])
    assert [str(each.type) for each in table.schema().columns] == ["number", "date"]
    assert table.to_list(Order) == [Order(1), Order(2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("orders.csv", "not from a str"),
        ([(1, 2)], "a row must be a dict"),
        ([{"a": 1, "A": 2}], "two columns called 'A'"),
        ([{"a": object()}], "column 'a'"),
        ([{"a": Decimal("NaN")}], "column 'a'"),
    ],
)
def test_what_is_no_table(db, data, message):
    with pytest.raises(relix.RelixError, match=message):
        db.table("T", data).to_list()


def test_a_relation_stays_pinned_to_its_table(db):
    old = db.table("T", {"a": [1]})
    db.define("V := { π a + 1 (T) };").table("T", {"a": [10]})
    assert (old.scalar(), db.relation("V").scalar()) == (1, 11)
    assert db.validate(db.definitions()) == []


def test_a_source_is_called_for_each_scan_and_closed(db):
    log = []

    def rows():
        log.append("opened")
        try:
            yield from ({"ID": each} for each in range(10**9))
        finally:
            log.append("closed")

    source = db.source("S", {"id": "NUMBER"}, rows)
    assert log == []
    assert sorted(source.limit(2).to_list()) == sorted(source.limit(2).to_list()) == [(0,), (1,)]
    assert log == ["opened", "closed"] * 2
    with pytest.raises(relix.QueryExecutionError, match=r"S.*column 'id' holds 'x'"):
        db.source("S", {"id": "NUMBER"}, lambda: [("x",)]).to_list()


def test_materialize_runs_once_and_keeps_mixed_values(db):
    calls = []
    rows = [(1, timedelta(hours=1)), ("a", None), ([2], None)]
    source = db.source("S", {"v": "ANY", "d": "DURATION"}, lambda: calls.append(1) or rows)
    kept = db.materialize("Kept", source)
    assert kept.to_list() == db.relation("Kept").to_list()
    assert sorted(kept.to_list(), key=lambda row: str(row[0])) == sorted(rows, key=lambda row: str(row[0]))
    assert calls == [1]
    assert db.materialize("One", db.relation("UNIT")).count() == 1


def test_files_are_named_after_themselves(db, tmp_path):
    (tmp_path / "Sales 2024.csv").write_text("id;sold\n007;03/04/2024\n")
    sales = db.read_csv("Sales 2024.csv", schema={"id": "STRING", "sold": "DATE"}, date_format="%d/%m/%Y")
    assert sales.to_list() == db.relation("Sales_2024").to_list() == [("007", date(2024, 4, 3))]
    with relix.open(base_dir=tmp_path) as other:
        assert other.define(db.definitions()).relation(sales.render()).to_list() == sales.to_list()
    with pytest.raises(relix.AnalysisError, match="did you mean 'delimiter'"):
        db.read_csv("Sales 2024.csv", delimeter=";")


@pytest.mark.parametrize(
    ("given", "type_", "value"),
    [
        (np.datetime64("2024-03-01T09:30:00", "ns"), "TIMESTAMP", MOMENT),
        (np.datetime64("2024-03-01"), "DATE", date(2024, 3, 1)),
        (np.timedelta64(2000, "ns"), "DURATION", timedelta(microseconds=2)),
        (np.int64(7), "NUMBER", 7),
        (np.bool_(True), "BOOLEAN", True),
        (np.datetime64("NaT", "ns"), "TIMESTAMP", None),
        (pd.NaT, "TIMESTAMP", None),
        (UUID(int=1), "STRING", "00000000-0000-0000-0000-000000000001"),
    ],
)
def test_numpys_and_pandas_values_mean_the_same_everywhere(db, given, type_, value):
    table = db.table("T", [{"a": given, "b": [given]}])
    assert table.to_list() == [(value, [value])]
    assert db.source("S", {"a": type_}, lambda: [(given,)]).scalar() == value
    db.function("Given", lambda _: given, ["NUMBER"], type_)
    assert db.relation("π Given(1) (UNIT)").scalar() == value
    assert table.select(relix.col("a") == given).count() == 1


def test_a_short_numpy_float_is_its_shortest_text(db):
    assert db.table("T", [{"a": np.float32(6.1)}]).scalar() == 6.1


def test_a_frame_that_changes_afterwards_does_not_change_its_table():
    frame = pytest.importorskip("pandas").DataFrame({"n": [1, 2], "x": [0.5, 1.5]})
    with relix.open() as db:
        table = db.table("T", frame)
        frame.loc[0, ["n", "x"]] = 9
        assert table.to_list() == [(1, 0.5), (2, 1.5)]
