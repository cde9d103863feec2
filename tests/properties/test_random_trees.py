"""The engine against the reference evaluator. `RELIX_TREES=5000`, or a range such as `700:701`, picks other seeds."""

import os
from random import Random

import pytest

import relix
from tests.properties.generator.cases import generate
from tests.properties.generator.options import Options
from tests.properties.generator.storage import store

SEEDS = range(*map(int, os.environ.get("RELIX_TREES", "200").split(":")))
BATCH = 25

WAYS = {
    "as written": lambda session, relation: relation.as_written(),
    "rewritten": lambda session, relation: relation,
    "rewritten, rendered and parsed": lambda session, relation: session.relation(
        relation.optimized().render()
    ).as_written(),
}


def case_for(seed):
    return generate(seed, Options(ordered=seed % 5 > 0))


def disagreement(case, folder):
    with relix.open(threads=1) as session:
        forms = {t.name: store(session, t, folder, Random(f"{case.seed} {t.name}")) for t in case.tables}
        session.define(case.definitions)
        for way, prepare in WAYS.items():
            if problem := case.disagreement(prepare(session, session.relation(case.query))):
                return f"{way}, over {forms}:\n{problem}"
    return None


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_the_engine_agrees_with_the_reference(first, tmp_path):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        if disagreement(case := case_for(seed), tmp_path):
            smallest = case.shrunk(lambda part: disagreement(part, tmp_path))
            pytest.fail(f"{smallest}\n{disagreement(smallest, tmp_path)}", pytrace=False)
