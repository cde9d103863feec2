"""What `-o FORMAT` prints, `-i FORMAT:` reads back."""

import gzip
import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix as library

PIECES = ["\\", "\\t", "\\n", "\\N", "\\b", "\t", "\n", "\r", "\r\n", '"', '""', "'", ",", ";", "|", " ", "  "]
PIECES += ["é", "東", "a", "b", "007", "1,5", "Total", "NULL", "true", "#", "=", "\u2028", "\xa0", "\x1b", "{", "["]
NAMES = ["a", "b", "Total", "unit price", "x\ty", "back\\slash", 'say "hi"', "1", "a;b", "p|q", "a,b", "東京", "select"]
VALUES = {
    "STRING": lambda pick: "".join(pick.choices(PIECES, k=pick.choice([0, 1, 1, 1, 2, 4]))),
    "NUMBER": lambda pick: pick.choice([Decimal(pick.randint(-(10**20), 10**20)), Decimal("1.125"), Decimal("-0.5")]),
    "BOOLEAN": lambda pick: pick.random() < 0.5,
    "DATE": lambda pick: date(pick.randint(1000, 9999), pick.randint(1, 12), pick.randint(1, 12)),
    "TIME": lambda pick: time(pick.randrange(24), 5, 0, pick.choice([0, 250])),
    "TIMESTAMP": lambda pick: datetime(2024, 3, 4, 5, 6, 7, pick.choice([0, 123456]), UTC),
    "BINARY": lambda pick: pick.randbytes(pick.randrange(3)),
}
ARROW = {"STRING": pa.string(), "NUMBER": pa.decimal128(30, 3), "BOOLEAN": pa.bool_(), "DATE": pa.date32()}
ARROW |= {"TIME": pa.time64("us"), "TIMESTAMP": pa.timestamp("us", "UTC"), "BINARY": pa.binary()}
SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(6, 200))]


def random_table(seed):
    pick = random.Random(seed)
    names = pick.sample(NAMES, pick.choice([1, 1, 2, 3, 5]))
    types = {name: pick.choice(["STRING"] * 6 + list(VALUES)) for name in names}
    nulls = pick.choice([0.1, 0.6])
    rows = [
        tuple(None if pick.random() < nulls else VALUES[kind](pick) for kind in types.values())
        for _ in range(pick.choice([0, 1, 3, 40, 40, 40]))
    ]
    if set(types.values()) == {"STRING"}:
        rows.insert(pick.randint(0, len(rows)), tuple(names))
    return types, rows


def pipe(relix, format, types, rows, printing=(), reading=()):
    columns = {name: pa.array([row[at] for row in rows], ARROW[kind]) for at, (name, kind) in enumerate(types.items())}
    pq.write_table(pa.table(columns), "in.parquet")
    printed = relix("-i", "T=in.parquet", "-e", "T", "-o", format, "--formulas", "keep", *printing)
    schema = "T={" + ", ".join(f"`{name}`: {kind}" for name, kind in types.items()) + "}"
    arguments = "-qi", f"T={format}:-", "--schema", schema, *reading, "-e", "T", "--into", "out.parquet"
    read = relix(*arguments, input=printed.out)
    assert (printed.err, read.err) == ("", ""), printed.out
    back = pq.read_table("out.parquet")
    assert back.column_names == list(types)
    return list(zip(*(each.to_pylist() for each in back.columns), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", ["tsv", "csv", "json", "ndjson"])
def test_every_value_comes_back(relix, format, seed):
    types, rows = random_table(seed)
    # CSV has no escapes, so its marker must be one that no value spells.
    marker = {"tsv": "\\N", "csv": "<null>"}.get(format)
    options = (("--null", marker), ("--options", f'T=nulls: ["{marker}"]')) if marker else ()
    assert pipe(relix, format, types, rows, *options) == rows


@pytest.mark.parametrize("seed", SEEDS)
def test_without_a_marker_tsv_loses_only_the_empty_string(relix, seed):
    types, rows = random_table(seed + 1000)
    assert pipe(relix, "tsv", types, rows) == [tuple(None if v in ("", b"") else v for v in row) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'code\t n \tsay "a\\tb"\n007\t1\t"x\n010\t2.5\t \\\\n\\n\n\t\t\n',
        "only\n\n\n",
        "id\tn\n1\t20\n2\t22\nTotal\t42\n",
        "a\tb\na\tb\n1\t2\n",
    ],
)
def test_without_a_schema_tsv_is_printed_as_it_was_read(relix, text):
    assert relix("-i", "T=tsv:-", "-e", "T", input=text) == (0, text, "")


def test_json_keeps_nested_values_and_an_empty_result(relix):
    text = '{"a":[1,null],"b":{"c":"007"},"n":0.1234567890123456789}\n'
    assert relix("-i", "T=ndjson:-", "-e", "T", "-o", "ndjson", input=text) == (0, text, "")
    assert relix("-i", "T=ndjson:-", "-e", "T", "-o", "json") == (0, "[]\n", "")


def test_a_folder_of_compressed_tsv(relix):
    Path("parts").mkdir()
    for name in "ab":
        Path(f"parts/{name}.tsv.gz").write_bytes(gzip.compress(f"s\r\n{name}\\tz\r\n".encode()))
    assert json.loads(relix("-i", "T=parts", "-e", "T", "-o", "json").out) == [{"s": "a\tz"}, {"s": "b\tz"}]
    with library.open() as db:
        assert db.read_csv("parts/a.tsv.gz", escapes=True).scalar() == "a\tz"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nx\\n\nC:\\Users\n", "line 3: 'C:\\Users' has a backslash"),
        ("a\tb\n1\t\\N\n", 'line 2: if \\N stands for no value, add nulls: ["\\N"]'),
        ('a\tb\n1\t"x\ty"\n', "line 2: the row has 3 values for 2 columns; if the file quotes"),
        ("a\ta \n1\t2\n", "two columns called 'a'"),
    ],
)
def test_other_tsv_is_refused_with_its_option(relix, text, message):
    done = relix("-i", "T=tsv:-", "-e", "T", input=text)
    assert (done.out, message in done.err) == ("", True), done.err


def test_quoted_tsv_is_read_without_escapes(relix):
    done = relix("-i", "T=tsv:-", "--options", "T=escapes: false", "-e", "T", input='a\tb\nC:\\temp\t"x\ty"\n')
    assert done.out == "a\tb\nC:\\\\temp\tx\\ty\n"
