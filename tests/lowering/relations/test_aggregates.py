"""The aggregates beyond SUM and its kin, their modifiers, and grouping sets."""

import statistics
from collections import Counter
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from random import Random

import pytest

import relix
from relix import AnalysisError, ParseError, QueryExecutionError, col
from tests.support import lowering

T = """
T := [
| g | x   | s    |
| a | 3   | pear |
| a | 1.0 | fig  |
| a | 1   | Fig  |
| a |     | pear |
| a | 3   |      |
| a | 7   | fig  |
| b | 5   | date |
|   |     |      |
];
"""
A = "σ g = 'a' (T)"
MIXED = "μ v (π [1, 'one', 1, true] → v (UNIT))"
D = Decimal


def rows(query):
    return lowering.rows(query, T)


def summary(aggregates, source=A):
    (row,) = rows(f"γ {aggregates} ({source})")
    return row


@pytest.mark.parametrize(
    ("aggregates", "expected"),
    [
        ("COUNT(DISTINCT x), SUM(DISTINCT x), AVG(DISTINCT x), MIN(DISTINCT x)", (3, 11, D("3.6666666667"), 1)),
        ("COLLECT(DISTINCT x), ARRAY_AGG(DISTINCT s)", ([3, 1, None, 7], ["pear", "fig", "Fig", None])),
        ("COLLECT(s ORDER BY x DESC NULLS FIRST)", (["pear", "fig", "pear", None, "fig", "Fig"],)),
        ("COLLECT(DISTINCT s ORDER BY x)", (["fig", "Fig", "pear", None],)),
        ("COUNT(DISTINCT {a: x, b: [s]})", (6,)),
        ("COUNT(*) FILTER (WHERE x > 1), SUM(x) FILTER (WHERE x > 9), COUNT(s) FILTER (WHERE x > 9)", (3, None, 0)),
        ("SUM(6 / (x - 1)) FILTER (WHERE x > 1), ARGMAX(x, 6 / (x - 1)) FILTER (WHERE x > 1 ∧ x < 7)", (7, 3)),
        ("MEDIAN(x), MEDIAN(DISTINCT x) FILTER (WHERE x > 1), MEDIAN(4)", (3, 5, 4)),
        ("PERCENTILE_CONT(0, x), PERCENTILE_CONT(1, x), PERCENTILE_CONT(1 / 3, x)", (1, 7, D("1.6666666664"))),
        ("PERCENTILE_CONT(0.1) WITHIN GROUP (ORDER BY x DESC)", (D("5.4"),)),
        ("PERCENTILE_DISC(0.4, x), PERCENTILE_DISC(0.41, x), PERCENTILE_DISC(0, s)", (1, 3, "Fig")),
        (
            "MODE(x), STATS_MODE(s), MODE() WITHIN GROUP (ORDER BY x DESC), MODE(s ORDER BY x DESC)",
            (1, "fig", 3, "fig"),
        ),
        ("MODE(s ORDER BY g), MODE([g])", ("pear", ["a"])),
        (
            "BOOL_AND(x > 0), EVERY(x > 1), BOOL_OR(x > 6), BOOL_OR(x > 7), BOOL_AND(NULL)",
            (True, False, True, False, None),
        ),
        ("STRING_AGG(x, NULL), GROUP_CONCAT(DISTINCT x), LISTAGG(x, 0)", ("31137", "3,1,7", "301010307")),
        ("GROUP_CONCAT(s ORDER BY s DESC SEPARATOR ' ') FILTER (WHERE x ≠ ⊥)", ("pear fig fig Fig",)),
        ("STRING_AGG(x, s), STRING_AGG([x], '') FILTER (WHERE s = 'pear')", ("3fig1Fig13fig7", "[3][NULL]")),
        (
            "VARIANCE(x), VAR_POP(x), STDDEV(x), STDDEV_POP(DISTINCT x)",
            (6, D("4.8"), D("2.4494897428"), D("2.4944382578")),
        ),
        ("VAR_POP(Sqr(x * x)), MEDIAN(Sqr(x * x))", (pytest.approx(4.8), 3.0)),
    ],
)
def test_values(aggregates, expected):
    assert summary(aggregates) == expected


