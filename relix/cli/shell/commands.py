"""The interactive shell: runs typed statements, expressions, SQL and `:commands`."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click

import relix
from relix.algebra.node import postorder
from relix.algebra.relations import Name, TableDef, View
from relix.algebra.scalars import Literal
from relix.algebra.statements import Declaration
from relix.analysis.schema.properties import reads
from relix.cli import failures
from relix.cli.manual.lookup import describe, list_operators, list_topics
from relix.cli.manual.plain_text import wrap
from relix.cli.options import Settings
from relix.cli.output import explanations, reports
from relix.cli.output.formats import WIDTH
from relix.cli.scripts import Script, is_statements, load_script, parse_input, translate_sql
from relix.cli.shell.display import Display, format_time
from relix.cli.shell.names import Names
from relix.cli.sql_input import SqlText, is_ended, is_sql
from relix.cli.terminal import Terminal
from relix.errors import did_you_mean
from relix.syntax.lexer.tokens import tokenize
from relix.syntax.parser.parse import InvalidStatement, parse_script
from relix.syntax.render.renderer import render
from relix.syntax.render.scalars import name_text, path_text


class Command(NamedTuple):
    takes: str  # in brackets, if it may be left out
    shows: str


_GROUPS = {
    "Learn": {
        "help": Command("[TOPIC]", "this list; or an operator or function, as in :help GROUP"),
        "doc": Command("[TOPIC]", "the manual's index; or any of its pages: :doc tutorial"),
        "ops": Command("", "every operator's glyph and keyword"),
        "funcs": Command("[CATEGORY]", "the functions, or those of one category"),
    },
    "Look around": {
        "tables": Command("[CONNECTION]", "the declared relations, and each connection's tables"),
        "schema": Command("NAME", "its columns"),
        "def": Command("NAME", "its definition"),
        "source": Command("NAME", "the same"),
        "find": Command("COLUMN", "the relations that have it"),
        "impact": Command("NAME", "the views that depend on it"),
        "tree": Command("NAME", "its tree, and those of what it reads"),
        "unused": Command("", "the relations that no view reads"),
        "cycles": Command("", "the views that read themselves"),
    },
    "Ask about a query": {
        "explain": Command("QUERY", "the plan that would run"),
        "analyze": Command("QUERY", "runs it, and shows the plan with its rows and times"),
        "opt": Command("QUERY", "its rewrites"),
        "algebra": Command("QUERY", "it as Relix text, which is of use for SQL"),
        "contributors": Command("QUERY", "the source rows that went into it"),
        "why": Command("QUERY", "its rows, each with those that it came from"),
        "whynot": Command("σ TEST (R)", "why no row of R passes the test"),
        "lineage": Command("QUERY", "the source columns of each of its columns"),
    },
    "The shell": {
        "rows": Command("[N|all]", "the most rows that are printed"),
        "width": Command("[N|auto|off]", "the width that a table must fit"),
        "timing": Command("[on|off]", "whether each query's time is printed"),
        "quit": Command("", "leaves, as does Ctrl-D"),
    },
}
COMMANDS = {name: command for group in _GROUPS.values() for name, command in group.items()}
_INTRODUCTION = """\
Type a statement, or a query in Relix or SQL. Statements and SQL end with ;
  source Sales from csv("sales.csv") { header: true };
  GROUP item, SUM(price) -> total (Sales)
  SELECT item, sum(price) AS total FROM Sales GROUP BY item;"""
# What other shells have, with any argument after it.
_ALIASES = {
    **dict.fromkeys(("exit", "quit", "exit()", "quit()", ":q", ":exit", "\\q", ".quit", ".exit"), "quit"),
    **dict.fromkeys(("help", "?", ":h", ":?", "\\?", "\\h", ".help"), "help"),
    **dict.fromkeys(("\\dt", ".tables"), "tables"),
    **dict.fromkeys(("\\d", ".schema", "describe"), "schema"),
    **dict.fromkeys(("\\timing", ".timer"), "timing"),
}
_TYPED = "<repl>"


def is_complete(text: str) -> bool:
    """Whether Enter should run the text. Statements and SQL end with `;`, an expression when it parses or cannot."""
    if text.lstrip().startswith((":", "\\", ".", "?")) or text.endswith("\n"):
        return True
    if is_sql(text):
        return is_ended(text)
    if is_statements(text):
        return [token.kind for token in tokenize(text, None, script=True)[-2:]] in ([";", "end"], ["end"])
    (read,) = parse_input(text, _TYPED)
    span = read.error.span if isinstance(read, InvalidStatement) else None
    return span is None or span.start < span.end or text.rstrip().endswith(";")


class Shell:
    def __init__(self, session: relix.Session, settings: Settings, terminal: Terminal) -> None:
        self.names = Names(session)
        self._session = session
        self._settings = settings
        self._terminal = terminal
        self._display = Display(terminal)

    def execute(self, text: str) -> bool:
        """Runs one input, and returns whether the shell should go on."""
        self._settings.check_length(text)
        self.names.forget()
        if not (found := self._parse_command(text)):
            self._run(text)
            return True
        command, rest = found
        if command not in COMMANDS:
            raise click.UsageError(f"there is no command :{command}; {did_you_mean(command, COMMANDS) or 'try :help'}")
        takes = COMMANDS[command].takes
        if bool(rest) != bool(takes) and not takes.startswith("["):
            raise click.UsageError(f"write :{command} {takes}".rstrip())
        if command in ("help", "doc", "ops"):
            # A pager can run other programs.
            (self._terminal.write if self._settings.sandbox else self._terminal.page)(self._help(command, rest))
        elif command != "quit":
            self._terminal.write(self._command(command, rest))
        return command != "quit"

    def _parse_command(self, text: str) -> tuple[str, str] | None:
        """The command and its argument, if the text is one. A declared name is never another shell's command."""
        first, rest, *_ = *text.strip().removesuffix(";").split(maxsplit=1), "", ""
        if (first.lower(), rest.lower()) == ("show", "tables"):
            return "tables", ""
        if first.lower() in _ALIASES and not is_statements(text) and not self.names.is_known(first):
            command = _ALIASES[first.lower()]
            return "tables" if command == "schema" and not rest else command, rest
        return (first[1:].lower(), rest) if first.startswith(":") else None

    def _queries(self, text: str) -> Sequence[relix.Relation]:
        if is_sql(text):
            script = translate_sql(
                Script(_TYPED, Path.cwd(), [], [SqlText(_TYPED, text)]), self._session, self._settings
            )
        else:
            script = Script(_TYPED, Path.cwd(), parse_input(text, _TYPED))
        return load_script(script, self._session, self._settings, self._terminal).queries

    def _run(self, text: str) -> None:
        started = time.perf_counter()
        for query in self._queries(text):
            self._terminal.write(self._display.run(query))
            self._terminal.write([format_time(time.perf_counter() - started)] * self._display.is_timing)
            started = time.perf_counter()

    def _help(self, command: str, topic: str) -> list[str]:
        width = self._terminal.width or WIDTH
        if command == "ops":
            return [*list_operators(width), "", ":help with a glyph or a keyword says more."]
        if topic.startswith(":") and topic[1:] in COMMANDS:
            return _describe_commands({topic[1:]: COMMANDS[topic[1:]]}, width)
        if topic or command == "doc":
            return describe(topic, width) if topic else list(list_topics(width))
        groups = (["", title, *_describe_commands(group, width)] for title, group in _GROUPS.items())
        return [*_INTRODUCTION.split("\n"), *chain.from_iterable(groups)]

    def _command(self, command: str, rest: str) -> Iterable[str]:
        match command:
            case "rows":
                return self._display.set_rows(rest)
            case "width":
                return self._display.set_width(rest)
            case "timing":
                return self._display.set_timing(rest)
            case "tables":
                return self._tables(rest)
            case "funcs" if not rest:
                return self._catalog_table("PROJECT category, name (relix.functions)")
            case "tree":
                return [self._session.ir(self._with_sources(rest)).rstrip("\n")]
            case "algebra":
                return [each.render() for each in self._queries(rest)]
            case "opt":
                return [line for each in self._queries(rest) for line in reports.rewrites(each)] or ["no rule applies"]
            case "explain":
                return reports.plans([each.optimized() for each in self._queries(rest)])
            case "analyze":
                return reports.plans(self._queries(rest), analyze=True)
            case "schema":
                heading = self._session.relation(rest).schema()
                columns = [(each.name, str(each.type)) for each in heading.columns]
                return self._display.table(rest, ("column", "type"), columns)
            case "def" | "source":
                return self._definition(rest)
            case "contributors":
                sources = (source for each in self._queries(rest) for source in each.contributors().items())
                return [line for name, rows in sources for line in self._display.run(rows, name)]
            case "whynot":
                explanations.refuse_bare_test(rest)
                return [line for each in self._queries(rest) for line in explanations.why_empty(each)]
            case "lineage":
                return [line for each in self._queries(rest) for line in explanations.lineage(each)]
            case "why":
                return [
                    line
                    for each in self._queries(rest)
                    for line in reports.provenance(
                        each, "lineage", None, False, self._terminal, self._display.most_rows
                    )
                ]
            case _:
                return self._catalog_table(f"relix.{command}({render(Literal(rest))})" if rest else f"relix.{command}")

    def _tables(self, connection: str) -> Iterable[str]:
        """Each name as a query would write it. A connection that does not answer is reported, and the rest listed."""
        declared = () if connection else sorted(self.names.relations(), key=lambda each: each[0].lower())
        rows = [(name_text(name), kind, ", ".join(columns)) for name, kind, columns in declared]
        for each in [connection] if connection else self.names.connections():
            try:
                rows += [(path_text([each, table]), "table", "") for table in self.names.tables(each)]
            except relix.RelixError as error:
                if connection:
                    raise
                self._terminal.report(failures.message_of(error))
        if not rows and not self.names.connections():
            return ['nothing is declared yet; try source T from csv("file.csv") { header: true };']
        return self._display.table("tables", ("name", "kind", "columns"), rows)

    def _catalog_table(self, expression: str) -> Iterable[str]:
        """A system relation as a table. It is sorted, since the catalog's rows have no order of their own."""
        relation = self._session.relation(expression)
        names = relation.schema().names
        return self._display.table(expression, names, relation.sort(*names).to_list())

    def _with_sources(self, name: str) -> list[str]:
        read = postorder(self._session.relation(name).node, reads)
        symbols = (each.symbol for each in read if isinstance(each, Name) and each.symbol)
        # A sandbox's view may read what is private.
        known = {each for each, _, _ in self.names.relations()}
        return list(dict.fromkeys([name, *(each.name for each in symbols if each.name in known)]))

    def _definition(self, name: str) -> list[str]:
        declarations = (each for each in parse_script(self._session.definitions()) if isinstance(each, Declaration))
        if found := [render(each) for each in declarations if each.name.lower() == name.lower()]:
            return found
        for symbol in self._session.model()._system.symbols():
            if symbol.name == name.lower() and isinstance(symbol, View | TableDef):
                return [render(symbol.body)]
        raise click.UsageError(f"nothing typed or loaded here defines {name}")


def _describe_commands(commands: Mapping[str, Command], width: int) -> list[str]:
    leads = ((f"  :{f'{name} {each.takes}':<20} ", each.shows) for name, each in commands.items())
    return [line for lead, shows in leads for line in wrap(shows, max(width, 50), lead, " " * len(lead))]
