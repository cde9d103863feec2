"""Equations with their known values, evaluated for many problems at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from relix.algebra.node import Node, fold, postorder
from relix.algebra.operators.in_engine import Equation
from relix.algebra.scalars import Arithmetic, Literal, Negate, Ref, Scalar
from relix.analysis.schema.equations import operands
from relix.operators.arrays import Array, ranges


class Unsolvable(Exception):
    """The problem of this number has no answer, for this reason."""

    def __init__(self, problem: int, reason: str) -> None:
        self.problem, self.reason = problem, reason


class Dual(NamedTuple):
    """A dual number: a value in each row, and its derivatives by the unknowns, numbered, that it depends on."""

    value: Array
    derivatives: dict[int, Array]


class Squares(NamedTuple):
    """For each problem, with residuals r and their Jacobian J: rᵀr, Jᵀr and JᵀJ."""

    total: Array
    gradient: Array
    curvature: Array


@dataclass(frozen=True)
class System:
    """A system of equations for many problems, each a run of rows. The numbers are all Decimals or all doubles."""

    equations: Sequence[Equation]
    unknowns: Sequence[Ref]
    known: Mapping[Scalar, Array]  # every other term but the literals
    sizes: Array  # the rows of each problem

    @property
    def _firsts(self) -> Array:
        firsts: Array = np.cumsum(self.sizes) - self.sizes
        return firsts

    def restrict(self, problems: Array) -> System:
        if len(problems) == len(self.sizes):
            return self
        rows = ranges(self._firsts[problems], self.sizes[problems])
        return replace(self, known={term: each[rows] for term, each in self.known.items()}, sizes=self.sizes[problems])

    def in_doubles(self) -> System:
        return replace(self, known={term: each.astype(np.float64) for term, each in self.known.items()})

    def sides(self, point: Array) -> list[tuple[Array, Array]]:
        """The two sides of each equation, given a row of `point` for each problem."""
        return [
            (self._evaluate(each.left, point).value, self._evaluate(each.right, point).value) for each in self.equations
        ]

    def squares(self, point: Array) -> Squares:
        (count, width), firsts = point.shape, self._firsts
        found = Squares(*(_full((count, *[width] * axes), Decimal(0), point) for axes in range(3)))
        for equation in self.equations:
            residual, derivatives = self._evaluate(equation, point)
            found.total[:] += np.add.reduceat(residual * residual, firsts)
            for i, slope in derivatives.items():
                found.gradient[:, i] += np.add.reduceat(slope * residual, firsts)
                for j in (j for j in derivatives if j <= i):
                    found.curvature[:, i, j] += np.add.reduceat(slope * derivatives[j], firsts)
                    found.curvature[:, j, i] = found.curvature[:, i, j]
        return found

    def refuse_division_by_zero(self) -> None:
        parts: list[Node] = [each for equation in self.equations for each in postorder(equation, operands)]
        for part in parts:
            if isinstance(part, Arithmetic) and part.operator == "/" and not degree(part.right, self.unknowns):
                divisor = self._evaluate(part.right, np.zeros((len(self.sizes), 0), object)).value
                for row in np.flatnonzero(divisor == 0)[:1]:
                    raise Unsolvable(int(np.searchsorted(self._firsts, row, "right")) - 1, "meets a division by zero")

    def _evaluate(self, root: Node, point: Array) -> Dual:
        rows = int(self.sizes.sum())

        def visit(node: Node, parts: list[Dual]) -> Dual:
            match node:
                case Equation():
                    return _apply_operator(parts[0], "-", parts[1])
                case Arithmetic():
                    return _apply_operator(parts[0], node.operator, parts[1])
                case Negate():
                    return Dual(-parts[0].value, {i: -slope for i, slope in parts[0].derivatives.items()})
                case Literal(Decimal() as number):
                    return Dual(_full((rows,), number, point), {})
            assert isinstance(node, Scalar)
            if node in self.known:
                return Dual(self.known[node], {})
            index = self.unknowns.index(node)
            return Dual(np.repeat(point[:, index], self.sizes), {index: _full((rows,), Decimal(1), point)})

        return fold(root, visit, operands)


def _full(shape: tuple[int, ...], value: Decimal, like: Array) -> Array:
    return np.full(shape, value if like.dtype == object else float(value))


def _apply_operator(a: Dual, operator: str, b: Dual) -> Dual:
    if operator == "*":
        value = a.value * b.value
        mine, theirs = (
            {i: s * b.value for i, s in a.derivatives.items()},
            {i: s * a.value for i, s in b.derivatives.items()},
        )
    elif operator == "/":
        value = a.value / b.value
        mine = {i: s / b.value for i, s in a.derivatives.items()}
        theirs = {i: -s * value / b.value for i, s in b.derivatives.items()}
    elif operator == "+":
        value, mine, theirs = a.value + b.value, a.derivatives, b.derivatives
    else:
        value, mine, theirs = a.value - b.value, a.derivatives, {i: -s for i, s in b.derivatives.items()}
    return Dual(value, {**mine, **{i: mine[i] + s if i in mine else s for i, s in theirs.items()}})


def degree(root: Node, unknowns: Sequence[Ref]) -> int:
    """An expression's degree in the unknowns: 0 without any, 1 if it is linear in them, and 2 otherwise."""

    def visit(node: Node, parts: list[int]) -> int:
        if isinstance(node, Arithmetic) and node.operator in "*/":
            return min(2, parts[0] + parts[1] * (2 if node.operator == "/" else 1))
        return max(parts, default=int(node in unknowns))

    return fold(root, visit, operands)
