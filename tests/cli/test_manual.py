"""`relix doc`, `--help`, and completion of the command's arguments."""

import re

import pytest

import relix as library
from relix.algebra.operators.analytics import WINDOW_FUNCTIONS
from relix.cli.commands import commands
from relix.cli.manual.lookup import describe, find_topics
from relix.cli.manual.pages import read_pages
from relix.cli.manual.topics import Kind
from relix.lowering.functions import FUNCTIONS
from relix.syntax.lexer import keywords


def test_every_operator_has_help_with_an_example():
    glyphs = [each for glyph, others in keywords.SPELLINGS.items() for each in (glyph, *others)]
    for name in {*glyphs, *keywords.RELATION_STARTERS, *keywords.BINARY_OPERATORS}:
        assert find_topics(name)[0].kind is Kind.OPERATOR, name
        assert "    Example:  " in "\n".join(describe(name, 80)), name


def test_every_function_and_aggregate_has_help():
    for name in {*FUNCTIONS, *keywords.AGGREGATES, *keywords.UNRESERVED_AGGREGATES, *WINDOW_FUNCTIONS}:
        assert name.lower() in "\n".join(describe(name, 80)).lower(), name
    for function in FUNCTIONS.values():
        assert Kind.FUNCTION in {each.kind for each in find_topics(function.name)}, function.name


def test_every_method_of_a_relation_has_help():
    for name in (each for each in dir(library.Relation) if not each.startswith("_")):
        assert name in "\n".join(describe(name, 80)).lower(), name


def test_every_page_is_plain_text():
    for page in read_pages():
        text = "\n".join(describe(page.stem, 80))
        assert not re.search(r"```|\]\([\w./#-]+\)", text), page


@pytest.mark.parametrize("names", ["σ SELECT select", "⟕ ljoin left_join |><", "Round round ROUND round()"])
def test_a_topic_has_several_names(relix, names):
    first, *others = (relix("doc", name) for name in names.split())
    assert (first.code, others) == (0, [first] * len(others))


def test_a_function_shows_its_own_row_and_example(relix):
    shown = relix("doc", "Round").out
    assert "Round(x, places)" in shown and "query {" in shown
    assert "Sgn(x), SIGN(x)" not in shown and "floating point" not in shown


@pytest.mark.parametrize("topic", ["σ", "LJOIN", "MEDIAN"])
def test_an_example_comes_with_the_tables_that_it_reads(topic):
    text = "\n".join(describe(topic, 80))
    statements = re.findall(r"(?ms)^    (?:query |\w+ := ).*?;$", text)
    with library.open() as db:
        assert db.script("\n".join(statements))[0].to_list()


@pytest.mark.parametrize(
    ("topic", "text"),
    [
        ("where", "Filter rows"),
        ("left join", "LJOIN"),
        ("like", "NOT LIKE"),
        ("Fix", "See also: FIX"),
        ("--into", "TARGET"),
    ],
)
def test_other_words_find_their_place(relix, topic, text):
    assert text in relix("doc", *topic.split()).out


@pytest.mark.parametrize(("topic", "hint"), [("sesionize", "did you mean 'sessionize'?"), ("nvl", "Coalesce(")])
def test_an_unknown_topic(relix, topic, hint):
    done = relix("doc", topic)
    assert (done.code, hint.lower() in done.err.lower()) == (2, True)


def test_the_index_and_help(relix):
    assert {"files", "TRACE", "Coalesce,"} <= set(relix("doc").out.split())
    assert relix("help", "TRACE") == relix("help", "lang", "TRACE") == relix("doc", "TRACE")
    assert "did you mean 'explain'?" in relix("help", "explian").err


def test_help_lists_every_command_and_option(relix):
    overview = relix("--help").out
    for name, command in commands.commands.items():
        assert f"\n  {name} " in overview
        options = [each for each in command.params if each.param_type_name == "option" and not each.hidden]
        shown = relix(name, "--help").out
        assert [each.name for each in options if not each.help or each.opts[0] not in shown] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ex", ["plain,explain"]),
        ("t", ["plain,trace", "plain,tally.relix"]),
        ("tal", ["file,tal"]),
        ("--fail-r", ["plain,--fail-rows"]),
        ("tally.relix -o nd", ["plain,ndjson"]),
        ("-q explain --js", ["plain,--json"]),
        ("--catalog ", ["file,"]),
        ("doc SESSIONI", ["plain,SESSIONIZE"]),
    ],
)
def test_a_shell_is_told_the_completions(relix, monkeypatch, line, expected):
    assert "_RELIX_COMPLETE=bash_complete" in relix("completion", "bash").out
    monkeypatch.setenv("_RELIX_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"relix {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
    assert relix().out.splitlines() == expected


def test_a_task_leads_to_the_topics_that_the_index_gives(relix):
    done = relix("doc", "running total")
    assert done.code == 2 and "see 'WINDOW', 'TOP', 'ROLLING'" in done.err
