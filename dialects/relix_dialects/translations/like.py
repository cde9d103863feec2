"""Constant LIKE patterns, parsed for backends that need them in another syntax."""

from __future__ import annotations

import re
from typing import Any

from sqlglot import exp

from relix_dialects.portable import Expr, constant_of, is_literal


def like_pieces(predicate: Expr) -> list[list[str]] | None:
    """For a Like or a `like_escaped`: its plain texts, split at each `%` and then at each `_`. None if they vary."""
    _, pattern = predicate.iter_expressions()
    if not is_literal(pattern) or constant_of(pattern) is None:
        return None
    pieces = [[""]]
    for sign in re.findall("." if type(predicate) is exp.Like else "!?.", constant_of(pattern), re.DOTALL):
        if sign == "%":
            pieces.append([""])
        elif sign == "_":
            pieces[-1].append("")
        else:
            pieces[-1][-1] += sign[-1]
    return pieces


def subject_of(predicate: Expr, parts: dict[str, Any]) -> tuple[Expr, Any]:
    """The operand that a LIKE matches, and its translation."""
    return (
        (predicate.this, parts["this"])
        if type(predicate) is exp.Like
        else (predicate.expressions[0], parts["expressions"][0])
    )
