"""The columns of a user's own query in MySQL."""

from __future__ import annotations

from typing import Any

from relix_dialects.mysql.columns import value_type
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.own_queries import described, description

# By the protocol's type codes. Any other is text, or bytes.
_NATIVES = {
    **dict.fromkeys((1, 2, 3, 8, 9), "bigint"),
    4: "float",
    5: "double",
    7: "timestamp",
    10: "date",
    11: "time",
    12: "datetime",
    13: "year",
    245: "json",
    255: "geometry",
}
_DECIMALS, _BIT = (0, 246), 16


def describe_query(cursor: Any, query: str, server: str) -> StoredTable:
    found = description(cursor, query)
    # Only its collation tells bytes from text. The outer join gives one row to ask it of.
    asked = ", ".join(f"COLLATION(own.`{each[0].replace('`', '``')}`)" for each in found)
    cursor.execute(f"SELECT {asked} FROM (SELECT 1) AS one LEFT JOIN ({query}) AS own ON 1 = 0")
    columns = []
    for (name, code, _, _, length, scale, _), collation in zip(found, cursor.fetchall()[0], strict=True):
        native = _NATIVES.get(code, "longblob" if collation == "binary" else "longtext")
        if code in _DECIMALS:
            native = f"decimal({length - bool(scale)},{scale})"
        elif code == _BIT:
            native = f"bit({length})"
        columns.append(StoredColumn(name, value_type(native), native, collation=collation))
    return described(columns, server)
