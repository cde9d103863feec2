"""Relations inside expressions, which may read the row around them."""

from __future__ import annotations

from relix.algebra.node import node
from relix.algebra.relations import Rel, Unary
from relix.algebra.scalars import Scalar, Test


@node
class Subquery(Scalar):
    """A relation that is evaluated for each row. It is no input of the operator that holds it."""

    relation: Rel


@node
class OnlyValue(Subquery):
    """`(relation)`: the value in its only row, or NULL."""


@node
class Exists(Subquery, Test):
    pass


@node
class Quantified(Subquery, Test):
    """`operand operator ANY (relation)`, or ALL if it must hold for `every` value. IN is `= ANY`, NOT IN `≠ ALL`."""

    operand: Scalar
    operator: str
    every: bool


@node
class LateralQuery(Unary):
    """`input [OUTER] LATERAL (body)`"""

    body: Subquery
    outer: bool = False
