"""Where Spark's own meaning differs from ours, a pushed query still gives the local answer.

A query costs Spark much and a column little, so each asks for many things at once.
"""

import math
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.dialects.test_text_functions import EVERYWHERE, IN_BOTH, REGEXES, WORDS
from tests.federation.test_calendar_functions import CHOICES, OTHERS
from tests.lowering.functions.test_calendar import CALLS, MOMENTS, written
from tests.support.databases import rows, sent
from tests.support.spark_views import rows_as_query

NINES = "9" * 38


def columns_of(texts, table):
    return f"π {', '.join(f'({text}) → x{at}' for at, text in enumerate(texts))} ({table})"


def holding(cluster, values, **columns):
    """A view of these rows, or of these values of one column."""
    return cluster.create(t=rows_as_query(columns, [each if len(columns) > 1 else [each] for each in values]))


@pytest.fixture
def files(spark, tmp_path):
    """Writes a Parquet file. Gives a query's rows from Spark, which must take it whole, and from the local engine."""
    with relix.open(spark=spark) as far, relix.open() as near:

        def answers(query, **columns):
            pq.write_table(pa.table(columns), tmp_path / "t.parquet")
            for session in (far, near):
                session.read_parquet(tmp_path / "t.parquet")
            assert far.relation(query).optimized().plan().plan.op == "PushedScan"
            return rows(far.relation(query)), rows(near.relation(query))

        yield answers


READINGS = {
    "CAST(-128 AS TINYINT)": -128,
    "9223372036854775807": 2**63 - 1,
    f"0.{NINES}": Decimal(f"0.{NINES}"),
    "FLOAT(6.1)": 6.1,
    "DOUBLE('inf')": math.inf,
    "'a' COLLATE UTF8_LCASE": "a",
    "DATE '0001-01-01'": date.min,
    "TIME '23:59:59.999999'": time.max,
    "TIMESTAMP '2024-03-01 20:00:00+09:00'": datetime(2024, 3, 1, 11, tzinfo=UTC),
    "TIMESTAMP_NTZ '1500-03-01 20:00:00'": datetime(1500, 3, 1, 20, tzinfo=UTC),
    "INTERVAL '-2' DAY": timedelta(-2),
    "ARRAY(1.5, NULL)": [Decimal("1.5"), None],
    "ARRAY(NAMED_STRUCT('a b', FLOAT(0.1), 'c', ARRAY(TIME '01:00')), NULL)": [{"a b": 0.1, "c": [time(1)]}, None],
    "NAMED_STRUCT('a', 1, 'b', NAMED_STRUCT('c', INTERVAL '1' HOUR))": {"a": 1, "b": {"c": timedelta(hours=1)}},
    "MAP(1, 'x', 2, NULL)": {"1": "x", "2": None},
    """PARSE_JSON('{"a": [1, 0.1234567890123456789]}')""": {"a": [1, Decimal("0.1234567890123456789")]},
    "NULL": None,
}


def test_each_stored_type_is_read(cluster):
    cluster.create(t="SELECT " + ", ".join(f"{text} AS c{at}" for at, text in enumerate(READINGS)))
    assert cluster.rows("d.t") == [tuple(READINGS.values())]


def test_a_type_that_has_no_values_here_is_refused_by_name(cluster):
    cluster.create(t="SELECT 1 AS id, X'C3A9' AS raw, INTERVAL '1' MONTH AS span")
    assert cluster.values("π id (d.t)") == [1]
    with pytest.raises(relix.QueryExecutionError, match="column 'span' holds calendar months"):
        cluster.rows("π span (d.t)")
    cluster.session.define(
        f'source Raw from d {{ table: "global_temp.{cluster.name_of("t")}", schema: {{ raw: STRING }} }};'
    )
    assert cluster.values("σ raw = 'é' (Raw)") == ["é"]


