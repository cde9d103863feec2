"""`contributors`, `why-not` and `lineage` in the command and the shell."""

import pytest

TALLY = ("tally.relix", "--query", "Tally")
NOTE = "relix: note: tracing stops at Sort; contributors goes on to the sources\n"


def words(text):
    return [line.split() for line in text.splitlines() if "──" not in line and line.strip()]


@pytest.mark.parametrize(
    ("arguments", "typed", "lines"),
    [
        (("contributors", "--where", "last > 9"), ":contributors σ last > 9 (Tally)", ["aisle load", "north 9.5"]),
        (("lineage",), ":lineage Tally", ["column source", "aisle Bins.aisle", "last Bins.load"]),
        (
            ("why-not", "--where", 'aisle = "east"'),
            ':whynot σ aisle = "east" (Tally)',
            ['No result row has aisle = "east".', 'Bins has no row with aisle = "east".'],
        ),
    ],
)
def test_the_command_and_the_shell_explain(relix, arguments, typed, lines):
    for done in (relix(*arguments, *TALLY), relix("repl", "tally.relix", input=typed)):
        assert (done.code, done.err) == (0, "")
        assert [each for each in map(" ".join, words(done.out)) if not each.startswith("(")] == lines


def test_a_bad_question_is_refused(relix):
    assert "--where" in relix("why-not", *TALLY).err
    done = relix("contributors", *TALLY, "--where", "lst > 9")
    assert (bool(done.code), done.out) == (True, "")
    assert "no column 'lst'" in done.err
    for typed in (":whynot Tally", ":whynot last > 9"):
        assert "write the missing row as a σ" in relix("repl", "tally.relix", input=typed).err
    assert "No result row" in relix("repl", "tally.relix", input=':whynot SELECT aisle = "east" (Tally)').out


def test_a_note_says_where_tracing_stopped(relix, script):
    assert relix("provenance", *TALLY).err == NOTE
    assert relix("provenance", *TALLY, "--quiet").err == ""
    assert relix("repl", "tally.relix", input=":why Tally\nWHY (Tally)\n:why Bins").err == NOTE * 2
    script.write_text(script.read_text(encoding="utf-8") + "query { WHY (Tally) };", encoding="utf-8")
    assert relix("run", "tally.relix", "-o", "json").err == NOTE
