"""Totals, units, repeated headers, and files whose columns differ."""

import csv
import io
import re
from datetime import date

import polars
import pytest

import relix

pytestmark = pytest.mark.slow

SCHEMAS = [None, "id: NUMBER, day: DATE, weight: NUMBER"]
HEADER, BODY = "id,day,weight\n", "1,2024-01-01,20\n2,2024-01-02,22\n"
ROWS = [(1, date(2024, 1, 1), 20), (2, date(2024, 1, 2), 22)]


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize(
    ("content", "line", "option"),
    [
        (HEADER + BODY + "Total,,42\n", 4, "footer: 1"),
        (HEADER + BODY + ",Summe,42\r\n\r\n,,\r\n", 4, "footer: 1"),
        (HEADER + BODY + "\nGrand total,,42\n\nExported on Monday,,", 5, "footer: 3"),
        (HEADER + BODY + "(2 rows)\n", 4, "footer: 1"),
        (HEADER + ",yyyy-mm-dd,kg\n" + BODY, 2, "skip_after_header: 1"),
        (HEADER + ",,$\n" + BODY, 2, "skip_after_header: 1"),
        (HEADER + "Nummer,Datum,Gewicht\n" + BODY, 2, "skip_after_header: 1"),
        ("Stock on hand\n\n" + HEADER + "-,-,[t]\n" + BODY, 4, "skip_after_header: 1"),
    ],
)
def test_a_line_that_is_no_row_is_named_with_its_option(folder, schema, content, line, option):
    with pytest.raises(relix.RelixError, match=f"line {line}[:,].* {option}"):
        folder.csv(content, schema).rows()
    assert folder.csv(content, schema, option).rows() == ROWS


def test_the_lower_of_two_header_lines(folder):
    with pytest.raises(relix.RelixError, match=r"line 2: .* if it is the header, skip: 1"):
        folder.csv("Item,,Size\n" + HEADER + BODY)


def test_such_a_line_may_be_a_row(folder):
    assert folder.csv("k\n1\n2\nTotal\n", options="footer: 0").rows() == [("1",), ("2",), ("Total",)]
    assert folder.csv("k\nkg\n1\n2\n", options="skip_after_header: 0").rows() == [("kg",), ("1",), ("2",)]


@pytest.mark.parametrize("content", ["k,n\nx,n/a\ny,1\nz,2\n", "k,n\nx,1\ny,?\nz,2\nw,3\nv,Total\n"])
def test_a_column_that_is_text_in_any_case_is_no_error(folder, content):
    assert folder.csv(content).heading()["n"] == "string"


@pytest.mark.parametrize(
    "content", ['k,n\nAl,10\nBo,"1,020.5"\nTotal,"1,030.5"\n\n', "k,n\n1,10\n2,20\nYhteismäärä,30"]
)
def test_a_last_row_that_adds_up_the_others(folder, content):
    with pytest.raises(relix.RelixError, match=r"line 4: the row adds up those above it\. .* footer: 1"):
        folder.csv(content)
    assert len(folder.csv(content, options="footer: 0").rows()) == 3
    assert len(folder.csv("company,n\nBP,10\nShell,20\nTotal,25\n").rows()) == 3


def test_no_footer_is_suggested_that_would_take_rows_along(folder):
    with pytest.raises(relix.RelixError, match="line 4") as raised:
        folder.csv(HEADER + BODY + "Total,,42\n" + BODY)
    assert "footer:" not in str(raised.value)


@pytest.mark.parametrize("padding", ["", ",,"])
def test_each_joined_export_has_its_title_and_its_total(folder, padding):
    export = f"Stock in {{}}{padding}\n{padding}\n{HEADER}{BODY}Total,,42\n\n".format
    assert folder.csv(export("May") + export("June"), options="footer: 1").rows() == ROWS * 2


def test_more_lines_of_units_than_there_are_lines(folder):
    assert folder.csv(HEADER + BODY, options="skip_after_header: 9").rows() == []


