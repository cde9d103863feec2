"""Search endpoints: the start and the goal that a σ fixes for the graph search directly below it."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Search
from relix.algebra.relations import Select
from relix.algebra.scalars import Argument, Compare, Literal, Negate, Parameter, Ref, Scalar, conjuncts
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.headings import heading_of


def fixed_endpoints(select: Select) -> tuple[Scalar | None, Scalar | None]:
    """The first constant that each end must equal."""
    found: dict[int | None, Scalar] = {}
    for conjunct in conjuncts(select.where) if isinstance(select.input, Search) else ():
        if isinstance(conjunct, Compare) and conjunct.operator == "=":
            for column, value in ((conjunct.left, conjunct.right), (conjunct.right, conjunct.left)):
                if isinstance(column, Ref) and _is_constant(value):
                    read = resolve(column, heading_of(select))
                    found.setdefault(None if read.path else read.position, value)
    return found.get(0), found.get(1)


def _is_constant(value: Scalar) -> bool:
    """Whether a value is constant for the one search. An argument without a value differs for each row of a LATERAL."""
    return all(
        isinstance(part, Literal | Negate | Parameter) or (isinstance(part, Argument) and part.value is not None)
        for part in postorder(value)
    )
