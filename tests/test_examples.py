"""The demos in docs/examples run, and print what they say that they do."""

import re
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


def rows_in(output):
    *_, first, second, third, count = output.split("\n\n")[1].splitlines()
    assert count == "(3 rows)"
    return [" ".join(line.split()) for line in (first, second, third)]


def test_the_demo_over_files():
    output = printed_by("docs/examples/files_demo.py")
    _, report, sent, behind, missing, exact, mended = (" ".join(part.split()) for part in re.split(r"\n\d\. ", output))
    assert "North 1210.65 1200 100.9 South 585.75 800 73.2 West 835.25 750 111.4 (3 rows)" in report
    assert "WHERE" in sent and "It sent back 7 rows" in sent
    assert re.findall(r"(\d+) \d paid", behind) == ["101", "102", "104"]
    assert 'The filter status = "paid" dropped' in missing and "110 6 open 480" in missing
    assert "SQLite by itself: 222.23999999999998 Relix: 222.24" in exact
    assert "South changed [sales] West added [] (2 rows)" in mended
    assert "1 inserted, 1 updated, 0 deleted. Rows that still differ: 0." in mended
    assert not re.search(r"[σπγτ⋈⨝⟨~]|PushedScan", output)


def test_the_demo_over_servers(postgres, mongodb, monkeypatch):
    monkeypatch.setenv("RELIX_TEST_POSTGRES", postgres)
    monkeypatch.setenv("RELIX_TEST_MONGODB", mongodb)
    output = printed_by("-m", "tests.support.servers", sys.executable, "docs/examples/servers_demo.py")
    assert output.count("PushedScan [jdbc/shop]") == output.count("PushedScan [mongodb/support]") == 1
    assert rows_in(output) == [
        "Juniper Studio Refund not received 955.25 127.4",
        "Fernhill Bakery Two boxes arrived damaged 640.45 53.4",
        "Oakline Cycles Where is order 106? 275.75 34.5",
    ]
