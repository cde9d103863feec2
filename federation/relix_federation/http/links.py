"""The Link header, as RFC 8288 defines it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from relix_federation.core.errors import SourceError

_TARGET = re.compile(r"[\s,]*<([^>]*)>\s*")
_PARAMETER = re.compile(r';\s*([^\s=;,"<]*)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,"<]*)))?\s*')
_NEXT = {"next", "http://www.iana.org/assignments/relation/next"}


def find_next_link(headers: Iterable[str]) -> str | None:
    """The target of the `next` link in the values of a response's Link headers."""
    for header in headers:
        # One that is malformed only matters if it may hide the link.
        if "next" not in header.replace("\\", "").lower():
            continue
        for target, parameters in _parse(header):
            # With an anchor, it is the next of something else.
            if _NEXT & set(re.split(r"[\s,']+", parameters.get("rel", "").lower())) and not parameters.get("anchor"):
                return target
    return None


def _parse(header: str) -> Iterator[tuple[str, dict[str, str]]]:
    position = 0
    while target := _TARGET.match(header, position):
        position = target.end()
        parameters: dict[str, str] = {}
        while found := _PARAMETER.match(header, position):
            position = found.end()
            value = (found[3] or "").strip() if found[2] is None else re.sub(r"\\(.)", r"\1", found[2])
            parameters.setdefault(found[1].lower(), value)
        yield target[1].strip(), parameters
    if header[position:].strip(" \t,"):
        raise SourceError(
            f'the Link header is malformed at character {position + 1}; a link is written <url>; rel="next". '
            'Find the pages in another way, such as pages: page(query("page"))'
        )
