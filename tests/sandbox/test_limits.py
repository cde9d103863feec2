"""The bounds on a sandbox's work and output, and `max_processed_rows`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import relix

NUMBERS = """
source N from generator { name: "Range", lo: "1", hi: "100" };
source Huge from generator { name: "Range", lo: "1", hi: "1000000000000000" };
source Naturals from generator { name: "Naturals" };
source Primes from generator { name: "Primes" };
"""
PROCESSED = "the max_processed_rows limit"


def processing(most, folder):
    db = relix.open(base_dir=folder, max_processed_rows=most, timeout=20).define(NUMBERS)
    return db.connection("shop", "sqlite:///shop.db")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("π n + 1 (N)", 100),
        ("λ 5 (π n + 1 (Huge))", 5),
        ("σ n ≤ 10 (N)", 100 + 10),
        ("γ SUM(n) (σ n ≤ 10 (N))", 100 + 10 + 1),
        ("γ COUNT(*) (N × π n → m (σ n ≤ 3 (N)))", 100 + 100 + 3 + 300 + 1),
        ("N ⨝ n + m < 0 π n → m (N)", 100 + 100 + 100 * 100),
        ("N ⨝ n = m π n + 90 → m (N)", 100 + 100 + 10),
        ("μ a (π GENERATE_SERIES(1, 50) → a (UNIT))", 50),
        ("π item (shop.orders)", 3),
        ("γ COUNT(*) (shop.orders × shop.logins)", 1),
    ],
)
def test_processed_rows_are_counted_exactly(folder, text, rows):
    with processing(rows, folder) as db:
        query = db.relation(text).as_written()
        assert query.to_list() == query.to_list()
    if rows > 1:
        with processing(rows - 1, folder) as db, pytest.raises(relix.QueryExecutionError, match=PROCESSED):
            db.relation(text).as_written().to_list()


@pytest.mark.parametrize(
    "text",
    [
        "γ SUM(n) (Huge)",
        "σ n * n = 2 (Huge)",
        "λ 1 (σ n % 7 = 9 (Naturals))",
        "TOP 1 n DESC (Huge)",
        "γ COUNT(*) (σ n < 1000000000000000 (Primes))",
        "γ COUNT(*) (N × π n → a (N) × π n → b (N) × π n → c (N) × π n → d (N) × π n → e (N) × π n → f (N))",
        "FIX R (N, π n + 100 → n (R))",
        "ITERATE R (N, π n + 1 → n (R)) ROUNDS 1000000000",
        "CLOSURE n, m (π n, n + 1 → m (λ 1000 (Huge)))",
        "γ COUNT(*) (N LATERAL above(n))",
    ],
)
def test_endless_work_stops_at_the_limit(folder, text):
    with processing(3000, folder) as db:
        db.define("def above(k: NUMBER): RELATION := { π n → m (σ n > k (N)) };")
        with pytest.raises(relix.QueryExecutionError, match=PROCESSED):
            db.relation(text).to_list()
        assert db.relation("N").count() == 100


def test_a_source_is_not_read_to_its_end():
    given = []

    def rows():
        for number in range(10**9):
            given.append(number)
            yield (number,)

    with relix.open(max_processed_rows=10) as db, pytest.raises(relix.QueryExecutionError, match=PROCESSED):
        db.source("S", {"n": "NUMBER"}, rows).sort("n").to_list()
    assert len(given) < 300_000


def streamed(query):
    with query.stream() as stream:
        found = list(stream)
    assert stream.truncated
    return found


@pytest.mark.parametrize("text", ["τ n DESC (N)", "Naturals", "Huge"])
@pytest.mark.parametrize(
    "terminal",
    [
        relix.Relation.to_list,
        relix.Relation.to_arrow,
        streamed,
        lambda query: query.to_batches().read_all(),
        lambda query: query.optimized().to_list(),
        lambda query: query.as_written().to_list(),
    ],
)
def test_each_terminal_says_that_it_was_cut(sandboxed, text, terminal):
    with pytest.warns(relix.TruncationWarning, match="cut at 3 rows") as warned:
        assert len(terminal(sandboxed(NUMBERS, maxOutputRows=3).relation(text))) == 3
    assert [each.filename for each in warned] == [__file__]


@pytest.mark.filterwarnings("error::relix.TruncationWarning")
def test_a_result_that_just_fits_is_whole(sandboxed):
    result = sandboxed(NUMBERS, maxOutputRows=100).relation("N").run()
    assert len(result.rows) == 100 and not result.truncated


def test_the_cut_falsifies_nothing(sandboxed, capsys):
    db = sandboxed(NUMBERS, maxOutputRows=1)
    numbers = db.relation("τ n DESC (N)")
    result = numbers.run()
    assert (result.rows[0][0], result.truncated) == (100, True)
    assert [each.code for each in result.events[-2:]] == ["TRUNCATED", "ROWS"]
    assert (numbers.count(), db.from_sql("SELECT sum(n) FROM N").scalar()) == (100, 5050)
    assert db.materialize("Kept", numbers).count() == 100
    assert db.relation("γ SUM(n) (N)").contributors()["N"].count() == 100
    with pytest.raises(relix.QueryExecutionError, match="has more"):
        numbers.scalar()
    with pytest.raises(relix.QueryExecutionError, match="maxOutputRows"):
        numbers.provenance("counting")
    numbers.show()
    assert capsys.readouterr().out.endswith("(the first 1 row; cut by the sandbox)\n")
    assert "cut by the sandbox" in result._repr_html_()


def test_there_are_limits_where_the_settings_are_silent(sandboxed):
    db = sandboxed(NUMBERS)
    assert db.relation("Huge").to_arrow().num_rows == 10_000
    assert db.from_sql("SELECT count(*) FROM range(1000000)").scalar() == 1_000_000
    with pytest.raises(relix.QueryExecutionError, match=PROCESSED):
        db.relation("λ 20000 (Huge) ⨝ n + m < 0 π n → m (λ 20000 (Huge))").to_list()
    with pytest.raises(relix.AnalysisError, match="100,000 characters"):
        db.relation("N" + " " * 100_000)


@pytest.mark.parametrize(
    ("option", "limit", "text"),
    [
        ("max_fixpoint_rounds", "maxFixpointRounds", "FIX R (N, π n + 100 → n (R))"),
        ("max_materialized_rows", "maxMaterializedRows", "γ SUM(n) (N)"),
        ("max_processed_rows", "maxProcessedRows", "N"),
    ],
)
def test_an_option_can_only_tighten_a_limit(sandboxed, option, limit, text):
    for own, sandboxes in ((3, 5000), (5000, 3)):
        with pytest.raises(relix.QueryExecutionError, match=f"than 3 .* {option} limit"):
            sandboxed(NUMBERS, {option: own}, **{limit: sandboxes}).relation(text).to_list()


@pytest.mark.parametrize(("own", "millis"), [(0.3, 60_000), (60, 300)])
def test_the_shorter_timeout_holds(sandboxed, own, millis):
    db = sandboxed(NUMBERS, {"timeout": own}, timeoutMillis=millis, maxProcessedRows=10**15)
    with pytest.raises(relix.QueryExecutionError, match=r"timeout of 0\.3 s"):
        db.relation("σ n * n = 2 (Huge)").to_list()


@pytest.mark.parametrize(("own", "most"), [("20MB", 10**9), ("8GB", 20_000_000), ("-1", 20_000_000)])
def test_memory_and_spill_are_bounded(sandboxed, own, most):
    db = sandboxed(NUMBERS, {"memory_limit": own}, maxMemoryBytes=most, maxSpillBytes=1_000_000)
    with pytest.raises(relix.QueryExecutionError, match=r"(?i)memory"):
        db.relation("γ COUNT(*) (δ (π n * 7919 % 100000007 (λ 9000000 (Huge))))").to_list()


def test_each_text_is_measured_before_it_is_parsed(sandboxed, folder):
    db, text = sandboxed(maxInputChars=20), "(" * 21
    (folder / "long.relix").write_text(text)
    for call in (db.relation, db.from_sql, db.script, db.define, lambda _: db.load("long.relix")):
        with pytest.raises(relix.AnalysisError, match="maxInputChars"):
            call(text)
    assert ["maxInputChars" in each.message for each in db.validate(text)] == [True]


def nested(template, times, start):
    for _ in range(times):
        start = template.format(start)
    return start


ARRAY = "π GENERATE_SERIES(1, n * 1000) → a (λ 1 (N))"
TEXT = 'π REPEAT("ab", 20000 + n) → s, n (λ 3 (N))'


@pytest.mark.parametrize(
    "text",
    [
        'π Len(REPEAT("a", 99000000)) (UNIT)',
        'π Len(LPAD("a", 90000000 + n)) (N)',
        'γ MAX(Len(REPEAT("a", 900000 + n))) (λ 2000 (Huge))',
        f'π Len(Replace(s, "a", s)) ({TEXT})',
        f'π Len(REGEXP_REPLACE(s, "a", s)) ({TEXT})',
        f"π Len(ARRAY_TO_STRING(GENERATE_SERIES(1, 100000), s)) ({TEXT})",
        f"π LEVENSHTEIN(s, REVERSE(s)) ({TEXT})",
        f"π Len(s) ({nested('π s + s → s ({})', 12, TEXT)})",
        f"π Len({nested('TO_HEX(TO_UTF8({}))', 12, 's')}) ({TEXT})",
        f"π ARRAY_LENGTH(a) ({nested('π ARRAY_CAT(a, a) → a ({})', 12, ARRAY)})",
        'ITERATE R (π "ab" → s (UNIT), π CONCAT(s, s, s, s) → s (R)) ROUNDS 40',
        "π ARRAY_LENGTH(GENERATE_SERIES(1, 2000000000)) (UNIT)",
        "π ARRAY_LENGTH(GENERATE_SERIES(DATE '0001-01-01', DATE '9999-01-01')) (UNIT)",
        'γ MAX(Len(Mid(REPEAT("a", 900000), n))) (λ 2000 (Huge))',
        'π REPEAT("a", 900000) (λ 2000 (Huge))',
    ],
    ids=lambda text: text[:40],
)
def test_large_values_are_refused_before_they_are_built(sandboxed, text):
    with pytest.raises(relix.QueryExecutionError, match=r"building an? (text|array) of over|bytes at once"):
        sandboxed(NUMBERS).relation(text).to_list()


def test_a_database_is_not_asked_to_build_them(sandboxed):
    db = sandboxed('connection shop from database { url: "sqlite:///shop.db" };')
    query = db.relation(f"π Len(item) ({nested('π item + item → item ({})', 20, 'shop.orders')})")
    assert "checks the size" in query.explain()
    with pytest.raises(relix.QueryExecutionError, match="building a text"):
        query.to_list()


def test_values_of_a_usual_size_are_as_they_are_outside(sandboxed):
    text = """γ k, COLLECT(t) → ts, COUNT(*) → c (τ t (π Left(CStr(n), 1) + "-" → k,
        UCase(Replace(REPEAT("ab", 100 * n), "b", CStr(n))) + CStr([n, n]) → t (N)))"""
    with relix.open() as outside:
        assert sorted(sandboxed(NUMBERS).relation(text).to_list()) == sorted(
            outside.define(NUMBERS).relation(text).to_list()
        )


def test_preparing_a_query_has_a_timeout_too(sandboxed):
    db = sandboxed(NUMBERS + "def f0(x: NUMBER): RELATION := { σ n > x (N) };", timeoutMillis=500)
    doubling = (f"def f{k + 1}(x: NUMBER): RELATION := {{ f{k}(x + 1) ⊎ f{k}(x * 2) }};" for k in range(30))
    for terminal in (relix.Relation.to_list, relix.Relation.explain):
        with pytest.raises(relix.QueryExecutionError, match="timeout"):
            terminal(db.define("".join(doubling)).relation("f30(1)"))


def test_a_row_cannot_be_doubled_without_end(db):
    with pytest.raises(relix.AnalysisError, match="more than 100,000 columns and fields"):
        db.relation(nested("π {{a: n, b: n}} → n ({})", 30, "π 1 → n (UNIT)"))


def test_each_thread_s_queries_have_their_own_counts(sandboxed):
    db = sandboxed(NUMBERS, maxProcessedRows=150)

    def total(most):
        try:
            return db.relation(f'γ SUM(Len(REPEAT("a", 300 + n))) (σ n ≤ {most} (N))').scalar()
        except relix.QueryExecutionError as error:
            return PROCESSED in str(error)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, [2, 90] * 12)) == [603, True] * 12
