"""Bad rows go to a file, and the rest load."""

import csv
import gzip
import io
import json
import random
from datetime import date
from decimal import Decimal

import pytest

import relix

pytestmark = pytest.mark.slow

REJECTS = 'rejects: "bad.csv"'


def rejected(folder, *columns, name="bad.csv"):
    with (folder.path / name).open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        assert rows.fieldnames == ["file", "line", "column", "reason", "text"]
        return [tuple(row[each] for each in columns or ("line", "column", "text")) for row in rows]


def counts(result):
    return [(event.code, event.rows) for event in result.events if event.code in ("REJECTS", "SCAN")]


DIRTY = (
    b"Orders\n\nid,day,note\n"
    b"1,2024-01-01,fine\n"
    b"x,2024-01-02,no number\n"
    b'3,2024-01-03,"two\nlines"\n'
    b"4,2024-02-30,no day\n"
    b"\n"
    b"5,2024-01-05,too,many\n"
    b"6\n"
    b'7,2024-01-07,"left open\n'
    b"8,2024-01-08,fine\n"
    b"9,2024-01-09,caf\xe9\n"
    b'10,never,"two\nmore"\n'
    b'11,2024-01-11,"fine"'
)


@pytest.mark.parametrize("schema", ["id: NUMBER, day: DATE, note: STRING", None])
def test_each_kind_of_bad_csv_row(folder, schema):
    folder.csv(DIRTY, schema, REJECTS)
    assert folder.rows() == [
        (1, date(2024, 1, 1), "fine"),
        (3, date(2024, 1, 3), "two\nlines"),
        (8, date(2024, 1, 8), "fine"),
        (11, date(2024, 1, 11), "fine"),
    ]
    assert rejected(folder) == [
        ("5", "id", "x,2024-01-02,no number"),
        ("8", "day", "4,2024-02-30,no day"),
        ("10", "", "5,2024-01-05,too,many"),
        ("11", "note", "6"),
        ("12", "", '7,2024-01-07,"left open'),
        ("14", "", "9,2024-01-09,caf\\xe9"),
        ("15", "day", '10,never,"two\nmore"'),
    ]
    assert rejected(folder, "file", "reason")[0] == (str(folder.path / "t.csv"), "'x' is not a NUMBER")


def test_the_default_is_an_error(folder):
    assert "line 3, column n: 'x' is not a NUMBER" in folder.csv("n\n1\nx\n2\n", "n: NUMBER").error()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("π s (T)", [("a",), ("c",)]),
        ("γ COUNT(*) (T)", [(2,)]),
        ('σ s = "a" (T)', [(1, "a")]),
        ("λ 1 (T)", [(1, "a")]),
        ("γ COUNT(*) (π n (T) × π s (T))", [(4,)]),
    ],
)
def test_the_same_rows_are_bad_whatever_the_query(folder, query, rows):
    result = folder.csv("n,s\n1,a\nx,b\n3,c\n", "n: NUMBER, s: STRING", REJECTS).session.relation(query).run()
    assert [tuple(row) for row in result.rows] == rows
    assert rejected(folder) == [("3", "n", "x,b")]
    assert [each for each in counts(result) if each[0] == "REJECTS"] == [("REJECTS", 1)]


def test_a_run_that_is_retried_rejects_once(folder):
    folder.csv("n,span\n1,P1M\nx,PT1H\n3,soon\n4,PT2H\n", "n: NUMBER, span: DURATION", REJECTS)
    result = folder.session.relation("T").run()
    assert [row["n"] for row in result.rows] == [1, 4]
    assert counts(result) == [("REJECTS", 2), ("SCAN", 2)]
    assert rejected(folder, "line") == [("3",), ("4",)]


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        ("INTEGER", "7", "7.5"),
        ("DECIMAL(4, 2)", "10.25", "100.25"),
        ("DOUBLE", "1e300", "1e"),
        ("TIMESTAMPTZ", "2024-01-01T09:00:00+02:00", "noon"),
        ("BOOLEAN", "true", "perhaps"),
        ("TIME", "09:30", "25:00"),
        ("NUMBER", "1.5", "1" * 39),
        ("NUMBER", "1234567890.5", "0." + "1" * 30),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_value_must_fit_all_that_its_type_says(folder, kind, type_, good, bad):
    values = list(enumerate([good, bad, good, good]))
    lines = [f"{k},{v}" if kind == "csv" else json.dumps({"k": k, "v": v}) for k, v in values]
    folder.write("t", "k,v\n" * (kind == "csv") + "\n".join(lines))
    folder.declare(f'{kind}("t") {{ {REJECTS}, schema: {{ k: NUMBER, v: {type_} }} }}')
    assert folder.rows("π k (T)") == [(0,), (2,), (3,)]
    assert rejected(folder, "column", "text") == [("v", lines[1])]
    assert len(folder.rows()) == 3