def test_char_has_no_padding(cluster):
    client = cluster.views.client
    client.sql("CREATE TABLE padded (v CHAR(4)) USING parquet")
    try:
        client.sql("INSERT INTO padded VALUES ('ab')")
        with relix.open(spark=cluster.url) as db:
            found = db.relation("π v, Len(v), (v = 'ab ') → x (σ v LIKE 'ab' (spark.padded))")
            assert rows(found) == [("ab", 2, False)]
    finally:
        client.sql("DROP TABLE padded")


def test_a_collation_is_ignored_at_any_depth(cluster):
    blind = "col1 COLLATE UNICODE_CI_AI_RTRIM"
    cluster.create(
        t=f"SELECT {blind} AS s, ARRAY({blind}) AS a, NAMED_STRUCT('f', {blind}) AS r FROM VALUES 'e', 'E', 'é', 'e '"
    )
    query = (
        "γ COUNT(DISTINCT s) → s, COUNT(DISTINCT a) → a, COUNT(DISTINCT r) → r, COUNT(DISTINCT r.f) → f, MIN(s) (d.t)"
    )
    assert cluster.pushed(query) == [(4, 4, 4, 4, "E")]


def test_names_and_text_reach_spark_as_they_are(cluster):
    texts = ["it's", "a\\", "\\u0041\\%", "${java.version}", "\0" + "12", "\a\f\v\x1a", ":p ? {x}", "a\nb", "🙂"]
    names = ["a.b", "se`lect", "${x}", "v1", "t1", "\\w+"]
    cluster.create(t=rows_as_query(dict.fromkeys(names, "string"), [[each] * len(names) for each in texts]))
    table = cluster.relation("d.t")
    found = table.select(relix.col("v1").is_in(texts)).with_columns(shown="CStr([v1, t1])")
    assert "IN (" in sent(found)[0]
    assert sorted(rows(found)) == sorted((*[each] * len(names), f"[{each}, {each}]") for each in texts)


def test_integers_do_not_overflow_their_own_widths(cluster):
    least = [(-(2**7), -(2**15), -(2**31), -(2**63)), (2**7 - 1, 2**15 - 1, 2**31 - 1, 2**63 - 1)]
    holding(cluster, least, a="tinyint", b="smallint", c="int", e="bigint")
    forms = [
        "{0} + {0}",
        "{0} * {0}",
        "-{0}",
        "Abs({0})",
        "Round({0}, -1)",
        "Mod({0}, -1)",
        "Len('a') + {0}",
        "{0} / 7",
    ]
    assert cluster.pushed(columns_of([form.format(name) for form in forms for name in "abce"], "d.t"))
    assert cluster.pushed("γ SUM(Abs(c)) → small, SUM(e) → large (σ e > 0 (d.t ⊎ d.t))") == [(2**32 - 2, 2**64 - 2)]


def test_no_digit_of_a_wide_decimal_is_lost(cluster):
    long = Decimal("1234567890123456789012345678.1234567891")
    wide = [(long, 1, Decimal("0.625")), (long.copy_negate(), 0, Decimal("0.001"))]
    holding(cluster, wide, a="decimal(38, 10)", b="decimal(38, 0)", c="decimal(38, 3)")
    texts = ["-a", "Abs(a)", "a + c", "Fix(a)", "Round(a, 9)", "TRUNC(a, 9)", "Mod(a, 7)", "b * c * c * c", "CStr(a)"]
    texts += ["b = c", "b < c", "b ∈ {0.001, 0.625}", "Coalesce(c, b)", "[b, c] = [c, c]"]
    query = columns_of(texts, "d.t")
    assert cluster.pushed(query) and len(cluster.sent(query)) == 1
    assert len(cluster.pushed("π b (d.t) ∪ π c (d.t)")) == 4


def test_overflow_is_an_error_and_never_null(cluster):
    holding(cluster, [Decimal(NINES), 1], a="decimal(38, 0)")
    for query in ("π a + 1 (d.t)", "γ SUM(a) (d.t)"):
        with pytest.raises(relix.QueryExecutionError, match="38 digits"):
            cluster.rows(query)
    holding(cluster, [1e308], a="double")
    with pytest.raises(relix.QueryExecutionError, match="too large"):
        cluster.rows("π 1 / (a * a) (d.t)")


