"""SQL given to the command: telling it from Relix text, and turning its queries into statements."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import relix
from relix.algebra.scalars import Literal
from relix.algebra.statements import Query, Statement
from relix.errors import ParseError, ScriptError
from relix.syntax.parser.parse import InvalidStatement, parse_relation

_SPACE = r"(?:\s|--[^\n]*|/\*.*?\*/)"
_QUOTED = r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/"
_START = re.compile(
    rf"(?:{_SPACE}|\()*+(?:select\b|(?:with|from|values)\b{_SPACE}*+[^\s:.;])", re.IGNORECASE | re.DOTALL
)


class SqlText(NamedTuple):
    name: str
    text: str


def is_sql(text: str) -> bool:
    """Whether typed text is SQL. SELECT is also σ, so what parses as Relix is that."""
    if not _START.match(text) or ":=" in re.sub(_QUOTED, "", text).partition("(")[0]:
        return False
    if re.match(r"(?i)\s*values\s*\(", text):
        return True
    try:
        parse_relation(text.rstrip().removesuffix(";"))
    except ParseError:
        # A σ ends with its input, in brackets that touch no name.
        bare = re.sub(_QUOTED, "''", text)
        return bool(re.search(r"(?i)\b(from|values)\b", bare)) or not re.search(
            r"\s\(\s*[^\W\d][\w.]*\s*\)[\s;]*$", bare
        )
    return False


def is_ended(text: str) -> bool:
    """Whether SQL ends with its semicolon."""
    return (
        re.sub(_QUOTED, lambda found: "''" if found[0][0] in "'\"" else " ", text, flags=re.DOTALL)
        .rstrip()
        .endswith(";")
    )


def translate(
    sql: SqlText, session: relix.Session, arguments: Mapping[str, str]
) -> Iterator[Statement | InvalidStatement]:
    """A statement for each query. An argument is a text, which SQL reads as the type that its place calls for."""
    from relix.sql import parsing, queries  # Relix text is run sooner without it

    try:
        parsed = parsing.parse_queries(sql.text, sql.name)
    except ScriptError as error:
        yield InvalidStatement(error)
        return
    for syntax in parsed:
        named = {name.lower() for name in queries.parameter_names(syntax)}
        values = {name: Literal(text) for name, text in arguments.items() if name.lower() in named}
        try:
            model = session.model().refresh_for(*queries.names_in(syntax))
            yield Query(queries.translate_query(syntax, model, values), span=parsing.span_of(syntax))
        except ScriptError as error:
            yield InvalidStatement(error)
