"""Lakes: TPC-H over partitioned Parquet, folders of many files, and one day of a year's files on S3."""

import math
import os
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import relix
from relix import col
from relix_federation.files.source_files import SECONDS_UNTIL_STABLE
from tests.bench.engine.local import ratios
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch.data import TABLES, Data
from tests.bench.tpch.questions import QUESTIONS
from tests.support.servers.s3 import S3Server

MOST_OVER_DUCKDB, MOST_FOR_TEN_TIMES_THE_FILES, LARGEST_SHARE = 1.2, 15, 0.01
PARTITIONS = {
    "lineitem": "l_returnflag, l_shipmode",
    "orders": "o_orderstatus, o_orderpriority",
    "customer": "c_mktsegment",
    "part": "p_mfgr",
}


def partitioned(data, table):
    """The path of a table's folder, which DuckDB writes once; or of a small table's file."""
    file = data.file(table, "parquet")
    if table not in PARTITIONS:
        return file
    if not (folder := file.with_name(f"{table}-partitioned")).exists():
        with tempfile.TemporaryDirectory(dir=file.parent) as aside, duckdb.connect() as plain:
            plain.execute(f"COPY (FROM '{file}') TO '{aside}/t' (FORMAT parquet, PARTITION_BY ({PARTITIONS[table]}))")
            Path(aside, "t").rename(folder)
    return folder


def tpch_lines(data, runs, questions=QUESTIONS):
    paths, found = {table: partitioned(data, table) for table in TABLES}, []
    declarations = "".join(f'source {table} from parquet("{path}");' for table, path in paths.items())
    with duckdb.connect() as peer:
        for table, path in paths.items():
            files = f"{path}/**/*.parquet" if path.is_dir() else path
            peer.execute(f"CREATE VIEW {table} AS FROM read_parquet('{files}', hive_partitioning = true)")
        for name, ours, theirs in ratios(declarations, peer, questions, runs):
            found.append(ours / theirs)
            yield name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}×", ""
    mean = math.prod(found) ** (1 / len(found))
    yield "geometric mean", "", "", f"{mean:.2f}×", f"{MOST_OVER_DUCKDB}×: {verdict(mean <= MOST_OVER_DUCKDB)}"


def write_many(folder, count):
    for number in range(count):
        (part := Path(folder, f"k={number // 10}")).mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"n": range(number, number + 100)}), part / f"{number}.parquet")


def many_files_lines(runs, counts=(1_000, 10_000)):
    """Each time is that of a new session, which lists the files and reads every footer."""

    def total(folder):
        with relix.open() as db:
            return db.read_parquet(folder, name="T").aggregate([], ["SUM(n + k) → s"]).scalar()

    times = []
    with tempfile.TemporaryDirectory() as root, duckdb.connect() as peer:
        for count in counts:
            write_many(f"{root}/{count}", count)
        time.sleep(SECONDS_UNTIL_STABLE)
        for count in counts:
            scan = f"read_parquet('{root}/{count}/*/*', union_by_name = true, hive_partitioning = true)"
            sql = f"SELECT sum(n + k) FROM {scan}"
            ours, found = best_of(runs, lambda count=count: total(f"{root}/{count}"))
            theirs, expected = best_of(runs, lambda sql=sql: peer.sql(sql).fetchall()[0][0])
            assert found == expected
            times.append(ours)
            growth, most = ours / times[0], MOST_FOR_TEN_TIMES_THE_FILES
            target = f"{most}×: {verdict(growth <= most)}" if times[1:] else ""
            yield f"{count:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{growth:.1f}×", target


def one_day_lines(days=365, rows=20_000):
    """The bytes of all the responses of a new session, listings and footers included."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    first, generator, size = date(2023, 1, 1), np.random.default_rng(1), 0
    wanted = first + timedelta(days // 2)
    with closing(S3Server()) as s3:
        bucket, files = s3.create_bucket(), s3.file_system()
        for day in (first + timedelta(number) for number in range(days)):
            table = pa.table({name: generator.integers(10**9, size=rows) for name in ("id", "user", "item", "amount")})
            pq.write_table(table, path := f"{bucket}/sales/day={day}/part.parquet", filesystem=files)
            size += files.get_file_info(path).size
            if day == wanted:
                expected = table.to_pydict()
        declared = dict.fromkeys(table.column_names, "NUMBER") | {"day": "DATE"}
        for label, schema in (("inferred", None), ("declared", declared)):
            s3.requests.clear()
            with relix.open() as db:
                sales = db.read_parquet(f"s3://{bucket}/sales", schema=schema, storage_options=s3.options)
                assert sales.select(col("day") == wanted).drop("day").to_arrow().to_pydict() == expected
            moved = sum(each.bytes for each in s3.requests)
            met = f"{LARGEST_SHARE:.0%}: {verdict(moved < LARGEST_SHARE * size)}"
            yield label, f"{size / 1e6:.0f}", f"{moved / 1e6:.2f}", len(s3.requests), f"{moved / size:.2%}", met


def main(scale=1, runs=3):
    header = ("Question", "Relix, s", "DuckDB, s", "Ratio", "Target")
    print_table("TPC-H over partitioned Parquet", header, tpch_lines(Data(scale), runs))
    print()
    print_table("A sum over many files", ("Files", "Relix, s", "DuckDB, s", "Growth", "Target"), many_files_lines(runs))
    print()
    header = ("Heading", "Lake, MB", "Moved, MB", "Requests", "Share", "Target")
    print_table("All of one day of a year's lake on S3", header, one_day_lines())
