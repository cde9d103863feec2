"""Settling the types of what a database sends."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from sqlglot import exp

from relix_dialects.types import INT64, Converted, Exact, ListOf, MapOf, Mixed, Plain, StructOf, exact
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding.type_resolution import resolve_documents, resolve_types
from relix_federation.python.json_encoding import encode

MOMENT = datetime(2024, 3, 1, 9, 30, 0, 250_000)


@pytest.fixture
def workspace():
    with duckdb.connect() as connection:
        yield Workspace(connection)


def arrive(workspace, type_, values):
    workspace.connection.register("arriving", pa.table([values], schema=to_arrow_schema([type_])))
    return workspace.store(exp.select("c0").from_("arriving"))[0]


def land(workspace, type_, values):
    table = resolve_types(workspace, arrive(workspace, type_, values), [type_], ["t.x"])
    return table.types[0], [value for value, _ in workspace.run(table.query).fetchall()]


@pytest.mark.parametrize(
    ("texts", "type_", "values"),
    [
        (["1.50", "-0.001", None, "1e3"], Exact(4, 3), [Decimal("1.5"), Decimal("-0.001"), None, 1000]),
        (["12.000"], exact(2), [12]),
        (["0.1d", "2"], Exact(1, 1), [Decimal("0.1"), 2]),
        (["1e+300d", "0.1"], Plain.FLOAT, [1e300, 0.1]),
        (["-infd", "1"], Plain.FLOAT, [float("-inf"), 1.0]),
        ([], exact(1), []),
    ],
)
def test_numeric_text_is_measured(workspace, texts, type_, values):
    assert land(workspace, Plain.NUMBER, texts) == (type_, values)


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ([None], Plain.NULL),
        ([1, 2.5], Exact(1, 1)),
        ([[1], []], ListOf(exact(1))),
        ([{"a": "x"}, None, {"a": None}], StructOf((("a", Plain.STRING),))),
        ([{"a": 1, "b": 2}, {"b": 1, "a": 2}], MapOf(exact(1))),
        ([MOMENT, "@date:x", 1], Mixed((exact(1), Plain.STRING, Plain.TIMESTAMP))),
    ],
)
def test_json_takes_the_plainest_type(workspace, values, type_):
    assert land(workspace, Plain.ANY, [encode(value) for value in values])[0] == type_


@pytest.mark.parametrize("value", [date(1, 1, 1), time(9, 30), MOMENT, -timedelta(2, 0, 1), Decimal("1E-30"), 1e300])
def test_what_json_lacks_survives_encoding(workspace, value):
    assert land(workspace, Plain.ANY, [encode([value])])[1] == [[value]]


@pytest.mark.parametrize(
    ("stored", "value", "declared", "result"),
    [
        (Plain.STRING, " 007 ", Plain.NUMBER, 7),
        (Plain.STRING, "2024-03-01 07:00:00.25-02:30", Plain.TIMESTAMP, MOMENT),
        (Plain.STRING, "[1, 2]", ListOf(Plain.NUMBER), [1, 2]),
        (INT64, 1, Plain.BOOLEAN, True),
        (Exact(0, 2), Decimal("-0.50"), Plain.STRING, "-0.5"),
        (Plain.NUMBER, "100.00", Plain.STRING, "100"),
        (Plain.FLOAT, 1.5e-7, Plain.STRING, "0.00000015"),
        (Plain.TIME, time(9, 30), Plain.STRING, "09:30"),
        (Plain.TIMESTAMP, MOMENT, Plain.STRING, "2024-03-01T09:30:00.250Z"),
        (Plain.DURATION, -timedelta(hours=49, seconds=0.5), Plain.STRING, "PT-49H-0.5S"),
        (Plain.DATE, date(2024, 3, 1), Plain.TIMESTAMP, datetime(2024, 3, 1)),
        (Plain.ANY, encode(MOMENT), Plain.DATE, date(2024, 3, 1)),
        (Plain.ANY, '{"a": [1.0, "x"]}', Plain.STRING, '{"a":[1.0,"x"]}'),
        (ListOf(Plain.NUMBER), ["1.0", None], ListOf(Plain.STRING), ["1", None]),
    ],
)
def test_conversion(workspace, stored, value, declared, result):
    assert land(workspace, Converted(stored, declared, "t.x"), [value, None])[1] == [result, None]


@pytest.mark.parametrize(
    ("type_", "value", "message"),
    [
        (Plain.NUMBER, "NaN", "t.x holds 'NaN', which is not a NUMBER"),
        (Plain.NUMBER, "1" * 39, "t.x has numbers with up to 39 digits"),
        (Plain.ANY, "{oops", "t.x holds '{oops', which is not JSON"),
        (Converted(Plain.STRING, Plain.DATE, "t.y"), "03/04/2024", "t.y holds '03/04/2024', which is not a DATE"),
        (Converted(Plain.ANY, Plain.NUMBER, "t.y"), '"2.5d"', "t.y holds '2.5d', which is not a NUMBER"),
        (Converted(Plain.TIMESTAMP, Plain.DATE, "t.y"), MOMENT, "which is not a DATE"),
        (Converted(INT64, ListOf(Plain.NUMBER), "t.y"), 1, "t.y holds NUMBER values, but is declared as ARRAY"),
    ],
)
def test_what_does_not_fit_is_an_error(workspace, type_, value, message):
    with pytest.raises(SourceError, match=message):
        land(workspace, type_, [value])


def test_documents_say_which_rows_lack_a_field(workspace):
    documents = [encode({"id": 1, "note": None}), encode({"ID": 2})]
    table = resolve_documents(workspace, arrive(workspace, Plain.ANY, documents))
    assert (table.names, table.sparse) == (("id", "note"), {1})
    assert workspace.run(table.query).fetchall() == [(1, None, True, 0), (2, None, False, 1)]
