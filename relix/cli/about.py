"""The sub-commands that describe Relix and its environment, and read no script."""

from __future__ import annotations

from pathlib import Path

import click

import relix
from relix.algebra.symbols import FILE_KINDS
from relix.cli import options
from relix.cli.env_file import ENV_FILE, read_profiles
from relix.cli.formats import OutputFormat
from relix.cli.terminal import Terminal
from relix_federation.core.registry import BUILT_IN_KINDS


def _print_list(label: str, names: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    terminal = Terminal()
    terminal.write(OutputFormat("table" if terminal.is_tty else "tsv").lines(label, names, sorted(rows)))


@click.command()
def version() -> None:
    """Print the version."""
    from importlib import metadata

    Terminal().write(["relix {0} (engine {0})".format(metadata.version("relix-sql"))])


@click.command()
@click.argument("file", default=ENV_FILE)
@options.in_folder
def env(file: str) -> None:
    """List the env file's profiles and variables, without values."""
    profiles = read_profiles(Path(file))
    if profiles is None:
        raise click.UsageError(f"there is no env file {file}")
    _print_list(
        file,
        ("profile", "variable"),
        [(name, each) for name, variables in profiles.items() for each in variables or [""]],
    )


@click.command()
def connectors() -> None:
    """List the kinds of connection."""
    from importlib import metadata

    plugged = [(each.name.lower(), each.module) for each in metadata.entry_points(group="relix.connectors")]
    _print_list(
        "connectors", ("kind", "from"), [*((kind, "relix") for kind in (*BUILT_IN_KINDS, *FILE_KINDS)), *plugged]
    )


@click.command("help")
@click.argument("topic", required=False)
@click.pass_context
def help_(context: click.Context, topic: str | None) -> None:
    """Describe a command, or with `catalog` the relix.* relations."""
    group = context.find_root()
    assert isinstance(group.command, click.Group)
    known = group.command.commands
    if topic == "catalog":
        with relix.open() as session:
            listed = session.relation("τ name (relix.catalog)").run()
        Terminal().write(OutputFormat("markdown").lines("relix.catalog", listed.schema.names, listed.rows))
    elif topic is None:
        click.echo(group.get_help())
    elif topic in known:
        click.echo(click.Context(known[topic], group, topic).get_help())
    else:
        raise click.UsageError(f"there is no help on '{topic}'; the topics are {', '.join(known)}, catalog")


COMMANDS = (version, env, connectors, help_)
