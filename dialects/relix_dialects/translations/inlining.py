"""`let` for backends whose SQL cannot bind a variable: the value is written out at each use."""

from __future__ import annotations

from itertools import islice
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import VARIABLE_NAME, Expr, facts
from relix_dialects.sql import operand

# Each level of nesting can multiply the size.
_MOST_NODES = 20_000


def _variable(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.Placeholder(this=VARIABLE_NAME.of(node))


def _let(node: Expr, parts: dict[str, Any]) -> Expr:
    if facts(node.expressions[0]).volatile:
        raise Declined("a value that changes each time it is computed is used twice")
    value, body = parts["expressions"]
    holder = exp.Paren(this=body.copy())
    uses = [use for use in holder.find_all(exp.Placeholder) if use.name == VARIABLE_NAME.of(node)]
    if len(uses) * sum(1 for _ in islice(value.walk(), _MOST_NODES + 1)) > _MOST_NODES:
        raise Declined("the expression is too large to send")
    for use in uses:
        use.replace(operand(value.copy(), exp.Collate))
    inlined: Expr = holder.this
    return inlined


INLINING: Translations = {Op.LET: _let, Op.VARIABLE: _variable}
