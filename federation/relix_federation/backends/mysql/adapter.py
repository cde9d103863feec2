"""MySQL's connection adapter: applies the session settings that the dialect assumes, and checks for warnings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
from sqlalchemy import URL, Connection, CursorResult, Engine, event, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import TypeEngine

from relix_dialects.generic import OPAQUE, SINGLE
from relix_dialects.limits import BARE_SCANS, Measure
from relix_dialects.mysql.clauses import NO_LIMIT, SORTED_CHARACTERS
from relix_dialects.mysql.dialect import MYSQL_VERSIONS
from relix_dialects.stored import StoredTable
from relix_dialects.translations.failures import BEYOND_THE_SERVER
from relix_dialects.types import INT64, Exact, Plain, ValueType
from relix_federation.alchemy.adapter import ConnectionAdapter
from relix_federation.alchemy.urls import engine_for
from relix_federation.backends.mysql.load_data import LOCAL_FILES
from relix_federation.backends.mysql.text_protocol import TextResult
from relix_federation.backends.mysql.tls import split_tls
from relix_federation.core.arrow.arrow_types import to_arrow_schema
from relix_federation.core.connector import Batches
from relix_federation.core.errors import ServerLimit, SourceError, TooWide, Unreachable
from relix_federation.core.registry import sql_backend

_SETTINGS: dict[str, object] = {
    "time_zone": "+00:00",
    "sql_mode": "",
    "sql_auto_is_null": 0,
    "sql_select_limit": NO_LIMIT,
    "sql_notes": 0,
    "max_error_count": 1024,
    "max_sort_length": 4 * SORTED_CHARACTERS + 384,
    "sort_buffer_size": 8 << 20,
    "net_write_timeout": 86_400,  # a reader may take its time
}
# MariaDB reuses a subquery's answer for an outer text that is only equal under the column's own collation.
_MARIADB_SETTINGS = {**_SETTINGS, "optimizer_switch": "subquery_cache=off"}
# With less, MySQL reads a whole table in place of many keys.
_MYSQL_SETTINGS = {**_SETTINGS, "range_optimizer_max_mem_size": 128 << 20}
# MySQL lets only an administrator set max_error_count, so one that is at least this is left alone.
MIN_ERROR_COUNT = 64
# Warnings about the query's wording or its plan, and not about its values.
_HARMLESS_WARNINGS = (
    *(1287, 1681, 3719, 3720, 3778),  # deprecated syntax, functions and character sets, as in an old view
    *(1739, 3170),  # an index was not used
)
_REGEX_LIMITS = (1139, 3698, 3699)  # MariaDB's warning, and MySQL's errors
_OUT_OF_RANGE, _OUT_OF_SORT_MEMORY, _PAST_THE_PACKET, _SYNTAX = 1690, 1038, 1301, 1064
_QUERY_LIMITS = (
    *(1116, 1117, 1118),  # tables, columns, a row's size
    *(1119, 1436, 1473, 3170),  # thread_stack, nesting, parser_max_mem_size
)
# The server cuts the text that it quotes at 128 bytes.
_QUOTED_ERROR = re.compile(r"relix\{(?:(.*)\}[-+.\de]*'|(.*?)\.*')\Z", re.DOTALL)
_REFLECTED_TYPES: dict[str, tuple[ValueType, str]] = {
    "FLOAT": (Plain.FLOAT, SINGLE),
    "YEAR": (INT64, OPAQUE),
    **dict.fromkeys(("TINYBLOB", "MEDIUMBLOB", "LONGBLOB"), (Plain.BINARY, OPAQUE)),
}


def is_mariadb(connection: Connection) -> bool:
    return bool(getattr(connection.dialect, "is_mariadb", False))


def server_name(connection: Connection) -> str:
    """The server's name, for `Dialect.for_server`."""
    if is_mariadb(connection):
        return "mariadb"
    version = connection.dialect.server_version_info or ()
    return next(name for name, first in MYSQL_VERSIONS.items() if version >= first)