@pytest.mark.parametrize(
    ("type_", "good", "odd", "reason"),
    [
        ("NUMBER", "12", "1,000", "can be read in two ways"),
        ("NUMBER", "1.5", "2,5", 'does not fit decimal: "."'),
        ("NUMBER", "$3", "€3", "another currency"),
        ("DATE", "28/02/2024", "02/28/2024", 'does not fit date_format: "%d/%m/%Y"'),
    ],
)
def test_a_few_values_in_another_spelling_are_bad(folder, type_, good, odd, reason):
    folder.csv(f'v\n"{good}"\n"{odd}"\n"{good}"\n', f"v: {type_}", REJECTS)
    assert len(folder.rows()) == 2
    [(line, why)] = rejected(folder, "line", "reason")
    assert line == "3"
    assert reason in why


def test_a_column_with_two_readings_is_no_rows_fault(folder):
    assert "can be read in two ways" in folder.csv("d\n03/04/2024\n05/06/2024\n", "d: DATE", REJECTS).error()


def test_an_inferred_type_fits_all_but_a_few(folder):
    rows = [(n, "n/a" if n == 7 else n, "007" if n == 9 else n, f"A{n}" if n % 4 == 0 else n) for n in range(40)]
    folder.csv("id,amount,code,part\n" + "".join(",".join(map(str, row)) + "\n" for row in rows), options=REJECTS)
    assert folder.heading() == {"id": "number", "amount": "number", "code": "string", "part": "string"}
    assert not (folder.path / "bad.csv").exists()
    assert folder.rows("γ COUNT(*) (T)") == [(39,)]
    assert rejected(folder, "line", "column") == [("9", "amount")]


def test_max_rejects(folder):
    assert folder.csv("n\n1\nx\ny\n", "n: NUMBER", f"{REJECTS}, max_rejects: 2").rows() == [(1,)]
    folder.write("t.csv", "n\n1\nx\ny\nz\n")
    with pytest.raises(relix.QueryExecutionError, match=r"max_rejects: 2 allows.*t\.csv, line 3, column n: 'x'"):
        folder.session.relation("T").write_csv(folder.path / "out.csv")
    assert not (folder.path / "out.csv").exists()
    assert rejected(folder, "text") == [("x",), ("y",), ("z",)]


def test_the_next_run_replaces_the_file_and_does_not_read_it(folder):
    folder.write("a.csv", "n\n1\nx\n")
    folder.write("b.csv", gzip.compress(b"n\ny\n2\n3\n"))
    orders = folder.session.read_csv("*.csv", name="T", rejects=folder.path / "bad.csv")
    for _ in range(2):
        assert orders.to_list() == [(1,), (2,), (3,)]
        assert rejected(folder, "file", "line") == [
            (str(folder.path / "a.csv"), "3"),
            (str(folder.path / "b.csv"), "2"),
        ]
    folder.write("a.csv", "n\n1\n")
    (folder.path / "b.csv").unlink()
    assert counts(orders.run()) == [("REJECTS", 0), ("SCAN", 1)]
    assert rejected(folder) == []


def test_no_input_is_overwritten(folder):
    folder.write("a.csv", "n\n1\n")
    folder.write("bad.csv", "n\n2\n")
    folder.declare(f'csv("*.csv") {{ {REJECTS} }}')
    assert "which is a file to read" in folder.error()
    assert (folder.path / "bad.csv").read_text() == "n\n2\n"


def test_sources_of_one_session_can_share_a_file(folder):
    folder.write("a.csv", 'n\n1\n"=x\ny"\n')
    folder.write("b.jsonl", '{"n": 1}\n{\n')
    first = folder.session.read_csv("a.csv", rejects="bad.csv", schema={"n": "NUMBER"})
    second = folder.session.read_json("b.jsonl", rejects="bad.csv")
    assert [each.count() for each in (first, second, first, second)] == [1] * 4
    assert rejected(folder, "text") == [('"=x\ny"',), ("{",)]


