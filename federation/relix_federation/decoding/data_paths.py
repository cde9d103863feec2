"""Paths into JSON, such as `$.data.pages[0].rows`. Names ignore case."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from relix_dialects.duckdb.templates import let
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_federation.core.errors import SourceError
from relix_federation.decoding import tagged_json

_SEGMENT = re.compile(r"""(?:^|\.)([^.\[\]]+)|\[(\d{1,9})\]|\.?\['([^']*)'\]|\.?\["([^"]*)"\]""")
_MAX_SEGMENTS = 32


def parse_path(path: str, option: str) -> list[str | int]:
    """Parses a path into its segments. `option` is the path's name in errors."""
    rest = re.sub(r"^\$(?:\.|(?=\[)|$)", "", path).removesuffix("[*]")
    if _SEGMENT.sub("", rest):
        raise SourceError(f"{option} \"{path}\" is not a path; write it like data.pages[0].rows or data['odd.name']")
    segments = list(_SEGMENT.finditer(rest))
    if len(segments) > _MAX_SEGMENTS:
        raise SourceError(f"{option} has {len(segments)} steps, and a path may have at most {_MAX_SEGMENTS}")
    return [int(segment[2]) if segment[2] else segment[segment.lastindex or 0] for segment in segments]


def follow(value: Expr, segment: str | int) -> Expr:
    """Follows one path segment into tagged JSON."""
    if isinstance(segment, int):
        return fill(
            "list_extract($elements, $position)", elements=tagged_json.array_elements(value), position=segment + 1
        )
    return let(tagged_json.unpack_object(value), partial(tagged_json.part_named, name=segment))


def follow_value(value: Any, segments: Iterable[str | int]) -> Any:
    """Follows path segments into parsed JSON. None if they lead nowhere."""
    for segment in segments:
        if isinstance(segment, int):
            value = value[segment] if isinstance(value, list) and segment < len(value) else None
        elif isinstance(value, dict):
            value = value.get(
                segment, next((part for name, part in value.items() if name.lower() == segment.lower()), None)
            )
        else:
            return None
    return value
