"""The interactive shell's prompt: editing, history and completion."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from relix.cli import failures
from relix.cli.options import Settings
from relix.cli.scripts import Script, load_script, open_sessions, read_scripts
from relix.cli.shell.commands import COMMANDS, Shell, is_complete
from relix.cli.terminal import Terminal
from relix.errors import RelixError
from relix.syntax.secrets import mask_secrets


class _HistoryWithoutSecrets(FileHistory):
    def store_string(self, string: str) -> None:
        if mask_secrets(string) == string:
            super().store_string(string)


def _history() -> History:
    file = Path.home() / ".relix" / "history"
    try:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return _HistoryWithoutSecrets(file)


def _read_from_prompt(names: Callable[[], list[str]]) -> Iterator[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        if is_complete(event.current_buffer.text):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.newline()

    def words() -> list[str]:
        return [*names(), *(f":{name}" for name in COMMANDS)]

    prompt: PromptSession[str] = PromptSession(
        "relix> ",
        multiline=True,
        prompt_continuation="  ...> ",
        history=_history(),
        completer=WordCompleter(words, ignore_case=True, pattern=re.compile(r"^[\w.]*(?::\Z)?")),
        complete_while_typing=False,
        key_bindings=keys,
    )
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _read_from_pipe() -> Iterator[str]:
    text = ""
    for line in sys.stdin.buffer:
        text += line.decode("utf-8-sig", errors="replace")
        if is_complete(text.rstrip()):
            yield text
            text = ""
    yield text


def run_shell(settings: Settings) -> None:
    terminal = Terminal(settings.quiet)
    given = list(read_scripts(settings)) if settings.scripts or settings.expressions or settings.sql else []
    if len(given) > 1:
        raise click.UsageError("the shell starts from one script; load others with --catalog FILE")
    with closing(open_sessions(settings, given or [Script("", Path.cwd(), [])])) as opened:
        script, session = next(opened)
        load_script(script, session, settings, terminal)
        shell = Shell(session, settings, terminal)
        if sys.stdin.isatty() and not settings.quiet:
            terminal.report("Type statements, an expression or SQL. Tab completes a name; :help lists the commands.")
        for text in _read_from_prompt(shell.names) if sys.stdin.isatty() else _read_from_pipe():
            try:
                if not shell.execute(text):
                    return
            except (Exception, KeyboardInterrupt) as error:
                if failures.is_interruption(error):
                    terminal.report("relix: interrupted")
                elif isinstance(error, RelixError | click.ClickException):
                    terminal.report(failures.message_of(error))
                else:
                    raise
