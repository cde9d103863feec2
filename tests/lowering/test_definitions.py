"""Scalar and table functions, and LATERAL."""

from decimal import Decimal

import pytest

import relix
from tests.support.lowering import NUMBERS, column, rows, value

FUNCTIONS = (
    NUMBERS
    + """
def square(x: NUMBER): NUMBER := { x * x };
def ratio(a: NUMBER, b: NUMBER): NUMBER := { IIf(b = 0, 0, a / b) };
def ratio(a: NUMBER): NUMBER := { ratio(1, square(a)) };
def Len(s: STRING): STRING := { Nz(s, "none") };
def above(least: NUMBER): RELATION := { π id → other (σ id > least (N)) };
def next(id: NUMBER): RELATION := { λ 1 (τ other (above(id))) };
def shadowed(id: NUMBER): RELATION := { π N.id → found, id → given (σ N.id = id + 1 (N)) };
def tally(least: NUMBER): RELATION := { γ COUNT(*) → n, SUM(other) → total (above(least)) };
def pairs(least: NUMBER): RELATION := { above(least) LATERAL next(other) };
def shares(whole: NUMBER): RELATION := { π id / whole → share (λ 1 (N)) };
def skipping(least: NUMBER): RELATION := { λ 1, 1 (σ id ≥ least (N)) };
def either(k: NUMBER): RELATION := { (π id (σ id = k (N))) ∪ (π id (σ id = 1 (N))) };
def padded(k: NUMBER): RELATION := { (π id (λ 2 (N))) ⟗ id = other - k above(k + 1) };
def drawn(k: NUMBER): RELATION := { π Rand() → r (UNIT) };
"""
)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("square(1 + 2)", 9),
        ("square(square(0.5))", Decimal("0.0625")),
        ("square(NULL)", None),
        ("ratio(1, 0)", 0),
        ("ratio(2)", Decimal("0.25")),
        ("Len(NULL)", "none"),
    ],
)
def test_a_scalar_function_takes_values(call, expected):
    assert value(call, FUNCTIONS) == expected


def test_a_parameter_is_not_the_callers_column():
    assert column("π square(id) (N)", FUNCTIONS) == [1, 4, 9, 16]


def test_a_parameter_hides_a_column_unless_that_is_qualified():
    assert rows("shadowed(1 + 1)", FUNCTIONS) == [(3, 2)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π id, other (N LATERAL next(id))", [(1, 2), (2, 3), (3, 4)]),
        ("π id, n, total (N LATERAL tally(id))", [(1, 3, 9), (2, 2, 7), (3, 1, 4), (4, 0, None)]),
        ("(π 3 → k (UNIT ⊎ UNIT)) LATERAL above(k)", [(3, 4), (3, 4)]),
        ("π id, other, other_r (N LATERAL pairs(id))", [(1, 2, 3), (1, 3, 4), (2, 3, 4)]),
        ("π id, share ((σ x ≠ 0 (N)) LATERAL shares(x))", [(1, Decimal("0.5")), (4, 2)]),
        ("π id, id_r (N LATERAL skipping(id))", [(1, 2), (2, 3), (3, 4)]),
        ("π id, id_r ((λ 2 (N)) LATERAL either(id))", [(1, 1), (2, 1), (2, 2)]),
        (
            "(π id → k (λ 2 (N))) LATERAL padded(k)",
            [(1, 1, None), (1, 2, 3), (1, None, 4), (2, 1, None), (2, 2, 4)],
        ),
    ],
)
def test_lateral_runs_the_body_for_each_row(query, expected):
    found = rows(query, FUNCTIONS)
    assert len(found) == len(expected)
    assert all(found.count(row) == expected.count(row) for row in expected)


@pytest.mark.parametrize(
    ("body", "draws"),
    [
        ("π Rand() → r (UNIT)", 4),
        ("π Rand() → r (σ id ≥ k (N))", 16),
        ("γ SUM(n) → r (SAMPLE 0.5 (π n * n * n * n → n (Thousand)))", 4),
        ("γ SUM(n) → r (SAMPLE 500 ROWS (π n * n * n * n → n (Thousand)))", 4),
        ("π r (N LATERAL drawn(1))", 16),
    ],
)
def test_lateral_draws_afresh_for_equal_arguments(body, draws):
    with relix.open() as session:
        session.define(FUNCTIONS + "Thousand := csv[\nn\n" + "\n".join(map(str, range(1000))) + "\n];")
        session.define(f"def f(k: NUMBER): RELATION := {{ {body} }};")
        assert session.relation("δ (π r (N LATERAL f(1)))").count() == draws


@pytest.mark.parametrize(
    ("definition", "mention"),
    [
        ("def f(a: NUMBER): NUMBER := { a + id };", "id"),
        ("def f(a: NUMBER): NUMBER := { g(a) }; def g(a: NUMBER): NUMBER := { f(a) };", "itself"),
        ("def f(a: STRING): NUMBER := { Abs(a) };", "Abs"),
    ],
)
def test_a_body_is_checked_though_never_called(definition, mention):
    with relix.open() as session, pytest.raises(relix.AnalysisError, match=mention):
        session.define(definition)
