"""CSV as people and spreadsheets save it."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

import relix

pytestmark = pytest.mark.slow


SALES = "item: STRING, sold: DATE, price: NUMBER"
SAVED = [
    "item,sold,price\nTea,2023-02-28,3.5\n",
    "\ufeffitem,sold,price\r\nTea,2023-02-28,3.5\r\n,,\r\n",
    "Item;Sold;Price\nTea;28.02.2023;3,5\n",
    "Sales, February\n\nitem,sold,price\nTea,2023-02-28,3.5\n",
    "Sales;;\n;;\nitem;sold;price\n\nTea;2023-02-28;3.5\n;\n  \n",
    "Sales, February\nitem,sold,price\nTea,2023-02-28,3.5\n",
    "Sales\nExported,2023-03-01\nitem,sold,price\nTea,2023-02-28,3.5\n",
    "Shop:,Main\nYear:,2023\nitem,sold,price\nTea,2023-02-28,3.5\n",
    "Shop,Main\nYear,2023\nBy,Al\n\nitem,sold,price\nTea,2023-02-28,3.5\n",
    "sep=;\nitem;sold;price\nTea;2023-02-28;3,50\n",
    "item\tsold\tprice\nTea\t2023-02-28\t3.5\n",
    "ITEM|SOLD|PRICE|\nTea|28 Feb 2023|3.5|\n",
    '"item", "sold", "price"\n"Tea", 2/28/2023, 3.5\n',
]


@pytest.mark.parametrize("schema", [SALES, None], ids=["declared", "inferred"])
@pytest.mark.parametrize("content", SAVED)
def test_it_reads_like_the_clean_file(folder, content, schema):
    assert folder.csv(content, schema).rows() == [("Tea", date(2023, 2, 28), Decimal("3.5"))]


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('a, b\n1, x\n2, "y,z"\n3, \n', None, ["x", "y,z", None]),
        ("a, b\n1, x\n", 'delimiter: ","', [" x"]),
        ('a, b\n1,"y,z"\n2, x\n', None, ["y,z", "x"]),
        ('"a","b"\n"1"," x"\n', None, [" x"]),
        ('a, b\n1, " x"\n', None, [" x"]),
        ("a,b\n1, x\n", None, [" x"]),
        ("a, b\n1, x \n", None, [" x "]),
    ],
)
def test_a_space_after_every_delimiter_is_part_of_it(folder, content, options, values):
    assert folder.csv(content, "b: STRING", options).rows() == [(value,) for value in values]


def one_column(folder, type_, texts, options=None, delimiter=","):
    lines = "".join(f'"{text}"{delimiter}x\n' for text in texts)
    return folder.csv(f"v{delimiter}other\n{lines}", f"v: {type_}", options)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,200.75", "1,000", "3"], ["1200.75", "1000", "3"]),
        (["1.200,75", "1.000", "0,125"], ["1200.75", "1000", "0.125"]),
        (["1,000,000", "12,34,567"], ["1000000", "1234567"]),
        (["1 200,5", "1\u00a0200", "1'200"], ["1200.5", "1200", "1200"]),
        (["$1,200.50", "-$3", "($4.25)", "5-", "−6"], ["1200.5", "-3", "-4.25", "-5", "-6"]),
        (["3,50 €", "1,5E3"], ["3.5", "1500"]),
        (["1.250"], ["1.25"]),
    ],
)
def test_numbers_with_one_reading(folder, texts, numbers):
    assert one_column(folder, "NUMBER", texts).rows() == [(Decimal(number),) for number in numbers]


def test_dates_with_one_reading(folder):
    texts = ["28/02/2023", "28-2-2023", "2023/2/28", "20230228", "28-Feb-2023", "Tuesday, February 28th, 2023"]
    texts += ["2023-02-28 00:00:00", " 2023-02-28 "]
    assert one_column(folder, "DATE", texts).rows() == [(date(2023, 2, 28),)] * len(texts)


def test_timestamps_with_one_reading(folder):
    texts = ["2023-02-28 21:05", "2/28/2023 9:05 PM", "2023-02-28 23:05:00+0200", "2023-02-28 21:05:00 UTC"]
    assert one_column(folder, "TIMESTAMP", texts).rows() == [(datetime(2023, 2, 28, 21, 5, tzinfo=UTC),)] * len(texts)


def test_times_of_day(folder):
    rows = one_column(folder, "TIME", ["9:05", "12:00 AM", "12:30:01 p.m."]).rows()
    assert rows == [(time(9, 5),), (time(0),), (time(12, 30, 1),)]


def test_one_late_date_settles_the_whole_column(folder):
    assert one_column(folder, "DATE", ["03/04/2024"] * 20_000 + ["04/13/2024"]).rows()[0] == (date(2024, 3, 4),)


TWO_READINGS = "lat;price;due;sent\n51.507;3,5;03/04/2024;13/04/2024\n"


@pytest.mark.parametrize("delimiter", ";\t|")
def test_another_column_never_settles_an_inferred_spelling(folder, delimiter):
    folder.csv(TWO_READINGS.replace(";", delimiter))
    assert folder.rows() == [("51.507", Decimal("3.5"), "03/04/2024", date(2024, 4, 13))]


@pytest.mark.parametrize("delimiter", ";\t|")
def test_nor_a_declared_one(folder, delimiter):
    folder.csv(TWO_READINGS.replace(";", delimiter), "lat: NUMBER, price: NUMBER, due: DATE, sent: DATE")
    assert "line 2, column lat: '51.507' can be read in two ways" in folder.error("π lat (T)")
    assert "line 2, column due: '03/04/2024' can be read in two ways" in folder.error("π due (T)")


@pytest.mark.parametrize(
    "above",
    [
        "x,y\n1,2\n3,4\n",
        "x,y\n1,2\n\n",
        "x,y,z\np,q,r\n\n",
        "name,city\nAl,Oslo\nBo,Rome\n\n",
        "x;y\n1;2\n3;4\n",
        "x;y\np;2\nq;3\n",
        "x\n1\n2\n",
        "1,2\n",
        "Al,2\n",
    ],
)
def test_a_table_is_no_title(folder, above):
    message = folder.csv(f"{above}a,b\nBo,6\n", "a: STRING, b: NUMBER").error()
    assert "t.csv, line 1: rows of a table stand above the header" in message
    skip = message[message.index("skip: ") :]
    assert [tuple(row) for row in folder.session.read_csv("t.csv", skip=int(skip[6:])).to_list()] == [("Bo", 6)]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,note\nA1,hello,world\n2,fine,ok\n", 2),
        ("id,note\nAl,hello,world\nBo,fine,3\n", 2),
        ("id;note\nA1;hello;world\n2;fine;ok\n", 2),
        ("id,note\n\nA1,hello,world\n2,fine,ok\n", 3),
        ("id,note\n1,a\n\nA,hello,world\n2,fine,ok\n", 4),
        ("name\nSmith,John\nDoe,4\n", 2),
        ("id\nA1,hello\n2,fine\n", 2),
    ],
)
def test_a_header_above_rows_that_are_too_long_is_no_title(folder, content, line):
    with pytest.raises(relix.RelixError, match=f"t.csv, line {line}: the row has"):
        folder.csv(content).rows()


@pytest.mark.parametrize("options", [None, "header: false, columns: [name, city]", "skip: 1"])
@pytest.mark.parametrize("first", ["sep=;\n", "\ufeffSEP=;\r\n", '"sep=;"\n', "sep=:\n", "sep=\t\n"])
def test_a_sep_line_names_the_delimiter(folder, first, options):
    header = "" if options and "header" in options else "name;city\n"
    table = f"{header}Al,Bo;Oslo\n".replace(";", first.partition("=")[2][0])
    assert folder.csv(first + table, options=options).rows("π name, city (T)") == [("Al,Bo", "Oslo")]


@pytest.mark.parametrize(
    ("type_", "texts", "delimiter", "parts"),
    [
        ("DATE", ["01/01/2024", "03/04/2024"], ",", ["line 3, column v: '03/04/2024'", 'date_format: "%d/%m/%Y"']),
        ("DATE", ["13/01/2024", "01/13/2024"], ",", ["line 2", "line 3", "date_format"]),
        ("DATE", ["2/28/23"], ",", ["line 2, column v", "date_format"]),
        ("NUMBER", ["5", "1,000"], ",", ["line 3, column v: '1,000'", 'decimal: "."']),
        ("NUMBER", ["5", "1.000"], ";", ["line 3, column v: '1.000'", 'decimal: ","']),
        ("NUMBER", ["5"] * 40_000 + ["1.000"], ";", ["line 40002", "decimal"]),
        ("NUMBER", ["2.5", "3,5"], ";", ["line 2", "line 3", "decimal"]),
        ("NUMBER", ["$5", "€5"], ",", ["line 3", "another currency"]),
        ("NUMBER", ["5", "N/A"], ",", ["line 3, column v", 'nulls: ["N/A"]']),
    ],
    ids=range(9),
)
def test_two_readings_are_an_error_that_names_the_option(folder, type_, texts, delimiter, parts):
    message = one_column(folder, type_, texts, delimiter=delimiter).error()
    assert [part for part in parts if part not in message] == []


def test_two_delimiters_that_both_fit_a_file_without_a_header(folder):
    assert "say which with delimiter" in folder.csv("Tea;3,5\n", "a: STRING, b: NUMBER", "header: false").error()


@pytest.mark.parametrize(
    ("type_", "text", "options", "value"),
    [
        ("NUMBER", "1,000", 'decimal: "."', 1000),
        ("NUMBER", "1,000", 'decimal: ","', 1),
        ("NUMBER", "1.000", 'decimal: ","', 1000),
        ("NUMBER", " N/A", 'nulls: ["-", "N/A"]', None),
        ("DATE", "03/04/2024", 'date_format: "%m/%d/%Y"', date(2024, 3, 4)),
        ("DATE", "03/04/24", 'date_format: "dd/mm/yy"', date(2024, 4, 3)),
        ("DATE", "2024-03-04", 'date_format: "%d/%m/%Y"', date(2024, 3, 4)),
        ("DATE", "2024-03-04", 'date_format: "%Y-%d-%m"', date(2024, 4, 3)),
        ("TIMESTAMP", "03/04/2024 9:30", 'date_format: "%d/%m/%Y"', datetime(2024, 4, 3, 9, 30, tzinfo=UTC)),
        ("TIMESTAMP", "0930 03042024", 'date_format: "%H%M %d%m%Y"', datetime(2024, 4, 3, 9, 30, tzinfo=UTC)),
    ],
)
def test_an_option_settles_a_spelling(folder, type_, text, options, value):
    assert one_column(folder, type_, [text], options).rows() == [(value,)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a:b\né€:1\n", 'delimiter: ":"'),
        ("a\tb\né€\t1\n", r'delimiter: "\t"'),
        ("a,b\nold,0\na,b\né€,1\n", "skip: 2"),
        ("a,b\né€,1\n".encode("cp1252"), 'encoding: "windows-1252"'),
        ("a\tb\r\né€\t1\r\n".encode("utf-16"), 'encoding: "utf-16"'),
    ],
)
def test_an_option_settles_the_layout(folder, content, options):
    assert folder.csv(content, "a: STRING, b: NUMBER", options).rows() == [("é€", 1)]


def test_a_row_of_null_markers_is_a_row(folder):
    assert folder.csv("a,b\nNA,NA\n,\n", "a: STRING, b: NUMBER", 'nulls: ["NA"]').rows() == [(None, None)]


@pytest.mark.parametrize("option", ['delimiter: "ab"', 'decimal: ";"', 'encoding: "klingon"', 'date_format: "soon"'])
def test_a_bad_option_is_named(folder, option):
    assert option.partition(":")[0] in folder.csv("a\n1\n", "a: NUMBER", option).error()
