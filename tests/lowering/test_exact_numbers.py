"""Arithmetic on many numbers of each width, against Fractions."""

from fractions import Fraction
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.properties.reference import expressions as e
from tests.properties.reference.tables import Column
from tests.properties.reference.values import NUMBER, decimal_of, measuring

pytestmark = pytest.mark.slow


A, B = (e.reference(Column(name, NUMBER)) for name in "ab")
EXPRESSIONS = [
    *(e.arithmetic(A, symbol, B) for symbol in "+-*/"),
    e.call("Mod", A, B),
    *(e.call("Round", A, e.literal(Fraction(places))) for places in (-2, 0, 1)),
    *(e.call(name, A) for name in ("Int", "Ceil", "CStr")),
    e.call("CDbl", e.call("CStr", B)),
    e.compare(A, "<", B),
]
# Digits before and after the point, on both sides of where 64 and 128 bits end.
WIDTHS = [(1, 0), (3, 2), (7, 11), (9, 0), (18, 0), (19, 0), (0, 18), (12, 7), (27, 0), (20, 17), (1, 30)]


def numbers(random, whole, places):
    largest = 10 ** (whole + places) - 1
    digits = [random.randint(1, 10 ** random.randint(1, whole + places) - 1) for _ in range(60)] + [1, 5, largest] * 3
    random.shuffle(digits)
    return [Fraction(random.choice([-1, 1]) * each, 10**places) for each in digits]


def fits(expression, rows):
    with measuring() as digits:
        for row in rows:
            expression(row)
    return not digits.may_overflow


@pytest.mark.parametrize("width", WIDTHS)
def test_results_are_exact(width, tmp_path):
    random = Random(str(width))
    for other in random.sample(WIDTHS, 3):
        widths = {"a": width, "b": other}
        columns = {name: numbers(random, *widths[name]) for name in widths}
        types = {name: pa.decimal128(whole + places, places) for name, (whole, places) in widths.items()}
        table = pa.table({name: pa.array(map(decimal_of, columns[name]), types[name]) for name in widths})
        pq.write_table(table, tmp_path / "numbers")
        rows = [{"a": a, "b": b} for a, b in zip(*columns.values(), strict=True)]
        fitting = [expression for expression in EXPRESSIONS if fits(expression, rows)]
        with relix.open(base_dir=tmp_path) as session:
            found = session.define('source T from parquet("numbers");').relation(f"π {e.listed(fitting)} (T)").to_list()
        assert [list(row) for row in found] == [[expression(row) for expression in fitting] for row in rows], other
