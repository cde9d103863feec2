"""What only a real process shows: pipes, terminals and signals."""

import os
import pty
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


RELIX = Path(sys.executable).with_name("relix")


@contextmanager
def on_a_terminal(*arguments):
    """The process, a function that types, and one that gives what was shown up to some text."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with subprocess.Popen([RELIX, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:

        def until(text):
            shown = b""
            while text.encode() not in shown:
                assert select.select([ours], [], [], 120)[0], shown
                shown += os.read(ours, 1)
            return shown.decode()

        try:
            yield process, lambda text: os.write(ours, text.encode()), until
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_closed_pipe_ends_an_endless_query_quietly():
    command = [RELIX, "-e", 'source N from generator { name: "Naturals" }; query N;']
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        assert running.stdout.readline() == b"n\n"
        running.stdout.close()
        assert (running.wait(60), running.stderr.read()) == (141, b"")


def test_no_format_sends_a_control_character_to_a_terminal():
    with on_a_terminal("-o", "csv", "-e", 'π "a\x1b[2J\x9bb" → t (UNIT)') as (_, _, until):
        assert "a\\x1b[2J\\x9bb" in until("bb")


@pytest.mark.usefixtures("ctrl_c")
def test_long_work_shows_progress_and_can_be_interrupted():
    numbers = 'source R from generator { name: "Range", lo: "1", hi: "9000000000000" };'
    with on_a_terminal("-e", numbers, "-e", "γ SUM(n) (R)") as (process, _, until):
        until("relix: working, 2")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_the_shell_completes_names_and_keeps_no_password_in_its_history(tmp_path):
    with on_a_terminal("repl", "tally.relix") as (process, type_, until):
        until("relix>")
        type_('connection c from mongodb { uri: "mongodb://u:hunter2@db", database: "d" };\r')
        type_("π last (\rTal\t")
        until("ly")
        type_(")\r")
        assert "9.5" in until("(2 rows)")
        until("Time: ")
        type_('source N from generator { name: "Naturals" }; query N;\r')
        until("(the first 40 rows")
        until("relix>")
        type_(":quit\r")
        assert process.wait(60) == 0
    history = (tmp_path / ".relix/history").read_text()
    assert "Tally)" in history
    assert "hunter2" not in history


def test_a_sandboxed_shell_has_no_history_file(tmp_path):
    (tmp_path / "rules.json").write_text("{}")
    with on_a_terminal("repl", "--sandbox", "rules.json") as (process, type_, until):
        until("relix>")
        type_(":quit\r")
        assert process.wait(60) == 0
    assert not (tmp_path / ".relix").exists()
