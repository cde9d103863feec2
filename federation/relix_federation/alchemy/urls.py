"""Builds a SQLAlchemy URL and Engine from a connection's options."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from relix_federation.backends.mysql.tls import split_tls
from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.secrecy import secret_values

MYSQL_SCHEMES = ("mysql", "mariadb")
# For a URL that names no driver. The `mysql` dialect serves both servers.
_DRIVERS = {
    **dict.fromkeys(MYSQL_SCHEMES, "mysql+pymysql"),
    **dict.fromkeys(("postgres", "postgresql"), "postgresql+psycopg"),
    "sqlserver": "mssql+pymssql",
}
# JDBC's parameters that ask for what is so anyway. Any other is the driver's to take or refuse.
_IGNORED_PARAMETERS = (
    "serverTimezone",
    "connectionTimeZone",
    "useUnicode",
    "characterEncoding",
    "allowPublicKeyRetrieval",
)
_MAX_IDLE = 4


def url_of(options: Mapping[str, str]) -> URL:
    url = _parse(options.get("url", ""))
    if url is None:
        # The URL is not quoted: an unescaped sign can put a password anywhere.
        raise SourceError(
            "no driver serves this URL, which is not of the form kind://user:password@host:port/database; "
            "percent-encode any / ? # @ in the password, or give it as `password`"
        )
    given = {**url.query, **{key: options[key] for key in ("user", "password") if key in options}}
    user, password = given.pop("user", url.username), given.pop("password", url.password)
    database = given.pop("databaseName", url.database)
    query = {key: value for key, value in given.items() if key not in _IGNORED_PARAMETERS}
    parts = {"username": user, "password": password, "database": database}
    driver = _DRIVERS.get(url.drivername.lower(), url.drivername.lower())
    return url.set(driver, query=query, **{key: str(value) for key, value in parts.items() if value})  # type: ignore[arg-type]


def _parse(text: str) -> URL | None:
    if text.lower().startswith("jdbc:"):
        text = text[len("jdbc:") :]
        if text.startswith("sqlserver:"):
            place, *properties = filter(None, text.split(";"))
            text = f"{place}?{'&'.join(quote(each, safe='=') for each in properties)}"
    with suppress(ArgumentError, ValueError):
        url = make_url(text)
        if "@" not in f"{url.host}{url.database}{''.join(url.query)}":
            return url
    return None


def engine_for(url: URL) -> Engine:
    """Creates an Engine without connecting. Its pool never blocks: a join may keep any number of scans open at once."""
    if url.drivername == "mysql+pymysql" and find_spec("pymysql") is None:
        raise Unreachable("MySQL and MariaDB need the PyMySQL driver: pip install 'relix-sql[mysql]'")
    options: dict[str, Any] = {"pool_size": _MAX_IDLE, "max_overflow": -1, "poolclass": QueuePool}
    if url.get_backend_name() in MYSQL_SCHEMES and "charset" not in url.query:
        url = url.update_query_dict({"charset": "utf8mb4"})
    if url.drivername.endswith("+pymysql"):
        url, options["connect_args"] = split_tls(url)
    elif url.query.get("useSSL") == "false":
        url = url.difference_update_query(["useSSL"])
    if url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": "10"})
    subject = f"no driver serves URLs that start with '{url.drivername}:'"
    try:
        engine = create_engine(url, pool_pre_ping=True, **options)
        if engine.dialect.driver == "pymysql":
            event.listen(engine, "do_connect", _connect_with_deadline)
        return engine
    except NoSuchModuleError:
        problem = f"{subject}; install SQLAlchemy's dialect for that database"
    except ImportError as error:
        problem = f"{subject}; install the Python package that has the module {error.name}"
    except (ArgumentError, TypeError, ValueError):
        problem = "the driver does not accept the URL's parameters"
    raise SourceError(problem)


def _connect_with_deadline(dialect: Any, record: object, arguments: list[Any], options: dict[str, Any]) -> Any:
    """PyMySQL's `connect_timeout` does not cover the server's greeting, and its `read_timeout` covers queries too."""
    connection = dialect.connect(*arguments, **{"read_timeout": options.get("connect_timeout", 10), **options})
    connection._read_timeout = options.get("read_timeout")
    return connection


def secrets_in(url: URL) -> list[str]:
    """The URL's secrets, in each spelling that a message might use, the longest first."""
    parameters = ((key, value) for key, values in url.normalized_query.items() for value in values)
    secrets = filter(None, (url.password, *secret_values(parameters)))
    return sorted({each for secret in secrets for each in (secret, quote(secret, safe=""))}, key=len, reverse=True)
