"""Exact numbers beside doubles, held against Python's decimals. A double is worth its shortest text."""

import operator
import random
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest

import relix

pytestmark = pytest.mark.slow


COMPARISONS = {"=": operator.eq, "≠": operator.ne, "<": operator.lt, "≤": operator.le, ">": operator.gt}
COMPARISONS["≥"] = operator.ge
BIG = 2**53
EXACT = {
    "integers": (pa.int64(), [BIG - 1, BIG, BIG + 1, -BIG - 1, 2**63 - 1, 1152921504606847000, 0, 3, None]),
    "decimals": (
        pa.decimal128(38, 20),
        [*map(Decimal, ["0.1", "0.10000000000000000001", "0.09999999999999999999", "3", str(BIG + 1)]), None],
    ),
}
DOUBLES = [float(BIG), float(-BIG), 2.0**60, 0.1, 3.0, 0.5, None]


def worth(number):
    return Decimal(repr(number)) if isinstance(number, float) else number


def holds(a, sign, b):
    return None if a is None or b is None else COMPARISONS[sign](worth(a), worth(b))


def rows(db, query):
    ways = db.relation(query).as_written(), db.relation(query)
    written, rewritten = (Counter(tuple(map(worth, row)) for row in each.to_list()) for each in ways)
    assert written == rewritten
    return rewritten


def bag(values):
    return Counter((worth(each),) for each in values)


@pytest.fixture(params=EXACT)
def numbers(db, request):
    type_, values = EXACT[request.param]
    db.table("E", pa.table({"e": pa.array(values, type_)}))
    db.table("F", pa.table({"f": DOUBLES}))
    return values


@pytest.mark.parametrize("sign", COMPARISONS)
def test_comparisons(db, numbers, sign):
    pairs = [(e, worth(f)) for e in numbers for f in DOUBLES]
    expected = Counter((e, f, holds(e, sign, f), holds(f, sign, e)) for e, f in pairs)
    assert rows(db, f"π e, f, (e {sign} f) → a, (f {sign} e) → b (E × F)") == expected
    assert rows(db, f"E ⨝ e {sign} f F") == Counter((e, f) for e, f in pairs if holds(e, sign, f))
    tests = ", ".join(f"(f {sign} {e}) → a{i}, ({e} {sign} f) → b{i}" for i, e in enumerate(numbers[:-1]))
    expected = Counter(tuple(t for e in numbers[:-1] for t in (holds(f, sign, e), holds(e, sign, f))) for f in DOUBLES)
    assert rows(db, f"π {tests} (F)") == expected


@pytest.mark.parametrize(
    "query",
    [
        "E ⋉ e = f F",
        "E ⋈ ρ G (e) (F)",
        "π e (σ f ≠ ⊥ (E ⟕ e = f F))",
        "π e (σ f ≠ ⊥ (F ⟖ f = e E))",
        "π e (σ f ≠ ⊥ ∧ e ≠ ⊥ (E ⟗ e = f F))",
        "σ e ≠ ⊥ (E − (E ▷ e = f F))",
        "σ e ∈ (π f (F)) (E)",
        "σ EXISTS (σ f = E.e (F)) (E)",
        "π e (σ e ∈ {f, 77} (E × F))",
        "π e (σ e ∈ [f] (E × F))",
        "π e (σ e IS NOT DISTINCT FROM f ∧ e ≠ ⊥ (E × F))",
        "π e (σ NULLIF(e, f) = ⊥ ∧ e ≠ ⊥ (E × F))",
        "π e (σ IIf(e = 77, 'text', e) = f (E × F))",
        "π e (σ IIf(e = 77, 'text', e) = IIf(f = 77, true, f) (E × F))",
        "π e (σ ¬(IIf(e = 77, 'text', e) ≠ f) (E × F))",
        "σ e ≠ ⊥ (E ∩ F)",
        "π e (σ f ≠ ⊥ (π e, 1 → t (E) ASOF e = f ∧ t ≥ u π f, 1 → u (F)))",
    ],
)
def test_only_equal_numbers_match(db, numbers, query):
    assert rows(db, query) == bag(e for e in numbers if any(holds(e, "=", f) for f in DOUBLES))


