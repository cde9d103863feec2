"""The MySQL backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.mysql.dialect import MYSQL
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError

dialect = MYSQL


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    from relix_federation.alchemy.connector import AlchemyConnector
    from relix_federation.alchemy.urls import MYSQL_SCHEMES, engine_for, url_of
    from relix_federation.backends.mysql import catalog

    url = url_of(options)
    if url.get_backend_name() not in MYSQL_SCHEMES:
        raise SourceError("the dialect is MySQL's, but the URL is not of the form mysql://user:password@host/database")
    return AlchemyConnector(engine_for(url), catalog, owned=True)
