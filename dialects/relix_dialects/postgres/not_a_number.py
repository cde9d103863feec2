"""A NUMERIC column may hold NaN, which Postgres takes for the greatest number. For us it is an error.

One that reaches the result is refused on arrival. These checks are for those that would only sway it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sqlglot import exp

from relix_dialects.portable import Expr, is_literal, own_nodes, stored_column
from relix_dialects.postgres.basics import failure
from relix_dialects.sql import infix, string
from relix_dialects.types import Plain

_SWAYED = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NEQ, exp.Not, exp.Ordered)
_KEEPS_NAN = (exp.Alias, exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Sum, exp.Max)

_Name = tuple[str, str]


def checks(select: Expr) -> list[Expr]:
    """Tests to add to a portable SELECT's WHERE. Each is true or fails."""
    clauses = [part for part in select.iter_expressions() if not isinstance(part, exp.From | exp.With)]
    tests = [node for node in own_nodes(clauses) if isinstance(node, _SWAYED) and type(node.this) is not exp.Is]
    swaying = _numerics(own_nodes(tests))
    if not swaying:
        return []
    delivered = _numerics(own_nodes(select.expressions, through=_KEEPS_NAN))
    excluded = _numerics(_bounded(select))
    return [_check(column) for name, column in swaying.items() if name not in delivered and name not in excluded]


def _numerics(nodes: Iterable[Expr]) -> dict[_Name, Expr]:
    columns = (node for node in nodes if type(node) is exp.Column)
    return {(c.table, c.name): c for c in columns if (stored := stored_column(c)) and stored.native == "numeric"}


def _bounded(select: Expr) -> Iterator[Expr]:
    """What the WHERE holds to at most a constant, which NaN never is."""
    where = select.args.get("where")
    for test in own_nodes([where.this] if where else [], through=(exp.And,)):
        if type(test) is exp.In or (type(test) in (exp.LT, exp.LTE, exp.EQ) and is_literal(test.expression)):
            yield test.this


def _check(column: Expr) -> Expr:
    reference = exp.Column(this=column.this.copy(), table=column.args["table"].copy())
    refusal = failure(Plain.BOOLEAN, [string(f"column '{column.name}' holds NaN, which is not an exact number")])
    return infix(exp.Or, infix(exp.NullSafeNEQ, reference, string("NaN")), refusal)
