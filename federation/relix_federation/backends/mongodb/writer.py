"""Writing to MongoDB.

A new or replaced collection is filled under another name and then takes its place in one step. Changing one in place
needs a transaction, which a standalone server does not have.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal, DecimalException
from typing import Any

from bson import Decimal128, Int64, ObjectId
from pymongo import InsertOne, ReadPreference, UpdateMany, WriteConcern
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import BulkWriteError, PyMongoError
from pymongo.read_concern import ReadConcern

from relix_dialects.temporal_text import show_duration
from relix_dialects.temporal_values import CalendarDuration, Infinity, nanosecond_of
from relix_federation.backends.mongodb.source_documents import restore_row
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import duplicate_key_error
from relix_federation.core.writing.writer import Mode
from relix_federation.python.json_encoding import iso_text

Document = dict[str, Any]

# A collection's own collation would otherwise decide what is equal.
BY_CODE_POINT = {"locale": "simple"}


def on_primary(database: Database[Any]) -> Database[Any]:
    """The database with reads that see every earlier write, and writes whose errors are reported."""
    concern = database.write_concern if database.write_concern.acknowledged else WriteConcern(w=1)
    return database.with_options(
        read_preference=ReadPreference.PRIMARY, read_concern=ReadConcern("local"), write_concern=concern
    )


class MongoWriter:
    """Writes collections from Python values, as the driver takes them. `translate_errors` turns its errors into ours.

    It adds each target's name to `targets` before the query starts.
    """

    def __init__(
        self, database: Database[Any], translate_errors: Callable[[], AbstractContextManager[None]], targets: set[str]
    ) -> None:
        self._database, self._translate_errors, self._targets = on_primary(database), translate_errors, targets

    def check(self, name: str, exists: bool, mode: Mode) -> None:
        self._targets.add(name)
        with self._translate_errors():
            if exists and not self._database.list_collection_names(filter={"name": name, "type": "collection"}):
                raise SourceError("it is a view or a time series, which cannot be written all or nothing")
            server = self._database.client.admin.command("hello")
        if mode in (Mode.APPEND, Mode.UPSERT) and "setName" not in server and server.get("msg") != "isdbgrid":
            raise SourceError(
                f"a standalone MongoDB has no transactions, so it cannot {mode.value} all or nothing; "
                "use create or replace, or run it as a replica set"
            )

    restore_row = staticmethod(restore_row)

    def write(self, name: str, exists: bool, mode: Mode, keys: Sequence[str], chunks: Iterable[list[Document]]) -> None:
        target = self._database[name]
        with self._translate_errors():
            # An ObjectId reads as its text, and goes back as what it was.
            has_object_ids = exists and target.find_one({"_id": {"$type": "objectId"}}, {"_id": 1}) is not None
            stored: Iterator[list[Document]] = (
                [_to_document(each, has_object_ids) for each in chunk] for chunk in chunks if chunk
            )
            try:
                if keys:
                    stored = _check_unique_keys(stored, keys)
                if exists and mode is not Mode.REPLACE:
                    self._change(target, keys, stored)
                else:
                    self._swap(name, exists, keys, stored)
            except BulkWriteError as error:
                errors = [*error.details["writeErrors"], *error.details["writeConcernErrors"]]
                raise SourceError(errors[0]["errmsg"]) from error

    def _swap(self, name: str, exists: bool, keys: Sequence[str], chunks: Iterable[list[Document]]) -> None:
        stage = self._database.create_collection(f"relix_staging_{uuid.uuid4().hex[:12]}")
        try:
            sent = sum(len(stage.insert_many(chunk).inserted_ids) for chunk in chunks)
            # A new primary may lack what only the old one had acknowledged.
            if (staged := stage.count_documents({})) != sent:
                raise SourceError(f"the server kept {staged} of {sent} documents, so nothing was changed; write again")
            if exists:
                stage.aggregate([{"$out": name}]).close()  # unlike a rename, it keeps the indexes and options
                return
            if keys and list(keys) != ["_id"]:
                stage.create_index([(key, 1) for key in keys], unique=True)
            stage.rename(name)
        finally:
            with suppress(PyMongoError):  # a lost server is the error to report
                stage.drop()

    def _change(self, target: Collection[Any], keys: Sequence[str], chunks: Iterable[list[Document]]) -> None:
        def change(document: Document) -> InsertOne[Any] | UpdateMany:
            if not keys:
                return InsertOne(document)
            same_key = {key: _equal_to(document[key]) for key in keys}
            return UpdateMany(same_key, {"$set": document}, upsert=True, collation=BY_CODE_POINT)

        # A transaction takes its options from the client, not from the collection.
        options = target.read_concern, target.write_concern, target.read_preference
        with self._database.client.start_session() as session, session.start_transaction(*options):
            for chunk in chunks:
                target.bulk_write(list(map(change, chunk)), session=session)


def _equal_to(value: Any) -> Document:
    """By itself, $eq also matches an array that holds the value."""
    return {"$eq": value} if isinstance(value, list) else {"$eq": value, "$not": {"$type": "array"}}


def _check_unique_keys(chunks: Iterable[list[Document]], keys: Sequence[str]) -> Iterator[list[Document]]:
    seen: set[str] = set()
    for chunk in chunks:
        for document in chunk:
            values = [document[key] for key in keys]
            if repr(values) in seen:
                raise duplicate_key_error(keys, values)
            seen.add(repr(values))
        yield chunk


def _to_document(row: Document, has_object_ids: bool) -> Document:
    for name in row:
        if "." in name or name.startswith("$"):
            raise SourceError(f"MongoDB would take the name '{name}' for a path or an operator; rename the column")
    document = {name: _to_bson(value, name) for name, value in row.items()}
    if has_object_ids and ObjectId.is_valid(key := document.get("_id")) and str(ObjectId(key)) == key:
        document["_id"] = ObjectId(key)
    return document


def _to_bson(value: Any, column: str) -> Any:
    match value:
        case dict():
            return {name: _to_bson(each, column) for name, each in value.items()}
        case list():
            return [_to_bson(each, column) for each in value]
        case int() | Decimal() if not (type(value) in (int, bool, Int64) and -(2**63) <= value < 2**63):
            try:
                return Decimal128(Decimal(value))
            except DecimalException:
                raise SourceError(f"column '{column}': MongoDB holds 34 digits, so {value} would be rounded") from None
        case Infinity():
            raise SourceError(f"column '{column}': MongoDB has no date for {value}")
        case datetime() if value.microsecond % 1000 or nanosecond_of(value):
            raise SourceError(f"column '{column}': MongoDB holds milliseconds, so {value} would be cut")
        case date() if not isinstance(value, datetime):
            return datetime.combine(value, time())
        case time() | timedelta():
            return iso_text(value)
        case CalendarDuration():
            return show_duration(value)
    return value
