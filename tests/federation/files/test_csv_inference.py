"""The heading of a CSV file that declares none."""

from decimal import Decimal

import pytest

import relix

pytestmark = pytest.mark.slow


def test_each_column_takes_the_first_type_that_fits(folder):
    folder.csv(
        "bit, flag,day,at,mix,clock,zip,either,none\n"
        "1,TRUE,2024-01-31,2024-01-31T09:00:00+01:00,1,09:30,00731,03/04/2024,\n"
        "0,false,,2024-02-01 00:00,2024-01-01,10:00,10115,04/03/2024,\n"
    )
    typed = {"bit": "number", "flag": "boolean", "day": "date", "at": "timestamp"}
    assert folder.heading() == typed | dict.fromkeys(["mix", "clock", "zip", "either", "none"], "string")
    assert folder.rows("π zip, either (T)") == [("00731", "03/04/2024"), ("10115", "04/03/2024")]


def test_a_type_fits_the_whole_file(folder):
    folder.csv("a,b,c,d\n" + "1,1,,2024-01-01\n" * 20_000 + "x,007,2.5,2024-02-30\n")
    assert folder.heading() == {"a": "string", "b": "string", "c": "number", "d": "string"}


def test_an_accountants_negative_is_a_number_if_it_has_a_fraction(folder):
    folder.csv('due,owed,note,age\n3.5,7,(1),18-\n"(1,200.75)",0.25-,(2),65-\n')
    assert folder.rows() == [(Decimal("3.5"), 7, "(1)", "18-"), (Decimal("-1200.75"), Decimal("-0.25"), "(2)", "65-")]


def test_a_semicolon_in_one_row_is_not_a_delimiter(folder):
    assert folder.csv("note\nfirst\nthis;that\n").rows() == [("first",), ("this;that",)]


@pytest.mark.parametrize("content", ["x,y\n1,2,3\n4,5,6\n", "name\nSmith, J\nDoe, A\n"])
def test_a_short_header_is_not_taken_for_a_title(folder, content):
    with pytest.raises(relix.RelixError, match="line 2: the row has"):
        folder.csv(content).rows()


def test_a_column_without_a_name_is_kept_if_it_has_values(folder):
    assert folder.csv(",a,\n0,x,\n").heading() == {"column1": "number", "a": "string"}
    assert folder.rows() == [(0, "x")]


@pytest.mark.parametrize(("content", "header"), [("a,a\n1,x\n", "true"), ("1,x\n", "false")])
def test_columns_gives_the_names(folder, content, header):
    folder.csv(content, options=f"header: {header}, columns: [n, s]")
    assert (folder.heading(), folder.rows()) == ({"n": "number", "s": "string"}, [(1, "x")])


@pytest.mark.parametrize(("content", "message"), [("", "is empty"), ("a,A\n1,2\n", "two columns called 'A'")])
def test_a_file_that_gives_no_heading(folder, content, message):
    with pytest.raises(relix.AnalysisError, match=message):
        folder.csv(content).heading()


@pytest.mark.parametrize(("late", "type_"), [("-98765.5", "number"), ("0.125", "number"), ("-07.5", "string")])
def test_a_late_value_in_a_tidy_file(folder, late, type_):
    folder.csv("a,day\n" + "1.5,2024-01-31\n" * 20_000 + f"{late},2024-02-01\n")
    assert folder.heading() == {"a": type_, "day": "date"}
    *_, last = folder.session.relation("T").stream()
    assert str(last["a"]) == late
