"""A collection without a binding: less crosses, and the answer is that of reading it whole."""

from datetime import datetime
from uuid import UUID

import pytest
from bson import Binary, Decimal128, MinKey, ObjectId

import relix
from tests.federation.backends.mongodb.answers import agreed, crossed, is_wholly_pushed, work_of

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
    assert answer("π a (σ _id = 1 (@))") == ([(None,)], [1, 2])  # by the index, and then again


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


def test_an_index_serves_a_filter(connected, mongo_db):
    ids = [ObjectId() for _ in range(300)]
    mongo_db.t.insert_many({"_id": id_, "n": n, "s": f"s{n}", "p": {"n": n}} for n, id_ in enumerate(ids))
    for path in ("n", "s", "p.n"):
        mongo_db.t.create_index(path)
    tests = {"n = 7": 1, "s ∈ {'s7', 's8'}": 2, "n ≥ 297": 3, "s LIKE 's29%'": 11, "p.n = 7 ∧ UCase(s) ≠ ''": 1}
    for test, count in {**tests, f"_id = '{ids[7]}'": 1, "n = 7 ∨ s = 's8'": 2, "s = NULL": 0}.items():
        relation = connected.relation(f"π n (σ {test} (docs.t))")
        result = relation.run()
        [sent] = (event.description for event in result.events if event.code == "PUSHDOWN")
        assert (len(result.rows), crossed(result)) == (count, [count]), test
        assert work_of(mongo_db, sent) <= count + 12, test
        assert "an index serves" in relation.optimized().explain()


def test_an_index_loses_no_value_of_another_kind(ask, mongo_db):
    uuid = UUID(int=7)
    values = (
        "red",
        "true",
        ["red"],
        7,
        0.1,
        Decimal128("7.0"),
        True,
        ObjectId(HEX),
        datetime(2024, 3, 1),
        MinKey(),
        None,
    )
    values += b"\xab", Binary.from_uuid(uuid), {"n": 7}, [{"n": 7}], "2024-03-01T09:00:00+09:00"
    answer = ask([*({"v": value} for value in values), {}])
    for path in ("v", "v.n"):
        mongo_db.t.create_index(path)
    constants = (
        "'red'",
        "' TRUE'",
        "7",
        "0.1",
        "true",
        f"'{HEX}'",
        "'2024-03-01T00:00:00Z'",
        "'AB'",
        f"'{uuid}'",
        "NULL",
    )
    found = [kept(answer, f"v = {each}")[0] for each in (*constants, "TIMESTAMP '2024-03-01T00:00:00Z'")]
    assert found == [[0], [6], [3, 5], [4], [1, 6], [7], [8], [11], [12], [10, 16], [8, 15]]
    assert kept(answer, "v.n = 7")[0] == [13]
    for test in ("v.n = NULL", "v ≠ 7", "v ∈ {'red', 7}"):
        kept(answer, test)


def test_an_index_loses_no_other_spelling(ask, mongo_db):
    answer = ask([{"a": 1}, {"A": 1}, {"a": 2, "B": 1}, {"a": 3, "b": 1, "B": 2}, {"a": 4, "p": {"N": 1}}])
    for path in ("a", "p.n"):
        mongo_db.t.create_index(path)
    assert sorted(answer("π _id (σ a = 1 (@))")[0]) == [(0,), (1,)]
    assert answer("π _id (σ p.n = 1 (@))")[0] == [(4,)]
    mongo_db.t.delete_one({"_id": 1})
    # One document has both b and B, which makes them two fields in all.
    assert answer("π _id, b (σ a = 2 (@))")[0] == answer("π _id, b (σ a = 2 ∧ b = NULL (@))")[0] == [(2, None)]


def test_a_filter_that_fails_here_is_not_hidden_by_an_index(ask, connected, mongo_db):
    ask([{"v": 1}, {"v": "x"}])
    mongo_db.t.create_index("v")
    with pytest.raises(relix.QueryExecutionError, match="cannot compare"):
        connected.relation("σ v > 5 (docs.t)").to_list()


@pytest.mark.parametrize("is_on", [True, False])
def test_the_use_of_indexes_can_be_forced(is_on, mongodb, mongo_db):
    mongo_db.t.insert_many([{"_id": 1}, {"_id": 2}])
    with relix.open(techniques={"document_indexes": is_on}) as db:
        db.define(f'connection docs from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};')
        relation = db.relation("π _id (σ _id = 2 (docs.t))")
        assert (relation.scalar(), "an index serves" in relation.optimized().explain()) == (2, is_on)
