"""Publishing: puts finished files in the place of old ones, here or in an object store. A failure undoes it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shutil import rmtree

from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process.temporary_folders import TemporaryFolder
from relix_federation.files.stores.locations import Location, Remote
from relix_federation.files.stores.store import map_concurrently
from relix_federation.files.writing.atomic_replace import copy_access, describe_write_error


class _NotUndone(SourceError):
    """Old files could not be put back, so the draft folder that holds them stays."""


@contextmanager
def local_draft(target: Location) -> Iterator[Path]:
    """The path to write a single file to. An object is written here first, and sent when it is whole."""
    if not isinstance(target, Remote):
        yield target
        return
    # An object of a folder's name would hide the folder from readers.
    if not target.key or target.key.endswith("/") or _holds_objects(target):
        raise SourceError("the URL names a folder, not a file")
    with TemporaryFolder() as folder:
        # Writers tell some things by a file's extension.
        yield (draft := Path(folder, f"draft.{target.name[-40:]}"))
        target.store.upload(draft, target.key)


@contextmanager
def draft_folder(target: Location, *, whole: bool) -> Iterator[Path]:
    """A hidden folder from which files can be renamed into `target`. It lies beside one that is replaced `whole`."""
    draft = None
    try:
        if isinstance(target, Remote):
            draft = Path(tempfile.mkdtemp(prefix="relix-"))
        else:
            real = Path(os.path.realpath(target))
            beside = real if real.is_dir() and not whole else real.parent
            beside.mkdir(parents=True, exist_ok=True)
            (draft := beside / f".relix-{os.urandom(6).hex()}.tmp").mkdir(0o700)
        yield draft
    except _NotUndone:
        draft = None
        raise
    except OSError as error:
        raise SourceError(describe_write_error(error)) from error
    finally:
        if draft:
            rmtree(draft, ignore_errors=True)


def publish(target: Location, draft: Path, new: Mapping[str, Path], old: Sequence[str], *, whole: bool) -> None:
    """`new` gives the files in `draft` by their paths within `target`. With `whole`, `old` is all that it holds."""
    if isinstance(target, Remote):
        _publish_objects(target, new, old)
        return
    folder = Path(os.path.realpath(target))
    for file in new.values():
        with file.open("r+b") as written:
            os.fsync(written.fileno())
    with _Renames(draft) as renames:
        if whole or not folder.exists():
            _swap_folder(folder, draft, new, renames)
            return
        for name, file in new.items():
            renames.make_folders((folder / name).parent)
            renames.rename(file, folder / name)
        for number, name in enumerate(old):
            renames.rename(folder / name, draft / f"old-{number}")


def _swap_folder(folder: Path, draft: Path, new: Mapping[str, Path], renames: _Renames) -> None:
    (tree := draft / "new").mkdir()
    if folder.exists():
        copy_access(folder, tree)
    for name, file in new.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        file.rename(tree / name)
    if folder.exists():
        renames.rename(folder, draft / "old")
    renames.rename(tree, folder)


class _Renames:
    """Renames that are undone, last first, if the block fails."""

    def __init__(self, draft: Path) -> None:
        self._draft = draft
        self._undo = ExitStack()

    def __enter__(self) -> _Renames:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error:
                self._undo.close()
        except OSError as again:
            raise _NotUndone(f"{error}; nor could the old files be put back from {self._draft}") from again

    def rename(self, source: Path, destination: Path) -> None:
        # Noted first, as an interrupt may come between the two.
        self._undo.callback(lambda: os.path.lexists(source) or destination.rename(source))
        source.rename(destination)

    def make_folders(self, folder: Path) -> None:
        for each in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            each.mkdir(exist_ok=True)
            self._undo.callback(_remove_if_empty, each)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _publish_objects(folder: Remote, new: Mapping[str, Path], old: Sequence[str]) -> None:
    """A store cannot swap many objects at once, so the new ones are written first and the old ones deleted last."""
    store, sent = folder.store, []

    def upload(name: str) -> None:
        sent.append(name)  # one whose answer was lost may be there
        store.upload(new[name], (folder / name).key)

    def delete(name: str) -> None:
        store.delete((folder / name).key)

    def undo(error: BaseException) -> None:
        try:
            map_concurrently(delete, sent)
        except SourceError:
            file = sent[0].rpartition("/")[2]
            raise SourceError(f"{error}; the old files are whole, but new ones called {file} may remain") from None

    try:
        map_concurrently(upload, new)
    except BaseException as error:
        undo(error)
        raise
    # If deleting is not allowed, that shows while all the old files are still there.
    for names in (old[:1], old[1:]):
        try:
            map_concurrently(delete, names)
        except SourceError as error:
            # A request that got no answer may yet be carried out, and then the new files are the only ones.
            if old[0] in names and not isinstance(error, Unreachable) and _is_still_there(folder / old[0]):
                undo(error)
                raise
            raise SourceError(
                f"{error}; all the new files are written, but some old ones remain: write again"
            ) from None


def _is_still_there(file: Remote) -> bool:
    with suppress(SourceError):
        return file.store.find(file.key) is not None
    return False


def _holds_objects(folder: Remote) -> bool:
    with suppress(SourceError):  # the credentials may only allow writing
        return folder.store.is_folder(folder.key) and bool(folder.store.list(folder.key))
    return False
