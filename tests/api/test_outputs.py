import json
import math
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

import openpyxl
import pytest

import relix

ROW = {
    "n": Decimal("-1234567890123456789.000000001"),
    "text": ' a, "b";\r\n=1+1\\é ',
    "flag": True,
    "day": date(2024, 3, 1),
    "clock": time(9, 30),
    "at": datetime(2024, 3, 1, 9, 30, 0, 123456, tzinfo=UTC),
    "took": timedelta(days=-1, microseconds=5),
}
SCHEMA = dict(zip(ROW, ["NUMBER", "STRING", "BOOLEAN", "DATE", "TIME", "TIMESTAMP", "DURATION"], strict=True))
ROWS = [ROW, {**dict.fromkeys(ROW), "n": 1}]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.json", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize("rows", [2, 0])
def test_a_file_reads_back_the_same(db, name, rows):
    kind, table = name.split(".")[1].removesuffix("l"), db.table("T", ROWS).limit(rows)
    assert getattr(table, f"write_{kind}")(name) == rows
    assert getattr(db, f"read_{kind}")(name, schema=SCHEMA).to_list() == table.to_list()


def test_csv_tells_null_from_empty_text_and_holds_nested_values_as_json(db, tmp_path):
    db.table("T", {"a,b": ["", None], "c": [[1, 2], None]}).write_csv("t.csv", nulls="")
    assert (tmp_path / "t.csv").read_text() == '"a,b",c\n"","[1,2]"\n,\n'
    db.table("T", {"a": [1, None]}).write_csv("t.csv")
    assert db.read_csv("t.csv").to_list() == [(1,), (None,)]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["", "x", None, "", " ", "\xa0", "\t", "\n"], "b": ["", None, "", None, " ", "\u3000", None, "\r\n"]},
        {"a,b": ["", None], "c d": [None, ""]},
        {"a": [None, "x", None, None], "n": [None, 1, None, None]},
        {"a": [None, "x", " ", None]},
        {"a": ["", "x", "\x0c", ""]},
        {"n": [None, 1, None]},
    ],
    ids=["blanks", "quoted name", "rows of NULLs", "one column, NULL", "one column, empty", "one column of numbers"],
)
def test_csv_reads_back_as_it_was_written(db, name, columns):
    table = db.table("T", columns)
    table.write_csv(name)
    schema = {column: "NUMBER" if column == "n" else "STRING" for column in columns}
    assert db.read_csv(name, schema=schema).to_list() == list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("columns", [{"a": ["x", None], "b": ["y", None]}, {"a": ["", None]}, {"a,b": ["x", None]}])
def test_a_null_that_csv_cannot_spell_needs_a_marker(db, columns):
    table = db.table("T", columns)
    with pytest.raises(relix.QueryExecutionError, match='a marker such as nulls="NULL"'):
        table.write_csv("t.csv")
    table.write_csv("t.csv", nulls="NULL")
    assert db.read_csv("t.csv", schema=dict.fromkeys(columns, "STRING"), nulls="NULL").to_list() == table.to_list()


def test_a_workbook_keeps_a_last_row_of_nulls_and_every_microsecond(db, tmp_path):
    db.table("T", {"at": [datetime(9999, 12, 31, 23, 59, 59, 999999), None]}).write_xlsx("t.xlsx")
    values = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    assert values == [("at",), ("9999-12-31T23:59:59.999999Z",), (None,)]


def test_later_rows_of_an_endless_relation_are_not_cast_to_another_kind(db):
    db.define('source N from generator { name: "Naturals" };')
    db.function("late", lambda n: n if n > 5000 else None, ["NUMBER"], "ANY")
    with pytest.raises(relix.QueryExecutionError, match="later rows of column 'v' differ"):
        db.relation("π late(n) → v (N)").to_batches().read_all()


def test_json_spans_batches_and_keeps_nested_and_mixed_values(db, tmp_path):
    numbers = db.define('source N from generator { name: "Range", lo: "1", hi: "70000" };').relation("N")
    numbers.with_columns(v='IIf(n = 1, "one", {x: [n]})').write_json("n.json")
    found = json.loads((tmp_path / "n.json").read_text())
    assert (len(found), found[0], found[-1]) == (70000, {"n": 1, "v": "one"}, {"n": 70000, "v": {"x": [70000]}})
    with pytest.raises(relix.QueryExecutionError, match="column 'x' holds NaN"):
        db.table("T", {"x": [math.nan]}).write_json("n.json")