@pytest.mark.parametrize("source", ["σ g = ⊥ (T)", "σ g = 'z' (T)"])
def test_no_value_gives_null(source):
    aggregates = (
        "VAR_POP(x), STDDEV(x), MEDIAN(x), PERCENTILE_DISC(2, s), MODE(s), BOOL_OR(x > 1), STRING_AGG(s, g), "
        "SUM(DISTINCT x), MEDIAN(s), MODE(NULL), MEDIAN(NULL), STRING_AGG(NULL, ''), STDDEV(NULL)"
    )
    assert set(summary(aggregates, source)) == {None}


def test_names_and_types(db):
    aggregates = (
        "VARIANCE(x), VAR_SAMP(x), PERCENTILE_DISC(0.5, s), MEDIAN(x), STATS_MODE(s), EVERY(x > 1), LISTAGG(x), "
        "ARRAY_AGG(s), SUM(x) FILTER (WHERE x > 1), GROUPING_ID(k)"
    )
    schema = db.define(T).relation(f"γ g → k, {aggregates} (T)").schema()
    assert [f"{each.name} {each.type}" for each in schema.columns][1:] == [
        *("variance_x number", "var_samp_x number", "percentile_disc_s string", "median_x number", "mode_s string"),
        *("bool_and_expr boolean", "string_agg_x string", "collect_s array<string>", "sum_x number"),
        "grouping_k number",
    ]


def test_the_new_words_are_still_names():
    table = "W := [\n| median | cube | grouping | distinct | filter | nulls | offset | with |\n" + "| 1 " * 8 + "|\n];"
    assert lowering.rows("γ median, cube, grouping, SUM(distinct) → filter, MAX(filter) (W)", table) == [(1,) * 5]
    assert lowering.rows("π offset (TOP 1 with, nulls NULLS FIRST (W))", table) == [(1,)]
    assert lowering.rows("γ cube (W)", table) == [(1,)]


def test_a_random_filter_is_drawn_once_for_each_row():
    numbers = 'source N from generator { name: "Range", lo: "1", hi: "500" };'
    with relix.open() as db:
        assert db.define(numbers).relation("γ AVG(2) FILTER (WHERE Rand() < 0.5) (N)").scalar() == 2


def _rounded(value):
    return value.quantize(D("1e-10"), ROUND_HALF_UP, Context(prec=99))


@pytest.mark.parametrize(("whole", "places"), [(3, 0), (6, 2), (9, 6), (13, 0), (4, 10), (3, 17), (1, 37), (27, 0)])
def test_variance_is_exact_however_long_the_numbers(db, whole, places):
    random, wide = Random(whole), Context(prec=99)
    start = 10 ** (whole + places) // 2 if whole > 13 else 0
    size = 10 ** (min(whole, 13) + places) - 1
    numbers = [wide.scaleb(D(start + random.randint(-size, size)), -places) for _ in range(200)]
    db.table("V", [{"x": each} for each in numbers])
    expected = []
    for variance in (statistics.variance, statistics.pvariance):
        exactly = variance(map(Fraction, numbers))
        value = wide.divide(exactly.numerator, exactly.denominator)
        expected += [_rounded(value), _rounded(wide.sqrt(value))]
    (row,) = db.relation("γ VARIANCE(x), STDDEV(x), VAR_POP(x), STDDEV_POP(x) (V)").to_list()
    assert list(row) == expected
    assert db.relation("γ MAX(s) (ROLLING STDDEV(x) OVER PARTITION AS s (V))").scalar() == expected[1]


@pytest.mark.parametrize("one", ["0.0000000001", "0.000001 * 0.0001"])
def test_a_deviation_of_half_a_place_rounds_up(one):
    assert summary("STDDEV_POP(v)", f"μ v (π [0, {one}] → v (UNIT))") == (D("1e-10"),)


