"""Completion in the shell: commands, help topics, and names, which it quotes as the language being typed needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

import relix
from relix.algebra.operators.analytics import WINDOW_FUNCTIONS
from relix.algebra.values import escape_controls
from relix.cli.manual.lookup import topic_names
from relix.cli.shell.commands import COMMANDS
from relix.cli.shell.names import Names
from relix.syntax.lexer.keywords import EXPRESSION_WORD, RESERVED, UNRESERVED_AGGREGATES
from relix.syntax.render.scalars import name_text

_NAME = rf'{EXPRESSION_WORD.pattern}|`(?:[^`\n]|``)*+`|"(?:[^"\n]|"")*+"'
# A dotted name, whose last part may be missing or still open; or else a string or a comment, which holds no name.
_PATH = re.compile(
    rf"(?P<qualifiers>(?:(?:{_NAME})\.)*+)"
    rf'(?P<last>{_NAME}|`(?:[^`\n]|``)*+\Z|"(?:[^"\n]|"")*+\Z|(?<=\.))'
    r"|'(?:[^'\\]|\\.)*+'?|--[^\n]*"
)
_SQL = re.compile(r"(?is)[\s(]*(?:(?:with|from)\s|select\b.*\bfrom\b)")
_MAY_BE_SQL = re.compile(r"(?i)[\s(]*select\b")
_ARGUMENTS = {"rows": ("all",), "width": ("auto", "off"), "timing": ("on", "off")}

Candidate = tuple[str, str]  # a name and its kind


class ShellCompleter(Completer):
    def __init__(self, names: Names) -> None:
        self._names = names

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before, text = document.text_before_cursor, document.text
        if command := re.match(r"\s*:(\w*)(\s*)", before):
            name, before, text = command[1], before[command.end() :], text[command.end() :]
            if not command[2]:
                return _complete_word(name, ((each, COMMANDS[each].shows) for each in COMMANDS))
            if (words := self._arguments_of(name.lower())) is not None:
                return _complete_word(before, ((each, "") for each in words))
        return self._complete_name(before, text)

    def _arguments_of(self, command: str) -> Iterable[str] | None:
        """What may follow a command that takes no expression."""
        if command in ("help", "doc"):
            return topic_names()
        return self._names.connections() if command == "tables" else _ARGUMENTS.get(command)

    def _complete_name(self, before: str, text: str) -> Iterator[Completion]:
        found = next((each for each in _PATH.finditer(before) if each.end() == len(before)), None)
        if found and found["last"] is None:
            return
        qualifiers, typed = (_split(found["qualifiers"]), found["last"]) if found else ([], "")
        start = (_unquote(typed) if re.fullmatch(_NAME, typed) else _unquote(typed + typed[:1])).lower()
        spellings = _choose_spellings(typed, text)
        candidates = self._members(qualifiers) if qualifiers else self._all_names(text, typed[:1] in ("`", '"'))
        offered = set()
        for name, kind in candidates:
            if not name.lower().startswith(start) or escape_controls(name) != name:
                continue
            is_word = kind in ("function", "keyword")
            for spelled in [name] if is_word else [spell(name) for spell in spellings]:
                if spelled not in offered:
                    offered.add(spelled)
                    yield Completion(spelled + "." * (kind == "connection"), -len(typed), spelled, kind)

    def _members(self, qualifiers: Sequence[str]) -> Iterator[Candidate]:
        """What may follow a dot: a connection's tables, a `relix.*` relation, or a relation's columns."""
        if [each.lower() for each in qualifiers] == ["relix"]:
            yield from ((name, "relation") for name in self._names.system_relations())
        elif len(qualifiers) == 1 and qualifiers[0].lower() in map(str.lower, self._names.connections()):
            with suppress(relix.RelixError):
                yield from ((name, "table") for name in self._names.tables(qualifiers[0]))
        else:
            yield from ((name, "column") for name in self._names.columns(qualifiers))

    def _all_names(self, text: str, is_quoted: bool) -> Iterator[Candidate]:
        """The columns of the relations that the text names come first; those of the others after the relations."""
        paths = [path for found in _PATH.finditer(text) if found["last"] and (path := _split(found[0]))]
        relations, connections = self._names.relations(), self._names.connections()
        named = {path[0].lower() for path in paths}
        yield from ((each, "column") for name, _, columns in relations if name.lower() in named for each in columns)
        for path in paths:
            if len(path) > 1 and path[0].lower() in (*map(str.lower, connections), "relix"):
                yield from ((each, "column") for each in self._names.columns(path))
        yield from ((name, kind) for name, kind, _ in relations)
        yield from ((name, "connection") for name in (*connections, "relix"))
        yield from ((each, "column") for _, _, columns in relations for each in columns)
        if not is_quoted:
            functions = (*self._names.functions(), *sorted({*UNRESERVED_AGGREGATES, *WINDOW_FUNCTIONS}))
            yield from ((word, "keyword") for word in sorted(RESERVED))
            yield from ((name, "function") for name in functions)


def _complete_word(typed: str, words: Iterable[Candidate]) -> Iterator[Completion]:
    matching = (each for each in words if each[0].lower().startswith(typed.lower()))
    return (Completion(word, -len(typed), display_meta=note) for word, note in matching)


def _split(path: str) -> list[str]:
    return [_unquote(part) for part in re.findall(_NAME, path)]


def _unquote(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[:1] in ("`", '"') else name


def _choose_spellings(typed: str, text: str) -> list[Callable[[str], str]]:
    """How to write a name. After SELECT and before any FROM the text may be Relix or SQL, so both are offered."""
    if typed.startswith("`"):
        return [name_text]
    if _SQL.match(text):
        return [_sql_name]
    if typed.startswith('"'):
        return [_sql_name] if _MAY_BE_SQL.match(text) else []
    return [name_text, _sql_name] if _MAY_BE_SQL.match(text) else [name_text]


def _sql_name(name: str) -> str:
    from sqlglot import exp

    return exp.to_identifier(name).sql("duckdb")
