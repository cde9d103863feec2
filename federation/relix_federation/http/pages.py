"""Pagination: fetches a request's responses, page after page."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import httpx

from relix_federation.core.errors import SourceError
from relix_federation.decoding.data_paths import follow_value, parse_path
from relix_federation.http.client import Client, basic_credentials, parse_web_url, retry_if_dropped, with_parameters
from relix_federation.http.content import read_blocks
from relix_federation.http.last_page import check_last_page, omits_empty_list
from relix_federation.http.links import find_next_link
from relix_federation.http.request import Paging, Request, check_headers
from relix_federation.http.secrecy import secrets_in

LARGEST_RESPONSE = 256 * 2**20
MOST_PAGES = 100_000


class _Number(str):
    """A JSON number, as it was written."""


@dataclass(frozen=True)
class _Page:
    url: httpx.URL
    link: str | None
    text: str
    value: Any  # its numbers are `_Number`s
    records: list[Any]


def fetch_pages(request: Request, body: str | None) -> Iterator[str]:
    """The text of each response that has records: valid JSON, in which `extract` leads to them."""
    number, place = 1, request.shown
    if request.most_rows == 0:
        return
    try:
        headers = [*request.headers, *([("Authorization", basic_credentials(*request.login))] if request.login else [])]
        check_headers(headers)
        sent = _fields_of(body)
        secrets = [*request.secrets, *secrets_in((str(k), str(v)) for k, v in sent.items())]
        secrets += secrets_in(request.parameters)
        with closing(Client(request.url, headers, request.key, secrets)) as client:
            url = with_parameters(client.url, [*request.key, *request.parameters])
            paginator, rows = _Paginator(request.paging, url, body), 0
            full: Any = None  # the JSON of the latest page that had records
            while True:
                fetch = partial(_fetch_page, client, request, paginator.url, paginator.body, "query" in sent, full)
                page = retry_if_dropped(fetch)
                if page.records:
                    full = page.value
                    yield page.text
                rows += len(page.records)
                if request.most_rows is not None and rows >= request.most_rows:
                    return
                if not paginator.advance(page):
                    link = None if paginator.has_stalled else page.link
                    check_last_page(request.paging, link, page.value, page.records, is_first=number == 1)
                    return
                number += 1
                place = f"{request.shown}, page {number}"
                if number > MOST_PAGES:
                    raise SourceError(f"a source is read for at most {MOST_PAGES:,} pages")
    except SourceError as error:
        failure = type(error)(f"{place}: {error}")
    raise failure


def _fields_of(body: str | None) -> dict[str, Any]:
    """The fields of a body that is a JSON object."""
    try:
        sent = json.loads(body or "", parse_int=_Number, parse_float=_Number)
    except (ValueError, RecursionError):
        return {}
    return sent if isinstance(sent, dict) else {}


def _fetch_page(client: Client, request: Request, url: httpx.URL, body: str | None, graphql: bool, full: Any) -> _Page:
    content = bytearray()
    with client.response(request.method, url, None if body is None else body.encode()) as response:
        for block in read_blocks(response):
            content += block
            if len(content) > LARGEST_RESPONSE:
                raise SourceError(f"the response is larger than {LARGEST_RESPONSE // 2**20} MB; ask for it in pages")
    is_linked = request.paging is None or request.paging.kind not in ("page", "offset")
    link = find_next_link(response.headers.get_list("Link")) if is_linked else None
    if response.status_code == 204:
        return _Page(response.url, link, "", None, [])
    encoding = response.encoding or "utf-8"
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        value = json.loads(text, parse_int=_Number, parse_float=_Number, parse_constant=_reject_constant)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise SourceError(f"the response is not JSON ({where}): {client.excerpt(text[:10_000])}") from None
    except (UnicodeError, LookupError):
        raise SourceError(f"the response is not {encoding} text") from None
    except RecursionError:
        raise SourceError("the response is nested too deeply") from None
    # A GraphQL server answers 200 with the part that did not fail.
    if graphql and isinstance(value, dict) and isinstance(value.get("errors"), list) and value["errors"]:
        raise SourceError(f"the query failed: {client.excerpt(json.dumps(value['errors'], ensure_ascii=False))}")
    path = parse_path(request.extract or "$", "extract")
    records = follow_value(value, path)
    if records is None and omits_empty_list(value, path, full):
        records = []
    if not isinstance(records, list | dict):
        where = f'extract "{request.extract}" leads to' if request.extract else "the response is"
        raise SourceError(f"{where} neither an array nor an object: {client.excerpt(text[:10_000])}")
    return _Page(response.url, link, text, value, records if isinstance(records, list) else [records])


def _to_json(value: Any) -> str:
    """As `json.dumps`, but a number keeps its digits."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)}: {_to_json(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_to_json, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value)


