"""Semirings and annotations as users see them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Generic, NamedTuple, TypeVar

from relix.errors import QueryExecutionError

T = TypeVar("T")

Weight = int | Decimal | float | None

# Of a polynomial's monomials, and of the cheapest routes.
MOST_KEPT = 256


@dataclass(frozen=True)
class Semiring(Generic[T]):
    """A semiring of your own, for `Relation.provenance`. Values are compared with `==` and must not be changed.

    `base(label, ordinal, weight, columns)` gives the value of a base row, whose `columns` are display texts by name.
    Without it every base row has the value `one`.
    """

    zero: T
    one: T
    plus: Callable[[T, T], T]
    times: Callable[[T, T], T]
    base: Callable[[str, int, Weight, Mapping[str, str | None]], T] | None = None
    name: str = "custom"


class Monomial(NamedTuple):
    """A `coefficient` times `variables`: pairs of a base row's name, `label#ordinal`, and its exponent."""

    coefficient: int
    variables: tuple[tuple[str, int], ...]

    def __str__(self) -> str:
        powers = [name if exponent == 1 else f"{name}^{exponent}" for name, exponent in self.variables]
        return "·".join(powers if powers and self.coefficient == 1 else [str(self.coefficient), *powers])


@dataclass(frozen=True)
class Polynomial:
    """A row's lineage: a monomial for each way to derive it. If it is `truncated` there are more ways."""

    monomials: tuple[Monomial, ...] = ()
    truncated: bool = False

    def __str__(self) -> str:
        return " + ".join([*map(str, self.monomials), *["…"] * self.truncated]) or "0"


@dataclass(frozen=True)
class Routes:
    """The least `cost`, and the `routes` that have it, each a set of base rows' names; more if `truncated`."""

    cost: float = math.inf
    routes: frozenset[frozenset[str]] = frozenset()
    truncated: bool = False

    def __str__(self) -> str:
        shown = ["{" + ", ".join(sorted(route)) + "}" for route in sorted(self.routes, key=_route_order)]
        return f"{self.cost} via {' or '.join([*shown, *['…'] * self.truncated]) or 'no route'}"


def _route_order(route: frozenset[str]) -> tuple[int, list[str]]:
    return len(route), sorted(route)


def _first_routes(cost: float, routes: Iterable[frozenset[str]], truncated: bool) -> Routes:
    if not cost < math.inf:
        return Routes()
    found = frozenset(routes)
    if len(found) <= MOST_KEPT:
        return Routes(cost, found, truncated)
    return Routes(cost, frozenset(sorted(found, key=_route_order)[:MOST_KEPT]), truncated=True)


def _cheaper(a: Routes, b: Routes) -> Routes:
    if a.cost != b.cost:
        return a if a.cost < b.cost else b
    return _first_routes(a.cost, a.routes | b.routes, a.truncated or b.truncated)


def _followed_by(a: Routes, b: Routes) -> Routes:
    return _first_routes(a.cost + b.cost, (x | y for x in a.routes for y in b.routes), a.truncated or b.truncated)


def _route_of(label: str, ordinal: int, weight: Weight, columns: object) -> Routes:
    return _first_routes(float(weight or 0), [frozenset([f"{label}#{ordinal}"])], truncated=False)


def _count_of(label: str, ordinal: int, weight: Weight, columns: object) -> int:
    if weight is not None and math.isinf(weight):
        raise QueryExecutionError(f"{label}#{ordinal} has an infinite weight, which is no count")
    return 1 if weight is None else int(weight)


CHEAPEST_ROUTES = Semiring(Routes(), Routes(0.0, frozenset([frozenset()])), _cheaper, _followed_by, _route_of)
INTEGERS = Semiring(0, 1, operator.add, operator.mul, _count_of)
