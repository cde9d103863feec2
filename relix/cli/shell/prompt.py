"""The interactive shell's prompt: editing, history and completion."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from relix.cli import failures
from relix.cli.options import Settings
from relix.cli.scripts import Script, load_script, open_sessions, read_scripts
from relix.cli.shell.commands import Shell, is_complete
from relix.cli.shell.completion import ShellCompleter
from relix.cli.shell.names import Names
from relix.cli.terminal import Terminal
from relix.errors import RelixError
from relix.syntax.secrets import mask_secrets

_GREETING = "Type Relix, or SQL that ends with ;. Tab completes a name. Try :tables and :help."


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


def _is_ready(text: str, settings: Settings) -> bool:
    """Whether an input has ended. One that is too long for the sandbox is not parsed to find out."""
    try:
        settings.check_length(text)
    except RelixError:
        return True
    return is_complete(text)


def _read_from_prompt(names: Names, settings: Settings) -> Iterator[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        if (menu := event.current_buffer.complete_state) and menu.current_completion:
            event.current_buffer.apply_completion(menu.current_completion)
        elif _is_ready(event.current_buffer.text, settings):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.newline()

    prompt: PromptSession[str] = PromptSession(
        "relix> ",
        multiline=True,
        prompt_continuation="  ...> ",
        history=InMemoryHistory() if settings.sandbox else _history(),  # the file has what others typed
        completer=ShellCompleter(names),
        complete_while_typing=False,
        complete_in_thread=True,  # it may wait for a server
        key_bindings=keys,
    )
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _read_from_pipe(settings: Settings) -> Iterator[str]:
    text = ""
    for line in sys.stdin.buffer:
        text += line.decode("utf-8-sig", errors="replace")
        if _is_ready(text.rstrip(), settings):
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
            terminal.report(_GREETING)
        for text in _read_from_prompt(shell.names, settings) if sys.stdin.isatty() else _read_from_pipe(settings):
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
