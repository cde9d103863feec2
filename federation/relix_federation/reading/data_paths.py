"""Paths into JSON, such as `$.data.pages[0].rows`. Names ignore case."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from relix_dialects.portable import Expr
from relix_federation.errors import SourceError
from relix_federation.reading import marks
from relix_federation.reading.templates import let, sql

_STEP = re.compile(r"""(?:^|\.)([^.\[\]]+)|\[(\d{1,9})\]|\.?\['([^']*)'\]|\.?\["([^"]*)"\]""")
_MOST_STEPS = 32


def steps_of(path: str, option: str) -> list[str | int]:
    """`option` is what an error calls the path."""
    rest = re.sub(r"^\$(?:\.|(?=\[)|$)", "", path).removesuffix("[*]")
    if _STEP.sub("", rest):
        raise SourceError(f"{option} \"{path}\" is not a path; write it like data.pages[0].rows or data['odd.name']")
    steps = list(_STEP.finditer(rest))
    if len(steps) > _MOST_STEPS:
        raise SourceError(f"{option} has {len(steps)} steps, and a path may have at most {_MOST_STEPS}")
    return [int(step[2]) if step[2] else step[step.lastindex or 0] for step in steps]


def follow(value: Expr, step: str | int) -> Expr:
    """One step into marked text."""
    if isinstance(step, int):
        return sql("list_extract($elements, $position)", elements=marks.array_elements(value), position=step + 1)
    return let(marks.opened(value), partial(marks.part_named, name=step))


def follow_value(value: Any, steps: Iterable[str | int]) -> Any:
    """The same steps into parsed JSON. None if they lead nowhere."""
    for step in steps:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        elif isinstance(value, dict):
            value = value.get(step, next((part for name, part in value.items() if name.lower() == step.lower()), None))
        else:
            return None
    return value
