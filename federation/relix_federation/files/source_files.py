"""The files that a reader is given. Listing, pruning, fetching and the columns that paths give are not its work."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from relix_dialects.checkpoints import checkpoint

T = TypeVar("T")

# A file's times are coarse, so one that has just changed could change again unnoticed.
SECONDS_UNTIL_STABLE = 3


@dataclass(frozen=True, eq=False, slots=True)
class DataFile:
    """One version of one file, and what has been learnt of it."""

    name: str  # its path or URL
    version: Hashable
    is_stable: bool  # whether any change will give it another version
    partition: Mapping[str, str | None] = field(default_factory=dict)  # as text, by column name in lower case
    local: str | None = None  # its path on this machine, or its copy's
    _facts: dict[Hashable, Any] = field(default_factory=dict)
    # Facts with the digest of the content that they were read from. They need no stable version.
    facts_by_digest: dict[Hashable, tuple[bytes, Any]] = field(default_factory=dict)

    @staticmethod
    def of_path(path: str, partition: Mapping[str, str | None]) -> DataFile:
        checkpoint()  # a listing may have millions
        found = os.stat(path)
        is_stable = time.time() - max(found.st_mtime, found.st_ctime) >= SECONDS_UNTIL_STABLE
        version = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return DataFile(path, version, is_stable, partition, path)

    @property
    def path(self) -> Path:
        assert self.local is not None, f"{self.name} has no copy here"
        return Path(self.local)

    def knows(self, fact: Hashable) -> bool:
        return fact in self._facts

    def read_once(self, fact: Hashable, read: Callable[[], T]) -> T:
        if fact not in self._facts:
            self._facts[fact] = read()
        return cast(T, self._facts[fact])

    def read_once_for_content(self, fact: Hashable, read: Callable[[], T]) -> T:
        """As `read_once`, for a fact that costs far more than hashing the file, which may have only just changed."""
        with self.path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").digest()
        known = self.facts_by_digest.get(fact)
        if known is None or known[0] != digest:
            self.facts_by_digest[fact] = known = digest, read()
        return cast(T, known[1])

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class SourceFiles:
    """A reader's files, in order. Those of an object store have been copied here, unless they are Parquet."""

    shown: str  # the source's path, for messages
    files: Sequence[DataFile]
    # Whether the reader's query must also give FILE_NUMBER, from which partition columns and `filename` are added.
    numbered: bool = False
    # The partition columns, in lower case. A reader may leave out of its table those that the files lack.
    optional: frozenset[str] = frozenset()
    pruned: Sequence[DataFile] = ()  # the source's other files

    @staticmethod
    def of_file(file: Path) -> SourceFiles:
        return SourceFiles(str(file), [DataFile(str(file), None, False, local=str(file))])

    @property
    def paths(self) -> list[Path]:
        return [each.path for each in self.files]

    def __str__(self) -> str:
        return self.shown
