"""Copying and printing sqlglot trees of any size, with checkpoints on the way."""

from __future__ import annotations

from functools import cache
from typing import Any

from sqlglot import exp

from relix_dialects.checkpoints import checkpoint, drain
from relix_dialects.portable import Expr


def copy_tree(root: Expr) -> Expr:
    """A copy in which no node has two parents. Unlike sqlglot's, it shares the values in `meta`."""
    result = type(root)()
    pending = [(root, result)]

    def copy_of(part: Any, parent: Expr, key: str, index: int | None = None) -> Any:
        if not isinstance(part, exp.Expression):
            return part
        pending.append((part, twin := type(part)()))
        twin.parent, twin.arg_key, twin.index = parent, key, index
        return twin

    for node, twin in drain(pending):
        twin._type, twin._meta = node._type, dict(node._meta) if node._meta else None
        for key, value in node.args.items():
            twin.args[key] = (
                [copy_of(each, twin, key, index) for index, each in enumerate(value)]
                if type(value) is list
                else copy_of(value, twin, key)
            )
    return result


@cache
def with_checkpoints(generator: Any) -> Any:
    """A class of sqlglot's generators, made to meet a checkpoint at each literal and name."""

    class Checking(generator):  # type: ignore[misc]
        def literal_sql(self, expression: exp.Literal) -> Any:
            checkpoint()
            return super().literal_sql(expression)

        def identifier_sql(self, expression: exp.Identifier) -> Any:
            checkpoint()
            return super().identifier_sql(expression)

    return Checking
