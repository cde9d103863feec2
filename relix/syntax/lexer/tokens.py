"""Cuts text into tokens. Statements and the expressions in their braces differ in their words and strings."""

from __future__ import annotations

import re
from dataclasses import dataclass

from relix.algebra.values import find_lone_surrogate
from relix.errors import ParseError, Span
from relix.syntax.lexer.keywords import CANONICAL, EXPRESSION_WORD, STATEMENT_WORD, as_keyword
from relix.syntax.secrets import mask_secrets
from relix_dialects.checkpoints import checkpoint

MAX_NESTING = 250
MAX_SCRIPT_LENGTH = 16_000_000


@dataclass(slots=True)
class Token:
    """A token. `kind` is word, delimited, number, string, parameter, table, end or error; or else a symbol's usual
    spelling.

    `value` is the text without its quotes and escapes. For an error token it is the message.
    """

    kind: str
    value: str
    start: int
    end: int
    source: Source

    @property
    def span(self) -> Span:
        return self.source.span(self.start, self.end)

    @property
    def text(self) -> str:
        """The token as written, with stars for a password."""
        return self.source.shown[self.start : self.end]

    @property
    def keyword(self) -> str:
        return as_keyword(self.value) if self.kind == "word" else ""

    def error(self, message: str, hint: str | None = None) -> ParseError:
        return ParseError(message, self.span, hint)


class Source:
    """The text that spans quote from."""

    def __init__(self, text: str, file: str | None) -> None:
        self.shown = mask_secrets(text)
        self.file = file

    def span(self, start: int, end: int) -> Span:
        return Span(self.shown, start, end, self.file)


def _scanner(word: re.Pattern[str], string: str) -> re.Pattern[str]:
    return re.compile(
        r"(?:[\s\ufeff]+|--[^\n]*|/\*.*?\*/)*"
        rf"(?:(?P<word>{word.pattern})"
        r"|(?P<number>[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"
        rf"|(?P<string>{string})"
        r"|(?P<delimited>`[^`\r\n]*(?:``[^`\r\n]*)*`)"
        rf"|(?P<parameter>\${word.pattern})"
        r"""|(?P<unclosed>["'`]|/\*)"""
        r"|(?P<symbol>\|><\||\|><|><\||><|<->|->|<=|>=|!=|<>|:=|\.\.|\|\||!?~\*?|==|&&|//|.)"
        r"|(?P<end>\Z))",
        re.DOTALL,
    )


_STATEMENTS = _scanner(STATEMENT_WORD, r'"[^"\\]*(?:\\(?:"|(?!"))[^"\\]*)*"')
_EXPRESSIONS = _scanner(EXPRESSION_WORD, "|".join(rf"{q}[^{q}\\]*(?:(?:\\.|{q}{q})[^{q}\\]*)*{q}" for q in "\"'"))
_GAP = r"(?:\s+|--[^\n]*|/\*.*?\*/)*+"
_TABLE_START = re.compile(rf"{_GAP}((?:csv\s*)?\[)", re.DOTALL | re.IGNORECASE)
_BODY_START = re.compile(_GAP + "{", re.DOTALL)
_TABLE_PART = re.compile(r'"[^"\n]*"|[\[\]]')
_ESCAPES = {"\\\\": "\\", "\\'": "'", '\\"': '"', "\\n": "\n", "\\t": "\t", "''": "'", '""': '"'}
_ESCAPED = {quote: re.compile(rf"\\.|{quote}{quote}", re.DOTALL) for quote in "\"'"}
_ENDS_OF_VALUES = {"word", "delimited", "number", "string", "parameter", ")", "]", "}"}
_UNCLOSED = {
    '"': "this string is never closed",
    "'": "this string is never closed",
    "`": "this name's backtick is not closed on its line",
    "/*": "this comment is never closed",
}


