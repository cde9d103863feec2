"""Parquet files."""

import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.types import Exact, Plain
from relix_federation.core.local_tables import Workspace
from relix_federation.files.opening import Datasets

MOMENT = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)


def declare(folder, block="", **columns):
    pq.write_table(pa.table(columns), folder.path / "t.parquet", row_group_size=2)
    folder.declare(f'parquet("t.parquet") {block}')
    return folder


def test_every_type(folder):
    cases = [
        (pa.array([-128], pa.int8()), "number", -128),
        (pa.array([-(2**63)]), "number", -(2**63)),
        (pa.array([2**32 - 1], pa.uint32()), "number", 2**32 - 1),
        (pa.array([2**64 - 1], pa.uint64()), "number", 2**64 - 1),
        (pa.array([6.1], pa.float32()), "number", 6.1),
        (pa.array([Decimal("0." + "1" * 38)]), "number", Decimal("0." + "1" * 38)),
        (pa.array(["a"]).dictionary_encode(), "string", "a"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), "string", str(uuid.UUID(int=1))),
        (pa.array([True]), "boolean", True),
        (pa.array([date(2024, 3, 1)]), "date", date(2024, 3, 1)),
        (pa.array([1000], pa.time64("ns")), "time", time(0, 0, 0, 1)),
        (pa.array([MOMENT], pa.timestamp("ms")), "timestamp", MOMENT),
        (pa.array([MOMENT], pa.timestamp("us", "Asia/Tokyo")), "timestamp", MOMENT),
        (pa.array([-1000], pa.timestamp("ns", "UTC")), "timestamp", datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC)),
        (pa.array([90], pa.duration("s")), "duration", timedelta(seconds=90)),
        (pa.array([[{"a": 1, "b": [MOMENT]}, None]]), None, [{"a": 1, "b": [MOMENT]}, None]),
        (pa.array([[(1, "x")]], pa.map_(pa.int8(), pa.string())), "any", {"1": "x"}),
        (pa.array(['{"a": 0.1}'], pa.json_()), "any", {"a": Decimal("0.1")}),
        (pa.nulls(1), "any", None),
    ]
    declare(folder, **{f"c{i}": array for i, (array, _, _) in enumerate(cases)})
    nested = "array<struct{a: number, b: array<timestamp>}>"
    assert list(folder.heading().values()) == [name or nested for _, name, _ in cases]
    assert folder.rows() == [tuple(value for _, _, value in cases)]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (pa.array([Decimal(1)], pa.decimal256(50, 2)), "decimals of 50 digits"),
        (pa.array([2**31 - 2], pa.date32()), "outside the years 1 to 9999"),
    ],
)
def test_a_column_that_cannot_be_read_blocks_no_other(folder, array, message):
    declare(folder, good=[1], bad=array)
    assert folder.rows("π good (T)") == [(1,)]
    assert "the column bad holds" in folder.error() and message in folder.error()


def test_binary_declared_as_string_is_utf8(folder):
    declare(folder, "{ schema: { good: STRING, bad: STRING } }", good=["é".encode(), None], bad=[b"", b"\xff"])
    assert folder.rows("π good (T)") == [("é",), (None,)]
    assert "the column bad holds binary data that is not UTF-8" in folder.error()


def test_nested_binary_declared_as_string_is_utf8(folder):
    schema = "{ schema: { a: [STRING], s: { text: STRING, raw: BINARY } } }"
    declare(folder, schema, a=[["é".encode(), None]], s=[{"raw": b"\xff", "text": b"tea"}])
    assert folder.rows() == [(["é", None], {"text": "tea", "raw": b"\xff"})]


@pytest.mark.parametrize("test", ["x ≠ 2", "x > 5"])
def test_statistics_do_not_hide_a_nan(folder, test):
    [(found,)] = declare(folder, x=[2.0, math.nan, None]).rows(f"σ {test} (T)")
    assert math.isnan(found)


def test_the_maximum_is_nan_only_if_there_is_one(folder):
    declare(folder, x=[2.0, 0.5, None], y=[2.0, math.nan, 3.0], s=[{"z": 1.5}] * 3)
    assert folder.rows("γ MAX(x), MIN(x), MIN(y) (T)") == [(2, 0.5, 2)]
    assert folder.rows("γ MAX(s.z) (T)") == [(1.5,)]
    assert math.isnan(folder.rows("γ MAX(y) (T)")[0][0])


