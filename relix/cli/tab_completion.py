"""Tab completion of the command's own arguments, in bash and the other shells that click knows."""

from __future__ import annotations

import glob
from collections.abc import Callable
from contextlib import suppress

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

# The script that `relix completion` prints runs the command with this set to, say, `bash_complete`.
VARIABLE = "_RELIX_COMPLETE"
SHELLS = tuple(each for each in ("bash", "zsh", "fish", "powershell") if get_completion_class(each))


def open_completer(shell: str, commands: click.Command) -> ShellComplete:
    if (completer := get_completion_class(shell)) is None:
        raise click.UsageError(f"{VARIABLE} names no shell that has completion; unset it")
    return completer(commands, {}, "relix", VARIABLE)


def complete(instruction: str, commands: click.Group, with_command: Callable[[list[str]], list[str]]) -> str:
    """The completions, as the shell's script reads them. `with_command` puts the command first, which click needs."""
    completer = open_completer(instruction.partition("_")[0], commands)
    words, typed = completer.get_completion_args()
    found: list[CompletionItem] = []
    if not words and not typed.startswith("-"):
        found = completer.get_completions([], typed)
        # Beside words a shell offers no files of its own.
        scripts = (name for end in ("relix", "sql") for name in sorted(glob.glob(f"{glob.escape(typed)}*.{end}")))
        found += map(CompletionItem, scripts) if found else ()
    else:
        with suppress(click.UsageError):
            found = completer.get_completions(with_command(words), typed)
    return "\n".join(map(completer.format_completion, found or [CompletionItem(typed, "file")]))
