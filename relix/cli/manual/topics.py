"""Help topics: the names under which the manual's headings and table rows are found, and what each shows."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import pairwise
from pathlib import Path

from relix.cli.manual.pages import (
    FOLDER,
    LINK,
    Section,
    code_spans,
    follow_link,
    is_code,
    is_table,
    read_pages,
    split_row,
)
from relix.cli.manual.plain_text import plain

_FUNCTION_TABLES = ("Call", "Function", "Aggregate")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\(")
_WORD = re.compile(r"--?[A-Za-z][\w-]*|:\w+|\b[A-Z][A-Z_]+\b|^[a-z_]{3,}\b")
_DECLARED = re.compile(r"(?m)^(?:source (\w+)|(\w+) :=)|^```\w+ (\S+)")


class Kind(IntEnum):
    """What a name is found as. Only the first kind that has a name answers for it, bar operators beside functions."""

    OPERATOR = 0
    FUNCTION = 1
    PAGE = 2
    SQL = 3
    HEADING = 4
    ROW = 5
    MENTION = 6


@dataclass(frozen=True)
class Topic:
    name: str
    kind: Kind
    section: Section
    blocks: Callable[[], Sequence[str]]  # what to show, as Markdown
    summary: str = ""  # a block to show above that


@dataclass(frozen=True)
class Operator:
    """A row of the reference page."""

    group: str
    cells: dict[str, str]
    section: Section

    @property
    def title(self) -> str:
        return plain(self.cells["Operator"])

    def spellings(self, *columns: str) -> list[str]:
        return [each for column in columns for each in code_spans(self.cells[column])]


def read_operators() -> Iterator[Operator]:
    for group in read_pages()[FOLDER / "language" / "reference.md"]:
        for header, row in group.rows():
            link = LINK.search(row[0])
            section = follow_link(group, link[2]) if link else group
            yield Operator(group.heading, dict(zip(header, row, strict=True)), section)


@functools.cache
def read_topics() -> dict[str, list[Topic]]:
    """The topics by their names in lower case, each list with the best kind first."""
    found = [topic for operator in read_operators() for topic in _operator_topics(operator)]
    for page, sections in read_pages().items():
        found.append(Topic(page.stem, Kind.PAGE, sections[0], partial(_whole, sections[0])))
        found += (topic for section in sections for topic in _section_topics(section))
    topics: dict[str, list[Topic]] = {}
    for topic in sorted(found, key=lambda each: each.kind):
        topics.setdefault(topic.name.lower(), []).append(topic)
    return topics


def _operator_topics(operator: Operator) -> Iterator[Topic]:
    facts = (f"{column + ':':<9} {plain(cell)}" for column, cell in list(operator.cells.items())[1:] if cell)
    summary = "\n".join([f"## {operator.title}", "```", *facts, "```"])
    topic = partial(Topic, section=operator.section, blocks=partial(_whole, operator.section), summary=summary)
    for name in dict.fromkeys(operator.spellings("Glyph", "Keyword", "Method")):
        yield topic(name, Kind.OPERATOR)
    for sql in operator.spellings("SQL"):
        if words := re.match(r"[A-Z]+(?: [A-Z]+)*(?!\w)", sql):
            yield topic(words[0], Kind.SQL)


def _section_topics(section: Section) -> Iterator[Topic]:
    heading, whole = plain(section.heading), partial(_whole, section)
    for name in dict.fromkeys([heading, *re.findall(r"\b[A-Z]{2,}\b", heading)]):
        yield Topic(name, Kind.HEADING, section, whole)
    names: dict[str, Kind] = {}
    for header, row in section.rows():
        is_functions = header[0] in _FUNCTION_TABLES and section.is_of_language
        for name in _names_in(row[0]):
            is_function = is_functions and f"`{name}(" in row[0]
            names[name] = min(names.get(name, Kind.ROW), Kind.FUNCTION if is_function else Kind.ROW)
    for name, kind in names.items():
        yield Topic(name, kind, section, partial(_about, section, name, kind))
    for name in dict.fromkeys(name for block in section.blocks if not is_code(block) for name in _names_in(block)):
        yield Topic(name, Kind.MENTION, section, whole)


def _names_in(text: str) -> list[str]:
    """The calls, keywords, options and commands that a text has as code."""
    return [name for code in code_spans(text) for name in (*_CALL.findall(code), *_WORD.findall(code))]


def _whole(section: Section) -> list[str]:
    sections = section.with_subsections()
    return _with_tables_read(section.page, [b for each in sections for b in (f"## {each.heading}", *each.blocks)])


def _about(section: Section, name: str, kind: Kind) -> list[str]:
    """A section's text, the rows that are about a name, and one example of it."""
    kept = [
        None if is_code(block) else _filter_table(block, name, kind) if is_table(block) else block
        for block in section.blocks
    ]
    for at, block in enumerate(section.blocks[1:], 1):
        # A paragraph leads to the table below it, and to an example if it ends in a colon.
        before = kept[at - 1] or ""
        if kept[at] is None and not is_table(before) and (is_table(block) or before.endswith(":")):
            kept[at - 1] = None
    use = re.compile(rf"(?i)(?<![\w-]){re.escape(name)}" + (r"\(" if kind is Kind.FUNCTION else r"(?!\w)"))
    others = (each for page in read_pages().values() for each in page if each.is_of_language and kind is Kind.FUNCTION)
    example = next(filter(None, (_find_example(each, use) for each in (section, *others))), [])
    return [f"## {section.heading}", *filter(None, kept), *example]


def _filter_table(block: str, name: str, kind: Kind) -> str | None:
    """A table's rows about a name. Beside a function, one that lists no functions stays whole, as of patterns."""
    header, rule, *lines = block.split("\n")
    if rows := [line for line in lines if name in _names_in(split_row(line)[0])]:
        return "\n".join([header, rule, *rows])
    return block if kind is Kind.FUNCTION and split_row(header)[0] not in _FUNCTION_TABLES else None


def _find_example(section: Section, use: re.Pattern[str]) -> list[str]:
    """The first example that has a match, with its output."""
    for block, following in pairwise([*section.blocks, ""]):
        if is_code(block) and not block.startswith("```text") and use.search(block):
            return _with_tables_read(section.page, [block, *[following] * following.startswith("```text")])
    return []


def _with_tables_read(page: Path, blocks: list[str]) -> list[str]:
    """Some of a page's blocks, and then those elsewhere in it that declare what their examples read."""
    others = [b for section in read_pages()[page] for b in section.blocks if is_code(b) and b not in blocks]
    needed: list[str] = []
    readers = [block for block in blocks if block.startswith("```relix")]
    while readers:
        text = "\n".join(readers)
        readers = [
            block
            for block in others
            if block not in needed
            and any(re.search(rf"\b{re.escape(''.join(names))}\b", text) for names in _DECLARED.findall(block))
        ]
        needed += readers
    return [*blocks, *["The examples read:"] * bool(needed), *(block for block in others if block in needed)]
