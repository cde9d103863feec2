"""The generic backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.generic import GENERIC
from relix_federation.backends.sqlite import backend as sqlite
from relix_federation.core.connector import Connector

dialect = GENERIC


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    if options.get("url", "").lower().removeprefix("jdbc:").startswith(("sqlite:", "sqlite+pysqlite:")):
        return sqlite.connect(options, base_dir)  # which checks each value, and creates no missing file

    from relix_federation.alchemy.connector import AlchemyConnector
    from relix_federation.alchemy.urls import engine_for, url_of
    from relix_federation.backends.generic import catalog

    return AlchemyConnector(engine_for(url_of(options)), catalog, owned=True)
