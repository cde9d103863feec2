"""A dataset: the files of a source as one table. It prunes them, and adds their path columns to a reader's rows."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.templates import cast_to, column, select
from relix_dialects.portable import Constant, Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import FILE_NUMBER, POSITION, Declared, FileSource, LocalTable, Workspace
from relix_federation.decoding.common_types import common_type, widen
from relix_federation.decoding.conversions import default_type
from relix_federation.files.datasets.listing import Listing
from relix_federation.files.datasets.partitions import NULL_WORD, infer_type
from relix_federation.files.datasets.path_columns import PathColumn, check_agreement
from relix_federation.files.source_files import SourceFiles
from relix_federation.files.stores.locations import Location, Remote

if TYPE_CHECKING:
    from relix_federation.files.rejects import Rejects

# A session's latest listing of each location, or why there is none.
Listings = MutableMapping[Hashable, Listing | SourceError]


class Comparison(NamedTuple):
    """A filter's `column operator constant`. The operator is one of = < ≤ > ≥."""

    column: str
    operator: str
    constant: Constant


@dataclass(frozen=True)
class Declaration:
    """What a source's declaration says, with its placeholders filled."""

    format: str
    location: Location
    options: Mapping[str, object]
    heading: Declared | None  # the whole declared heading, if there is one
    locate: Callable[[str], Location]  # another path or URL, with the same storage options
    rejects: Rejects | None = None


