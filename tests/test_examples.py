"""The demos in docs/examples run, and print their plans and rows."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def printed_by(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=CHECKOUT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_over_files():
    output = printed_by("docs/examples/files_demo.py")
    assert "PushedScan [jdbc/shop]" in output
    assert output.splitlines()[-3:] == [
        "(region=North, sales=1210.65, goal=1200, percent=100.9)",
        "(region=South, sales=585.75, goal=800, percent=73.2)",
        "(region=West, sales=835.25, goal=750, percent=111.4)",
    ]


def test_the_demo_over_servers(postgres, mongodb, monkeypatch):
    monkeypatch.setenv("RELIX_TEST_POSTGRES", postgres)
    monkeypatch.setenv("RELIX_TEST_MONGODB", mongodb)
    output = printed_by("-m", "tests.servers", sys.executable, "docs/examples/servers_demo.py")
    assert output.count("PushedScan [jdbc/shop]") == output.count("PushedScan [mongodb/support]") == 1
    assert output.splitlines()[-4:] == [
        "",
        "(name=Juniper Studio, subject=Refund not received, paid=955.25, percent_of_target=127.4)",
        "(name=Fernhill Bakery, subject=Two boxes arrived damaged, paid=640.45, percent_of_target=53.4)",
        "(name=Oakline Cycles, subject=Where is order 106?, paid=275.75, percent_of_target=34.5)",
    ]
