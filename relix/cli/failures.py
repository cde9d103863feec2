"""The command's error messages and exit codes."""

from __future__ import annotations

import click

from relix.analysis.diagnostics import diagnostic
from relix.cli.inputs import hide_spool_paths
from relix.errors import EnvironmentFault, QueryExecutionError, RelixError, ScriptError, UnboundedRelationError

CHECK_FAILED, USAGE, BAD_SCRIPT, FAILED_RUN, ENVIRONMENT, BUG, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 4, 5, 70, 130, 141

Failure = RelixError | click.ClickException


def message_of(error: Failure) -> str:
    if isinstance(error, ScriptError) and error.span:
        return "\n  ".join((str(diagnostic("error", error)), *error.span.excerpt()))
    return (
        f"relix: {error.format_message() if isinstance(error, click.ClickException) else hide_spool_paths(str(error))}"
    )


def exit_code_of(error: Failure) -> int:
    if isinstance(error, EnvironmentFault):
        return ENVIRONMENT
    if isinstance(error, QueryExecutionError):
        return FAILED_RUN
    return BAD_SCRIPT if isinstance(error, ScriptError | UnboundedRelationError) else USAGE


def is_interruption(error: BaseException | None) -> bool:
    """Whether Ctrl-C caused an error. DuckDB and click raise errors of their own for it."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
