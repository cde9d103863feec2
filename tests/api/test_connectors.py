"""Connectors that users write."""

import itertools
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

import relix
from tests.support.databases import rows


class Stream:
    def __init__(self, items):
        self.items, self.closed = items, 0

    def __iter__(self):
        return iter(self.items)

    def close(self):
        self.closed += 1


def serve(db, items, schema="id: NUMBER, name: STRING"):
    """Declares T over a plain function. Gives the list of the streams that it opens."""
    streams = []

    def read(table, schema):
        streams.append(Stream(items() if callable(items) else items))
        return streams[-1]

    db.connector("mine", lambda name, options: read)
    db.define(f'connection c from mine {{ }}; source T from c {{ table: "t", schema: {{ {schema} }} }};')
    return streams


@pytest.mark.parametrize(
    "items",
    [
        [{"NAME": "a", "id": 1, "extra": b""}, {"id": Decimal("2.50")}],
        [(1, "a"), [2.5, None]],
        [pa.record_batch({"name": ["a"], "id": [1]}), pa.record_batch({"id": [Decimal("2.5")], "name": [None]})],
        [(1, "a"), pa.record_batch({"id": [2.5], "name": [None]})],
    ],
)
def test_rows_are_dicts_tuples_or_batches(db, items):
    streams = serve(db, items)
    assert rows(db.relation("τ id (T)")) == [(1, "a"), (Decimal("2.5"), None)]
    assert db.relation("T").count() == 2
    assert [each.closed for each in streams] == [1, 1]


def test_every_type_crosses(db):
    moment = datetime(2024, 3, 1, 9, tzinfo=timezone(timedelta(hours=9)))
    long = Decimal("12345678901234567890.123456789")
    row = (long, True, "2024-02-29", moment, timedelta(days=-1), [1, Decimal("0.5")], {"d": date(2024, 1, 1)}, "x")
    serve(db, [row], "n: NUMBER, b: BOOLEAN, d: DATE, ts: TIMESTAMP, s: DURATION, a: [NUMBER], r: {d: DATE}, v: ANY")
    assert rows(db.relation("T")) == [(long, True, date(2024, 2, 29), datetime(2024, 3, 1, tzinfo=UTC), *row[4:])]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (("one", "a"), "column 'id' holds 'one', which is not a NUMBER"),
        ((True, "a"), "column 'id' holds True"),
        ((Decimal("NaN"), "a"), "column 'id'"),
        ((10**40, "a"), "column 'id'"),
        ((1, 5), "column 'name' holds 5, which is not a STRING"),
        ((1,), "1 value for the columns id, name"),
        ("1a", "a dict, a tuple or a record batch, not str"),
        (pa.record_batch({"id": [1]}), "no column 'name'"),
        (pa.record_batch({"id": ["1"], "name": ["a"]}), "column 'id'"),
    ],
)
def test_what_does_not_fit_is_named(db, row, said):
    streams = serve(db, [row])
    with pytest.raises(relix.QueryExecutionError, match=said):
        db.relation("T").run()
    assert {each.closed for each in streams} == {1}


def test_without_open_query_nothing_is_pushed(db):
    serve(db, [(1, "a"), (2, "b")])
    relation = db.relation("σ id > 1 (T) ⋈ T")
    assert "PushedScan" not in relation.optimized().explain()
    assert rows(relation) == [(2, "b")]
    assert "PUSHDOWN" not in {event.code for event in relation.run().events}


@pytest.mark.slow
def test_a_reader_that_stops_early_closes_the_stream(db):
    streams = serve(db, lambda: ((n, "a") for n in itertools.count()))
    assert len(set(rows(db.relation("λ 1, 2 (π id + 1 → n (T))")))) == 2
    with db.relation("π name (T)").stream() as found:
        assert next(found)["name"] == "a"
    assert [each.closed for each in streams] == [1, 1]


def test_an_exception_is_the_cause_and_closes_the_stream(db):
    streams = serve(db, lambda: ((1 // n, "a") for n in range(2000, -1, -1)))
    with pytest.raises(relix.QueryExecutionError, match=r"connection 'c'.*ZeroDivisionError") as caught:
        db.relation("π name (T)").run()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert [each.closed for each in streams] == [1]


def test_describe_options_and_close(tmp_path):
    log = []

    class Shelf:
        def __init__(self, name, options):
            log.append((name, options))

        def describe(self, table):
            return {"books": {"id": "NUMBER", "tags": "[STRING]"}, "notes": None}[table]

        def open(self, table, schema):
            log.append((table, schema))
            return [{"id": 1, "tags": ["x"]}]

        def close(self):
            log.append("closed")

    with relix.open(env={"KEY": "k"}) as db:
        db.connector("shelf", Shelf).define('connection s from SHELF { key: "${KEY}" };')
        assert rows(db.relation("μ tags (s.books)")) == [(1, "x")]
        assert db.relation("s.notes").schema().open
        assert rows(db.relation("π id (s.notes)")) == [(1,)]
        with pytest.raises(relix.AnalysisError, match="no table 'films'"):
            db.relation("s.films")
    assert log == [("s", {"key": "k"}), ("books", {"id": "NUMBER", "tags": "[STRING]"}), ("notes", {}), "closed"]


def test_open_query_gets_its_dialects_sql(db):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as lite:
        lite.executescript("CREATE TABLE t (k, n, day); INSERT INTO t VALUES ('a', 1, '2024-01-01'), ('a', 2.5, NULL)")

        class Lite:
            dialect = "sqlite"

            def describe(self, table):
                return {"k": "STRING", "n": "NUMBER", "day": "DATE"}

            def open_query(self, native, schema):
                return lite.execute(native)

        db.connector("lite", lambda name, options: Lite()).define("connection c from lite { };")
        most = db.relation("γ k, MAX(n) → most, COUNT(*) → rows (c.t)")
        assert most.optimized().explain().startswith("PushedScan [lite/c] SELECT")
        assert rows(most) == [("a", Decimal("2.5"), 2)]
        assert rows(db.relation("π day (σ n < 2 (c.t))")) == [(date(2024, 1, 1),)]


def test_a_connector_is_found_through_its_entry_point(db, tmp_path, monkeypatch):
    (tmp_path / "echo_connector.py").write_text("def make(name, options):\n    return lambda t, schema: [{'t': t}]\n")
    (info := tmp_path / "echo_connector-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: echo-connector\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[relix.connectors]\necho = echo_connector:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    db.define("connection e from echo { }; connection other from ecco { };")
    assert rows(db.relation("e.hello")) == [("hello",)]
    with pytest.raises(relix.RelixError, match=r"no connection type 'ecco'.*echo"):
        db.relation("other.t")


@pytest.mark.parametrize(
    ("made", "said"), [(7, "has open"), (type("Vague", (), {"open_query": print})(), "needs a dialect")]
)
def test_what_is_no_connector_is_refused(db, made, said):
    db.connector("odd", lambda name, options: made).define("connection c from odd { };")
    with pytest.raises(relix.RelixError, match=said):
        db.relation("c.t")
