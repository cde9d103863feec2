"""What `relix doc` and the shell's `:help` print."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

import click

from relix.cli.manual.pages import FOLDER, LINK, follow_link, read_pages
from relix.cli.manual.plain_text import plain, render_blocks, wrap
from relix.cli.manual.topics import Kind, Topic, read_operators, read_topics
from relix.errors import did_you_mean
from relix.syntax.foreign_names import advise_on_call

_WIDEST = 100
_MOST_SECTIONS = 3


def topic_names() -> list[str]:
    """The names worth offering: those of operators, functions and pages."""
    topics = (each for found in read_topics().values() for each in found)
    return list(dict.fromkeys(each.name for each in topics if each.kind <= Kind.PAGE))


def find_topics(name: str) -> list[Topic]:
    """The best topics of a name. Its case matters only where it tells them apart, as for FIX and Fix."""
    name = " ".join(name.split()).removesuffix("()")
    found = read_topics().get(name.lower()) or read_topics().get(name.lower().lstrip("."), [])
    advice = advise_on_call(name)
    if not found or (advice and found[0].kind is Kind.MENTION):
        hint = advice or _advise_on_task(name) or did_you_mean(name, topic_names()) or "`relix doc` lists the topics"
        raise click.UsageError(f"the manual has nothing on '{name}'; {hint}")
    best = [each for each in found if each.kind <= max(found[0].kind, Kind.FUNCTION)]
    if found[0].kind > Kind.FUNCTION:
        return [each for each in best if each.section.is_of_language] or best
    return [each for each in best if each.name == name] or best


def _advise_on_task(words: str) -> str | None:
    """The topics that the index gives for the first task that has these words."""
    phrase = re.compile(rf"(?i)\b{re.escape(words)}s?\b")
    for section in read_pages()[FOLDER / "README.md"]:
        for _, (task, links) in section.rows():
            if words and phrase.search(task):
                targets = (each[2] for each in LINK.finditer(links) if not each[2].startswith("../"))
                if headings := [f"'{plain(follow_link(section, each).heading)}'" for each in targets]:
                    return f"to {plain(task)}, see {', '.join(headings)}"
    return None


def describe(name: str, width: int) -> list[str]:
    """The manual on a topic, and where there is more."""
    topics, width = find_topics(name), min(width, _WIDEST)
    sections = list(dict.fromkeys(each.section for each in topics))[:_MOST_SECTIONS]
    blocks: list[str] = []
    for section in sections:
        here = [each for each in topics if each.section is section]
        for summary in dict.fromkeys(each.summary for each in here if each.summary):
            blocks += summary.split("\n", 1)
        blocks += here[0].blocks()
    related = read_topics()[topics[0].name.lower()]
    others = [each.name for each in related if each.kind <= Kind.FUNCTION and each.section not in sections]
    pages = [each.page.stem for each in sections if each.level > 1]
    if more := [each for each in dict.fromkeys([*others, *pages]) if each != name]:
        blocks.append(f"See also: {', '.join(more)}")
    return list(render_blocks(blocks, width))[:-1]


def list_operators(width: int) -> Iterator[str]:
    for group, operators in groupby(read_operators(), lambda each: each.group):
        yield group
        for each in operators:
            lead = f"  {''.join(each.spellings('Glyph')):<2} {', '.join(each.spellings('Keyword')):<28} "
            yield from wrap(each.title, max(width, 60), lead, " " * len(lead))


def list_topics(width: int) -> Iterator[str]:
    """The index: the pages, the operators and the functions."""
    width = min(width, _WIDEST)
    usage = "`relix doc TOPIC`, or `:help TOPIC` in the shell, takes a page, a heading, an operator or a function."
    yield from render_blocks([usage, "## Pages"], width)
    for page, sections in sorted(read_pages().items(), key=lambda each: (each[0].parent != FOLDER, each[0])):
        yield from wrap(plain(sections[0].heading), width, f"  {page.stem:<21} ", " " * 24)
    yield from ("", *render_blocks(["## Operators"], width), *list_operators(width))
    yield from ("", *render_blocks(["## Functions and aggregates"], width))
    functions = [each for found in read_topics().values() for each in found if each.kind is Kind.FUNCTION]
    for sections in read_pages().values():
        for section in sections:
            if names := sorted((each.name for each in functions if each.section is section), key=str.lower):
                yield plain(sections[0].heading + f": {section.heading}" * (section.level > 1))
                yield from wrap(", ".join(names), width, "  ")
