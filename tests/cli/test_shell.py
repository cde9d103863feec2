"""The shell's tables, lists and completion. What needs a real terminal is in test_process.py."""

import random
import sqlite3
from contextlib import closing

import pytest
from prompt_toolkit.document import Document
from wcwidth import wcswidth

import relix as library
from relix.cli.output.formats import OutputFormat
from relix.cli.shell.completion import ShellCompleter
from relix.cli.shell.names import Names

DECLARED = """
connection shop from database { url: "sqlite:///shop.db" };
Order := csv[unit price,order,a.b,μs,plain
1,2,3,4,5];
"""


@pytest.fixture(autouse=True)
def shop(script):
    with closing(sqlite3.connect("shop.db")) as db:
        db.executescript('CREATE TABLE "order lines" ("line no" INT); CREATE TABLE "v1.2" (kept INT);')
    script.with_name("shop.relix").write_text(DECLARED, encoding="utf-8")


def test_tables_are_listed_as_a_query_writes_them(relix):
    gone = 'connection gone from database { url: "sqlite:///gone.db" };\n'
    done = relix("repl", "shop.relix", input=f"{gone}:tables\n")
    names = [line.split("  ")[0].strip() for line in done.out.splitlines()[3:-1]]
    assert names == ["`Order`", "shop.`order lines`", "shop.`v1.2`"]
    assert "connection 'gone'" in done.err
    assert relix("repl", "shop.relix", input="\n".join(names)).err == ""
    assert "nothing is declared" in relix("repl", input=":tables").out


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("\\dt", ":tables"), ("SHOW TABLES;", ":tables"), ("describe Bins", ":schema Bins"), ("help σ", ":help σ")],
)
def test_the_words_of_other_shells(relix, typed, meant):
    done = relix("repl", "tally.relix", input=f"{typed}\nexit\nBins")
    assert done == relix("repl", "tally.relix", input=meant) and done.out


def test_a_declared_name_is_no_command(relix):
    assert "(1 row)" in relix("repl", input="exit := csv[a\n1];\nexit").out


def test_a_cap_on_rows_ends_an_endless_relation(relix):
    typed = 'source N from generator { name: "Naturals" };\n:rows 2\nquery N;\nLIMIT 2 (N)\n:rows none\n'
    done = relix("repl", input=typed)
    lines = done.out.splitlines()
    assert (lines[1][:5], lines[6], lines[-1]) == (
        "── N ",
        "(the first 2 rows; :rows N or :rows all shows more)",
        "(2 rows)",
    )
    assert done.err == "relix: write :rows N, or :rows all\n"


def test_the_cap_holds_for_sources_and_provenance(relix):
    shown = relix("repl", "tally.relix", input=":rows 1\n:contributors Tally\n:why Tally").out
    assert "south" not in shown
    assert "(the first 1 row; :rows" in shown and "(the first 1 of 2 tuples" in shown


def test_width_and_timing(relix):
    typed = ':width 60\n:timing\nPROJECT "東京" -> a, REPEAT("é", 99) -> b, 1e30 -> c, 1e20 -> last (UNIT)'
    *lines, time = relix("repl", input=typed).out.splitlines()[3:]
    assert lines == [
        " a     b                     c",
        " ────  ────────────────────  ───────────────────────────────",
        " 東京  ééééééééééééééééééé…  1000000000000000000000000000000",
        "(1 row)",
        "(1 of 4 columns left out; :width off shows last)",
    ]
    assert time.startswith("Time: ")


@pytest.mark.parametrize("seed", range(20))
def test_a_table_fits_and_stays_aligned(seed):
    pick = random.Random(seed)
    pieces = ["a", "word ", "東", "e\u0301", "👩\u200d🔬", "❤\ufe0f", "\x1b", "\n"]
    width, names = pick.randint(20, 120), [f"c{at}" for at in range(pick.randint(1, 9))]
    rows = [["|" + "".join(pick.choices(pieces, k=pick.choice([0, 3, 60]))) for _ in names] for _ in range(4)]
    _, _, rule, *lines = OutputFormat("table", width=width).lines("T", names, rows)
    starts = [at + 1 for at in range(len(rule)) if rule[at : at + 2] == " ─"]
    for line in lines[:4]:
        assert wcswidth(line) <= width
        assert [wcswidth(line[:at]) for at, each in enumerate(line) if each == "|"] == starts
    left_out = len(names) - len(starts)
    assert [line.split()[0] for line in lines[5:]] == [f"({left_out}"] * bool(left_out)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("π uni^", ["π `unit price`", "π UNION", "π UNIT"]),
        ("π `unit p^ (R)", ["π `unit price` (R)"]),
        ("πpla^", ["πplain"]),
        ("π a.^", []),
        ("π `a.^", ["π `a.b`"]),
        ("π `μ^", ["π `μs`"]),
        ("π `Order`.ord^", ["π `Order`.`order`"]),
        ("δ (sho^", ["δ (shop."]),
        ("shop.^", ["shop.`order lines`", "shop.`v1.2`"]),
        ("π lin^ (shop.`order lines`)", ["π `line no` (shop.`order lines`)"]),
        ("π coale^", ["π Coalesce"]),
        ("γ medi^", ["γ MEDIAN"]),
        ("relix.colu^", ["relix.columns"]),
        ("σ plain = 'pla^", []),
        ('σ plain = "pla^', []),
        ("SELECT * FROM shop.or^", ['SELECT * FROM shop."order lines"']),
        ('SELECT "un^', ['SELECT "unit price"']),
        ('SELECT lin^ FROM shop."order lines"', ['SELECT "line no" FROM shop."order lines"']),
        (":tab^", [":tables"]),
        (":tables s^", [":tables shop"]),
        (":schema `Or^", [":schema `Order`", ":schema `order`"]),
        (":help sessioni^", [":help SESSIONIZE", ":help sessionize"]),
    ],
)
def test_completion(typed, expected):
    before, after = typed.split("^")
    with library.open().define(DECLARED) as db:
        found = ShellCompleter(Names(db)).get_completions(Document(before + after, len(before)), None)
        assert [before[: len(before) + each.start_position] + each.text + after for each in found] == expected