def tokenize(text: str, file: str | None, *, script: bool) -> list[Token]:
    """All the tokens, the last being `end`. Bad text gives an error token, raised when the parser comes to it."""
    if not isinstance(text, str):
        wanted = f"Relix text must be a str, not {type(text).__name__}"
        raise ParseError(wanted, hint="load() reads a script from a file" if script else None)
    if len(text) > MAX_SCRIPT_LENGTH:
        message, source = (
            f"a script holds at most {MAX_SCRIPT_LENGTH:,} characters; keep data in files",
            Source("", file),
        )
        return [Token("error", message, 0, 0, source), Token("end", "", 0, 0, source)]
    source = Source(text, file)
    if half := find_lone_surrogate(text):
        message = f"{half[0]!r} is only half of a character"
        return [Token("error", message, *half.span(), source), Token("end", "", len(text), len(text), source)]
    tokens: list[Token] = []
    scanner = _STATEMENTS if script else _EXPRESSIONS
    position = depth = prefixes = braces = 0
    while True:
        checkpoint()
        found = scanner.match(text, position)
        assert found is not None and found.lastgroup is not None
        kind = found.lastgroup
        start, position = found.span(kind)
        value = text[start:position]
        if kind == "symbol":
            kind = CANONICAL.get(value, value)
        elif kind != "word" and kind != "number":
            kind, value = _unquote(kind, value, scanner is _STATEMENTS)
        if kind == ";" and script and scanner is _EXPRESSIONS and not braces and _closes_next(text, position):
            continue
        token = Token(kind, value, start, position, source)
        tokens.append(token)

        if kind == "end":
            # An error about the end points just after the last token, not at a blank line below it.
            token.start = token.end = tokens[-2].end if len(tokens) > 1 else 0
            return tokens
        if kind == "{" and scanner is _STATEMENTS and _opens_expression(tokens):
            scanner, braces = _EXPRESSIONS, 0
        elif kind in ("(", "[", "{"):
            depth += 1
            braces += kind == "{"
        elif script and (kind == ";" or (kind == "}" and scanner is _EXPRESSIONS and not braces)):
            scanner, depth = _STATEMENTS, 0
        elif kind in (")", "]", "}"):
            depth -= 1
            braces -= kind == "}"
        elif kind == ":=" and (table := _TABLE_START.match(text, position)):
            tokens.append(_scan_table(text, table, source))
            position = tokens[-1].end
        elif kind == ":=" and not _BODY_START.match(text, position):
            # A view without braces. No "}" ends it, only the ";".
            scanner, braces = _EXPRESSIONS, 1
        if kind in ("-", "¬") or (len(value) == 3 and token.keyword == "NOT"):
            # After a value it is a binary operator, or part of one.
            after_value = len(tokens) > 1 and tokens[-2].kind in _ENDS_OF_VALUES and tokens[-2].keyword != "NOT"
            prefixes += not after_value
        else:
            prefixes = 0
        if depth + prefixes > MAX_NESTING:
            token.kind, token.value = "error", f"this is nested more than {MAX_NESTING} levels deep"


def _closes_next(text: str, position: int) -> bool:
    """Whether a "}" comes next, so that a ";" here only ends the expression in the braces."""
    found = _EXPRESSIONS.match(text, position)
    return bool(found and found.lastgroup == "symbol" and found["symbol"] == "}")


def _opens_expression(tokens: list[Token]) -> bool:
    before = tokens[-3:-1]
    if not before or before[-1].kind == ":=":
        return bool(before)
    return before[-1].keyword == "QUERY" and (len(before) == 1 or before[0].keyword != "FROM")


def _unquote(kind: str, text: str, in_statement: bool) -> tuple[str, str]:
    inside = text[1:-1]
    if kind == "unclosed":
        single = in_statement and text == "'"
        return "error", "outside an expression, a string takes double quotes" if single else _UNCLOSED[text]
    if kind == "delimited":
        return (kind, inside.replace("``", "`")) if inside.strip() else ("error", "a name cannot be blank")
    if kind != "string":
        return kind, text[1:]
    if in_statement:
        return kind, inside.replace('\\"', '"')
    try:
        return kind, _ESCAPED[text[0]].sub(lambda escape: _ESCAPES[escape[0]], inside)
    except KeyError as unknown:
        escape = unknown.args[0]
        message = rf"""a string has no escape '{escape}': there are \\ \' \" \n and \t"""
        return "error", rf"{message}; in a pattern or a path, write \{escape}"


def _scan_table(text: str, opening: re.Match[str], source: Source) -> Token:
    """An inline table, with its brackets. Those inside it balance, or stand in double quotes."""
    start, depth = opening.start(1), 1
    for part in _TABLE_PART.finditer(text, opening.end()):
        depth += (part[0] == "[") - (part[0] == "]")
        if not depth:
            return Token("table", text[start : part.end()], start, part.end(), source)
    return Token("error", "this table's '[' is never closed", start, len(text), source)
