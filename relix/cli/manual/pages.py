"""The manual's Markdown pages, cut into sections and blocks."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import relix

_PACKAGE = Path(relix.__file__).parent
# A wheel carries the pages inside the package, and a checkout has them beside it.
FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"

CODE = re.compile(r"(`+) ?(.+?) ?\1(?!`)", re.DOTALL)
LINK = re.compile(r"!?\[((?:`[^`]*`|[^\[\]`])*)\]\(([^)\s]*)\)")
_BLOCK = re.compile(r"^```.*?^```$|^#+ [^\n]*|(?:^(?!```)[^\n]+\n?)+", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Section:
    """A heading and the blocks up to the next: paragraphs, lists, tables and fenced code, as Markdown."""

    page: Path
    level: int
    heading: str
    blocks: tuple[str, ...]

    @property
    def anchor(self) -> str:
        return re.sub(r"[^\w -]", "", self.heading.lower()).replace(" ", "-")

    @property
    def is_of_language(self) -> bool:
        return self.page.parent.name == "language"

    def rows(self) -> Iterator[tuple[list[str], list[str]]]:
        """Each row of its tables, after that table's header."""
        for block in filter(is_table, self.blocks):
            header, *rows = table_cells(block)
            yield from ((header, row) for row in rows)

    def with_subsections(self) -> list[Section]:
        sections = read_pages()[self.page]
        start = sections.index(self)
        later = (at for at in range(start + 1, len(sections)) if sections[at].level <= self.level)
        return sections[start : next(later, None)]


def is_table(block: str) -> bool:
    return block.startswith("|")


def is_code(block: str) -> bool:
    return block.startswith("```")


def split_row(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def table_cells(block: str) -> list[list[str]]:
    """A table's header and rows."""
    header, _, *rows = block.split("\n")
    return [split_row(line) for line in (header, *rows)]


def code_spans(text: str) -> list[str]:
    return [found[2] for found in CODE.finditer(text)]


@functools.cache
def read_pages() -> dict[Path, list[Section]]:
    """Each page's sections, the first of which has its title. The language's pages come first."""
    files = sorted(FOLDER.rglob("*.md"), key=lambda file: (file.parent.name != "language", file))
    return {file: sections for file in files if (sections := list(_read_sections(file)))}


def _read_sections(file: Path) -> Iterator[Section]:
    text = re.sub(r"(?m)^<!--.*-->\n", "", file.read_text(encoding="utf-8"))
    blocks = [found[0].rstrip("\n") for found in _BLOCK.finditer(text)]
    starts = [at for at, block in enumerate(blocks) if re.match("#+ ", block)]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        marks, heading = blocks[start].split(" ", 1)
        yield Section(file, len(marks), heading, tuple(blocks[start + 1 : end]))


def follow_link(source: Section, target: str) -> Section:
    """The section that a link in another leads to."""
    path, _, anchor = target.partition("#")
    page = next(each for each in read_pages() if each.resolve() == (source.page.parent / path).resolve())
    return next(each for each in read_pages()[page] if each.anchor == anchor or not anchor)
