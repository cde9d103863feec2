"""The formatter: rewrites a script as canonical text, keeping its comments."""

from __future__ import annotations

import re

from relix.syntax.lexer.tokens import tokenize
from relix.syntax.parser.parse import parse_script
from relix.syntax.render.renderer import render

_COMMENT = re.compile(r"--[^\r\n]*|/\*.*?\*/", re.DOTALL)
_BLANK_LINE = re.compile(r"\n\s*\n")


def format_script(text: str, file: str | None, ascii: bool) -> str:
    """One statement a line. A comment inside a statement moves above it, and blank lines between them become one."""
    statements = iter(parse_script(text, file))
    lines: list[str] = []
    done, between = 0, True
    for token in tokenize(text, file, script=True):
        until = len(text) if token.kind == "end" else token.start
        for comment in _COMMENT.finditer(text, done, until):
            if between and lines and "\n" not in text[done : comment.start()]:
                lines[-1] += f" {comment[0].rstrip()}"
            else:
                lines += [""] * bool(between and lines and _BLANK_LINE.search(text, done, comment.start()))
                lines.append(comment[0].rstrip())
            done = comment.end()
        if between and lines and token.kind != "end" and _BLANK_LINE.search(text, done, until):
            lines.append("")
        done, between = token.end, token.kind == ";"
        if between:
            lines.append(render(next(statements), ascii))
    return "".join(f"{line}\n" for line in lines)