def test_mode_needs_an_order_only_for_a_tie():
    assert summary("MODE(v), COUNT(DISTINCT v), STRING_AGG(DISTINCT v, '/')", MIXED) == (1, 3, "1/one/true")
    with pytest.raises(QueryExecutionError, match="MODE cannot order values of different types"):
        summary("MODE(v)", f"δ ({MIXED})")


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ("γ STDDEV(s) (T)", QueryExecutionError, "STDDEV must be a number, not the string"),
        (f"γ MEDIAN(v) ({MIXED})", QueryExecutionError, "MEDIAN must be a number, not the"),
        (f"γ BOOL_OR(v) ({MIXED})", QueryExecutionError, "BOOL_OR must be a boolean, not the"),
        (f"γ PERCENTILE_DISC(0.5, v) ({MIXED})", QueryExecutionError, "cannot order values of different types"),
        ("γ COLLECT(x ORDER BY [x]) (T)", QueryExecutionError, "cannot order values of type array"),
        ("γ PERCENTILE_CONT(1.5, x) (T)", QueryExecutionError, "from 0 to 1, not 1.5"),
        ("γ PERCENTILE_DISC(NULL, x) (T)", QueryExecutionError, "from 0 to 1, not NULL"),
        ("γ PERCENTILE_DISC(x / 10, x) (T)", QueryExecutionError, "differs within a group"),
        ("γ VARIANCE(x * 1e20) (T)", QueryExecutionError, "more than 38 digits"),
        ("γ BOOL_AND(x) (T)", AnalysisError, "BOOL_AND needs booleans, but 'x' is a number"),
        ("γ SUM(x) FILTER (WHERE y > 1) (T)", AnalysisError, "'y'"),
        ("γ COLLECT(x ORDER BY y) (T)", AnalysisError, "'y'"),
        ("π MEDIAN(x) (T)", AnalysisError, "only stand in an item of γ"),
        ("γ g, GROUPING(x) (T)", AnalysisError, "x is none"),
        (f"γ CUBE ({', '.join('x' * 13)}), COUNT(*) (T)", AnalysisError, "at most 12 keys"),
        (f"γ {'CUBE (g, x, s), ' * 40} COUNT(*) (T)", AnalysisError, "at most 65,536 grouping sets"),
        ("γ COUNT(DISTINCT *) (T)", ParseError, r"COUNT\(\*\) takes no DISTINCT"),
        ("γ MODE(DISTINCT x) (T)", ParseError, "takes no DISTINCT"),
        ("γ ARGMAX(DISTINCT x, s) (T)", ParseError, "takes no DISTINCT"),
        ("γ x, GROUPING(x) FILTER (WHERE x > 1) (T)", ParseError, "takes no FILTER"),
        ("γ SUM(x ORDER BY x) (T)", ParseError, "takes no ORDER BY"),
        ("γ SUM(x) WITHIN GROUP (ORDER BY x) (T)", ParseError, "WITHIN GROUP"),
        ("γ STRING_AGG(s) (T)", ParseError, "takes 2 arguments"),
        ("γ STRING_AGG(s SEPARATOR ',') (T)", ParseError, "only GROUP_CONCAT"),
        ("γ PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY x DESC) (T)", ParseError, "takes no DESC"),
        ("γ COUNT() (T)", ParseError, "needs '\\*' or a value"),
        ("γ COUNT(x > 1) (T)", ParseError, "found '>'"),
    ],
)
def test_errors(query, error, message):
    with pytest.raises(error, match=message):
        rows(query)


def test_sets_combine_and_name_their_columns_in_order(db):
    relation = db.define(T).relation(
        "γ GROUPING SETS ((g), s, (G)), Len(s) → n, COUNT(*), GROUPING(s, n, T.g) (σ x = 7 (T))"
    )
    assert relation.schema().names[:3] == ("g", "n", "s")
    assert Counter(map(tuple, relation.to_list())) == {("a", 3, None, 1, 4): 2, (None, 3, "fig", 1, 1): 1}


def test_only_the_empty_set_has_a_row_for_no_input():
    assert rows("γ 1 → k, ROLLUP (g), COUNT(*) (σ x > 9 (T))") == []
    assert rows("γ ROLLUP (g, s), COUNT(*), GROUPING(g, s) (σ x > 9 (T))") == [(None, None, 0, 3)]
    assert rows("π g (γ GROUPING SETS ((), ()), ROLLUP (g), COUNT(*) (σ 1 = 0 (T)))") == [(None,), (None,)]


def test_a_test_on_a_key_stays_above_the_sets():
    assert sorted(rows("σ g = ⊥ (γ ROLLUP (g), COUNT(*) (T))")) == [(None, 1), (None, 8)]


