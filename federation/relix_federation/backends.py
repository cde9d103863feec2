"""Which backend serves a declared connection."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import import_module
from typing import cast

from relix_federation.connector import Backend
from relix_federation.errors import SourceError

_SQL_KINDS = ("jdbc", "database")
# By the `dialect` option or a URL's scheme.
_SQL_BACKENDS = {"postgres": "postgres", "postgresql": "postgres", "sqlite": "sqlite"}
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]*)(?:\+\w+)?:", re.IGNORECASE)


def backend_for(kind: str, options: Mapping[str, str]) -> Backend:
    """Contacts nothing and loads no driver. With a `dialect`, the URL may still be a placeholder."""
    if kind.lower() == "mongodb":
        return _load("mongodb")
    if kind.lower() not in _SQL_KINDS:
        raise SourceError(f"there is no connection type '{kind}'; the built-in ones are database, jdbc and mongodb")
    url = options.get("url", "")
    scheme = _SCHEME.match(url)
    for name in (options.get("dialect", ""), scheme[1] if scheme else ""):
        if name.lower() in _SQL_BACKENDS:
            return _load(_SQL_BACKENDS[name.lower()])
    # Where no // follows, what looks like a scheme may be a user's name or a token.
    shown = scheme and (url.startswith("//", scheme.end()) or url.lower().startswith("jdbc:"))
    subject = f"URLs that start with '{scheme[0]}'" if scheme and shown else "this URL"
    raise SourceError(f"no driver serves {subject}; use postgresql://host/database or sqlite:///path")


def _load(package: str) -> Backend:
    return cast(Backend, import_module(f"relix_federation.{package}.backend"))
