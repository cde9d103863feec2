"""Answers at the edges of the operators, most of them once wrong."""

import re
from decimal import Decimal

import pytest

import relix
from tests.support.lowering import column, rows, value

BA = "(π IIf(1 = 1, {b: 2, a: 1}, 0) → r (UNIT))"
CA = "(π IIf(1 = 1, {c: 2, a: 1}, 0) → r (UNIT))"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"{BA} ∪ {CA} ∪ {BA}", ["{b: 2, a: 1}", "{c: 2, a: 1}"]),
        (f"({BA} ⊎ {CA}) ∩ {BA}", ["{b: 2, a: 1}"]),
        (f"({BA} ⊎ {CA}) − (π {{a: 1, b: 2}} (UNIT))", ["{c: 2, a: 1}"]),
    ],
)
def test_set_operations_keep_the_order_of_a_structs_fields(query, expected):
    assert column(f"τ CStr (π CStr(r) ({query}))") == expected


def test_a_count_may_be_the_least_of_32_bits():
    assert value("InStr(-2147483648, 'abc', 'c')") == 3


@pytest.mark.parametrize(("function", "expected"), [("NTILE({})", [1, 2, 3, 4]), ("LEAD(id, {}, 0)", [0] * 4)])
def test_a_window_may_count_beyond_any_group(function, expected):
    assert column(f"π w (τ id (WINDOW {function.format(2**63 - 1)} SORT id AS w (N)))") == expected


@pytest.mark.parametrize("around", ["{{n: {}}}", "IIf(id = 1, {}, s)", "[{}]", "[{{n: [{}, s]}}]"])
def test_numbers_inside_values_only_overflow_if_their_digits_do(around):
    long, fine = around.format("9223372036854775807"), around.format("(id / 2) * (id / 2) * (id / 2)")
    found = column(f"τ CStr (π CStr(v) (π {long} → v (λ 1 (N)) ⊎ π {fine} (λ 1 (N))))")
    assert [re.search("[0-9.]+", text)[0] for text in found] == ["0.125", "9223372036854775807"]


def test_a_relation_without_columns_can_be_read_twice():
    assert column("γ COUNT(*) ((UNIT ⊎ UNIT) × N × (UNIT ⊎ UNIT))") == [16]


def test_a_product_fits_if_its_longest_factors_do_not_meet():
    factors = "F := csv[\na, b\n12345678901234567890.123456789, -3\n1, 0.00000000005\n2,\n0, 0.5\n];"
    assert column("π a * b (F)", factors) == [Decimal("-37037036703703703670.370370367"), Decimal("5e-11"), None, 0]


@pytest.mark.parametrize("text", ["12345e-3", "-1.5E+3", "+.5e-2", "5.e1", "100e-2", "0.001e3", f"{10**30}e-29"])
def test_numeric_text_may_have_any_exponent(text):
    assert value(f"CDbl('{text}')") == Decimal(text)


def test_an_asof_of_unlike_kinds_fails_only_where_it_compares_them():
    days = "UNPIVOT (day) AS (name, at) (σ id > {} (π id, DATE '2024-03-01' → day (N)))"
    assert sorted(rows(f"π x, at (σ id < 3 (N) ASOF x ≥ at ({days.format(9)}))")) == [(0, None), (2, None)]
    with pytest.raises(relix.QueryExecutionError, match=r"cannot compare.* the number .* date"):
        rows(f"N ASOF x ≥ at ({days.format(0)})")


def test_a_range_that_ends_no_distance_back_takes_in_every_peer(db):
    db.table("K", [{"k": k} for k in (1, 1, 1, 2, 2, 3)])
    query = "K"
    for name in "abcdef":
        query = f"ROLLING COUNT(k) OVER RANGE BETWEEN UNBOUNDED PRECEDING AND 0 PRECEDING SORT k AS {name} ({query})"
    assert [tuple(row) for row in db.relation(f"τ k ({query})").to_list()] == [
        (k, *[count] * 6) for k, count in [(1, 3)] * 3 + [(2, 5)] * 2 + [(3, 6)]
    ]
