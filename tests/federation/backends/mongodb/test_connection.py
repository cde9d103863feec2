"""Failures are clear and keep secrets, and nothing stays open."""

import socket
import traceback
from pathlib import Path

import pytest

import relix
from relix_dialects.types import Plain
from relix_federation.backends.mongodb import backend
from relix_federation.core.errors import SourceError

SCAN = 't.aggregate([{"$project": {"_id": 0, "c0": "$id"}}])'


def declare(db, uri, database="d", table="t"):
    db.define(f'connection docs from mongodb {{ uri: "{uri}", database: "{database}" }};')
    return db.define(f'source T from docs {{ table: "{table}", schema: {{ id: NUMBER }} }};')


def failure_of(relation):
    """The message, and all that the error and those behind it say."""
    with pytest.raises(relix.QueryExecutionError) as raised:
        relation.to_list()
    chain, error = [], raised.value
    while error:
        chain += [repr(error), *traceback.format_exception_only(error)]
        error = error.__cause__ or error.__context__
    return str(raised.value), "\n".join(chain)


def open_cursors(mongo_db):
    mine = {"type": "idleCursor", "ns": f"{mongo_db.name}.t"}
    return list(mongo_db.client.admin.aggregate([{"$currentOp": {"idleCursors": True}}, {"$match": mine}]))


@pytest.fixture
def silent_port():
    """It accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture
def connector(mongodb, mongo_db):
    """Over `t`, a view of several batches' worth of documents."""
    mongo_db.seed.insert_one({})
    many = [{"$project": {"id": {"$range": [0, 40_000]}}}, {"$unwind": "$id"}]
    mongo_db.create_collection("t", viewOn="seed", pipeline=many)
    connector = backend.connect({"uri": mongodb, "database": mongo_db.name}, Path())
    yield connector
    connector.close()


def test_a_silent_server_is_an_error_and_planning_does_not_need_it(db, silent_port):
    timeouts = "serverSelectionTimeoutMS=200&connectTimeoutMS=200"
    relation = declare(db, f"mongodb://ann:hunter2@127.0.0.1:{silent_port}/?{timeouts}").relation("σ id = 1 (T)")
    assert "t.aggregate(" in relation.explain()
    message, everything = failure_of(relation)
    assert "docs" in message
    assert "cannot reach the server" in message
    assert "hunter2" not in everything + relation.explain() + repr(relation)


def test_a_wrong_password_is_not_shown(db, mongodb):
    message, everything = failure_of(declare(db, mongodb.replace("//", "//ann:hunter2@")).relation("T"))
    assert "Authentication failed" in message
    assert "hunter2" not in everything


@pytest.mark.parametrize(
    "password", ["hunter/2", "hunter@2", "hunter?2", "hunter:2", "hunter%2", "1/hunter", "1?hunter=2"]
)
def test_a_malformed_uri_is_not_quoted(db, silent_port, password):
    uri = f"mongodb://127.0.0.1:{password}@127.0.0.1:{silent_port}"
    message, everything = failure_of(declare(db, uri).relation("T"))
    assert "percent-encode" in message
    assert "hunter" not in everything


@pytest.mark.parametrize(
    ("options", "complaint"),
    [('database: "d"', "needs a uri"), ('uri: "x"', "needs a database"), ('uri: "x", password: "y"', "not password")],
)
def test_wrong_options(db, options, complaint):
    db.define(f"connection docs from mongodb {{ {options} }};")
    db.define('source T from docs { table: "t", schema: { id: NUMBER } };')
    assert complaint in failure_of(db.relation("T"))[0]


def test_a_missing_collection_is_an_error_and_not_an_empty_one(db, mongodb, mongo_db):
    mongo_db.tickets.insert_one({})
    message, _ = failure_of(declare(db, mongodb, mongo_db.name, "tikets").relation("T"))
    assert "did you mean 'tickets'" in message


def test_the_catalog_has_names_and_counts(connector):
    assert connector.tables() == ["seed", "t"]
    assert connector.describe("SEED").row_count == 1
    assert connector.describe("t").row_count is None


def test_stopping_early_closes_the_cursor(connector, mongo_db):
    batches = connector.open_query(SCAN, [Plain.NUMBER])
    next(batches)
    assert len(open_cursors(mongo_db)) == 1
    batches.close()
    assert open_cursors(mongo_db) == []


def test_a_misfit_closes_the_cursor(connector, mongo_db):
    with pytest.raises(SourceError, match="field 'id'"):
        next(connector.open_query(SCAN, [Plain.DATE]))
    assert open_cursors(mongo_db) == []


def test_a_cursor_lost_midway_is_an_error_and_not_a_short_result(connector, mongo_db):
    batches = connector.open_query(SCAN, [Plain.NUMBER])
    next(batches)
    [lost] = open_cursors(mongo_db)
    mongo_db.command("killCursors", "t", cursors=[lost["cursor"]["cursorId"]])
    with pytest.raises(SourceError, match="cursor"):
        list(batches)


def test_failed_and_abandoned_queries_share_few_connections(db, mongodb, mongo_db):
    mongo_db.t.insert_many([{"id": 1}, {"id": "x"}])
    declare(db, mongodb, mongo_db.name)

    def opened():
        return mongo_db.command("serverStatus")["connections"]["totalCreated"]

    before = opened()
    for _ in range(20):
        failure_of(db.relation("T"))
        with db.relation("λ 1 (T)").stream() as stream:
            next(stream)
    assert opened() - before <= 5
