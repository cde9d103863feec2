"""`relix SCRIPT…`"""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import relix
from relix.cli import formats
from relix.errors import ScriptError

_USAGE, _BAD_SCRIPT, _FAILED_RUN, _INTERRUPTED, _PIPE_CLOSED = 2, 3, 4, 130, 141


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="relix", description="Runs the queries of Relix scripts.")
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help="a script's file; - or none reads standard input")
    parser.add_argument("--explain", action="store_true", help="print each query's rewrites and plan, and read no rows")
    parser.add_argument(
        "-o",
        "--output",
        type=str.lower,
        choices=("table", "tsv"),
        help="table prints every query, and is the default on a terminal; tsv prints the last",
    )
    parser.add_argument("-V", "--version", action="version", version=f"relix {version('relix-sql')}")
    return parser


def _explained(queries: Sequence[relix.Relation]) -> Iterator[str]:
    for query in queries:
        rewritten = query.optimized()
        yield formats.title(query.label or "")
        yield from (formats.printable(f"[{each.code}]  {each.detail}") for each in rewritten.rewrites())
        yield from map(formats.printable, rewritten.explain().rstrip("\n").split("\n"))


def _tables(queries: Sequence[relix.Relation]) -> Iterator[str]:
    for query in queries:
        result = query.run()
        yield formats.title(query.label or "")
        yield from formats.table(result.schema.names, result.rows)


def _tsv(queries: Sequence[relix.Relation]) -> Iterator[str]:
    for query in queries[-1:]:
        with query.stream() as rows:
            first = next(rows, None)
            yield formats.tsv_line(query.schema().names if first is None else first.as_dict())
            if first is not None:
                yield formats.tsv_line(first)
            yield from map(formats.tsv_line, rows)


def _run(options: argparse.Namespace) -> None:
    output = options.output or ("table" if sys.stdout.isatty() else "tsv")
    lines = _explained if options.explain else _tables if output == "table" else _tsv
    for script in options.scripts or ["-"]:
        with relix.open() as session:
            queries = session.script(sys.stdin.read()) if script == "-" else session.load(script)
            for line in lines(queries):
                print(line)
    sys.stdout.flush()


def _complain(error: Exception) -> None:
    located = isinstance(error, ScriptError) and error.span is not None
    text = str(error) if located else f"relix: {error}"
    print(*map(formats.printable, text.split("\n")), sep="\n", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if not options.scripts and sys.stdin.isatty():
        parser.print_usage(sys.stderr)
        return _USAGE
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding)
    try:
        _run(options)
    except (relix.RelixError, UnicodeDecodeError) as error:
        _complain(error)
        if isinstance(error, relix.QueryExecutionError):
            return _FAILED_RUN
        return _BAD_SCRIPT if isinstance(error, ScriptError | relix.UnboundedRelationError | ValueError) else _USAGE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return 0
