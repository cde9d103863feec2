"""TPC-DS split over two places: the sales, returns and inventory in Postgres, and the dimensions in Parquet."""

import io
from contextlib import contextmanager

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tests.support.servers.postgres import fresh_database

# The primary keys are the specification's. The date, by which most queries choose their rows, has an index too.
FACTS = {
    "store_sales": ("ss_item_sk, ss_ticket_number", "ss_sold_date_sk"),
    "store_returns": ("sr_item_sk, sr_ticket_number", "sr_returned_date_sk"),
    "catalog_sales": ("cs_item_sk, cs_order_number", "cs_sold_date_sk"),
    "catalog_returns": ("cr_item_sk, cr_order_number", "cr_returned_date_sk"),
    "web_sales": ("ws_item_sk, ws_order_number", "ws_sold_date_sk"),
    "web_returns": ("wr_item_sk, wr_order_number", "wr_returned_date_sk"),
    "inventory": ("inv_date_sk, inv_item_sk, inv_warehouse_sk", None),
}


def declarations(data, url=None):
    """A script that declares every table under its plain name. With a database's `url`, the facts are there."""
    stored = FACTS if url else ()
    lines = [f'connection pg from database {{ url: "{url}" }};'] * bool(url)
    lines += [f"{table} := {{ pg.{table} }};" for table in stored]
    lines += [f'source {table} from parquet("{path}");' for table, path in data.files.items() if table not in stored]
    return "\n".join(lines)


@contextmanager
def facts_in_postgres(data, server):
    """Gives the URL of a database that holds the fact tables."""
    with fresh_database(server) as url:
        with psycopg.connect(url, autocommit=True) as connection:
            for table in FACTS:
                load_table(connection, table, data.files[table])
        yield url


def load_table(connection, table, path):
    file, (key, index) = pq.ParquetFile(path), FACTS[table]
    columns = ", ".join(f"{field.name} {_postgres_type(field.type)}" for field in file.schema_arrow)
    with connection.transaction():
        connection.execute(f"CREATE TABLE {table} ({columns})")
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, FREEZE)") as copy:
            for batch in file.iter_batches():
                pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
    connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
    if index:
        connection.execute(f"CREATE INDEX ON {table} ({index})")
    connection.execute(f"ANALYZE {table}")


def _postgres_type(type_):
    if pa.types.is_decimal(type_):
        return f"numeric({type_.precision}, {type_.scale})"
    return {pa.int32(): "integer", pa.int64(): "bigint"}[type_]
