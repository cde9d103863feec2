"""Locations: a path on this machine, or a key in an object store."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from relix_federation.core.errors import SourceError
from relix_federation.core.process.caches import BoundedCache
from relix_federation.core.process.forks import renew_after_fork
from relix_federation.files.stores.options import StorageOptions, find_option
from relix_federation.files.stores.store import ObjectStore

_KINDS = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs", "az": "az", "abfs": "az", "abfss": "az"}
_URL = re.compile(r"([a-zA-Z][\w+.-]+)://([^/]*)/?(.*)", re.DOTALL)
_MOST_STORES = 256  # credentials that rotate make new ones
_AZURE_HOST = re.compile(r"([\w-]+)@(\w+)\.(?:dfs|blob)\.core\.windows\.net")


@dataclass(frozen=True)
class Remote:
    store: ObjectStore
    key: str

    def __truediv__(self, name: str) -> Remote:
        return Remote(self.store, f"{self.key.rstrip('/')}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.key.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> Remote:
        return Remote(self.store, self.key.rstrip("/").rpartition("/")[0])

    def __str__(self) -> str:
        return self.store.url_of(self.key)


Location = Path | Remote


def is_store_url(written: str) -> bool:
    found = _URL.fullmatch(written)
    return found is not None and found[1].lower() in _KINDS


def storage_options_among(url: str, properties: Mapping[str, str]) -> dict[str, str]:
    """Those of a pyiceberg table's properties that are options of its store."""
    kind = _KINDS.get(url.partition(":")[0].lower())
    own = {name: value for name, value in properties.items() if name.startswith(("s3.", "gcs.", "adls.", "client."))}
    return {name: str(value) for name, value in own.items() if kind and find_option(kind, name)}


class Stores:
    """A session's object stores, each of which keeps its connections."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.allowed = True
        self._env = env
        self.after_fork()
        renew_after_fork(self)

    def after_fork(self) -> None:
        self._stores = BoundedCache[tuple[str, StorageOptions], ObjectStore](_MOST_STORES)

    def locate(self, written: str, base_dir: Path, storage_options: Mapping[str, str]) -> Location:
        """Where a path or a URL leads. Nothing is contacted."""
        if local := re.fullmatch("file:(?://(?:localhost)?)?(/(?!/).*)", written):
            return Path(
                unquote(local[1].removeprefix("/") if os.path.splitdrive(local[1][1:])[0] else local[1])
            )  # /C:/…
        if not (found := _URL.fullmatch(written)):
            return base_dir / written
        scheme, host, key = found.groups()
        if scheme.lower() not in _KINDS:
            raise SourceError(f"files are at a path, or at an s3://, gs:// or az:// URL, unlike {scheme}://…")
        if not self.allowed:
            raise SourceError(f"{scheme}://… is not contacted: remote files are turned off")
        kind, bucket = _KINDS[scheme.lower()], host
        if kind == "az" and (account := _AZURE_HOST.fullmatch(host)):
            bucket, storage_options = account[1], {**storage_options, "account_name": account[2]}
        if re.search("[@:]", bucket) or re.search(r"\?[^/]*=", written):
            raise SourceError(f"a URL takes no login or parameters ({scheme}://…); put them in storage_options")
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise SourceError(f"the URL must start with the name of one bucket, as {scheme}://bucket/folder does")
        options, url = StorageOptions.read(kind, storage_options, self._env), f"{scheme}://{host}"
        store = self._stores[url, options] = self._stores.get((url, options)) or ObjectStore(url, bucket, options)
        return Remote(store, key)
