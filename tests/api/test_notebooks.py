"""What IPython's front ends are given to display."""

import pickle
import re
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

HOSTILE = "<script>$x$ & \x1b</td>"


@pytest.fixture
def shell(tmp_path):
    settings = Config({"HistoryManager": {"enabled": False}})
    started = InteractiveShell.instance(config=settings, ipython_dir=str(tmp_path), user_ns={})
    yield started
    started.restore_sys_module_state()
    InteractiveShell.clear_instance()


def forms(shell, value):
    return shell.display_formatter.format(value)[0]


def parsed(html):
    return ElementTree.fromstring(html.replace("<br>", " "))


def cells(html, tag):
    return ["".join(each.itertext()) for each in parsed(html).iter(tag)]


def test_show_displays_a_table_with_types_and_nulls_set_apart(db, shell):
    table = db.table("T", {HOSTILE[:11]: [HOSTILE, "NULL", None, "d"], "n": [1, None, 30, 4], "tags": [[1, 2]] * 4})
    with capture_output() as captured:
        table.show(3)
    (html,) = (each.data["text/html"] for each in captured.outputs)
    assert cells(html, "th") == ["<script>$x$ string", "n number", f"tags {table.schema().columns[2].type}"]
    assert cells(html, "td")[:6] == ["<script>$x$ & \\x1b</td>", "1", "[1, 2]", "NULL", "NULL", "[1, 2]"]
    assert cells(html, "i") == ["NULL", "NULL"]
    assert re.findall(r"<td [^>]*text-align:(\w+)", html) == ["left", "right", "left"] * 3
    assert "the first 3 rows" in html and "$" not in html and not captured.stdout


def test_a_result_displays_its_first_rows(db, shell):
    shown = forms(shell, db.table("T", {"n": list(range(1500))}).run())
    assert cells(shown["text/html"], "td") == [str(n) for n in range(20)]
    assert shown["text/plain"].endswith(" 19\n(the first 20 of 1,500 rows)")


def test_a_relation_and_its_plan_display_without_running(db, shell):
    relation = db.source("S", {"a": "STRING"}, pytest.fail).select("a = '<b>'")
    heading = forms(shell, relation)["text/html"]
    assert (cells(heading, "pre"), cells(heading, "th")) == (['σ a = "<b>" (S)'], ["a string"])
    svg = relation.draw().svg
    assert forms(shell, relation.plan())["image/svg+xml"] == forms(shell, relation.draw())["image/svg+xml"] == svg
    text = relation.explain()
    shown = forms(shell, text)
    assert svg in shown["text/html"]
    assert cells(shown["text/html"], "pre") == [shown["text/plain"]] == [text.rstrip()]
    assert type(pickle.loads(pickle.dumps(text))) is str
