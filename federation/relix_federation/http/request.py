"""The request of an http source, and its paging."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from relix_federation.core.errors import SourceError

Pairs = Sequence[tuple[str, str]]

_TRANSPORT_HEADERS = ("connection", "content-length", "expect", "host", "transfer-encoding", "upgrade")


@dataclass(frozen=True)
class Paging:
    """A pagination method. `kind` is link, next, cursor, page or offset. `path` leads to the next page's URL or cursor
    in a response.
    """

    kind: str
    parameter: str = ""
    path: str = ""
    in_body: bool = False  # the parameter is a data path into the request's body


@dataclass(frozen=True, repr=False)
class Request:
    """A declared request. Its placeholders are filled, except in `shown`, which is its name in messages."""

    url: str
    shown: str
    method: str = "GET"
    headers: Pairs = ()
    login: tuple[str, str] | None = None
    key: Pairs = ()  # a credential that is a URL parameter
    parameters: Pairs = ()
    body: str | None = None
    extract: str | None = None
    paging: Paging | None = None
    most_rows: int | None = None  # no page is fetched once there are so many
    # By column: the data path that it reads, or the text that was sent for it.
    outputs: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    secrets: Sequence[str] = ()


def check_headers(headers: Pairs) -> None:
    seen = set()
    for name, value in headers:
        if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
            raise SourceError("a header's name can only hold letters, digits and signs such as - and _")
        if name.lower() in _TRANSPORT_HEADERS:
            raise SourceError(f"the header {name} cannot be set: it belongs to the connection")
        if name.lower() in seen:
            raise SourceError(f"the header {name} is set twice")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise SourceError(f"the value of the header {name} holds a line break or another control character")
        seen.add(name.lower())
