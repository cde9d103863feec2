"""A CSV source."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

import duckdb

from relix_dialects.duckdb.templates import column, select
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, Declared, LocalTable, Workspace
from relix_federation.decoding.decoders import Decoder
from relix_federation.decoding.failures import is_about_data, is_unexplained, source_error, source_errors
from relix_federation.files.compression import check_compressed
from relix_federation.files.csv.columns import Candidate, guess_decoder, profile_columns, string_positions
from relix_federation.files.csv.inference import column_names, infer_heading, likely_types
from relix_federation.files.csv.layout import Layout, find_layout
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan, ScanMode
from relix_federation.files.csv.spelling_detection import InvalidColumn
from relix_federation.files.rejects import Rejects
from relix_federation.files.source_files import SourceFiles

_Result = TypeVar("_Result")

_UNITE = "to read NULL where a file lacks a column, say union_by_name: true"


class CsvSource:
    def __init__(
        self,
        files: SourceFiles,
        options: Mapping[str, object],
        heading: Declared | None,
        rejects: Rejects | None = None,
    ) -> None:
        self._files = files
        self._rejects = rejects
        self._given = options
        self._heading = heading
        # For each run, the columns that were opened without a look at all their values.
        self._unchecked: WeakKeyDictionary[Workspace, Declared] = WeakKeyDictionary()

    def heading(self, workspace: Workspace) -> Declared:
        options = CsvOptions.read(self._given)
        scan = self._scan(workspace, options, None)
        if not scan.layouts:
            raise SourceError(f"{self._files} is empty, so it names no columns; declare a schema")
        first = scan.layouts[0]
        for layout in () if options.union_by_name else scan.layouts[1:]:
            if extra := next((name for name in layout.names if name and not first.has(name)), None):
                raise SourceError(
                    f"{layout.file} has a column '{extra}' that {first.file} lacks; {_UNITE}, or declare a schema"
                )
        return self._run_with_fallback(scan, lambda attempt: infer_heading(attempt, options))

    def row_count(self) -> int | None:
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        if columns is None:
            columns = self._heading or self.heading(workspace)
        options = CsvOptions.read(self._given)
        scan = self._scan(workspace, options, self._heading)
        absent = {name for name in self._files.optional if not all(layout.has(name) for layout in scan.layouts)}
        columns = [each for each in columns if each[0].lower() not in absent]
        self._check_columns(scan, options, [name for name, _ in columns])
        first = [row for layout in scan.layouts[:1] for row in layout.head[:100]]
        workspace.note_row_bytes(sum(len(field) for row in first for field in row.fields) / max(1, len(first)))
        if self._rejects:
            return self._open_screened(scan, options, columns, self._rejects)
        if not profile and scan.is_direct:
            guesses = [guess_decoder(scan, options, name, declared) for name, declared in columns]
            decoders = [decoder for decoder in guesses if decoder]
            if len(decoders) == len(columns):
                self._unchecked[workspace] = [*self._unchecked.get(workspace, ()), *columns]
                return _build_table(scan, columns, decoders)
        return self._run_with_fallback(scan, lambda attempt: self._open_profiled(attempt, options, columns))

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        if (columns := self._unchecked.pop(workspace, None)) is not None and is_unexplained(error):
            self.open(workspace, columns, profile=True)

    def _scan(self, workspace: Workspace, options: CsvOptions, heading: Declared | None) -> Scan:
        names = [name for name, _ in heading] if heading else None
        layouts, unites = [], options.union_by_name and not heading
        for file in self._files.paths:
            check_compressed(file)
            if layout := self._find_layout(file, options, None if unites else names):
                layouts.append(layout)
                # The first file names the columns of the rest.
                names = names or [name for name, given in zip(column_names(layout), layout.names, strict=True) if given]
        if unites:
            names = list(dict.fromkeys(name for layout in layouts for name in layout.names if name))
        numbers = {file: number for number, file in enumerate(self._files.paths)} if self._files.numbered else None
        can_be_pruned = not self._rejects and bool(self._files.optional or self._given.get("filename"))
        return Scan(
            workspace, layouts, names or (), options.nulls, ScanMode.OPTIMISTIC, numbers, can_be_pruned=can_be_pruned
        )

    def _find_layout(self, file: Path, options: CsvOptions, names: Sequence[str] | None) -> Layout | None:
        if not options.escapes:
            return find_layout(file, options, names, len(self._files.files) > 1)
        from relix_federation.files.csv.escaped import find_escaped_layout

        return find_escaped_layout(file, options, names)

    def _check_columns(self, scan: Scan, options: CsvOptions, names: Sequence[str]) -> None:
        for name in names:
            lacking = [layout.file for layout in scan.layouts if not layout.has(name)]
            if lacking and len(lacking) == len(scan.layouts) and not (options.union_by_name and self._files.pruned):
                raise SourceError(f"{self._files} has no column '{name}'")
            if lacking and not options.union_by_name:
                raise SourceError(f"{lacking[0]} has no column '{name}'; {_UNITE}")

    def _open_screened(self, scan: Scan, options: CsvOptions, columns: Declared, rejects: Rejects) -> LocalTable:
        from relix_federation.files.csv.screening import screen_rows

        with source_errors(f"{self._files} cannot be read: "):
            good = rejects.screen(scan.workspace, self._files, partial(screen_rows, scan, options))
            if all(each in good.decoders for each in columns):
                return _build_table(good.scan, columns, [good.decoders[each] for each in columns])
            return self._open_profiled(good.scan, options, columns)

    def _open_profiled(self, scan: Scan, options: CsvOptions, columns: Declared) -> LocalTable:
        decoders = []
        heading = self._heading or likely_types(scan, options)
        for result in profile_columns(scan, options, [Candidate(*each) for each in columns], heading):
            if isinstance(result, InvalidColumn):
                raise result.explain()
            decoders.append(result)
        return _build_table(scan, columns, decoders)

    def _run_with_fallback(self, scan: Scan, work: Callable[[Scan], _Result]) -> _Result:
        """Does work that reads every row, with the fastest scan that can read them."""
        for mode in (ScanMode.REGULAR, ScanMode.RAGGED, ScanMode.REWRITTEN):
            try:
                if self._rejects and (mode is not ScanMode.REGULAR or self._given.get("escapes")):
                    spools = {each.file: scan.spool_rows(each, lambda *bad_row: None) for each in scan.layouts}
                    return work(replace(scan, mode=ScanMode.REWRITTEN, spools=spools))
                return work(replace(scan, mode=mode))
            except duckdb.Error as error:
                if not is_about_data(error):
                    raise
                failure = error
        raise source_error(failure, f"{self._files} cannot be read: ") from failure


def _build_table(scan: Scan, columns: Declared, decoders: Sequence[Decoder]) -> LocalTable:
    names = tuple(name for name, _ in columns)
    rows = scan.texts(names, string_positions([declared for _, declared in columns]))
    results = {f"c{i}": decoder.read(column(f"t{i}")) for i, decoder in enumerate(decoders)}
    query = select(results if scan.file_numbers is None else {**results, FILE_NUMBER: column(FILE_NUMBER)}, rows)
    return LocalTable(
        query, names, tuple(decoder.type for decoder in decoders), guessed=scan.mode is ScanMode.OPTIMISTIC
    )
