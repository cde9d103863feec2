"""Runs the examples of the README and the manual.

A `python` block is run and a `relix` block is loaded; a `text` block after either must be what it printed, or its last
query's table. A `console` block has shell commands, each after `$ ` and followed by what it prints. A block with a name
after its language, such as `csv NAME`, is a file. A page's blocks share their folder, variables and session.
"""

import contextlib
import functools
import io
import os
import re
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

import relix
from relix.api.results.table_text import format_table
from relix.syntax.parser.parse import parse_script

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^(<!-- needs: servers -->\n)?```(\w*) ?([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    needs_servers: str
    language: str
    file: str
    text: str


def trimmed(lines):
    return [line.rstrip() for line in lines]


def check_commands(transcript):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    as_on_a_terminal = {**os.environ, "PATH": path, "RELIX_OUTPUT": "table", "COLUMNS": "100"}
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        done = subprocess.run(
            command,
            shell=True,
            env=as_on_a_terminal,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert trimmed(done.stdout.splitlines()) == trimmed(shown.splitlines()), command
        assert done.returncode == 0, command


def output_of(block, session, variables, wanted):
    if block.language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block.text, "<example>", "exec"), variables)
        return printed.getvalue().rstrip("\n").split("\n")
    queries = session.script(block.text)
    if not wanted:
        return [query.run() for query in queries]
    result = queries[-1].run()
    return format_table(result.schema.names, result.rows)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] * ("```console" in page.read_text("utf-8"))) for page in PAGES],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert text.startswith("# ")
    blocks = [Block(*found) for found in FENCE.findall(text)]
    for block in blocks:
        if block.file:
            assert f"`{block.file}`" in prose_of(page), "a rendered page does not show the name after the language"
            (tmp_path / block.file).parent.mkdir(exist_ok=True)
            (tmp_path / block.file).write_text(block.text, encoding="utf-8")
    variables = {"__name__": __name__}
    with relix.open() as session:
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if block.language == "console":
                check_commands(block.text)
            if block.language not in ("python", "relix") or block.file:
                continue
            if block.needs_servers:
                compile(block.text, "<example>", "exec") if block.language == "python" else parse_script(block.text)
                continue
            wanted = following is not None and following.language == "text"
            found = output_of(block, session, variables, wanted)
            if wanted:
                assert trimmed(found) == trimmed(following.text.rstrip("\n").split("\n")), block.text
    for each in variables.values():
        if isinstance(each, relix.Session):
            each.close()


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


@functools.cache
def anchors_of(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_their_sections(page):
    def is_sound(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [link for link in re.findall(r"\]\((?!https?:)([^)]+)", prose_of(page)) if not is_sound(link)] == []


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_the_readme_and_the_index_list_every_page(index):
    index = ROOT / index
    linked = {(index.parent / file).resolve() for file in re.findall(r"\]\(([^)#]+)", prose_of(index))}
    assert [page.name for page in PAGES if page != index and page.resolve() not in linked] == []
