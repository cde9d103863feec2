"""Sinks: writers whose work Spark can do, so that a result need not come here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from relix.algebra.heading import Heading
from relix.algebra.symbols import Connection
from relix_dialects.types import ValueType

if TYPE_CHECKING:
    from relix_federation.backends.spark.remote_tables import RemoteTables


@dataclass(frozen=True)
class SparkQuery:
    """A whole result that Spark is yet to compute."""

    connection: Connection
    remote_tables: RemoteTables
    native: str
    heading: Heading
    types: tuple[ValueType, ...]


# Has Spark write a result and gives the number of rows; or None, for the rows to come here after all.
# It is given None if the result is not wholly Spark's.
Sink = Callable[[SparkQuery | None], int | None]
