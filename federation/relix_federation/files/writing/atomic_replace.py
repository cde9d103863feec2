"""Atomic file replacement: a file is written beside its path, and renamed once it is whole."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relix_federation.core.errors import SourceError

_ACL = "system.posix_acl_access"


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """The file to write in place of `path`. A link is followed, and an old file's owner and permissions are kept."""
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
                copy_access(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(describe_write_error(error)) from error


def describe_write_error(error: OSError) -> str:
    reason = os.strerror(error.errno) if error.errno else str(error)
    if sys.platform == "win32" and isinstance(error, PermissionError):
        return f"{reason}; Windows does not replace a file that a program, or an unfinished stream, has open"
    return reason


def copy_access(old: Path, new: Path) -> None:
    """Gives `new` the owner, group, mode and extended attributes of `old`. On Linux those include its ACL."""
    wanted, own = old.stat(), new.stat()
    if sys.platform != "win32" and (own.st_uid, own.st_gid) != (wanted.st_uid, wanted.st_gid):
        try:
            os.chown(new, wanted.st_uid, wanted.st_gid, follow_symlinks=False)
        except PermissionError:
            raise SourceError(
                f"it belongs to user {wanted.st_uid} and group {wanted.st_gid}, and you may not give them the file "
                "that would take its place; write it as its owner, delete it first, or choose another path"
            ) from None
    # A new file inherits its folder's default ACL, which may let in someone whom the old file kept out.
    if sys.platform == "linux":
        with suppress(OSError):  # it has none, or the file system has no ACLs
            os.removexattr(new, _ACL)
    shutil.copystat(old, new)
    os.utime(new, ns=(own.st_atime_ns, own.st_mtime_ns))
