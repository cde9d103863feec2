"""Connections made from a URL, or from a caller's own handle, such as an Engine, which we use and never close."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any, cast

from relix_federation.core.connector import Target
from relix_federation.core.errors import SourceError
from relix_federation.core.process.forks import abandon
from relix_federation.core.registry import BACKENDS, BY_KIND, GENERIC, SQL_KIND


def target_of(target: Any, placeholder: str, kind: str | None = None) -> Target:
    """The Target for a URL or a handle, which tells its own `kind` unless that is given. Contacts nothing.
    `placeholder` stands for a handle's address, so that no declaration holds its secrets.
    """
    if kind := kind or _kind_of(target):
        return cast(Target, BY_KIND[kind].load().declare(target, placeholder))
    if isinstance(target, str):
        return Target(SQL_KIND, {"url": target})
    if not _is_instance(target, "sqlalchemy.*.Engine"):
        raise SourceError(f"it takes a URL, a SQLAlchemy Engine or a pymongo Database, not {type(target).__name__}")
    names = {target.dialect.name, f"{target.dialect.name}+{target.dialect.driver}"}
    backend = next((each for each in BACKENDS if names.intersection(each.engines)), GENERIC)
    return Target(SQL_KIND, {"url": placeholder, "dialect": backend.name}, backend.load().adopt_engine(target))


def renew_handle(target: Any) -> None:
    """Gives an Engine new connections in a forked child, and leaves the parent's open. pymongo does so by itself."""
    if _is_instance(target, "sqlalchemy.*.Engine"):
        is_in_memory = any(_is_instance(target.pool, f"*.{each}Pool") for each in ("Static", "SingletonThread"))
        if not is_in_memory:
            abandon(target.pool)
            target.dispose(close=False)


def _kind_of(target: object) -> str | None:
    for kind, backend in BY_KIND.items():
        if target.startswith(backend.url_prefixes) if isinstance(target, str) else _is_instance(target, backend.handle):
            return kind
    return None


def _is_instance(target: object, pattern: str) -> bool:
    return any(fnmatchcase(f"{each.__module__}.{each.__name__}", pattern) for each in target.__class__.__mro__)
