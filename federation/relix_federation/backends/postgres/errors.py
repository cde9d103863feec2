"""Tells what kind of failure an error of Postgres's is, whichever driver reports it."""

from __future__ import annotations

from relix_dialects.translations.failures import BEYOND_THE_SERVER, message_in
from relix_federation.core.errors import ServerLimit, SourceError, TooWide

_PROGRAM_LIMIT_EXCEEDED = "54"  # a class of SQLSTATEs


def kind_of_failure(error: BaseException, message: str) -> type[SourceError]:
    if (message_in(message) or "").startswith(BEYOND_THE_SERVER):
        return TooWide
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
    # Its parser's stack is full.
    return ServerLimit if state.startswith(_PROGRAM_LIMIT_EXCEEDED) or "memory exhausted at" in message else SourceError
