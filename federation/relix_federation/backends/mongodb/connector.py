"""The connector for a MongoDB database."""

from __future__ import annotations

import copy
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
from bson import json_util
from bson.errors import BSONError
from pymongo import MongoClient
from pymongo.client_session import ClientSession
from pymongo.database import Database
from pymongo.errors import DocumentTooLarge, OperationFailure, PyMongoError, ServerSelectionTimeoutError

from relix_dialects.mongodb.fields import name_in
from relix_dialects.mongodb.notation import split_call
from relix_dialects.stored import SourceDocument, StoredTable
from relix_dialects.translations.failures import message_in
from relix_dialects.types import Plain, ValueType
from relix_federation.backends.mongodb import source_documents, to_arrow
from relix_federation.backends.mongodb.bson_columns import to_column
from relix_federation.backends.mongodb.raw_bson import Buffer, elements_of
from relix_federation.backends.mongodb.transactions import MongoTransaction, is_replicated, start_transaction
from relix_federation.backends.mongodb.writer import BY_CODE_POINT, MongoWriter, on_primary
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.catalogs import unknown_table
from relix_federation.core.connector import Batches
from relix_federation.core.errors import ServerLimit, SourceError, TooWide, Unreachable
from relix_federation.core.process.stopping import on_stop
from relix_federation.core.shared_connections import SharedConnections
from relix_federation.core.transactions import Snapshot, Transaction

_OPTIONS = ("uri", "url", "database")
# Unless the URI says otherwise. The driver's own are 30 and 20 seconds.
_DEFAULTS = {"serverSelectionTimeoutMS": 5000, "connectTimeoutMS": 5000, "appName": "relix"}
_BATCH_ROWS = 16_384  # the server also ends a batch at 16 MB
_SNAPSHOTS_SINCE, _SNAPSHOT_TOO_OLD = 13, 239  # the wire version of 5.0, and an error's code
# Of nesting, of memory, of a document's size, of a regular expression's size and work, and of a pipeline's length.
_LIMITS = (15, 146, 292, 10334, 51091, 51156, 5491300, 7749501)
_SNAPSHOT_ADVICE = (
    'raise its minSnapshotHistoryWindowInSeconds, or open the session with techniques={"snapshot": False}'
)
_LIMITS_AN_INDEX = ("sparse", "partialFilterExpression", "collation", "hidden")
_TIMEOUTS_AND_TOPOLOGY = re.compile(r" \(configured timeouts:.*|, Timeout: .*", re.DOTALL)


class MongoConnector:
    """A database that is not `owned` is the caller's, and its client stays open."""

    def __init__(self, database: Database[Any], owned: bool) -> None:
        self._database, self._owned = database, owned
        # These are read on the primary: from a secondary, a write that reads its own target would lose the newest rows.
        self._targets: set[str] = set()
        self.database = self
        # In a snapshot or a transaction, a copy of the connector has one of these.
        self._read_concern: Callable[[], dict[str, Any]] = dict
        self._created: set[str] = set()
        self._shared: SharedConnections[MongoTransaction] | None = None

    def describe(self, table: str) -> StoredTable:
        with _translate_errors():
            kinds = self._collection_types()
            name = next((each for each in (table, table.upper(), table.lower()) if each in kinds), None)
            if name is None:
                raise unknown_table(table, list(kinds))
            # Only a plain collection keeps a count. A view would be run to find it.
            if kinds[name] != "collection":
                return StoredTable((name,), columns=None)
            count = self._database[name].estimated_document_count()
            return StoredTable((name,), columns=None, row_count=count, indexed=self._indexed_paths(name))

    def _indexed_paths(self, collection: str) -> frozenset[str]:
        """The first key of each ordered index that has every document, and compares text by code point."""
        with suppress(OperationFailure), self._database[collection].list_indexes() as indexes:  # not every user may ask
            firsts = (next(iter(each["key"].items())) for each in indexes if not any(map(each.get, _LIMITS_AN_INDEX)))
            return frozenset(path for path, direction in firsts if not isinstance(direction, str))
        return frozenset()

    def tables(self) -> list[str]:
        with _translate_errors():
            return sorted(name for name in self._collection_types() if not name.startswith("system."))

    def writer(self) -> MongoWriter:
        return MongoWriter(
            self._database, _translate_errors, self._targets, self._shared.lend if self._shared else None
        )

    def snapshot(self, tables: Sequence[StoredTable]) -> Snapshot:
        pinned, lock = copy.copy(self), threading.Lock()
        pinned._owned, find_moment = False, cache(lambda: self._find_moment(tables))

        def read_concern() -> dict[str, Any]:
            with lock:
                return find_moment()

        pinned._read_concern = read_concern
        return pinned

    def _find_moment(self, tables: Sequence[StoredTable]) -> dict[str, Any]:
        """The option that makes a read see the primary's present. A capped collection or a time series takes none."""
        server = self._database.client.admin.command("hello")
        if "operationTime" not in server or server["maxWireVersion"] < _SNAPSHOTS_SINCE:
            return {}
        with suppress(OperationFailure):  # not every user may ask
            names = {"$in": [each.path[0] for each in tables]}
            unfit = {"name": names, "$or": [{"options.capped": True}, {"type": "timeseries"}]}
            if list(self._database.list_collections(filter=unfit)):
                return {}
        return {"readConcern": {"level": "snapshot", "atClusterTime": server["operationTime"]}}

    def begin(self) -> Transaction:
        pinned = copy.copy(self)
        pinned._database, pinned._created = on_primary(self._database), set()
        pinned._shared = shared = SharedConnections(lambda: start_transaction(pinned._database, pinned._created))
        with _translate_errors():
            if not is_replicated(self._database):
                raise SourceError("a standalone MongoDB has no transactions; run it as a replica set")

        def commit() -> None:
            with _translate_errors(), shared.lend() as transaction, transaction.explain_expiry():
                transaction.session.commit_transaction()

        return Transaction(pinned, shared, commit)

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        collection, text = split_call(native)
        stages, schema = json_util.loads(text), to_arrow_schema(types)
        fields = [name_in(stages[-1]["$project"][key]) for key in schema.names]
        database = on_primary(self._database) if collection in self._targets else self._database
        with (
            _translate_errors(),
            self._lend_session() as session,
            database[collection].aggregate_raw_batches(
                stages,
                session,
                batchSize=_BATCH_ROWS,
                collation=BY_CODE_POINT,
                allowDiskUse=True,
                **self._read_concern(),
            ) as cursor,
        ):
            for raw in cursor:
                buffer = Buffer(raw)
                if len(documents := buffer.documents()):
                    found, _ = elements_of(buffer, documents)
                    columns = [
                        to_column(
                            found.named(key), len(documents), type_, field is not None, partial(_convert, type_, field)
                        )
                        for key, type_, field in zip(schema.names, types, fields, strict=True)
                    ]
                    yield pa.record_batch(columns, schema=schema)

    def close(self) -> None:
        if self._owned:
            self._database.client.close()

    @contextmanager
    def _lend_session(self) -> Iterator[ClientSession]:
        """Any user may kill a session of their own, and with it what it is running. That would end a transaction."""
        if self._shared:
            with self._shared.lend() as transaction, transaction.explain_expiry():
                yield transaction.session
            return
        client = self._database.client
        with client.start_session(causal_consistency=False) as session:
            ids = [session.session_id]
            with on_stop(lambda: client.admin.command("killSessions", ids)):
                yield session

    def _collection_types(self) -> dict[str, str]:
        # Asked so, the server also answers a user who may read only some collections.
        with self._database.list_collections(nameOnly=True, authorizedCollections=True) as entries:
            kinds = {entry["name"]: entry["type"] for entry in entries}
        # The list lacks those that a transaction has made.
        return dict.fromkeys(self._created, "collection") | kinds


