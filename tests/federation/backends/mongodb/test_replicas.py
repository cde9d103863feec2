"""A write is whole, and its errors are reported, whatever the connection says of reading and acknowledging."""

import pymongo
import pytest

import relix
from tests.support.servers.mongodb import fresh_mongo_database

OPTIONS = [
    "readPreference=secondaryPreferred&w=1",
    "readPreference=secondary&w=0",
    "readPreference=nearest&w=1&readConcernLevel=majority",
]


@pytest.fixture
def replicated(mongodb_replicas):
    with fresh_mongo_database(mongodb_replicas) as database:
        yield database


def write(db, mode, **columns):
    return db.table("Given", columns).write_table("d.t", mode, "k" if mode == "upsert" else None)


def stored(database):
    return sorted((each["k"], each["v"]) for each in database.t.find())


@pytest.mark.soak
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("given", ["uri", "handle"])
def test_every_mode_with_a_secondary(db, mongodb_replicas, replicated, options, given):
    uri = f"{mongodb_replicas.replace('/?', f'/{replicated.name}?')}&{options}"
    with pymongo.MongoClient(uri) as client:
        db.connection("d", uri if given == "uri" else client[replicated.name])
        assert write(db, "create", k=[1], v=[0]) == 1
        assert write(db, "replace", k=[1, 2, 3], v=[1, 1, 1]) == 3
        assert stored(replicated) == [(1, 1), (2, 1), (3, 1)]
        write(db, "upsert", k=[3, 4], v=[2, 2])
        write(db, "append", k=[5], v=[3])
        db.relation("π k, v + 1 → v (d.t)").write_table("d.t", "replace")
    assert stored(replicated) == [(1, 2), (2, 2), (3, 3), (4, 3), (5, 4)]
    assert replicated.list_collection_names() == ["t"]


@pytest.mark.soak
def test_an_upsert_does_not_look_inside_a_stored_array(db, replicated):
    replicated.t.insert_one({"k": [1, 2], "v": 0})
    write(db.connection("d", replicated), "upsert", k=[1], v=[1])
    assert list(replicated.t.find({}, {"_id": 0})) == [{"k": [1, 2], "v": 0}, {"k": 1, "v": 1}]


def test_a_write_is_acknowledged_even_with_w_0(db, mongo_db):
    db.connection("d", mongo_db.with_options(write_concern=pymongo.WriteConcern(w=0)))
    write(db, "create", k=[1], v=[0])
    assert write(db, "replace", k=[1, 2], v=[1, 1]) == 2
    with pytest.raises(relix.QueryExecutionError, match="duplicate key"):
        write(db, "replace", _id=[7, 7])
    assert stored(mongo_db) == [(1, 1), (2, 1)]
