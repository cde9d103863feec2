"""The Spark backend."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from relix_dialects.spark.dialect import SPARK
from relix_federation.backends.spark.connector import SparkConnector
from relix_federation.core.connector import Connector
from relix_federation.core.errors import SourceError

dialect = SPARK


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    if list(options) != ["url"]:
        raise SourceError('a spark connection takes a url and nothing else, as { url: "sc://host:15002" }')
    return SparkConnector(options["url"])
