"""Raw SQL: checks that it is one query, binds its parameters, and finds its columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import sqlglot
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from relix_dialects.dialect import Dialect
from relix_dialects.sql import SqlDialect
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.core.errors import SourceError

_OPENINGS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


@runtime_checkable
class DescribesQueries(Protocol):
    def describe_query(self, query: str) -> StoredTable:
        """The columns of a query from `prepare_query`. It reads no rows. An empty `path` means the query itself."""


def prepare_query(text: str, dialect: Dialect | None, literal: Callable[[str], str] | None = None) -> str:
    """Returns `text` on one line and without comments, so that it can be a subquery.

    Outside its strings and quoted names, each `$name` or `:name` becomes `literal(name)`.
    """
    if not isinstance(dialect, SqlDialect):
        raise SourceError("it takes no SQL")
    try:
        tokens = sqlglot.tokenize(text, read=dialect.sqlglot_name)
    except TokenError:
        raise SourceError("the SQL has a string, a quoted name or a comment that is never closed") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    _require_one_query(tokens)
    # Tokens that touch stay so: what sqlglot takes for two may be one operator to the server.
    parts: list[str] = []
    end, in_brackets = tokens[0].start, 0
    for token in tokens:
        if token.start < end:  # sqlglot reads Spark's 7L as three tokens, all with that text
            continue
        written, touches = text[token.start : token.end + 1], token.start == end
        in_brackets += {TokenType.L_BRACKET: 1, TokenType.R_BRACKET: -1}.get(token.token_type, 0)
        # In `a[1:n]` the colon makes a slice.
        marks = ("$",) if in_brackets else ("$", ":")
        if literal and touches and parts and parts[-1] in marks and written.isidentifier():
            parts[-1] = _separate_literal(parts[:-1], literal(written))
        else:
            parts += [] if touches else [" "]
            is_parameter = written.startswith("$") and written[1:].isidentifier()
            parts.append(_separate_literal(parts, literal(written[1:])) if literal and is_parameter else written)
        end = token.end + 1
    return "".join(parts)


def _separate_literal(before: Sequence[str], constant: str) -> str:
    """Puts a space before a literal: a word touching a string could change how it is read, as in E'…'."""
    return constant if before[-1] in (" ", "(") else f" {constant}"


def _require_one_query(tokens: Sequence[Token]) -> None:
    if not tokens or tokens[0].text.upper() not in _OPENINGS:
        raise SourceError("the SQL must be a query, which starts with SELECT or WITH; write_table changes a table")
    depth = 0
    for token in tokens:
        depth += _DEPTHS.get(token.token_type, 0)
        if token.token_type is TokenType.SEMICOLON:
            raise SourceError("the SQL must be one query, but has a ; inside it")
        if depth < 0:
            break
    if depth:
        raise SourceError("the brackets of the SQL do not pair up")


def fetch_description(cursor: Any, query: str) -> Sequence[Any]:
    """Fetches the DB-API description of the query's columns."""
    cursor.execute(f"SELECT * FROM ({query}) AS own WHERE 1 = 0")
    cursor.fetchall()
    return list(cursor.description)


def build_stored_table(columns: Sequence[StoredColumn], server: str = "") -> StoredTable:
    names = [each.name.lower() for each in columns]
    if repeated := next((each for each in columns if names.count(each.name.lower()) > 1), None):
        raise SourceError(f"the query has two columns called '{repeated.name}'; name one with AS")
    return StoredTable((), tuple(columns), server=server)
