"""Connections to files: `csv`, `log` and `gedcom`, at a `path` or a `url`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import duckdb

from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, FileSource, LocalTable, Workspace
from relix_federation.files.csv.source import CsvSource
from relix_federation.files.gedcom import GedcomSource
from relix_federation.files.logs.formats import read_format
from relix_federation.files.logs.source import LogSource
from relix_federation.files.rejects import Rejects
from relix_federation.files.source_files import SourceFiles
from relix_federation.files.versions import record_versions
from relix_federation.http.downloads import Downloads, check_digest
from relix_federation.http.secrecy import shown_url

_LAYOUT_KEYS = ("header", "delimiter", "skip", "skip_after_header", "footer", "repeated_headers")
_CSV_KEYS = (*_LAYOUT_KEYS, "nulls", "decimal", "date_format", "encoding", "rejects", "max_rejects")
_LOG_KEYS = ("format", "onError", "rejects", "max_rejects")
_KEYS = {"csv": _CSV_KEYS, "log": _LOG_KEYS, "clf": _LOG_KEYS, "gedcom": ()}


def open_connection_table(
    kind: str,
    options: Mapping[str, str],
    written: Mapping[str, str],
    table: str,
    heading: Declared | None,
    base_dir: Path,
    downloads: Downloads,
    rejects: Rejects | None,
) -> FileSource:
    """One table of a connection. `written` are its `options` before their placeholders were filled."""
    keys = ("path", "url", "sha256", *_KEYS[kind])
    if unknown := [key for key in options if key not in keys]:
        raise SourceError(f"a {kind} connection has no key '{unknown[0]}'; its keys are {', '.join(keys)}")
    if ("path" in options) == ("url" in options):
        raise SourceError(f"a {kind} connection takes exactly one of path and url")
    sha256, url = options.get("sha256"), options.get("url", "")
    if sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise SourceError("sha256 must be 64 hexadecimal digits")
    remote = url.lower().startswith("https:")
    path = PurePosixPath(unquote(shown_url(url))) if remote else _local_path(options, base_dir)
    is_log = kind in ("log", "clf")
    if is_log and isinstance(path, Path) and path.is_dir():
        if Path(table).name != table or table == "..":
            raise SourceError(f"the table must be a file directly in {path}, unlike '{table}'")
        path /= table
    shown = shown_url(written.get("url", "")) if remote else str(path)

    @cache
    def locate() -> Path:
        if isinstance(path, Path) and kind != "csv" and not path.exists():
            raise SourceError(f"the file {path} does not exist")
        if is_log and path.name != table:
            raise SourceError(f"there is no table '{table}': its one table has the name of the file, {shown}")
        if not isinstance(path, Path):
            return downloads.file(url, shown, sha256)
        record_versions([path])
        check_digest(path, sha256, shown)
        return path

    if rejects and remote:
        rejects = replace(rejects, shown=shown)
    if is_log:
        skip = _read_choice(options, "onError", ("refuse", "skip")) == "skip"
        if skip and rejects:
            raise SourceError('onError: "skip" drops the bad lines, and rejects keeps them; choose one')
        return LogSource(locate, shown, read_format(options.get("format", "common")), skip, rejects)
    if kind == "gedcom":
        return GedcomSource(locate, shown, table)
    settings = {**options, "header": _read_choice(options, "header", ("true", "false")) == "true"}
    return _ConnectedCsv(locate, shown, settings, heading, rejects)


def _local_path(options: Mapping[str, str], base_dir: Path) -> Path:
    if "path" in options:
        return base_dir / options["path"]
    if not re.match("file:(?!//(?!/|localhost/))", options["url"], re.IGNORECASE):
        raise SourceError("url must start with https:, or with file: and a path on this machine")
    return base_dir / url2pathname(urlsplit(options["url"]).path)


def _read_choice(options: Mapping[str, str], key: str, choices: tuple[str, str]) -> str:
    """Reads an option that has two choices, of which the first is the default."""
    chosen = options.get(key, choices[0]).lower()
    if chosen not in choices:
        raise SourceError(f"{key} must be {' or '.join(choices)}, not '{options[key]}'")
    return chosen


class _ConnectedCsv:
    """A connection's CSV source. The file is only fetched when it is read, and messages name it as `shown`, not as its
    copy.
    """

    def __init__(
        self,
        locate: Callable[[], Path],
        shown: str,
        options: Mapping[str, object],
        heading: Declared | None,
        rejects: Rejects | None,
    ) -> None:
        self._locate = locate
        self._shown = shown
        self._source = cache(lambda file: CsvSource(SourceFiles.of_file(file), options, heading, rejects))

    @contextmanager
    def _open_source(self) -> Iterator[CsvSource]:
        file = self._locate()
        try:
            yield self._source(file)
        except SourceError as error:
            error.args = (str(error).replace(str(file), self._shown),)
            raise

    def heading(self, workspace: Workspace) -> Declared:
        with self._open_source() as source:
            return source.heading(workspace)

    def row_count(self) -> int | None:
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        with self._open_source() as source:
            return source.open(workspace, columns, profile=profile)

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        with self._open_source() as source:
            source.diagnose(workspace, error)
