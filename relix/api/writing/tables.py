"""`write_table`: checks its arguments, finds the connection, and tells what the write did."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from relix.analysis.model import Model
from relix.api.logs import log_work
from relix.api.results.write_count import WriteCount
from relix.api.runtime import Runtime
from relix.api.warning import warn
from relix.api.writing.table_write import Start, TableWrite, Where
from relix.errors import AnalysisError, a_or_an, expect
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.writer import Mode

_MODES = {
    "create": Mode.CREATE,
    "append": Mode.APPEND,
    "replace": Mode.REPLACE,
    "upsert": Mode.UPSERT,
    "sync": Mode.UPSERT,
}


def write_table(
    runtime: Runtime,
    model: Model,
    start: Start,
    table: str,
    mode: str,
    keys: Sequence[str],
    evolve: bool,
    where: Where | None,
    allow_delete_all: bool,
) -> WriteCount:
    runtime.refuse_in_sandbox("writing")
    if not isinstance(mode, str) or mode not in _MODES:
        raise AnalysisError(f"there is no mode {mode!r}; the modes are {', '.join(_MODES)}")
    if bool(keys) != (_MODES[mode] is Mode.UPSERT):
        raise AnalysisError("only an upsert or a sync takes keys" if keys else f"{a_or_an(mode)} needs keys")
    if mode != "sync" and (where is not None or allow_delete_all):
        raise AnalysisError("only a sync takes where and allow_delete_all")
    expect(isinstance(allow_delete_all, bool), "allow_delete_all must be True or False", allow_delete_all)
    expect(isinstance(evolve, bool), "evolve must be True or False", evolve)
    name, _, rest = table.partition(".")
    if not rest:
        raise AnalysisError(f"name the table with its connection, as in 'connection.{table}'")
    sources, fixtures = runtime.sources, runtime.sources.catalog.fixtures
    model = _model_with_connection(name, model, runtime)
    connection, target = fixtures.route_write(model.connection(name), rest)
    on_rows = partial(runtime.engine.progress.report_rows, f"writing {table}")
    write = TableWrite(target, _MODES[mode], keys, evolve, start, on_rows)
    write_to = write.write_to
    if mode == "sync":
        from relix.api.writing.sync import Sync

        write_to = Sync(write, runtime, model, (name, *rest.split(".")), where, allow_delete_all).write_to
    with log_work(f"{mode} of {table}", "started") as outcome:
        with runtime.engine.supervisor.stoppable(), sources.errors.attribute(connection):
            transaction = sources.connections.transaction_of(connection)
            try:
                with transaction.dooming() if transaction else nullcontext():
                    changes = write_to(connection, sources.connections.connector(connection))
            except SourceError as error:
                error.args = (f"cannot write '{rest}': {error}",)
                raise
            finally:
                sources.catalog.expire()
        fixtures.note_written(name, rest)
        count = WriteCount(write.rows, changes.inserted, changes.updated, changes.deleted, write.altered)
        outcome.text = count.summary()
    for text in changes.warnings:
        warn(f"{table}: {text}")
    return count


def _model_with_connection(name: str, pinned: Model, runtime: Runtime) -> Model:
    """The relation's own model, or the session's if the target's connection was declared after the relation."""
    try:
        pinned.connection(name)
    except AnalysisError:
        if current := runtime.session_model and runtime.session_model():
            return current()
    return pinned
