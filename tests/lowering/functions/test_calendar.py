"""The calendar's functions at its edges, on columns and on constants, against the reference."""

from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import pytest

import relix
from tests.properties.reference import expressions as e
from tests.properties.reference.calendar import DATE_PATTERNS, MONTHS, SECONDS, ZONES
from tests.properties.reference.functions import EXACT
from tests.support.lowering import column, rows, value

DAYS = ["0002-01-01", "1582-10-10", "1900-02-28", "1969-12-31", "2020-12-31", "2021-01-03", "2024-01-31", "2024-02-29"]
DAYS += ["2024-03-31", "2024-12-30", "9998-11-30"]
CLOCKS = ["00:00:00", "23:59:59.999999", "12:00:00.012", "09:05:07"]
MOMENTS = [datetime.fromisoformat(f"{day}T{CLOCKS[n % 4]}Z") for n, day in enumerate(DAYS)]
OTHER = datetime(2024, 3, 4, 0, 0, 1, tzinfo=UTC)

X = object()
CALLS = [
    *((name, X) for name in ("YEAR", "DOW", "ISODOW", "DOY", "QUARTER", "WEEK", "ISOYEAR", "EPOCH", "LAST_DAY")),
    *(("DATEDIFF", unit, X, OTHER) for unit in MONTHS | SECONDS),
    *(("DATEADD", unit, Fraction(n), X) for unit in ("year", "q", "month", "week", "day") for n in (-1, 1)),
    *(("DATEADD", unit, Fraction(-86400 // SECONDS[unit]), X) for unit in ("hour", "minute", "second")),
    *(("ADD_MONTHS", X, Fraction(n)) for n in ("-1", "0", "1.9", "12")),
    *((name, X, timedelta(days=2)) for name in ("DATE_ADD", "DATE_SUB")),
    *(("TO_CHAR", X, pattern) for pattern in DATE_PATTERNS),
]


def written(call, subject):
    name, *arguments = call
    return f"{name}({', '.join(subject if each is X else str(e.literal(each)) for each in arguments)})"


def expected(x):
    return tuple(EXACT[name](*(x if each is X else each for each in arguments)) for name, *arguments in CALLS)


@pytest.fixture(params=["date", "timestamp"])
def subjects(request):
    return MOMENTS if request.param == "timestamp" else [each.date() for each in MOMENTS]


def test_columns(db, subjects):
    table = db.table("T", [{"x": each} for each in [*subjects, None]])
    found = table.project(*(written(call, "x") for call in CALLS)).to_list()
    assert [tuple(row) for row in found] == [expected(each) for each in [*subjects, None]]


def test_constants(db, subjects):
    for x in subjects[::2]:
        (found,) = db.relation(f"π {', '.join(written(call, str(e.literal(x))) for call in CALLS)} (UNIT)").to_list()
        assert tuple(found) == expected(x)


def test_units_counts_and_patterns_may_differ_by_row(db):
    units = [*MONTHS, *SECONDS, None]
    given = [
        {"u": unit, "n": n - 5, "x": MOMENTS[1 + n % 9], "p": [*DATE_PATTERNS, None][n % 7]}
        for n, unit in enumerate(units)
    ]
    calls = "DATEADD(u, n, x)", "DATEDIFF(u, x, DATE '2024-03-04')", "ADD_MONTHS(x, n)", "TO_CHAR(x, p)"
    assert [tuple(row) for row in db.table("T", given).project(*calls).to_list()] == [
        (
            EXACT["DATEADD"](u, Fraction(n), x),
            EXACT["DATEDIFF"](u, x, OTHER.date()),
            EXACT["ADD_MONTHS"](x, Fraction(n)),
            EXACT["TO_CHAR"](x, p),
        )
        for u, n, x, p in (row.values() for row in given)
    ]


def test_dates_are_made_from_columns():
    parts = "P := csv[\ny, m, d\n2024, 2, 29.9\n1, 1, 1\n9999, 12, 31\n0, , 1\n];"
    assert column("π DATEFROMPARTS(y, m, d) (P)", parts) == [date(2024, 2, 29), date.min, date.max, None]


def test_a_zones_clock_follows_its_changes(db):
    moments = [datetime(2024, 3, 10, 6, 59, 59, 999999, UTC), datetime(2024, 3, 10, 7, tzinfo=UTC), None]
    given = [{"ts": each, "zone": zone} for each in moments for zone in ZONES]
    found = db.table("T", given).project("ts AT TIME ZONE UCase(zone)", "TIMEZONE('america/new_york', ts)").to_list()
    assert [tuple(row) for row in found] == [
        tuple(EXACT["TIMEZONE"](zone, each["ts"]) for zone in (each["zone"], "America/New_York")) for each in given
    ]


def test_a_long_pattern_is_written_whole():
    assert value(f"TO_CHAR(DATE '2024-05-07', '{'DD ' * 2000}')") == "07 " * 2000


def test_a_mixed_column_keeps_each_kind():
    query = "π DATEADD(day, 1, x) (μ x (π [DATE '2024-02-29', TIMESTAMP '2024-02-29T10:00:00Z'] → x (UNIT)))"
    assert column(query) == [date(2024, 3, 1), datetime(2024, 3, 1, 10, tzinfo=UTC)]


FAULTS = {
    "MAKE_DATE(2023, 2, 28 + n)": "MAKE_DATE: there is no date of year 2023, month 2, day 29",
    "MAKE_DATE(1 - n, 1, 1)": "no date of year 0",
    "MAKE_DATE(2024, 13, n)": "month 13",
    "MAKE_DATE(2023, 4, 31)": "day 31",
    "DATEADD('fortnight', n, d)": "DATEADD takes year, .* not 'fortnight'",
    "DATEDIFF(`s`, d, d)": "DATEDIFF takes year, .* not 'BST'",
    "DATEADD(hour, n, d)": "DATEADD cannot move a DATE by part of a day",
    "DATE_SUB(d, INTERVAL 36 HOURS)": "DATE_SUB cannot move a DATE by part of a day",
    "DATEADD(day, n, DATE '9999-12-31')": "outside the years 1 to 9999",
    "DATEADD(year, -2024, d)": "outside the years 1 to 9999",
    "DATEADD(year, 2147483647, d)": "outside the years 1 to 9999",
    "DATEADD(week, 2147483647 * n, d)": "outside the years 1 to 9999",
    "DATEADD(day, 2147483648, d)": "32 bits",
    "ADD_MONTHS(d, 96000)": "ADD_MONTHS gives a date outside",
    "NOW() AT TIME ZONE s": "TIMEZONE needs a zone .* not 'BST'",
    **{f"TIMEZONE('{zone}', NOW())": "TIMEZONE needs a zone" for zone in ("+02:00", "Etc/GMT+2", "Mars/Olympus", "")},
}
ONE_ROW = "T := { π 1 → n, DATE '2024-02-29' → d, 'BST' → s (UNIT) };"


@pytest.mark.parametrize("call", FAULTS)
def test_a_fault_is_an_error_only_on_a_row(call):
    with pytest.raises(relix.QueryExecutionError, match=FAULTS[call]):
        rows(f"π {call} (T)", ONE_ROW)
    assert rows(f"π {call} (σ n = 2 (T))", ONE_ROW) == []


@pytest.mark.parametrize(
    "call",
    [
        *("DOW('2024-01-01')", "WEEK(TIME '10:00')", "EPOCH(1)", "DATE_ADD(d, 1)", "TIMEZONE('UTC', d)"),
        *("EXTRACT(HOUR FROM d)", "TO_CHAR(TIME '10:00', 'HH')", "DATEADD(`d`, 1, d)"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(db, call):
    with pytest.raises(relix.AnalysisError, match="needs a"):
        db.define(ONE_ROW).relation(f"π {call} (T)")


def test_a_def_may_take_the_name_of_a_newer_function():
    assert value("age(DATE '2000-01-01')", "def age(born: DATE): NUMBER := { 2024 - YEAR(born) };") == 24
