import pytest

import relix


@pytest.fixture
def db(db):
    return db.define("""
        T := csv[
          n, s
          1, a
          2, b
          3, c' OR 1=1
        ];
        Above := { σ n > $Floor (T) };
        def scaled(x: NUMBER): NUMBER := { x * $factor };
        def below(k: NUMBER): RELATION := { σ n < k + $slack (Above) };
    """)


def test_values_reach_views_and_defs(db):
    relation = db.relation("π scaled(n) (below(2))", floor=1, factor=10, slack=1)
    assert [row[0] for row in relation.to_list()] == [20]
    assert relation.render() == "π scaled(n) (below(2))"


def test_each_relation_keeps_its_own_values(db):
    assert db.relation("Above", floor=0).union_all(db.relation("Above", floor=2)).count() == 4


def test_a_value_is_never_text(db):
    assert [row["n"] for row in db.relation("σ s = $s (T)", s="c' OR 1=1").to_list()] == [3]


def test_a_value_of_the_wrong_type_is_refused(db):
    with pytest.raises(relix.AnalysisError, match="cannot compare a number with a string"):
        db.relation("Above", floor="1")
    with pytest.raises(relix.AnalysisError, match=r"cannot compute number \* boolean"):
        db.relation("π scaled(n) (T)", factor=True)


def test_an_unknown_name_is_refused(db):
    with pytest.raises(relix.AnalysisError, match=r"no parameter \$flor; did you mean 'Floor'"):
        db.relation("Above", flor=1)


def test_two_types_for_one_parameter_are_refused(db):
    with pytest.raises(relix.AnalysisError, match=r"\$floor is compared with a string here, but with a number"):
        db.relation("σ s ∈ {$floor} (Above)")


def test_an_unbound_parameter_stops_the_run(db):
    relation = db.relation("Above")
    with pytest.raises(relix.RelixError, match=r"\$Floor"):
        relation.to_list()