def _convert(type_: ValueType, field: str | None, values: list[Any]) -> pa.Array:
    if not isinstance(type_, SourceDocument):
        return to_arrow.to_arrow(values, type_, field)
    texts = list(map(source_documents.to_text, values))
    if type_.stored is Plain.STRING:
        return pa.array(texts, pa.string())
    return to_arrow.to_arrow(
        [{**each, type_.label: text} for each, text in zip(values, texts, strict=True)], Plain.ANY, field
    )


def database_of(options: Mapping[str, str]) -> Database[Any]:
    if unknown := [key for key in options if key not in _OPTIONS]:
        raise SourceError(f"a mongodb connection takes uri and database, not {unknown[0]}; a login goes in the uri")
    uri, database = options.get("uri") or options.get("url"), options.get("database")
    if not uri or not database:
        raise SourceError(f"a mongodb connection needs a {'database' if uri else 'uri'}")
    client = _create_client(uri)
    if client is None:
        # The driver's error is dropped: an unescaped sign can put the password in any part that it quotes.
        raise SourceError(
            "the uri is not of the form mongodb://user:password@host:port/?options; "
            "percent-encode any : / ? # @ in the password"
        )
    with _translate_errors():
        return client[database]


def _create_client(uri: str) -> MongoClient[Any] | None:
    with suppress(PyMongoError, ValueError, OSError):
        parts = urlsplit(uri)
        given = {key.lower() for key, _ in parse_qsl(parts.query.replace(";", "&"), keep_blank_values=True)}
        # An @ after the hosts means that a password was cut short, and its start would be taken for a port.
        is_cut_short = "@" in (parts.path or parts.query) + parts.fragment + "".join(given)
        if parts.scheme in ("mongodb", "mongodb+srv") and not is_cut_short:
            defaults: dict[str, Any] = {key: value for key, value in _DEFAULTS.items() if key.lower() not in given}
            return MongoClient(uri, connect=False, **defaults)
    return None


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Once the URI is parsed, the driver's errors name hosts and never a password."""
    try:
        yield
    except OperationFailure as error:
        message = (error.details or {}).get("errmsg") or str(error)
        if error.code == _SNAPSHOT_TOO_OLD:
            message = f"the scans took longer than the server keeps a snapshot: {_SNAPSHOT_ADVICE}"
        stopped = message_in(message)
        kind = ServerLimit if error.code in _LIMITS else SourceError
        raise (TooWide(stopped) if stopped else kind(message)) from error
    except DocumentTooLarge as error:
        raise ServerLimit(str(error)) from error
    except (PyMongoError, BSONError) as error:
        message = _TIMEOUTS_AND_TOPOLOGY.sub("", str(error))
        if isinstance(error, ServerSelectionTimeoutError):
            raise Unreachable(f"cannot reach the server: {message}") from error
        raise SourceError(message) from error
