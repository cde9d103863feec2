"""`transaction`: the writes to one connection that commit together."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from relix.algebra.symbols import Connection
from relix.api.logs import log_work
from relix.api.runtime import Runtime
from relix.errors import QueryExecutionError
from relix.execution.catalog.connections import OpenTransaction
from relix_federation.core.errors import SourceError
from relix_federation.core.process.forks import closing_here
from relix_federation.core.transactions import HasTransactions


@contextmanager
def run_transaction(runtime: Runtime, connection: Connection) -> Iterator[None]:
    sources, supervisor = runtime.sources, runtime.engine.supervisor
    connections = sources.connections
    with sources.errors.attribute(connection):
        outer = connections.transaction_of(connection)
    if outer:
        with outer.dooming():
            yield
        return
    with supervisor.stoppable(), sources.errors.attribute(connection):
        connector = connections.connector(connection)
        if not isinstance(connector, HasTransactions):
            raise SourceError("it cannot commit several writes together, so it has no transaction")
        opened = OpenTransaction(connector.begin())
    process = os.getpid()
    with log_work(f"transaction on '{connection.name}'", "begun") as outcome, closing_here(opened.connector):
        try:
            with connections.within(connector, opened):
                yield
        finally:
            sources.catalog.forget(opened)
        if os.getpid() != process:  # a forked child has left the block, and the transaction is its parent's
            outcome.text = "left to the parent process"
            return
        if opened.failure:
            message = f"connection '{connection.name}': the transaction was rolled back, as a write in it failed"
            raise QueryExecutionError(message) from opened.failure
        runtime.engine.check_open()
        with supervisor.stoppable(), sources.errors.attribute(connection):
            try:
                opened.connector.commit()
            except SourceError as error:
                error.args = (f"cannot commit the transaction: {error}",)
                raise
        outcome.text = "committed"