class MySqlAdapter(ConnectionAdapter):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._driver = connection.connection.driver_connection
        self._has_written = False

    @staticmethod
    def create_engine(url: URL) -> Engine:
        driver = url.drivername if "+" in url.drivername else "mysql+pymysql"  # which serves both servers
        url = url.set(driver, query={"charset": "utf8mb4", **url.query})
        if not driver.endswith("+pymysql"):
            return engine_for(url)
        if find_spec("pymysql") is None:
            raise Unreachable(f"MySQL and MariaDB need the PyMySQL driver: {sql_backend('mysql').install_command}")
        url, tls = split_tls(url)
        flags = int(str(url.query.get("client_flag", 0))) | LOCAL_FILES
        engine = engine_for(url.update_query_dict({"client_flag": str(flags)}), connect_args=tls)
        event.listen(engine, "do_connect", _connect_with_deadline)
        return engine

    @staticmethod
    def map_reflected_type(reflected: TypeEngine[Any]) -> tuple[ValueType, str] | None:
        if type(reflected).__name__ == "BIT":
            return Plain.BOOLEAN if getattr(reflected, "length", 1) == 1 else Exact(20), OPAQUE
        return _REFLECTED_TYPES.get(type(reflected).__name__)

    def begin(self) -> None:
        self._configure()
        self.connection.execute(text("START TRANSACTION READ ONLY"))

    def begin_snapshot(self, tables: Sequence[StoredTable]) -> None:
        self._start_repeatable("READ ONLY")

    def begin_transaction(self) -> None:
        self._start_repeatable("READ WRITE")

    def _start_repeatable(self, access: str) -> None:
        self._configure()
        self.connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        self.connection.execute(text(f"START TRANSACTION WITH CONSISTENT SNAPSHOT, {access}"))

    @contextmanager
    def take_turn(self, writing: bool) -> Iterator[None]:
        if self._has_written and not writing:
            self._set(self._settings)  # the writer has its own
        self._has_written = writing
        try:
            yield
        except BaseException:
            with suppress(SQLAlchemyError):  # it takes a KILL that came after its query had ended
                self.connection.execute(text("DO 0"))
            raise

    def commit(self) -> None:
        self.connection.execute(text("COMMIT"))

    def _configure(self) -> None:
        settings = _MARIADB_SETTINGS if is_mariadb(self.connection) else _MYSQL_SETTINGS
        names = [*settings, "character_set_client", "character_set_connection", "character_set_results"]
        asked = ", ".join(f"@@session.{name}" for name in names)
        found = self.connection.execute(text(f"SELECT CONNECTION_ID(), @@max_allowed_packet, {asked}"))
        self._id, self._longest_packet, *values = found.one()
        if set(values[len(settings) :]) != {"utf8mb4"}:
            raise SourceError("the connection's character set must be utf8mb4, or some text would be lost")
        self._before = dict(zip(settings, values, strict=False))
        if not is_mariadb(self.connection) and self._before["max_error_count"] >= MIN_ERROR_COUNT:
            del self._before["max_error_count"]
        self._settings = {name: settings[name] for name in self._before}
        self._set(self._settings)

    def begin_writing(self) -> None:
        self._id = self.connection.scalar(text("SELECT CONNECTION_ID()"))

    def end(self) -> None:
        self.connection.execute(text("ROLLBACK"))
        self._set(self._before)
        super().end()

    def check(self) -> None:
        """The server gives NULL or cuts a value where others would fail, and only warns."""
        for level, code, message in self._warnings():
            if level != "Note" and code not in _HARMLESS_WARNINGS:
                text = f"the server warns that the result may be wrong: {message}"
                if code == _PAST_THE_PACKET:
                    raise ServerLimit(text, BARE_SCANS)
                raise (TooWide if code in _REGEX_LIMITS else SourceError)(text)

    def read(self, query: str, types: Sequence[ValueType]) -> Batches | None:
        """PyMySQL's own cursor is slow, and cannot be closed once its connection is lost."""
        self._check_length(query)
        return self._read_text_protocol(query, types) if self.connection.dialect.driver == "pymysql" else None

    def _read_text_protocol(self, query: str, types: Sequence[ValueType]) -> Batches:
        schema, result = to_arrow_schema(types), TextResult(self._driver, query)
        try:
            while not result.has_ended:
                columns = result.read(types)
                if result.has_ended:
                    self.check()  # the last rows are held back until the result is known to be sound
                if columns:
                    yield pa.RecordBatch.from_arrays(columns, schema=schema)
        finally:
            if not result.has_ended:
                self.is_reusable = False
                self.cancel()
                result.drain()

    def _check_length(self, query: str) -> None:
        """The server hangs up on a longer query, which would also end a snapshot or a transaction."""
        if len(query.encode()) + 1 >= self._longest_packet:
            message = f"the query is longer than the server's max_allowed_packet of {self._longest_packet:,} bytes"
            raise ServerLimit(message, {Measure.BYTES: self._longest_packet // 2})

    def translate_error(self, error: BaseException) -> SourceError:
        code, *details = error.args or (None,)
        if code == _OUT_OF_SORT_MEMORY:
            return ServerLimit("the server has too little memory to sort these rows", {Measure.SORTS: 0})
        if code in _QUERY_LIMITS or (code == _SYNTAX and details[0].startswith("memory exhausted")):
            return ServerLimit(details[0])
        if code in _REGEX_LIMITS:
            return TooWide(f"the server gave up on a regular expression: {details[0]}")
        if code == _OUT_OF_RANGE:
            found = None
            with suppress(SQLAlchemyError):
                found = next(filter(None, (_QUOTED_ERROR.search(each[2]) for each in self._warnings())), None)
            if found is None:
                return SourceError("a number is out of the server's range")
            message = found[1] or f"{found[2]}…"
            return (TooWide if message.startswith(BEYOND_THE_SERVER) else SourceError)(message)
        return SourceError(str(details[0]) if isinstance(code, int) and details else str(error))

    def cancel(self) -> None:
        """Kills the query from a separate pool, as the engine's may have no connection to spare."""
        pool = self.connection.engine.pool.recreate()
        with suppress(Exception), closing(pool.connect()) as other:  # a lost server has nothing to stop
            other.cursor().execute(f"KILL QUERY {int(self._id)}")
        pool.dispose()

    def abandon(self, result: CursorResult[Any]) -> None:
        """The driver reads every row before it closes a result, so the server is told to send no more."""
        self.cancel()
        with suppress(SQLAlchemyError):
            while result.fetchmany(1024):
                pass
        result.close()
        self.is_reusable = False

    def drop(self) -> None:
        # PyMySQL would try to finish an open result from the closed socket, when it is collected.
        if result := getattr(self._driver, "_result", None):
            result.unbuffered_active = False
        super().drop()

    def _warnings(self) -> list[Any]:
        return list(self.connection.execute(text("SHOW WARNINGS")))

    def _set(self, settings: dict[str, object]) -> None:
        self.connection.execute(text("SET " + ", ".join(f"SESSION {name} = :{name}" for name in settings)), settings)


def _connect_with_deadline(dialect: Any, record: object, arguments: list[Any], options: dict[str, Any]) -> Any:
    """PyMySQL's `connect_timeout` does not cover the server's greeting, and its `read_timeout` covers queries too."""
    connection = dialect.connect(*arguments, **{"read_timeout": options.get("connect_timeout", 10), **options})
    connection._read_timeout = options.get("read_timeout")
    return connection
