"""Random expressions, each with its annotated result worked out row by row in any semiring."""

import math
import operator
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from relix import Semiring


def _first_monomials(terms, truncated):
    order = sorted(terms, key=lambda powers: (sum(exponent for _, exponent in powers), powers))
    return tuple((terms[each], each) for each in order[:256]), truncated or len(order) > 256


def _sum(a, b):
    terms = Counter()
    for coefficient, powers in a[0] + b[0]:
        terms[powers] += coefficient
    return _first_monomials(terms, a[1] or b[1])


def _product(a, b):
    terms = Counter()
    for c, x in a[0]:
        for d, y in b[0]:
            terms[tuple(sorted((Counter(dict(x)) + Counter(dict(y))).items()))] += c * d
    return _first_monomials(terms, a[1] or b[1])


def _variable(label, ordinal, weight, columns):
    return ((1, ((f"{label}#{ordinal}", 1),)),), False


def _cheaper(a, b):
    return (a[0], a[1] | b[1]) if a[0] == b[0] else min(a, b, key=lambda each: each[0])


SEMIRINGS = {
    "boolean": Semiring(False, True, operator.or_, operator.and_),
    "counting": Semiring(0, 1, operator.add, operator.mul, lambda _, __, w, ___: 1 if w is None else int(w)),
    "tropical": Semiring(math.inf, 0.0, min, operator.add, lambda _, __, w, ___: float(w or 0)),
    "lineage": Semiring(((), False), (((1, ()),), False), _sum, _product, _variable),
    "cheapest-route": Semiring(
        (math.inf, frozenset()),
        (0.0, frozenset([frozenset()])),
        _cheaper,
        lambda a, b: (a[0] + b[0], frozenset(x | y for x in a[1] for y in b[1])),
        lambda label, ordinal, w, _: (float(w or 0), frozenset([frozenset([f"{label}#{ordinal}"])])),
    ),
}


def merged(semiring, pairs):
    result = {}
    for row, value in pairs:
        result[row] = semiring.plus(result.get(row, semiring.zero), value)
    return {row: value for row, value in result.items() if value != semiring.zero}


def leaf(semiring, label, rows):
    """Each row is (a, b, weight)."""
    values = (semiring.base(label, n, row[2], {}) if semiring.base else semiring.one for n, row in enumerate(rows, 1))
    return merged(semiring, zip(rows, values, strict=True))


def composed(semiring, left, right):
    pairs = ((x, y, p, q) for x, p in left.items() for y, q in right.items() if x[1] == y[0] and x[1] is not None)
    return [((x[0], y[1]), semiring.times(p, q)) for x, y, p, q in pairs]


def closure(semiring, relation, reflexive, undirected=False):
    links = [(row, value) for row, value in relation.items() if None not in row]
    edges = merged(semiring, links + [(row[::-1], value) for row, value in links if undirected])
    walks = edges
    while (longer := merged(semiring, [*edges.items(), *composed(semiring, walks, edges)])) != walks:
        walks = longer
    nodes = {node for row in edges for node in row if reflexive}
    return merged(semiring, [*walks.items(), *(((node, node), semiring.one) for node in nodes)])


def table_text(name, rows):
    lines = "".join("| " + " | ".join("" if v is None else str(v) for v in row) + " |\n" for row in rows)
    return f"{name} := [\n| a | b | w |\n|---|---|---|\n{lines}] schema {{ a: NUMBER, b: NUMBER, w: NUMBER }};"


class Case(NamedTuple):
    """An expression with the columns (a, b)."""

    text: str
    rows: dict


@dataclass
class Grower:
    random: Any
    semiring: Semiring
    tables: dict

    def grow(self, depth):
        if not depth:
            name = self.random.choice(list(self.tables))
            found = leaf(self.semiring, name, self.tables[name])
            return Case(f"π a, b ({name})", merged(self.semiring, ((row[:2], v) for row, v in found.items())))
        left, right = self.grow(depth - 1), self.grow(self.random.randrange(depth))
        steps = [self._select, self._swap, self._collapse, self._union, self._natural, self._theta, self._closure]
        text, pairs = self.random.choice(steps)(left, right)
        return Case(text, merged(self.semiring, pairs))

    def _select(self, left, right):
        return f"σ a ≠ 1 ({left.text})", [(row, v) for row, v in left.rows.items() if row[0] not in (1, None)]

    def _swap(self, left, right):
        return f"ρ S(a, b) (π b, a ({left.text}))", [(row[::-1], v) for row, v in left.rows.items()]

    def _collapse(self, left, right):
        return f"π a, 2 → b ({left.text})", [((row[0], 2), v) for row, v in left.rows.items()]

    def _union(self, left, right):
        return f"({left.text}) {self.random.choice('∪⊎')} ({right.text})", [*left.rows.items(), *right.rows.items()]

    def _natural(self, left, right):
        common = [row for row in left.rows if row in right.rows and None not in row]
        pairs = [(row, self.semiring.times(left.rows[row], right.rows[row])) for row in common]
        return f"({left.text}) ⋈ ({right.text})", pairs

    def _theta(self, left, right):
        text = f"π a, d → b (({left.text}) ⨝ b = c (ρ R(c, d) ({right.text})))"
        return text, composed(self.semiring, left.rows, right.rows)

    def _closure(self, left, right):
        reflexive = self.random.random() < 0.5
        upward = {row: v for row, v in left.rows.items() if None not in row and row[0] < row[1]}
        text = f"{'R' * reflexive}CLOSURE a, b (σ a < b ({left.text}))"
        return text, closure(self.semiring, upward, reflexive).items()
