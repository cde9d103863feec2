"""Random queries over tables in SQL databases, against the reference evaluator.

`RELIX_DATABASE_TREES=2000`, or a range such as `700:701`, picks other seeds.
"""

import os
from datetime import datetime, timedelta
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
MARIADB_TYPES = {
    STRING: ["varchar(200)", "text", "varchar(200) COLLATE utf8mb4_bin", "longtext CHARACTER SET utf16"],
    BOOLEAN: ["bit(1)"],
    DATE: ["date"],
    TIME: ["time(6)"],
    TIMESTAMP: ["datetime(6)"],
}
TYPES = {"postgresql": POSTGRES_TYPES, "sqlite": SQLITE_TYPES, "mysql": MARIADB_TYPES}


def number_types(values, server):
    numbers = [exact(value) for value in values if value is not None]
    places, largest = max(map(places_of, numbers), default=0), int(max(map(abs, numbers), default=0))
    widths = {"smallint": 15, "integer": 31, "bigint": 63}
    integers = [name for name, bits in widths.items() if not places and largest < 2**bits]
    fitted = [f"numeric({len(str(largest)) + places}, {places})"] * 2
    if server == "mysql":
        unsigned = [f"{name} unsigned" for name in integers if min(numbers, default=0) >= 0]
        return [*integers, *unsigned, *fitted]
    return [*integers, "numeric", *([] if server == "sqlite" else fitted)]


def constant(value, server):
    if value is None:
        return "NULL"
    if isinstance(value, timedelta) and server == "postgresql":
        return f"'{value // timedelta(microseconds=1)} microseconds'"
    if isinstance(value, datetime) and server == "mysql":
        return f"'{value.replace(tzinfo=None)}'"
    text = display(exact(value))
    return text if type(value) in (bool, int, Decimal) else exp.Literal.string(text).sql()


def store(url, table, random):
    server = url.partition(":")[0]
    columns = []
    for position, (name, type_) in enumerate(table.columns):
        values = [row[position] for row in table.rows]
        native = random.choice(number_types(values, server) if type_ == NUMBER else TYPES[server].get(type_, ["text"]))
        columns.append(f"{exp.to_identifier(name, quoted=True)} {native}{'' if None in values else ' NOT NULL'}")
    created = f'CREATE TABLE "{table.name}" ({", ".join(columns)});'
    rows = (", ".join(constant(value, server) for value in row) for row in table.rows)
    inserted = "".join(f'INSERT INTO "{table.name}" VALUES ({row});' for row in rows)
    execute(url, f'BEGIN; DROP TABLE IF EXISTS "{table.name}"; {created} {inserted} COMMIT')
    return created


def disagreement(case, url, dialect):
    with relix.open(threads=1) as session:
        session.define(f'connection d from database {{ url: "{url}", dialect: {dialect} }};')
        created = [store(url, table, Random(f"{case.seed} {table.name}")) for table in case.tables]
        for table in case.tables:
            session.define(f'source {table.name} from d {{ table: "{table.name}", schema: {schema_text(table)} }};')
        relation = session.define(case.definitions).relation(case.query)
        for way in (relation.as_written(), relation.optimized()):
            if problem := case.disagreement(way):
                return "\n".join([*created, way.explain(), problem])
    return None


def check(first, url, dialect, **options):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        # Most trees keep to what a database can take, so that they are pushed whole.
        narrower = {"operators": PUSHABLE, "types": frozenset(SCALARS)} if seed % 4 else {}
        case = generate(seed, Options(ordered=False, documents=False, **options, **narrower))
        if disagreement(case, url, dialect):
            smallest = case.shrunk(lambda part: disagreement(part, url, dialect))
            pytest.fail(f"{smallest}\n{disagreement(smallest, url, dialect)}", pytrace=False)


@pytest.mark.parametrize("first", SEEDS[::BATCH])
@pytest.mark.parametrize("dialect", ["postgres", "generic"])
def test_postgres_agrees_with_the_reference(first, dialect, postgres_db):
    blind = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
    execute(postgres_db, f"CREATE EXTENSION citext; CREATE COLLATION blind ({blind})")
    check(first, postgres_db, dialect)


@pytest.mark.parametrize("first", SEEDS[::BATCH])
@pytest.mark.parametrize("dialect", ["sqlite", "generic"])
def test_sqlite_agrees_with_the_reference(first, dialect, tmp_path):
    check(first, f"sqlite:///{tmp_path}/random.db", dialect, long_numbers=False)


@pytest.mark.parametrize("first", SEEDS[::BATCH])
@pytest.mark.parametrize("dialect", ["mysql", "generic"])
def test_mariadb_agrees_with_the_reference(first, dialect, mariadb_db):
    check(first, mariadb_db, dialect)
