"""Tells the last page from a response that only looks like it: one that says there are more, or reports a failure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from relix_federation.core.errors import SourceError
from relix_federation.decoding.data_paths import follow_value, parse_path
from relix_federation.http.request import Paging

# Names, in lower case and with their letters alone.
_MORE = re.compile("has(?:more|next)(?:pages?|results|items)?")
_NEXT = re.compile("(?:odata)?next(?:page)?(?:url|uri|link|href|cursor|token)?")
_FAILURE, _SUCCESS = re.compile("(?:error|fault|exception).*"), re.compile("ok|success")
_NOTHING: tuple[object, ...] = (None, False, "", "0", [], {})


def omits_empty_list(value: Any, path: Sequence[str | int], full: Any) -> bool:
    """Whether a response that has nothing at `path` is a page without records, and no failure that came with a 200.

    It must say nothing that the earlier page `full` did not, except where to go on; as the first page, nothing at all.
    """
    if not path or not isinstance(follow_value(value, path[:-1]), dict):
        return False
    known = {place for place, _, _ in _fields_around(full, [])}
    for place, name, part in _fields_around(value, []):
        if _SUCCESS.fullmatch(name) and part is False:
            return False
        is_usual = place in known or (full is not None and name.startswith("next"))
        if part not in _NOTHING and not isinstance(part, dict) and (_FAILURE.fullmatch(name) or not is_usual):
            return False
    return True


def check_last_page(paging: Paging | None, link: str | None, value: Any, records: list[Any], *, is_first: bool) -> None:
    """Raises if the response shows more pages. `link` is its next link, `value` its JSON, and `records` the rows in
    that.
    """
    path = paging.path if paging else ""
    if path and is_first:
        _refuse_misspelt(path, value)
    or_limit = "" if paging else ", or take only the first rows with λ"
    # A server that links every page to a next one still ends with a page that has no records.
    if link is not None and (records or (paging and paging.kind == "link")):
        raise SourceError(f"the Link header names a next page, which would not be read; say pages: link{or_limit}")
    # Once a way of paging has led to a second page, it is known to be the right one.
    is_unproven = is_first and bool(records) and not (path and _has_path(value, path))
    for place, name, part in _fields_around(value, records):
        if part is True and _MORE.fullmatch(name):
            raise SourceError(
                f"{place} is true, but there is no next page to ask for; "
                f'say how to find it, as in pages: cursor(query("after"), "$.cursor"){or_limit}'
            )
        if is_unproven and _NEXT.fullmatch(name) and isinstance(part, str) and part not in ("", "0", "-1"):
            way = f'next("{place}")' if re.match("https?:|[/?]", part) else f'cursor(query("…"), "{place}")'
            raise SourceError(f"{place} names a next page, which would not be read; say pages: {way}{or_limit}")


def _has_path(value: Any, path: str) -> bool:
    *way, last = parse_path(path, "pages") or [""]
    holder = follow_value(value, way)
    return isinstance(holder, dict) and str(last).lower() in map(str.lower, holder)


def _fields_around(value: Any, records: list[Any]) -> Iterator[tuple[str, str, Any]]:
    """The path, the folded name and the value of each field that is outside the records and any array."""
    pending = [("$", "", value)]
    for place, outer, holder in pending:
        if isinstance(holder, dict) and not (records and holder is records[0]):
            for name, part in holder.items():
                folded = re.sub("[^a-z]", "", name.lower())
                # As in `"next": {"href": …}`.
                folded = outer + folded if outer == "next" else folded
                inner = f"{place}.{name}" if name.isidentifier() else f"{place}['{name}']"
                pending.append((inner, folded, part))
                yield pending[-1]


def _refuse_misspelt(path: str, value: Any) -> None:
    """Raises for a misspelt paging path, which would otherwise end the pages after the first."""
    segments = parse_path(path, "pages")
    for depth, segment in enumerate(segments):
        holder = follow_value(value, segments[:depth])
        if isinstance(segment, str) and isinstance(holder, dict) and segment.lower() not in map(str.lower, holder):
            # Only text can be a cursor; a flag such as `has_next` may well stand beside a missing `next`.
            found = {name: follow_value(part, segments[depth + 1 :]) for name, part in holder.items()}
            names = [name for name, part in found.items() if part and isinstance(part, str)]
            if close := get_close_matches(segment, names, n=1, cutoff=0.8):
                raise SourceError(f"pages \"{path}\": the response has no '{segment}'; did you mean '{close[0]}'?")
