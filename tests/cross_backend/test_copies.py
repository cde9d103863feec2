"""A table of every built-in type is copied to its own kind, and through each other backend and Parquet.

The source's server compares the copy with the original. A column that a route cannot take is refused by name, with
nothing written; refused_copies.py lists those.
"""

import re
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest

import relix
from tests.cross_backend.refused_copies import IN_OWN_KIND, ON_ROUTE
from tests.support.databases import execute
from tests.support.servers.mariadb import connect_mariadb
from tests.support.stored_types import STORED_TYPES

SOURCES = ["postgres", "mariadb", "sqlite", "duckdb", pytest.param("mysql", marks=pytest.mark.soak)]
ROUTES = ["postgres", "mariadb", "sqlite", "duckdb", "parquet"]
ROUTES += [pytest.param(each, marks=pytest.mark.soak) for each in ("mysql", "mongodb")]

# A column's type, and a value, as text that tells apart whatever the server does.
TYPES = {
    "postgres": "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{}'::regclass",
    "mysql": """SELECT column_name, CONCAT_WS(' ', column_type, collation_name) FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = '{}'""",
    "sqlite": "SELECT name, type FROM pragma_table_info('{}')",
    "duckdb": "SELECT column_name, data_type FROM duckdb_columns() WHERE table_name = '{}'",
}
SAME = {
    "postgres": "a.{0}::text IS NOT DISTINCT FROM b.{0}::text",
    "mysql": "CAST(a.{0} AS BINARY) <=> CAST(b.{0} AS BINARY)",
    "sqlite": "quote(a.{0}) = quote(b.{0})",
    "duckdb": "a.{0} IS NOT DISTINCT FROM b.{0}",
}
# Postgres's text of these shows how the value was written.
BY_VALUE = {("postgres", "numeric"), ("postgres", "interval")}


class Server:
    def __init__(self, backend, request, folder, name):
        self.backend = backend
        is_file = backend in ("sqlite", "duckdb")
        self.url = f"{backend}:///{folder}/{name}.db" if is_file else request.getfixturevalue(f"{backend}_db")
        self.dialect = "mysql" if backend == "mariadb" else backend
        if is_file:
            execute(self.url, "CREATE TABLE made (n integer)")

    def ask(self, query):
        path = self.url.partition(":///")[2]
        connect = {
            "postgres": lambda: psycopg.connect(self.url),
            "mysql": lambda: connect_mariadb(self.url),
            "sqlite": lambda: sqlite3.connect(path),
            "duckdb": lambda: duckdb.connect(path),
        }[self.dialect]
        with closing(connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return list(cursor.fetchall())

    def fill(self):
        """Makes the table `original`, and `copy` like it but empty. Gives each column's type."""
        types = STORED_TYPES[self.backend]
        columns = {f"col{n}": native for n, native in enumerate(types)}
        definition = ", ".join(["id integer", *(f"{name} {native}" for name, native in columns.items())])
        execute(self.url, f"CREATE TABLE original ({definition}); CREATE TABLE back ({definition})")
        for row in range(3):
            values = (each[row] if row < len(each) else "NULL" for each in types.values())
            execute(self.url, f"INSERT INTO original VALUES ({row}, {', '.join(values)})")
        return columns

    def differing(self, table, columns):
        """The types whose values in a table are not the original's."""
        by_value = "a.{0} IS NOT DISTINCT FROM b.{0}"
        same = [
            (by_value if (self.dialect, native) in BY_VALUE else SAME[self.dialect]).format(name)
            for name, native in columns.items()
        ]
        rows = self.ask(f"SELECT {', '.join(same)} FROM original a JOIN {table} b ON a.id = b.id")
        assert len(rows) == 3
        return [
            native for native, found in zip(columns.values(), zip(*rows, strict=True), strict=True) if not all(found)
        ]


def copy_what_is_taken(columns, copy):
    """Leaves out each column that `copy` refuses by name. Gives the types that were refused."""
    refused = []
    while True:
        try:
            copy(["id", *columns])
        except relix.RelixError as error:
            named = re.search(r"\bcol\d+\b", str(error))
            assert named, error
            refused.append(columns.pop(named[0]))
        else:
            return sorted(refused)


@pytest.fixture
def source(request, db, tmp_path):
    server = Server(request.param, request, tmp_path, "source")
    db.connection("s", server.url)
    return server


@pytest.mark.parametrize("source", SOURCES, indirect=True)
def test_a_copy_in_its_own_kind_has_the_same_types_and_values(source, db):
    columns = source.fill()

    def copy(names):
        assert "copied" not in db.tables("s")
        db.relation("σ id ≥ 0 (s.original)").project(*names).sort("id").write_table("s.copied")

    assert copy_what_is_taken(columns, copy) == IN_OWN_KIND.get(source.backend, [])
    assert source.differing("copied", columns) == []
    before, after = (dict(source.ask(TYPES[source.dialect].format(table))) for table in ("original", "copied"))
    assert {name: after[name] for name in columns} == {name: before[name] for name in columns}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("source", SOURCES, indirect=True)
def test_a_copy_through_another_kind_has_the_same_values(source, route, db, request, tmp_path):
    if route == source.backend:
        pytest.skip("that is its own kind")
    if route == "mongodb":
        db.connection("r", request.getfixturevalue("mongo_db"))
    elif route != "parquet":
        db.connection("r", Server(route, request, tmp_path, "route").url)
    columns, middle = source.fill(), []

    def copy_out(names):
        relation = db.relation("s.original").project(*names)
        if route == "parquet":
            assert not (tmp_path / "middle.parquet").exists()
            relation.write_parquet("middle.parquet")
            middle.append(db.read_parquet("middle.parquet"))
        else:
            assert "middle" not in db.tables("r")
            relation.write_table("r.middle")
            middle.append(db.relation("r.middle"))

    def copy_back(names):
        assert source.ask("SELECT count(*) FROM back") == [(0,)]
        middle[0].project(*names).write_table("s.back", "append")

    refused = copy_what_is_taken(columns, copy_out), copy_what_is_taken(columns, copy_back)
    assert source.differing("back", columns) == []
    assert refused == ON_ROUTE.get((source.backend, route), ([], []))
