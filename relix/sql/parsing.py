"""Parsing SQL with sqlglot, the place of each part in the text, and the refusal of parts that are not translated."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NoReturn

import sqlglot.errors
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.parser import binary_range_parser
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token, TokenType

from relix.algebra.values import find_lone_surrogate
from relix.errors import AnalysisError, ParseError, Span, expect
from relix.syntax.lexer.tokens import MAX_SCRIPT_LENGTH
from relix_dialects.checkpoints import checked, checkpoint
from relix_federation.core.process.stopping import run_abandonable

Syntax = exp.Expr

QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)
_WITH_KEYWORDS_INSIDE = ("CAST", "TRY_CAST", "SUBSTRING", "POSITION", "TRIM")
_STARTS_OF_QUERIES = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.VALUES, TokenType.L_PAREN)
# What users call the parts that sqlglot has another name for.
_NAMES = {
    "bitwiseand": "the operator &",
    "bitwiseor": "the operator |",
    "bitwisenot": "the operator ~",
    "bitwiseleftshift": "the operator <<",
    "bitwiserightshift": "the operator >>",
    "comprehension": "a list comprehension",
    "factorial": "the operator !",
    "lambda": "a lambda",
    "locks": "FOR UPDATE",
    "pivots": "PIVOT or UNPIVOT",
    "pivot": "PIVOT or UNPIVOT",
    "positionalcolumn": "a column by #position",
    "propertyeq": "a named argument",
    "kwarg": "a named argument",
    "sample": "a SAMPLE clause",
    "star": "* in this place",
    "tomap": "MAP",
    "when": "AT (VERSION …)",
}


def _parse_extract(self: Any) -> Syntax:
    field = self._parse_var_or_string(upper=True) or self._parse_id_var()
    if not self._match(TokenType.FROM):
        self.raise_error("Expected FROM")
    return exp.Extract(this=field, expression=self._parse_bitwise())


def _parse_plus(parser: Any) -> Syntax | None:
    """`+1` is a constant, where `1` may be a column's position."""
    operand: Syntax | None = parser._parse_unary()
    if operand is not None:
        operand.meta["signed"] = True
    return operand


class _Parser(DuckDBParser):
    """sqlglot maps each function onto the nearest of its own. Here a call stays as it was written."""

    FUNCTIONS = {}  # noqa: RUF012
    ARRAY_CONSTRUCTORS = {"ARRAY": exp.Array}  # noqa: RUF012
    FUNCTION_PARSERS = {  # noqa: RUF012
        **{name: DuckDBParser.FUNCTION_PARSERS[name] for name in _WITH_KEYWORDS_INSIDE},
        "EXTRACT": _parse_extract,
    }
    # In a call, `x -> 'a'` is a JSON path and no lambda.
    LAMBDAS = {TokenType.FARROW: DuckDBParser.LAMBDAS[TokenType.FARROW]}  # noqa: RUF012
    JSON_OPERATORS = {  # noqa: RUF012
        TokenType.ARROW: lambda self, this, path: self.expression(exp.JSONExtract(this=this, expression=path)),
        TokenType.DARROW: lambda self, this, path: self.expression(exp.JSONExtractScalar(this=this, expression=path)),
    }
    RANGE_PARSERS = {  # noqa: RUF012
        **DuckDBParser.RANGE_PARSERS,
        TokenType.TILDE: binary_range_parser(exp.RegexpLike),
        TokenType.SIMILAR_TO: binary_range_parser(exp.RegexpFullMatch),
    }
    UNARY_PARSERS = {**DuckDBParser.UNARY_PARSERS, TokenType.PLUS: _parse_plus}  # noqa: RUF012

    def expression(self, instance: Any, token: Token | None = None, comments: list[str] | None = None) -> Any:
        checkpoint()
        instance.meta.setdefault("last_token", self._prev)
        return super().expression(instance, token, comments)

    def _parse_in(self, this: Any, alias: bool = False) -> Any:
        """sqlglot takes `IN [1, NULL]` for `IN (1, NULL)`, but a list's NULL leaves nothing unknown."""
        if self._match(TokenType.L_BRACKET, advance=False):
            return self.expression(exp.In(this=this, field=self._parse_bitwise()))
        return super()._parse_in(this, alias)

    def _parse_unary(self) -> Any:
        first, found = self._curr, super()._parse_unary()
        if found is not None:
            found.meta["first_token"], found.meta["last_token"] = first, self._prev
        return found


def parse_queries(text: str, file: str | None = None) -> list[Syntax]:
    """The queries of a text, between which stand semicolons. `file` is what errors call it."""
    expect(isinstance(text, str), "SQL must be text", text)
    if len(text) > MAX_SCRIPT_LENGTH:
        raise ParseError(f"the SQL is longer than {MAX_SCRIPT_LENGTH:,} characters")
    if half := find_lone_surrogate(text):
        raise ParseError("this is only half of a character", Span(text, half.start(), half.end(), file))
    dialect = DuckDB()
    tokenizer = dialect.tokenizer()
    try:
        tokens = run_abandonable(lambda: tokenizer.tokenize(text))
    except sqlglot.errors.TokenError:
        read = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        start = len(text) - len(text[read:].lstrip())
        raise ParseError("this quote or comment is never closed", Span(text, start, start + 1, file)) from None
    return [_parse_query(each, _Parser(dialect=dialect), text, file) for each in _split(tokens)]


