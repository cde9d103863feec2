import random

import pytest

import relix
from tests.operators.provenance.reference import SEMIRINGS, Grower, closure, leaf, merged, table_text

pytestmark = pytest.mark.slow


def comparable(annotation):
    if isinstance(annotation, relix.Polynomial):
        return annotation.monomials, annotation.truncated
    return (annotation.cost, annotation.routes) if isinstance(annotation, relix.Routes) else annotation


def random_rows(chance, weights, nodes=4):
    values = [*range(nodes), *range(nodes), None]
    return [(*chance.choices(values, k=2), chance.choice(weights)) for _ in range(chance.randint(1, 8))]


def random_case(db, name, seed, weights=(None, 0, 1, 2, 2.5)):
    chance = random.Random(seed)
    tables = {label: random_rows(chance, weights) for label in ("T", "u")}
    db.define("".join(table_text(*each) for each in tables.items()))
    return Grower(chance, SEMIRINGS[name], tables).grow(3)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", SEMIRINGS)
def test_built_in_semirings_agree_with_brute_force(db, name, seed):
    case = random_case(db, name, f"{name}{seed}")
    found = [(row, comparable(value)) for row, value in db.relation(case.text).provenance(name, "w")]
    assert dict(found) == case.rows, case.text
    if "CLOSURE" not in case.text:
        assert [row for row, _ in found] == list(case.rows), case.text


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("weights", [(-2, -1, 1, 2), (10**15 + 1, -(10**15) - 1, 3)], ids=["signed", "huge"])
def test_counts_cancel_and_grow_exactly(db, weights, seed):
    case = random_case(db, "counting", seed, weights)
    assert dict(db.relation(case.text).provenance("counting", "w")) == case.rows, case.text


@pytest.mark.parametrize("seed", range(6))
def test_a_semiring_of_ones_own_agrees_with_brute_force(db, seed):
    case = random_case(db, "lineage", seed)
    assert dict(db.relation(case.text).provenance(SEMIRINGS["lineage"])) == case.rows, case.text


@pytest.mark.parametrize("seed", range(6))
def test_why_shows_the_lineage(db, seed):
    case = random_case(db, "lineage", seed)
    found = {
        row[:2]: [
            (term["coefficient"], [f"{v['relation']}#{v['ordinal']}" for v in term["variables"]]) for term in row[2]
        ]
        for row in db.relation(case.text).why().to_list()
    }
    assert found == {row: [(c, [name for name, _ in x]) for c, x in terms] for row, (terms, _) in case.rows.items()}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["boolean", "tropical", "cheapest-route"])
def test_closures_over_cycles_agree_with_brute_force(db, name, seed):
    chance, semiring = random.Random(seed), SEMIRINGS[name]
    rows = random_rows(chance, (None, 1, 2, 5))
    db.define(table_text("T", rows))
    reflexive, undirected = seed % 2 == 1, seed % 3 == 1
    edges = merged(semiring, ((row[:2], value) for row, value in leaf(semiring, "T", rows).items()))
    found = db.relation("T").closure("a", "b", undirected, reflexive).provenance(name, "w")
    assert {row: comparable(value) for row, value in found} == closure(semiring, edges, reflexive, undirected)
