"""`--sandbox` and `--max-processed-rows`."""

import json
from pathlib import Path

import pytest

from relix.cli.output.formats import FORMATS

DECLARATIONS = """env from "values.json";
source Bins from csv("${FILE}") { header: true };
source N from generator { name: "Range", lo: "1", hi: "100" };
private source Hidden from generator { name: "Range", lo: "1", hi: "9" };
Few := { σ n < 3 (Hidden) };
"""
CUT = "the result was cut at 2 rows: the maxOutputRows limit\n"


@pytest.fixture
def sandboxed(relix, tmp_path):
    (tmp_path / "rules").mkdir()
    settings = {"declarations": DECLARATIONS, "limits": {"maxOutputRows": 2, "maxInputChars": 300}}
    (tmp_path / "rules" / "sandbox.json").write_text(json.dumps(settings))
    (tmp_path / "rules" / "values.json").write_text('{"development": {"FILE": "../bins.csv"}}')
    return lambda *arguments, **more: relix("--sandbox", "rules/sandbox.json", *arguments, **more)


def test_a_declared_source_is_read_in_both_languages(sandboxed):
    whole = (0, "aisle\nnorth\nsouth\n", "")
    assert sandboxed("-e", "π aisle (Bins)") == whole == sandboxed("--sql", "SELECT aisle FROM Bins")
    assert sandboxed("--sql", "SELECT count(*) AS n FROM N") == (0, "n\n100\n", "")


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_says_that_it_was_cut(sandboxed, format):
    code, out, err = sandboxed("-q", "-o", format, "-e", "π n + 70 → n (N)")
    assert (code, err) == (0, f"relix: warning: <expression 1>: {CUT}")
    assert "72" in out and "73" not in out
    assert out.endswith("(the first 2 rows; cut by the sandbox)\n") == (format == "table")


def test_the_other_commands_say_so_too(sandboxed):
    assert "TRUNCATED" in sandboxed("trace", "-e", "N").out
    _, out, err = sandboxed("contributors", "-e", "γ SUM(n) (N)")
    assert "cut by the sandbox" in out and err.endswith(CUT)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["tally.relix"], 3),
        (["--catalog", "tally.relix", "-e", "N"], 3),
        (["check", "-e", 'import "tally.relix";'], 3),
        (["-e", 'env from "bins.csv"; query N;'], 3),
        (["-e", 'source S from csv("bins.csv") {};', "--sql", "FROM S"], 3),
        (["--sql", "FROM N;" * 21], 3),
        (["-e", "N" + " " * 200, "-e", "N" + " " * 200], 3),
        (["-"], 3),
        (["-i", "T=bins.csv", "-e", "T"], 2),
        (["-e", "N", "--into", "made.csv"], 2),
        (["-e", "N", "--into", "shop.t", "--mode", "sync", "--keys", "n"], 2),
        (["-e", "N", "--trace=made.txt"], 2),
        (["diff", "bins.csv", "Bins", "--keys", "aisle"], 2),
    ],
)
def test_what_reaches_outside_is_refused(sandboxed, arguments, code):
    done = sandboxed(*arguments, input="query N;" + " " * 5000)
    assert (done.code, done.out) == (code, "") and "the sandbox does not allow" in done.err
    assert list(Path().glob("made*")) == []


@pytest.mark.parametrize(
    "arguments",
    [["fmt", "-w", "tally.relix"], ["--sandbox", "other.json", "-e", "N"], ["--spark", "local[1]", "-e", "N"]],
)
def test_options_that_cannot_go_with_it(sandboxed, script, arguments):
    before = script.read_bytes()
    done = sandboxed(*arguments)
    assert (done.code, script.read_bytes()) == (2, before) and "sandbox" in done.err


def test_the_shell_stays_inside(sandboxed):
    typed = ['source S from csv("bins.csv") {};', "Bins := { N };", "FROM read_csv('bins.csv');", "N" + " " * 300, "N"]
    _, out, err = sandboxed("repl", input="\n".join([*typed, ":def Bins", ""]))
    assert err.count("the sandbox does not allow") == 3 and "read_csv is not supported" in err
    assert "cut by the sandbox" in out and "FILE" not in out and "north" not in out


def test_the_shell_draws_a_view_of_a_private_source(sandboxed):
    _, out, err = sandboxed("repl", input=":tree Few\n")
    assert "σ n < 3" in out and err == ""


def test_the_shell_does_not_wait_for_the_end_of_an_input_that_is_too_long(sandboxed):
    _, out, err = sandboxed("repl", input="V := { N" + " ∪ N" * 100 + "\nFew\n")
    assert "the maxInputChars limit" in err and "(2 rows)" in out


def test_processed_rows_are_limited_without_a_sandbox(relix):
    assert relix("--max-processed-rows", 1000, "tally.relix").code == 0
    done = relix("--max-processed-rows", 1, "tally.relix")
    assert done.code == 4 and "max_processed_rows" in done.err
