"""Each analytic operator on 5 million rows, beside the DuckDB SQL that an expert would write for it."""

import tempfile
from typing import NamedTuple

import duckdb

import relix
from tests.bench.timing import best_of, print_table, verdict

ROWS = 5_000_000
MOST_OF_PEER, MOST_OF_A_TENTH = 2, 15

# `i` counts the rows. hash() stands in for chance, so each run has the same data. Times are distinct within a key.
TABLES = {
    "events": """
        SELECT i AS id, CAST(hash(i) % ({rows} // 500) AS BIGINT) AS who, 'k' || hash(i + 1) % 8 AS kind,
               make_timestamp(1700000000000000 + i * 7919 % {rows} * 1000000) AS ts,
               CAST(hash(i + 2) % 100000 * 0.01 AS DECIMAL(9, 2)) AS amount
        FROM range({rows}) t(i)""",
    "prices": """
        SELECT CAST(hash(i + 3) % ({rows} // 500) AS BIGINT) AS owner,
               make_timestamp(1700000000000000 + i * 7919 % {rows} * 1000000) AS since, i AS price
        FROM range({rows}) t(i)""",
    "calls": "SELECT i AS call, i * 7919 % {rows} * 10 AS began, began + 3 AS ended FROM range({rows}) t(i)",
    "shifts": "SELECT i AS shift, i * 100 - 1 AS opens, opens + 55 AS closes FROM range({rows} // 10) t(i)",
    "skills": """
        SELECT CAST(hash(i) % ({rows} // 50) AS BIGINT) AS person, CAST(hash(i + 1) % 40 AS BIGINT) AS skill
        FROM range({rows}) t(i)""",
    "required": "SELECT i * 3 AS skill FROM range(5) t(i)",
    "people": "SELECT i AS member FROM range({rows} // 500) t(i)",
}
FUNCTIONS = "def dearest(p: NUMBER): RELATION := { π id, amount (λ 3 (τ amount DESC, id (σ who = p (events)))) };"


class Work(NamedTuple):
    name: str
    relix: str
    sql: str
    unchecked: tuple[str, ...] = ()


WORK = [
    Work(
        "ASOF",
        "π id, price (events ASOF who = owner ∧ ts ≥ since prices)",
        "SELECT id, price FROM events ASOF LEFT JOIN prices ON who = owner AND ts >= since",
    ),
    Work(
        "IJOIN",
        "π call, shift (calls IJOIN DURING (began, ended, opens, closes) shifts)",
        "SELECT call, shift FROM calls JOIN shifts ON opens < began AND ended < closes",
    ),
    Work(
        "WINDOW",
        "π id, before (WINDOW LAG(amount) SORT ts PER who AS before (events))",
        "SELECT id, lag(amount) OVER (PARTITION BY who ORDER BY ts) AS before FROM events",
    ),
    Work(
        "TOP",
        "π id, who, amount (TOP 3 amount DESC PER who (events))",
        "SELECT id, who, amount FROM events QUALIFY row_number() OVER (PARTITION BY who ORDER BY amount DESC) <= 3",
        # Relix settles ties by input order. This SQL does not, which makes it several times faster than one that does.
        unchecked=("id",),
    ),
    Work(
        "SESSIONIZE",
        "π id, visit (SESSIONIZE ts GAP DURATION 'PT30M' PER who AS visit (events))",
        """SELECT id, 1 + sum(starts) OVER (PARTITION BY who ORDER BY ts ROWS UNBOUNDED PRECEDING) AS visit FROM (
             SELECT id, who, ts, CASE WHEN ts - lag(ts) OVER (PARTITION BY who ORDER BY ts) > INTERVAL 30 MINUTE
                                      THEN 1 ELSE 0 END AS starts FROM events)""",
    ),
    Work(
        "DOWNSAMPLE",
        "DOWNSAMPLE ts BY '1h' USING SUM PER kind (π kind, ts, amount (events))",
        "SELECT kind, time_bucket(INTERVAL 1 HOUR, ts) AS bucket, sum(amount) AS sum_amount FROM events GROUP BY ALL",
    ),
    Work(
        "PIVOT",
        "PIVOT amount BY kind PER who (events)",
        "PIVOT events ON kind USING arg_max(amount, id) GROUP BY who",
    ),
    Work(
        "÷",
        "skills ÷ required",
        """SELECT person FROM skills SEMI JOIN required USING (skill)
           GROUP BY person HAVING count(DISTINCT skill) = (SELECT count(*) FROM required)""",
    ),
    Work(
        "LATERAL",
        "people LATERAL dearest(member)",
        """SELECT member, id, amount FROM people JOIN events ON who = member
           QUALIFY row_number() OVER (PARTITION BY member ORDER BY amount DESC, id) <= 3""",
    ),
]


def measure(rows, names=None, runs=3):
    """Seconds for Relix and for the peer, by operator, from query text over Parquet to an Arrow table."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer, relix.open(base_dir=folder) as db:
        peer.execute("SET TimeZone = 'UTC'")
        for name, query in TABLES.items():
            peer.execute(f"COPY ({query.format(rows=rows)}) TO '{folder}/{name}.parquet'")
            peer.execute(f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet'")
        db.define("".join(f'source {name} from parquet("{name}.parquet");' for name in TABLES) + FUNCTIONS)
        times = {}
        for work in WORK:
            if names is None or work.name in names:
                ours, found = best_of(runs, lambda work=work: db.relation(work.relix).to_arrow())
                theirs, expected = best_of(runs, lambda work=work: peer.sql(work.sql).to_arrow_table())
                expected = expected.drop_columns(work.unchecked)
                assert_same_rows(peer, found.select(expected.column_names), expected)
                times[work.name] = ours, theirs
        return times


def assert_same_rows(peer, found, expected):
    assert found.num_rows == expected.num_rows > 0
    assert peer.sql("SELECT count(*) FROM (FROM found EXCEPT ALL FROM expected)").fetchall() == [(0,)]


def main():
    small, large = measure(ROWS // 10), measure(ROWS)

    def line(name):
        ours, theirs = large[name]
        ratio, growth = ours / theirs, ours / small[name][0]
        met = verdict(ratio <= MOST_OF_PEER and growth <= MOST_OF_A_TENTH)
        return name, f"{ours:.2f}", f"{theirs:.2f}", f"{ratio:.2f}×", f"{growth:.1f}×", met

    header = (
        "Operator",
        "Relix, s",
        "SQL, s",
        f"Ratio (≤ {MOST_OF_PEER}×)",
        f"To a tenth (≤ {MOST_OF_A_TENTH}×)",
        "Target",
    )
    print_table(f"Operators on {ROWS:,} rows", header, map(line, large))
