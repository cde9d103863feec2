"""DuckDB as the reference for SQL: its tables given to Relix, and what it means for two answers to agree."""

import math
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import psycopg
import sqlglot
from sqlglot import exp

import relix
from tests.support.servers.postgres import fresh_database

# DuckDB's quotients are doubles. Relix's are the true ones to 10 places, and a product magnifies the last of those.
TOLERANCE = 1e-6
_POSTGRES_TYPES = {"DOUBLE": "double precision", "FLOAT": "real", "VARCHAR": "text", "BLOB": "bytea"}


def connect():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}).execute("SET TimeZone = 'UTC'")


def tables_of(reference):
    return [name for (name,) in reference.execute("SHOW TABLES").fetchall()]


@contextmanager
def in_memory(reference, tables=None):
    """A session with copies of the reference's tables and views."""
    with relix.open() as db:
        for name in tables or tables_of(reference):
            db.table(name, reference.sql(f'FROM "{name}"').to_arrow_table())
        yield db


@contextmanager
def in_postgres(reference, server, tables=None):
    """The same, with the copies in a fresh database. Those that are not listed in `tables` stay in memory."""
    stored = tables or tables_of(reference)
    with fresh_database(server) as url, relix.open() as db:
        with psycopg.connect(url, autocommit=True) as connection:
            for name in stored:
                _copy_table(reference, name, connection)
            connection.execute("ANALYZE")
        db.connection("pg", url).define("".join(f"{name} := {{ pg.{name} }};" for name in stored))
        for name in set(tables_of(reference)) - set(stored):
            db.table(name, reference.sql(f'FROM "{name}"').to_arrow_table())
        yield db


def _copy_table(reference, name, connection):
    described = reference.execute(f'DESCRIBE "{name}"').fetchall()
    columns = ", ".join(f'"{column}" {_POSTGRES_TYPES.get(type_, type_)}' for column, type_, *_ in described)
    connection.execute(f'CREATE TABLE "{name}" ({columns})')
    with connection.cursor().copy(f'COPY "{name}" FROM STDIN') as copy:
        for row in reference.execute(f'FROM "{name}"').fetchall():
            copy.write_row(row)


def difference(sql, rows, reference, expected=None, params=None):
    """How Relix's `rows` differ from DuckDB's answer, or None. Rows that tie may come in any order, even at a LIMIT."""
    rows = [_plain(tuple(row)) for row in rows]
    expected = [_plain(row) for row in (reference.execute(sql, params).fetchall() if expected is None else expected)]
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    if _agree(rows, expected):
        return None
    query = sqlglot.parse_one(sql, "duckdb")
    if query.args.get("order"):
        keys = _sort_columns(query, [each[0] for each in reference.execute(f"DESCRIBE {sql}", params).fetchall()])
        for got, wanted in zip(rows, expected, strict=True):
            if not all(_agree(got[key], wanted[key]) for key in keys):
                return f"in order: {got}, not {wanted}"
    if (stray := _without(rows, expected)) and query.args.get("limit"):
        query.set("limit", None)
        stray = _without(rows, [_plain(row) for row in reference.execute(query.sql("duckdb"), params).fetchall()])
    return f"{stray[0]} is not among {_without(expected, rows)[:3]}" if stray else None


def _sort_columns(query, names):
    """The positions of the sort keys among the columns; all of them, if a key is none."""
    items = [each.unalias() for each in query.selects]
    names, found = [name.lower() for name in names], []
    for key in (each.this for each in query.args["order"].expressions):
        if key.is_int:
            found.append(int(key.name) - 1)
        elif key in items:
            found.append(items.index(key))
        elif isinstance(key, exp.Column) and names.count(key.name.lower()) == 1:
            found.append(names.index(key.name.lower()))
        else:
            return range(len(names))
    return found


def _without(rows, others):
    """The bag difference."""
    left, stray = sorted(others, key=_sort_key), []
    for row in sorted(rows, key=_sort_key):
        at = next((at for at, other in enumerate(left) if _agree(row, other)), None)
        stray.append(row) if at is None else left.pop(at)
    return stray


def _sort_key(row):
    return [f"{value:020.4f}" if type(value) in (int, float, Decimal) else str(value) for value in row]


def _plain(value):
    match value:
        case list() | tuple():
            return tuple(map(_plain, value))
        case dict():
            return tuple((name, _plain(each)) for name, each in value.items())
        case datetime():
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        case relix.CalendarDuration():
            return timedelta(30 * value.months) + value.exact
    return value


def _agree(value, expected):
    if isinstance(expected, list | tuple):
        return isinstance(value, list | tuple) and len(value) == len(expected) and all(map(_agree, value, expected))
    if isinstance(value, bool) != isinstance(expected, bool):
        return False
    if isinstance(value, int | float | Decimal) and isinstance(expected, float):
        return math.isclose(value, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return value == expected