class Dataset(ABC):
    """A FileSource. It keeps to one listing: the session's latest when it is first used, or the one of `refresh`."""

    def __init__(self, declaration: Declaration, listings: Listings) -> None:
        self._declaration = declaration
        self._shown = str(declaration.location)
        self._filename = None if (name := declaration.options.get("filename")) is None else str(name)
        if self._filename is not None and not self._filename.strip():
            raise SourceError('filename takes the name of a column, as in filename: "file"')
        if declaration.options.get("union_by_name") is False and declaration.format in ("parquet", "json"):
            raise SourceError(f"{declaration.format} files always unite by name; leave out union_by_name")
        self._store = declaration.location.store if isinstance(declaration.location, Remote) else None
        self._listings = listings
        chosen_by = map(declaration.options.get, ("version", "snapshot", "rejects"))
        self._key = declaration.format, declaration.location, *chosen_by
        self._kept: list[int] | None = None
        self._readers: list[FileSource] = []

    @abstractmethod
    def _list(self) -> Listing: ...

    @abstractmethod
    def _stored_heading(self, workspace: Workspace) -> Declared:
        """The heading without `filename`."""

    @abstractmethod
    def _open_reader(self, workspace: Workspace, files: SourceFiles, columns: Declared | None) -> FileSource | None:
        """The reader of these columns of these files. None stands for one of no rows."""

    @abstractmethod
    def row_count(self) -> int | None: ...

    @property
    def _adds_partitions(self) -> bool:
        """False if the reader gives the partition columns itself."""
        return True

    def version(self) -> Hashable:
        """A value that changes when the source does, so that its heading need not be inferred again; or None."""
        return None

    def refresh(self) -> None:
        """Lists the files anew. A failure is raised by whatever needs them."""
        earlier = self._listings.get(self._key)
        try:
            found = self._list()
            self._listings[self._key] = found.with_facts_of(earlier) if isinstance(earlier, Listing) else found
        except SourceError as error:
            self._listings[self._key] = error
        vars(self).pop("listing", None)

    @cached_property
    def listing(self) -> Listing:
        if self._key not in self._listings:
            self.refresh()
        found = self._listings[self._key]
        if isinstance(found, SourceError):
            raise type(found)(*found.args) from found.__cause__
        return found

    @property
    def is_at_hand(self) -> bool:
        """Whether the listing can be had without a request."""
        return self._store is None or self._key in self._listings

    @property
    def has_statistics(self) -> bool:
        """Whether `prune_by_statistics` may prune."""
        return False

    @property
    def can_prune(self) -> bool:
        """Rejects are those of all the files, whatever the query."""
        return not self._declaration.rejects and (self.has_statistics or bool(self.path_columns()))

    def path_columns(self) -> frozenset[str]:
        """The columns by which files can be pruned, in lower case."""
        return frozenset([*self.listing.partition_columns, *([self._filename.lower()] if self._filename else [])])

    def heading(self, workspace: Workspace) -> Declared:
        heading = self._stored_heading(workspace)
        self._check_filename([name for name, _ in heading])
        return [*heading, (self._filename, Plain.STRING)] if self._filename else heading

    def _check_filename(self, names: Sequence[str]) -> None:
        if self._filename and self._filename.lower() in map(str.lower, names):
            raise SourceError(f"{self._shown} has a column '{self._filename}' already; give filename another name")

    def _partition_texts(self, name: str) -> set[str]:
        return {text for each in self.listing.files if (text := each.partition.get(name)) is not None}

    def _inferred_path_columns(self) -> Declared:
        partitions = self.listing.partition_columns.items()
        found: Declared = [(name, infer_type(self._partition_texts(key))) for key, name in partitions]
        return [*found, (self._filename, Plain.STRING)] if self._filename else found

    def _decode(self, workspace: Workspace, name: str, declared: ValueType) -> PathColumn:
        """A path column, for all the listed files."""
        key, files = name.lower(), self.listing.files

        def decode() -> PathColumn:
            if key not in self.listing.partition_columns:
                return PathColumn.decode(workspace, [each.name for each in files], declared, f"the filename {name}")
            type_ = infer_type(self._partition_texts(key)) if declared is Plain.ANY else declared
            texts = [each.partition.get(key) for each in files]
            texts = texts if type_ is Plain.STRING else [None if each == NULL_WORD else each for each in texts]
            return PathColumn.decode(workspace, texts, type_, f"{self._shown}: a folder {name}=…")

        return workspace.once((self.listing, key, declared), decode)

    def files_table(self, workspace: Workspace, columns: Declared) -> LocalTable:
        """A row for each file that is still kept, with these path columns. Its position is the file's number."""
        found = [self._decode(workspace, name, declared) for name, declared in columns]
        results = {f"c{i}": each.at(column(POSITION)) for i, each in enumerate(found)}
        template = """SELECT unnest(from_json($numbers, '["BIGINT"]')) AS position"""
        query = select({**results, POSITION: column(POSITION)}, fill(template, numbers=json.dumps(list(self.kept))))
        return LocalTable(query, tuple(name for name, _ in columns), tuple(each.type for each in found), True)

    @property
    def kept(self) -> Sequence[int]:
        """The numbers of the files that are to be read."""
        return range(len(self.listing.files)) if self._kept is None else self._kept

    def keep(self, numbers: set[int], tested: Sequence[str]) -> None:
        """Prunes all other files, but those whose paths lack one of the `tested` columns: their rows may have it."""
        files, needed = self.listing.files, self.listing.partition_columns.keys() & map(str.lower, tested)
        self._kept = [each for each in self.kept if each in numbers or not needed <= files[each].partition.keys()]

    def prune_by_statistics(self, comparisons: Sequence[Comparison]) -> None:  # noqa: B027
        """Prunes the files in which no row passes all of these, if a table's metadata can tell."""

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        partitions = self.listing.partition_columns if self._adds_partitions else {}
        from_paths = {*partitions, (self._filename or "").lower()}
        wanted = self._inferred_path_columns() if columns is None else columns
        added: dict[str, PathColumn] = {}
        failures: dict[str, SourceError] = {}
        for name, declared in wanted:
            if name.lower() in from_paths:
                try:
                    added[name.lower()] = self._decode(workspace, name, declared)
                except SourceError as error:
                    # Folders such as month=2024-01 may be named after a column that the files hold in full.
                    failures[name.lower()] = error
        own = columns and [each for each in columns if each[0].lower() != (self._filename or "").lower()]
        every, kept = self.listing.files, set(self.kept)
        files = SourceFiles(
            self._shown,
            [every[number] for number in self.kept],
            # One screening for rejects serves all of a run's scans.
            numbered=bool(added or (self._declaration.rejects and self.path_columns())),
            optional=frozenset(partitions),
            pruned=[file for number, file in enumerate(every) if number not in kept],
        )
        if reader := self._open_reader(workspace, files, own):
            self._readers.append(reader)
        rows = reader.open(workspace, own, profile=profile) if reader else _empty_table(own or ())
        if columns is None:
            self._check_filename(rows.names)
        for name, failure in failures.items():
            if not _has_values(workspace, rows, name):
                raise failure
        if not added:
            return rows
        names = [name for name, _ in wanted]
        if columns is None:
            names = [*rows.names, *(name for name in names if name.lower() not in map(str.lower, rows.names))]
        return self._add_path_columns(workspace, rows, names, added)

    def _add_path_columns(
        self, workspace: Workspace, rows: LocalTable, names: Sequence[str], added: Mapping[str, PathColumn]
    ) -> LocalTable:
        results: dict[str, Expr] = {}
        types, sparse = [], set()
        for index, name in enumerate(names):
            at = rows.names.index(name) if name in rows.names else None
            if name.lower() in added:
                value, type_ = self._path_value(workspace, name, added[name.lower()], rows, at)
            else:
                assert at is not None
                value, type_ = column(f"c{at}"), rows.types[at]
                if at in rows.sparse:
                    results[f"p{index}"] = column(f"p{at}")
                    sparse.add(index)
            results[f"c{index}"] = value
            types.append(type_)
        if rows.positioned:
            results[POSITION] = column(POSITION)
        query = select(results, rows.query)
        return replace(rows, query=query, names=tuple(names), types=tuple(types), sparse=frozenset(sparse))

    def _path_value(
        self, workspace: Workspace, name: str, values: PathColumn, rows: LocalTable, at: int | None
    ) -> tuple[Expr, ValueType]:
        """A row's value of a path column. `at` is where the files have that column too."""

        def of_row(each: PathColumn) -> Expr:
            return (each if self._kept is None else each.take(workspace, self._kept)).at(column(FILE_NUMBER))

        if at is None or rows.types[at] is Plain.NULL:
            return of_row(values), values.type
        own, own_type, files = column(f"c{at}"), rows.types[at], self.listing.files
        if kind_of(own_type) in ("array", "struct", "any"):
            raise SourceError(f"{self._shown}: '{name}' names both folders and values of the files that are no scalars")
        filenames = PathColumn.decode(workspace, [each.name for each in files], Plain.STRING, "a file's name")
        value = check_agreement(name, of_row(values), values.type, own, own_type, of_row(filenames))
        if all(name.lower() in files[number].partition for number in self.kept):
            return value, values.type
        # The files that lie in no such folder give their own values.
        texts = [str(name.lower() in each.partition) for each in files]
        has_folder = of_row(PathColumn.decode(workspace, texts, Plain.BOOLEAN, name))
        common = common_type([own_type, values.type], f"{self._shown}: the column {name}")
        template = "CASE WHEN $has_folder THEN $value ELSE $own END"
        value, own = widen(value, values.type, common), widen(own.copy(), own_type, common)
        return fill(template, has_folder=has_folder, value=value, own=own), common

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        for reader in self._readers:
            reader.diagnose(workspace, error)


def _has_values(workspace: Workspace, rows: LocalTable, name: str) -> bool:
    template = "SELECT 1 FROM $rows WHERE $value IS NOT NULL LIMIT 1"
    values = (column(f"c{at}") for at, each in enumerate(rows.names) if each.lower() == name)
    return any(workspace.run(fill(template, rows=rows.query.copy(), value=each)).fetchall() for each in values)


def _empty_table(columns: Declared) -> LocalTable:
    types = tuple(default_type(declared) for _, declared in columns)
    results = {f"c{i}": cast_to(exp.Null(), type_) for i, type_ in enumerate(types)}
    query = select({**results, FILE_NUMBER: column("range")}, fill("range(0)"))
    return LocalTable(query, tuple(name for name, _ in columns), types)
