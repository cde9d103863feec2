"""A seeded slice of what `make soak` runs. Each placement takes other cases and other trees."""

import pytest

from tests.cross_backend.conformance import movable_cases, run_cases
from tests.cross_backend.homes import PLACEMENTS, homes_of, servers_of
from tests.cross_backend.trees import run_trees

TREES = 20
# So that declining everything cannot pass.
LEAST_PUSHED_WHOLE = {
    "duckdb": 0.7,
    "postgres": 0.6,
    "mariadb": 0.4,
    "mysql": 0.4,
    "sqlite": 0.15,
    "mongodb": 0.05,
    "spark": 0.6,
}


@pytest.fixture(params=PLACEMENTS)
def placement(request):
    return request.param


@pytest.fixture
def homes(placement, request, tmp_path):
    servers = {name: request.getfixturevalue(name) for name in servers_of(placement)}
    with homes_of(placement, servers, tmp_path) as found:
        yield found


def test_conformance_cases(placement, homes, tmp_path):
    cases = movable_cases(tmp_path, every=2 * len(PLACEMENTS), first=PLACEMENTS.index(placement))
    assert cases
    assert run_cases(homes, cases, tmp_path) == []


def test_random_trees(placement, homes):
    first = TREES * PLACEMENTS.index(placement)
    tally = run_trees(homes, range(first, first + TREES))
    if tally.problems:
        pytest.fail("\n\n".join(tally.problems), pytrace=False)
    assert tally.pushed_whole >= (TREES - tally.in_engine) * LEAST_PUSHED_WHOLE.get(placement, 0)
