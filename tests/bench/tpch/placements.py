"""Where TPC-H's tables live. A placement maps each table to a place, which loads it and gives its declaration."""

from contextlib import ExitStack, contextmanager
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from bson import Decimal128

from tests.bench.tpch.data import TABLES
from tests.support.servers.mongodb import fresh_mongo_database
from tests.support.servers.postgres import fresh_database

PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
INDEXES = {
    "supplier": ["s_nationkey"],
    "customer": ["c_nationkey"],
    "partsupp": ["ps_suppkey"],
    "orders": ["o_custkey", "o_orderdate"],
    "lineitem": ["l_partkey, l_suppkey", "l_suppkey", "l_shipdate"],
}

ALL_IN_PARQUET = dict.fromkeys(TABLES, "parquet")
FEDERATED = {
    **dict.fromkeys(("orders", "lineitem", "partsupp"), "postgres"),
    **dict.fromkeys(("customer", "part"), "csv"),
    **dict.fromkeys(("supplier", "nation", "region"), "mongodb"),
}


@contextmanager
def placed(data, placement, **servers):
    """Loads the tables, and gives a script that declares them under their plain names.

    `servers` has the URL of a running server for each place that needs one.
    """
    with ExitStack() as stack:
        scripts = []
        for place in dict.fromkeys(placement.values()):
            tables = [table for table in placement if placement[table] == place]
            scripts += stack.enter_context(PLACES[place](data, tables, servers.get(place)))
        yield "\n".join(scripts)


@contextmanager
def _in_parquet(data, tables, server):
    yield [f'source {table} from parquet("{data.file(table, "parquet")}");' for table in tables]


@contextmanager
def _in_csv(data, tables, server):
    yield [
        f'source {table} from csv("{data.file(table, "csv")}") {{ schema: {declared_heading(data.schema(table))} }};'
        for table in tables
    ]


@contextmanager
def _in_postgres(data, tables, server):
    with all_in_postgres(data, server, tables) as (_, declarations):
        yield [declarations]


@contextmanager
def all_in_postgres(data, server, tables=TABLES):
    """Gives the URL of a database that holds the tables, and their declarations."""
    with fresh_database(server) as url:
        with psycopg.connect(url, autocommit=True) as connection:
            for table in tables:
                _load_postgres(connection, data, table)
        yield url, f'connection pg from database {{ url: "{url}" }};' + "".join(f"{t} := {{ pg.{t} }};" for t in tables)


def _load_postgres(connection, data, table):
    columns = ", ".join(f"{field.name} {_postgres_type(field.type)} NOT NULL" for field in data.schema(table))
    with connection.transaction():
        connection.execute(f"CREATE TABLE {table} ({columns})")
        statement = f"COPY {table} FROM STDIN (FORMAT csv, HEADER, FREEZE)"
        with connection.cursor().copy(statement) as copy, data.file(table, "csv").open("rb") as file:
            while block := file.read(1 << 20):
                copy.write(block)
    connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({PRIMARY_KEYS[table]})")
    for index in INDEXES.get(table, ()):
        connection.execute(f"CREATE INDEX ON {table} ({index})")
    connection.execute(f"ANALYZE {table}")


def _postgres_type(type_):
    if pa.types.is_decimal(type_):
        return f"numeric({type_.precision}, {type_.scale})"
    return {pa.int32(): "integer", pa.int64(): "bigint", pa.date32(): "date"}.get(type_, "text")


@contextmanager
def _in_mongodb(data, tables, server):
    with fresh_mongo_database(server) as database:
        for table in tables:
            for batch in pq.ParquetFile(data.file(table, "parquet")).iter_batches():
                database[table].insert_many(map(_document, batch.to_pylist()))
        yield [
            f'connection docs from mongodb {{ uri: "{server}", database: "{database.name}" }};',
            *(f'source {t} from docs {{ table: "{t}", schema: {declared_heading(data.schema(t))} }};' for t in tables),
        ]


def _document(row):
    return {name: Decimal128(value) if isinstance(value, Decimal) else value for name, value in row.items()}


def declared_heading(schema):
    return "{ " + ", ".join(f"{field.name}: {_relix_type(field.type)}" for field in schema) + " }"


def _relix_type(type_):
    if pa.types.is_integer(type_) or pa.types.is_decimal(type_):
        return "NUMBER"
    return "DATE" if pa.types.is_date(type_) else "STRING"


PLACES = {"parquet": _in_parquet, "csv": _in_csv, "postgres": _in_postgres, "mongodb": _in_mongodb}
