"""Random small graphs, with NULLs, loops and parallel edges, against plain Python over sets."""

import random
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import pytest

import relix

pytestmark = pytest.mark.slow


def random_edges(seed):
    chance = random.Random(seed)
    nodes = [*range(chance.randint(1, 6)), None]
    weights = [Decimal(each) for each in ("1", "2", "0.5", "1.25", "40")]
    return [(chance.choice(nodes), chance.choice(nodes), chance.choice(weights)) for _ in range(chance.randint(1, 12))]


def define(db, edges):
    lines = "".join("| " + " | ".join("" if each is None else str(each) for each in edge) + " |\n" for edge in edges)
    db.define(f"E := [\n| a | b | w |\n{lines}] schema {{ a: NUMBER, b: NUMBER, w: NUMBER }}; P := {{ π a, b (E) }};")


def onward(node, edges):
    return [(b, w) for a, b, w in edges if a is not None and a == node]


def naive_fixpoint(base, step):
    found = set(base)
    while not (more := step(found)) <= found:
        found |= more
    return found


def pairs(edges):
    return {(a, b) for a, b, _ in edges}


def extended(rows, edges):
    return {(a, c) for a, b in rows for c, _ in onward(b, edges)}


# The base and the step as text, and each as a function.
FIXES = {
    "join": ("P, π R.a, E.b (R ⨝ R.b = E.a E)", pairs, extended),
    "name-on-the-right": ("P, π R.a, E.b (E ⨝ R.b = E.a R)", pairs, extended),
    "growing-sum": (
        "π a, b, 0 → cost (E), σ cost < 45 ∧ cost ≠ 3 (π R.a, E.b, cost + w * 10 → cost (R ⨝ R.b = E.a E))",
        lambda e: {(a, b, 0) for a, b, _ in e},
        lambda r, e: {(a, c, n + w * 10) for a, b, n in r for c, w in onward(b, e) if 3 != n + w * 10 < 45},
    ),
    "growing-scale": (
        "π a, 1 → x (E), σ x > 0.01 ∧ x < 1 (π E.b, x * w * 0.02 → x (R ⨝ R.a = E.a E))",
        lambda e: {(a, 1) for a, _, _ in e},
        lambda r, e: {(b, y) for a, x in r for b, w in onward(a, e) if Decimal("0.01") < (y := x * w / 50) < 1},
    ),
    "right-of-semi-join": (
        "σ a = 0 (P), P ⋉ P.a = R.b R",
        lambda e: {each for each in pairs(e) if each[0] == 0},
        lambda r, e: {(b, c) for _, b in r for c, _ in onward(b, e)},
    ),
    "left-of-difference": (
        "P, π R.a, E.b (R ⨝ R.b = E.a E) − π b → a, a → b (E)",
        pairs,
        lambda r, e: extended(r, e) - {(b, a) for a, b in pairs(e)},
    ),
    "left-of-anti-join": (
        "P, π R.a, E.b ((R ▷ R.a = P.b P) ⨝ R.b = E.a E)",
        pairs,
        lambda r, e: extended({x for x in r if x[0] is None or all(x[0] != b for _, b, _ in e)}, e),
    ),
    "union-and-intersection": (
        "σ a = 1 (P), π b → a, a → b (R ∩ P) ∪ σ a = 0 (P)",
        lambda e: {each for each in pairs(e) if each[0] == 1},
        lambda r, e: {(b, a) for a, b in r & pairs(e)} | {each for each in pairs(e) if r and each[0] == 0},
    ),
    "nested": (
        "P, FIX S (π b → a, a → b (R), π S.a, E.b (S ⨝ S.b = E.a E))",
        pairs,
        lambda r, e: naive_fixpoint({(b, a) for a, b in r}, lambda s: extended(s, e)),
    ),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", FIXES)
def test_fix(db, name, seed):
    text, base, step = FIXES[name]
    define(db, edges := random_edges(f"{name}{seed}"))
    expected = naive_fixpoint(base(edges), lambda rows: step(rows, edges))
    found = [tuple(row) for row in db.relation(f"FIX R ({text})").as_written().to_list()]
    assert (set(found), len(found)) == (expected, len(expected))
    filtered = db.relation(f"σ a = 1 (FIX R ({text}))").to_list()
    assert {tuple(row) for row in filtered} == {row for row in expected if row[0] == 1}


def rounded(fraction):
    return Fraction((fraction * 10**10 * 2 + 1) // 2, 10**10)


def spread(state, edges):
    inflow = defaultdict(Fraction)
    for node, value in state.items():
        for target, _ in onward(node, edges):
            inflow[target] += rounded(value / 13)
    return {node: 1 + total for node, total in inflow.items()}


@pytest.mark.parametrize("seed", range(10))
def test_iterate_until_close(session, seed):
    define(db := session(), edges := random_edges(seed))
    states = [{a: Fraction(1) for a, _, _ in edges}]
    while len(states) < 2 or not (
        states[-1].keys() == states[-2].keys()
        and all(abs(value - states[-2][key]) <= Fraction(1, 1000) for key, value in states[-1].items())
    ):
        states.append(spread(states[-1], edges))
    loop = "ITERATE R (π a, 1 → x (E), π b, 1 + s (γ b, SUM(x / 13) → s (R ⋈ E)))"
    rounds = len(states) - 1
    for stop, state in (("ROUNDS 1", states[1]), (f"UNTIL x WITHIN 0.001 PER a MAX {rounds} ROUNDS", states[-1])):
        assert {a: Fraction(x) for a, x in db.relation(f"{loop} {stop}").to_list()} == state
    if rounds > 1:
        with pytest.raises(relix.QueryExecutionError, match="did not converge"):
            db.relation(f"{loop} UNTIL x WITHIN 0.001 PER a MAX {rounds - 1} ROUNDS").run()


@pytest.mark.parametrize("seed", range(16))
def test_iterate_until_stable_or_a_cycle(session, seed):
    chance = random.Random(seed)
    edges = [(node, chance.randrange(7), 1) for node in range(7)]
    define(db := session(), edges)
    states = [{0}]
    while states[-1] not in states[:-1]:
        states.append({b for node in states[-1] for b, _ in onward(node, edges)})
    period = len(states) - 1 - states.index(states[-1])
    query = db.relation("ITERATE R (π 0 → a (UNIT), π b (R ⋈ E)) UNTIL STABLE MAX 99 ROUNDS")
    if period == 1:
        assert {row[0] for row in query.to_list()} == states[-1]
    else:
        with pytest.raises(relix.QueryExecutionError, match=f"period {period}$"):
            query.run()
