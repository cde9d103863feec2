"""The options that the commands share."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from relix.algebra.types import DURATION, TIMESTAMP
from relix.algebra.values import parse_value
from relix.api.sandbox import Sandbox

Command = Callable[..., int | None]

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Settings:
    """The shared options: where the scripts come from, and the sessions that they run in."""

    scripts: tuple[str, ...]
    expressions: tuple[str, ...]
    sql: tuple[str, ...]
    inputs: Mapping[str, str]
    schemas: Mapping[str, str]
    input_options: Mapping[str, str]
    arguments: Mapping[str, str]
    defines: Mapping[str, str]
    profile: str | None
    catalogs: tuple[str, ...]
    now: datetime | None
    max_fixpoint_rounds: int | None
    max_materialized_rows: int | None
    max_processed_rows: int | None
    sandbox: Sandbox | None
    timeout: float | None
    spark: str | None
    remote: bool
    quiet: bool
    verbose: int

    def refuse_in_sandbox(self, what: str) -> None:
        if self.sandbox:
            raise click.UsageError(f"the sandbox does not allow {what}")

    def check_length(self, *texts: str) -> None:
        if self.sandbox:
            self.sandbox.check_length(*texts)


def _parse_pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not (name and equals):
            raise click.BadParameter("write NAME=VALUE")
        if option.name == "inputs" and name.lower() in map(str.lower, pairs):
            raise click.BadParameter(f"{name} is bound twice")
        pairs[name] = value
    return pairs


def _parse_instant(context: click.Context, option: click.Parameter, given: str | None) -> object:
    try:
        return None if given is None else parse_value(TIMESTAMP, given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _parse_seconds(context: click.Context, option: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    short = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h)", given)
    with suppress(ValueError):
        span = timedelta(seconds=float(short[1]) * _UNITS[short[2]]) if short else parse_value(DURATION, given)
        if isinstance(span, timedelta) and span > timedelta():
            return span.total_seconds()
    raise click.BadParameter("write a time such as 500ms, 30s, 5m, 1h or PT30S")


def _read_sandbox(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Sandbox | None:
    if len(given) > 1:
        raise click.BadParameter("give one sandbox")
    return Sandbox.read(given[0], Path.cwd()) if given else None


def _change_directory(context: click.Context, option: click.Parameter, folder: str | None) -> None:
    if folder:
        os.chdir(folder)


def _pairs_option(*names: str, metavar: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, multiple=True, metavar=metavar, callback=_parse_pairs, help=help)


in_folder = click.option(
    "-C",
    type=click.Path(exists=True, file_okay=False),
    callback=_change_directory,
    is_eager=True,
    expose_value=False,
    help="Act as if started in this directory.",
)
one_query = click.option("--query", "label", metavar="NAME", help="Only the script's query of this name.")
semiring = click.option("--semiring", metavar="NAME", help="What provenance computes, such as counting or lineage.")
weight = click.option("--weight", metavar="COLUMN", help="The column that weighs each base row in the provenance.")

_BUDGET: dict[str, Any] = {"type": click.IntRange(min=1), "metavar": "N"}
_SHARED: list[Callable[[Any], Any]] = [
    click.argument("scripts", nargs=-1, metavar="[SCRIPT]..."),
    click.option(
        "-e", "expressions", multiple=True, metavar="TEXT", help="Run this Relix expression, or these statements."
    ),
    click.option("--sql", multiple=True, metavar="TEXT", help="Run this SQL. A script or -e beside it only declares."),
    _pairs_option(
        "-i",
        "--input",
        "inputs",
        metavar="NAME=[FORMAT:]FILE",
        help="Read a file as the relation NAME: csv, tsv, json, ndjson, parquet, xlsx and more. - is standard input.",
    ),
    _pairs_option(
        "--schema", "schemas", metavar="NAME=HEADING", help="An input's columns and types, such as '{ id: NUMBER }'."
    ),
    _pairs_option("--options", "input_options", metavar="NAME=OPTIONS", help="An input's options, such as 'sheet: 2'."),
    _pairs_option(
        "-a", "--arg", "arguments", metavar="NAME=VALUE", help="The value of the parameter $NAME in a query."
    ),
    _pairs_option("-D", "defines", metavar="NAME=VALUE", help="The value of ${NAME} in a source or connection."),
    click.option(
        "-P",
        "--profile",
        "--env",
        envvar="RELIX_PROFILE",
        metavar="NAME",
        help="Take each ${NAME} from this profile of .relix-env.json.",
    ),
    click.option(
        "--catalog",
        "catalogs",
        multiple=True,
        metavar="FILE",
        help="Load a script of connections, sources and views first.",
    ),
    click.option(
        "--now",
        envvar="RELIX_NOW",
        metavar="INSTANT",
        callback=_parse_instant,
        help="The time that NOW() gives, such as 2025-01-31T09:00:00Z.",
    ),
    click.option("--max-fixpoint-rounds", **_BUDGET, help="The most rounds of a recursion."),
    click.option("--max-materialized-rows", **_BUDGET, help="The most rows that an operator holds."),
    click.option("--max-processed-rows", **_BUDGET, help="The most rows that a query's operators give together."),
    click.option(
        "--sandbox", multiple=True, metavar="FILE", callback=_read_sandbox, help="The only sources, and the limits."
    ),
    click.option(
        "--timeout", metavar="TIME", callback=_parse_seconds, help="The longest that a query may run, such as 30s."
    ),
    click.option("--spark", envvar="RELIX_SPARK", metavar="URL", help="Run on Spark: sc://host:15002, or local[2]."),
    click.option("--remote", is_flag=True, help="Allow files at https locations."),
    click.option("-q", "--quiet", is_flag=True, help="No warnings and no progress."),
    click.option("-v", "--verbose", count=True, help="Log each query and write; -vv, each native query and scan too."),
    in_folder,
]


def with_settings(command: Command) -> Command:
    """Gives a command the shared options, which it gets together as its first argument."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> int | None:
        return command(Settings(**{each.name: given.pop(each.name) for each in fields(Settings)}), **given)

    for option in reversed(_SHARED):
        wrapper = option(wrapper)
    return wrapper
