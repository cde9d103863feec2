"""Rejects: the bad rows of a text file, which go to a file of their own while the rest load."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import pyarrow as pa
from sqlglot import exp

from relix_dialects.duckdb.templates import cases, select, struct
from relix_dialects.portable import Expr
from relix_dialects.templates import Part, fill
from relix_dialects.types import ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.core.process.temporary_folders import discard
from relix_federation.files.lines import LAST, NUMBER, UNDECODED, open_text
from relix_federation.files.rejects_file import RejectsFiles, holds_rejects
from relix_federation.files.source_files import DataFile, SourceFiles

T = TypeVar("T")

_BATCH_ROWS = 10_000


class Check(Protocol):
    def __call__(self, value: Expr, type_: ValueType) -> Expr:
        """SQL that fails if a value that was read, of this type, is none of the declared one."""


@dataclass(frozen=True)
class ColumnRule:
    """What the values of one column must be."""

    name: str
    read_as: ValueType
    declared: str  # its type as a schema spells it
    check: Check | None = field(default=None, compare=False)  # where that type says more than `read_as`

    def reason(self, text: Expr) -> Expr:
        article = "an" if self.declared[0] in "AEIOU" else "a"
        return quote_value(text, f"is not {article} {self.declared}")


def quote_value(text: Expr, verdict: str) -> Expr:
    return fill("concat($quote, left($text, 80), $rest)", quote="'", text=text, rest=f"' {verdict}")


class Test(NamedTuple):
    """A reason to reject the rows for which `is_bad` holds."""

    is_bad: Expr
    column: str
    reason: Part


def fails(value: Expr, text: Expr) -> Expr:
    """Whether computing a value from `text` fails, but not with a constant message: that is a whole column's fault."""

    def is_error(part: Expr) -> bool:
        return type(part) is exp.Anonymous and part.name == "error"

    def catchable(part: Expr) -> Expr:
        if all(isinstance(each, exp.Literal) for each in part.walk() if each.is_leaf()):
            return exp.Null()
        # TRY takes nothing volatile, and error() is.
        return fill("CASE WHEN CAST(concat('?', $text) AS BOOLEAN) THEN NULL END", text=part.expressions[0].copy())

    # One failure makes TRY go row by row. So it only gets the rows where NULL shows in a failure's place.
    template = """CASE WHEN $text IS NULL THEN FALSE
                  WHEN NOT contains(CAST(try($or_null) AS VARCHAR), 'NULL') THEN FALSE
                  ELSE try($packed) IS NULL END"""
    or_null = value.transform(lambda part: exp.Null() if is_error(part) else part)
    packed = struct(v=value.transform(lambda part: catchable(part) if is_error(part) else part))
    return fill(template, text=text, or_null=or_null, packed=packed)


@dataclass(frozen=True)
class Rejects:
    """A source's `rejects` and `max_rejects`, and all of its columns: a row is bad whichever of them a query reads."""

    source: Hashable
    path: Path
    most: int | None
    columns: tuple[ColumnRule, ...]
    files: RejectsFiles
    shown: str | None = None  # the name of the one file to read, if that is a copy

    def screen(self, workspace: Workspace, files: SourceFiles, work: Callable[[Screening], T]) -> T:
        """Has `work` set the bad rows aside, once in a run, and writes them out before any other row is used."""

        def screen_once() -> T:
            screening = Screening(workspace, self, files)
            try:
                result = work(screening)
            except _TooMany:
                screening.write()
                raise SourceError(screening.describe_excess()) from None
            screening.write()
            workspace.rejected.append(screening.count)
            return result

        return workspace.once(("rejects", self.source, self.columns), screen_once)

    def is_own_file(self, file: str | Path) -> bool:
        return os.path.realpath(file) == os.path.realpath(self.path)

    def exclude_own_file(self, files: Sequence[DataFile]) -> Sequence[DataFile]:
        """A source's files without the rejects of an earlier run. One of its own at that path is refused later."""
        is_old = (each.local and self.is_own_file(each.local) and holds_rejects(self.path) for each in files)
        return [each for each, old in zip(files, is_old, strict=True) if not old] or files


