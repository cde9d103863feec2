"""A result's Arrow types follow from the query and its sources' types, whatever the day's values are."""

import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCHEMA = pa.schema({"i": pa.int32(), "j": pa.int64(), "u": pa.uint64(), "d": pa.decimal128(9, 2)})
DAYS = [[(1, 1, 1, Decimal(1))], [(2_000_000_000, 900_000_000_000, 2**63, Decimal("1234567.89"))], []]


@pytest.mark.parametrize(
    "query",
    ["T", "π i + j, i * j * j, i / j, u + 1 (T)", "γ SUM(i), AVG(j), SUM(d), MAX(u) (T)", "π d (T) ∪ π i (T)"],
)
def test_each_day_s_file_has_the_same_types(db, tmp_path, query):
    found = set()
    for rows in DAYS:
        day = pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)
        pq.write_table(day, tmp_path / "in.parquet")
        db.read_parquet("in.parquet", name="T")
        db.relation(query).write_parquet("out.parquet")
        found |= {pq.read_schema(tmp_path / "out.parquet").remove_metadata(), db.relation(query).to_arrow().schema}
    assert len(found) == 1


def test_objects_with_optional_keys_are_one_struct(db, tmp_path):
    objects = [{"city": "Rome"}, {"city": "Oslo", "zip": 1, "at": {"x": 1}}, {"at": {"y": "b"}}, {}, None]
    (tmp_path / "t.json").write_text(json.dumps([{"m": each} for each in objects]))
    relation = db.read_json("t.json")
    relation.write_parquet("t.parquet")
    nothing = {"city": None, "zip": None, "at": None}
    expected = [
        nothing | {"city": "Rome"},
        {"city": "Oslo", "zip": 1, "at": {"x": 1, "y": None}},
        nothing | {"at": {"x": None, "y": "b"}},
        nothing,
        None,
    ]
    assert relation.to_arrow()["m"].to_pylist() == pq.read_table(tmp_path / "t.parquet")["m"].to_pylist() == expected
    relation.write_json("out.json")
    assert [each["m"] for each in json.loads((tmp_path / "out.json").read_text())] == objects


def test_keys_that_are_data_stay_json_text(db):
    relation = db.table("T", [{"m": {f"id{n}": n}} for n in range(300)])
    assert relation.to_arrow()["m"][7].as_py() == '{"id7":7}'


def test_values_of_several_kinds_come_back_from_parquet_as_they_were(db, tmp_path):
    rows = [{"v": 1, "s": {"a": [1, "x"]}}, {"v": "1", "s": {"a": [True]}}, {"v": None, "s": None}]
    (tmp_path / "t.json").write_text(json.dumps(rows))
    db.read_json("t.json").write_parquet("t.parquet")
    assert pq.ParquetFile(tmp_path / "t.parquet").schema.column(0).logical_type.type == "JSON"
    assert [row.as_dict() for row in db.read_parquet("t.parquet", name="P").to_list()] == rows
