"""Replacing a file all or nothing: it is written beside its path, and takes its place once it is whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relix_federation.errors import SourceError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """The file to write in place of `path`. A link is followed, and an old file's permissions are kept."""
    try:
        path = Path(os.path.realpath(path))
        if path.exists() and not path.is_file():
            raise SourceError("it is not a plain file, so it cannot be replaced all or nothing")
        draft = path.with_name(f".relix-{os.urandom(6).hex()}.tmp")
        draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(os.strerror(error.errno) if error.errno else str(error)) from error
