"""The entry point: sets up the streams, picks the command, and returns the exit code."""

from __future__ import annotations

import errno
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import click

from relix.cli import failures, tab_completion
from relix.cli.commands import commands
from relix.cli.terminal import Terminal
from relix.errors import RelixError, RelixWarning, TruncationWarning, did_you_mean


def _move_command_first(arguments: Sequence[str]) -> list[str]:
    """Moves the command ahead of any options before it. The default command is `run`."""
    options = (each for command in commands.commands.values() for each in command.params)
    with_value = {name for each in options if isinstance(each, click.Option) and not each.is_flag for name in each.opts}
    words, command = list(arguments), None
    index = 0
    while index < len(words) and (word := words[index]) != "--":
        if word in ("-V", "--version"):
            return ["version"]
        if word.startswith("--trace="):
            words[index] = word.replace("--trace", "--trace-file", 1)
        elif word.startswith("--"):
            index += word in with_value
        elif word.startswith("-") and word != "-":
            # In `-abc`, the first letter that takes a value takes the rest; or the next word, if it is the last.
            takers = [place for place, letter in enumerate(word) if f"-{letter}" in with_value]
            index += takers[:1] == [len(word) - 1]
        elif command is None:
            if word not in commands.commands and word.isalpha() and not os.path.exists(word):
                hint = did_you_mean(word, commands.commands) or "-h lists the commands"
                raise click.UsageError(f"there is no command or script called {word}; {hint}")
            command = words.pop(index) if word in commands.commands else "run"
            continue
        index += 1
    return words if words in (["-h"], ["--help"]) and not command else [command or "run", *words]


def _show_warning(otherwise: Callable[..., None], message: Warning | str, *rest: object) -> None:
    if isinstance(message, TruncationWarning):
        Terminal().report(f"relix: warning: {message}")
    else:
        otherwise(message, *rest)


def _run(arguments: Sequence[str]) -> int:
    if instruction := os.environ.get(tab_completion.VARIABLE):
        print(tab_completion.complete(instruction, commands, _move_command_first))
        return 0
    # Click's own `main` would take over the closed pipe and Ctrl-C, with other exit codes.
    try:
        with (
            # The commands print the analyser's warnings themselves.
            warnings.catch_warnings(action="ignore", category=RelixWarning),
            commands.make_context("relix", _move_command_first(arguments)) as context,
        ):
            # Even with -q, as the rows alone would pass for the whole answer.
            warnings.simplefilter("always", TruncationWarning)
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            return commands.invoke(context) or 0
    except click.exceptions.Exit as done:
        return done.exit_code
    finally:
        sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # What has been imported lives as long as the process, so the collector need not go through it.
        gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except (Exception, KeyboardInterrupt) as error:
        if failures.is_interruption(error):
            return failures.INTERRUPTED
        if isinstance(error, RelixError | click.ClickException):
            Terminal().report(failures.message_of(error))
            return failures.exit_code_of(error)
        if not isinstance(error, OSError):
            Terminal().report(f"{traceback.format_exc()}relix: this is a fault in relix itself")
            return failures.BUG
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL):
            return failures.PIPE_CLOSED
        Terminal().report(f"relix: {error}")
        return failures.ENVIRONMENT
