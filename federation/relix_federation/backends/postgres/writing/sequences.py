"""The columns that Postgres fills in itself, and their sequences, which must pass the ids that a load gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import psycopg

from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import stale_sequence_warning

_FILLED_IN = r"""
    SELECT a.attname::text, a.attgenerated <> '', a.attidentity = 'a', COALESCE(
        (SELECT d.refobjid::regclass::text FROM pg_attrdef f
         JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
         JOIN pg_sequence s ON d.refclassid = 'pg_class'::regclass AND s.seqrelid = d.refobjid
         WHERE f.adrelid = a.attrelid AND f.adnum = a.attnum AND pg_get_expr(f.adbin, f.adrelid) ~ '^nextval\(.*s\)$'
         LIMIT 1),
        pg_get_serial_sequence(%(table)s::text, a.attname))
    FROM pg_attribute a WHERE a.attrelid = %(table)s::text::regclass AND a.attnum > 0 AND NOT a.attisdropped"""
_SEQUENCE = """
    SELECT seqincrement, seqmin, seqmax,
        has_sequence_privilege(seqrelid, 'UPDATE'), has_sequence_privilege(seqrelid, 'USAGE, UPDATE'),
        CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END
    FROM pg_sequence WHERE seqrelid = %s::regclass"""
# A role that may only use a sequence moves it by drawing values, at several million a second.
_MOST_DRAWN = 50_000_000


def mark_filled_in(cursor: psycopg.Cursor[Any], table: str, columns: Sequence[TargetColumn]) -> list[TargetColumn]:
    found = {name: rest for name, *rest in cursor.execute(_FILLED_IN, {"table": table})}
    fields = ("is_generated", "is_identity", "sequence")
    return [replace(each, **dict(zip(fields, found[each.name], strict=True))) for each in columns]


def advance_sequence(cursor: psycopg.Cursor[Any], column: TargetColumn, least: int, greatest: int) -> str | None:
    """Moves a column's sequence past these ids, and never back. Gives a warning if the role may not."""
    name = column.sequence
    ((step, lowest, highest, may_set, may_draw, last),) = cursor.execute(_SEQUENCE, [name]).fetchall()
    if greatest < lowest or least > highest:
        return None
    furthest = min(greatest, highest) if step > 0 else max(least, lowest)
    if last is None and may_draw:  # it has not been used since it was started, at a value that is not shown
        ((last,),) = cursor.execute("SELECT nextval(%s::regclass)", [name]).fetchall()
        if may_set and (last - furthest) * step > 0:
            cursor.execute("SELECT setval(%s::regclass, %s, false)", [name, last])
    if last is not None and (draws := (furthest - last) // step) <= 0:
        return None
    if may_set:
        cursor.execute("SELECT setval(%s::regclass, %s)", [name, furthest])
    elif may_draw and draws <= _MOST_DRAWN:
        query = "SELECT count(nextval(%s::regclass)) FROM (SELECT generate_series(1, %s::bigint)) AS draws"
        cursor.execute(query, [name, draws])
    else:
        return stale_sequence_warning(column, furthest, "UPDATE")
    return None
