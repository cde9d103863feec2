from tests.bench.engine import subqueries
from tests.bench.engine.operators import WORK, measure


def test_each_operator_gives_the_experts_rows():
    assert list(measure(20_000, runs=1)) == [work.name for work in WORK]


def test_each_subquery_gives_the_rows_of_its_join():
    assert [name for name, _, _ in subqueries.measure(20_000, runs=1)] == list(subqueries.WORK)
