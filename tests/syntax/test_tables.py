"""The cache of the grammar's tables, in a new process each time."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


PROGRAM = """
import sys
from relix.syntax.parser.parse import parse_relation
print(parse_relation("δ (R)").input.parts[0], "lark" in sys.modules)
"""


def test_tables_are_computed_once_and_again_if_damaged(tmp_path):
    def run():
        env = os.environ | {"PYTHONPYCACHEPREFIX": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True, check=True
        ).stdout

    assert (run(), run()) == ("R True\n", "R False\n")
    (cache,) = tmp_path.rglob("lalr_tables.*.lalr")
    cache.write_text("{ cut short")
    assert run() == "R True\n"
