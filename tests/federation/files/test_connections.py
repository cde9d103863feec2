import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import relix

LINE = '10.0.0.1 - - [05/Jan/2025:23:30:00 -0230] "{}" {} 5\n'
GOOD = LINE.format("GET / HTTP/1.1", 200)


@pytest.fixture
def read(tmp_path):
    def rows(content, connection, query="c.f", more=""):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        with relix.open(base_dir=tmp_path) as db:
            db.define(f"connection c from {connection}; {more}")
            return [tuple(row) for row in db.relation(query).to_list()]

    return rows


def test_a_request_is_split_at_spaces(read):
    content = "".join(LINE.format(each, 200) for each in ("GET /a H", "GET /a", "GET /a b H", "/a", "", r"GET /\"\\ H"))
    assert read(content, 'log { path: "f" }', "π method, path, protocol (c.f)") == [
        ("GET", "/a", "H"),
        ("GET", "/a", None),
        ("GET", "/a", None),
        (None, "/a", None),
        (None, None, None),
        ("GET", '/"\\', "H"),
    ]


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (b"", 0),
        (gzip.compress(GOOD.encode() * 2, mtime=0), 2),
        (f"\ufeff{GOOD}\r\n  \n{GOOD[:-1]}\r\n{GOOD[:-1]}", 3),
        (f"{GOOD[:-1]}\r\n{GOOD}{GOOD}", 3),
        (f"{GOOD[:-1]}  \n{GOOD[:-1]} \t\n", 2),
    ],
)
def test_every_line_is_read_however_it_ends(read, content, count):
    moment = datetime(2025, 1, 6, 2, tzinfo=UTC)
    assert read(content, 'log { path: "f" }', "π host, at, bytes (c.f)") == [("10.0.0.1", moment, 5)] * count


def test_a_line_holds_any_character(read):
    odd = "#a,b;c|'d'\té"
    assert read(f'"{odd}" 100%\n', r'log { path: "f", format: "\"%{X-Id}i\" %s%%" }') == [(odd, 100)]


def test_quotes_and_blanks_in_earlier_fields_do_not_shift_later_ones(read):
    lines = ['a"b [x "y" z] "c d" 1 "e"', r'a [] "c\" 9 \"d" 2 "e f"', 'a [x y] "" 3 ""', 'a [x] "]" 4 "["']
    connection = r'log { path: "f", format: "%h [%{T}i] \"%{A}i\" %s \"%{B}i\"" }'
    assert read("\n".join(lines), connection, "π status, b (c.f)") == [(1, "e"), (2, "e f"), (3, None), (4, "[")]


def test_nginx_times(read):
    connection = 'log { path: "f", format: "$time_iso8601 $request_time" }'
    assert read("2025-01-05T10:00:00+01:00 0.125\n- -\n", connection) == [
        (datetime(2025, 1, 5, 9, tzinfo=UTC), Decimal("0.125")),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("line", "message", "skipped"),
    [
        (b"restarting\n", "f, line 3: it does not match", True),
        (b"\xff\n", "f, line 3: the text is not UTF-8", True),
        (LINE.format("/", "0x1F").encode(), "f, line 3: status holds '0x1F'", False),
        (LINE.format("/", "1.5").encode(), "f, line 3: status holds '1.5'", False),
        (GOOD.replace("05/Jan", "30/Feb").encode(), "f, line 3: at holds '30/Feb", False),
    ],
)
def test_a_bad_line_is_named(read, line, message, skipped):
    content = GOOD.encode() + b"\n" + line + GOOD.encode()
    with pytest.raises(relix.QueryExecutionError, match=message):
        read(content, 'log { path: "f" }')
    if skipped:
        assert read(content, 'log { path: "f", onError: "skip" }', "γ COUNT(*) (c.f)") == [(2,)]
    else:
        with pytest.raises(relix.QueryExecutionError, match=message):
            read(content, 'log { path: "f", onError: "skip" }')


@pytest.mark.parametrize(
    ("connection", "table", "message"),
    [
        ('log { path: "f", format: "%h %Z" }', "f", "%Z is not supported"),
        ('log { path: "f", format: "plain" }', "f", "format must be"),
        ('log { path: "f", format: "%h $status" }', "f", "mixes"),
        ('log { path: "f", format: "%r %m" }', "f", "'method' twice"),
        ('log { path: "f", onerror: "skip" }', "f", "no key 'onerror'"),
        ('log { path: "f" }', "g", "no table 'g'"),
        ('log { path: "." }', "g", "does not exist"),
        ('log { path: "." }', "../f", "directly in"),
        ('log { path: "f", url: "file:f" }', "f", "exactly one"),
        ('gedcom { path: "f" }', "people", "no table 'people'"),
        (f'csv {{ path: "f", sha256: "{"0" * 64}" }}', "t", "does not match its sha256"),
    ],
)
def test_a_faulty_connection_fails_when_it_is_read(read, connection, table, message):
    with pytest.raises(relix.QueryExecutionError, match=message):
        read(GOOD, connection, "S", f'source S from c {{ table: "{table}", schema: {{ host: STRING }} }};')


def test_a_csv_connection_is_one_file(read, tmp_path):
    assert read("a,b\n1,x\n", f'csv {{ url: "{(tmp_path / "f").as_uri()}" }}', "c.anything") == [(1, "x")]
    binding = 'source S from c { table: "t", schema: { a: STRING } };'
    assert read("1\n2\n", 'csv { path: "f", header: false }', "S", binding) == [("1",), ("2",)]


FAMILY = """0 @I1@ INDI\r1 NAME Ann/Lee/\r1 BIRT\r3 DATE 1 JAN 1800\r2 DATE 7 mar 1921
0 INDI\n1 NAME Nobody\n0 @F1@ FAM\n1 CHIL @I2@\n1 WIFE @I1@\n1 WIFE @I9@\n1 CHIL @I3@\n0 @F2@ FAM"""


@pytest.mark.parametrize("line", ["0 @I2@INDI", "0@I2@ INDI", "0 @I2 INDI", "1NAME Bo", "1\tSEX\tF"])
def test_a_malformed_gedcom_line_loses_no_one(read, line):
    with pytest.raises(relix.QueryExecutionError, match=r"line 2: the \w+ line is malformed"):
        read(f"0 @I1@ INDI\r\n{line}\r\n1 NAME Bo\r\n", 'gedcom { path: "f" }', "c.individuals")


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r"\x22caf\xC3\xa9\x22", '"café"'), (r"a+b%20\t\\x41\"", 'a+b%20\t\\x41"'), (r"\x16\xff", r"\x16\xff")],
)
def test_a_logs_escapes(read, written, meant):
    assert read(f'"{written}"\n', r"""log { path: "f", format: "\"%{User-Agent}i\"" }""") == [(meant,)]


def test_gedcom_families_and_a_binding(read):
    families = read(FAMILY, 'gedcom { path: "f" }', "c.families")
    assert families == [("F1", None, "I1", ["I2", "I3"]), ("F2", None, None, [])]
    binding = 'source S from c { table: "individuals", schema: { Birth: { age: NUMBER, date: DATE }, name: STRING } };'
    assert read(FAMILY, 'gedcom { path: "f" }', "S", binding) == [({"age": None, "date": date(1921, 3, 7)}, "Ann Lee")]
    assert read("0 HEAD", 'gedcom { path: "f" }', "c.individuals") == []
