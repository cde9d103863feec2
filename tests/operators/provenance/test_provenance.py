import math
import operator
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from relix import AnalysisError, QueryExecutionError, Semiring, UnboundedRelationError
from tests.operators.provenance.reference import table_text

pytestmark = pytest.mark.slow


CHAIN = [(1, 2, 1), (2, 3, 1), (3, 4, 1)]
RING = [*CHAIN, (4, 1, 1)]


def numbers(name, last):
    return f'source {name} from generator {{ name: "Range", lo: "1", hi: "{last}" }};'


def texts(result):
    return [str(annotation) for _, annotation in result]


@pytest.fixture
def db(db):
    return db.define(table_text("T", [(1, 2, 3), (1, 2, 3), (1, 3, 2.9), (2, 3, 0), (2, 4, None)]))


def test_the_result_has_a_length_rows_and_a_lookup(db):
    result = db.relation("π a (T)").provenance("counting")
    assert (len(result), result.rows(), list(result)) == (2, [(1,), (2,)], [((1,), 3), ((2,), 2)])
    assert (result.schema.names, result.semiring, result.rows()[0]["A"]) == (("a",), "counting", 1)
    assert [result.annotation(each) for each in (result.rows()[0], [Decimal("2.0")], {"A": 2}, (9,), (True,))] == [
        3,
        2,
        2,
        0,
        0,
    ]
    with pytest.raises(AnalysisError, match=r"a value for each of \(a\)"):
        result.annotation((1, 2))


@pytest.mark.parametrize(
    ("names", "present", "absent"),
    [
        ("boolean set", "True", "False"),
        ("counting bag natural", "1", "0"),
        ("tropical shortest-path", "0.0", "inf"),
        ("lineage polynomial why", "T#5", "0"),
        ("security lattice", "PUBLIC", "TOP_SECRET"),
        ("cheapest-route best-path", "0.0 via {T#5}", "inf via no route"),
    ],
)
def test_each_semiring_under_each_of_its_names(db, names, present, absent):
    for name in names.split():
        result = db.relation("π b (T)").provenance(name)
        assert (result.semiring, str(result.annotation([4])), str(result.annotation([9]))) == (
            names.split()[0],
            present,
            absent,
        )
    assert list(db.relation("σ a > 9 (T)").provenance(name)) == list(db.relation("EMPTY").provenance(name)) == []


def test_bad_arguments(db):
    with pytest.raises(AnalysisError, match=r"(?s)no semiring called 'countng'.*did you mean 'counting'"):
        db.relation("T").provenance("countng")
    with pytest.raises(AnalysisError, match=r"a name or a relix\.Semiring, not int"):
        db.relation("T").provenance(1)
    with pytest.raises(AnalysisError, match="the weight is a column's name"):
        db.relation("T").provenance("counting", 1)
    db.define('source N from generator { name: "Naturals" };')
    with pytest.raises(UnboundedRelationError, match="N never ends"):
        db.relation("N").provenance("counting")


def test_weights_are_read_at_the_leaves(db):
    assert list(db.relation("π a (T)").provenance("counting", "W")) == [((1,), 8), ((2,), 1)]
    assert list(db.relation("π a (T)").provenance("tropical", "w")) == [((1,), 2.9), ((2,), 0.0)]
    assert list(db.relation("π a (T)").provenance("counting", "other")) == [((1,), 3), ((2,), 2)]


@pytest.mark.parametrize("semiring", ["counting", Semiring(0, 1, operator.add, operator.mul, lambda *row: row[2] or 0)])
def test_a_row_that_is_zero_causes_no_error(db, semiring):
    assert list(db.relation("π 6 / w → x (σ w < 3 ∧ a = 2 (T))").provenance(semiring, "w")) == []


def test_a_weight_that_is_no_number_is_none(db, tmp_path):
    (tmp_path / "d.json").write_text('[{"k": 1, "w": "5"}, {"k": 1, "w": 4}, {"k": 1}, {"k": 2, "w": [1]}]')
    db.define('source D from json("d.json");')
    assert list(db.relation("π k (D)").provenance("counting", "w")) == [((1,), 6), ((2,), 1)]


def test_counts_never_wrap_or_round(db):
    db.define(numbers("N", 1001) + "One := { π 1 → k (N) };")
    assert list(db.relation(" ⋈ ".join(["One"] * 15)).provenance("counting")) == [((1,), 1001**15)]


def test_a_view_that_is_read_twice_is_traced_once(db):
    db.define("V0 := { π a (σ b = 4 (T)) };" + "".join(f"V{n + 1} := {{ V{n} ⊎ V{n} }};" for n in range(40)))
    assert list(db.relation("V40").provenance("counting")) == [((2,), 2**40)]


def test_many_rows_keep_their_order_and_their_counts(db):
    db.define(numbers("N", 200_000) + "Same := { τ k (π 7 → k (N)) };")
    result = db.relation("N ⋈ N").provenance("counting")
    assert list(result) == [((n,), 1) for n in range(1, 200_001)]
    assert list(db.relation("Same ⋈ Same").provenance("counting")) == [((7,), 200_000**2)]


def test_parquet_rows_are_numbered_through_all_files(db, tmp_path):
    for index, values in enumerate([[7, 8], [7]]):
        pq.write_table(pa.table({"k": values}), tmp_path / f"p{index}.parquet")
    db.define('source One from parquet("p0.parquet"); source All from parquet("p*.parquet");')
    found = texts(db.relation("One ⋈ All ⋈ One").provenance("lineage"))
    assert found == ["All#1·One#1^2 + All#3·One#1^2", "All#2·One#2^2"]


