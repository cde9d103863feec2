"""JSON and JSON Lines files."""

from __future__ import annotations

import codecs
import json
import re
import shutil
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

import duckdb

from relix_dialects.duckdb.templates import column, fail, reader_call, select, union_all
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, Declared, LocalTable, Workspace
from relix_federation.decoding import tagged_json
from relix_federation.decoding.data_paths import follow, parse_path
from relix_federation.decoding.decoders import map_values, unnest_values
from relix_federation.decoding.failures import source_errors
from relix_federation.decoding.records import records_table
from relix_federation.decoding.spooled_queries import SpoolingWorkspace
from relix_federation.files.compression import (
    check_compressed,
    compression,
    open_bytes,
    readable_by_duckdb,
    without_compression_suffix,
)
from relix_federation.files.paths import file_errors
from relix_federation.files.rejects import Rejects, Screening
from relix_federation.files.source_files import SourceFiles

# DuckDB sets aside memory for the largest value that it may meet, so the allowance only grows on need.
_VALUE_SIZES = (2**24, 2**27, 2**30)
_JSON_LINES = (".jsonl", ".ndjson")
# Spark writes JSON Lines under such names, and leaves a part without rows empty.
_SPARK_PART = re.compile(r"\bpart-[0-9]{5}-[0-9a-f-]{36}[-.]c[0-9]{3}\.json$")
# In bytes of JSON. Past it, what is kept on the way is kept on disk.
_LARGEST_IN_MEMORY = 2**24
_USUAL_EXPANSION = 20
_DOCUMENT = re.compile(rb"[\[{][ \t]*[\r\n]|\[\s*{")


class JsonSource:
    def __init__(self, files: SourceFiles, options: Mapping[str, object], rejects: Rejects | None = None) -> None:
        self._rejects = rejects
        self._files = files
        self._records = None if options.get("records") is None else str(options["records"])

    def heading(self, workspace: Workspace) -> Declared:
        raise SourceError(f"{self._files} has no heading: each JSON record names its own fields")

    def row_count(self) -> int | None:
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        place = f"{self._files}: "
        with source_errors(place):
            files = self._files.paths
            screened = self._rejects and self._rejects.screen(workspace, self._files, partial(self._screen, files))
            if sum(map(_estimate_size, files)) > _LARGEST_IN_MEMORY:
                workspace = SpoolingWorkspace(workspace)
            values = screened or [self._records_of(workspace, file) for file in files]
            records = union_all(
                [select({"v": column("v"), FILE_NUMBER: fill("$n", n=n)}, each) for n, each in enumerate(values)]
            )
            return records_table(workspace, records, columns, place, [FILE_NUMBER] * self._files.numbered)

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """`open` has read the whole file, and a value that does not fit names itself."""

    def _screen(self, files: list[Path], screening: Screening) -> list[Expr]:
        from relix_federation.files.json_screening import screen_records

        for file in files:
            is_lines, start = self._check_file(file), _first_bytes(file)
            if self._records or _DOCUMENT.match(start) or (start.startswith(b"[") and not is_lines):
                raise SourceError(f"rejects needs JSON Lines, with one record on each line, and {file} is one document")
        return [screen_records(file, screening) for file in files]

    @cached_property
    def _named_as_lines(self) -> set[Path]:
        names = ((each.path, without_compression_suffix(each.name.lower())) for each in self._files.files)
        return {path for path, name in names if name.endswith(_JSON_LINES) or _SPARK_PART.search(name)}

    def _check_file(self, file: Path) -> bool:
        """Refuses a file that is damaged or empty. Gives whether its name says that it is JSON Lines."""
        check_compressed(file)
        is_lines = self._records is None and file in self._named_as_lines
        if not is_lines and not _first_bytes(file):
            raise SourceError(
                f"{file}, line 1: the file is empty, which is not valid JSON. For no rows, write [] in it; "
                "or, if it is JSON Lines, end its name in .jsonl"
            )
        return is_lines

    def _records_of(self, workspace: Workspace, file: Path) -> Expr:
        self._check_file(file)
        values = load_json_values(workspace, file, split=self._records is None)
        if self._records is None:
            return values
        for segment in parse_path(self._records, "records"):
            values = map_values(values, partial(follow, segment=segment))
        failure = fail(f'{file}: records "{self._records}" does not lead to an array')
        template = "CASE WHEN starts_with($v, '[') THEN $elements ELSE $failure END"
        return unnest_values(
            map_values(values, lambda v: fill(template, v=v, elements=tagged_json.array_elements(v), failure=failure))
        )


def _estimate_size(file: Path) -> int:
    with file_errors(file):
        return file.stat().st_size * (1 if compression(file) == "uncompressed" else _USUAL_EXPANSION)


def load_json_values(workspace: Workspace, file: Path, *, split: bool) -> Expr:
    """Loads the file's values as tagged JSON. With `split`, an array at the top gives its elements."""
    with open_bytes(file) as stream:
        start = stream.read(len(codecs.BOM_UTF8))
        if start == codecs.BOM_UTF8:
            # DuckDB refuses a byte order mark.
            with workspace.scratch_folder() as folder:
                copy = Path(folder, "unmarked.json")
                with copy.open("wb") as rest:
                    shutil.copyfileobj(stream, rest)
                return _store(workspace, copy, file, split)
    return _store(workspace, readable_by_duckdb(workspace, file), file, split)


def _first_bytes(file: Path) -> bytes:
    """The first bytes after any byte order mark and blanks."""
    with open_bytes(file) as stream:
        blocks = iter(partial(stream.read, 4096), b"")
        return next(filter(None, (block.removeprefix(codecs.BOM_UTF8).lstrip() for block in blocks)), b"")


def _store(workspace: Workspace, content: Path, file: Path, split: bool) -> Expr:
    layout = "array" if split and _first_bytes(content).startswith(b"[") else "unstructured"
    text = fill("CAST($json AS VARCHAR)", json=column("json"))
    value = tagged_json.to_tagged_json(text, fail(f"{file} is not valid JSON"))
    for size in _VALUE_SIZES:
        scan = reader_call(
            "read_json_objects", [content], format=layout, compression=compression(content), maximum_object_size=size
        )
        try:
            return select({"v": column("v")}, workspace.store(select({"v": value}, scan))[0])
        except duckdb.InvalidInputException as error:
            if "maximum_object_size" not in str(error):
                raise _syntax_error(file) from error
    raise SourceError(f"{file} holds a single JSON value of more than 1 GB; write it as an array or as JSON Lines")


def _syntax_error(file: Path) -> SourceError:
    """The error for invalid JSON. DuckDB counts values and bytes, so Python's parser finds the line and the column."""
    with open_bytes(file) as stream:
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
        decoder, start, values = json.JSONDecoder(parse_int=str), re.compile(r"\S"), 0
        end = 0
        while found := start.search(text, end):
            if values and text.lstrip().startswith("["):
                raise json.JSONDecodeError("More follows the array", text, found.start())
            _, end = decoder.raw_decode(text, found.start())
            values += 1
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return SourceError(f"{file}, line {line}: the text is not UTF-8")
    except json.JSONDecodeError as error:
        return SourceError(f"{file}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})")
    except RecursionError:
        pass
    return SourceError(f"{file} is not valid JSON")
