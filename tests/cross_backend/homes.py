"""Databases to move tables into. Each stores a column as one of the types that can hold it, picked at random."""

from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time
from decimal import Decimal

from bson import Decimal128
from pymongo import WriteConcern

from tests.cross_backend.column_types import pick_type
from tests.cross_backend.sql_tables import SqlTable
from tests.properties.generator.data import exact
from tests.properties.reference.values import ANY, display
from tests.support.databases import ask, execute
from tests.support.servers.mariadb import fresh_mariadb_database
from tests.support.servers.mongodb import fresh_mongo_database
from tests.support.servers.postgres import fresh_database
from tests.support.spark_views import rows_as_query, shared_views

# Each backend, and the server that it needs.
BACKENDS = {
    "postgres": "postgres",
    "mariadb": "mariadb",
    "mysql": "mysql",
    "sqlite": None,
    "duckdb": None,
    "mongodb": "mongodb",
    "generic": "postgres",
    "spark": "spark",
}
# Where the tables go: `a+b` deals them out between two connections.
PLACEMENTS = (*BACKENDS, "postgres+duckdb", "mariadb+sqlite", "postgres+mongodb", "spark+duckdb")
# Those that only the soak takes.
OTHER_VERSIONS = ("mysql_8_0", "mysql_9", "postgres_18", "mongodb_replicas")
BACKENDS |= {name: name for name in OTHER_VERSIONS}

_POSTGRES_SETUP = """CREATE EXTENSION citext;
    CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"""


def servers_of(placement):
    return {BACKENDS[backend] for backend in placement.split("+")} - {None}


@contextmanager
def homes_of(placement, servers, folder):
    """An empty home for each backend of a placement. `servers` has the URL of each server that they need."""
    with ExitStack() as stack:
        yield [stack.enter_context(_home(each, servers.get(BACKENDS[each]), folder)) for each in placement.split("+")]


