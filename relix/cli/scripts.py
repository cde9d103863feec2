"""Script loading: reads the scripts that the command line names, and opens a session for each."""

from __future__ import annotations

import io
import re
import shlex
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import click

import relix
from relix.algebra.statements import Declaration, Env, Query, Statement
from relix.algebra.types import ANY
from relix.analysis.binding.parameters import infer_parameter_types, unbound_parameters
from relix.analysis.declarations.inline_tables import value_of_text
from relix.analysis.diagnostics import diagnostic
from relix.api.sandbox import Sandbox
from relix.cli.env_file import placeholder_values
from relix.cli.inputs import bind_inputs, count_stdin_inputs, format_of
from relix.cli.options import Settings
from relix.cli.sql_input import SqlText, is_sql, translate
from relix.cli.terminal import Terminal
from relix.errors import AnalysisError, ParseError, did_you_mean
from relix.syntax.parser.parse import InvalidStatement, parse_relation, read_statements

_STATEMENT = re.compile(
    r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:\w+\s*:=|(?:query|source|connection|def|import|relate|namespace|env|private)\b(?!\.)|\Z)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Script:
    name: str
    folder: Path
    statements: Sequence[Statement | InvalidStatement]
    # Queries in SQL, which take the place of the statements' own. They need a session to be translated.
    sql: Sequence[SqlText] = ()


@dataclass(frozen=True)
class LoadedScript:
    script: Script
    session: relix.Session
    queries: Sequence[relix.Relation]
    warnings: Sequence[relix.Diagnostic]

    def select_queries(self, label: str | None) -> Sequence[relix.Relation]:
        """The query of this name; or all, for None."""
        if label is None:
            return self.queries
        labels = [each.label or "" for each in self.queries]
        found = [each for each in self.queries if (each.label or "").lower() == label.lower()]
        if not found:
            hint = did_you_mean(label, labels) or f"it has {', '.join(labels) or 'none'}"
            raise click.UsageError(f"{self.script.name} has no query '{label}'; {hint}")
        return found[-1:]


def is_statements(text: str) -> bool:
    """Whether typed text is statements, and not a bare expression."""
    return bool(_STATEMENT.match(text))


def parse_input(text: str, name: str) -> list[Statement | InvalidStatement]:
    """Parses typed text as statements. A bare expression counts as a query."""
    if is_statements(text):
        return list(read_statements(text, name))
    try:
        body = parse_relation(text.rstrip().removesuffix(";"), name)
    except ParseError as error:
        return [InvalidStatement(error)]
    return [Query(body, span=body.span)]


