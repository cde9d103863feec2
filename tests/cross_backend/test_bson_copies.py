"""A copy from MongoDB to MongoDB keeps each BSON type at any depth. The documents are compared as encoded."""

import uuid
from datetime import datetime

import bson
import pytest
from bson import (
    Binary,
    Code,
    DatetimeMS,
    DBRef,
    Decimal128,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Regex,
    Timestamp,
    json_util,
)
from bson.codec_options import DatetimeConversion
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS

from tests.cross_backend.test_copies import Server

KEY = ObjectId("65e1a2b3c4d5e6f708192a3b")
VALUES = {
    "id": KEY,
    "hex": str(KEY),
    "double": 2.0,
    "int": 2,
    "long": Int64(2),
    "decimal": Decimal128("2.50"),
    "bool": True,
    "null": None,
    "date": datetime(2024, 3, 1, 9, 30, 0, 1000),
    "far": DatetimeMS(2**60),
    "bytes": b"\x00\xff",
    "md5": Binary(b"0" * 16, 5),
    "uuid": Binary.from_uuid(uuid.UUID(int=7)),
    "regex": Regex("^a", "i"),
    "code": Code("f()"),
    "stamp": Timestamp(1, 2),
    "ref": DBRef("other", KEY),
    "least": MinKey(),
    "greatest": MaxKey(),
    "empty": {},
}
DOCUMENTS = [
    {"_id": KEY, "n": 1, **VALUES, "deep": {"list": [*VALUES.values(), [VALUES]]}},
    {"_id": "text", "n": 2, "long": 3, "only": Int64(1)},
]


@pytest.fixture
def mongo(db, mongo_db):
    mongo_db.original.insert_many(DOCUMENTS)
    db.connection("m", mongo_db)
    return mongo_db


def fields_in(collection):
    """Each document's fields as BSON."""
    options = DEFAULT_RAW_BSON_OPTIONS.with_options(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
    raw = collection.with_options(codec_options=options).find().sort("n")
    return [{name: bson.encode({"v": value}) for name, value in each.items()} for each in raw]


@pytest.mark.parametrize("query", ["m.original", "λ 5 (τ n (σ n > 0 (m.original)))"])
def test_whole_documents_are_copied(db, mongo, query):
    assert db.relation(query).write_table("m.copy") == 2
    assert fields_in(mongo.copy) == fields_in(mongo.original)


@pytest.mark.parametrize("schema", [None, {"n": "NUMBER", "id": "STRING", "long": "NUMBER", "deep": "ANY"}])
def test_carried_fields_keep_their_types_and_computed_ones_do_not(db, mongo, schema):
    if schema:
        fields = ", ".join(f"{name}: {type_}" for name, type_ in schema.items())
        db.define(f'source T from m {{ table: "original", schema: {{ {fields} }} }};')
    db.define("Ns := [\n| n |\n| 1 |\n];")
    carried = f"π n, id → owner, id + '' → text, long, deep ({'T' if schema else 'm.original'})"
    db.relation(f"({carried}) ⋈ Ns").write_table("m.copy")
    (copy,), (original, _) = fields_in(mongo.copy), fields_in(mongo.original)
    assert [copy[name] for name in ("owner", "text", "long", "deep")] == [
        original[name] for name in ("id", "hex", "long", "deep")
    ]


def test_a_field_that_a_schema_converts_stays_converted(db, mongo):
    db.define('source T from m { table: "original", schema: { n: STRING } };')
    db.relation("T").write_table("m.copy")
    assert sorted(mongo.copy.distinct("n")) == ["1", "2"]


# Other backends have no such types. Each is its text there: an ObjectId's digits, a UUID's, or Extended JSON.
AS_TEXT = {"id": str(KEY), "uuid": str(uuid.UUID(int=7))} | {
    name: json_util.dumps(VALUES[name]) for name in ("far", "md5", "regex", "code", "stamp", "least", "greatest")
}


@pytest.mark.parametrize("route", ["postgres", "mariadb", "sqlite", "duckdb", "parquet"])
def test_a_copy_through_another_kind_has_the_same_values(db, mongo_db, route, request, tmp_path):
    document = {**VALUES, "list": [1, 2], "mixed": [1, "a"], "deep": {"a": {"b": [True, None]}}}
    del document["ref"]
    mongo_db.original.insert_one(dict(document))
    original = db.connection("m", mongo_db).relation("m.original").project(*document)
    if route == "parquet":
        original.write_parquet("middle.parquet")
        middle = db.read_parquet("middle.parquet")
    else:
        db.connection("r", Server(route, request, tmp_path, "route").url)
        db.relation("m.original").project(*document).write_table("r.middle")
        middle = db.relation("r.middle")
    middle.write_table("m.back")
    expected = document | AS_TEXT
    assert [name for name, value in expected.items() if not mongo_db.back.find_one({name: {"$eq": value}})] == []
