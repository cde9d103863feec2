"""CSV in the language's own forms: quoting, exact numbers, and what is wrong with a file."""

import csv
import gzip
import io
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from relix import CalendarDuration
from relix.errors import RelixError

pytestmark = pytest.mark.slow


# More rows than any first look at a file takes in.
MANY = "".join(f"{n},{n}.5\n" for n in range(20_000))


def test_every_type(folder):
    text = "s,n,b,d,t,ts,dur\n a ,-.5,TRUE,2024-03-01,09:30:15.25,2024-03-01T10:30+01:00,-P1DT1.5S\n,7,0,,,,\n"
    folder.csv(text, "s: STRING, n: NUMBER, b: BOOLEAN, d: DATE, t: TIME, ts: TIMESTAMP, dur: DURATION")
    temporals = date(2024, 3, 1), time(9, 30, 15, 250_000), datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
    assert folder.rows() == [
        (" a ", Decimal("-0.5"), True, *temporals, -timedelta(days=1, seconds=1.5)),
        (None, 7, False, None, None, None, None),
    ]


def test_the_schema_gives_the_order_and_drops_other_columns(folder):
    assert folder.csv("x, B ,a,b\n1,2,3,4\n", "a: NUMBER, b: NUMBER").rows() == [(3, 2)]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a\nfirst\nthis;that\n", ["first", "this;that"]),
        ("a,b\n#1,x\n", ["#1"]),
        ("a,b\n0071,x\nno,x\n03/04/2024,x\nNULL,x\n", ["0071", "no", "03/04/2024", "NULL"]),
        ('a,b\n"",x\n"""",x\n5" nail,x\n', ["", '"', '5" nail']),
        ('a\nx\n\n""\ny\n', ["x", "", "y"]),
        ('"a"\nx\n\n""\ny\n', ["x", None, "y"]),
        ('\ufeffa,b\r\n"two\r\nlines",x\r\n', ["two\r\nlines"]),
        ('\ufeff"b\nc",a\r\nx,"1\n2"\r\n', ["1\n2"]),
        ("Title\r\n\na,b\n1,x\r\n2,x\n", ["1", "2"]),
        ('"The" title\na,b\n1,x\n', ["1"]),
        ('a,b\r\n"1\n, "", 2",x\n', ['1\n, ", 2']),
        ("a,b\r1,x\r2,x", ["1", "2"]),
        ("a,b\n1\n2,x,,\n", ["1", "2"]),
        ('a,b\n"1\n2"\n3,x\n', ["1\n2", "3"]),
        ("a,b\n", []),
        ("\r\na,b", []),
        ("", []),
    ],
)
def test_text_stays_as_written(folder, content, values):
    assert folder.csv(content, "a: STRING").rows() == [(value,) for value in values]


@pytest.mark.parametrize(("quote", "options"), [("", None), ('"', None), ('"', 'encoding: "latin-1"')])
def test_a_very_long_field(folder, quote, options):
    long = "x" * 3_000_000
    folder.csv(f"a,b\n{quote}{long}{quote},1\n", "a: STRING", options)
    assert folder.rows("π Len(a) → n (T)") == [(len(long),)]
    assert csv.field_size_limit() == 128 * 1024


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_the_csv_module_writes_is_read(folder, quoting, encoding):
    chance = random.Random(1)
    rows = [(str(n), *("".join(chance.choices('a ,"\n\ré', k=chance.randint(1, 5))) for _ in "bc")) for n in range(500)]
    csv.writer(text := io.StringIO(), quoting=quoting).writerows([("a", "b", "c"), *rows])
    folder.csv(text.getvalue().encode(encoding), "a: STRING, b: STRING, c: STRING", f'encoding: "{encoding}"')
    assert folder.rows() == rows


EMPTIES = [("x", "y"), ("", None), (None, ""), ("", ""), (" ", " "), (None, " "), ("\t", "\n")]


@pytest.mark.parametrize("schema", ["a: STRING, b: STRING", "a: ANY, b: ANY", None])
@pytest.mark.parametrize("rows", [EMPTIES, EMPTIES[:4], EMPTIES[:1] * 40_000 + EMPTIES], ids=["all", "empty", "late"])
def test_empty_and_blank_strings_come_back_as_they_were_written(folder, rows, schema):
    folder.session.table("W", [{"a": a, "b": b} for a, b in rows]).write_csv(folder.path / "w.csv")
    folder.csv((folder.path / "w.csv").read_bytes(), schema)
    assert folder.session.relation("T").count() == len(rows)
    assert folder.rows() == rows


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ('s,n\n"",""\n,1\n', None, [("", None), (None, 1)]),
        ('s,n,more\n"",1\n,2,x\n  \n , ,\n', None, [("", 1), (None, 2)]),
        ('s,n,more\n" "," "\n,2,x\n', None, [(" ", None), (None, 2)]),
        ('s,n\n"",1\n,2\n,\n', 'encoding: "latin-1"', [("", 1), (None, 2)]),
        ('n, s\n1, ""\n2, \n', None, [("", 1), (None, 2)]),
        ('"s","n"\n"","1"\n"",""\n', None, [(None, 1)]),
        ('"s","n"\n"","1"\n"",""\n', 'encoding: "latin-1"', [(None, 1)]),
        ('s,n\n"",1\n', 'nulls: [""]', [(None, 1)]),
        ('"x",1\n"",2\n', "header: false", [("x", 1), (None, 2)]),
        ('x,1\n"",2\n', "header: false", [("x", 1), ("", 2)]),
    ],
)
def test_empty_quotes_are_a_string_unless_all_text_is_quoted(folder, content, options, rows):
    assert folder.csv(content, "s: STRING, n: NUMBER", options).rows() == rows


