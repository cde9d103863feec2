import pytest

import relix
from relix import col, lit


@pytest.fixture
def orders(db):
    return db.define("Orders := csv[Id, Amount\n1, 5\n2, 7\n3, 4];").relation("Orders")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("σ amout > 1 (Orders)", "Orders has no column 'amout'.*did you mean 'Amount'"),
        ("σ Orders.amout > 1 (Orders)", "did you mean 'Amount'"),
        ("σ Ordrs.Amount > 1 (Orders)", "did you mean 'Orders.Amount'"),
        ("σ q.z > 1 (Orders)", "the columns here come from Orders"),
        ("σ [1] < [2] (Orders)", "an array<number> has no order"),
        ("π Len([Id]) (Orders)", "Len needs a string or binary, not an array<number>"),
        ("π DURATION 'P1D' * (Id * 99999999999999) (Orders)", "a duration is out of range$"),
    ],
)
def test_a_message_is_in_the_users_own_words(db, orders, query, message):
    with pytest.raises(relix.RelixError, match=f"(?s){message}"):
        db.relation(query).to_list()


def test_an_aggregate_is_a_value_only_in_aggregate(orders):
    total = col("Amount").sum()
    for misuse in (
        lambda: orders.project(total / 2),
        lambda: orders.select(total > 1),
        lambda: orders.select(total >= 1),
    ):
        with pytest.raises(relix.AnalysisError, match="compute it in a γ"):
            misuse()


def test_a_compared_sum_is_a_constraint(orders):
    total = col("Amount").sum()
    assert orders.optimize("maximize", total, [total <= 9]).to_list() == [(1, 5), (3, 4)]
    assert orders.optimize("minimize", total, lit(1).sum() == 1).to_list() == [(3, 4)]
    with pytest.raises(relix.AnalysisError, match="has no truth"):
        orders.optimize("maximize", total, [1 <= total <= 9])


@pytest.mark.parametrize("method", ["define", "script", "validate"])
def test_a_path_is_no_script(db, tmp_path, method):
    with pytest.raises(relix.ParseError, match=r"must be a str, not \w*Path; load"):
        getattr(db, method)(tmp_path)


def test_half_a_character_is_refused(db):
    with pytest.raises(relix.ParseError, match=r"column 5: .* half of a character"):
        db.relation("π 'a\ud800' (UNIT)")
    assert [each.column for each in db.validate("T := csv[a\udc80\n1];")] == [11]
    with pytest.raises(relix.AnalysisError, match="half of a character"):
        lit("a\ud800")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be a whole number"),
        ({"memory_limit": "lots"}, 'a size such as "2GB", not .lots.$'),
    ],
)
def test_a_bad_limit_is_named(options, message):
    with pytest.raises(relix.RelixError, match=message):
        relix.open(**options)


def test_defs_that_double_at_every_step_are_refused(db):
    steps = (f"def f{n}(x: NUMBER): NUMBER := {{ f{n - 1}(x) + f{n - 1}(x) }};" for n in range(1, 25))
    db.define("def f0(x: NUMBER): NUMBER := { x };" + "".join(next(steps) for _ in range(5)))
    assert db.relation("π f5(1) → n (UNIT)").to_list() == [(32,)]
    with pytest.raises(relix.AnalysisError, match="f9 stands for 1,022 calls of other defs, and the limit is 1,000"):
        db.define("".join(steps))
