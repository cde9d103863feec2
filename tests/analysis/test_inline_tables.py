from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

import relix


def read(db, table):
    relation = db.define(f"T := {table};").relation("T")
    return [str(column.type) for column in relation.schema().columns], [tuple(row) for row in relation.to_list()]


def test_a_column_is_a_number_only_if_every_cell_is(db):
    table = """[
        | n    | s    | none | not numbers |
        | -.5  | 007  |      | NaN         |
        | +1e2 | true | NULL | 0x1F        |
        | 5.   | 1.50 | ⊥    | ٣           |
    ]"""
    assert read(db, table) == (
        ["number", "string", "number", "string"],
        [(Decimal("-0.5"), "007", None, "NaN"), (100, "true", None, "0x1F"), (5, "1.50", None, "٣")],
    )


def test_quotes_protect_commas_in_csv_and_are_data_in_markdown(db):
    assert read(db, 'csv[\n a, b, c\n "x, ""y""", "7",\n]')[1] == [('x, "y"', 7, None)]
    assert read(db, '[\n| a |\n| "7" -- it\'s |\n]')[1] == [('"7" -- it\'s',)]


def test_declared_types(db):
    table = """csv[
        code, ok, day, at, moment, took, n
        007, TRUE, 2024-03-01, 09:30, 2024-03-01 10:00:00+01:00, PT90M, 1
        null, 0, , , , , 2
    ] schema { code: STRING, OK: BOOLEAN, day: DATE, at: TIME, moment: TIMESTAMP, took: DURATION }"""
    assert read(db, table)[1] == [
        ("007", True, date(2024, 3, 1), time(9, 30), datetime(2024, 3, 1, 9, tzinfo=UTC), timedelta(minutes=90), 1),
        (None, False, None, None, None, None, 2),
    ]


def test_a_header_alone_is_an_empty_relation(db):
    assert read(db, "[| a | b |]") == (["number", "number"], [])


@pytest.mark.parametrize("extra", ['at "$.x"', 'as query("x")', "[required]", '[default: "1"]'])
def test_a_declared_column_takes_no_binding_or_flag(db, extra):
    with pytest.raises(relix.AnalysisError, match="no binding or flag"):
        db.define(f"T := csv[ a ] schema {{ a: NUMBER {extra} }};")


@pytest.mark.parametrize(
    "table",
    [
        "csv[\nat: DATE, code:string, ratio: A\n2024-03-01, 007, 1\n]",
        "[\n| at : DATE | code | ratio: A |\n| 2024-03-01 | 007 | 1 |\n] schema { code: STRING }",
    ],
)
def test_a_header_gives_types(table):
    with relix.open() as db, relix.open() as again:
        db.define(f"T := {table};")
        for session in (db, again.define(db.definitions())):
            (row,) = session.relation("T").to_list()
            assert row.as_dict() == {"at": date(2024, 3, 1), "code": "007", "ratio: A": 1}


def test_a_header_cell_that_the_schema_names_in_full_is_a_name():
    with relix.open() as db:
        db.define("T := csv[\ndue: date\nsoon\n] schema { `due: date`: STRING };")
        assert db.relation("T").schema().names == ("due: date",)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("csv[\nn: INT\n1\n]", "write n: INTEGER"),
        ("csv[\nat: DATE\nsoon\n]", "'soon' in row 1 of column 'at' is not a date"),
        ("csv[\nat: DATE, AT\n]", "two columns called 'AT'"),
        ("csv[\nat: DATE\n] schema { at: TIME }", "DATE in the header, but TIME in the schema"),
        ("[\n| a | b |\n| 1 | 2 |\n3 | 4 |\n]", "this row must start with"),
    ],
)
def test_what_would_be_misread_is_refused(table, message):
    with relix.open() as db, pytest.raises(relix.RelixError, match=message):
        db.define(f"T := {table};")