def test_a_workbook_has_typed_cells_and_no_formulas(db, tmp_path):
    texts = ["=1+1", "http://localhost", "007", "<r><t>x</t></r>"]
    values = [*texts, Decimal("1200.75"), 0.1 + 0.2, True, datetime(2024, 3, 1, 9, 30), time(9, 30)]
    assert db.table("T", [{f"={i}": each for i, each in enumerate(values)}]).write_xlsx("t.xlsx") == 1
    header, row = openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows
    assert [cell.value for cell in row] == [*texts, 1200.75, *values[5:]]
    assert {cell.data_type for cell in (*header, *row[:4])} == {"s"}
    with pytest.raises(relix.QueryExecutionError, match=r"row 1, column 'id'.*would be rounded"):
        db.table("T", {"id": [1234567890123456789]}).write_xlsx("t.xlsx")


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "xlsx"])
def test_a_failed_write_leaves_the_old_file(db, tmp_path, kind):
    (tmp_path / "out").write_text("old")
    db.define('source N from generator { name: "Naturals" };')
    with pytest.raises(relix.QueryExecutionError, match="zero"):
        getattr(db.relation("π 1 / (n - 3) (λ 5 (N))"), f"write_{kind}")("out")
    with pytest.raises(relix.UnboundedRelationError):
        getattr(db.relation("N"), f"write_{kind}")("out")
    with pytest.raises(relix.QueryExecutionError, match="cannot write no/out: No such file"):
        getattr(db.relation("λ 1 (N)"), f"write_{kind}")("no/out")
    assert (os.listdir(tmp_path), (tmp_path / "out").read_text()) == (["out"], "old")


def test_a_query_may_replace_the_file_that_it_reads(db, tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n2\n")
    (tmp_path / "t.csv").chmod(0o640)
    db.read_csv("t.csv").with_columns(a="a * 10").write_csv("t.csv")
    assert ((tmp_path / "t.csv").read_text(), (tmp_path / "t.csv").stat().st_mode & 0o777) == ("a\n10\n20\n", 0o640)


def test_show_and_the_notebook_view_keep_text_as_text(db, capsys):
    db.table("T", {"a": ["\x1b[2J", "b", "c"], "n": [1, 20, 3]}).show(2)
    assert capsys.readouterr().out == " a        n\n ───────  ──\n \\x1b[2J   1\n b        20\n(the first 2 rows)\n"
    view = db.source("S", {"<b>": "STRING"}, pytest.fail).select('`<b>` = "<script>"')._repr_html_()
    assert ">&lt;b&gt;<br>" in view and "<script>" not in view


def test_an_int_field_takes_a_long_whole_decimal(db):
    class Whole(NamedTuple):
        n: int

    assert db.table("T", {"n": [Decimal(10**30 + 1), Decimal("0.5")]}).limit(1).to_list(Whole) == [(10**30 + 1,)]


def test_scalar(orders):
    assert orders.aggregate([], "MAX(amount)").scalar() == Decimal("120.5")
    for relation, message in [
        (orders, "has 5"),
        (orders.project("id"), "more"),
        (orders.project("id").limit(0), "none"),
    ]:
        with pytest.raises(relix.RelixError, match=message):
            relation.scalar()


def test_no_frame_library_is_loaded_unasked(tmp_path):
    program = """
import relix, sys
relix.open().relation("π 1 → a (UNIT)").write_parquet("t.parquet")
print({"polars", "xlsxwriter", "openpyxl", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "set()\n"


@pytest.mark.parametrize("marker", ["NULL", "\\N", 'n,"a"'])
def test_csv_keeps_rows_of_nulls_under_a_marker(db, marker):
    table = db.table("T", [dict.fromkeys(ROW), ROW, dict.fromkeys(ROW)])
    table.write_csv("t.csv", nulls=marker)
    assert db.read_csv("t.csv", schema=SCHEMA, nulls=marker).to_list() == table.to_list()
    with pytest.raises(relix.QueryExecutionError, match=r"column 'a' holds .* read as NULL"):
        db.table("U", {"a": [f"{marker} "]}).write_csv("t.csv", nulls=marker)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("a\0b", "NUL character"),
        ("x" * 300, "name too long"),
        ("s3://key:secret@bucket/t", r"no login or parameters \(s3://…\);"),
    ],
    ids=["nul", "long", "url"],
)
def test_a_path_that_cannot_be_written(db, path, message):
    with pytest.raises(relix.RelixError, match=message):
        db.table("T", ROWS).write_parquet(path)


def test_a_relation_is_written_to_a_connection_that_was_declared_after_it(db, tmp_path):
    table = db.table("T", {"id": [1, 2]})
    (tmp_path / "late.db").touch()
    db.connection("late", "sqlite:///late.db")
    assert table.write_table("late.t") == 2
    assert table.select("id = 2").write_table("late.t", "sync", keys="id").deleted == 1
    assert db.relation("late.t").to_list() == [(2,)]
    with pytest.raises(relix.AnalysisError, match="unknown connection 'later'"):
        table.write_table("later.t")
