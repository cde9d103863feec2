"""The generic backend. Importing it loads no driver."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from relix_dialects.generic import Generic
from relix_dialects.sqlite.generic import GenericOnSqlite
from relix_federation.core.connector import Connector
from relix_federation.core.registry import BACKENDS

if TYPE_CHECKING:
    from sqlalchemy import Engine

dialect = Generic(sqlite=GenericOnSqlite())


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    written = options.get("url", "").lower().removeprefix("jdbc:")
    if own := next((each for each in BACKENDS if written.startswith(each.generic_urls)), None):
        return own.connect(options, base_dir)

    from relix_federation.alchemy.urls import url_of
    from relix_federation.backends.generic.connector import GenericConnector, adapter_for

    url = url_of(options)
    # A driver's parameters mean the same whatever server it talks to.
    driver = url.drivername.partition("+")[2]
    server = next((each.name for each in BACKENDS if driver in each.drivers), url.get_backend_name())
    return GenericConnector(adapter_for(server).create_engine(url), owned=True)


def adopt_engine(engine: Engine) -> Connector:
    from relix_federation.backends.generic.connector import GenericConnector

    return GenericConnector(engine, owned=False)
