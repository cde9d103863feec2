from tests.bench.engine.provenance import WORK, measure


def test_the_counts_are_those_of_sql():
    assert [name for name, _, _ in measure(20_000, runs=1)] == list(WORK)
