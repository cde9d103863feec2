"""Each scalar type has a whole record, and its text form is the same in Python and in DuckDB."""

import duckdb
import pytest

import relix
from relix.algebra.types import ScalarType
from relix_dialects.dialect import LOCAL_TYPES
from relix_dialects.type_records import RECORDS, TEXT_FORMS
from relix_dialects.types import KINDS, Plain

# Display texts. A new type with a text form needs some.
EXAMPLES = {
    Plain.DATE: ["0001-01-01", "2024-02-29"],
    Plain.TIME: ["00:00", "09:30:15.250", "23:59:59.999999"],
    Plain.TIMESTAMP: ["1969-12-31T23:59:59.999999Z", "2024-03-01T09:30:00Z"],
    Plain.DURATION: ["PT-1H-30M", "PT0S", "PT0.000001S", "PT49H2.5S"],
    Plain.BINARY: ["00", "00ff", "7f", "80", "ff00"],
}


def test_every_type_has_a_record_and_a_name_in_the_language():
    assert set(RECORDS) == set(Plain)
    assert {each.name.lower() for each in ScalarType} == {*KINDS, "any"} - {"array", "struct"}
    assert {*EXAMPLES, *LOCAL_TYPES} == set(TEXT_FORMS)  # test_months_and_offsets.py has those two


@pytest.mark.parametrize("type_", EXAMPLES, ids=lambda each: each.name)
def test_a_text_form_goes_through_every_layer(type_, db, tmp_path):
    name, texts = type_.name, EXAMPLES[type_]
    values = [TEXT_FORMS[type_].read(text) for text in texts]
    assert [TEXT_FORMS[type_].show(value) for value in values] == texts
    (tmp_path / "t.csv").write_text("\n".join(["v", *reversed(texts)]))
    db.read_csv("t.csv", name="T", schema={"v": name}).write_parquet("t.parquet")
    db.read_parquet("t.parquet", name="P")
    db.table("M", [{"v": value} for value in values])
    db.define(f"I := [\n| v: {name} |\n" + "".join(f"| {text} |\n" for text in texts) + "];")
    for table in "TPMI":
        assert db.relation(f"π v, CAST(v AS STRING) → s (τ v ({table}))").to_list() == list(
            zip(values, texts, strict=True)
        )
    assert db.relation(f"σ v = {name} '{texts[0]}' ∧ v = '{texts[0]}' (T)").to_list() == [(values[0],)]


@pytest.mark.parametrize("kind", ["parquet", "duckdb"])
def test_24_o_clock_is_no_time_of_day(kind, db, tmp_path):
    with duckdb.connect(tmp_path / "t.duckdb") as connection:
        connection.execute(f"CREATE TABLE t AS SELECT TIME '24:00:00' AS closes; COPY t TO '{tmp_path}/t.parquet'")
    db.connection("d", f"duckdb:///{tmp_path}/t.duckdb")
    with pytest.raises(relix.QueryExecutionError, match=r"closes.* holds 24:00"):
        (db.read_parquet("t.parquet") if kind == "parquet" else db.relation("d.t")).to_list()
