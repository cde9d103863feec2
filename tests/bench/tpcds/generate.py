"""Runs in the generator's environment: writes the tables of a scale, and the queries, to a folder."""

import sys
from importlib.metadata import files
from pathlib import Path

import duckdb

scale, folder = float(sys.argv[1]), Path(sys.argv[2])
(extension,) = (each.locate() for each in files("duckdb-extension-tpcds") if each.suffix == ".duckdb_extension")
connection = duckdb.connect(config={"allow_unsigned_extensions": True})
connection.load_extension(str(extension))
for number, query in connection.execute("FROM tpcds_queries()").fetchall():
    (folder / f"q{number:02}.sql").write_text(query, encoding="utf-8")
connection.execute(f"CALL dsdgen(sf = {scale})")
for (table,) in connection.execute("SHOW TABLES").fetchall():
    connection.table(table).write_parquet(str(folder / f"{table}.parquet"))
