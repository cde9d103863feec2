"""The fields of an http source that are more than a string."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from relix.algebra.symbols import Setting, SettingCall, SettingMap
from relix.syntax.lexer.tokens import Token


@dataclass(frozen=True)
class SettingBlock:
    """`{ key: value [default: n], … }`, as written."""

    entries: tuple[tuple[Token, Token | SettingCall, int | None], ...]


def _read_method(given: Any) -> Setting | None:
    name = given.value.upper() if isinstance(given, Token) else None
    return SettingCall(name) if name in ("GET", "POST", "QUERY") else None


def read_texts_block(given: Any) -> Setting | None:
    if not isinstance(given, SettingBlock) or not all(isinstance(v, Token) and n is None for _, v, n in given.entries):
        return None
    return SettingMap(
        tuple((key.value, value.value, None) for key, value, _ in given.entries if isinstance(value, Token))
    )


def _read_auth(given: Any) -> Setting | None:
    match given:
        case SettingCall("bearer", (str(),)) | SettingCall("basic", (str(), str())):
            return given
        case SettingCall("apikey", (str() | SettingCall("query", (str(),)), str())):
            return given
    return None


def _read_extract(given: Any) -> Setting | None:
    match given:
        case SettingCall("json", (str(),)) | SettingCall("csv", _):
            return given
    return None


def _read_paginate(given: Any) -> Setting | None:
    if not isinstance(given, SettingBlock):
        return None
    entries = []
    for key, value, default in given.entries:
        match value:
            case SettingCall("query", (str(),)):
                entries.append((key.value, value, default))
            case _:
                return None
    return SettingMap(tuple(entries))


def _read_pages(given: Any) -> Setting | None:
    match given:
        case Token(keyword="LINK"):
            return SettingCall("link")
        case SettingCall("next", (str(),)) | SettingCall("page" | "offset", (SettingCall("query", (str(),)),)):
            return given
        case SettingCall("cursor", (SettingCall("query" | "body", (str(),)), str())):
            return given
    return None


# For each field: what reads it, giving None for a value that does not fit; and what it takes.
HTTP_FIELDS: Mapping[str, tuple[Callable[[Any], Setting | None], str]] = {
    "method": (_read_method, "GET, POST or QUERY; a source only reads"),
    "headers": (read_texts_block, 'a block such as { "Accept": "application/json" }'),
    "auth": (_read_auth, "bearer(token), basic(user, password), apikey(header, key) or apikey(query(name), key)"),
    "extract": (_read_extract, 'a path such as json("$.items")'),
    "paginate": (_read_paginate, 'a block such as { limit: query("per_page") [default: 100] }'),
    "pages": (_read_pages, "link, next(path), cursor(query(name), path), page(query(name)) or offset(query(name))"),
}
