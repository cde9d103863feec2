"""Databases to move tables into. Each stores a column as one of the types that can hold it, picked at random."""

from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from bson import Decimal128
from sqlglot import exp

from tests.federation.databases import execute
from tests.federation.spark_views import rows_as_query, shared_views
from tests.properties.generator.data import exact
from tests.properties.reference.values import (
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    display,
    places_of,
)
from tests.servers.mariadb import fresh_mariadb_database
from tests.servers.mongodb import fresh_mongo_database
from tests.servers.postgres import fresh_database

# Each backend, and the server that it needs.
BACKENDS = {
    "postgres": "postgres",
    "mariadb": "mariadb",
    "sqlite": None,
    "duckdb": None,
    "mongodb": "mongodb",
    "generic": "postgres",
    "spark": "spark",
}
# Where the tables go: `a+b` deals them out between two connections.
PLACEMENTS = (*BACKENDS, "postgres+duckdb", "mariadb+sqlite", "postgres+mongodb", "spark+duckdb")

_STANDARD = {BOOLEAN: ["boolean"], DATE: ["date"], TIME: ["time"], DURATION: ["interval"]}
_TYPES = {
    "postgresql": {
        **_STANDARD,
        STRING: ["text", "varchar(200)", "citext", "text COLLATE blind", 'text COLLATE "C"'],
        TIMESTAMP: ["timestamp", "timestamptz"],
    },
    "sqlite": {**_STANDARD, STRING: ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"], TIMESTAMP: ["DATETIME"]},
    "duckdb": {
        **_STANDARD,
        STRING: ["varchar", "varchar COLLATE nocase", "varchar COLLATE noaccent.nocase"],
        TIMESTAMP: ["timestamp", "timestamptz"],
    },
    "mysql": {
        STRING: ["varchar(200)", "text", "varchar(200) COLLATE utf8mb4_bin", "longtext CHARACTER SET utf16"],
        BOOLEAN: ["bit(1)"],
        DATE: ["date"],
        TIME: ["time(6)"],
        TIMESTAMP: ["datetime(6)"],
        DURATION: ["text"],
    },
    "spark": {
        **_STANDARD,
        STRING: ["string", "string", "string COLLATE UTF8_LCASE", "string COLLATE UNICODE_CI_AI_RTRIM"],
        TIMESTAMP: ["timestamp", "timestamp_ntz"],
        DURATION: ["interval day to second", "interval hour to second"],
    },
}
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
    if backend == "mongodb":
        with fresh_mongo_database(server) as database:
            yield MongoHome(server, database)
    elif backend == "spark":
        with shared_views(server) as views:
            yield SparkHome(server, views)
    elif backend == "mariadb":
        with fresh_mariadb_database(server) as url:
            yield SqlHome(backend, url)
    elif server:
        with fresh_database(server) as url:
            execute(url, _POSTGRES_SETUP)
            yield SqlHome(backend, url)
    else:
        yield SqlHome(backend, f"{backend}:///{folder}/moved.{backend}")


def _types(scheme, type_, values):
    """Those that can hold a column."""
    if type_ != NUMBER:
        return _TYPES[scheme][type_]
    numbers = [exact(value) for value in values if value is not None]
    places, largest = max(map(places_of, numbers), default=0), int(max(map(abs, numbers), default=0))
    widths = {"smallint": 15, "integer": 31, "bigint": 63}
    integers = [name for name, bits in widths.items() if not places and largest < 2**bits]
    fitted = [f"numeric({len(str(largest).lstrip('0')) + places or 1}, {places})"] * 2
    others = {
        "postgresql": ["numeric", *fitted],
        "sqlite": ["numeric"],
        "spark": [*fitted, f"decimal(38, {max(places, 18 * (largest < 10**20))})"],
        "duckdb": [*fitted, *["hugeint"] * (not places)],
        "mysql": [*fitted, *(f"{name} unsigned" for name in integers if min(numbers, default=0) >= 0)],
    }
    return integers + others[scheme]


class SqlHome:
    # What goes before the name of a table.
    prefix = ""

    def __init__(self, backend, url):
        self.name, self._url, self._scheme = f"in_{backend}", url, url.partition(":")[0]
        dialect = ", dialect: generic" * (backend == "generic")
        self.declaration = f'connection {self.name} from database {{ url: "{url}"{dialect} }};'
        self.holds_long_numbers = backend != "sqlite"
        self._pending, self._made = [], []

    def add(self, name, table, random):
        """Gives how the table will be stored, once `stored` is entered."""
        columns = []
        for position, (column, type_) in enumerate(table.columns):
            values = [row[position] for row in table.rows]
            native = random.choice(_types(self._scheme, type_, values))
            columns.append(f"{exp.to_identifier(column, quoted=True)} {native}{' NOT NULL' * (None not in values)}")
        created = f'CREATE TABLE "{name}" ({", ".join(columns)});'
        rows = ", ".join(f"({', '.join(map(self._constant, row))})" for row in table.rows)
        self._pending += [created, f'INSERT INTO "{name}" VALUES {rows};'] if rows else [created]
        self._made.append(name)
        return created

    @contextmanager
    def stored(self):
        pending, made, self._pending, self._made = self._pending, self._made, [], []
        execute(self._url, f"BEGIN; {' '.join(pending)} COMMIT")
        try:
            yield
        finally:
            execute(self._url, "BEGIN;" + "".join(f'DROP TABLE "{name}";' for name in made) + "COMMIT")

    def _constant(self, value):
        if value is None:
            return "NULL"
        if isinstance(value, timedelta) and self._scheme in ("postgresql", "duckdb"):
            return f"'{value // timedelta(microseconds=1)} microseconds'"
        if isinstance(value, datetime) and self._scheme == "mysql":
            return f"'{value.replace(tzinfo=None)}'"
        text = display(exact(value))
        # DuckDB would round the numbers of a VALUES list to one type.
        is_bare = type(value) in (bool, int, Decimal) and self._scheme != "duckdb"
        return text if is_bare else exp.Literal.string(text).sql()


class SparkHome:
    name = "in_spark"
    prefix = "global_temp."
    holds_long_numbers = True

    def __init__(self, url, views):
        self._views, self._pending = views, {}
        self.declaration = f'connection {self.name} from spark {{ url: "{url}" }};'

    def add(self, name, table, random):
        columns = {
            column: random.choice(_types("spark", type_, [row[position] for row in table.rows]))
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
    name = "in_mongodb"
    prefix = ""
    holds_long_numbers = True

    def __init__(self, uri, database):
        self._database = database
        self.declaration = f'connection {self.name} from mongodb {{ uri: "{uri}", database: "{database.name}" }};'
        self._pending = {}

    def add(self, name, table, random):
        names, keeps_nulls = [column for column, _ in table.columns], random.random() < 0.5
        self._pending[name] = [
            {n: _in_a_document(v, random) for n, v in zip(names, row, strict=True) if v is not None or keeps_nulls}
            for row in table.rows
        ]
        return f"{name}: {self._pending[name]}"

    @contextmanager
    def stored(self):
        pending, self._pending = self._pending, {}
        for name, documents in pending.items():
            if documents:
                self._database[name].insert_many(documents)
            else:
                self._database.create_collection(name)
        try:
            yield
        finally:
            for name in pending:
                self._database.drop_collection(name)


def _in_a_document(value, random):
    """A value in one of the forms that a document may hold it in."""
    if value is None or isinstance(value, str):
        return value
    forms = [display(exact(value))]
    if isinstance(value, bool) or (isinstance(value, datetime) and value.microsecond % 1000 == 0):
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
