"""Writing to MongoDB.

A new or replaced collection is filled under another name and then takes its place in one step. Changing one in place
needs a transaction, which a standalone server does not have.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from datetime import date, datetime, time, timedelta
from decimal import MAX_PREC, Context, Decimal, DecimalException
from time import monotonic
from typing import Any

import bson
import pyarrow as pa
from bson import Binary, Decimal128, Int64, ObjectId
from bson.binary import UUID_SUBTYPE
from pymongo import DeleteMany, InsertOne, ReadPreference, UpdateMany, WriteConcern
from pymongo.client_session import ClientSession
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import BulkWriteError, PyMongoError
from pymongo.read_concern import ReadConcern

from relix_dialects.temporal_text import show_duration
from relix_dialects.temporal_values import CalendarDuration, Infinity, nanosecond_of
from relix_federation.backends.mongodb.source_documents import AS_STORED, restore_row
from relix_federation.backends.mongodb.transactions import MongoTransaction, is_replicated, start_transaction
from relix_federation.core.arrow.batch_spool import BatchSpool
from relix_federation.core.errors import SourceError
from relix_federation.core.process.stopping import current_stop
from relix_federation.core.writing.merging import checking_keys
from relix_federation.core.writing.writer import Changes, Mode
from relix_federation.python.json_encoding import iso_text

Document = dict[str, Any]

# A collection's own collation would otherwise decide what is equal.
BY_CODE_POINT = {"locale": "simple"}
_OBJECT_ID, _UUID = re.compile("[0-9a-f]{24}"), re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FIRST_PART, _LARGEST_PART = 20, 2000


def on_primary(database: Database[Any]) -> Database[Any]:
    """The database with reads that see every earlier write, and writes whose errors are reported."""
    concern = database.write_concern if database.write_concern.acknowledged else WriteConcern(w=1)
    return database.with_options(
        read_preference=ReadPreference.PRIMARY, read_concern=ReadConcern("local"), write_concern=concern
    )


class MongoWriter:
    """Writes collections from Python values, as the driver takes them. `translate_errors` turns its errors into ours.

    It adds each target's name to `targets` before the query starts. `lend` gives the user's transaction, if any.
    """

    def __init__(
        self,
        database: Database[Any],
        translate_errors: Callable[[], AbstractContextManager[None]],
        targets: set[str],
        lend: Callable[[], AbstractContextManager[MongoTransaction]] | None,
    ) -> None:
        self._database, self._translate_errors, self._targets = on_primary(database), translate_errors, targets
        self._lend = lend

    def check(self, name: str, exists: bool, mode: Mode) -> None:
        self._targets.add(name)
        with self._translate_errors():
            if self._database.list_collection_names(filter={"name": name, "type": {"$ne": "collection"}}):
                raise SourceError("it is a view or a time series, which cannot be written all or nothing")
            if mode in (Mode.APPEND, Mode.UPSERT) and not is_replicated(self._database):
                raise SourceError(
                    f"a standalone MongoDB has no transactions, so it cannot {mode.value} all or nothing; "
                    "use create or replace, or run it as a replica set"
                )

    restore_row = staticmethod(restore_row)

    def write(
        self, name: str, exists: bool, mode: Mode, keys: Sequence[str], chunks: Iterable[list[Document]]
    ) -> Changes:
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
                if self._lend or (exists and mode is not Mode.REPLACE):
                    return self._change(target, exists, mode, keys, stored)
                return self._swap(name, exists, keys, stored)
            except BulkWriteError as error:
                errors = [*error.details["writeErrors"], *error.details["writeConcernErrors"]]
                raise SourceError(errors[0]["errmsg"]) from error

    def _swap(self, name: str, exists: bool, keys: Sequence[str], chunks: Iterable[list[Document]]) -> Changes:
        stage = self._database.create_collection(f"relix_staging_{uuid.uuid4().hex[:12]}")
        try:
            sent = sum(len(stage.insert_many(chunk).inserted_ids) for chunk in chunks)
            # A new primary may lack what only the old one had acknowledged.
            if (staged := stage.count_documents({})) != sent:
                raise SourceError(f"the server kept {staged} of {sent} documents, so nothing was changed; write again")
            if exists:
                deleted = self._database[name].count_documents({})
                stage.aggregate([{"$out": name}]).close()  # unlike a rename, it keeps the indexes and options
                return Changes(sent, deleted=deleted)
            _index_keys(stage, keys)
            stage.rename(name)
            return Changes(sent)
        finally:
            with suppress(PyMongoError):  # a lost server is the error to report
                stage.drop()

    def _change(
        self, target: Collection[Any], exists: bool, mode: Mode, keys: Sequence[str], chunks: Iterable[list[Document]]
    ) -> Changes:
        """The documents wait on disk until all have come, as a transaction's time is short."""
        with closing(BatchSpool()) as spool:
            total = 0
            for chunk in chunks:
                spool.append(pa.record_batch([pa.array(map(_encode, chunk), pa.large_binary())], names=["bson"]))
                total += len(chunk)
            lent = self._lend() if self._lend else start_transaction(self._database, set())
            with lent as transaction, transaction.explain_expiry():
                session, changes = transaction.session, Changes()
                if not exists:
                    self._database.create_collection(target.name, session=session, check_exists=False)
                    _index_keys(target, keys, session)
                    transaction.created.add(target.name)
                elif mode is Mode.REPLACE:
                    changes = Changes(deleted=target.delete_many({}, session=session).deleted_count)
                changes += _apply(target, mode, keys, spool, total, transaction)
                if not self._lend:
                    session.commit_transaction()
                return changes


