"""Builds a libpq URI from a connection's options."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from relix_federation.core.errors import SourceError
from relix_federation.core.secrecy import secret_values

_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "relix",
    # A server that vanishes is noticed within a minute.
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_FROM_JDBC = {"ApplicationName": "application_name", "connectTimeout": "connect_timeout"}
_HOST = r"(\[[^\]]*\]|[^:,]*)(:\d*)?"
_HOSTS = re.compile(f"{_HOST}(,{_HOST})*")


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


def address_of(options: Mapping[str, str]) -> Address:
    parsed = _parse(options.get("url", ""))
    if parsed is None:
        # The URL is not quoted, nor handed to libpq, which would quote it: a raw sign can put a password anywhere.
        raise SourceError(
            "the URL is not of the form postgresql://user:password@host:port/database; "
            "percent-encode any / ? # @ in the password, or give it as `password`"
        )
    place, given = parsed
    given |= {key: options[key] for key in ("user", "password") if key in options}
    parameters = {**_DEFAULTS, **_to_libpq_parameters(given), "client_encoding": "UTF8"}
    uri = f"postgresql://{place}?{urlencode(parameters, quote_via=quote)}"
    return Address(uri, tuple(secret_values(given.items())))


def _parse(url: str) -> tuple[str, dict[str, str]] | None:
    """The hosts and database, still encoded, and the parameters, among them the user and password."""
    is_jdbc = url.lower().startswith("jdbc:")
    try:
        parts = urlsplit(url[len("jdbc:") :] if is_jdbc else url)
    except ValueError:
        return None
    hosts = parts.netloc.rpartition("@")[2]
    # A + is a space to JDBC, and itself to libpq.
    parameters = dict(parse_qsl(parts.query if is_jdbc else parts.query.replace("+", "%2B"), keep_blank_values=True))
    well_formed = _HOSTS.fullmatch(hosts) and "@" not in parts.path + "".join(parameters) and "#" not in url
    if not well_formed or parts.scheme.partition("+")[0] not in ("postgres", "postgresql"):
        return None
    login = {key: unquote(value) for key, value in (("user", parts.username), ("password", parts.password)) if value}
    return f"{hosts}/{parts.path.lstrip('/')}", login | parameters


def _to_libpq_parameters(given: Mapping[str, str]) -> dict[str, str]:
    parameters = {_FROM_JDBC.get(key, key): value for key, value in given.items()}
    if parameters.pop("ssl", "false") != "false":
        parameters.setdefault("sslmode", "verify-full")  # as JDBC reads it
    if schemas := parameters.pop("currentSchema", None):
        escaped = re.sub(r"[\\\s]", r"\\\g<0>", schemas)
        parameters["options"] = f"{parameters.get('options', '')} -c search_path={escaped}"
    return parameters
