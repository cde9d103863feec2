"""The backend registry: finds the backend that serves a declared connection."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import import_module
from typing import cast

from relix_dialects.dialect import Dialect
from relix_federation.core.connector import Backend
from relix_federation.core.errors import SourceError

SPARK_KIND = "spark"
BUILT_IN_KINDS = ("database", "jdbc", "mongodb", SPARK_KIND)
# By the `dialect` option or a URL's scheme.
_SQL_BACKENDS = {
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mariadb",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
}
_GENERIC = "generic"
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]*)(?:\+\w+)?:", re.IGNORECASE)


def backend_for(kind: str, options: Mapping[str, str]) -> Backend:
    """The backend for a connection. Contacts nothing and loads no driver. With a `dialect`, the URL may still be a
    placeholder.
    """
    if kind.lower() in ("mongodb", SPARK_KIND):
        return _load(kind.lower())
    dialect, scheme = options.get("dialect", ""), _SCHEME.match(options.get("url", ""))
    name = dialect or (scheme[1] if scheme else "")
    if not name or "${" in name:
        raise SourceError("no driver serves this URL; use one such as postgresql://host/database or sqlite:///path")
    return _load(_SQL_BACKENDS.get(name.lower(), _GENERIC))


def dialect_named(name: object) -> Dialect:
    """The dialect that a user's connector names. A DuckDB not read through our views gets the generic one."""
    packages = {**_SQL_BACKENDS, "duckdb": _GENERIC, "generic": _GENERIC}
    if not isinstance(name, str) or name.lower() not in packages:
        raise SourceError(f"a connector with open_query needs a dialect, one of {', '.join(packages)}; not {name!r}")
    return _load(packages[name.lower()]).dialect


def _load(package: str) -> Backend:
    return cast(Backend, import_module(f"relix_federation.backends.{package}.backend"))
