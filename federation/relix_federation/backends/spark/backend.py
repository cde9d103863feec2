"""The Spark backend."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relix_dialects.spark.dialect import SPARK
from relix_federation.backends.spark.connector import SparkConnector
from relix_federation.backends.spark.session_pool import check_url
from relix_federation.core.connector import Connector, Target
from relix_federation.core.errors import SourceError
from relix_federation.core.process.optional_classes import is_instance_of
from relix_federation.core.registry import SPARK_KIND

dialect = SPARK


def connect(options: Mapping[str, str], base_dir: Path) -> Connector:
    if list(options) != ["url"]:
        raise SourceError('a spark connection takes a url and nothing else, as { url: "sc://host:15002" }')
    return SparkConnector(options["url"])


def declare(target: Any, placeholder: str) -> Target:
    """The Target for a Spark Connect URL, a local master or a SparkSession."""
    if isinstance(target, str):
        if "${" not in target:
            check_url(target)
        return Target(SPARK_KIND, {"url": target})
    if is_instance_of(target, "pyspark.sql.connect.session", "SparkSession"):
        return Target(SPARK_KIND, {"url": placeholder}, SparkConnector(target))
    if any(each.__name__ == "SparkSession" for each in type(target).__mro__):
        raise SourceError("the SparkSession must be one of Spark Connect, as SparkSession.builder.remote(…) makes")
    raise SourceError(f'it takes an sc:// URL, "local[2]" or a SparkSession, not {type(target).__name__}')
