"""Run errors from `fail`, on servers that have no function to raise one.

The dialect hands the tagged message to a function that is sure to reject it, and to quote it in its error.
"""

from __future__ import annotations

import re
from functools import partial, reduce

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import infix, string

_TAGGED = re.compile(r"relix\{(.*)\}", re.DOTALL)
# Starts the message of a failure that is the server's limit and not ours. The retry does not send its cause.
BEYOND_THE_SERVER = "beyond the server: "


def tag_message(message: list[Expr]) -> list[Expr]:
    """Wraps the translated texts in the message's tags, ready to concatenate. Neighbouring constants become one."""
    parts = [string("relix{")]
    for part in (*message, string("}")):
        if part.is_string and parts[-1].is_string:
            parts[-1] = string(parts[-1].this + part.this)
        else:
            parts.append(part)
    return parts


def concat_texts(texts: list[Expr]) -> Expr:
    return reduce(partial(infix, exp.DPipe), texts)


def message_in(server_error: str) -> str | None:
    """The message of the `fail` that caused this error, if one did."""
    found = _TAGGED.search(server_error)
    return found[1] if found else None
