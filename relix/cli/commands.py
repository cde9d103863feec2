"""The sub-commands. `run` is the default, and also serves the flag form."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

import relix
from relix.algebra.events import Listener
from relix.algebra.values import escape_controls
from relix.cli import about, options
from relix.cli.failures import BAD_SCRIPT, CHECK_FAILED
from relix.cli.help_pages import Commands
from relix.cli.options import Settings, with_settings
from relix.cli.output import explanations, reports
from relix.cli.output.formats import FORMATS, OutputFormat
from relix.cli.output.printing import print_events, print_rows
from relix.cli.scripts import (
    LoadedScript,
    is_statements,
    load_script,
    open_sessions,
    read_text,
    script_files,
    validate_script,
)
from relix.cli.terminal import Terminal
from relix.errors import EnvironmentFault
from relix.syntax.formatter import format_script
from relix_federation.core.errors import SourceError
from relix_federation.files.writing import formulas
from relix_federation.files.writing.atomic_replace import replace_atomically

_VIEWS = {
    "exec": "Print the rows too.",
    "ir": "Print the names that the script declares, and their trees.",
    "optimize": "Print the rewrites that were applied.",
    "explain": "Print each query's rewrites and the plan that would run.",
    "bundle": "Print the diagnostics, trees, rewrites and plans as JSON.",
    "provenance": "Print each row with how it was derived.",
}


@click.group(
    cls=Commands,
    commands=about.COMMANDS,
    options_metavar="",
    subcommand_metavar="[COMMAND] [OPTIONS] [SCRIPT]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="`relix help COMMAND` lists a command's options. To learn the language, start with `relix doc tutorial`.",
)
def commands() -> None:
    """Relix queries files and databases together, in relational algebra or in SQL.

    Without a command it runs a script, or the query of -e or --sql, and prints the rows:

    \b
      relix -i Sales=sales.csv -e 'GROUP item, SUM(price) (Sales)'
      relix -i Sales=sales.csv --sql 'SELECT item, sum(price) FROM Sales GROUP BY item'
      relix report.relix -o csv
      relix repl -i Sales=sales.csv
    """


@contextmanager
def _scripts(settings: Settings, terminal: Terminal) -> Iterator[Iterator[LoadedScript]]:
    with closing(open_sessions(settings)) as found:
        yield (load_script(script, session, settings, terminal) for script, session in found)


def _view_flags(command: Any) -> Any:
    for name, help in reversed(_VIEWS.items()):
        command = click.option(f"--{name}", is_flag=True, help=help)(command)
    return command


@commands.command()
@with_settings
@click.option(
    "-o",
    "-f",
    "--output",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="FORMAT",
    help=f"One of {', '.join(FORMATS)}. By default $RELIX_OUTPUT; or table on a terminal, and tsv in a pipe.",
)
@click.option("--no-header", is_flag=True, help="Print only the rows.")
@click.option("--null", metavar="STRING", help="Print this for NULL.")
@click.option(
    "--formulas",
    type=click.Choice(formulas.CHOICES),
    default="refuse",
    help="What csv and tsv do with text that a spreadsheet would run; by default they refuse it.",
)
@click.option(
    "--color", type=click.Choice(("auto", "always", "never")), default="auto", help="Whether a table's header is bold."
)
@options.one_query
@click.option("--all", "every", is_flag=True, help="Print every query, in ndjson too.")
@click.option("--fail-empty", is_flag=True, help="Exit with 1 if no query has a row.")
@click.option("--fail-rows", is_flag=True, help="Exit with 1 if any query has a row.")
@click.option("--line-buffered", is_flag=True, help="Flush after each row.")
@click.option("--into", metavar="TARGET", help="Write the rows to connection.table, a file, FOLDER/ or delta:PATH.")
@click.option(
    "--mode",
    type=click.Choice(("create", "append", "replace", "upsert", "sync", "replace_partitions")),
    metavar="MODE",
    help="One of create, append, replace, upsert, sync and replace_partitions. "
    "By default create for a table, and replace for a folder.",
)
@click.option("--keys", multiple=True, metavar="A,B", help="The columns by which an upsert or a sync matches rows.")
@click.option("--partition-by", multiple=True, metavar="A,B", help="The columns that split a folder or a Delta table.")
@click.option("--where", metavar="CONDITION", help="The rows that a sync is confined to.")
@click.option("--allow-delete-all", is_flag=True, help="Let a sync delete every row.")
@click.option("--evolve", is_flag=True, help="Add the columns that the table lacks, and widen narrow ones.")
@click.option(
    "--trace", is_flag=True, help="Print each step of the run on standard error; or with --trace=FILE, to a file."
)
@click.option("--trace-file", hidden=True)
@_view_flags
@options.semiring
@options.weight
def run(settings: Settings, output: str | None, label: str | None, every: bool, **flags: Any) -> int:
    """Run a script or a query, and print its rows. This is the default command.

    The script is a .relix or .sql file, the text of -e or --sql, or standard input.

    \b
      relix report.relix
      relix -i Sales=sales.csv -e 'TOP 3 price DESC (Sales)' -o json
      relix -i Sales=sales.csv --sql 'SELECT * FROM Sales' --into sales.parquet
    """
    terminal = Terminal(settings.quiet, flags["line_buffered"])
    views = {name for name in _VIEWS if flags[name]}
    if flags["into"] or flags["trace_file"]:
        settings.refuse_in_sandbox("writing")
    if flags["into"]:
        if output or every or views or flags["trace"] or flags["trace_file"] or len(settings.scripts) > 1:
            raise click.UsageError("--into writes one query of one script, and prints nothing else; -v logs it")
        return _load(settings, terminal, label, flags)
    if any(flags[name] for name in ("mode", "keys", "partition_by", "evolve", "where", "allow_delete_all")):
        raise click.UsageError("--mode, --keys, --partition-by, --evolve, --where and --allow-delete-all need --into")
    format = _format(output, bool(views), terminal)
    layout = OutputFormat(format, not flags["no_header"], flags["null"], every, flags["formulas"], terminal.width)
    if every and (label or layout.format in ("csv", "tsv", "json")):
        raise click.UsageError("--all needs -o table, markdown or ndjson, and no --query")
    if layout.format != "table" and "exec" in views:
        views = {"exec"}
    color = {"always": True, "never": False}.get(flags["color"], terminal.is_tty and not os.environ.get("NO_COLOR"))
    any_row = False
    with ExitStack() as stack:
        listener = _tracer(stack, terminal, flags["trace_file"]) if flags["trace"] or flags["trace_file"] else None
        for script in stack.enter_context(_scripts(settings, terminal)):
            queries = script.select_queries(label)
            terminal.write(_render_reports(script, views, label))
            for query in queries if "provenance" in views else ():
                semiring = flags["semiring"] or "boolean"
                terminal.write(reports.provenance(query, semiring, flags["weight"], layout.format == "json", terminal))
            printed = queries if every or layout.format in ("table", "markdown") else queries[-1:]
            for query in queries:
                if query in printed and ("exec" in views or not views):
                    any_row |= print_rows(query, layout, terminal, listener, color)
                elif flags["fail_rows"] or flags["fail_empty"]:
                    # The exit code does not depend on what is printed.
                    any_row |= bool(query.limit(1).to_list())
    return CHECK_FAILED * flags["fail_rows" if any_row else "fail_empty"]  # type: ignore[no-any-return]


@commands.command()
@click.argument("old")
@click.argument("new")
@with_settings
@click.option("--keys", required=True, multiple=True, metavar="A,B", help="The columns by which rows are matched.")
def diff(settings: Settings, old: str, new: str, keys: tuple[str, ...]) -> int:
    """Count the rows that differ between OLD and NEW, and exit with 1 if there are any.

    Each is a data file or an expression, over what the scripts, -e and --catalog declare.

    \b
      relix diff monday.csv tuesday.csv --keys id
    """
    from relix.cli.diffs import summarize_diff

    settings.refuse_in_sandbox("the diff command; DIFF in a query compares declared relations")
    return CHECK_FAILED * summarize_diff(settings, old, new, keys)


def _load(settings: Settings, terminal: Terminal, label: str | None, flags: dict[str, Any]) -> int:
    from relix.cli.loading import Destination

    given = ("into", "mode", "keys", "partition_by", "evolve", "where", "allow_delete_all", "null", "formulas")
    destination = Destination(*(flags[name] for name in given))
    with _scripts(settings, terminal) as scripts:
        rows = destination.write(_only_query(next(scripts).select_queries(label), "--into"), terminal)
    return CHECK_FAILED * bool(flags["fail_rows" if rows else "fail_empty"])


def _only_query(queries: reports.Queries, option: str) -> relix.Relation:
    if len(queries) != 1:
        raise click.UsageError(f"{option} needs one query, but there are {len(queries)}; --query NAME chooses one")
    return queries[0]


def _format(output: str | None, flag_form: bool, terminal: Terminal) -> str:
    usual = "table" if flag_form or terminal.is_tty else "tsv"
    chosen = output or os.environ.get("RELIX_OUTPUT", "").lower() or usual
    if chosen not in FORMATS:
        raise click.UsageError(f"RELIX_OUTPUT must be one of {', '.join(FORMATS)}")
    return chosen


def _tracer(stack: ExitStack, terminal: Terminal, file: str | None) -> Listener:
    if file is None:
        return lambda event: terminal.report(escape_controls(str(event)))
    try:
        log = stack.enter_context(Path(file).open("w", encoding="utf-8", newline="\n"))  # noqa: SIM115
    except OSError as error:
        raise click.UsageError(f"cannot write the trace to {file}: {error.strerror}") from None
    return lambda event: print(escape_controls(str(event)), file=log)


def _render_reports(script: LoadedScript, views: set[str], label: str | None) -> Iterator[str]:
    if "ir" in views:
        yield from reports.ir(script)
    if "optimize" in views:
        yield from reports.optimizer_report(script)
    if "explain" in views:
        yield from reports.rewritten_plans(script.select_queries(label))
    if "bundle" in views:
        yield reports.bundle(script.script, script.warnings, script.select_queries(label))


def _has_errors(found: list[relix.Diagnostic]) -> bool:
    return any(each.severity == "error" for each in found)


@commands.command()
@with_settings
@click.option("--json", "as_json", is_flag=True, help="As JSON, on standard output.")
def check(settings: Settings, as_json: bool) -> int:
    """Report every error and warning, and run nothing."""
    terminal = Terminal(settings.quiet)
    with closing(open_sessions(settings)) as opened:
        found = [each for script, session in opened for each in validate_script(script, session)]
    if as_json:
        terminal.write([reports.json_diagnostics(found)])
    for each in () if as_json else found:
        if each.severity == "error" or not settings.quiet:
            terminal.report(each)
    return BAD_SCRIPT * _has_errors(found)


@commands.command()
@with_settings
@options.one_query
@click.option("--json", "as_json", is_flag=True, help="A line of JSON for each query.")
@click.option("--analyze", is_flag=True, help="Run each query, and show the plan that ran with its rows and times.")
@click.option("--svg", metavar="FILE", help="Draw one query's plan in this .svg file, instead.")
def explain(settings: Settings, label: str | None, as_json: bool, analyze: bool, svg: str | None) -> None:
    """Print the plan of each query: what runs where.

    The plan is of the query as it is written, and no row is read. With --analyze it is the rewritten one that ran.

    \b
      relix explain report.relix
      relix explain report.relix --analyze --svg plan.svg
    """
    terminal = Terminal(settings.quiet)
    if svg is not None:
        settings.refuse_in_sandbox("writing")
        if as_json or len(settings.scripts) > 1 or not svg.lower().endswith(".svg"):
            raise click.UsageError("--svg draws one query of one script in a file named .svg, and prints nothing else")
    with _scripts(settings, terminal) as scripts:
        for each in scripts:
            queries = each.select_queries(label)
            if svg is not None:
                _only_query(queries, "--svg").draw(Path(svg).absolute(), analyze=analyze)
            elif as_json:
                terminal.write(reports.json_plans(each.script, queries, analyze))
            else:
                terminal.write(reports.plans(queries, analyze))


@commands.command()
@with_settings
@click.option("--report", is_flag=True, help="Say which rules were applied, instead.")
def optimize(settings: Settings, report: bool) -> None:
    """Print the script with its queries rewritten."""
    terminal = Terminal(settings.quiet)
    with _scripts(settings, terminal) as scripts:
        for each in scripts:
            terminal.write(reports.optimizer_report(each) if report else reports.rewritten_script(each))


@commands.command()
@with_settings
@options.one_query
def trace(settings: Settings, label: str | None) -> None:
    """Run the queries, and print their events, not their rows."""
    terminal = Terminal(settings.quiet)
    with _scripts(settings, terminal) as scripts:
        for query in (query for each in scripts for query in each.select_queries(label)):
            print_events(query, terminal)


@commands.command()
@with_settings
def ir(settings: Settings) -> None:
    """Print the names that a script declares, and their trees."""
    terminal = Terminal(settings.quiet)
    with _scripts(settings, terminal) as scripts:
        terminal.write(line for each in scripts for line in reports.ir(each))


@commands.command()
@with_settings
def bundle(settings: Settings) -> int:
    """Print the diagnostics, trees, rewrites and plans as JSON."""
    terminal, failed = Terminal(quiet=True), False
    with closing(open_sessions(settings)) as opened:
        for script, session in opened:
            found = validate_script(script, session)
            queries = () if _has_errors(found) else load_script(script, session, settings, terminal).queries
            terminal.write([reports.bundle(script, found, queries)])
            failed |= _has_errors(found)
    return BAD_SCRIPT * failed


@commands.command()
@with_settings
@options.semiring
@options.weight
@options.one_query
@click.option(
    "-o", "-f", "--output", type=click.Choice(("table", "json"), case_sensitive=False), help="JSON in a pipe."
)
def provenance(
    settings: Settings, semiring: str | None, weight: str | None, label: str | None, output: str | None
) -> None:
    """Print each row with how it was derived: by default, in how many ways."""
    terminal = Terminal(settings.quiet)
    as_json = output == "json" if output else not terminal.is_tty
    with _scripts(settings, terminal) as scripts:
        for each in scripts:
            for query in each.select_queries(label)[-1:] if as_json else each.select_queries(label):
                terminal.write(reports.provenance(query, semiring or "counting", weight, as_json, terminal))


@commands.command()
@with_settings
@options.one_query
@click.option("--where", metavar="CONDITION", help="Only for the result rows that pass it.")
def contributors(settings: Settings, label: str | None, where: str | None) -> None:
    """Print the source rows that went into the result.

    \b
      relix contributors report.relix --where 'region = "north"'
    """
    _explain_each(settings, label, lambda query: explanations.contributors(query, where))


@commands.command("why-not")
@with_settings
@options.one_query
@click.option("--where", metavar="CONDITION", required=True, help="What the missing row would pass.")
def why_not(settings: Settings, label: str | None, where: str) -> None:
    """Say why a row is missing: which operator dropped the rows that could have given it.

    \b
      relix why-not report.relix --where 'region = "north"'
    """
    _explain_each(settings, label, lambda query: explanations.why_not(query, where))


@commands.command()
@with_settings
@options.one_query
def lineage(settings: Settings, label: str | None) -> None:
    """Print the source columns that each column is computed from."""
    _explain_each(settings, label, explanations.lineage)


def _explain_each(settings: Settings, label: str | None, lines: Callable[[relix.Relation], Iterable[str]]) -> None:
    terminal = Terminal(settings.quiet)
    with _scripts(settings, terminal) as scripts:
        for each in scripts:
            queries = each.select_queries(label)
            for query in queries:
                terminal.write([f"-- query {query.label}"] * (len(queries) > 1))
                terminal.write(lines(query))


@commands.command()
@click.argument("scripts", nargs=-1, metavar="[SCRIPT]...")
@click.option("-e", "expressions", multiple=True, metavar="TEXT", help="Statements, as the script.")
@click.option("--keywords/--glyphs", help="Spell the operators as words, or as signs (the default).")
@click.option("-w", "--write", is_flag=True, help="Change the files.")
@click.option("--check", is_flag=True, help="Name the files that would change, and exit with 1 if there is one.")
@options.in_folder
def fmt(scripts: tuple[str, ...], expressions: tuple[str, ...], keywords: bool, write: bool, check: bool) -> int:
    """Format scripts, keeping their comments."""
    terminal, changed = Terminal(), False
    if write and (check or expressions or not scripts or "-" in scripts):
        raise click.UsageError("-w needs files, and cannot go with --check")
    if sql := next((each for each in scripts if each.lower().endswith(".sql")), None):
        raise click.UsageError(f"fmt takes Relix scripts, and {sql} is SQL")
    typed = "\n".join(each if is_statements(each) else f"query {{ {each}\n}};" for each in expressions)
    for name, text in [("-e", typed)] if expressions else map(read_text, script_files(scripts)):
        tidy = format_script(text, name, keywords)
        changed |= tidy != text
        if not (write or check):
            terminal.write(tidy.split("\n")[:-1])
        elif tidy != text:
            _replace(name, tidy) if write else terminal.write([name])
    return CHECK_FAILED * (check and changed)


def _replace(file: str, text: str) -> None:
    try:
        with replace_atomically(Path(file)) as draft:
            draft.write_bytes(text.encode())
    except SourceError as error:
        raise EnvironmentFault(f"cannot write {file}: {error}") from None


@commands.command()
@with_settings
def repl(settings: Settings) -> None:
    """Start an interactive shell, for Relix and SQL.

    It knows what a script, -i and --catalog declare. There, :help lists its commands.

    \b
      relix repl -i Sales=sales.csv
    """
    from relix.cli.shell.prompt import run_shell

    run_shell(settings)
