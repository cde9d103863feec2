"""Translates Spark's errors into one-line SourceErrors, without the URL's secrets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import unquote

from relix_dialects.translations.failures import message_in
from relix_dialects.types import MAX_DIGITS
from relix_federation.core.errors import ServerLimit, SourceError, TooWide, UnknownTable, Unreachable
from relix_federation.core.secrecy import redact

_CONDITION = re.compile(r"\[([A-Z][A-Z_]+)[A-Z_.]*\]")
_OVERFLOWS = ("ARITHMETIC_OVERFLOW", "BINARY_ARITHMETIC_OVERFLOW", "NUMERIC_VALUE_OUT_OF_RANGE", "CAST_OVERFLOW")
_TIME_OVERFLOWS = ("DATETIME_OVERFLOW", "INTERVAL_ARITHMETIC_OVERFLOW")
_UNKNOWN = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "REQUIRES_SINGLE_PART_NAMESPACE")
_LIMIT = re.compile(r"StackOverflowError|FAILED_TO_PARSE_TOO_COMPLEX|gRPC message exceeds maximum size")
_RPC_ERROR = re.compile(r'\A<\w+ of RPC that terminated with:.*?details = "([^\n]*)"', re.DOTALL)
# Advice on a setting that we keep as it is, and what follows the message.
_SUFFIX = re.compile(r' (?:If necessary set "spark\.sql\.ansi|SQLSTATE:).*')
_LOGIN = re.compile(r"//[^/@\s:]*:[^@\s]*@")
_PARAMETER = re.compile(r"([^;=]*)=?([^;]*)")
_PUBLIC_PARAMETERS = ("use_ssl", "user_id", "user_agent")
_SHORTEST_SECRET = 4


class PathNotFound(SourceError):
    """Spark finds no file at a path."""


def secrets_in(url: str) -> list[str]:
    """Any parameter may be a credential, since those that the client does not know are sent as headers."""
    values = [value for name, value in _PARAMETER.findall(url.partition(";")[2]) if name not in _PUBLIC_PARAMETERS]
    return [each for value in values for each in (value, unquote(value)) if len(each) >= _SHORTEST_SECRET]


def translate_error(error: Exception, address: str, secrets: Sequence[str]) -> SourceError:
    """Translates the client's error, which becomes the cause unless it holds a secret."""
    whole = str(error)
    text = redact(_LOGIN.sub("//***@", whole), secrets)
    found = _connection_error(error, text, address) or _query_error(text)
    found.__cause__ = error if text == whole else None
    return found


def _connection_error(error: Exception, text: str, address: str) -> SourceError | None:
    status = getattr(error, "getGrpcStatusCode", lambda: None)()
    match getattr(status, "name", None):
        case "UNAUTHENTICATED" | "PERMISSION_DENIED":
            return Unreachable(f"the cluster at {address} refused the login; check the URL's token")
        case "UNAVAILABLE" | "DEADLINE_EXCEEDED":
            why = re.search(r'details = "(?:.*: )?([^"\n]+)"', text)
            return Unreachable(f"cannot reach the cluster at {address}" + (f": {why[1]}" if why else ""))
    return None


def _query_error(text: str) -> SourceError:
    text = text.partition("\n\nJVM stacktrace:")[0]
    if ours := message_in(text.partition(" SQLSTATE:")[0]) if "[USER_RAISED_EXCEPTION]" in text else None:
        return SourceError(ours)
    if "[CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND]" in text:
        return SourceError("the cluster lost an executor, and with it some rows of this run; run it again")
    if transport := _RPC_ERROR.search(text):
        text = transport[1]
    found = _CONDITION.search(text)
    condition, message = (found[1], text[found.end() :]) if found else ("", text)
    message = _SUFFIX.sub("", message.strip().partition("\n")[0])
    if condition in _OVERFLOWS:
        return TooWide(f"overflow: a number needs more than {MAX_DIGITS} digits; use Round to drop decimal places")
    if condition in _TIME_OVERFLOWS:
        return SourceError("overflow: a date, a time or a duration is out of range")
    if condition == "PATH_NOT_FOUND":
        path = message.removeprefix("Path does not exist: ").removesuffix(".")
        return PathNotFound(f"the cluster sees no file at {path}; the path must be one that all its machines can read")
    if _LIMIT.search(text):
        return ServerLimit(f"Spark failed: {message}")
    return UnknownTable(message) if condition in _UNKNOWN else SourceError(f"Spark failed: {message}")
