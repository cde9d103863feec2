"""JSON and JSON Lines."""

import gzip
import json
import random
from datetime import date
from decimal import Decimal

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('[{"a": 1}, {"a": 2}]', [(1,), (2,)]),
        ('{"a": 1}\r\n\r\n{"a": 2}\r\n', [(1,), (2,)]),
        ('\ufeff {\n "a": 1\n}', [(1,)]),
        ("[]", []),
    ],
)
def test_the_shapes_of_a_file(folder, content, rows):
    assert folder.json(content).rows("π a (T)") == rows


def test_a_large_file_reads_as_pythons_json_does(folder):
    # It is compressed to count as large, and so to be kept on disk.
    pick = random.Random(1)
    records = [{"n": n, "key": pick.randbytes(400).hex(), "at": {"tags": [n, None]}} for n in range(2500)]
    records[-1]["late"] = True
    lines = "".join(json.dumps(each) + "\n" for each in records)
    folder.json(gzip.compress(lines.encode(), 1))
    assert [row.as_dict() for row in folder.session.relation("T").stream()] == [{"late": None} | r for r in records]
    folder.write("t.json", gzip.compress(f"{lines}{{\n".encode(), 1))
    assert "t.json, line 2502" in folder.error()
    folder.write("t.json", gzip.compress(f"{lines}7\n".encode(), 1))
    assert "a record must be an object, but one is 7" in folder.error()


def test_every_digit_is_kept(folder):
    folder.json('{"a": 31415926535897932384627, "b": {"c": [0.1234567890123456789]}, "d": -1.5e-3}')
    assert folder.rows() == [(31415926535897932384627, {"c": [Decimal("0.1234567890123456789")]}, Decimal("-0.0015"))]


def test_text_is_never_parsed(folder):
    texts = ["", " 1 ", "12", "2.5d", "@date:2024-01-01", 'a "1" \\', "null", "é\n🙂"]
    assert folder.json(json.dumps([{"s": text} for text in texts])).rows() == [(text,) for text in texts]


def test_every_field_met_in_the_order_first_seen(folder):
    folder.json('{"b": 1}\n' * 5000 + '{"Late": null, "B": 2, "a/b.c": true}')
    result = folder.session.relation("T").run()
    assert list(result.schema.names) == ["b", "Late", "a/b.c"]
    assert [tuple(row) for row in result.rows[-2:]] == [(1, None, None), (2, None, True)]


def test_names_that_differ_in_case_within_one_record_are_two_fields(folder):
    assert folder.json('[{"a": 1, "A": 2}, {"A": 3}]').rows() == [(1, 2), (None, 3)]


@pytest.mark.parametrize(
    "values",
    [
        [1, "1", True, None, [1, "a", None, [2]], {"a": 1}],
        [{"a": 1, "b": {"c": [{"d": "x"}, None]}}, None, {"a": None, "b": None}],
        [{"a": 1}, {"b": "x", "a": None}, {}],
        [{"a": 1, "A": 2}],
        [{"": 1, '"': 2, "$.*": {}}],
        [[], [[]], [None]],
        [json.loads('{"a": ' * 20 + "[[1]]" + "}" * 20)],
    ],
)
def test_nested_values_come_back_as_they_are(folder, values):
    assert folder.json(json.dumps([{"v": value} for value in values])).rows() == [(value,) for value in values]


@pytest.mark.parametrize("path", ["Data.pages[1].rows", "$.data.pages[1]['rows'][*]"])
def test_records_names_an_array(folder, path):
    folder.json('{"data": {"pages": [0, {"rows": [{"a": 1.10}, {"a": 2}]}]}}', f'records: "{path}"')
    assert folder.rows() == [(Decimal("1.1"),), (2,)]


def test_a_value_larger_than_duckdb_expects(folder):
    folder.json('{"rows": [{"a": 1}],' + " " * 40_000_000 + '"end": 0}', 'records: "rows"')
    assert folder.rows() == [(1,)]


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        ('[{"a": 1},\n {"a": }]', "", "t.json, line 2, column 8: not valid JSON"),
        ('{"a": 1}\n{"a": 2', "", "t.json, line 2"),
        ('[{"a": 1}] [{"a": 2}]', "", "not valid JSON"),
        (b'{"a":\n"\xe9"}', "", "line 2: the text is not UTF-8"),
        ("3", "", "must be an object, but one is 3"),
        ('[{"a": 1}, null]', "", "must be an object, but one is null"),
        ('{"a": 1, "a": 2}', "", "gives the field 'a' twice"),
        ('{"a": NaN}', "", "the field a holds 'NaN', which is not a NUMBER"),
        ('{"a": {"b": 1}}', 'records: "a"', "does not lead to an array"),
        ('{"a": []}', 'records: "b"', "does not lead to an array"),
        ('{"a": []}', 'records: "a["', "is not a path"),
        ('{"a": "x"}', "schema: { a: NUMBER }", "the field a holds 'x', which is not a NUMBER"),
        ('{"a": {"b": 1}}', "schema: { a: { b: [NUMBER] } }", "the field a.b holds '1', which is not an ARRAY"),
        (json.dumps({f"f{n}": n for n in range(2001)}), "", "more than 2000 field names"),
    ],
    ids=range(14),
)
def test_bad_input(folder, content, fields, message):
    assert message in folder.json(content, fields).error()


@pytest.mark.parametrize(
    ("value", "message"), [("1e40", "at most 38"), ("[" * 500 + "]" * 500, "nested too deeply")], ids=["wide", "deep"]
)
def test_a_field_past_a_limit_blocks_only_the_queries_that_use_it(folder, value, message):
    folder.json(f'{{"a": 1, "b": {value}}}')
    assert folder.rows("π a (T)") == [(1,)]
    assert message in folder.error()


def test_a_schema_converts_through_text(folder):
    folder.json(
        '{"N": "12", "s": 12.50, "d": "2024-03-01", "o": {"z": 0, "X": 1}, "l": [1, "2", null], "other": 1}',
        "schema: { n: NUMBER, s: STRING, d: DATE, o: { x: STRING, y: NUMBER }, l: [NUMBER], absent: BOOLEAN }",
    )
    assert folder.rows() == [(12, "12.5", date(2024, 3, 1), {"x": "1", "y": None}, [1, 2, None], None)]
