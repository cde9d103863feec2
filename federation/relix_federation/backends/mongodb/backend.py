"""The MongoDB backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from relix_dialects.mongodb.dialect import MONGODB
from relix_federation.core.connector import Connector, Target
from relix_federation.core.errors import SourceError

dialect = MONGODB


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.backends.mongodb.connector import MongoConnector, database_of

    return MongoConnector(database_of(options), owned=True)


def declare(target: Any, placeholder: str) -> Target:
    """The Target for a URL or a pymongo Database."""
    if not isinstance(target, str):
        from relix_federation.backends.mongodb.connector import MongoConnector

        return Target("mongodb", {"uri": placeholder, "database": target.name}, MongoConnector(target, owned=False))
    database = target.partition("://")[2].rpartition("@")[2].partition("?")[0].partition("/")[2]
    if not database:
        raise SourceError("a MongoDB URL must name its database, as mongodb://host/database")
    return Target("mongodb", {"uri": target, "database": unquote(database)})