def test_a_subtotal_among_the_rows(folder):
    content = HEADER + BODY + "Subtotal,,42\n" + BODY
    with pytest.raises(relix.RelixError, match=r"line 4: 'Subtotal' would turn the column id, of numbers, into text"):
        folder.csv(content)
    assert folder.csv(content, options='rejects: "bad.csv"').rows() == ROWS * 2


def test_a_footer_far_below_the_first_rows(folder):
    content = HEADER + BODY * 20_000 + 'Total,,"840,000\n'
    assert "line 40002" in folder.csv(content, SCHEMAS[1]).error()
    assert folder.csv(content, options="footer: 1").rows("γ COUNT(*), SUM(weight) (T)") == [(40_000, 840_000)]
    assert "too few lines" in folder.csv(HEADER, SCHEMAS[1], "footer: 2").error()


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("start", ["", "\ufeff", "sep=,\n", "Stock,,\n,,\n"])
def test_exports_joined_end_to_end(folder, schema, start):
    folder.csv((start + HEADER + BODY) * 3, schema)
    assert folder.rows() == ROWS * 3
    assert folder.rows("γ COUNT(*) (T)") == [(6,)]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_header_that_comes_again_late(folder, quoting):
    text = io.StringIO()
    rows = [(f"item {n}", n) for n in range(15_000)]
    csv.writer(text, quoting=quoting).writerows([("name", "n"), *rows])
    folder.csv(("\ufeff" + text.getvalue()) * 2, "name: STRING, n: NUMBER")
    assert folder.rows("π name (T)") == [row[:1] for row in rows] * 2
    assert [tuple(row) for row in folder.session.relation("T").stream()] == rows * 2


def test_each_joined_export_has_its_units(folder):
    assert folder.csv((HEADER + ",,kg\n" + BODY) * 2, options="skip_after_header: 1").rows() == ROWS * 2


def test_among_texts_a_repeated_header_may_be_a_row(folder):
    content = "name,city\nAl,Oslo\nname,city\n"
    assert "line 3: the row is the header again" in folder.csv(content, "name: STRING").error()
    assert folder.csv(content, options='repeated_headers: "skip"').rows() == [("Al", "Oslo")]
    assert folder.csv(content, options='repeated_headers: "keep"').rows() == [("Al", "Oslo"), ("name", "city")]
    assert folder.csv("name\nAl\nname\n").rows() == [("Al",), ("name",)]
    assert folder.csv("n\n1\nn\n2\n").rows() == [(1,), (2,)]


def test_a_written_row_that_spells_the_header_reads_back(folder):
    written = folder.session.table("W", [{"a": "a", "b": "b"}, {"a": "1", "b": "2"}, {"a": "3", "b": "4"}])
    written.write_csv(folder.path / "t.csv")
    assert folder.session.read_csv("t.csv", schema={"a": "STRING", "b": "STRING"}).to_list() == written.to_list()


@pytest.mark.parametrize("options", [None, 'rejects: "bad.csv"'])
def test_a_header_that_comes_again_in_another_order(folder, options):
    folder.csv("low,high\n1,2\n3,4\nhigh,low\n6,5\n", "low: NUMBER, high: NUMBER", options)
    assert re.search("line 4[:,].* the header comes again with its columns in another order", folder.error())


def test_union_by_name(folder):
    folder.write("a.csv", "id,name\n1,Al\n")
    folder.write("b.csv", "price;id\n2.5;2\n")
    with pytest.raises(relix.RelixError, match="union_by_name: true"):
        folder.declare('csv("*.csv") { }')
    parts = [polars.read_csv(folder.path / "a.csv"), polars.read_csv(folder.path / "b.csv", separator=";")]
    expected = polars.concat(parts, how="diagonal").rows()
    for schema in ("", ", schema: { id: NUMBER, name: STRING, price: NUMBER }"):
        folder.declare(f'csv("*.csv") {{ union_by_name: true{schema} }}')
        assert folder.rows() == expected
        assert folder.rows("π price (T)") == [row[2:] for row in expected]
    folder.declare('csv("*.csv") { union_by_name: true, schema: { id: NUMBER, prize: NUMBER } }')
    assert "has no column 'prize'" in folder.error()
