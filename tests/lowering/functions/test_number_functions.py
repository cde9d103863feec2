"""Cutting, logarithms and angles; numbers as text; and picking among values."""

import math
from decimal import Decimal
from fractions import Fraction

import pytest

import relix
from tests.properties.reference.calendar import NUMBER_PATTERNS
from tests.properties.reference.functions import EXACT
from tests.support.lowering import column, rows, value

NUMBERS = [*map(Decimal, ["0", "0.004", "-0.004", "0.5", "-0.995", "7", "12.5", "-999.995", "1234.5", "-98765"]), None]


def reference(name, *arguments):
    return EXACT[name](*(Fraction(each) if isinstance(each, int | Decimal) else each for each in arguments))


def test_constant_places_and_patterns(db):
    calls = [("TO_CHAR", each) for each in NUMBER_PATTERNS] + [(f, n) for f in ("FORMAT", "TRUNC") for n in (-2, 0, 2)]
    found = db.table("T", [{"x": x} for x in NUMBERS]).project(*(f"{name}(x, {how!r})" for name, how in calls))
    assert [list(row) for row in found.to_list()] == [[reference(f, x, how) for f, how in calls] for x in NUMBERS]


def test_places_and_patterns_that_differ_by_row(db):
    hows = zip([-3, -1, 0, 1, 2, 5, None], [*NUMBER_PATTERNS, None], strict=True)
    given = [{"x": x, "n": n, "p": p} for n, p in hows for x in NUMBERS]
    found = db.table("T", given).project("TRUNC(x, n)", "FORMAT(x, n)", "TO_CHAR(x, p)").to_list()
    assert [tuple(row) for row in found] == [
        (reference("TRUNC", x, n), reference("FORMAT", x, n), reference("TO_CHAR", x, p))
        for x, n, p in (row.values() for row in given)
    ]


EXPECTED = {
    "TO_CHAR(-123, '9G999D00')": "  -123.00",
    "TO_CHAR(0.5, '9.9')": "  .5",
    "TO_CHAR(-123456, '9,999.9')": "-#,###.#",
    "TO_CHAR(12, 'FM999.90')": "12.00",
    "TO_CHAR(Sqr(2), '0.999')": " 1.414",
    "FORMAT(Power(10, 21), 0)": "1,000,000,000,000,000,000,000",
    f"TRUNC(0.{'9' * 37}, 36)": Decimal("0." + "9" * 36),
    "TRUNC(Sqr(0.0841), 2)": 0.29,
    "TRUNC(Sqr(1) * 0.00000009999999999999998, 7)": 0,
    "Round(Sqr(0.01), 40)": 0.1,
    "TRUNCATE(-Sqr(2))": -1,
    "[FLOOR(-2.5), CEILING(-2.5), SIGN(-2.5)]": [-3, -2, -1],
    "[Log(10, 1000), Log(5, 125), Log(0.1, 0.001), Log(2, 0.125), Log(7, 1), Log10(0.001)]": [3, 3, 3, -3, 0, -3],
    "(Log(2, 1.0000000000000002) > 0)": True,
    "Log(-1, NULL)": None,
    "[Pi(), Atan2(-Sqr(0), -1), Atan2(0, 0), Degrees(Pi()), SQRT(9), LN(1)]": [math.pi, math.pi, 0, 180, 3, 0],
    "(RANDOM() < 1)": True,
    "[CBool(' YES '), CBool('Off'), CBool(0.1), CBool(0)]": [True, False, True, False],
    "[Choose(2, 1 / 0, 'b'), Choose(1.5, 1, 2), Choose(0, 1), Choose(3, 1), Choose(NULL, 1)]": ["b", *[None] * 4],
    "[NULLIF(1, 1.0), NULLIF(1, NULL), NULLIF(1, '1'), NULLIF([NULL], [NULL])]": [None, 1, 1, None],
    "NULLIF('2024-01-01', DATE '2024-01-01')": "2024-01-01",
    "[LEAST(2, 0.5, 1), GREATEST('a', 'B'), LEAST(1, 2, NULL), LEAST(1, 'a', NULL)]": [0.5, "a", None, None],
}


@pytest.mark.parametrize("expression", EXPECTED)
def test_value(expression):
    assert value(expression) == EXPECTED[expression]


FAULTS = {
    **dict.fromkeys(("Log(1, 5)", "Log(0, 5)", "Log(2, -1)", "Log10(0)", "LN(0)", "Asin(2)", "Acos(-2)"), "no finite"),
    "TO_CHAR(1, '$99')": r"TO_CHAR takes .* not '\$99'",
    "TO_CHAR(1, LCase('9.9.9'))": "TO_CHAR takes .* not '9.9.9'",
    "FORMAT(1, 2000000000)": "10,000 places at most",
    "CBool(NULL)": "CBool cannot convert NULL",
    "CBool('maybe')": "CBool cannot convert 'maybe'",
    "LEAST(1, 'a')": "LEAST cannot compare the number 1 with the string 'a'",
    "GREATEST([1], [2])": "GREATEST cannot compare the array",
    "LEAST(DATE '2024-01-01', '2024-01-02')": "LEAST cannot compare the date",
    "Choose(IIf(1 = 1, 'a', 1), 1)": "Choose must be a number",
}


@pytest.mark.parametrize("expression", FAULTS)
def test_fault(expression):
    with pytest.raises(relix.QueryExecutionError, match=FAULTS[expression]):
        value(expression)


def test_the_greatest_of_many():
    assert column(f"π GREATEST({', '.join(f'x + {n * 37 % 100}' for n in range(100))}) (N)") == [101, 99, None, 99.5]


def test_a_draw_is_compared_and_given_as_one_value(db):
    drawn = db.table("T", [{"n": n} for n in range(200)]).project("LEAST(Rand(), 0.5) → x", "Choose(Ceil(Rand()), 1)")
    assert all(x <= 0.5 and chosen == 1 for x, chosen in drawn.to_list())


def test_nullif_guards_a_division():
    assert rows("π 1 / NULLIF(x, 0) (N)") == [(0.5,), (None,), (None,), (2,)]
