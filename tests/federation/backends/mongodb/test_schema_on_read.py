"""A collection without a binding: less crosses, and the answer is that of reading it whole."""

from datetime import datetime

import pytest
from bson import Decimal128, MinKey, ObjectId

import relix
from tests.federation.backends.mongodb.answers import agreed, crossed, is_wholly_pushed

HEX = "65f1c0ffee65f1c0ffee0001"


@pytest.fixture
def ask(connected, mongo_db):
    def store(documents):
        mongo_db.t.insert_many([{"_id": number, **document} for number, document in enumerate(documents)])
        return lambda query: agreed(connected, query, "docs.t")

    return store


def kept(answer, test):
    """The ids that pass, and how many documents crossed."""
    rows, [count] = answer(f"π _id (σ {test} (@))")
    return sorted(number for (number,) in rows), count


def test_only_the_count_crosses(ask, connected):
    answer = ask([{"a": 1}, {}, {}])
    assert answer("γ COUNT(*) (@)") == ([(3,)], [1])
    assert answer("γ COUNT(*) (λ 0 (@))") == ([(0,)], [1])
    assert is_wholly_pushed(connected.relation("γ COUNT(*) (docs.t)"))
    assert connected.relation("σ a = 1 (docs.t)").count() == 1


def test_a_filter_drops_only_what_cannot_pass(ask):
    values = "red", "tan", ["red"], 7, 7.5, Decimal128("7.0"), True, ObjectId(HEX), datetime(2024, 3, 1), MinKey(), None
    answer = ask([*({"v": value} for value in values), {}])
    assert kept(answer, "v = 'red'") == ([0], 8)
    assert kept(answer, "v = 7") == ([3, 5], 9)
    assert kept(answer, f"v = '{HEX}'")[0] == [7]
    assert kept(answer, "v = NULL") == ([10, 11], 3)
    assert kept(answer, "v = '2024-03-01T00:00:00Z'")[0] == [8]
    assert kept(answer, "v = TIMESTAMP '2024-03-01T00:00:00Z'")[0] == [8]
    for test in ("v ≠ NULL", "v ≠ 7", "¬(v = 'red')", "v = true", "v = 'true'", "v ∈ {'tan', 7}", "v = 7 ∨ v = 'red'"):
        kept(answer, test)


def test_a_comparison_that_fails_here_is_not_hidden(ask, connected):
    ask([{"v": 1}, {"v": "x"}])
    with pytest.raises(relix.QueryExecutionError, match="cannot compare"):
        connected.relation("σ v > 5 (docs.t)").to_list()


def test_names_ignore_case(ask):
    answer = ask([{"Kind": "a", "É": 1}, {"KIND": "b"}, {"kind": "a", "é": 2}, {"\u212aind": "a"}, {"kinds": "a"}])
    assert kept(answer, "kind = 'a'") == kept(answer, "KIND LIKE 'a%'") == ([0, 2, 3], 3)
    assert kept(answer, "`é` = 1") == ([0], 1)
    assert answer("γ kInd, SUM(`É`) (@)")[0] == [("a", 3), ("b", None), (None, None)]


def test_a_qualified_name(ask, connected):
    ask([{"a": 1, "u": {"a": 2}}, {"a": 2}])
    for query in ("π U.a (σ U.a = 2 (ρ U (docs.t)))", "π docs.t.a (σ docs.t.a = 2 (docs.t))"):
        result = connected.relation(query).run()
        assert ([tuple(row) for row in result.rows], crossed(result)) == ([(2,)], [1])


def test_a_document_with_two_spellings_of_a_name_always_crosses(ask):
    answer = ask([{"a": 1, "A": 2}, {"A": 3}, {"a": 3}])
    assert kept(answer, "a = 3") == ([2], 3)
    assert kept(answer, "A = 2") == ([0], 1)
    assert answer("π a (σ _id = 1 (@))") == ([(None,)], [2])


def test_paths(ask):
    answer = ask([{"p": p} for p in ({"n": 1}, {"N": 1}, {"n": 2}, [{"n": 1}], 1, None)])
    assert kept(answer, "p.n = 1") == ([0, 1], 2)
    assert kept(answer, "p.n = NULL") == ([3, 4, 5], 3)


def test_a_limit_stays_above_a_filter_that_is_checked_again(ask, connected):
    answer = ask([{"v": 1}] * 5 + [{"v": "x", "w": "y"}, {"v": "z"}])
    assert answer("π _id (λ 1 (σ v = 'x' ∧ UCase(w) = 'Y' (@)))") == ([(5,)], [6])
    assert 'aggregate([{"$limit": 5}' in connected.relation("σ v = 'x' (λ 5 (docs.t))").optimized().explain()


def test_only_the_fields_that_are_read_cross(ask, connected, mongo_db):
    answer = ask([{"tags": ["a", "b"], "n": 2, "$a.b": 1}, {"n": 1}, {}])
    assert answer("π `$a.b` (λ 2 (τ n (@)))")[0] == [(1,), (None,)]
    assert answer("γ tags, SUM(n) (μ tags (@))")[0] == [("a", 2), ("b", 2)]
    assert answer("π absent (@)")[0] == [(None,)] * 3
    mongo_db.t.insert_one({"n": 4, "unreadable": Decimal128("NaN")})
    result = connected.relation("γ SUM(n) (σ n > 1 (docs.t))").run()
    assert (result.rows[0][0], crossed(result)) == (6, [2])


def test_a_view_read_for_different_fields(ask, connected):
    ask([{"a": 1, "b": 2, "c": 3}, {"a": 5}])
    connected.define("First := { λ 1 (docs.t) };")
    relation = connected.relation("π a (σ c = 3 (First)) ⊎ π b (First) ⊎ γ COUNT(*) (First)")
    assert sorted(row[0] for row in relation.to_list()) == [1, 1, 2]
