"""A limit on nested lambdas. DuckDB binds a lambda's body twice, so each level doubles its time and memory.

That memory is outside its `memory_limit`, and 25 levels would take all of a machine's.
"""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.checkpoints import drain
from relix_dialects.duckdb.templates import ERROR_PREFIX
from relix_dialects.portable import Expr
from relix_dialects.sql import function, string

TOO_DEEP = "a value or an expression is nested too deeply to compute; take it apart with π or μ first"

# Above this depth the cost follows the size of the query.
_SHALLOW = 10
# Each binding of a node takes about a kilobyte.
_MOST_BINDINGS = 2_000_000


def limit_lambda_depth(statement: Expr) -> Expr:
    """The statement; or, if DuckDB could not bind it, one that fails at once and says why."""
    bindings = 0
    pending = [(statement, 0)]
    for node, depth in drain(pending):
        if depth > _SHALLOW:
            bindings += 2**depth
        depth += type(node) is exp.Lambda
        pending.extend((child, depth) for child in node.iter_expressions())
    if bindings <= _MOST_BINDINGS:
        return statement
    return exp.Select(expressions=[function("error", string(ERROR_PREFIX + TOO_DEEP))])
