"""Downloads files from https URLs, and caches them."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import closing, suppress
from pathlib import Path

from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process import forks
from relix_federation.core.process.temporary_folders import TemporaryFolder
from relix_federation.files.compression import BYTES_PROBED, MOST_EXPANSION, check_compressed
from relix_federation.files.paths import file_errors

_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def digest_of(file: Path) -> str:
    with file_errors(file), file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def check_digest(file: Path, sha256: str | None, shown: str) -> None:
    if sha256 and (found := digest_of(file)) != sha256.lower():
        raise SourceError(f"{shown} does not match its sha256: it has {found}")


class Downloads:
    """One session's downloads. Each file is requested once."""

    def __init__(self) -> None:
        self.allowed = True
        self._lock = forks.Lock()
        self._fetched: dict[tuple[str, str | None], Path] = {}

    def file(self, url: str, shown: str, sha256: str | None = None) -> Path:
        if not self.allowed:
            raise SourceError(f"{shown} is not fetched: remote files are turned off (the command needs --remote)")
        with self._lock:
            if (url, sha256) not in self._fetched:
                cache = Path.home() / ".relix" / "cache" / "files"
                try:
                    with file_errors(cache):
                        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                        self._fetched[url, sha256] = _refresh_copy(url, cache, sha256)
                except SourceError as error:
                    raise type(error)(f"{shown}: {error}") from None
            return self._fetched[url, sha256]


def _refresh_copy(url: str, cache: Path, sha256: str | None) -> Path:
    from relix_federation.http.client import Client, Unavailable, retry_if_dropped
    from relix_federation.http.content import read_blocks

    copy = cache / hashlib.sha256(url.encode()).hexdigest()
    notes, checksum = copy.with_suffix(".json"), copy.with_suffix(".sha256")
    usable = copy.is_file() and checksum.is_file()
    if usable:
        found = digest_of(copy)
        usable = checksum.read_bytes() == found.encode() and (not sha256 or found == sha256.lower())
    conditions: dict[str, str] = {}
    with suppress(OSError, ValueError):
        conditions = json.loads(notes.read_bytes()) if usable else {}

    def download(client: Client) -> None:
        nonlocal usable
        with client.response("GET", client.url, None, conditions) as response:
            if response.status_code == 304:
                return
            usable = False  # the server has a newer file, even if it breaks off
            conditions.clear()
            with TemporaryFolder(cache) as folder:
                arriving = Path(folder, "arriving")
                with arriving.open("wb") as content:
                    for block in read_blocks(response):
                        content.write(block)
                        if content.tell() > MOST_EXPANSION * max(response.num_bytes_downloaded, BYTES_PROBED):
                            raise SourceError(f"the response expands to over {MOST_EXPANSION} times its size")
                check_digest(arriving, sha256, "the file")
                try:
                    check_compressed(arriving)
                except SourceError as error:
                    raise SourceError(str(error).replace(str(arriving), "the file")) from None
                notes.unlink(missing_ok=True)
                checksum.write_text(digest_of(arriving))
                os.replace(arriving, copy)
        given = response.headers
        notes.write_text(json.dumps({ask: given[name] for name, ask in _CONDITIONS.items() if name in given}))

    try:
        with closing(Client(url)) as client:
            retry_if_dropped(lambda: download(client))
    except (Unavailable, Unreachable):
        if not usable:
            raise
    return copy
