"""Calendar months and TIMESTAMPTZ. Postgres and Python's zoneinfo give the expected values where they can."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psycopg
import pyarrow as pa
import pytest

import relix
from relix import CalendarDuration
from tests.support.databases import execute

MOMENT = "TIMESTAMPTZ '2024-01-31T23:30:00.5-05:00'"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("DURATION 'P14M'", "P1Y2M"),
        ("DURATION '-P1M2D'", "P-1MT-48H"),
        ("INTERVAL '1.5 months'", "P1MT360H"),
        ("INTERVAL '1 year 2 hours ago'", "P-1YT-2H"),
        ("DATE '2024-01-31' + DURATION 'P1M1D'", "2024-03-01T00:00:00Z"),
        ("DURATION 'P1Y' + TIMESTAMP '2024-02-29T10:00:00.000000001Z'", "2025-02-28T10:00:00.000000001Z"),
        ("TIME '23:00' + DURATION 'P1MT2H'", "01:00"),
        ("DURATION 'P1M' - DURATION 'P30D'", "P1MT-720H"),
        ("DURATION 'P1M' - DURATION 'P1M'", "PT0S"),
        ("-DURATION 'P1M1D'", "P-1MT-24H"),
        ("DURATION 'P1M' * 1.5", "P1MT360H"),
        ("DURATION 'P1M' / 7", "PT102H51M25.714286S"),
        ("DURATION 'P1Y' / DURATION 'P1D'", "360"),
        ("DAYS(DURATION 'P1Y')", "360"),
        ("(DURATION 'P1M' = DURATION 'P30D')", "true"),
        ("(DURATION 'P30D' ∈ {DURATION 'P1M'})", "true"),
        ("(DURATION 'P1M' = 'P30D')", "true"),
        ("DATE_ADD(DATE '2024-01-31', INTERVAL 1 MONTH)", "2024-02-29"),
        ("DATE_SUB(DATE '2024-03-31', INTERVAL '1 month 1 day')", "2024-02-28"),
        ("AGE(DATE '2001-04-10', DATE '1957-06-13')", "P43Y9MT648H"),
        ("[DURATION 'P1M', DURATION 'PT1H']", "[P1M, PT1H]"),
        (MOMENT, "2024-01-31T23:30:00.5-05:00"),
        ("TIMESTAMP WITH TIME ZONE '0001-01-02T00:00Z'", "0001-01-02T00:00:00Z"),
        ("TIMESTAMPTZ '2024-03-01T09:00:00[Asia/Tokyo]'", "2024-03-01T09:00:00+09:00"),
        (f"{MOMENT} + DURATION 'P1M'", "2024-02-29T23:30:00.5-05:00"),
        (f"DURATION 'PT1H' + {MOMENT}", "2024-02-01T00:30:00.5-05:00"),
        (f"{MOMENT} - TIMESTAMP '2024-02-01T00:00Z'", "PT4H30M0.5S"),
        (f"({MOMENT} = TIMESTAMP '2024-02-01T04:30:00.5Z')", "true"),
        (f"({MOMENT} = TIMESTAMPTZ '2024-02-01T05:30:00.5+01:00')", "true"),
        (f"({MOMENT} > '2024-02-01T05:30+01:00')", "true"),
        (f"[DAY({MOMENT}), HOUR({MOMENT}), EPOCH({MOMENT})]", "[31, 23, 1706761800.5]"),
        (f"DATE_TRUNC('month', {MOMENT})", "2024-01-01T00:00:00-05:00"),
        (f"DATEADD(day, 1, {MOMENT})", "2024-02-01T23:30:00.5-05:00"),
        (f"TO_CHAR({MOMENT}, 'HH24:MI')", "23:30"),
        (f"to_timestamp({MOMENT})", "2024-02-01T04:30:00.500Z"),
        (f"CAST({MOMENT} AS DATE)", "2024-01-31"),
        (f"{MOMENT} AT TIME ZONE 'Asia/Kolkata'", "2024-02-01T10:00:00.5+05:30"),
        ("CAST(DATE '2024-03-01' AS TIMESTAMPTZ)", "2024-03-01T00:00:00Z"),
        ("CAST('2024-03-01 09:30+02' AS TIMESTAMP WITH TIME ZONE)", "2024-03-01T09:30:00+02:00"),
        (f"GREATEST({MOMENT}, TIMESTAMP '2024-02-01T04:00Z')", "2024-01-31T23:30:00.5-05:00"),
        (f"IsNull(NULLIF({MOMENT}, to_timestamp({MOMENT})))", "true"),
        ("IsNull(TRY_CAST('soon' AS TIMESTAMPTZ))", "true"),
        ("FROM_TZ(TIMESTAMP '2024-10-27T02:30', 'Europe/Paris')", "2024-10-27T02:30:00+01:00"),
        ("FROM_TZ(TIMESTAMP '2024-03-31T02:30', 'Europe/Paris')", "2024-03-31T03:30:00+02:00"),
        ("FROM_TZ(TIMESTAMP '1900-01-01T00:00', 'Europe/Paris')", "1900-01-01T00:00:00+00:09:21"),
    ],
)
def test_an_expression_has_its_value(db, capsys, expression, expected):
    relation = db.relation(f"π {expression} → v (UNIT)")
    assert db.relation(f"π CStr({expression}) → v (UNIT)").to_list() == [(expected,)]
    relation.show()
    assert expected in capsys.readouterr().out
    assert db.relation(relation.render()).to_list() == relation.to_list()


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("TIMESTAMPTZ '2024-03-01T09:30+25:00'", relix.ParseError, "not a valid TIMESTAMPTZ"),
        (f"FROM_TZ({MOMENT}, 'UTC')", relix.AnalysisError, "AT TIME ZONE"),
        ("FROM_TZ(TIMESTAMP '2024-03-01T09:30', 'Mars')", relix.QueryExecutionError, "'Mars'"),
        ("to_timestamptz('soon')", relix.QueryExecutionError, "'soon'"),
        ("to_timestamptz(TIMESTAMP '2024-03-01T09:30:00.000000001')", relix.QueryExecutionError, "nanoseconds"),
        ("DATE '9999-12-01' + DURATION 'P1M'", relix.QueryExecutionError, "9999"),
    ],
)
def test_a_mistake_is_named(db, expression, error, message):
    with pytest.raises(error, match=message):
        db.relation(f"π {expression} → v (UNIT)").to_list()


def test_months_are_read_and_computed_on_as_postgres_does(db, postgres_db):
    draw = random.Random(1)

    def moment():
        return datetime(1960, 1, 28) + timedelta(days=draw.randrange(30_000), seconds=draw.randrange(86_400))

    rows = (
        f"({n}, '{moment()}', '{moment()}', '{draw.randint(-30, 30)} mons {draw.randint(-99, 99)} hours')"
        for n in range(300)
    )
    execute(
        postgres_db,
        f"CREATE TABLE t (n int, a timestamp, b timestamp, i interval); INSERT INTO t VALUES {', '.join(rows)}",
    )
    db.connection("p", postgres_db)
    relation = db.relation("π n, a + i → c, a - i → d, AGE(a, b) → e, i * 2.5 → f, i + DURATION 'P1Y' → g (p.t)")
    relation.write_table("p.found")
    # Two intervals that are equal may still differ in their months.
    same = "(SELECT bool_and(x = y AND date_trunc('month', x) = date_trunc('month', y)) FROM (VALUES {}) v (x, y))"
    pairs = "(e, age(a, b)), (f, i * 2.5), (g, i + interval '1 year')"
    with psycopg.connect(postgres_db, options="-c TimeZone=UTC") as connection:
        query = f"SELECT count(*) FROM t JOIN found USING (n) WHERE c = a + i AND d = a - i AND {same.format(pairs)}"
        assert connection.execute(query).fetchall() == [(300,)]
        order = connection.execute("SELECT n FROM t ORDER BY i, n").fetchall()
    assert db.relation("π n (τ i, n (p.t))").to_list() == order


def test_constant_months_and_offsets_are_pushed(db, postgres_db):
    execute(postgres_db, "CREATE TABLE t (a timestamp); INSERT INTO t VALUES ('2024-01-31 12:00'), ('2024-02-15')")
    db.connection("p", postgres_db)
    relation = db.relation("γ COUNT(*) → n (σ a + DURATION 'P1M' < TIMESTAMPTZ '2024-02-29T13:01+01:00' (p.t))")
    assert relation.to_list() == [(1,)]
    assert "COUNT(*)" in str(relation.explain()).partition("SELECT")[2]


@pytest.mark.parametrize("kind", ["csv", "json", "inline", "duckdb", "sqlite"])
def test_a_source_gives_its_months(db, tmp_path, kind):
    texts = ["P1M2D", "PT1H", "P-1Y"]
    if kind == "csv":
        (tmp_path / "t.csv").write_text("n,span\n0,1 month 2 days\n1,PT1H\n2,P-1Y\n3,\n")
        table = db.read_csv("t.csv", schema={"n": "NUMBER", "span": "DURATION"})
    elif kind == "json":
        (tmp_path / "t.jsonl").write_text("".join(f'{{"n": {n}, "span": "{each}"}}\n' for n, each in enumerate(texts)))
        table = db.read_json("t.jsonl", schema={"n": "NUMBER", "span": "DURATION"})
    elif kind == "inline":
        db.define("T := [\n| n | span: DURATION |\n" + "".join(f"| {n} | {t} |\n" for n, t in enumerate(texts)) + "];")
        table = db.relation("T")
    else:
        texts = ["1 month 2 days", "1 hour", "-1 year"] if kind == "duckdb" else texts
        rows = ", ".join(map(str, enumerate(texts)))
        execute(
            url := f"{kind}:///{tmp_path}/t.db", f"CREATE TABLE t (n int, span INTERVAL); INSERT INTO t VALUES {rows}"
        )
        db.connection("d", url)
        table = db.relation("d.t")
    spans = table.select("n < 3").sort("n").project("span")
    expected = [(CalendarDuration(1, timedelta(days=2)),), (timedelta(hours=1),), (CalendarDuration(-12),)]
    assert spans.to_list() == expected
    assert spans.to_arrow()["span"].to_pylist() == ["P1MT48H", "PT1H", "P-1Y"]
    if kind in ("duckdb", "sqlite"):
        table.write_table("d.copied")
        assert db.relation("π span (τ n (d.copied))").to_list() == expected
    spans.write_csv("out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["span", "P1MT48H", "PT1H", "P-1Y"]


def test_months_are_written_whole_or_refused(db, tmp_path, mariadb_db):
    execute(mariadb_db, "CREATE TABLE clock (v time)")
    execute(url := f"duckdb:///{tmp_path}/t.db", "CREATE TABLE made (n int)")
    db.connection("m", mariadb_db)
    db.connection("d", url)
    relation = db.relation("π DURATION 'P-14MT0.000005S' → v (UNIT)")
    relation.write_table("m.fresh")
    relation.write_table("d.fresh")
    assert db.relation("m.fresh").to_list() == [("P-1Y-2MT0.000005S",)]
    assert db.relation("d.fresh").to_list() == relation.to_list()
    with pytest.raises(relix.RelixError, match=r"'v'.*calendar months"):
        relation.write_table("m.clock", "append")


@pytest.mark.parametrize("zone", ["America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia"])
def test_a_zone_gives_the_offsets_that_zoneinfo_has(db, zone):
    draw = random.Random(zone)
    moments = [datetime(1971, 1, 1, tzinfo=UTC) + timedelta(seconds=draw.randrange(1_600_000_000)) for _ in range(300)]
    db.table("T", pa.table({"t": moments}))
    found = db.relation(f"π to_timestamptz(t) AT TIME ZONE '{zone}' → v (T)").to_list()
    assert [each.isoformat() for (each,) in found] == [each.astimezone(ZoneInfo(zone)).isoformat() for each in moments]


def test_a_declared_column_keeps_its_offsets_and_compares_by_instant(db, tmp_path):
    (tmp_path / "t.csv").write_text(
        "n,at\n1,2024-03-01 09:30:00+02\n2,2024-03-01T07:30Z\n3,1969-12-31T23:59:59.999999-0330\n4,\n"
    )
    table = db.read_csv("t.csv", name="T", schema={"n": "NUMBER", "at": "TIMESTAMPTZ"})
    texts = ["1969-12-31T23:59:59.999999-03:30", "2024-03-01T09:30:00+02:00", "2024-03-01T07:30:00+00:00", None]
    for each in (table, db.materialize("Kept", table)):
        assert [at and at.isoformat() for _, at in each.sort("at", "n").to_list()] == texts
    assert db.relation("γ COUNT(*) → c (δ (π at (T)))").to_list() == [(3,)]
    assert db.relation("π CStr(m) → s (γ MIN(at) → m (T))").to_list() == [(texts[0],)]
    db.table("U", pa.table({"at": [datetime(2024, 3, 1, 7, 30, tzinfo=UTC)]}))
    assert db.relation("τ n (π n (T ⋈ U))").to_list() == [(1,), (2,)]
    assert db.relation("τ n (π n (σ at ∈ (π at (U)) (T)))").to_list() == [(1,), (2,)]
    assert table.to_arrow()["at"][0].as_py() == datetime(2024, 3, 1, 7, 30, tzinfo=UTC)
    execute(url := f"duckdb:///{tmp_path}/t.db", "CREATE TABLE made (n int)")
    db.connection("d", url)
    db.relation("T").write_table("d.t")
    assert db.relation("π at (σ n = 1 (d.t))").to_list() == [(datetime(2024, 3, 1, 7, 30, tzinfo=UTC),)]


def test_a_declared_column_names_what_it_cannot_read(db, tmp_path):
    (tmp_path / "t.csv").write_text("at\nsoon\n")
    with pytest.raises(relix.QueryExecutionError, match=r"column 'at' of T .* 'soon'"):
        db.read_csv("t.csv", name="T", schema={"at": "TIMESTAMPTZ"}).to_list()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π n (σ HOUR(at) = 9 (T ⋈ π at (U)))", [(1,)]),
        ("π n (σ CStr(span) = 'P1M' (T ⋈ π span (U)))", [(1,)]),
        ("σ HOUR(at) = 9 (π at (T) − π at (U))", []),
        ("π HOUR(at) (σ HOUR(at) = 9 (π at (σ n = 1 (T)) ∩ π at (U)))", [(9,)]),
        ("π HOUR(z), CStr(s) (T ⨝ at = z ∧ span = s (ρ V(z, s) (U)))", [(8, "PT720H")] * 2),
        ("π CStr(z) (π [at] → a (T) ⨝ a = z (π [at] → z (U)))", [("[2024-03-01T08:30:00+01:00]",)] * 2),
        ("π h (τ n (T LATERAL Hour_of(at)))", [(9,), (7,)]),
        ("π c (τ n (π n, (γ COUNT(*) → c (σ HOUR(U.at) < HOUR(T.at) (U))) → c (T)))", [(1,), (0,)]),
        ("π n (σ EXISTS (σ CStr(U.span) = CStr(T.span) (U)) (T))", [(2,)]),
    ],
)
def test_equal_values_do_not_stand_in_for_each_other(db, query, expected):
    db.define("""
        T := [
        | n | at: TIMESTAMPTZ | span: DURATION |
        | 1 | 2024-03-01T09:30+02:00 | P1M |
        | 2 | 2024-03-01T07:30Z | P30D |
        ];
        U := [
        | at: TIMESTAMPTZ | span: DURATION |
        | 2024-03-01T08:30+01:00 | P30D |
        ];
        def Hour_of(t: TIMESTAMPTZ): RELATION := { π HOUR(t) → h (UNIT) };
    """)
    assert db.relation(query).to_list() == expected


def test_a_calendar_duration_is_a_constant(db):
    assert db.relation("UNIT").project(relix.lit(CalendarDuration(1)).alias("v")).scalar() == CalendarDuration(1)


@pytest.mark.parametrize(
    ("within", "expected"), [("", 2), ("WITHIN DURATION 'PT1M'", None), ("WITHIN DURATION 'PT1H'", 2)]
)
@pytest.mark.parametrize("types", [("TIMESTAMPTZ", "TIMESTAMP"), ("TIMESTAMP", "TIMESTAMPTZ"), ("TIMESTAMPTZ",) * 2])
def test_an_as_of_join_goes_by_instants(db, types, within, expected):
    db.define(f"L := [\n| t: {types[0]} |\n| 2024-01-02T10:00+09:00 |\n];")
    rows = "| 1 | 2024-01-01T00:00Z |\n| 2 | 2024-01-02T00:00Z |\n| 3 | 2024-01-02T02:00Z |"
    db.define(f"R := [\n| m | z: {types[1]} |\n{rows}\n];")
    assert db.relation(f"π m (L ASOF t ≥ z {within} R)").to_list() == [(expected,)]


def test_a_python_function_is_not_given_a_clock_reading_for_an_instant(db):
    db.function("seconds_of", lambda moment: moment.timestamp(), ["TIMESTAMP"], "NUMBER")
    with pytest.raises(relix.AnalysisError, match="needs a timestamp"):
        db.relation(f"π seconds_of({MOMENT}) (UNIT)")


def test_rendered_constants_are_not_taken_for_a_document_s_fields(db, tmp_path):
    (tmp_path / "d.json").write_text('[{"n": 1}]')
    db.read_json("d.json", name="D")
    relation = db.relation("σ DATE 'infinity' > DATE '2024-01-01' ∧ DURATION 'P1M' > DURATION 'P1D' (D)")
    assert db.relation(relation.render()).count() == 1


def test_months_that_come_after_many_rows_are_written_and_streamed(db, postgres_db, tmp_path):
    execute(
        postgres_db,
        "CREATE TABLE t AS SELECT i, CASE i WHEN 200000 THEN interval '1 month' ELSE interval '1 hour' END AS span"
        " FROM generate_series(1, 200000) i",
    )
    spans = db.connection("d", postgres_db).relation("d.t")
    assert spans.write_csv("t.csv") == 200_000
    assert (tmp_path / "t.csv").read_text().endswith("199999,PT1H\n200000,P1M\n")
    assert sum(row["span"] == CalendarDuration(1) for row in spans.stream()) == 1
    assert {row["span"] for row in spans.select("i < 9").stream()} == {timedelta(hours=1)}


@pytest.mark.parametrize("text", ["PT0.000000001S", "P1MT1.0000005S", "1.0000005 seconds", "00:00:01.0000005"])
def test_a_duration_s_nanoseconds_are_not_cut(db, tmp_path, text):
    def read(text):
        (tmp_path / "t.csv").write_text(f"span\n{text}\n")
        return db.read_csv("t.csv", schema={"span": "DURATION"}).scalar()

    with pytest.raises(relix.ParseError, match="microsecond"):
        db.relation(f"π INTERVAL '{text}' (UNIT)")
    with pytest.raises(relix.QueryExecutionError, match="span"):
        read(text)
    whole = text.replace("0000005", "0000050").replace("000000001", "000001000")
    assert read(whole) == db.relation(f"π INTERVAL '{whole}' (UNIT)").scalar() != timedelta(0)
