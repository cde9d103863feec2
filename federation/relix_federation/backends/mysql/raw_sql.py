"""Describes the result columns of raw SQL in MySQL."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.mysql.columns import value_type
from relix_dialects.stored import StoredColumn, StoredTable
from relix_federation.core.raw_sql import build_stored_table, fetch_description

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
_DECIMALS, _BIGINT, _BIT = (0, 246), 8, 16


def describe_query(cursor: Any, query: str, server: str) -> StoredTable:
    found = fetch_description(cursor, query)
    # Only its collation tells bytes from text. The outer join gives one row to ask it of.
    names = [exp.column(each[0], "own", quoted=True).sql("mysql") for each in found]
    # Only a BIGINT that is unsigned needs a DECIMAL to hold -1 too.
    signed = [f"IFNULL({name}, -1)" if each[1] == _BIGINT else "0" for name, each in zip(names, found, strict=True)]
    asked = ", ".join([*(f"COLLATION({name})" for name in names), *signed])
    cursor.execute(f"SELECT {asked} FROM (SELECT 1) AS one LEFT JOIN ({query}) AS own ON 1 = 0")
    collations, with_sign = cursor.fetchall()[0][: len(found)], cursor.description[len(found) :]
    columns = []
    for (name, code, _, _, length, scale, _), collation, widened in zip(found, collations, with_sign, strict=True):
        native = _NATIVES.get(code, "longblob" if collation == "binary" else "longtext")
        if code in _DECIMALS:
            native = f"decimal({length - bool(scale)},{scale})"
        elif widened[1] in _DECIMALS:
            native = "bigint unsigned"
        elif native in ("time", "datetime", "timestamp"):
            native = f"{native}({min(scale, 6)})"
        elif code == _BIT:
            native = f"bit({length})"
        columns.append(StoredColumn(name, value_type(native), native, collation=collation))
    return build_stored_table(columns, server)
