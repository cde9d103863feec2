"""The mode `sync`: updates, deletes and inserts the rows that differ, in one transaction."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix.algebra.events import Event, Listener
from relix.algebra.heading import Heading
from relix.algebra.operators.diffs import ADDED, CHANGED, REMOVED
from relix.algebra.relations import Aggregate, AggregateItem, Limit, Name, Rel
from relix.algebra.symbols import Connection
from relix.analysis.model import Model
from relix.api.results.rows import RowFactory
from relix.api.results.streams import python_rows
from relix.api.runtime import Runtime
from relix.api.writing.sync_query import KIND_OF_CHANGE, SyncQuery
from relix.api.writing.table_write import TableWrite, Where, key_position
from relix.execution.output import arrow_batch
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink
from relix_dialects.portable import Expr
from relix_dialects.stored import StoredTable, StoredType
from relix_federation.core.arrow.batch_spool import BatchSpool
from relix_federation.core.errors import SourceError
from relix_federation.core.transactions import HasTransactions, Transaction
from relix_federation.core.writing.target_columns import convert_for_target
from relix_federation.core.writing.writer import Changes, Load, LoadBatches, Mode


class Sync:
    """Stands between an upsert and its writer. The upsert gets the changed rows and then the added ones.

    The deletion comes between those: after rows have stopped referring to a removed one, and before a new row takes
    over its unique values.
    """

    def __init__(
        self,
        upsert: TableWrite,
        runtime: Runtime,
        model: Model,
        name: Sequence[str],
        where: Where | None,
        allow_delete_all: bool,
    ) -> None:
        self._upsert, self._runtime, self._name, self._allow_delete_all = (
            upsert,
            runtime,
            Name(tuple(name)),
            allow_delete_all,
        )
        self._model, self._where = model, where
        self._start, upsert.start = upsert.start, self._start_changes
        self._spools = {kind: BatchSpool() for kind in (CHANGED, REMOVED, ADDED)}
        self._batches: Counter[str] = Counter()
        self._stored: StoredTable | None = None

    def write_to(self, connection: Connection, connector: Any) -> Changes:
        self._stored, self._connector = self._upsert.find_table(connector), connector
        if not isinstance(connector, HasTransactions | Transaction):
            raise SourceError("it cannot commit several changes together, so it cannot sync all or nothing")
        self._writer = connector.writer()  # type: ignore[union-attr]
        if not self._stored:
            return self._upsert.write_with(connection, self._writer, None)
        with ExitStack() as stack:
            for each in self._spools.values():
                stack.callback(each.close)
            return self._upsert.write_with(connection, self._writer, self._stored, self)

    def _start_changes(
        self,
        listener: Listener | None = None,
        *,
        form: OutputConverter,
        sink: Sink | None = None,
        takes_text: TakesText | None = None,
        widen: Callable[[Rel], Rel] | None = None,
    ) -> Generator[Batch, None, None]:
        model = self._model.refresh_for(self._name) if self._stored else self._model
        query = SyncQuery(model, self._runtime.sources.catalog, self._upsert.keys, self._where)
        within: list[Rel] = []
        rejects: list[Event] = []

        def note_event(event: Event) -> None:
            if event.code == "REJECTS" and event.rows:
                rejects.append(event)
            if listener:
                listener(event)

        def find_changes(source: Rel) -> Rel:
            if self._stored:
                source, *within[:] = query.build(source, model.bind(self._name))
            else:
                source = query.confine(source)
            return widen(source) if widen else source

        def convert(name: str, value: Expr, carried: StoredType | None) -> Expr:
            return value if name == KIND_OF_CHANGE else form(name, value, carried)

        with closing(self._start(note_event, form=convert, takes_text=takes_text, widen=find_changes)) as batches:
            if not self._stored:
                yield from batches
                return
            removed = sum(map(self._sort_rows, batches))
        if removed and rejects:
            raise SourceError(
                f"reading {rejects[0].target} {rejects[0].description}, and a sync would take those for removed rows; "
                "mend them, or use upsert"
            )
        if removed and not self._allow_delete_all and self._count_up_to(within[0], removed + 1) <= removed:
            rows = "every row of it" if self._where is None else "every row for which `where` is true"
            raise SourceError(
                f"the sync would delete {rows} ({removed:,}); if that is meant, give allow_delete_all=True"
            )
        yield self._empty
        yield from itertools.chain(self._replay(CHANGED), self._replay(ADDED))

    def _sort_rows(self, batch: Batch) -> int:
        """Spools a batch's rows by their kind of change. Gives the number of removed ones."""
        kinds, rows = batch.columns[0], pa.record_batch(batch.columns[1:], names=batch.heading.names[1:])
        heading = Heading(batch.heading.columns[1:])
        self._empty = replace(
            batch,
            heading=heading,
            types=batch.types[1:],
            own_types=batch.own_types[1:],
            columns=rows[:0].columns,
            rows=0,
        )
        parts = {kind: rows.filter(pc.equal(kinds, kind)) for kind in self._spools}
        for kind, part in parts.items():
            if part.num_rows:
                self._spools[kind].append(part)
                self._batches[kind] += 1
        return int(parts[REMOVED].num_rows)

    def _replay(self, kind: str) -> Iterator[Batch]:
        return (replace(self._empty, columns=each.columns, rows=each.num_rows) for each in self._spools[kind])

    def _count_up_to(self, rows: Rel, most: int) -> int:
        count = Aggregate(Limit(rows, most), (), (AggregateItem("COUNT", ()),))
        (batch,) = self._runtime.start(count, "rows before the sync", (), None, as_arrow=True, lazy=False)
        return int(batch.columns[0][0].as_py())

    def write_rows(self, load: Load, schema: pa.Schema) -> Changes:
        columns, batches = load.target_columns, iter(load.batches)
        keys = [columns[each] for each in load.keys]

        def to_keys(batch: Batch) -> pa.RecordBatch:
            own = arrow_batch(batch.columns, schema)
            values = [own.column(key_position(name, batch.heading)) for name in self._upsert.keys]
            return pa.record_batch(list(map(convert_for_target, values, keys)), names=schema.names[: len(keys)])

        def upsert(part: Iterable[pa.RecordBatch]) -> Load:
            return replace(load, batches=LoadBatches(part, columns), added=(), widened=())

        removed = LoadBatches(map(to_keys, self._replay(REMOVED)), keys)
        steps = {
            CHANGED: upsert(itertools.islice(batches, self._batches[CHANGED])),
            REMOVED: Load(load.path, True, Mode.DELETE, keys, range(len(keys)), removed),
            ADDED: upsert(batches),
        }
        loads = [each for kind, each in steps.items() if self._batches[kind]]
        if load.added or load.widened:
            alteration = replace(load, mode=Mode.APPEND, keys=(), batches=LoadBatches((), columns))
            if self._writer.supports_transactional_ddl:
                loads.insert(0, alteration)
            else:
                self._writer.write(alteration)
        if not loads:
            return Changes()
        assert self._stored
        with self._in_transaction() as writer:
            writer.target_columns(self._stored, load.mode)
            return sum(map(writer.write, loads), Changes())

    def write_documents(self, name: str, keys: Sequence[str], chunks: Iterable[list[dict[str, Any]]]) -> Changes:
        def to_keys(batch: Batch) -> list[dict[str, Any]]:
            return [{key: row[key] for key in keys} for row in python_rows(batch, RowFactory(None, batch.heading))]

        with self._in_transaction() as writer:
            deleted: Changes = writer.write(name, True, Mode.DELETE, keys, map(to_keys, self._replay(REMOVED)))
            written: Changes = writer.write(name, True, Mode.UPSERT, keys, chunks)
            return deleted + written

    @contextmanager
    def _in_transaction(self) -> Iterator[Any]:
        """A writer in the user's transaction, or else in one that commits after the block."""
        if isinstance(self._connector, Transaction):
            yield self._writer
            return
        with closing(self._connector.begin()) as transaction:
            yield transaction.writer()
            transaction.commit()
