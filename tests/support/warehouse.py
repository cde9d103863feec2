"""A database to load, which is made and read past Relix."""

import secrets
import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest

import relix
from tests.support.databases import execute
from tests.support.servers.mariadb import connect_mariadb


class Warehouse:
    """The session knows it as `dw`."""

    def __init__(self, db, kind, url):
        self.db, self.kind, self.url = db.connection("dw", url), kind, url

    def run(self, script):
        execute(self.url, script)

    def ask(self, query):
        path = self.url.partition(":///")[2]
        connect = {
            "postgres": lambda: psycopg.connect(self.url),
            "sqlite": lambda: sqlite3.connect(path),
            "duckdb": lambda: duckdb.connect(path),
        }.get(self.kind, lambda: connect_mariadb(self.url))
        with closing(connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return list(cursor.fetchall())

    def rows(self, table="t"):
        return self.ask(f"SELECT * FROM {table} ORDER BY 1")

    def write(self, data, mode, keys=None, table="dw.t", **options):
        return self.db.table("Given", data).write_table(table, mode, keys, **options)

    @contextmanager
    def as_user(self, *grants):
        """Within it, writes and reads are those of a user who has only these rights."""
        owner = self.db
        name, parts = f"relix_{secrets.token_hex(6)}", urlsplit(self.url)
        if self.kind == "postgres":
            user = name
            self.run(
                f"CREATE ROLE {user} LOGIN PASSWORD 'pw'; REVOKE TEMPORARY ON DATABASE {parts.path[1:]} FROM PUBLIC"
            )
        else:
            user = f"{name}@'127.0.0.1'"
            self.run(f"CREATE USER {user} IDENTIFIED BY 'pw'")
        try:
            self.run("; ".join(f"GRANT {each} TO {user}" for each in grants))
            url = parts._replace(netloc=f"{name}:pw@{parts.hostname}:{parts.port}").geturl()
            with relix.open() as db:
                self.db = db.connection("dw", url)
                yield
        finally:
            self.db = owner
            self.run(f"DROP OWNED BY {user}; DROP ROLE {user}" if self.kind == "postgres" else f"DROP USER {user}")


def only(*kinds):
    """Runs a test on these backends. MySQL is emulated on some machines, so it is left to the soak."""
    chosen = [pytest.param(each, marks=[pytest.mark.soak] * (each == "mysql")) for each in kinds]
    return pytest.mark.parametrize("dw", chosen, indirect=True)


def counts(count):
    return count, count.inserted, count.updated, count.deleted
