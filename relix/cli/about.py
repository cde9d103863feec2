"""The sub-commands that describe Relix and its environment, and read no script."""

from __future__ import annotations

import re
from pathlib import Path

import click

import relix
from relix.algebra.symbols import FILE_KINDS
from relix.cli import options, tab_completion
from relix.cli.env_file import ENV_FILE, read_profiles
from relix.cli.output.formats import WIDTH, OutputFormat
from relix.cli.terminal import Terminal
from relix.errors import did_you_mean
from relix_federation.core.registry import BUILT_IN_KINDS


def _print_list(label: str, names: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    terminal = Terminal()
    layout = OutputFormat("table" if terminal.is_tty else "tsv", width=terminal.width, wider="a pipe")
    terminal.write(layout.lines(label, names, sorted(rows)))


@click.command()
def version() -> None:
    """Print the version."""
    from importlib import metadata

    Terminal().write(["relix {0} (engine {0})".format(metadata.version("relix-sql"))])


@click.command()
@click.argument("file", default=ENV_FILE)
@options.in_folder
def env(file: str) -> None:
    """List the profiles in an env file and their variables, without values."""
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
    """List the kinds of database and file that a connection can reach."""
    from importlib import metadata

    plugged = [(each.name.lower(), each.module) for each in metadata.entry_points(group="relix.connectors")]
    _print_list(
        "connectors", ("kind", "from"), [*((kind, "relix") for kind in (*BUILT_IN_KINDS, *FILE_KINDS)), *plugged]
    )


def _complete_topic(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from relix.cli.manual.lookup import topic_names

    commands = list(_commands(context).commands) if context.info_name == "help" else []
    words = (each for each in (*commands, *topic_names()) if re.fullmatch(r"\w[\w-]*", each, re.ASCII))
    return [each for each in dict.fromkeys(words) if each.startswith(typed)]


def _commands(context: click.Context) -> click.Group:
    group = context.find_root().command
    assert isinstance(group, click.Group)
    return group


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("topic", nargs=-1, metavar="[TOPIC]", shell_complete=_complete_topic)
def doc(topic: tuple[str, ...]) -> None:
    """Read the manual on an operator, a function or any other topic.

    An operator goes by its glyph, keyword or method, in any case. Without a topic, this prints the index.

    \b
      relix doc tutorial
      relix doc GROUP
      relix doc left_join
      relix doc Round
    """
    from relix.cli.manual.lookup import describe, list_topics

    terminal = Terminal()
    width = terminal.width or WIDTH
    terminal.page(describe(" ".join(topic), width) if topic else list(list_topics(width)))


@click.command()
@click.argument("shell", type=click.Choice(tab_completion.SHELLS))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script with which Tab completes this command's arguments.

    Load it in your shell's startup file:

    \b
      eval "$(relix completion bash)"    # ~/.bashrc
      eval "$(relix completion zsh)"     # ~/.zshrc, after compinit
      relix completion fish | source     # ~/.config/fish/config.fish
    """
    click.echo(tab_completion.open_completer(shell, _commands(context)).source())


@click.command("help")
@click.argument("words", nargs=-1, metavar="[COMMAND]", shell_complete=_complete_topic)
@click.pass_context
def help_(context: click.Context, words: tuple[str, ...]) -> None:
    """Describe a command and its options.

    `relix help catalog` lists the relix.* relations, and any other topic is looked up as by `relix doc`.
    """
    topic, known = " ".join(words), _commands(context).commands
    if topic == "catalog":
        with relix.open() as session:
            listed = session.relation("τ name (relix.catalog)").run()
        Terminal().write(OutputFormat("markdown").lines("relix.catalog", listed.schema.names, listed.rows))
    elif not topic:
        click.echo(context.find_root().get_help())
    elif topic in known:
        click.echo(click.Context(known[topic], context.find_root(), topic).get_help())
    else:
        from relix.cli.manual.topics import read_topics

        if len(words) == 1 and topic.lower() not in read_topics() and (hint := did_you_mean(topic, known)):
            raise click.UsageError(f"there is no command {topic}; {hint}")
        context.invoke(doc, topic=words[words[0] == "lang" :])


COMMANDS = (doc, help_, completion, env, connectors, version)
