"""The MongoDB backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.mongodb.dialect import MONGODB
from relix_federation.core.connector import Connector

dialect = MONGODB


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.backends.mongodb.connector import MongoConnector, database_of

    return MongoConnector(database_of(options), owned=True)