def read_limit(options: Mapping[str, object]) -> int | None:
    most = options.get("max_rejects")
    if most is not None and options.get("rejects") is None:
        raise SourceError('max_rejects needs a file for the bad rows, as in rejects: "rejects.csv"')
    if most is not None and not re.fullmatch("[0-9]{1,18}", str(most)):
        raise SourceError(f"max_rejects must be a number of rows, not '{most}'")
    return None if most is None else int(str(most))


class _TooMany(Exception):
    pass


@dataclass
class _Input:
    shown: str
    found: dict[int, tuple[int, str, str]] = field(default_factory=dict)  # by line: last line, column and reason


class Screening:
    """The bad rows that one run finds in one source."""

    def __init__(self, workspace: Workspace, rejects: Rejects, files: SourceFiles) -> None:
        self.workspace = workspace
        self.columns = rejects.columns
        self.count = 0
        self.encoding = "utf-8-sig"
        self._rejects = rejects
        self._inputs = {each.path: _Input(rejects.shown or each.name) for each in files.files}
        if any(map(rejects.is_own_file, self._inputs)):
            raise SourceError(f"rejects names {rejects.path}, which is a file to read; choose another path")

    def reject(self, file: Path, line: int, last: int, name: str, reason: str) -> None:
        """Rejects the row that runs from `line` to `last`."""
        self._inputs[file].found[line] = last, name, reason
        self.count += 1
        if self._rejects.most is not None and self.count > self._rejects.most:
            raise _TooMany

    def reject_rows(self, file: Path, rows: Expr, tests: Sequence[Test]) -> pa.Array:
        """Rejects each of the numbered `rows` for the first test that it fails. Gives their numbers."""
        verdicts = [(each.is_bad, struct(name=each.column, reason=each.reason)) for each in tests]
        judged = select({"number": NUMBER, "last": LAST, "verdict": cases(verdicts)}, rows)
        bad = self.workspace.run(fill("SELECT * FROM $judged WHERE verdict IS NOT NULL", judged=judged))
        numbers = []
        while some := bad.fetchmany(_BATCH_ROWS):
            for number, last, verdict in some:
                self.reject(file, number, last, verdict["name"], verdict["reason"])
                numbers.append(number)
        return pa.array(numbers, pa.int64())

    def sift(self, file: Path, spool: Path, rows: Expr, tests: Sequence[Test]) -> Path:
        """Rejects the `rows` that fail a test, and gives a spool like theirs that holds the others."""
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        bad = self.reject_rows(file, rows, tests) if tests else ()
        if not len(bad):
            return spool
        # In Arrow, since DuckDB's anti join does not keep the rows' order.
        rest = self.workspace.scratch_file()
        with (
            pq.ParquetFile(spool, pre_buffer=False) as old,
            pq.ParquetWriter(rest, old.schema_arrow, use_dictionary=False, write_statistics=False) as new,
        ):
            for group in range(old.num_row_groups):
                current_stop().check()
                batch = old.read_row_group(group, use_threads=False)
                new.write_table(batch.filter(pc.invert(pc.is_in(batch[NUMBER.name], bad))))
        discard(spool)
        return rest

    def write(self) -> None:
        rejects, files = self._rejects, {each.shown for each in self._inputs.values()}
        rejects.files.write(rejects.path, rejects.source, files, self._rows())

    def _rows(self) -> Iterator[tuple[str | None, ...]]:
        for file, each in self._inputs.items():
            if not each.found:
                continue
            with open_text(file, self.encoding, lenient=True) as text:
                read = 0
                for line, (last, name, reason) in sorted(each.found.items()):
                    written = "".join(islice(text, line - 1 - read, last - read)).rstrip("\r\n")
                    read = last
                    yield _printable(each.shown), str(line), name or None, reason, _printable(written)

    def describe_excess(self) -> str:
        each = next(each for each in self._inputs.values() if each.found)
        line, (_, name, reason) = min(each.found.items())
        most, place = self._rejects.most, f"{each.shown}, line {line}" + f", column {name}" * bool(name)
        return (
            f"more rows are bad than max_rejects: {most} allows, so none is read. Those found so far are in "
            f"{self._rejects.path}; one is {place}: {reason}"
        )


def _printable(text: str) -> str:
    r"""The text, with `\xe9` for a byte that could not be decoded."""
    return UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", text)