@contextmanager
def _home(backend, server, folder):
    if backend.startswith("mongodb"):
        with fresh_mongo_database(server) as database:
            yield MongoHome(backend, server, database)
    elif backend == "spark":
        with shared_views(server) as views:
            yield SparkHome(server, views)
    elif backend.startswith(("mariadb", "mysql")):
        with fresh_mariadb_database(server) as url:
            yield SqlHome(backend, url)
    elif server:
        with fresh_database(server) as url:
            execute(url, _POSTGRES_SETUP)
            ((version,),) = ask(url, "SHOW server_version_num")
            yield SqlHome(backend, url, int(version) // 10_000)
    else:
        yield SqlHome(backend, f"{backend}:///{folder}/moved.{backend}")


class SqlHome:
    # What goes before the name of a table.
    prefix = ""
    holds_json, holds_documents = True, False

    def __init__(self, backend, url, version=None):
        self.name, self._url, self._version = f"in_{backend}", url, version
        self._dialect = url.partition(":")[0].replace("postgresql", "postgres")
        dialect = ", dialect: generic" * (backend == "generic")
        self.declaration = f'connection {self.name} from database {{ url: "{url}"{dialect} }};'
        self.holds_long_numbers = backend != "sqlite"
        self._making, self._dropping = [], []

    def add(self, name, table, random):
        """Gives how the table will be stored, once `stored` is entered."""
        making, dropping = SqlTable(name, table, self._dialect, self._version, random).statements()
        self._making += making
        self._dropping += dropping
        return ";\n".join(making) + ";"

    @contextmanager
    def stored(self):
        making, dropping, self._making, self._dropping = self._making, self._dropping, [], []
        in_utc = ["SET time_zone = '+00:00'"] * (self._dialect == "mysql")
        execute(self._url, "; ".join([*in_utc, "BEGIN", *making, "COMMIT"]))
        try:
            yield
        finally:
            execute(self._url, "; ".join(["BEGIN", *dropping, "COMMIT"]))


class SparkHome:
    name = "in_spark"
    prefix = "global_temp."
    holds_long_numbers, holds_json, holds_documents = True, False, False

    def __init__(self, url, views):
        self._views, self._pending = views, {}
        self.declaration = f'connection {self.name} from spark {{ url: "{url}" }};'

    def add(self, name, table, random):
        columns = {
            column: pick_type("spark", type_, [row[position] for row in table.rows], random, table.floats)
            for position, (column, type_) in enumerate(table.columns)
        }
        self._pending[name] = rows_as_query(columns, table.rows, compiled=random.random() < 0.5)
        return f"{name}: {self._pending[name]}"

    @contextmanager
    def stored(self):
        pending, self._pending = self._pending, {}
        self._views.create(**pending)
        try:
            yield
        finally:
            self._views.drop()


class MongoHome:
    prefix = ""
    holds_long_numbers = holds_json = holds_documents = True

    def __init__(self, backend, uri, database):
        self.name, self._pending = f"in_{backend}", {}
        self._database = database
        if backend == "mongodb_replicas":
            # Queries read from the secondary, so the tables must have reached it.
            uri += "&readPreference=secondary"
            self._database = database.with_options(write_concern=WriteConcern(w=2))
        self.declaration = f'connection {self.name} from mongodb {{ uri: "{uri}", database: "{database.name}" }};'

    def add(self, name, table, random):
        keeps_nulls = random.random() < 0.5
        documents = [
            {
                column: (_in_json if type_ == ANY else _in_a_document)(value, random)
                for (column, type_), value in zip(table.columns, row, strict=True)
                if value is not None or keeps_nulls
            }
            for row in table.rows
        ]
        # An index would take a dot for a path, and cannot span two arrays.
        fields = [column for column, type_ in table.columns if "." not in column and type_ != ANY]
        indexes = [random.sample(fields, min(len(fields), size)) for size in (1, 2) if fields and random.random() < 0.4]
        options = {"collation": {"locale": "en", "strength": 1}} if random.random() < 0.2 and fields else {}
        self._pending[name] = documents, indexes, options, table.documents
        return f"{name}: {documents}, indexes {indexes}, {options}"

    @contextmanager
    def stored(self):
        pending, self._pending = self._pending, {}
        made = []
        for name, (documents, indexes, options, is_open) in pending.items():
            collection = self._database.create_collection(name + "_rows" * is_open, **options)
            made += {name, collection.name}
            for fields in indexes:
                collection.create_index(fields)
            if documents:
                collection.insert_many(documents)
            if is_open:
                self._database.create_collection(name, viewOn=collection.name, pipeline=[{"$unset": "_id"}])
        try:
            yield
        finally:
            for name in made:
                self._database.drop_collection(name)


def _in_json(value, random):
    """The same for an ANY, where a value's form is its type."""
    match value:
        case list():
            return [_in_json(element, random) for element in value]
        case dict():
            return {name: _in_json(field, random) for name, field in value.items()}
        case Decimal():
            return random.choice([Decimal128(value), *[int(value)] * 2 * (value == int(value))])
    return value


def _in_a_document(value, random):
    """A value in one of the forms that a document may hold it in."""
    if value is None or isinstance(value, str):
        return value
    forms = [display(exact(value))]
    if isinstance(value, bool | bytes) or (isinstance(value, datetime) and value.microsecond % 1000 == 0):
        forms.append(value)
    elif type(value) is date:
        forms.append(datetime.combine(value, time(random.randrange(24))))
    elif isinstance(value, Decimal | int):
        forms += [Decimal128(forms[0])] * (len(forms[0]) <= 34)
        forms += [float(value)] * (Decimal(repr(float(value))) == value)
        forms += [int(value)] * (value == int(value) and abs(value) < 2**63)
    return random.choice(forms)


@contextmanager
def all_stored(homes):
    with ExitStack() as stack:
        for home in homes:
            stack.enter_context(home.stored())
        yield
