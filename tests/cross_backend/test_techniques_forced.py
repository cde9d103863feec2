"""Random trees over tables split between two connections, with each way of moving less data forced on and off."""

import pytest

from relix.planning.techniques.context import TECHNIQUES
from tests.cross_backend.homes import homes_of, servers_of
from tests.cross_backend.trees import run_trees

TREES = 10
SPLITS = ("postgres+duckdb", "mariadb+sqlite", "postgres+sqlite")
# Each is forced one way while all the others are forced the other way.
FORCED = [(technique, is_on) for technique in TECHNIQUES for is_on in (True, False)]


@pytest.mark.parametrize(("technique", "is_on"), FORCED)
def test_a_forced_technique_changes_no_answer(technique, is_on, request, tmp_path):
    number = FORCED.index((technique, is_on))
    placement = SPLITS[number % len(SPLITS)]
    servers = {name: request.getfixturevalue(name) for name in servers_of(placement)}
    techniques = {**dict.fromkeys(TECHNIQUES, not is_on), technique: is_on}
    with homes_of(placement, servers, tmp_path) as homes:
        tally = run_trees(homes, range(number * TREES, (number + 1) * TREES), techniques=techniques)
    if tally.problems:
        pytest.fail("\n\n".join(tally.problems), pytrace=False)
    assert tally.trees == TREES
