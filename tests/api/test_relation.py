import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pytest

import relix
from relix import col


def codes(events, stage):
    return [event.code for event in events if event.stage == stage]


def test_a_row_is_a_sequence_that_is_also_read_by_name(customers):
    row = customers.to_list()[0]
    assert (row, row[1], row["NAME"], row[::-1]) == ((10, "Ann"), "Ann", "Ann", ("Ann", 10))
    assert row.as_dict() == {"customer": 10, "name": "Ann"}
    assert str(row) == "(customer=10, name=Ann)"
    assert pickle.loads(pickle.dumps(row))["name"] == "Ann"
    with pytest.raises(KeyError, match="did you mean 'name'"):
        row["nme"]


def test_a_heading_prints_as_its_names_and_types(db):
    assert str(db.table("T", {"id": [1], "tags": [["a"]]}).schema()) == "(id: number, tags: array<string>)"
    assert str(db.table("Documents", []).schema()) == "(…)"


def test_the_schema_prints_its_types(orders):
    schema = orders.project("id", "[status] → s", "{placed} → p").schema()
    assert [f"{each.name}: {each.type}" for each in schema.columns] == [
        "id: number",
        "s: array<string>",
        "p: struct{placed: timestamp}",
    ]
    assert (schema.names, schema.open) == (("id", "s", "p"), False)


def test_a_relation_keeps_what_was_declared_when_it_was_made(db):
    before = db.define("T := csv[n\n1]; V := { π n * 10 → n (T) };").relation("V")
    after = db.define("T := csv[n\n2];").relation("V")
    assert (before.to_list(), after.to_list()) == ([(10,)], [(20,)])
    assert sorted(before.union_all(after).to_list()) == [(10,), (20,)]
    assert before.model is not db.model()


def test_labels_come_from_the_script_and_go_on_composition(db, orders):
    named, anonymous = db.script("query Orders; query { δ (Orders) };")
    assert (named.label, anonymous.label, named.optimized().label) == ("Orders", "<expression 2>", "Orders")
    assert (named.limit(1).label, orders.label) == (None, None)


def test_define_is_all_or_nothing_and_takes_no_query(db):
    for text in ("A := { UNIT }; B := { Nowhere };", "A := { UNIT }; query A;"):
        with pytest.raises(relix.AnalysisError):
            db.define(text)
    assert db.definitions() == ""


def test_only_terminals_and_optimized_rewrite(db, orders):
    stacked = orders.select("id > 1").select("id < 4")
    assert (stacked.events(), stacked.rewrites()) == ([], [])
    assert [each.code for each in stacked.optimized().rewrites()] == ["SEL-002"]
    assert codes(stacked.run().events, "OPTIMIZE") == codes(stacked.optimized().run().events, "OPTIMIZE") == ["SEL-002"]


def test_as_written_survives_composition_but_not_optimized(orders):
    stacked = orders.as_written().select("id > 1").select("id < 4")
    assert codes(stacked.run().events, "OPTIMIZE") == []
    assert codes(orders.union_all(stacked).run().events, "OPTIMIZE") == []
    rewritten = stacked.optimized()
    assert rewritten.as_written() is rewritten
    assert "SEL-002" in codes(rewritten.select("amount > 0").run().events, "OPTIMIZE")


def test_a_qualifier_that_the_rewriter_dropped_can_still_be_composed_on(db, orders):
    paid = db.define('Paid := { σ status = "paid" (Orders) };').relation("Paid").optimized()
    assert paid.project("Paid.id").to_list() == [(1,), (3,)]


@dataclass
class Order:
    ID: int
    amount: Decimal | None
    placed: datetime
    note: str = "none"


class Strict(NamedTuple):
    id: float
    amount: Decimal


def test_rows_can_be_the_callers_classes(orders):
    assert orders.limit(1, 1).to_list(Order) == [Order(2, Decimal(35), datetime(2024, 3, 1, 9, 20, tzinfo=UTC))]
    with orders.stream(Strict) as rows:
        first = next(rows)
    assert (first, type(first.id)) == (Strict(1.0, Decimal("120.5")), float)


def test_a_class_is_checked_before_any_row_moves(db):
    db.define('source Gone from csv("gone.csv") { schema: { id: STRING, amount: NUMBER } };')
    with pytest.raises(relix.AnalysisError, match="'id' of Strict is a float, but its column is a string"):
        db.relation("Gone").stream(Strict)
    with pytest.raises(relix.AnalysisError, match=r"no column for the field 'amount'.*'amounts'"):
        db.relation("π 1 → id, amount → amounts (Gone)").to_list(Strict)
    with pytest.raises(relix.AnalysisError, match="a dataclass or a NamedTuple"):
        db.relation("Gone").to_list(dict)


def test_a_value_that_its_field_cannot_hold_is_refused_at_its_row(orders):
    with pytest.raises(relix.QueryExecutionError, match="row 4 has NULL for the field 'amount'"):
        orders.to_list(Strict)
    with pytest.raises(relix.QueryExecutionError, match=r"row 1 has 120\.5 for the field 'ID'"):
        orders.project("amount → id", "amount", "placed").to_list(Order)


def test_arrow_keeps_names_and_types(orders):
    shaped = orders.project("id", "amount", "placed", "placed - placed → d", "{status, ids: [id]} → s")
    expected = [
        pa.int64(),
        pa.decimal128(4, 1),
        pa.timestamp("us", "UTC"),
        pa.duration("us"),
        pa.struct([("status", pa.string()), ("ids", pa.list_(pa.int64()))]),
    ]
    table = shaped.to_arrow()
    assert (table.schema.names, table.schema.types) == (["id", "amount", "placed", "d", "s"], expected)
    assert table.to_pylist() == [row.as_dict() for row in shaped.to_list()]
    assert shaped.to_batches().read_all() == table
    assert shaped.select("id > 9").to_arrow().schema == table.schema


def test_a_mixed_column_is_json_text_in_arrow(orders):
    mixed = orders.project("IIf(id = 1, {placed}, IIf(id = 2, status, amount)) → v")
    assert mixed.to_arrow()["v"].to_pylist() == ['{"placed":"2024-03-01T09:00:00Z"}', '"open"', "80", None]


def test_a_relation_without_columns_still_has_rows(db):
    twice = db.relation("UNIT ⊎ UNIT")
    assert (twice.to_list(), twice.count(), twice.to_arrow().num_rows) == ([(), ()], 2, 2)


def test_run_gives_the_heading_that_an_open_relation_turned_out_to_have(orders):
    pivoted = orders.pivot("amount", "status", ["customer"])
    assert pivoted.schema().open
    assert pivoted.run().schema.names == ("customer", "paid", "open")


def test_after_close_a_relation_renders_but_does_not_run(db, orders):
    rows = orders.cross(db.relation("π id → other (Orders)")).stream()
    next(rows)
    db.close()
    assert orders.optimized().render() == "Orders"
    for work in (orders.to_list, orders.stream, lambda: db.define("A := { UNIT };"), lambda: list(rows)):
        with pytest.raises(relix.RelixError, match="the session is closed"):
            work()


def test_threads_share_a_session_and_its_relations(orders):
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda least: orders.select(col("id") > least % 4).count(), range(16)))
    assert counts == [4, 3, 2, 1] * 4


def test_bad_options_and_missing_scripts_are_relix_errors(db):
    with pytest.raises(relix.RelixError, match="memory_limit"):
        relix.open(memory_limit="plenty")
    with pytest.raises(relix.RelixError, match=r"cannot read the script none\.relix"):
        db.load("none.relix")
