"""Importing and using the library changes nothing global in the process."""

import subprocess
import sys

import pytest

from tests.support.servers.web import serving

PROGRAM = """
import csv, decimal, gc, locale, logging, os, random, signal, sqlite3, sys, threading, warnings
import duckdb, httpx, numpy, pyarrow, pyarrow.compute, pyarrow.parquet, sqlglot

def state():
    context = decimal.getcontext()
    return {
        "gc": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
        "csv": (csv.field_size_limit(), csv.list_dialects()),
        "decimal": (context.prec, context.rounding, dict(context.traps)),
        "environment": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL), list(sys.path)),
        "limits": (sys.getrecursionlimit(), sys.get_int_max_str_digits(), sys.getswitchinterval()),
        "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "logging": [(each.level, each.handlers[:], each.filters[:]) for each in map(logging.getLogger, ("", "httpx"))],
        "warnings": warnings.filters[:],
        "random": random.getstate(),
        "sqlite": (dict(sqlite3.adapters), dict(sqlite3.converters)),
        "arrow": pyarrow.cpu_count(),
        "duckdb": duckdb.sql("SELECT name, value FROM duckdb_settings()").fetchall(),
        "sqlglot": sqlglot.transpile("SELECT a / b, len(c) FROM t ORDER BY 1", "duckdb", "sqlite"),
    }

sqlite3.connect("t.db").close()
before = state()
gc.freeze = gc.disable = None

import relix
with relix.open(timeout=60) as db:
    db.connection("d", "sqlite:///t.db")
    db.define('source Web from http { url: "%s", schema: { n: NUMBER } };' % sys.argv[1])
    db.relation("π n, n / 3 → third, Rand() → r (Web)").write_csv("t.csv")
    db.read_csv("t.csv").project("n").write_table("d.t")
    print(db.relation("γ SUM(n) (d.t)").scalar())
print([name for name, now in state().items() if now != before[name]])
"""


@pytest.mark.slow
def test_nothing_global_changes(tmp_path):
    with serving(lambda _: [{"n": 1}, {"n": 2}]) as web:
        printed = subprocess.check_output([sys.executable, "-c", PROGRAM, web.url], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["3", "[]"]
