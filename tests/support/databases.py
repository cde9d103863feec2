"""Databases to test against, and the check that a pushed query gives the local answer."""

import re
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pyarrow.parquet
from pymysql.constants import CLIENT

import relix
from relix.analysis.schema.properties import is_ordered
from tests.support.servers.mariadb import connect_mariadb


def execute(url, script):
    """Runs SQL on a Postgres, MariaDB, SQLite or DuckDB database, past Relix."""
    if url.startswith("sqlite:"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    elif url.startswith("duckdb:"):
        with duckdb.connect(url.removeprefix("duckdb:///")) as connection:
            connection.execute(script)
    elif url.startswith("mysql:"):
        options = {"client_flag": CLIENT.MULTI_STATEMENTS, "sql_mode": "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"}
        with connect_mariadb(url, **options) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass
    else:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(script)


def ask(url, query):
    """The rows of a query on Postgres, past Relix."""
    with psycopg.connect(url, autocommit=True, options="-c enable_seqscan=off") as connection:
        return connection.execute(query).fetchall()


def rows(relation):
    return [tuple(row) for row in relation.to_list()]


def sent(relation):
    """The native queries that a run sends."""
    events = relation.run().events
    return [event.description.partition(": ")[2] for event in events if event.code == "PUSHDOWN"]


class Database:
    """A database that a session knows as `d`, beside a local copy of its tables. Queries name tables as `d.t`."""

    kind = "database"

    def __init__(self, url, folder, **options):
        self.url, self._folder = url, folder
        keys = ", ".join(f'{key}: "{value}"' for key, value in {"url": url, **options}.items())
        self.session = relix.open(base_dir=folder, env={}).define(f"connection d from {self.kind} {{ {keys} }};")
        self._copied = set()

    def create(self, script):
        execute(self.url, script)
        return self

    def relation(self, text):
        return self.session.relation(text)

    def rows(self, text):
        return rows(self.relation(text))

    def values(self, text):
        return [value for (value,) in self.rows(text)]

    def plan(self, text):
        return self.relation(text).optimized().explain()

    def sent(self, text):
        return sent(self.relation(text))

    def pushed(self, text):
        """The rows of a query that must be one native query, and must agree with the local engine."""
        plan = self.plan(text).strip()
        assert plan.startswith("PushedScan") and "\n" not in plan, plan
        return self.agreed(text)

    def agreed(self, text):
        """The rows of a query that must agree with the local engine, however much of it is pushed."""
        remote, local = self.rows(text), self.rows(re.sub(r"\bd\.(\w+)", self._local_copy, text))
        if not (re.match(r"([πλ] [^(]*\()*τ", text) and is_ordered(self.relation(text).node)):
            remote, local = sorted(remote, key=_text), sorted(local, key=_text)
        assert list(map(_text, remote)) == list(map(_text, local)), self.sent(text)
        return remote

    def close(self):
        self.session.close()

    def _local_copy(self, table):
        name = f"local_{table[1]}"
        if name not in self._copied:
            pyarrow.parquet.write_table(self.relation(table[0]).to_arrow(), self._folder / f"{name}.parquet")
            self.session.define(f'source {name} from parquet("{name}.parquet");')
            self._copied.add(name)
        return name


def _text(row):
    """Equal for equal rows, NaN included, and able to order any two."""
    return repr([_plain(value) for value in row])


def _plain(value):
    if isinstance(value, float):
        return repr(value + 0.0)
    return value.as_integer_ratio() if hasattr(value, "as_integer_ratio") and not isinstance(value, bool) else value
