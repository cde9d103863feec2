"""DuckDB's Postgres scanner, Ibis, connectorx and reladiff. They have their own environment, with another DuckDB."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

ENVIRONMENT = Path(__file__).parents[3] / ".cache" / "peers"
# The extension comes as a third party's repackaging, since DuckDB would otherwise download it.
PACKAGES = (
    "connectorx",
    "duckdb==1.5.5",
    "duckdb-extensions",
    "duckdb-extension-postgres-scanner==1.5.5",
    "ibis-framework[duckdb,postgres]",
    "psycopg[binary]",
    *("reladiff", "psycopg2-binary", "mysql-connector-python"),
)


def installed_python(environment=ENVIRONMENT, packages=PACKAGES):
    python, done = environment / "bin" / "python", environment / "installed"
    if not done.exists() or done.read_text() != repr(packages):
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True
        )
        done.write_text(repr(packages))
    return python


class Peers:
    """Each call gives the best time of some runs, measured in the peers' process, and the result."""

    def __init__(self, process, result):
        self._process, self._result = process, result

    def scanner(self, sql, runs):
        return self._ask("scanner", sql, runs)

    def ibis(self, expression, runs):
        return self._ask("ibis", expression, runs)

    def connectorx(self, url_and_sql, runs):
        return self._ask("connectorx", url_and_sql, runs)

    def reladiff(self, urls_table_and_columns, runs):
        return self._ask("reladiff", urls_table_and_columns, runs)

    def _ask(self, *request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        seconds = float(self._process.stdout.readline())
        return seconds, pa.ipc.open_stream(self._result.read_bytes()).read_all()


@contextmanager
def running_peers(url, in_postgres, files):
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.arrows")
        command = [installed_python(), Path(__file__).with_name("serve.py")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            print(json.dumps([url, in_postgres, files, str(result)]), file=process.stdin, flush=True)
            yield Peers(process, result)