def _reject_constant(word: str) -> NoReturn:
    raise SourceError(f"the response is not JSON: it holds {word}")


class _Paginator:
    """The `url` and `body` of the page to ask for."""

    def __init__(self, paging: Paging | None, url: httpx.URL, body: str | None) -> None:
        self.url, self.body = url, body
        self.has_stalled = False  # a page without records pointed to itself, which is how Solr ends
        self._paging = paging
        self._seen: set[bytes] = set()
        if paging and paging.kind in ("page", "offset"):
            first = url.params.get(paging.parameter, "1" if paging.kind == "page" else "0")
            if not (first.isascii() and first.isdigit() and len(first) < 19):
                raise SourceError(f"the first value of '{paging.parameter}' must be a whole number")
            self._count = int(first)
            if paging.parameter not in url.params:
                self._set(paging, _Number(self._count))

    def advance(self, page: _Page) -> bool:
        """Moves on to the page after this one, if there is one."""
        paging = self._paging
        if paging is None:
            return False
        if paging.kind in ("page", "offset"):
            # A short page is not the last for sure: a server may give fewer rows than it was asked for.
            if not page.records:
                return False
            self._require_unseen(
                json.dumps(page.records), f"it repeats an earlier page; is '{paging.parameter}' the parameter?"
            )
            self._count += 1 if paging.kind == "page" else len(page.records)
            self._set(paging, _Number(self._count))
            return True
        onward = page.link if paging.kind == "link" else follow_value(page.value, parse_path(paging.path, "pages"))
        if onward in (None, "", False) or (paging.in_body and onward in ([], {})):
            return False
        if not isinstance(onward, (str | list | dict) if paging.in_body else str):
            raise SourceError(f'pages "{paging.path}" leads to neither a string nor a number')
        asked = self.url, self.body
        if paging.kind == "cursor":
            self._set(paging, onward)
        else:
            self.url = parse_web_url(onward, page.url)
        self.has_stalled = not page.records and (self.url, self.body) == asked
        if self.has_stalled:
            return False
        self._require_unseen(f"{self.url} {self.body}", "it points to an earlier page, so the pages would never end")
        return True

    def _require_unseen(self, text: str, message: str) -> None:
        digest = hashlib.sha256(text.encode(errors="replace")).digest()
        if digest in self._seen:
            raise SourceError(message)
        self._seen.add(digest)

    def _set(self, paging: Paging, value: Any) -> None:
        if not paging.in_body:
            self.url = with_parameters(self.url, [(paging.parameter, value)], dropped=[paging.parameter])
            return
        sent = holder = _fields_of(self.body)
        *way, last = paging.parameter.split(".")
        for name in way:
            holder = holder.setdefault(name, {}) if isinstance(holder, dict) else holder
        if not sent or not isinstance(holder, dict):
            raise SourceError(f"the body must be a JSON object with room for '{paging.parameter}'")
        holder[last] = value
        try:
            self.body = _to_json(sent)
        except RecursionError:
            raise SourceError("the cursor is nested too deeply") from None
