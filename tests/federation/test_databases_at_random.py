"""Random queries over tables in Postgres and SQLite, against the reference evaluator.

`RELIX_DATABASE_TREES=2000`, or a range such as `700:701`, picks other seeds.
"""

import os
from datetime import timedelta
from decimal import Decimal
from random import Random

import pytest
from sqlglot import exp

import relix
from tests.federation.databases import execute
from tests.properties.generator.cases import generate
from tests.properties.generator.data import exact
from tests.properties.generator.options import SQL_OPERATORS, Options
from tests.properties.generator.storage import schema_text
from tests.properties.reference.values import (
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    SCALARS,
    STRING,
    TIME,
    TIMESTAMP,
    display,
    places_of,
)

SEEDS = range(*map(int, os.environ.get("RELIX_DATABASE_TREES", "25").split(":")))
BATCH = 25

PUSHABLE = SQL_OPERATORS | {"WINDOW", "ROLLING", "TOP", "SESSIONIZE", "IJOIN", "UNIT"}
COMMON = {BOOLEAN: ["boolean"], DATE: ["date"], TIME: ["time"], DURATION: ["interval"]}
POSTGRES_TYPES = {
    **COMMON,
    STRING: ["text", "varchar(200)", "citext", "text COLLATE blind", 'text COLLATE "C"'],
    TIMESTAMP: ["timestamp", "timestamptz"],
}
SQLITE_TYPES = {**COMMON, STRING: ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"], TIMESTAMP: ["DATETIME"]}


def number_types(values, is_sqlite):
    numbers = [exact(value) for value in values if value is not None]
    places, largest = max(map(places_of, numbers), default=0), int(max(map(abs, numbers), default=0))
    widths = {"smallint": 15, "integer": 31, "bigint": 63}
    integers = [name for name, bits in widths.items() if not places and largest < 2**bits]
    return [*integers, "numeric", *([] if is_sqlite else [f"numeric({len(str(largest)) + places}, {places})"] * 2)]


def constant(value, is_sqlite):
    if value is None:
        return "NULL"
    if isinstance(value, timedelta) and not is_sqlite:
        return f"'{value // timedelta(microseconds=1)} microseconds'"
    text = display(exact(value))
    return text if type(value) in (bool, int, Decimal) else exp.Literal.string(text).sql()


def store(url, table, random):
    is_sqlite = url.startswith("sqlite")
    columns = []
    for position, (name, type_) in enumerate(table.columns):
        values = [row[position] for row in table.rows]
        by_type = SQLITE_TYPES if is_sqlite else POSTGRES_TYPES
        native = random.choice(number_types(values, is_sqlite) if type_ == NUMBER else by_type[type_])
        columns.append(f"{exp.to_identifier(name, quoted=True)} {native}{'' if None in values else ' NOT NULL'}")
    created = f'CREATE TABLE "{table.name}" ({", ".join(columns)});'
    rows = (", ".join(constant(value, is_sqlite) for value in row) for row in table.rows)
    inserted = "".join(f'INSERT INTO "{table.name}" VALUES ({row});' for row in rows)
    execute(url, f'BEGIN; DROP TABLE IF EXISTS "{table.name}"; {created} {inserted} COMMIT')
    return created


def disagreement(case, url):
    with relix.open(threads=1) as session:
        session.define(f'connection d from database {{ url: "{url}" }};')
        created = [store(url, table, Random(f"{case.seed} {table.name}")) for table in case.tables]
        for table in case.tables:
            session.define(f'source {table.name} from d {{ table: "{table.name}", schema: {schema_text(table)} }};')
        relation = session.define(case.definitions).relation(case.query)
        for way in (relation.as_written(), relation.optimized()):
            if problem := case.disagreement(way):
                return "\n".join([*created, way.explain(), problem])
    return None


def check(first, url, **options):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        # Most trees keep to what a database can take, so that they are pushed whole.
        narrower = {"operators": PUSHABLE, "types": frozenset(SCALARS)} if seed % 4 else {}
        case = generate(seed, Options(ordered=False, documents=False, **options, **narrower))
        if disagreement(case, url):
            smallest = case.shrunk(lambda part: disagreement(part, url))
            pytest.fail(f"{smallest}\n{disagreement(smallest, url)}", pytrace=False)


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_postgres_agrees_with_the_reference(first, postgres_db):
    blind = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
    execute(postgres_db, f"CREATE EXTENSION citext; CREATE COLLATION blind ({blind})")
    check(first, postgres_db)


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_sqlite_agrees_with_the_reference(first, tmp_path):
    check(first, f"sqlite:///{tmp_path}/random.db", long_numbers=False)
