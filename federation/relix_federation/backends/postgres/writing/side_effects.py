"""The side effects of a write to Postgres on other tables, which are refused. A table's partitions are part of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlglot import exp

from relix_dialects.portable import identifier
from relix_dialects.sql import cast
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.statements import Statements, cascade_error, trigger_error, update_error
from relix_federation.core.writing.writer import Mode

_PARTS = (
    "WITH parts AS (SELECT %(table)s::regclass AS oid UNION SELECT relid FROM pg_partition_tree(%(table)s::regclass))"
)
_NOT_TABLES = "SELECT oid::regclass::text FROM pg_class WHERE oid IN (TABLE parts) AND relkind NOT IN ('r', 'p')"
_CHILDREN = """SELECT inhrelid::regclass::text FROM pg_inherits
    WHERE inhparent = %(table)s::regclass AND inhrelid NOT IN (TABLE parts) ORDER BY 1"""
# A key that refers to a partitioned table has a copy for each partition on either side.
_REFERRERS = """SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid IN (TABLE parts) AND conrelid NOT IN (TABLE parts)"""
_ON_DELETE = f"{_REFERRERS} AND confdeltype IN ('c', 'n', 'd') ORDER BY conparentid"
# An update that moves a row to another partition deletes it from the first.
_ON_UPDATE = f"""{_REFERRERS} AND (confupdtype IN ('c', 'n', 'd')
    OR confdeltype IN ('c', 'n', 'd') AND confrelid <> %(table)s::regclass AND conparentid = 0)"""
_OWN_CASCADES = """SELECT k.oid, child.attname::text, parent.attname::text
    FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) u (own, referred)
    JOIN pg_attribute child ON (child.attrelid, child.attnum) = (k.conrelid, u.own)
    JOIN pg_attribute parent ON (parent.attrelid, parent.attnum) = (k.confrelid, u.referred)
    WHERE k.conrelid = %(table)s::regclass AND k.confrelid = k.conrelid AND k.confdeltype = 'c'"""
_INSTEAD_RULES = """SELECT rulename::text FROM pg_rewrite
    WHERE ev_class = %(table)s::regclass AND is_instead AND ev_type IN ('2', '3') AND ev_enabled <> 'D'"""
_DELETE_TRIGGERS = "SELECT 1 FROM pg_trigger WHERE tgrelid IN (TABLE parts) AND NOT tgisinternal AND tgtype & 8 <> 0"
_HAS_CODE = f"""{_DELETE_TRIGGERS}
    UNION ALL SELECT 1 FROM pg_rewrite WHERE ev_class IN (TABLE parts) AND ev_type = '4'"""
_CHANGES = "pg_stat_get_xact_tuples_updated(c.oid) + pg_stat_get_xact_tuples_deleted(c.oid)"
# A connection's counts may include those of its earlier transactions.
_COUNTS = f"SELECT c.oid, {_CHANGES} FROM pg_class c WHERE c.relkind = 'r' AND {_CHANGES} > 0"
# The other tables that this transaction has opened to write. The count is NULL where the server keeps none, and after
# a TRUNCATE.
_WRITTEN = f"""
    SELECT c.oid, ARRAY(SELECT c.oid::regclass::text UNION ALL SELECT relid::text FROM pg_partition_ancestors(c.oid)),
        CASE WHEN current_setting('track_counts')::bool AND c.relkind = 'r' AND l.mode = 'RowExclusiveLock'
            THEN {_CHANGES} END
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
        AND c.relkind IN ('r', 'f') AND c.relpersistence <> 't' AND c.relnamespace <> 'pg_catalog'::regnamespace
        AND c.oid NOT IN (TABLE parts)"""


class SideEffects:
    """Detects side effects. The catalog does not show what a trigger does, so the transaction's statistics are read."""

    def __init__(self, cursor: psycopg.Cursor[Any], table: str) -> None:
        self._cursor, self._table = cursor, table

    def check_catalog(self, mode: Mode) -> None:
        for (name,) in self._fetch(_NOT_TABLES):
            raise SourceError(f"'{name}' is a view or a foreign table, which cannot be written all or nothing")
        if mode is Mode.REPLACE:
            for (child,) in self._fetch(_CHILDREN):
                raise SourceError(
                    f"replacing its rows would delete those of '{child}', which inherits from it; use append or upsert"
                )
            for (referrer,) in self._fetch(_ON_DELETE):
                raise cascade_error(referrer)
        for (rule,) in self._fetch(_INSTEAD_RULES) if mode is Mode.UPSERT else ():
            raise SourceError(f"its rule '{rule}' would run instead of the upsert; write to the table that it names")

    def find_own_cascades(self) -> list[tuple[Any, ...]]:
        return self._fetch(_OWN_CASCADES)

    def check_inherited_rows(self, statements: Statements) -> None:
        """Refuses an upsert whose keys match a row of an inheriting table."""
        if not self._fetch(_CHILDREN):
            return
        home = exp.Column(this=identifier("tableoid"), table=identifier("t"))
        elsewhere = home.neq(cast(exp.Literal.string(self._table), "regclass"))
        query = statements.matched_rows(cast(cast(home, "regclass"), "text")).where(elsewhere).limit(1)
        for (child,) in self._cursor.execute(statements.text(query)).fetchall():
            raise SourceError(f"a key matches a row of '{child}', which inherits from it; upsert that row into {child}")

    @contextmanager
    def guard_deletion(self) -> Iterator[None]:
        """Raises if the block deletes or updates rows of another table."""
        before = self._counts() if self._fetch(_HAS_CODE) else None
        yield
        for names in () if before is None else self._changed_since(before):
            raise trigger_error(names[0])

    def check_deferred_triggers(self) -> None:
        """Runs a deletion's deferred triggers now, under the guard. Other constraints may wait for the commit."""
        if self._fetch(f"{_DELETE_TRIGGERS} AND tgdeferrable"):
            with self.guard_deletion():
                self._cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")

    @contextmanager
    def guard_update(self) -> Iterator[None]:
        """Raises if the block deletes or updates rows of a table whose foreign key passes updates on."""
        referrers = {name for (name,) in self._fetch(_ON_UPDATE)}
        before = self._counts() if referrers else None
        yield
        for names in () if before is None else self._changed_since(before):
            if referrers.intersection(names):
                raise update_error(names[-1])

    def _counts(self) -> dict[int, int]:
        return dict(self._cursor.execute(_COUNTS).fetchall())

    def _changed_since(self, counts: dict[int, int]) -> list[list[str]]:
        """For each table its name, and then those of the tables that it is a partition of."""
        return [names for oid, names, count in self._fetch(_WRITTEN) if count != counts.get(oid, 0)]

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self._cursor.execute(f"{_PARTS} {query}", {"table": self._table}).fetchall()