def parse_query(text: str) -> Syntax:
    if not (queries := parse_queries(text)):
        raise ParseError("the SQL holds no query")
    query, *more = queries
    if more:
        raise ParseError("from_sql takes one query, and this is a second", span_of(more[0]))
    return query


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end in [*(at for at, each in enumerate(tokens) if each.token_type is TokenType.SEMICOLON), len(tokens)]:
        if end > start:
            yield tokens[start:end]
        start = end + 1


def _parse_query(tokens: list[Token], parser: _Parser, text: str, file: str | None) -> Syntax:
    def at(token: Token) -> Span:
        return Span(text, token.start, token.end + 1, file)

    if tokens[0].token_type not in _STARTS_OF_QUERIES:
        hint = "a query starts with SELECT, WITH, FROM or VALUES"
        if tokens[0].token_type in (TokenType.PIVOT, TokenType.UNPIVOT):
            refusal = f"{tokens[0].text.upper()} is not supported in SQL here"
            raise ParseError(refusal, at(tokens[0]), f"call {tokens[0].text.lower()} on the query's relation")
        raise ParseError(f"{tokens[0].text.upper()} is not supported: only a query is", at(tokens[0]), hint)
    try:
        (query,) = parser.parse(tokens, text)
    except MemoryError:
        raise
    except Exception as error:  # on some malformed text, sqlglot fails with whatever Python raises
        checkpoint()
        if _is_overflow(error):
            raise ParseError("the SQL is nested too deeply", at(tokens[0]), "name a part of it with WITH") from None
        found = error.errors[0] if isinstance(error, sqlglot.errors.ParseError) and error.errors else {}
        reached = parser._prev or tokens[0]
        token = next((t for t in tokens if (t.line, t.col) == (found.get("line"), found.get("col"))), reached)
        wanted = re.fullmatch(r"Expect(?:ed|ing) ([\w ()\]]+?)(?: but got .*)?", str(found.get("description")))
        message = f"the SQL is not valid at '{text[token.start : token.end + 1]}'"
        advice = _hint_for_other_dialect(tokens) or (f"expected {wanted[1]}" if wanted else None)
        raise ParseError(message, at(token), advice) from None
    assert query is not None
    _locate(query, at(tokens[0]))
    # sqlglot checks the operands of only some of the parts that it builds.
    if incomplete := next((part for part in checked(query.walk()) if _lacks_operand(part)), None):
        raise ParseError("the SQL is not valid: an operand is missing here", span_of(incomplete))
    return query


def _lacks_operand(part: Syntax) -> bool:
    return any(part.args.get(key) is None for key in part.required_args)


def _is_overflow(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, RecursionError) or _is_overflow(error.__cause__))


def _hint_for_other_dialect(tokens: list[Token]) -> str | None:
    words = [each.text.upper() for each in tokens if each.token_type not in (TokenType.STRING, TokenType.IDENTIFIER)]
    if any("`" in each for each in words):
        return "a name goes in double quotes"
    return "write LIMIT at the end, not TOP" if ("SELECT", "TOP") in pairwise(words) else None


def _locate(query: Syntax, start: Span) -> None:
    """Gives each part a span. sqlglot places only names and constants; the parser above notes other tokens."""
    parts = list(query.walk())
    for part in reversed(parts):
        own = part.meta
        ranges = [(t.start, t.end + 1) for key in ("first_token", "last_token") if (t := own.pop(key, None))]
        ranges += [(own["start"], own["end"] + 1)] if own.get("start") is not None else []
        ranges += [(s.start, s.end) for each in part.iter_expressions() if (s := each.meta.get("span"))]
        if ranges:
            own["span"] = Span(start.text, min(a for a, _ in ranges), max(b for _, b in ranges), start.file)
    for part in parts:
        part.meta.setdefault("span", part.parent.meta["span"] if part.parent else start)


def span_of(part: Syntax) -> Span | None:
    span: Span | None = part.meta.get("span")
    return span


def unsupported(what: str, part: Syntax | None = None, hint: str | None = None) -> AnalysisError:
    return AnalysisError(f"{what} is not supported in SQL here", span_of(part) if part else None, hint)


def refuse(part: Syntax, key: str | None = None) -> NoReturn:
    """Refuses a part by the name of its kind, or by the `key` under which its parent holds it."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key or type(part).__name__).strip().upper()
    raise unsupported(_NAMES.get(key or part.key, words), part)


def allow_only(part: Syntax, *keys: str) -> None:
    """Refuses whatever a part holds besides these, so that nothing in the text goes unread."""
    for key, value in part.args.items():
        if key not in keys and value is not None and value is not False and value != []:
            first = value[0] if isinstance(value, list) else value
            refuse(first if isinstance(first, exp.Expr) else part, key)


def without_brackets(part: Syntax) -> Syntax:
    while isinstance(part, exp.Paren):
        part = part.this
    return part


def function_name(part: Syntax) -> str:
    """The name of a call in lower case; empty for anything else."""
    return part.name.lower() if isinstance(part, exp.Anonymous) else ""


def parts_outside_subqueries(root: Syntax) -> Iterator[Syntax]:
    return (each for each in root.walk(prune=lambda part: isinstance(part, QUERIES)) if not isinstance(each, QUERIES))


def alias_of(part: Syntax) -> str | None:
    """The name that a SELECT list gives to just this expression."""
    return part.parent.alias if isinstance(part.parent, exp.Alias) else None