def test_chance_is_drawn_once_for_each_distinct_row(db):
    db.define(numbers("N", 100))
    assert texts(db.relation("π Rand() → r (π 1 → k (N))").provenance("counting")) == ["100"]


def test_polynomials_as_text(db):
    assert texts(db.relation("σ b = 2 (T ⋈ T)").provenance("lineage")) == ["2·T#1·T#2 + T#1^2 + T#2^2"]
    assert texts(db.relation("UNIT ∪ UNIT").provenance("lineage")) == ["2"]
    assert texts(db.relation("UNIT × σ b = 4 (T)").provenance("lineage")) == ["T#5"]


@pytest.mark.parametrize(("count", "truncated"), [(256, False), (257, True)])
def test_only_the_first_256_are_kept(db, count, truncated):
    db.define(numbers("N", count) + "One := { π 1 → a (N) };")
    first = sorted(f"N#{n}" for n in range(1, count + 1))[:256]
    relation = db.relation("One ⋈ σ b = 3 (T)")
    ((_, polynomial),) = relation.provenance("lineage")
    assert ([each.variables[0][0] for each in polynomial.monomials], polynomial.truncated) == (first, truncated)
    ((_, best),) = relation.provenance("cheapest-route", "w")
    assert best == relix.Routes(2.9, frozenset(frozenset([name, "T#3"]) for name in first), truncated)


@pytest.mark.parametrize("semiring", ["counting", "lineage"])
@pytest.mark.parametrize("closure", ["CLOSURE a, b (Ring)", "CLOSURE a ↔ b (T)", "RCLOSURE a, b (π a, a → b (T))"])
def test_a_cycle_is_refused_at_once(db, semiring, closure):
    db.define(numbers("N", 50_000) + "Ring := { π n → a, n + 1 → b (N) ∪ π 50001 → a, 1 → b (UNIT) };")
    with pytest.raises(QueryExecutionError, match=f"CLOSURE has no {semiring} provenance.*cycle"):
        db.relation(closure).provenance(semiring)


@pytest.mark.parametrize("semiring", ["tropical", "cheapest-route"])
def test_a_negative_cycle_is_refused(db, semiring):
    db.define(table_text("Gain", [*CHAIN, (4, 1, -4)]) + table_text("Even", [*CHAIN, (4, 1, -3)]))
    with pytest.raises(QueryExecutionError, match="cycle of negative cost"):
        db.relation("CLOSURE a, b (Gain)").provenance(semiring, "w")
    assert len(db.relation("CLOSURE a, b (Even)").provenance(semiring, "w")) == 16


@pytest.mark.parametrize("semiring", ["boolean", "counting", "lineage", "cheapest-route"])
def test_the_round_budget_counts_the_last_fruitless_pass(semiring):
    with relix.open(max_fixpoint_rounds=3) as db:
        assert len(db.define(table_text("C", CHAIN)).relation("CLOSURE a, b (C)").provenance(semiring)) == 6
    with relix.open(max_fixpoint_rounds=2) as db, pytest.raises(QueryExecutionError, match=r"CLOSURE.* 2"):
        db.define(table_text("C", CHAIN)).relation("CLOSURE a, b (C)").provenance(semiring)


def test_a_semiring_that_never_settles_stops_at_the_budget():
    with relix.open(max_fixpoint_rounds=5) as db, pytest.raises(QueryExecutionError, match="5"):
        db.define(table_text("C", RING)).relation("CLOSURE a, b (C)").provenance(
            Semiring(0, 1, operator.add, operator.mul)
        )


def test_a_base_function_gets_each_row_once(db):
    seen = []

    def base(*row):
        seen.append(row)
        return frozenset([row[1]])

    result = db.relation("π a (T ⋈ T)").provenance(Semiring(None, frozenset(), operator.or_, operator.or_, base), "w")
    assert list(result) == [((1,), {1, 2, 3}), ((2,), {4})]
    assert len(seen) == 5
    assert seen[2] == ("T", 3, Decimal("2.9"), {"a": "1", "b": "3", "w": "2.9"})
    assert seen[4] == ("T", 5, None, {"a": "2", "b": "4", "w": None})


def test_a_failing_semiring_is_reported_with_its_cause(db):
    with pytest.raises(QueryExecutionError, match="the semiring failed: ValueError") as caught:
        db.relation("π a (T)").provenance(Semiring(0, -1, lambda a, b: math.sqrt(a), operator.mul))
    assert isinstance(caught.value.__cause__, ValueError)


@pytest.mark.parametrize("semiring", ["counting", "lineage", "cheapest-route"])
def test_rows_of_any_type_can_be_looked_up(db, semiring):
    relation = db.relation("π [a, 1] → pair, DURATION 'PT1H' → span, NULL → nothing, Sqr(a) → root (T)")
    result = relation.provenance(semiring)
    assert result.rows() == [([1, 1], timedelta(hours=1), None, 1.0), ([2, 1], timedelta(hours=1), None, math.sqrt(2))]
    assert [result.annotation(row) for row in result.rows()] == [annotation for _, annotation in result]


@pytest.mark.parametrize("semiring", ["counting", "lineage"])
def test_the_cycle_that_makes_walks_endless_is_shown(db, semiring):
    db.table("Round", [{"a": a, "b": b} for a, b in ["sx", "xy", "yz", "zx", "zt"]])
    with pytest.raises(QueryExecutionError, match=r"'x' → 'y' → 'z' → 'x'|'y' → 'z' → 'x' → 'y'|'z' → 'x' → 'y' → 'z'"):
        db.relation("CLOSURE a, b (Round)").provenance(semiring)
