"""Tables for tests in Spark, as views that all its sessions share. They are much quicker than files."""

import re
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from decimal import Context, Decimal

from tests.support.databases import Database
from tests.support.servers.spark import spark_client


class Views:
    def __init__(self, client):
        self.client, self._made = client, set()
        for setting in ("ansi", "scripting", "timeType"):
            client.conf.set(f"spark.sql.{setting}.enabled", "true")

    def create(self, **queries):
        self._run(f"CREATE OR REPLACE GLOBAL TEMPORARY VIEW `{name}` AS {query}" for name, query in queries.items())
        self._made.update(queries)

    def drop(self):
        made, self._made = self._made, set()
        self._run(f"DROP VIEW global_temp.`{name}`" for name in made)

    def _run(self, statements):
        if script := "".join(f"{each};" for each in statements):
            self.client.sql(f"BEGIN {script} END")


@contextmanager
def shared_views(url):
    with spark_client(url) as client:
        views = Views(client)
        try:
            yield views
        finally:
            views.drop()


def rows_as_query(columns, rows, compiled=True):
    """`columns` has the Spark type of each name. Unless `compiled`, Spark's optimizer computes on the rows itself."""
    values = ", ".join(f"({', '.join(map(_constant, row))})" for row in rows or [[None] * len(columns)])
    results = [
        f"CAST(col{i} AS {type_}) AS `{name.replace('`', '``')}`" for i, (name, type_) in enumerate(columns.items(), 1)
    ]
    return f"SELECT {'/*+ COALESCE(1) */' * compiled} {', '.join(results)} FROM VALUES {values} WHERE {bool(rows)}"


def _constant(value):
    """Ready for a cast. Text is in hexadecimal, so as to share no fault with the dialect's quoting."""
    match value:
        case None:
            return "NULL"
        case str():
            return f"STRING(X'{value.encode().hex()}')"
        case bytes():
            return f"X'{value.hex()}'"
        case timedelta():
            return f"INTERVAL '0.000001' SECOND * {value // timedelta(microseconds=1)}"
        case datetime():
            return f"'{value.replace(tzinfo=None)}Z'"
        case Decimal():
            return f"'{value.normalize(Context(prec=38)):f}'"
    return f"'{value}'"


class SparkDatabase(Database):
    """Queries name its views as `d.t`."""

    kind = "spark"

    def __init__(self, url, folder, views):
        super().__init__(url, folder)
        self.views, self._versions = views, {}

    def create(self, **queries):
        """A view that is made again gets a new name in Spark, since a session keeps what it has learnt of a table."""
        self._versions |= {name: self._versions.get(name, 0) + 1 for name in queries}
        self._copied -= {f"local_{name}" for name in queries}
        self.views.create(**{self.name_of(name): query for name, query in queries.items()})
        return self

    def name_of(self, view):
        return view if self._versions[view] == 1 else f"{view}{self._versions[view]}"

    def relation(self, text):
        return self.session.relation(re.sub(r"\bd\.(\w+)", lambda view: f"d.global_temp.{self.name_of(view[1])}", text))


@contextmanager
def spark_database(url, folder):
    with shared_views(url) as views, closing(SparkDatabase(url, folder, views)) as database:
        yield database