def read_text(file: str, sandbox: Sandbox | None = None) -> tuple[str, str]:
    """Reads a script, and returns its name for messages and its text. `-` is standard input."""
    name = "<stdin>" if file == "-" else file
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            content = sandbox.read_script(stream) if sandbox else stream.read()
        return name, io.StringIO(content.decode("utf-8-sig"), newline=None).read()
    except OSError as error:
        raise click.UsageError(f"cannot read the script {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ParseError(f"the script {name} is not UTF-8: see byte {error.start}") from None


def script_files(given: Sequence[str]) -> Sequence[str]:
    if not given and sys.stdin.isatty():
        raise click.UsageError(
            "give a script's file, -e TEXT or --sql TEXT; `relix repl` starts a shell, and -h says more"
        )
    if data := next(filter(format_of, given), None):
        name, _, file = data.partition("=") if re.match(r"\w+=[^/]*$", data) else ("T", "", data)
        raise click.UsageError(f"{file} is data, not a script; query it with -i {name}={shlex.quote(file)} -e {name}")
    return given or ["-"]


def read_scripts(settings: Settings) -> Iterator[Script]:
    settings.check_length(*settings.expressions, *settings.sql)
    if not settings.sql:
        yield from _read_given(settings)
        return
    script, *more = (
        _read_given(settings) if settings.scripts or settings.expressions else [Script("--sql", Path.cwd(), [])]
    )
    if more or script.sql:
        raise click.UsageError("--sql goes with one Relix script at most; --catalog FILE loads more declarations")
    names = ["--sql", *(f"--sql#{number}" for number in range(2, len(settings.sql) + 1))]
    yield replace(script, sql=list(map(SqlText, names, settings.sql)))


def _read_given(settings: Settings) -> Iterator[Script]:
    if settings.expressions:
        if settings.scripts:
            raise click.UsageError("give -e or a script's file, not both; --catalog FILE loads declarations")
        names = ["-e", *(f"-e#{number}" for number in range(2, len(settings.expressions) + 1))]
        parts = map(parse_input, settings.expressions, names)
        yield Script("-e", Path.cwd(), [each for part in parts for each in part])
        return
    for file in script_files(settings.scripts):
        if file == "-" and count_stdin_inputs(settings):
            raise click.UsageError("standard input cannot be both an input and the script")
        name, text = read_text(file, settings.sandbox)
        if file.lower().endswith(".sql") or (file == "-" and is_sql(text)):
            yield Script(name, Path(file).absolute().parent, [], [SqlText(name, text)])
        else:
            yield Script(name, Path(file).absolute().parent, list(read_statements(text, name)))


def translate_sql(script: Script, session: relix.Session, settings: Settings) -> Script:
    """A script with SQL, as one whose statements are just its queries. What it declares is added to the session."""
    if not script.sql:
        return script
    if invalid := [each for each in script.statements if isinstance(each, InvalidStatement)]:
        return replace(script, statements=invalid, sql=())
    session.script([each for each in script.statements if isinstance(each, Statement) and not isinstance(each, Query)])
    with session._runtime.preparing():
        queries = [each for sql in script.sql for each in translate(sql, session, settings.arguments)]
    return replace(script, statements=queries, sql=())


def open_sessions(
    settings: Settings, scripts: Sequence[Script] | None = None
) -> Generator[tuple[Script, relix.Session], None, None]:
    """Each script with a session that holds the catalogs and inputs, and is closed when the next is asked for."""
    if settings.inputs:
        settings.refuse_in_sandbox("-i; declare the file in the sandbox")
    scripts = list(read_scripts(settings)) if scripts is None else scripts
    with Terminal(settings.quiet).showing_log(settings.verbose), bind_inputs(settings) as inputs:
        for script in scripts:
            with _open_session(settings, script) as session:
                for each in inputs:
                    each.declare(session)
                yield translate_sql(script, session, settings), session


@contextmanager
def _open_session(settings: Settings, script: Script) -> Iterator[relix.Session]:
    # A sandboxed script has no say in where the placeholders' values come from.
    sandbox, now = settings.sandbox, settings.now
    statements, folder = (sandbox.declarations, sandbox.folder) if sandbox else (script.statements, script.folder)
    env = next((each for each in statements if isinstance(each, Env)), None)
    with relix.open(
        base_dir=script.folder,
        env=placeholder_values(settings, env, folder),
        clock=(lambda: now) if now else None,
        max_fixpoint_rounds=settings.max_fixpoint_rounds,
        max_materialized_rows=settings.max_materialized_rows,
        max_processed_rows=settings.max_processed_rows,
        sandbox=sandbox,
        timeout=settings.timeout,
        remote_files=settings.remote or "stores",
        spark=settings.spark,
        progress=False if settings.quiet else None,
    ) as session:
        for file in settings.catalogs:
            if session.load(Path(file).absolute()):
                raise AnalysisError(f"the catalog {file} holds a query, but may only declare")
        yield session


def validate_script(script: Script, session: relix.Session) -> list[relix.Diagnostic]:
    with session._runtime.preparing():
        return session.model().validate(list(script.statements), script.folder)


def load_script(script: Script, session: relix.Session, settings: Settings, terminal: Terminal) -> LoadedScript:
    statements = []
    for each in script.statements:
        if isinstance(each, InvalidStatement):
            raise each.error
        statements.append(each)
    queries = [_bind_arguments(session, each, settings.arguments) for each in session.script(statements)]
    warnings = session.model().warnings(statements, [each.node for each in queries])
    replaced = [
        diagnostic("warning", AnalysisError(f"this {each.name} takes the place of the input", each.span))
        for each in statements
        if isinstance(each, Declaration) and each.name.lower() in map(str.lower, settings.inputs)
    ]
    for warning in () if terminal.quiet else warnings + replaced:
        terminal.report(warning)
    return LoadedScript(script, session, queries, warnings)


def _bind_arguments(session: relix.Session, query: relix.Relation, arguments: Mapping[str, str]) -> relix.Relation:
    given = {name.lower(): text for name, text in arguments.items()}
    demands, values = infer_parameter_types(query.node), {}
    for parameter in unbound_parameters(query.node):
        if (name := parameter.name.lower()) in given:
            type_ = demands[name][0] if name in demands else ANY
            try:
                values[name] = value_of_text(given[name], type_)
            except ValueError as error:
                message = f"${parameter.name} is compared with a {type_}, which '{given[name]}' is not"
                raise AnalysisError(message, parameter.span, str(error) or None) from None
    return replace(query, _node=session.relation(query.node, **values).node) if values else query
