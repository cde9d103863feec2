"""Text that a spreadsheet would run."""

import csv
import os

import openpyxl
import pytest

import relix

FORMULAS = [
    *("=1+1", "=", " =1", "\t=1", "\r=1", "\n \xa0=A1", "\uff1d1+1", "+SUM(1,2)", "+sum (1)", "@SUM(A1)", "-LOG10(5)"),
    *("-2+3+cmd|' /C calc'!A0", '+1+\nHYPERLINK("x")', " \t@x|y"),
]
TEXTS = ["+47 22 33 44 55", "+1 (555) 010-9999", "+1(555)0109999", "@ann", "-5", "-", "- milk", "a=1", "f(x)|y", "'=1"]


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_is_refused_and_the_old_file_stays(db, tmp_path, text):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(relix.QueryExecutionError, match=r'''column 'a' holds .*formulas="escape".*formulas="keep"'''):
        db.table("T", {"a": ["fine", text]}).write_csv("t.csv")
    assert (os.listdir(tmp_path), (tmp_path / "t.csv").read_text()) == (["t.csv"], "old")


def test_other_text_and_numbers_pass(db, tmp_path):
    db.table("T", {"a": TEXTS, "-n": [-1.5] * len(TEXTS)}).write_csv("t.csv")
    assert read(tmp_path / "t.csv") == [["a", "-n"], *([text, "-1.5"] for text in TEXTS)]


def test_formulas_are_escaped_or_kept_when_asked(db, tmp_path):
    table = db.table("T", {"=a": FORMULAS + TEXTS})
    with pytest.raises(relix.QueryExecutionError, match="the header holds '=a'"):
        table.limit(0).write_csv("t.csv")
    table.write_csv("t.csv", formulas="keep")
    assert read(tmp_path / "t.csv") == [[text] for text in ["=a", *FORMULAS, *TEXTS]]
    table.write_csv("t.csv", formulas="escape")
    assert read(tmp_path / "t.csv") == [[f"'{text}"] for text in ["=a", *FORMULAS]] + [[text] for text in TEXTS]
    with pytest.raises(relix.AnalysisError, match='formulas is "refuse", "escape" or "keep", not True'):
        table.write_csv("t.csv", formulas=True)


def test_a_formula_in_a_mixed_column_is_refused(db):
    with pytest.raises(relix.QueryExecutionError, match="column 'v' holds '=1'"):
        db.table("T", {"n": [1, 2]}).project('IIf(n = 1, -1, "=1") → v').write_csv("t.csv")


def test_a_workbook_holds_them_as_text(db, tmp_path):
    db.table("T", {"=a": [*FORMULAS, "{=A1}"]}).write_xlsx("t.xlsx")
    assert {cell.data_type for (cell,) in openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows} == {"s"}
