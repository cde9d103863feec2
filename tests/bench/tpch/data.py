"""TPC-H's tables as files, generated once and kept in .cache/."""

import subprocess
import sysconfig
import tempfile
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

CACHE = Path(__file__).parents[3] / ".cache" / "tpch"
TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")


class Data:
    """The tables at one scale."""

    def __init__(self, scale):
        self.scale = scale

    def file(self, table, format_):
        """The path of a table as `parquet` or `csv`."""
        path = CACHE / f"scale-{self.scale}" / f"{table}.{format_}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Written aside and then moved, so that an interrupted run leaves no short file.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
                options = [f"--scale-factor={self.scale}", f"--tables={table}", f"--output-dir={folder}"]
                subprocess.run([generator, format_, *options], check=True, capture_output=True)
                (Path(folder) / path.name).replace(path)
        return path

    def schema(self, table):
        return pq.read_schema(self.file(table, "parquet"))

    def in_duckdb(self):
        """A plain DuckDB connection with a view of each Parquet file."""
        connection = duckdb.connect()
        for table in TABLES:
            connection.read_parquet(str(self.file(table, "parquet"))).create_view(table)
        return connection
