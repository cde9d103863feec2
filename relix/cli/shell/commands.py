"""The interactive shell: runs typed statements, expressions, SQL and `:commands`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

import relix
from relix.algebra.node import postorder
from relix.algebra.relations import Name, TableDef, View
from relix.algebra.scalars import Literal
from relix.algebra.statements import Declaration
from relix.analysis.introspection.system_rows import heading_of_symbol
from relix.analysis.schema.properties import reads
from relix.cli import explanations, reports
from relix.cli.formats import OutputFormat
from relix.cli.options import Settings
from relix.cli.printing import print_rows
from relix.cli.scripts import Script, is_statements, load_script, parse_input, translate_sql
from relix.cli.sql_input import SqlText, is_ended, is_sql
from relix.cli.terminal import Terminal
from relix.errors import did_you_mean
from relix.syntax.lexer.keywords import RESERVED, SPELLINGS
from relix.syntax.lexer.tokens import tokenize
from relix.syntax.parser.parse import InvalidStatement, parse_script
from relix.syntax.render.renderer import render

# Each command, with what it takes and what it shows.
COMMANDS = {
    "schema": ("NAME", "its columns"),
    "def": ("NAME", "its definition"),
    "source": ("NAME", "the same"),
    "tree": ("NAME", "the IR report of it and what it reads"),
    "algebra": ("EXPRESSION", "its tree as Relix text, which is of use for SQL"),
    "opt": ("EXPRESSION", "its rewrites"),
    "explain": ("EXPRESSION", "the plan that would run"),
    "why": ("EXPRESSION", "its rows, with their lineage"),
    "contributors": ("EXPRESSION", "the source rows that went into it"),
    "whynot": ("σ TEST (R)", "why no row of R passes the test"),
    "lineage": ("EXPRESSION", "the source columns of each of its columns"),
    "impact": ("NAME", "the views that depend on it"),
    "find": ("COLUMN", "the relations that have it"),
    "funcs": ("CATEGORY", "the functions in it"),
    "unused": ("", "the relations that no view reads"),
    "cycles": ("", "the views that read themselves"),
    "ops": ("", "the operators' signs and words"),
    "help": ("", "this list"),
    "quit": ("", "leaves, as does Ctrl-D"),
}
_TYPED = "<repl>"


def is_complete(text: str) -> bool:
    """Whether Enter should run the text. Statements and SQL end with `;`, an expression when it parses or cannot."""
    if text.lstrip().startswith(":") or text.endswith("\n"):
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
        self._session = session
        self._settings = settings
        self._terminal = terminal

    def names(self) -> list[str]:
        """The completions: the declared names and their columns, then the language's own words."""
        subject = self._session.model()._system.subject
        declared = [each.name for each in self._session.statements() if isinstance(each, Declaration)]
        columns = [name for symbol, _ in subject.relations() for name in heading_of_symbol(symbol).names]
        system = [each.name for each in self._session.model()._system.symbols()]
        functions = [each.name for each in subject.functions.values()]
        return list(dict.fromkeys([*declared, *columns, *system, *functions, *sorted(RESERVED)]))

    def execute(self, text: str) -> bool:
        """Runs one input, and returns whether the shell should go on."""
        if not text.lstrip().startswith(":"):
            self._run(text)
            return True
        command, _, rest = text.strip().removesuffix(";")[1:].partition(" ")
        if command in ("quit", "q"):
            return False
        if command not in COMMANDS:
            raise click.UsageError(f"there is no command :{command}; {did_you_mean(command, COMMANDS) or 'try :help'}")
        if bool(rest.strip()) != bool(COMMANDS[command][0]):
            raise click.UsageError(f"write :{command} {COMMANDS[command][0]}".rstrip())
        self._terminal.write(self._command(command, rest.strip()))
        return True

    def _queries(self, text: str) -> Sequence[relix.Relation]:
        if is_sql(text):
            script = translate_sql(
                Script(_TYPED, Path.cwd(), [], [SqlText(_TYPED, text)]), self._session, self._settings
            )
        else:
            script = Script(_TYPED, Path.cwd(), parse_input(text, _TYPED))
        return load_script(script, self._session, self._settings, self._terminal).queries

    def _run(self, text: str) -> None:
        for query in self._queries(text):
            print_rows(query, OutputFormat("table"), self._terminal)

    def _command(self, command: str, rest: str) -> Iterable[str]:
        match command:
            case "help":
                return [f":{f'{name} {takes}':<24} {shows}" for name, (takes, shows) in COMMANDS.items()]
            case "ops":
                return [f"{sign:<6} {'  '.join(words)}" for sign, words in SPELLINGS.items()]
            case "tree":
                return [self._session.ir(self._with_sources(rest)).rstrip("\n")]
            case "algebra":
                return [each.render() for each in self._queries(rest)]
            case "opt":
                return [line for each in self._queries(rest) for line in reports.rewrites(each)] or ["no rule applies"]
            case "explain":
                return reports.plans([each.optimized() for each in self._queries(rest)])
            case "schema":
                heading = self._session.relation(rest).schema()
                columns = [(each.name, str(each.type)) for each in heading.columns]
                return OutputFormat("table").lines(rest, ("column", "type"), columns)
            case "def" | "source":
                return self._definition(rest)
            case "contributors":
                return [line for each in self._queries(rest) for line in explanations.contributors(each, None)]
            case "whynot":
                return [line for each in self._queries(rest) for line in explanations.why_empty(each)]
            case "lineage":
                return [line for each in self._queries(rest) for line in explanations.lineage(each)]
            case "why":
                return [
                    line
                    for each in self._queries(rest)
                    for line in reports.provenance(each, "lineage", None, False, self._terminal)
                ]
            case _:
                return self._catalog_table(f"relix.{command}({render(Literal(rest))})" if rest else f"relix.{command}")

    def _catalog_table(self, expression: str) -> Iterable[str]:
        """A system relation as a table. It is sorted, since the catalog's rows have no order of their own."""
        relation = self._session.relation(expression)
        names = relation.schema().names
        return OutputFormat("table").lines(expression, names, relation.sort(*names).to_list())

    def _with_sources(self, name: str) -> list[str]:
        read = postorder(self._session.relation(name).node, reads)
        symbols = (each.symbol for each in read if isinstance(each, Name) and each.symbol)
        return list(dict.fromkeys([name, *(each.name for each in symbols if "." not in each.name)]))

    def _definition(self, name: str) -> list[str]:
        declarations = (each for each in parse_script(self._session.definitions()) if isinstance(each, Declaration))
        if found := [render(each) for each in declarations if each.name.lower() == name.lower()]:
            return found
        for symbol in self._session.model()._system.symbols():
            if symbol.name == name.lower() and isinstance(symbol, View | TableDef):
                return [render(symbol.body)]
        raise click.UsageError(f"nothing typed or loaded here defines {name}")
