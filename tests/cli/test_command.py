import subprocess
import sys
from pathlib import Path

import pytest

RELIX = Path(sys.executable).with_name("relix")
SCRIPT = """
source Bins from csv("bins.csv") { schema: { aisle: STRING, load: NUMBER } };
Tally := { τ aisle (γ aisle, MAX(load) → last (Bins)) };
query { π "a\\tb\x1b[2J" → t (UNIT) };
query Tally;
"""


def relix(*arguments, **options):
    return subprocess.run([RELIX, *arguments], capture_output=True, encoding="utf-8", timeout=120, **options)


@pytest.fixture
def script(tmp_path):
    (tmp_path / "bins.csv").write_text("aisle,load\nnorth,9.50\nsouth,\n")
    (tmp_path / "tally.relix").write_text(SCRIPT, encoding="utf-8")
    return tmp_path / "tally.relix"


def test_a_pipe_gets_the_last_query_as_tsv(script):
    done = relix(script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "aisle\tlast\nnorth\t9.5\nsouth\t\n", "")


def test_tables_show_every_query_and_no_control_character(script, snapshot):
    shown = relix("-o", "table", script).stdout
    assert shown == snapshot
    assert "\x1b" not in shown


def test_explain_reads_no_rows(script):
    script.with_name("bins.csv").unlink()
    done = relix("--explain", script)
    assert done.returncode == 0
    assert done.stdout.endswith("Scan Bins\n")
    assert "[INLINE-001]" in done.stdout


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("query { σ (UNIT) };", 3, "^"),
        ("T := csv[amount\n1]; query { π amout (T) };", 3, "did you mean 'amount'?"),
        ('source G from csv("g.csv") { schema: { n: NUMBER } }; query G;', 4, "relix: source 'G'"),
    ],
)
def test_a_fault_is_a_message_and_an_exit_code(tmp_path, text, code, message):
    done = relix(input=text, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_pipe_ends_an_endless_query_quietly(tmp_path):
    (tmp_path / "n.relix").write_text('source N from generator { name: "Naturals" }; query N;')
    with subprocess.Popen([RELIX, tmp_path / "n.relix"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        assert running.stdout.readline() == b"n\n"
        running.stdout.close()
        assert (running.wait(60), running.stderr.read()) == (141, b"")
