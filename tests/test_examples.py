"""The demos in docs/examples run, and print their plans and rows."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


CHECKOUT = Path(__file__).parents[1]


def printed_by(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=CHECKOUT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def last_rows(output):
    *_, first, second, third, count = output.splitlines()
    assert count == "(3 rows)"
    return [" ".join(line.split()) for line in (first, second, third)]


def test_the_demo_over_files():
    output = printed_by("docs/examples/files_demo.py")
    assert "PushedScan [jdbc/shop]" in output
    assert last_rows(output) == [
        "North 1210.65 1200 100.9",
        "South 585.75 800 73.2",
        "West 835.25 750 111.4",
    ]


def test_the_demo_over_servers(postgres, mongodb, monkeypatch):
    monkeypatch.setenv("RELIX_TEST_POSTGRES", postgres)
    monkeypatch.setenv("RELIX_TEST_MONGODB", mongodb)
    output = printed_by("-m", "tests.support.servers", sys.executable, "docs/examples/servers_demo.py")
    assert output.count("PushedScan [jdbc/shop]") == output.count("PushedScan [mongodb/support]") == 1
    assert last_rows(output) == [
        "Juniper Studio Refund not received 955.25 127.4",
        "Fernhill Bakery Two boxes arrived damaged 640.45 53.4",
        "Oakline Cycles Where is order 106? 275.75 34.5",
    ]