def test_a_formula_stays_text(folder):
    assert folder.csv("n,s\n=1+1,a\n2,b\n", "n: NUMBER", REJECTS).rows() == [(2,)]
    assert rejected(folder, "reason", "text") == [("'=1+1' is not a NUMBER", "'=1+1,a")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('rejects: "t.csv"', "which is a file to read"),
        ("max_rejects: 1", "max_rejects needs a file"),
        ('rejects: "no/bad.csv"', "the rejects cannot be written to"),
    ],
)
def test_options_that_cannot_work(folder, options, message):
    assert message in folder.csv("n\nx\n", "n: NUMBER", options).error()
    assert (folder.path / "t.csv").read_text() == "n\nx\n"


@pytest.mark.parametrize(("delimiter", "ending", "encoding"), [(",", "\n", "utf-8"), (";", "\r\n", "utf-16")])
def test_the_counts_add_up(folder, delimiter, ending, encoding):
    pick, text, good, bad = random.Random(1), io.StringIO(), [], []
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerow(["n", "note"])
    line = 2
    for n in range(30_000):
        note = pick.choice(["plain " * 30, 'a "b"', f"one{ending}two", "x,y;z", "é"])
        row = pick.choices([[n, note], ["?", note], [n, note, "more"], [n]], [97, 1, 1, 1])[0]
        good += [(n, note)] * (row == [n, note])
        bad += [(str(line),)] * (row != [n, note])
        writer.writerow(row)
        line += 1 + (len(row) > 1 and ending in note)
    folder.csv(text.getvalue().encode(encoding), "n: NUMBER, note: STRING", f'{REJECTS}, encoding: "{encoding}"')
    result = folder.session.relation("T").run()
    assert [tuple(row) for row in result.rows] == good
    assert rejected(folder, "line") == bad
    assert counts(result) == [("REJECTS", len(bad)), ("SCAN", 30_000 - len(bad))]


LINES = [
    b'\xef\xbb\xbf{"id": 1, "at": {"day": "2024-01-01"}, "price": 0.10}',
    b'{"id": 2, "at": ',
    b"",
    b"[3]",
    b'{"id": 4, "id": 4}',
    b'{"id": NaN}',
    b'{"id": 6, "note": "caf\xe9"}',
    b'{"id": "seven"}',
    b'{"id": 8, "at": {"day": "never"}}',
    b'{"id": 9, "note": "1e \\"x "}',
]


def test_json_lines(folder):
    folder.json(b"\r\n".join(LINES), f"{REJECTS}, schema: {{ id: NUMBER, at: {{ day: DATE }}, price: NUMBER }}")
    result = folder.session.relation("T").run()
    assert list(result.rows) == [(1, {"day": date(2024, 1, 1)}, Decimal("0.1")), (9, None, None)]
    places = [("2", ""), ("4", ""), ("5", ""), ("6", "id"), ("7", ""), ("8", "id"), ("9", "at")]
    assert rejected(folder, "line", "column") == places
    assert rejected(folder, "reason", "text")[5] == ("'seven' is not a NUMBER", '{"id": "seven"}')
    assert counts(result) == [("REJECTS", 7), ("SCAN", 2)]


def test_json_lines_without_a_schema(folder):
    assert folder.json(b"\n".join(LINES), REJECTS).rows("π id (T)") == [(1,), ("seven",), (8,), (9,)]
    assert len(rejected(folder)) == 5


@pytest.mark.parametrize("content", ['[{"a": 1}]', '{\n "a": 1\n}'])
def test_a_json_document_has_no_lines_to_reject(folder, content):
    assert "rejects needs JSON Lines" in folder.json(content, REJECTS).error()
    folder.write("t.jsonl", content)
    folder.declare(f'json("t.jsonl") {{ {REJECTS} }}')
    assert "rejects needs JSON Lines" in folder.error()


def test_a_log(folder):
    line = '10.0.0.1 - - [{}/Jan/2025:23:30:00 +0000] "GET /a HTTP/1.1" {} 512\n'.format
    lines = [line("05", 200), "garbage\n", "\n", line("32", 200), line("05", "ok"), line("06", 404)]
    folder.write("a.log", "".join(lines).encode() + b"\xff\n")
    folder.session.define(f'connection web from log {{ path: "a.log", {REJECTS}, max_rejects: "4" }};')
    result = folder.session.relation("π host (web.a.log)").run()
    assert counts(result) == [("REJECTS", 4), ("SCAN", 2)]
    assert rejected(folder, "line", "column") == [("2", ""), ("4", "at"), ("5", "status"), ("7", "")]
    assert folder.rows("π status (web.a.log)") == [(200,), (404,)]