def test_set_operations_and_shared_columns(db, numbers):
    exact, doubles = set(numbers), set(map(worth, DOUBLES))
    if any(isinstance(each, Decimal) for each in numbers):
        doubles -= {worth(2.0**60)}  # too wide beside 20 decimal places
        db.table("G", pa.table({"f": [each for each in DOUBLES if each != 2.0**60]}))
    else:
        db.define("G := { F };")
    assert rows(db, "E ∪ G") == rows(db, "G ∪ E") == rows(db, "δ (E ⊎ G)") == bag(exact | doubles)
    assert rows(db, "E − G") == bag(exact - doubles)
    assert rows(db, "G − E") == bag(doubles - exact)
    assert rows(db, "G ∩ E") == bag(doubles & exact)
    assert rows(db, "E ∆ G") == bag(exact ^ doubles)
    assert rows(db, "δ (π Coalesce(e, f) (E × G))") == bag(exact | doubles)
    assert rows(db, "δ (π x (μ x (π [e, f] → x (E × G))))") == bag(exact | doubles)
    for test in ("[e] = [f]", "{n: e} = {n: f}"):
        assert rows(db, f"π e (σ {test} (E × G))") == bag(exact & doubles)
    greatest = (max(e, f) for e in exact - {None} for f in doubles - {None})
    assert rows(db, "σ x ≠ ⊥ (π GREATEST(e, f) → x (E × G))") == bag(greatest)


def test_the_nearest_earlier_number(db, numbers):
    doubles = [worth(f) for f in DOUBLES[:-1]]
    expected = Counter((e, max((f for f in doubles if holds(e, ">", f)), default=None)) for e in numbers)
    assert rows(db, "E ASOF e > f F") == expected


def test_a_shared_column_stays_floating_point_while_that_changes_nothing(db):
    db.table("E", pa.table({"e": [1, BIG]}))
    db.table("F", pa.table({"f": [0.5, float("inf")]}))
    assert db.relation("E ⊎ F").to_arrow().schema.types == [pa.float64()]


@pytest.mark.parametrize("double", [float("nan"), float("inf"), 1e300, 1e-300])
def test_numbers_that_no_column_holds_together(db, double):
    db.table("E", pa.table({"e": [BIG + 1]}))
    db.table("F", pa.table({"f": [double, float(BIG)]}))
    with pytest.raises(relix.QueryExecutionError, match=r"would be rounded .* Power\(x, 1\)"):
        db.relation("E ∪ F").to_list()
    assert db.relation("π Power(e, 1) (E) ∪ F").count() == 2
    assert db.relation("E − F").to_list() == [(BIG + 1,)]
    assert db.relation("E ∩ F").to_list() == db.relation("E ⨝ e = f F").to_list() == []


@pytest.mark.parametrize("double", [float("nan"), 1e300])
def test_a_source_whose_column_must_be_floating_point_rounds_no_exact_number(db, double):
    assert db.table("Fits", [{"x": x} for x in (BIG, Decimal("0.10"), 0, 10**30, double)]).distinct().count() == 5
    with pytest.raises(relix.RelixError, match=f"holds {BIG + 1}, which would be rounded"):
        db.table("T", [{"x": x} for x in (BIG + 1, float(BIG), double)]).distinct().to_list()


def test_nodes_that_are_nearly_equal_stay_apart(db):
    db.table("R", pa.table({"a": [1, BIG + 1], "b": [float(BIG), 2.0]}))
    assert rows(db, "CLOSURE a, b (R)") == Counter([(1, BIG), (BIG + 1, 2)])
    assert db.relation("TREE a BY b AS kids (R)").count() == 2


@pytest.mark.parametrize("query", ["FIX N (E, π Power(2, 53) (N))", "FIX N (π Power(2, 53) (UNIT), π e (N × E))"])
def test_a_loop_rounds_no_number(db, query):
    db.table("E", pa.table({"e": [BIG + 1]}))
    with pytest.raises(relix.QueryExecutionError, match="would be rounded"):
        db.relation(query).to_list()


@pytest.mark.parametrize("scale", [0, 1, 10, 22, 37, 38])
def test_numbers_of_every_length_against_their_nearest_doubles(db, scale):
    rng = random.Random(scale)
    units = [10**38 - 1, *(2**n for n in range(126))]
    units += [rng.randrange(10**n) * 10 ** rng.randint(0, 38 - n) for n in range(1, 39) for _ in range(20)]
    values = [Decimal(f"{rng.choice('+-')}{each}e-{scale}") for each in units]
    db.table("T", pa.table({"e": pa.array(values, pa.decimal128(38, scale)), "f": [float(each) for each in values]}))
    found = db.relation("π e, (e < f) → below, (e = f) → same (T)").to_list()
    assert found == [(e, holds(e, "<", float(e)), holds(e, "=", float(e))) for e in values]


@pytest.mark.parametrize("join", ["⨝", "⟕", "⟗", "⋉", "▷"])
def test_an_equi_join_is_hashed(db, join):
    """These are too many rows to compare every pair."""
    size = 300_000
    db.table("E", pa.table({"e": range(size)}))
    db.table("F", pa.table({"f": pa.array(range(size)).cast(pa.float64())}))
    assert db.relation(f"E {join} e = f F").count() == (0 if join == "▷" else size)
