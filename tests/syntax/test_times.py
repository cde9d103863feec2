"""INTERVAL, EXTRACT, AT TIME ZONE and bare units."""

from datetime import timedelta

import pytest

from relix.errors import ParseError
from relix.syntax.parser.parse import parse_relation
from relix.syntax.render.renderer import render

INTERVALS = {
    "2 weeks 1 day 03:30": timedelta(days=15, hours=3.5),
    "1.5H 2mins -3 secs": timedelta(minutes=92, seconds=-3),
    "1 w 0:00:01.25 ago": -timedelta(days=7, seconds=1.25),
    "1 day -02:00": timedelta(hours=22),
    "-1:30": timedelta(hours=-1.5),
    "5 m": timedelta(minutes=5),
    "P1W1DT1S": timedelta(days=8, seconds=1),
    "P0Y0M2D": timedelta(days=2),
}
SAME = {
    "π INTERVAL '3' DAY, interval -2.5 hours (R)": "π DURATION 'P3D', DURATION 'PT-2H-30M' (R)",
    "π INTERVAL 0.5 MONTH, INTERVAL '0.05 year' (R)": "π DURATION 'P15D', DURATION 'PT0S' (R)",
    "A ⨝ x < INTERVAL '2 days' D": "A ⨝ x < DURATION 'P2D' D",
    "A ⨝ x < INTERVAL '2' D S": "A ⨝ x < DURATION 'P2D' S",
    "σ x = ANY (INTERVAL 1 DAY) (R)": "σ x = DURATION 'P1D' (R)",
    "π interval - 2, interval, extract, at (R)": "π `interval` - 2, `interval`, `extract`, `at` (R)",
    "A ⨝ x = y At": "A ⨝ x = y (At)",
    "π extract(isodow FROM a + b) (R)": "π ISODOW(a + b) (R)",
    "π a + b AT TIME ZONE z at time zone 'UTC' (R)": "π a + TIMEZONE('UTC', TIMEZONE(z, b)) (R)",
    "π DateDiff(d, d, n), TIMESTAMPADD(MI, 1, d) (R)": "π DateDiff('d', d, n), TIMESTAMPADD('MI', 1, d) (R)",
}


@pytest.mark.parametrize("text", INTERVALS)
def test_an_intervals_text(text):
    assert parse_relation(f"π INTERVAL '{text}' (R)").items[0].value.value == INTERVALS[text]


def test_a_typed_cell_is_read_as_an_interval(db, tmp_path):
    cells = "\n".join(["t", *INTERVALS])
    (tmp_path / "t.csv").write_text(cells)
    db.define('source F from csv("t.csv") { header: true, schema: { t: DURATION } };')
    db.define(f"I := csv[\n{cells}\n] schema {{ t: DURATION }};")
    for name in "FI":
        assert [t for (t,) in db.relation(name).to_list()] == list(INTERVALS.values())


def test_text_spells_a_duration_in_weeks(db):
    doubled = db.table("T", [{"t": "P2W"}, {"t": "-p1w1d"}]).project("t + DURATION 'PT0S'")
    assert [t for (t,) in doubled.to_list()] == [timedelta(days=14), timedelta(days=-8)]


@pytest.mark.parametrize("text", SAME)
def test_a_short_form_is_its_long_one(text):
    assert parse_relation(text) == parse_relation(SAME[text])


@pytest.mark.parametrize("call", ["DATEADD(`day`, 1, d)", "DATEADD(R.day, 1, d)", "DATEADD(u, 1, d)", "DATEDIFF(d, e)"])
def test_a_column_is_no_unit(call):
    text = f"π {call} (R)"
    assert render(parse_relation(text)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("INTERVAL '3'", "write it like '2 days'"),
        ("INTERVAL 'ago'", "write it like '2 days'"),
        ("INTERVAL '1:60'", "write it like '2 days'"),
        ("INTERVAL '5 ms'", "'ms' is none of the units"),
        ("INTERVAL 3 fortnights", "expected a unit such as DAY"),
        ("INTERVAL 1e30 DAY", "out of range"),
        ("EXTRACT(century FROM d)", "EXTRACT has no field 'century'"),
        ("EXTRACT('year' FROM d)", "the bare name of a field"),
    ],
)
def test_faults(text, message):
    with pytest.raises(ParseError, match=message):
        parse_relation(f"π {text} (R)")
