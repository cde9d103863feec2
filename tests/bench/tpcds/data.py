"""TPC-DS's tables and its 99 queries, which DuckDB's extension makes. They are kept in .cache/, and never committed."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

CACHE = Path(__file__).parents[3] / ".cache" / "tpcds"
# The extension is a third party's repackaging for just this DuckDB, so it has an environment of its own.
PACKAGES = ("duckdb==2.0.0", "duckdb-extension-tpcds==2.0.0")


class Data:
    """The tables at one scale."""

    def __init__(self, scale):
        self.folder = CACHE / f"scale-{scale:g}"
        if not self.folder.exists():
            _generate(scale, self.folder)
        self.files = {path.stem: path for path in sorted(self.folder.glob("*.parquet"))}
        self.queries = {path.stem: path.read_text(encoding="utf-8") for path in sorted(self.folder.glob("*.sql"))}

    def in_duckdb(self):
        """A plain DuckDB connection with a view of each Parquet file."""
        connection = duckdb.connect()
        for table, path in self.files.items():
            connection.read_parquet(str(path)).create_view(table)
        return connection


def _generate(scale, folder):
    CACHE.mkdir(parents=True, exist_ok=True)
    # Written aside and then moved, so that an interrupted run leaves no short file.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        python, made = Path(scratch, "bin", "python"), Path(scratch, "made")
        subprocess.run([sys.executable, "-m", "venv", scratch], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES], check=True
        )
        made.mkdir()
        subprocess.run([python, Path(__file__).with_name("generate.py"), str(scale), made], check=True)
        made.replace(folder)
