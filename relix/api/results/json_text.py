"""Python values as JSON text."""

from __future__ import annotations

import json
import math
from decimal import Decimal

from relix.algebra.values import display


class _Punctuation(str):
    """Text that is JSON already."""


def json_text(root: object) -> str:
    """Compact JSON, with every digit of a number. It does not recurse, as a TREE has any depth."""
    texts: list[str] = []
    pending = [root]
    while pending:
        match value := pending.pop():
            case _Punctuation():
                texts.append(value)
            case None:
                texts.append("null")
            case bool() | int() | Decimal():
                texts.append(display(value))
            case float() if math.isfinite(value):
                texts.append(display(value))
            case list():
                parts = [each for part in value for each in (_Punctuation(","), part)]
                pending += [_Punctuation("]"), *reversed(parts[1:]), _Punctuation("[")]
            case dict():
                parts = [each for k, part in value.items() for each in (_Punctuation(","), k, _Punctuation(":"), part)]
                pending += [_Punctuation("}"), *reversed(parts[1:]), _Punctuation("{")]
            case _:
                texts.append(json.dumps(display(value), ensure_ascii=False))
    return "".join(texts)
