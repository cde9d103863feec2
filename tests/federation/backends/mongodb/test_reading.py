"""What documents read as, with a declared heading and without."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from bson import DBRef, Decimal128, ObjectId

import relix

HEX = "65f1c0ffee65f1c0ffee0001"
MOMENT = datetime(2024, 3, 1, 20, 30, 15, 250000, tzinfo=UTC)


def rows(db, query):
    return [tuple(row) for row in db.relation(query).to_list()]


@pytest.mark.parametrize(
    ("type_", "stored", "expected"),
    [
        ("NUMBER", [1, 2**62], [1, 2**62]),
        ("NUMBER", [2.5, Decimal128("1E+3"), "-.5"], [Decimal("2.5"), 1000, Decimal("-0.5")]),
        ("NUMBER", ["1234567890123456789012345678.9012345678"], [Decimal("1234567890123456789012345678.9012345678")]),
        ("STRING", [" 007 ", ObjectId(HEX), ["é", 2.5]], [" 007 ", HEX, '["é", 2.5]']),
        ("BOOLEAN", [True, "FALSE"], [True, False]),
        ("DATE", [MOMENT, datetime(1960, 1, 1, 20)], [date(2024, 3, 1), date(1960, 1, 1)]),
        ("TIME", [MOMENT, "09:30"], [time(20, 30, 15, 250000), time(9, 30)]),
        ("TIMESTAMP", [MOMENT], [MOMENT]),
        ("TIMESTAMP", ["2024-03-02T05:30:15.25+09:00"], [MOMENT]),
        ("DURATION", ["PT90M"], [timedelta(minutes=90)]),
        ("[NUMBER]", [[1, "2", None], []], [[1, 2, None], []]),
        ("{ a: DATE, b: STRING }", [{"a": MOMENT, "B": "x", "c": 1}], [{"a": date(2024, 3, 1), "b": None}]),
        ("ANY", [1, "1", ObjectId(HEX), MOMENT, {"a": [True]}], [1, "1", HEX, MOMENT, {"a": [True]}]),
        ("ANY", [DBRef("people", 7)], [{"$ref": "people", "$id": 7}]),
    ],
)
def test_a_field_reads_as_its_declared_type(bind, type_, stored, expected):
    db = bind(f"v: {type_}", [*({"v": value} for value in stored), {"v": None}, {"V": 1}])
    assert [value for _, value in rows(db, "τ id (T)")] == [*expected, None, None]


@pytest.mark.parametrize(
    ("type_", "stored", "named"),
    [
        ("{ a: { b: NUMBER } }", {"a": {"b": "x"}}, "field 'v.a.b' holds 'x'"),
        ("{ a: NUMBER }", 5, "field 'v' holds 5"),
        ("[DATE]", "2024-03-01", "field 'v' holds '2024-03-01'"),
        ("TIME", "24:00", "field 'v' holds '24:00'"),
        ("DURATION", 90, r"\bv\b.* holds '90'"),
    ],
)
def test_a_misfit_names_its_field_even_under_another_name(bind, type_, stored, named):
    db = bind(f"v: {type_}", [{"v": stored}])
    with pytest.raises(relix.QueryExecutionError, match=named):
        db.relation("π v → other (T)").to_list()


def test_mixed_numbers_add_exactly(bind):
    db = bind("v: NUMBER", [{"v": 1}, {"v": 2.5}, {"v": Decimal128("0.1")}])
    assert rows(db, "γ SUM(v) (T)") == [(Decimal("3.6"),)]


def test_no_rows_keep_the_heading(bind):
    db = bind("v: DATE, s: STRING", [{}])
    table = db.relation("σ id > 5 (T)").to_arrow()
    assert (table.num_rows, table.schema.names, str(table.schema.field("v").type)) == (
        0,
        ["id", "v", "s"],
        "date32[day]",
    )


def test_a_late_value_or_field_is_not_dropped(bind):
    db = bind("v: NUMBER", [*({"v": 0} for _ in range(17_000)), {"v": "7.5", "late": "here"}])
    assert rows(db, "γ SUM(v) (T)") == [(Decimal("7.5"),)]
    assert rows(db, "π late, v (σ late ≠ NULL (docs.t))") == [("here", "7.5")]


def test_a_collection_without_a_binding_is_schema_on_read(connected, mongo_db):
    red = {"_id": ObjectId(HEX), "tag": "red", "size": {"cm": Decimal128("2.5")}, "at": MOMENT}
    mongo_db.things.insert_many([red, {"_id": 2, "tag": ["red", "tan"]}])
    assert connected.relation("docs.things").schema().open
    assert rows(connected, "π _id, size.cm, at (σ tag = 'red' (docs.things))") == [(HEX, Decimal("2.5"), MOMENT)]
    first = connected.relation("λ 1 (docs.things)")
    assert '"$limit": 1' in first.explain()
    assert len(first.to_list()) == 1


def test_views_and_awkward_collection_names(connected, mongo_db):
    mongo_db['log.2024 "a"'].insert_many([{"n": 1}, {"n": 2}])
    mongo_db.create_collection("big", viewOn='log.2024 "a"', pipeline=[{"$match": {"n": 2}}])
    connected.define(r'source Log from docs { table: "log.2024 \"a\"", schema: { n: NUMBER } };')
    assert rows(connected, "τ n (Log)") == [(1,), (2,)]
    assert rows(connected, "π n (docs.big)") == [(2,)]
