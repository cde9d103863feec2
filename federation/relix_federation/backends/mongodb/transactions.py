"""MongoDB's transactions, which the server aborts when they have been open for a minute or so."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pymongo.client_session import ClientSession
from pymongo.database import Database
from pymongo.errors import OperationFailure

from relix_federation.core.errors import SourceError

_LIMIT, _USUAL_SECONDS = "transactionLifetimeLimitSeconds", 60
_NO_SUCH_TRANSACTION, _INTERRUPTED = 251, (50, 262, 290)
# Before this share of the limit has passed, the pace of a write says too little.
_SHARE_TO_JUDGE_BY = 1 / 20


def is_replicated(database: Database[Any]) -> bool:
    """Whether the server is a replica set or a sharded cluster, which alone have transactions and snapshots."""
    server = database.client.admin.command("hello")
    return "setName" in server or server.get("msg") == "isdbgrid"


class MongoTransaction:
    def __init__(self, session: ClientSession, limit: int, created: set[str]) -> None:
        self.created = created  # the collections that it has made
        self.session, self._limit, self._started = session, limit, time.monotonic()

    def check_pace(self, seconds: float, done: int, total: int) -> None:
        """Refuses a write early if, having taken `seconds` for its first rows, it cannot end within the limit."""
        needed = seconds / done * (total - done)
        if done < total and seconds > self._limit * _SHARE_TO_JUDGE_BY and needed > self._limit - self._age():
            raise self._too_long(f"its {total:,} documents would take about {seconds + needed:.0f} s")

    @contextmanager
    def explain_expiry(self) -> Iterator[None]:
        try:
            yield
        except OperationFailure as error:
            if self._age() >= self._limit and error.code in (_NO_SUCH_TRANSACTION, *_INTERRUPTED):
                raise self._too_long(f"it has been open for {self._age():.0f} s") from error
            raise

    def _age(self) -> float:
        return time.monotonic() - self._started

    def _too_long(self, cause: str) -> SourceError:
        return SourceError(
            f"MongoDB ends a transaction after {self._limit} s, and {cause}, so nothing was changed; index an upsert's "
            f"keys, write in parts, use replace outside a transaction, or raise the server's {_LIMIT}"
        )


@contextmanager
def start_transaction(database: Database[Any], created: set[str]) -> Iterator[MongoTransaction]:
    """A transaction that is aborted unless the block commits it. It takes its options from the database."""
    limit = _USUAL_SECONDS
    with suppress(OperationFailure):  # not every user may ask
        limit = database.client.admin.command({"getParameter": 1, _LIMIT: 1})[_LIMIT]
    with database.client.start_session() as session:
        session.start_transaction(database.read_concern, database.write_concern, database.read_preference)
        yield MongoTransaction(session, limit, created)