@pytest.mark.parametrize(
    "text", ["31415926535897932384627", "0.1234567890123456789", "9" * 38, "1e-20", "-1.5E+3", "+5.", "007"]
)
def test_every_digit_is_kept(folder, text):
    assert folder.csv(f"n\n{text}\n", "n: NUMBER").rows() == [(Decimal(text),)]


@pytest.mark.parametrize("late", ["0.125", "123456789012345678901", "1e-7"])
def test_a_late_number_unlike_the_first_ones_is_exact(folder, late):
    folder.csv(f"a,b\n{MANY}{late},{late}\n", "a: NUMBER, b: NUMBER")
    assert folder.rows()[-1] == (Decimal(late), Decimal(late))
    with folder.session.relation("T").stream() as rows:
        assert tuple(list(rows)[-1]) == (Decimal(late), Decimal(late))


def test_a_late_empty_row_is_not_counted(folder):
    assert folder.csv(f"a,b\n{MANY},\n,1\n", "a: NUMBER, b: NUMBER").session.relation("T").count() == 20_001


def test_a_late_bad_value_names_its_place(folder):
    message = folder.csv(f'a,b\n"0\n",1\n{MANY}7,0x1F\n', "a: STRING, b: NUMBER").error("γ SUM(b) → total (T)")
    assert "t.csv, line 20004, column b: '0x1F' is not a NUMBER" in message


@pytest.mark.parametrize(
    ("type_", "text"),
    [
        *(("NUMBER", text) for text in ("NaN", "NULL", "1_000", "0b1", "-", "12%", "1.2.3")),
        *(("DATE", text) for text in ("2023-02-30", "0000-01-01", "epoch", "45000", "2023-02-28 10:00")),
        *(("TIMESTAMP", text) for text in ("2024-03-01", "infinity", "2024-03-01T10:00 PST")),
        ("TIME", "24:00"),
        ("TIME", "13:00 pm"),
        ("BOOLEAN", "yes"),
        ("DURATION", "PT"),
        ("DURATION", "PT1MX"),
    ],
)
def test_text_that_does_not_fit_is_never_null(folder, type_, text):
    assert f"line 2, column x: '{text}' is not a {type_}" in folder.csv(f"x\n{text}\n", f"x: {type_}").error()


@pytest.mark.parametrize(("text", "months", "days"), [("P1M", 1, 0), ("-p1y2d", -12, -2), ("2 months", 2, 0)])
def test_calendar_months_are_read(folder, text, months, days):
    assert folder.csv(f"x\n{text}\n", "x: DURATION").rows("T") == [(CalendarDuration(months, timedelta(days)),)]


def test_a_bad_column_does_not_block_the_others(folder):
    assert folder.csv("a,b\n1,x\n", "a: NUMBER, b: NUMBER").rows("π a (T)") == [(1,)]


@pytest.mark.parametrize("schema", ["k: NUMBER, n: NUMBER", None])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1e-30", "1e30"),
        ("0." + "1" * 20, "9" * 20 + "1"),
        ("9", "1" * 39),
        ("9", "-0." + "1" * 39),
        ("9", "1e400"),
        ("9", "1e99999"),
        ("0,25", "1" * 37 + ",5"),
    ],
)
def test_numbers_too_wide_for_one_column_fail_the_queries_that_read_them(folder, one, other, schema):
    message = folder.csv(f"k;n\n1;{one}\n2;{other}\n", schema).error("τ n (T)")
    assert f"t.csv, line 3, column n: '{other}'" in message
    assert "declare the column as STRING" in message
    assert folder.rows("π k (T)") == [(1,), (2,)]


@pytest.mark.parametrize("number", ["1e30", "1" * 39, "1e400", "1e1000", "1e99999", "1e-99999", "1e" + "9" * 30])
def test_nor_are_they_text_in_json_or_an_inline_table(folder, number):
    folder.json(f'[{{"n": 1e-30}}, {{"n": {number}}}]')
    assert "the field n" in folder.error("τ n (T)")
    with pytest.raises(RelixError, match="column 'n'"):
        folder.session.define(f"I := [\n| n |\n|---|\n| 1e-30 |\n| {number} |\n];").relation("τ n (I)").to_list()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2,3\n4,5,6\n", "line 2: the row has 3 values for 2 columns"),
        (f"x,y\n{MANY}1,2,,4\n", "line 20002: the row has 4 values"),
        ("x,y\n1,2\n3\n", "line 3: the row ends before the column y"),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 3: a quoted value does not end"),
        ('x,y\n\n \n1,"2"3\n', "line 4: a quoted value does not end"),
        ("x,yy\n1,2\n", "has no column 'y': line 1 names x, yy. Did you mean 'yy'?"),
        (b"x,y\n1,2\n\xe9,3\n", "line 3: the text is not UTF-8"),
        (f"x,y\n{MANY}".encode() + b"\xe9,3\n", "line 20002: the text is not UTF-8"),
        ("x,y\n1,2\n".encode("utf-16"), 'encoding: "utf-16"'),
        (gzip.compress(f"x,y\n{MANY}".encode(), mtime=0)[:-2000], "cannot be read"),
    ],
    ids=range(10),
)
def test_a_malformed_file(folder, content, message):
    assert message in folder.csv(content, "x: STRING, y: STRING").error()


def test_without_a_header_columns_go_by_position(folder):
    assert folder.csv("1;a;more\n2;b;more\n", "n: NUMBER, s: STRING", "header: false").rows() == [(1, "a"), (2, "b")]


def test_any_is_a_number_where_it_reads_as_one(folder):
    assert folder.csv("a,b\n007,1.5\nx,\n", "a: ANY, b: ANY").rows() == [(7, Decimal("1.5")), ("x", None)]
