"""Several scans inside a user's transaction, in which each statement sees what others have committed until then.

That level lets a write see all the rows that it must replace or match. So the tables that the transaction has not
written are read from a snapshot outside it. Those that it has replaced or upserted are locked, and so do not change.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from relix_dialects.portable import identifier
from relix_dialects.stored import StoredTable
from relix_dialects.types import ValueType
from relix_federation.backends.postgres.catalog import Fetch
from relix_federation.core.connector import Batches
from relix_federation.core.transactions import HasSnapshots, Snapshot
from relix_federation.core.writing.statements import table_at

# A view or a policy may read any table, and a parent has the rows of its children.
_AS_OUTSIDE = """
    SELECT name FROM json_array_elements_text(CAST(CAST($1 AS text) AS json)) AS name, pg_class c
    WHERE c.oid = to_regclass(name) AND c.relkind IN ('r', 'p') AND NOT c.relrowsecurity
        AND (c.relkind = 'p' OR NOT c.relhassubclass) AND NOT EXISTS (
            SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'RowShareLock')
                AND relation IN (SELECT c.oid UNION ALL SELECT relid FROM pg_partition_tree(c.oid)))"""


class SplitSnapshot:
    def __init__(self, inside: Snapshot, outside: HasSnapshots, fetch: Fetch, tables: Sequence[StoredTable]) -> None:
        names = {table_at(each.path).sql("postgres"): each for each in tables if each.path}
        is_known = all(each.path for each in tables)  # raw SQL has no path
        unwritten = {row["name"] for row in fetch(_AS_OUTSIDE, json.dumps(list(names)))} if is_known else set()
        self._inside = inside
        self._outside = outside.snapshot([names[each] for each in unwritten]) if unwritten else None
        self._written = [identifier(names[each].path[-1]).sql("postgres") for each in names.keys() - unwritten]

    def open_query(self, native: str, types: Sequence[ValueType]) -> Batches:
        outside = None if any(name in native for name in self._written) else self._outside
        return (outside or self._inside).open_query(native, types)

    def close(self) -> None:
        if self._outside:
            self._outside.close()
