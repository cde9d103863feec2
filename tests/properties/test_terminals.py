"""Every terminal gives the same values. `RELIX_TERMINALS=500`, or a range such as `70:71`, picks other seeds."""

import math
import os
import sqlite3
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pprint import pformat
from random import Random

import duckdb
import pytest

import relix
from tests.properties.generator.cases import generate
from tests.properties.generator.storage import store
from tests.properties.terminals import disagreements, is_same

SEEDS = range(*map(int, os.environ.get("RELIX_TERMINALS", "20").split(":")))

AWKWARD = {
    "integer": [0, -1, 2**53 + 1, 2**63 - 1, -(2**63)],
    "huge": [10**37 + 1, -(10**30), 2**64, 7],
    "decimal": [Decimal("0.1"), Decimal("-1234567890123456789.000000001"), Decimal("1E-18"), Decimal("100.00")],
    "short": [Decimal("0.05"), Decimal("-12.5"), Decimal("99999.999")],
    "float": [0.1 + 0.2, 1e300, 5e-324, -0.0, 1e21, 2.0, -1.5e-7],
    "nan": [math.nan, math.inf, -math.inf, 1.5],
    "text": [
        "",
        " ",
        "a,b",
        'say "hi"',
        "l1\r\nl2",
        "\r",
        "\t",
        "\\N",
        "null",
        "007",
        "=1+1",
        "é😀",
        "\x01",
        "_x000D_",
    ],
    "bytes": [b"", b"\0", b"\x12\x34", b"\x1e\x10", b"\xff\n,"],
    "flag": [True, False],
    "day": [date(1, 1, 1), date(1900, 2, 28), date(1900, 3, 1), date(2024, 2, 29), date(9999, 12, 31)],
    "clock": [time(0), time(9, 30), time(23, 59, 59, 999999), time(0, 0, 0, 1000)],
    "moment": [
        datetime(*parts, tzinfo=UTC)
        for parts in [
            (1, 1, 1),
            (1969, 12, 31, 23, 59, 59, 1),
            (2024, 3, 1, 9, 30, 0, 123457),
            (9999, 12, 31, 23, 59, 59, 999999),
        ]
    ],
    "span": [timedelta(0), timedelta(microseconds=-1), timedelta(days=200_000, microseconds=1), timedelta(hours=25.5)],
}
# Exact numbers and floats that meet in one column become floats, and 38 digits are shared by all of them.
COMPATIBLE = ["short", "text", "bytes", "flag", "day", "clock", "moment", "span"]


def awkward_column(random, depth=0, kinds=tuple(AWKWARD)):
    """A function that draws a column's values."""
    form = random.choice(["scalar"] * 3 + ["array", "struct", "mixed", "document"] * (depth < 2))
    parts = (
        {}
        if form == "scalar"
        else {
            name: awkward_column(random, depth + 1, COMPATIBLE if form in ("mixed", "document") else kinds)
            for name in ("a", 'b "c"')
        }
    )
    kind = random.choice(kinds)
    draw = {
        "scalar": lambda: random.choice(AWKWARD[kind]),
        "array": lambda: [parts["a"]() for _ in range(random.randrange(3))],
        "struct": lambda: {name: part() for name, part in parts.items()},
        "mixed": lambda: random.choice([*parts.values()])(),
        "document": lambda: {name: part() for name, part in parts.items() if random.random() < 0.7},
    }[form]
    return lambda: None if random.random() < 0.15 else draw()


def as_exact(value):
    """A double in a document is the exact number of its shortest text, where its column allows."""
    if isinstance(value, dict):
        return {name: as_exact(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(as_exact, value))
    return Decimal(repr(value)) if isinstance(value, float) else value


def check(relation, folder, ordered, random=None):
    """Each terminal runs the query again, so a seed tries only a few."""
    if found := disagreements(relation, folder, ordered, lambda names: random.sample(names, 4) if random else names):
        pytest.fail(f"{relation.render()}\n{pformat(found, width=200)}", pytrace=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_over_random_trees(seed, tmp_path):
    case = next(each for n in range(1000 * seed, 1000 * seed + 1000) if is_usable(each := generate(n)))
    with relix.open(threads=1) as session:
        for table in case.tables:
            store(session, table, tmp_path, Random(f"{case.seed} {table.name}"))
        check(session.define(case.definitions).relation(case.query), tmp_path, False, Random(seed))


def is_usable(case):
    table = case.tree.table
    return table is not None and table.names and table.rows and not case.tree.digits.may_overflow


@pytest.mark.parametrize("seed", SEEDS)
def test_over_awkward_values(seed, db, tmp_path):
    random = Random(seed)
    columns = {name: awkward_column(random) for name in random.sample(["x", "a b", 'é,"', "=f"], random.randint(1, 3))}
    rows = [{name: draw() for name, draw in columns.items()} for _ in range(random.randint(1, 5))]
    table = db.source("T", dict.fromkeys(columns, "ANY"), lambda: rows)
    assert is_same(as_exact([each.as_dict() for each in table.to_list()]), as_exact(rows))
    check(table, tmp_path, True, random)
    if any(isinstance(row.get("x"), dict) for row in rows):
        check(table.project("x.a"), tmp_path, True, random)


@pytest.mark.parametrize("backend", ["postgres", "duckdb", "sqlite"])
def test_over_pushed_queries(backend, db, tmp_path, request):
    """A query that is sent whole reaches the terminals without passing through the local engine."""
    if backend == "postgres":
        db.connection("c", request.getfixturevalue("postgres_db"))
    else:
        (duckdb if backend == "duckdb" else sqlite3).connect(str(tmp_path / "c.db")).close()
        db.connection("c", f"{backend}:///c.db")
    lacking = {"sqlite": ("huge", "decimal", "nan")}.get(backend, ())
    kinds = {name: [*values, None] for name, values in AWKWARD.items() if name not in lacking}
    rows = [{"id": n, **{name: values[n % len(values)] for name, values in kinds.items()}} for n in range(15)]
    db.table("T", rows).write_table("c.t")
    stored = db.relation("τ id (c.t)")
    check(stored, tmp_path, ordered=True)
    check(stored.drop(*{"integer", "huge", "decimal", "nan"} & set(kinds)), tmp_path, True, Random(backend))
    check(
        stored.project("IIf(id > 3, text, id) → mixed", "[short] → array", "{d: span} → struct"),
        tmp_path,
        True,
        Random(backend),
    )
