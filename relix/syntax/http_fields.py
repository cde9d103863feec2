"""The fields of an http source that are more than a string."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from relix.algebra.symbols import Form, Keyed, Setting
from relix.syntax.tokens import Token


@dataclass(frozen=True)
class Block:
    """`{ key: value [default: n], … }`, as written."""

    entries: tuple[tuple[Token, Token | Form, int | None], ...]


def _read_method(given: Any) -> Setting | None:
    name = given.value.upper() if isinstance(given, Token) else None
    return Form(name) if name in ("GET", "POST", "QUERY") else None


def _read_headers(given: Any) -> Setting | None:
    if not isinstance(given, Block) or not all(isinstance(v, Token) and n is None for _, v, n in given.entries):
        return None
    return Keyed(tuple((key.value, value.value, None) for key, value, _ in given.entries if isinstance(value, Token)))


def _read_auth(given: Any) -> Setting | None:
    match given:
        case Form("bearer", (str(),)) | Form("basic", (str(), str())):
            return given
        case Form("apikey", (str() | Form("query", (str(),)), str())):
            return given
    return None


def _read_extract(given: Any) -> Setting | None:
    match given:
        case Form("json", (str(),)) | Form("csv", _):
            return given
    return None


def _read_paginate(given: Any) -> Setting | None:
    if not isinstance(given, Block):
        return None
    entries = []
    for key, value, default in given.entries:
        match value:
            case Form("query", (str(),)):
                entries.append((key.value, value, default))
            case _:
                return None
    return Keyed(tuple(entries))


def _read_pages(given: Any) -> Setting | None:
    match given:
        case Token(keyword="LINK"):
            return Form("link")
        case Form("next", (str(),)) | Form("page" | "offset", (Form("query", (str(),)),)):
            return given
        case Form("cursor", (Form("query" | "body", (str(),)), str())):
            return given
    return None


# For each field: what reads it, giving None for a value that does not fit; and what it takes.
HTTP_FIELDS: Mapping[str, tuple[Callable[[Any], Setting | None], str]] = {
    "method": (_read_method, "GET, POST or QUERY; a source only reads"),
    "headers": (_read_headers, 'a block such as { "Accept": "application/json" }'),
    "auth": (_read_auth, "bearer(token), basic(user, password), apikey(header, key) or apikey(query(name), key)"),
    "extract": (_read_extract, 'a path such as json("$.items")'),
    "paginate": (_read_paginate, 'a block such as { limit: query("per_page") [default: 100] }'),
    "pages": (_read_pages, "link, next(path), cursor(query(name), path), page(query(name)) or offset(query(name))"),
}
