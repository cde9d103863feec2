import pytest

from tests.fuzzing.targets import TARGETS, fault

# A few seconds each; the others get 20.
SEEDS = {"scripts": 150, "inline_tables": 80, "logs": 30, "gedcom": 4, "data_paths": 30}


@pytest.mark.parametrize("target", TARGETS)
def test_every_outcome_is_a_result_or_a_relix_error(target):
    assert [found for seed in range(SEEDS.get(target, 20)) if (found := fault(target, seed))] == []