def test_what_only_overflows_in_spark_is_computed_here(cluster):
    holding(cluster, [(10**25, 3)], a="decimal(38, 2)", b="decimal(38, 2)")
    assert cluster.pushed("π a / b (d.t)") == [(Decimal("3" * 25 + "." + "3" * 10),)]


def test_a_quotient_is_rounded_once(cluster):
    random, pairs = Random(1), []
    for _ in range(100):
        # Each falls just short of a half in the 11th place, or just past it.
        divisor = random.randrange(10**12, 10**13) * 10 + 3
        dividend = pow(2 * 10**10, -1, divisor) * random.choice([-1, 1]) % divisor
        pairs.append((dividend * random.choice([-1, 1]), divisor) * 2)
    holding(cluster, pairs, a="bigint", b="bigint", wide_a="decimal(38, 4)", wide_b="decimal(38, 4)")
    query = (
        "π a, b, a / b → narrow, wide_a / wide_b → wide, a * 0.000001 * 0.000001 / (b * 0.000000000001) → fine (d.t)"
    )
    for a, b, *quotients in cluster.pushed(query):
        digits = math.floor(abs(Fraction(a, b)) * 10**10 + Fraction(1, 2))
        assert quotients == [Decimal(digits if a > 0 else -digits).scaleb(-10)] * 3


def test_deviations_and_percent_ranks_have_every_digit(cluster):
    random = Random(2)
    amounts = [(at % 30, Decimal(random.randrange(10 ** (at % 10 + 1))) / 100) for at in range(200)]
    holding(cluster, [*amounts, (30, 1), (31, None)], k="int", x="decimal(12, 2)")
    query = "WINDOW PERCENT_RANK() SORT s AS r (γ k, STDDEV(x) → s, STDDEV_POP(x) → p, VARIANCE(x) → v, AVG(x) (d.t))"
    assert cluster.pushed(query) and len(cluster.sent(query)) == 1


def test_doubles(cluster):
    holding(cluster, [2.5, -2.5, 1.005, -0.0, 0.1, 1e30, math.nan, None], x="double")
    texts = [
        "Round(x)",
        "Round(x, 2)",
        "Int(x)",
        "Ceil(x)",
        "Fix(x)",
        "Sgn(x)",
        "Mod(x, 2)",
    ]
    texts += ["x = x", "x > 1000", "x = 0", "x ∈ {0, 0.1}", "(x + 0.1) * (x - 3) / 7 * (x + 1) - x"]
    assert cluster.pushed(columns_of(texts, "d.t"))
    assert cluster.pushed("τ k DESC (γ x * 0 → k, COUNT(*) → n, MAX(x) → most (d.t))")


def test_a_nan_is_not_skipped_by_parquets_statistics(files):
    far, near = files("γ COUNT(*) → n (σ x > 5 (t))", x=[2.0, math.nan, None])
    assert far == near == [(1,)]


def test_a_single_is_the_double_of_its_shortest_text(files):
    patterns = np.random.default_rng(3).integers(0, 0x7F800000, 3000, dtype=np.uint32).view(np.float32)
    singles = np.concatenate([patterns, -np.exp2(np.arange(-149, 128)), [2.5e10, 0, np.inf]], dtype=np.float32)
    far, _ = files("t", x=pa.array([*singles, None], pa.float32()))
    assert Counter(far) == Counter([*((float(str(each)),) for each in singles), (None,)])


def test_every_letter_changes_case_as_it_does_here(files):
    letters = "".join(chr(code) for code in range(1, 0x1F000) if not 0xD800 <= code < 0xE000)
    texts = [*(" ".join(letters[at : at + 50]) for at in range(0, len(letters), 50)), "ΑΣ ΑΣΑ Σ Α.Σ", "ƛΑΣ"]
    far, near = files("π s, UCase(s), LCase(s) (t)", s=texts)
    assert sorted(far) == sorted(near)


