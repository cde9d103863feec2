"""The semirings by name: how each is carried through SQL, and how its column is read afterwards."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix.errors import AnalysisError, did_you_mean
from relix.operators.host import Host
from relix.operators.provenance.lineage import Lineage
from relix.operators.provenance.numeric_semirings import EXACT_COUNTS, Costs, Counts
from relix.operators.provenance.python_semiring import PythonSemiring
from relix.operators.provenance.sql_semiring import SqlSemiring
from relix.operators.provenance.values import CHEAPEST_ROUTES, INTEGERS, Monomial, Polynomial, Semiring


@dataclass(frozen=True)
class Evaluation:
    """One way to evaluate in a semiring, good for one run."""

    name: str
    zero: Any
    carrier: Callable[[Host], SqlSemiring]
    decode: Callable[[pa.Array], Sequence[Any]]
    # Given a column of results, another way to evaluate if this one was not good enough for them.
    instead: Callable[[pa.Array], Evaluation | None] = lambda column: None


def evaluation_of(semiring: str | Semiring[Any], weight: str | None) -> Evaluation:
    if isinstance(semiring, Semiring):
        return _in_python(semiring.name, semiring, weight)
    if not isinstance(semiring, str):
        raise AnalysisError(f"a semiring is a name or a relix.Semiring, not {type(semiring).__name__}")
    for names, build in _BUILT_IN.items():
        if semiring.lower() in names:
            return build(names[0], weight)
    hint = did_you_mean(semiring, itertools.chain(*_BUILT_IN)) or f"use {', '.join(names[0] for names in _BUILT_IN)}"
    raise AnalysisError(f"there is no semiring called '{semiring}'", hint=hint)


def _in_python(name: str, semiring: Semiring[Any], weight: str | None, **closures: Any) -> Evaluation:
    values: list[Any] = []
    carrier = partial(PythonSemiring, weight=weight, semiring=semiring, values=values, **closures)
    return Evaluation(
        name, semiring.zero, carrier, lambda tokens: [values[each] for each in tokens.flatten().to_pylist()]
    )


def _presence(name: str, weight: str | None, *, zero: Any, one: Any) -> Evaluation:
    """A semiring in which every base row is `one`, and so is every sum and product of them."""
    return Evaluation(name, zero, partial(Costs, weight=None), lambda column: [one] * len(column))


def _counting(name: str, weight: str | None) -> Evaluation:
    def in_integers(counts: pa.Array) -> Evaluation | None:
        if all(abs(each.as_py() or 0) < EXACT_COUNTS for each in pc.min_max(counts).values()):
            return None
        return _in_python(name, INTEGERS, weight, refuses_cycles=name)

    return Evaluation(name, 0, partial(Counts, weight=weight), lambda c: c.cast(pa.int64()).to_pylist(), in_integers)


def _tropical(name: str, weight: str | None) -> Evaluation:
    return Evaluation(name, math.inf, partial(Costs, weight=weight), lambda column: column.to_pylist())


def _lineage(name: str, weight: str | None) -> Evaluation:
    return Evaluation(name, Polynomial(), Lineage, lambda column: [*map(_polynomial, column.to_pylist())])


def _polynomial(terms: list[dict[str, Any]]) -> Polynomial:
    monomials = []
    for coefficient, variables, _ in map(dict.values, terms):
        powers = itertools.groupby(name for name, _ in map(dict.values, variables))
        monomials.append(Monomial(int(coefficient), tuple((name, len(list(run))) for name, run in powers)))
    *_, truncated = terms[0].values()
    return Polynomial(tuple(monomials), truncated)


def _cheapest_route(name: str, weight: str | None) -> Evaluation:
    return _in_python(name, CHEAPEST_ROUTES, weight, cost=attrgetter("cost"))


# Each under its name, then its aliases.
_BUILT_IN: dict[tuple[str, ...], Callable[[str, str | None], Evaluation]] = {
    ("boolean", "set"): partial(_presence, zero=False, one=True),
    ("counting", "bag", "natural"): _counting,
    ("tropical", "shortest-path"): _tropical,
    ("lineage", "polynomial", "why"): _lineage,
    ("security", "lattice"): partial(_presence, zero="TOP_SECRET", one="PUBLIC"),
    ("cheapest-route", "best-path"): _cheapest_route,
}
