import io
import sys
from typing import NamedTuple

import pytest

from relix.cli.main import main

SCRIPT = """
source Bins from csv("bins.csv") { schema: { aisle: STRING, load: NUMBER } };
Tally := { τ aisle (γ aisle, MAX(load) → last (Bins)) };
query { π "a\\tb\x1b[2J" → t (UNIT) };
query Tally;
"""


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "bins.csv").write_text("aisle,load\nnorth,9.50\nsouth,\n")
    (tmp_path / "tally.relix").write_text(SCRIPT, encoding="utf-8")
    return tmp_path / "tally.relix"


@pytest.fixture
def relix(monkeypatch, capsys):
    """The command, in this process."""

    def run(*arguments, input=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
        return Done(main(list(map(str, arguments))), *capsys.readouterr())

    return run