def test_text(cluster):
    words = [*WORDS, "\uffff", "\u3000a\x1c", "\ufeff", "1e5", "1\n", None]
    holding(cluster, [(word, at % 6 - 2) for at, word in enumerate(words)], s="string", n="int")
    texts = [*EVERYWHERE, *REGEXES, *IN_BOTH, "SHA1(s)", "LPAD(s, n)", "REPEAT(s, n)", "SPLIT_PART(s, ',', -1)"]
    texts += ["SPLIT_PART(s, '', IIf(n = 0, 1, n))", "Levenshtein(s, 'é🙂')", "s < '🙂'", "Trim(s)", "IsNumeric(s)"]
    texts += [r"s LIKE '%\\_'", r"'a\\b' LIKE s", "s LIKE '__🙂'", "InStr(s, '')", "Replace(s, '', 'x')", "Right(s, 0)"]
    assert cluster.pushed(columns_of([*texts, "Chr(Asc(s + 'x'))", "LTrim(s)", "RTrim(s)"], "d.t"))


def test_the_calendar(cluster):
    moments = [(n - 3, Decimal(n * 123456 - 500000) / 1000, each.date(), each) for n, each in enumerate(MOMENTS)]
    holding(cluster, [*moments, [None] * 4], n="int", x="decimal(9, 3)", d="date", ts="timestamp_ntz")
    calls = [written(call, subject) for subject in ("d", "ts") for call in CALLS]
    assert cluster.pushed(columns_of([*calls, *OTHERS, *CHOICES], "d.t"))


def test_times_are_written_and_read_as_they_are_here(cluster):
    lengths = [0, 1, -500_000, 10_000_000, 60_250_000, 3_600_000_000, -91_800_000_000, 36_000_123_400, 10**15]
    holding(cluster, [timedelta(microseconds=each) for each in lengths], span="interval day to second")
    moment, clock = "(TIMESTAMP '0100-01-01T00:00:00Z' + span)", "(TIME '00:00' + span)"
    texts = [f"CStr({each})" for each in ("span", moment, clock, f"to_date({moment})", "span * 1.5", "-span / 3")]
    assert cluster.pushed(columns_of([*texts, *(f"{part}({clock})" for part in ("HOUR", "MINUTE", "SECOND"))], "d.t"))

    spellings = ["2024-02-29", "2023-02-29", "0000-01-01", "2024-2-9", "2024-02-29\n", "epoch", "09:30", "24:00"]
    spellings += ["09:30:15.123456000", "2024-03-01T09:30", "2024-03-01T23:30:00.25+23:59", "2024-03-01T09:30-01:30"]
    spellings += ["2024-02-30T09:30Z", "2024-03-01 09:30", "PT1H", "-p1dt-2h3m4.5s", "P", "P1DT", f"PT{NINES}S"]
    spellings += ["P2W", "p1w7d", "P0Y0M14D", "P0Y", "P1M"]
    holding(cluster, [*spellings, " TRUE ", "false", "yes", None], s="string")
    texts = [f"TRY_CAST(s AS {kind})" for kind in ("DATE", "TIME", "TIMESTAMP")]
    texts += ["s = true", "s = false", "s = DURATION 'PT1H'", "s = DURATION '-PT22H3M4.5S'", "s = DURATION 'P14D'"]
    assert cluster.pushed(columns_of(["s", *texts], "d.t"))


def test_arrays_and_structs(cluster):
    cluster.create(
        t="""SELECT col1 AS id, col2 AS tags, col3 AS r FROM VALUES
        (1, ARRAY(1.5, NULL), NAMED_STRUCT('a', 1, 'b', 'x')), (2, ARRAY(), NAMED_STRUCT('a', NULL, 'b', NULL)),
        (3, NULL, NULL), (4, ARRAY(1.5, NULL), NAMED_STRUCT('a', 1, 'b', 'x'))"""
    )
    texts = ["tags = [1.50, NULL]", "id ∈ tags", "r.a", "r = {a: 1, b: 'x'}", "r = {b: 'x', a: 1}", "CStr([r])"]
    assert cluster.pushed(columns_of([*texts, "Entries(r)", "IIf(id > 1, tags, [id])"], "d.t"))
    assert len(cluster.pushed("δ (π tags, r (d.t))")) == 3
    assert len(cluster.pushed("μ OUTER tags WITH ORDINALITY at (d.t)")) == 6