def test_declared_types_are_converted(folder):
    schema = "{ schema: { N: STRING, s: NUMBER, d: DATE, o: { b: STRING } } }"
    declare(folder, schema, s=["1.50"], n=[7], d=["2024-03-01"], o=[{"a": 1, "b": 2}])
    assert folder.rows() == [("7", Decimal("1.5"), date(2024, 3, 1), {"b": "2"})]


@pytest.mark.parametrize(
    ("schema", "message"),
    [("price: DATE", "the column price holds 'x', which is not a DATE"), ("prize: STRING", "did you mean 'price'?")],
)
def test_a_declaration_that_does_not_fit(folder, schema, message):
    assert message in declare(folder, f"{{ schema: {{ {schema} }} }}", price=["x"]).error()


def test_the_files_of_a_glob_may_differ_in_width_and_order(folder):
    pq.write_table(pa.table({"n": [Decimal("0.125")], "s": ["b"]}), folder.path / "2.parquet")
    pq.write_table(pa.table({"s": ["a"], "N": [2**62]}), folder.path / "1.parquet")
    folder.declare('parquet("*.parquet")')
    assert folder.rows() == [("a", 2**62), ("b", Decimal("0.125"))]


def test_ties_keep_the_order_of_the_files(folder):
    for part in range(3):
        pq.write_table(pa.table({"k": [1, 0], "n": [part, part]}), folder.path / f"{part}.parquet")
    folder.declare('parquet("*.parquet")')
    assert folder.rows("τ k (T)") == [(k, n) for k in range(2) for n in range(3)]


def test_a_column_may_have_the_name_of_one_of_duckdbs_own(folder):
    assert declare(folder, file_row_number=[2, 1], k=[0, 0]).rows("τ k (T)") == [(2, 0), (1, 0)]


def test_a_file_that_is_not_parquet(folder):
    folder.write("t.parquet", "a,b\n1,2\n")
    folder.declare('parquet("t.parquet") { schema: { a: NUMBER } }')
    assert "t.parquet is not a Parquet file" in folder.error()


def test_damaged_pages_name_the_file(folder):
    declare(folder, n=list(range(100)))
    content = (folder.path / "t.parquet").read_bytes()
    folder.write("t.parquet", content[:4] + b"\xff" * 200 + content[204:])
    assert "t.parquet cannot be read" in folder.error()


def test_metadata_gives_the_count_and_the_width_and_filters_reach_the_scan(tmp_path):
    pq.write_table(pa.table({"n": pa.array([-999, 5], pa.int32()), "d": [date(2024, 3, 1)] * 2}), tmp_path / "t")
    source = Datasets({}).open("parquet", "t", tmp_path, {}, None)
    with duckdb.connect() as connection:
        table = source.open(Workspace(connection), [("n", Plain.NUMBER), ("d", Plain.DATE)], profile=False)
        query = f"EXPLAIN (FORMAT json) SELECT c0 FROM ({DUCKDB.print(table.query)}) WHERE c0 > 0 AND c1 < '2030-01-01'"
        [(_, plan)] = connection.execute(query).fetchall()
    assert (source.row_count(), table.types[0]) == (2, Exact(3, integer=True))
    assert '"Filters"' in plan and '"FILTER"' not in plan


def test_a_32_bit_float_is_its_shortest_text(db, tmp_path):
    patterns = np.random.default_rng(1).integers(0, 0x7F800000, 20_000, dtype=np.uint32).view(np.float32)
    singles = pa.array([3.84e12, -9.053e8, 4143248.75, 0.5, np.inf, None, *patterns], pa.float32())
    pq.write_table(pa.table({"x": singles}), tmp_path / "t.parquet")
    relation = db.define('source T from parquet("t.parquet");').relation("T")
    assert relation.to_arrow()["x"].combine_chunks().equals(singles)
    found = [value for (value,) in relation.to_list()]
    assert found[:3] == [3.84e12, -9.053e8, 4143248.8]
    assert found == singles.cast(pa.string()).cast(pa.float64()).to_pylist()
