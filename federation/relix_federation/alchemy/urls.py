"""Builds a SQLAlchemy URL and Engine from a connection's options."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from relix_federation.core.errors import SourceError
from relix_federation.core.secrecy import secret_values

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
    driver = "mssql+pymssql" if url.drivername.lower() == "sqlserver" else url.drivername.lower()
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


def engine_for(url: URL, **options: Any) -> Engine:
    """Creates an Engine without connecting. Its pool never blocks: a join may keep any number of scans open at once."""
    if url.query.get("useSSL") == "false":
        url = url.difference_update_query(["useSSL"])
    subject = f"no driver serves URLs that start with '{url.drivername}:'"
    try:
        return create_engine(
            url, poolclass=QueuePool, pool_size=_MAX_IDLE, max_overflow=-1, pool_pre_ping=True, **options
        )
    except NoSuchModuleError:
        problem = f"{subject}; install SQLAlchemy's dialect for that database"
    except ImportError as error:
        problem = f"{subject}; install the Python package that has the module {error.name}"
    except (ArgumentError, TypeError, ValueError):
        problem = "the driver does not accept the URL's parameters"
    raise SourceError(problem)


def parameters_of(url: URL) -> list[tuple[str, str]]:
    """`URL.normalized_query` fails in early releases of SQLAlchemy 2.0."""
    return [(key, each) for key, given in url.query.items() for each in ([given] if isinstance(given, str) else given)]


def secrets_in(url: URL) -> list[str]:
    return [url.password or "", *secret_values(parameters_of(url))]
