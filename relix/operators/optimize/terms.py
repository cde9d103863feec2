"""An OPTIMIZE's input as numbers: each row's groups, its term in each SUM, and its bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from relix.algebra.operators.in_engine import Constraint, Optimize
from relix.algebra.scalars import Scalar, number_of
from relix.errors import QueryExecutionError
from relix.lowering.relations.rows import add_filter
from relix.lowering.scalars.display import concat
from relix.lowering.scalars.dynamic_filters import in_integers
from relix.lowering.select_builder import SelectBuilder
from relix.operators.arrays import Array, is_present, numbers_in, run_starts, scale_of
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, describe_values, finite_number, first_of_group, project_values
from relix.syntax.render.in_engine import constraint_pieces
from relix.syntax.render.renderer import render_pieces
from relix_dialects.portable import Expr
from relix_dialects.types import Plain, ValueType


class Numbers(NamedTuple):
    """A number for each row: integers with no common factor, and what one of them is worth."""

    units: Array
    unit: Fraction
    present: Array

    def at(self, row: int) -> Fraction:
        return Fraction(self.units[row] * self.unit)


class Terms:
    """The rows are numbered from 0, and a group is known by its first row."""

    def __init__(self, host: Host, node: Optimize, source: SelectBuilder) -> None:
        self._host, self._node, context = host, node, host.context
        summed = [node.objective, *(each.value for each in node.constraints)]
        bounds = [each.bound for each in node.constraints]
        bounds += [node.allocation.low, node.allocation.high] if node.allocation else []
        scalars = [*summed, *(each for each in bounds if number_of(each) is None)]
        keys = list(dict.fromkeys([(), *(each.keys for each in node.constraints)]))

        def compute(builder: SelectBuilder, position: Expr) -> list[Expr]:
            values = [
                finite_number(context, builder.lower(context, s), f"{context.quote(s)} in OPTIMIZE") for s in scalars
            ]
            return [*values, *(first_of_group(builder, (*node.per, *each), position) for each in keys)]

        self.rows = NumberedRows(host, source, compute)
        computed = self.rows.fetch_computed()
        numbers = map(_to_integers, computed.arrays[: len(scalars)], computed.types)
        self.objective, *self.sums = (next(numbers) for _ in summed)
        limits = [next(numbers) if (n := number_of(each)) is None else _constant(n, computed.rows) for each in bounds]
        self.bounds, self.allocation = limits[: len(self.sums)], limits[len(self.sums) :]
        self.usable = np.all([each.present for each in (self.objective, *self.sums)], axis=0)
        self.first_rows = {k: numbers_in(a) - 1 for k, a in zip(keys, computed.arrays[len(scalars) :], strict=True)}
        for constraint, bound in zip(node.constraints, self.bounds, strict=True):
            self._check_bound(constraint, bound)
        if self.allocation:
            self._check_allocation(bounds[-2:])

    def groups(self) -> Iterator[Array]:
        """The rows of each PER group."""
        order = np.argsort(self.first_rows[()], kind="stable")
        yield from np.split(order, run_starts(self.first_rows[()][order]))[1:]

    def name_groups(self, rows: Sequence[int], keys: Sequence[str] | None = None) -> list[str]:
        """The groups of these rows, as `a = 1, b = 'x'`; without `keys`, as an error names a PER group."""
        if not rows or (keys is None and not self._node.per):
            return ["the input"] * len(rows)
        builder, (position, *_) = self.rows.read()
        words = concat(["the group" if keys is None else "", *describe_values(builder, keys or self._node.per)])
        named, positions = project_values(builder, [position, words]).unordered(), [int(each) + 1 for each in rows]
        wanted = add_filter(self._host.context, named, lambda b: [in_integers(b.values[0], positions)])
        names = dict(zip(*(each.to_pylist() for each in self._host.to_arrow(wanted, False).arrays), strict=True))
        return [names[each].strip() for each in positions]

    def _check_bound(self, constraint: Constraint, bound: Numbers) -> None:
        firsts, keys = self.first_rows[constraint.keys], (*self._node.per, *constraint.keys)
        for row in np.flatnonzero(~bound.present | (bound.units != bound.units[firsts]))[:1]:
            (group,) = self.name_groups([row], keys or None)
            opening = f"the bound of {constraint_text(constraint)} in OPTIMIZE"
            if not bound.present[row]:
                raise QueryExecutionError(
                    f"{opening} is NULL for {group}. Give it a value with Coalesce, or drop the row"
                )
            raise QueryExecutionError(
                f"{opening} must have one value for {group}, but is both {number_text(bound.at(firsts[row]))} and "
                f"{number_text(bound.at(row))}. After FOR EACH, name the columns that it depends on"
            )

    def _check_allocation(self, scalars: Sequence[Scalar]) -> None:
        low, high = self.allocation
        for scalar, bound in zip(scalars, self.allocation, strict=True):
            if (self.usable & ~bound.present).any():
                quoted = self._host.context.quote(scalar)
                raise QueryExecutionError(f"ALLOCATE's bound {quoted} is NULL in a row. Give it a value with Coalesce")
        ratio = low.unit / high.unit
        for row in np.flatnonzero(self.usable & (low.units * ratio.numerator > high.units * ratio.denominator))[:1]:
            ends = number_text(low.at(row)), number_text(high.at(row))
            raise QueryExecutionError(f"ALLOCATE's lower bound {ends[0]} is above its upper bound {ends[1]} in a row")


def constraint_text(constraint: Constraint) -> str:
    return render_pieces(constraint_pieces(constraint, f" {constraint.operator} "))


def number_text(number: Fraction) -> str:
    """A number that has a finite decimal form, in that form."""
    places = next(each for each in range(number.denominator.bit_length() + 1) if not 10**each % number.denominator)
    return f"{Decimal(f'{number * 10**places}e-{places}'):f}"


def _constant(number: Decimal, count: int) -> Numbers:
    value = Fraction(number)
    return Numbers(np.full(count, value.numerator, object), Fraction(1, value.denominator), np.ones(count, bool))


def _to_integers(array: pa.Array, type_: ValueType) -> Numbers:
    """A double means its shortest text."""
    numbers = np.where(is_present(array), numbers_in(array), 0)
    if type_ is Plain.FLOAT:
        fractions = [Fraction(Decimal(repr(each))) for each in numbers.tolist()]
        denominator = math.lcm(*(each.denominator for each in fractions))
        units = [each.numerator * (denominator // each.denominator) for each in fractions]
    else:
        units, denominator = numbers.tolist(), 10 ** scale_of(type_)
    factor = math.gcd(*units) or 1
    return Numbers(np.array(units, object) // factor, Fraction(factor, denominator), is_present(array))
