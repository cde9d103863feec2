"""Opens a file source as the dataset of its format."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from relix_federation.core.local_tables import Declared
from relix_federation.core.process.caches import MOST_CACHED_SOURCES, BoundedCache
from relix_federation.files.datasets.dataset import Dataset, Declaration, Listings
from relix_federation.files.datasets.folders import FolderDataset, ParquetDataset
from relix_federation.files.stores.locations import Stores

if TYPE_CHECKING:
    from relix_federation.files.rejects import Rejects


class Datasets:
    """A session's object stores, and its latest listing of each location."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.stores = Stores(env)
        self._listings: Listings = BoundedCache(MOST_CACHED_SOURCES)

    def open(
        self,
        format: str,
        path: str,
        base_dir: Path,
        options: Mapping[str, object],
        heading: Declared | None,
        rejects: Rejects | None = None,
    ) -> Dataset:
        """Nothing is read or contacted yet."""
        given = options.get("storage_options")
        locate = partial(
            self.stores.locate, base_dir=base_dir, storage_options=given if isinstance(given, dict) else {}
        )
        return _class_of(format)(Declaration(format, locate(path), options, heading, locate, rejects), self._listings)


def _class_of(format: str) -> type[Dataset]:
    if format == "delta":
        from relix_federation.files.tables.delta import DeltaDataset

        return DeltaDataset
    if format == "iceberg":
        from relix_federation.files.tables.iceberg import IcebergDataset

        return IcebergDataset
    return ParquetDataset if format == "parquet" else FolderDataset
