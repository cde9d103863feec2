"""Random tables of every type with the least changes, in each pair of backends. The oracle compares Python's rows."""

import itertools
import math
import random
import secrets
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.support.databases import execute

TEXTS = ["", "a", "A", "a ", " a", "~", "1:a", "a,1:b", "é", "e\u0301", "😀", "😁", "NULL", "a\\", "a'b", "1", "1.0"]
DOUBLES = [0.0, 0.1, 1.0, -1.5, 1e15, 1e-7, 123456789.12345678, -1.2345678901234567e-200, 1.7976931348623155e308]
TICK = timedelta(microseconds=1)
# For each column: its type, a value, and the least change to one.
COLUMNS = {
    "whole": (pa.int64(), lambda r: r.randint(-(2**62), 2**62), lambda v, r: v + 1),
    "exact": (
        pa.decimal128(14, 4),
        lambda r: Decimal(r.randint(-9999, 9999)) / r.choice([1, 10, 10_000]),
        lambda v, r: v + Decimal("0.0001"),
    ),
    "double": (pa.float64(), lambda r: r.choice(DOUBLES), lambda v, r: math.nextafter(v, math.inf)),
    "first": (pa.string(), lambda r: r.choice(TEXTS), lambda v, r: r.choice([v.swapcase(), f"{v} "])),
    "second": (pa.string(), lambda r: r.choice(TEXTS), lambda v, r: r.choice(TEXTS)),
    "flag": (pa.bool_(), lambda r: r.random() < 0.5, lambda v, r: not v),
    "day": (pa.date32(), lambda r: date(r.randint(1600, 9998), 2, 28), lambda v, r: v + timedelta(1)),
    "moment": (
        pa.timestamp("us"),
        lambda r: datetime(r.randint(1600, 9998), 3, 1, 2, 30, 0, r.choice([0, 120_000])),
        lambda v, r: v - TICK,
    ),
    "clock": (pa.time64("us"), lambda r: time(r.randrange(24), 59, 59), lambda v, r: v.replace(microsecond=1)),
    "length": (pa.duration("us"), lambda r: timedelta(seconds=r.randint(-9999, 9999)), lambda v, r: v + TICK),
    "bytes": (pa.binary(), lambda r: r.choice([b"", b"\0", b"a", b"\xff"]), lambda v, r: v + b"\0"),
    "list": (pa.list_(pa.string()), lambda r: r.choice([[], ["a", "b"], ["a,b"], [None]]), lambda v, r: [*v, None]),
}
SCHEMA = pa.schema({"id": pa.int32(), "code": pa.string(), **{name: each[0] for name, each in COLUMNS.items()}})
KEYS = [["id"], ["code"], ["code", "id"]]
QUICK = ["postgres", "mariadb", "sqlite", "duckdb", "parquet"]
PAIRS = [
    pytest.param(*pair, marks=[pytest.mark.soak] * (not set(pair) <= set(QUICK)))
    for pair in itertools.product([*QUICK, "mysql", "spark"], repeat=2)
]


def draw_rows(seed):
    r = random.Random(seed)
    old = [
        {"id": i - 20, "code": f"{TEXTS[i % len(TEXTS)]}{i // len(TEXTS)}"}
        | {name: None if r.random() < 0.1 else draw(r) for name, (_, draw, _) in COLUMNS.items()}
        for i in range(120)
    ]
    new = [dict(each) for each in old]
    chosen = iter(r.sample(new, 60))
    for name, (_, draw, change) in [*COLUMNS.items()] * 3:
        row = next(chosen)
        row[name] = draw(r) if row[name] is None else None if r.random() < 0.2 else change(row[name], r)
    for row in itertools.islice(chosen, 4):
        row["first"], row["second"] = row["second"], row["first"]
    for row in itertools.islice(chosen, 2):
        row["id"], row["code"] = row["id"] + 1000, f"{row['code']} "
    return old, new


def expected_changes(old, new, keys, names):
    before, after = ({tuple(row[key] for key in keys): row for row in side} for side in (old, new))
    for key in before | after:
        if key not in before or key not in after:
            yield "added" if key in after else "removed", *key, []
        elif differing := [name for name in names if before[key][name] != after[key][name]]:
            yield "changed", *key, differing


def store(db, name, home, rows, request, folder):
    if home == "parquet":
        pq.write_table(rows, folder / f"{name}.parquet")
        return db.read_parquet(f"{name}.parquet")
    if home in ("sqlite", "duckdb"):
        execute(url := f"{home}:///{folder}/{name}.db", "SELECT 1")
    else:
        url = request.getfixturevalue(home if home == "spark" else f"{home}_db")
    db.define(f'connection {name} from spark {{ url: "{url}" }};') if home == "spark" else db.connection(name, url)
    table = f"{name}.{name}_{secrets.token_hex(4)}" if home == "spark" else f"{name}.{name}"  # the tests share Spark
    db.table("Rows", rows).write_table(table)
    return db.relation(table)


@pytest.mark.parametrize(("old_home", "new_home"), PAIRS)
def test_a_diff_is_the_plain_comparison_and_is_empty_after_a_sync(old_home, new_home, request, tmp_path):
    seed = [each.values for each in PAIRS].index((old_home, new_home))
    old_rows, new_rows = draw_rows(seed)
    keys, homes = KEYS[seed % len(KEYS)], {old_home, new_home}
    # MySQL has no column for a duration, and only some backends hash an array alike.
    left_out = {"length"} if homes & {"mariadb", "mysql"} else set()
    left_out |= set() if seed % 2 else {"list"}
    names = [each for each in SCHEMA.names if each not in left_out]
    with relix.open(base_dir=tmp_path, techniques={"checksums": True}) as db:
        old, new = (
            store(db, name, home, pa.Table.from_pylist(rows, SCHEMA).select(names), request, tmp_path)
            for name, home, rows in (("was", old_home, old_rows), ("now", new_home, new_rows))
        )
        result = old.diff(new, keys).run()
        wanted = sorted(expected_changes(old_rows, new_rows, keys, names))
        assert sorted(tuple(row)[:-2] for row in result.rows) == wanted
        # Equal rows hash alike, but for doubles in exponent form.
        rounds = [
            each for each in old.drop("double").diff(new.drop("double"), keys).run().events if each.code == "CHECKSUMS"
        ]
        assert rounds[-1].rows < 70 or "list" in names
        if old_home not in ("parquet", "spark"):
            count = new.write_table("was.was", "sync", keys)
            kinds = [each[0] for each in wanted]
            assert (count.inserted, count.updated, count.deleted) == tuple(
                map(kinds.count, ["added", "changed", "removed"])
            )
            assert db.relation("was.was").diff(new, keys).to_list() == []
            assert db.relation("was.was").project(*names).symmetric_difference(new).count() == 0