def test_a_sample_is_drawn_there_and_only_once(cluster):
    cluster.create(t="SELECT id FROM RANGE(4000)")
    half, few = "γ COUNT(*) → n (SAMPLE 0.5 (d.t))", "SAMPLE 7 ROWS (d.t)"
    assert cluster.plan(half).startswith("PushedScan") and cluster.plan(few).startswith("PushedScan")
    assert 1500 < cluster.values(half)[0] < 2500
    assert len(set(cluster.values(few))) == 7
    counts = dict(cluster.rows("γ ROLLUP (odd), COUNT(*) → n (π Mod(id, 2) → odd (SAMPLE 0.5 (d.t)))"))
    assert counts[None] == counts[0] + counts[1]


GUARDED = [
    "σ 10 / x > 1 (d.sound) ⨝ x = y d.faulty",
    "σ share > 1 (π x, 10 / x → share (d.sound)) ⨝ x = y d.faulty",
    "σ 10 / y > 1 (d.sound ⨝ x = y d.faulty)",
    "d.sound ⨝ x = y ∧ 10 / (x + y) > 1 d.faulty",
    "d.faulty ⋉ x = y ∧ 10 / (x + y) > 1 d.sound",
    "σ 10 / y > 1 (σ n > 1 (γ y, COUNT(*) → n (d.faulty)))",
    "π n / total (σ total ≠ 0 (γ y, COUNT(*) → n, SUM(y) → total (d.faulty)))",
    "δ (π n / total (σ total ≠ 0 (γ y, COUNT(*) → n, SUM(y) → total (d.faulty))))",
    "π 10 / y (OFFSET 1 (τ y (d.faulty)))",
    "π 10 / y (λ 1, 2 (τ y (d.faulty)))",
    "π 10 / y (λ 2 (τ y DESC (d.faulty)))",
    "π 10 / y (TOP 1 y DESC PER k (π y, Mod(y, 2) → k (d.faulty)))",
    "π 10 / y (d.faulty ∩ d.sound)",
    "γ SUM(10 / y) (d.faulty ⋉ x = y d.sound)",
]


@pytest.mark.parametrize("query", GUARDED)
def test_what_can_fail_meets_only_its_own_rows(cluster, query):
    sound, faulty = rows_as_query({"x": "int"}, [[1], [2]]), rows_as_query({"y": "int"}, [[0], [1], [2], [2]])
    assert cluster.create(sound=sound, faulty=faulty).pushed(query)


def test_an_error_has_our_words(cluster):
    holding(cluster, [0], x="int")
    with pytest.raises(relix.QueryExecutionError, match=r"division by zero in 1 / x$"):
        cluster.rows("π 1 / x (d.t)")


def test_a_deep_query_is_answered(cluster):
    holding(cluster, [1, 2], x="int")
    query = "d.t"
    for _ in range(50):
        query = f"λ 5 (σ x > 0 (δ (π Mod(x + 1, 7) + 1 → x ({query}))))"
    assert cluster.agreed(query)
    assert cluster.agreed(f"π {'Abs(1 - ' * 20}x{')' * 20} (d.t)")


def test_nearly_equal_numbers_and_the_empty_set(spark, tmp_path):
    big = 2**53
    pq.write_table(pa.table({"n": [big + 1, None], "x": [float(big), None]}), tmp_path / "t.parquet")
    expected = {f"x = {big + 1}": (False, None), f"x < {big + 1}": (True, None), "n ∉ {}": (True, True)}
    with relix.open(spark=spark) as db:
        db.read_parquet(tmp_path / "t.parquet")
        pushed = db.relation(columns_of(expected, "τ n (t)"))
        assert pushed.optimized().explain().startswith("PushedScan")
        assert rows(pushed) == list(zip(*expected.values(), strict=True))
        assert rows(db.relation(columns_of(["n = x", "n > x"], "τ n (t)"))) == [(False, True), (None, None)]
