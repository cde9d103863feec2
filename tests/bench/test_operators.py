from tests.bench.operators import WORK, measure


def test_each_operator_gives_the_experts_rows():
    assert list(measure(20_000, runs=1)) == [work.name for work in WORK]