def _apply(
    target: Collection[Any],
    mode: Mode,
    keys: Sequence[str],
    spool: BatchSpool,
    total: int,
    transaction: MongoTransaction,
) -> Changes:
    def change(encoded: bytes) -> InsertOne[Any] | UpdateMany | DeleteMany:
        document = bson.decode(encoded, AS_STORED)
        if not keys:
            return InsertOne(document)
        same_key = {key: _equal_to(document[key]) for key in keys}
        if mode is Mode.DELETE:
            return DeleteMany(same_key, collation=BY_CODE_POINT)
        # A key that matches keeps the type that it is stored in.
        own_keys = {key: document.pop(key) for key in keys}
        update = {"$setOnInsert": own_keys} | ({"$set": document} if document else {})
        return UpdateMany(same_key, update, upsert=True, collation=BY_CODE_POINT)

    changes, done, started = Changes(), 0, monotonic()
    for batch in spool:
        while batch.num_rows:
            current_stop().check()
            # The parts start small, so that an upsert without an index is found out soon.
            count = min(max(_FIRST_PART, done), _LARGEST_PART)
            part, batch = batch[0][:count].to_pylist(), batch.slice(min(count, batch.num_rows))
            result = target.bulk_write(list(map(change, part)), session=transaction.session)
            changes += Changes(
                result.inserted_count + result.upserted_count, result.matched_count, result.deleted_count
            )
            done += len(part)
            transaction.check_pace(monotonic() - started, done, total)
    return changes


def _encode(document: Document) -> bytes:
    return bson.encode(document, codec_options=AS_STORED)


def _index_keys(collection: Collection[Any], keys: Sequence[str], session: ClientSession | None = None) -> None:
    if keys and list(keys) != ["_id"]:
        collection.create_index([(key, 1) for key in keys], unique=True, session=session)


def _equal_to(value: Any) -> Document:
    """By itself, $eq also matches an array that holds the value."""
    if isinstance(value, list):
        return {"$eq": value}
    forms = _stored_forms(value)
    return ({"$in": forms} if forms else {"$eq": value}) | {"$not": {"$type": "array"}}


def _stored_forms(value: Any) -> list[Any]:
    """An ObjectId and a UUID read as their text, so each is the same key as that text. Empty for any other value."""
    if isinstance(value, Binary) and value.subtype == UUID_SUBTYPE:
        return [str(value.as_uuid()), value]
    if isinstance(value, ObjectId):
        return [str(value), value]
    if isinstance(value, str) and _OBJECT_ID.fullmatch(value):
        return [value, ObjectId(value)]
    if isinstance(value, str) and _UUID.fullmatch(value):
        return [value, Binary.from_uuid(uuid.UUID(value))]
    return []


def _check_unique_keys(chunks: Iterable[list[Document]], keys: Sequence[str]) -> Iterator[list[Document]]:
    with checking_keys(keys) as add_keys:
        for chunk in chunks:
            add_keys(pa.record_batch({f"k{i}": [_key_text(each[key]) for each in chunk] for i, key in enumerate(keys)}))
            yield chunk


def _key_text(value: Any) -> str:
    """The server finds numbers equal whatever their types."""
    number = value.to_decimal() if isinstance(value, Decimal128) else value
    if isinstance(number, int | float | Decimal) and not isinstance(number, bool):
        return format(Decimal(number).normalize(Context(prec=MAX_PREC)), "f")
    return repr(next(iter(_stored_forms(value)), value))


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
