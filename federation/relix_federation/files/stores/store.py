"""An object store's bucket. Each request can be stopped, and its error names the object and holds no secret."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.stopping import current_stop, run_detached, start_background
from relix_federation.core.secrecy import redact
from relix_federation.files.source_files import SECONDS_UNTIL_STABLE
from relix_federation.files.stores.options import StorageOptions

T = TypeVar("T")
U = TypeVar("U")

_REQUESTS_AT_ONCE = 16
_ATTEMPTS = 4
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 10, 30
BLOCK_BYTES = 16 << 20
_HINTS = {
    "ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 40[13]": "check the credentials",
    "HTTP status 301|PermanentRedirect": "check the region",
}


class StoredObject(NamedTuple):
    key: str
    version: Hashable
    is_stable: bool


class ObjectStore:
    def __init__(self, url: str, bucket: str, options: StorageOptions) -> None:
        self.url = url  # with no key, and no slash at its end
        self.bucket = bucket
        self.options = options

    @cached_property
    def region(self) -> str | None:
        from pyarrow import fs

        given = self.options.get("region")
        if given or self.options.kind != "s3":
            return given
        return "us-east-1" if self.options.endpoint else self.request("", lambda: fs.resolve_s3_region(self.bucket))

    @cached_property
    def file_system(self) -> Any:
        from pyarrow import fs

        options = self.options
        if options.kind == "az":
            if not options.get("account_name"):
                raise SourceError(f"{self.url} needs the storage option account_name")
            return fs.AzureFileSystem(**dict(options.entries))
        scheme, _, host = (options.endpoint or "").partition("://")
        shared = {"anonymous": options.flag("anonymous"), "scheme": scheme or None, "endpoint_override": host or None}
        if options.kind == "gs":
            return fs.GcsFileSystem(**shared, project_id=options.get("project_id"))
        return fs.S3FileSystem(
            **shared,
            **{name: options.get(name) for name in ("access_key", "secret_key", "session_token", "role_arn")},
            region=self.region,
            force_virtual_addressing=options.flag("force_virtual_addressing"),
            connect_timeout=options.seconds("connect_timeout", _SECONDS_TO_CONNECT),
            request_timeout=options.seconds("request_timeout", _SECONDS_OF_SILENCE),
            retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        )

    def path_of(self, key: str) -> str:
        """An object's path in `file_system`."""
        return f"{self.bucket}/{key}".rstrip("/")

    def url_of(self, key: str) -> str:
        return f"{self.url}/{key}"

    def key_of(self, url: str) -> str:
        return url.removeprefix(f"{self.url}/")

    def request(self, key: str, send: Callable[[], T], *, writing: bool = False) -> T:
        """Makes a request about an object. A stop does not wait for it, unless it is `writing`."""
        try:
            return send() if writing else run_detached(send)
        except FileNotFoundError:
            failure = SourceError(f"{self.url_of(key)} does not exist")
        except (OSError, pa.ArrowException, ValueError) as error:
            failure = self.translate(key, error, "written" if writing else "read")
        raise failure

    def translate(self, key: str, error: BaseException, verb: str) -> SourceError:
        reason = redact(str(error), self.options.secrets)
        reason = re.sub(r"^When .*? bucket '[^']*': | \(Request ID: [^)]*\)|: No response body\.", "", reason)
        hint = next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, reason)), "")
        kind = Unreachable if "NETWORK_CONNECTION" in reason else SourceError
        return kind(f"{self.url_of(key)} cannot be {verb}: {reason}{hint}")

    def find(self, key: str) -> StoredObject | None:
        """The object of exactly this key."""
        if not key or key.endswith("/"):
            return None
        found = self.request(key, lambda: self.file_system.get_file_info(self.path_of(key)))
        return self._describe(found) if found.is_file else None

    def is_folder(self, key: str) -> bool:
        from pyarrow.fs import FileType

        found = self.request(key, lambda: self.file_system.get_file_info(self.path_of(key)))
        return bool(found.type == FileType.Directory)

    def list(self, prefix: str, *, recursive: bool = True) -> list[StoredObject]:
        """The objects in a folder, in the order of their keys."""
        from pyarrow.fs import FileSelector

        selector = FileSelector(self.path_of(prefix), allow_not_found=True, recursive=recursive)
        found = self.request(prefix, lambda: self.file_system.get_file_info(selector))
        return sorted(self._describe(each) for each in found if each.is_file)

    def _describe(self, info: Any) -> StoredObject:
        is_stable = time.time() - info.mtime_ns / 1e9 >= SECONDS_UNTIL_STABLE
        return StoredObject(info.path.removeprefix(f"{self.bucket}/"), (info.size, info.mtime_ns), is_stable)

    def open(self, key: str) -> Any:
        return self.request(key, lambda: self.file_system.open_input_file(self.path_of(key)))

    def upload(self, file: Path, key: str) -> None:
        """Puts a finished file in the store, where it appears whole or not at all."""
        ended = threading.Event()
        failures: list[BaseException] = []

        def send() -> None:
            # A stream that is given up still puts what it has in the object's place. So all is written in one call,
            # in a thread that no interrupt reaches. (copy_files does not report a failed upload.)
            with pa.memory_map(str(file)) as content:
                whole = content.read_buffer()
                with self.file_system.open_output_stream(self.path_of(key), compression=None) as out:
                    out.write(whole)

        def attempt() -> None:
            try:
                self.request(key, send, writing=True)
            except BaseException as error:
                failures.append(error)
            ended.set()

        current_stop().check()
        if start_background("relix-upload", attempt) is None:
            attempt()
        try:
            ended.wait()
        finally:
            ended.wait()  # after an interrupt too, so that it can be undone
        if failures:
            raise failures[0]

    def delete(self, key: str) -> None:
        def send() -> None:
            try:
                self.file_system.delete_file(self.path_of(key))
            except FileNotFoundError:
                return

        try:
            self.request(key, send, writing=True)
        except SourceError:
            # pyarrow goes on to write a marker for the object's folder, which may be all that failed.
            if self.request(key, lambda: self.file_system.get_file_info(self.path_of(key)), writing=True).is_file:
                raise


def map_concurrently(request: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Several requests at a time. After a failure no more are started, and it is raised once the others have ended."""
    waiting = list(enumerate(items))[::-1]
    results: dict[int, U] = {}
    failures: list[BaseException] = []

    def work() -> None:
        while not failures:
            try:
                place, item = waiting.pop()
            except IndexError:
                return
            try:
                results[place] = request(item)
            except BaseException as error:
                failures.append(error)

    threads = [start_background("relix-store", work) for _ in range(min(len(waiting), _REQUESTS_AT_ONCE) - 1)]
    try:
        work()
    finally:
        for thread in filter(None, threads):
            thread.join()
    if failures:
        raise failures[0]
    return [results[place] for place in range(len(results))]