def test_all_sets_read_one_draw():
    numbers = 'source N from generator { name: "Range", lo: "1", hi: "5000" };'
    with relix.open() as db:
        found = db.define(numbers).relation("τ k (γ ROLLUP (n % 2 → k), SUM(n) (SAMPLE 0.5 (N)))").to_list()
    assert found[0][1] + found[1][1] == found[2][1]


def test_a_cube_of_many_keys():
    keys = ", ".join(f"x + {n} → k{n}" for n in range(11))
    cube = f"γ CUBE (g, {keys}), STRING_AGG(s, '') → all, GROUPING(g, k10) → level (σ x = 1 (T))"
    expected = [(level, "figFig", 1024, 1024 * (level < 2)) for level in range(4)]
    assert rows(f"τ level (γ level, all, COUNT(*), COUNT(g) ({cube}))") == expected


@pytest.mark.parametrize(
    ("subquery", "expected"),
    [
        ("γ STRING_AGG(x, T.s) (τ x DESC (σ x > 3 (ρ U (T))))", "7date5"),
        ("γ COLLECT(DISTINCT x + T.x) (τ x (σ x < 4 (ρ U (T))))", [6, 8]),
        ("γ MEDIAN(T.x) FILTER (WHERE x < T.x) (ρ U (T))", 5),
        ("γ SUM(n) (γ ROLLUP (g), SUM(T.x) → n (ρ U (T)))", 80),
    ],
)
def test_aggregates_read_the_row_around_them(subquery, expected):
    assert rows(f"π ({subquery}) (σ g = 'b' (T))") == [(expected,)]


def test_an_infinite_median(db):
    db.table("F", [{"f": float("inf")}])
    assert db.relation("γ MEDIAN(f) (F)").scalar() == float("inf")


def test_methods_build_what_text_does(db):
    table, x = db.define(T).relation("T"), col("x")
    built = table.aggregate(
        [
            "g",
            relix.rollup("s", (x + 1).alias("y")),
            relix.cube("x"),
            relix.grouping_sets("s", ["g", "x"], []),
            "CUBE(s)",
        ],
        [
            *(x.variance(), x.stddev(population=True), x.median().distinct(), x.percentile_cont(0.5)),
            *(x.percentile_disc(1), x.mode().order_by(x.desc(nulls_first=True)), (x > 1).bool_and(), (x > 1).bool_or()),
            col("s").string_agg("-").order_by("x DESC", "g").filter(x > 1).filter("g = 'a'").alias("all"),
            relix.grouping("y", "s"),
        ],
    )
    text = """γ g, ROLLUP (s, x + 1 → y), CUBE (x), GROUPING SETS (s, (g, x), ()), CUBE (s),
        VARIANCE(x), STDDEV_POP(x), MEDIAN(DISTINCT x), PERCENTILE_CONT(0.5, x), PERCENTILE_DISC(1, x),
        MODE(x ORDER BY x DESC NULLS FIRST), BOOL_AND(x > 1), BOOL_OR(x > 1),
        STRING_AGG(s, '-' ORDER BY x DESC, g) FILTER (WHERE x > 1 ∧ g = 'a') → all, GROUPING(y, s) (T)"""
    assert built.node == db.relation(text).node == db.relation(built.render(ascii=True)).node
    with pytest.raises(AnalysisError, match="takes no FILTER"):
        table.aggregate([x], relix.grouping(x).filter(x > 1))
    with pytest.raises(AnalysisError, match="takes no DISTINCT"):
        table.window(x.sum().distinct(), order="x")
    with pytest.raises(AnalysisError, match="without DISTINCT"):
        table.optimize("maximize", x.sum().filter(x > 1), [x.sum() <= 3])


def test_grouping_sets_read_a_stream_once_though_a_key_is_typed_by_its_values(db):
    db.source("S", {"text": "STRING"}, lambda: [("1",), ("2",), ("1",)])
    found = db.relation("γ ROLLUP(JSON_EXTRACT(text, '$')), COUNT(*) (S)").to_list()
    assert Counter(map(tuple, found)) == Counter([(1, 2), (2, 1), (None, 3)])
