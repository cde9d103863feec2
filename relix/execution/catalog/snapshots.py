"""Catalog snapshots: headings and statistics kept in a file, to check and plan with no server."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import Statistics
from relix.algebra.types import ArrayType, ScalarType, StructType, Type
from relix.algebra.values import display
from relix.errors import RelixError, path_text
from relix_federation.core.errors import SourceError
from relix_federation.files.writing.atomic_replace import replace_atomically

VERSIONS = (1, 2)
# A snapshot that has only these types is saved as version 1.
_VERSION_1_TYPES = ("NUMBER", "STRING", "BOOLEAN", "DATE", "TIME", "TIMESTAMP", "DURATION", "ANY")
_ORIGINS = ("introspected", "observed")  # the later one wins
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class TableEntry:
    connection: str
    table: str
    captured: datetime
    heading: Heading | None = None
    statistics: Statistics | None = None
    origin: str = "introspected"


@dataclass(frozen=True)
class CatalogSnapshot:
    """Headings and statistics of connections' tables. It holds no URL and no credential."""

    captured: datetime
    tables: tuple[TableEntry, ...]

    def heading(self, connection: str, table: str) -> Heading | None:
        """A table's columns, if they were captured."""
        return next((each.heading for each in self._entries(connection, table) if each.heading), None)

    def statistics(self, connection: str, table: str) -> Statistics | None:
        """A table's size and keys, if they were captured."""
        known = next((each.statistics for each in self._entries(connection, table) if each.statistics), None)
        return known and replace(known, is_captured=True)

    def has(self, connection: str, table: str) -> bool:
        """Whether anything was captured of a table."""
        return bool(self._entries(connection, table))

    def _entries(self, connection: str, table: str) -> list[TableEntry]:
        key = connection.lower(), table.lower()
        found = [each for each in self.tables if (each.connection.lower(), each.table.lower()) == key]
        # Of two tables whose names differ only in case, the one that is spelled so.
        found = [each for each in found if each.table == table] or found
        return sorted(found, key=lambda each: (_ORIGINS.index(each.origin), each.captured))[::-1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the snapshot as JSON. An existing file stays whole if that fails."""
        types = (column.type for each in self.tables if each.heading for column in each.heading.columns)
        version = 1 if all(map(_is_in_version_1, types)) else 2
        document = {"version": version, "captured": display(self.captured), "tables": [*map(_entry_json, self.tables)]}
        file = path_text(path, "the file of a snapshot")
        try:
            with replace_atomically(Path(file)) as draft:
                draft.write_text(json.dumps(document, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
        except SourceError as error:
            raise RelixError(f"cannot write the catalog snapshot {file}: {error}") from error.__cause__

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> CatalogSnapshot:
        """Reads a snapshot that `save` wrote."""
        name = f"the catalog snapshot {path_text(path, 'the file of a snapshot')}"
        try:
            document = _of(dict, json.loads(Path(path).read_bytes()), "the file")
            if type(document["version"]) is not int or document["version"] not in VERSIONS:
                raise RelixError(f"{name} has version {document['version']!r}; this release reads versions 1 and 2")
            captured = _moment(document, _LONG_AGO)
            return cls(captured, tuple(_entry(each, captured) for each in _of(list, document["tables"], "tables")))
        except OSError as error:
            raise RelixError(f"cannot read {name}: {error.strerror}") from error
        except KeyError as error:
            raise RelixError(f"{name} is corrupt: {error} is missing") from None
        except (ValueError, RecursionError) as error:
            raise RelixError(f"{name} is corrupt: {error}") from None


def _of(kind: type, value: Any, what: str) -> Any:
    if type(value) is not kind or (isinstance(value, int) and value < 0):
        wanted = {dict: "an object", list: "an array", str: "a string", int: "a count"}[kind]
        raise ValueError(f"{what} is not {wanted}")
    return value


def _moment(holder: Mapping[str, Any], default: datetime) -> datetime:
    if holder.get("captured") is None:
        return default
    moment = datetime.fromisoformat(_of(str, holder["captured"], "captured"))
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _entry(found: Any, captured: datetime) -> TableEntry:
    connection, table = (_of(str, _of(dict, found, "a table")[key], key) for key in ("connection", "table"))
    origin, schema, known = found.get("origin", _ORIGINS[0]), found.get("schema"), found.get("statistics")
    if origin not in _ORIGINS:
        raise ValueError(f"the origin of {table} is {origin!r}")
    heading = None if schema is None else Heading(tuple(Column(*each) for each in _fields(schema)))
    statistics = None if known is None else _statistics(_of(dict, known, "statistics"))
    return TableEntry(connection, table, _moment(found, captured), heading, statistics, origin)


def _fields(found: Any) -> tuple[tuple[str, Type], ...]:
    fields = (_of(dict, each, "a column") for each in _of(list, found, "a schema"))
    return tuple((_of(str, each["name"], "a name"), _type(each["type"])) for each in fields)


def _type(found: Any) -> Type:
    match found:
        case {"scalar": str(name)} if name.upper() in ScalarType.__members__:
            return ScalarType[name.upper()]
        case {"array": element}:
            return ArrayType(_type(element))
        case {"struct": fields}:
            return StructType(_fields(fields))
    raise ValueError(f"{json.dumps(found)} is not a type")


def _statistics(found: Mapping[str, Any]) -> Statistics:
    columns = {name: _of(dict, each, name) for name, each in _of(dict, found.get("columns") or {}, "columns").items()}

    def counts(key: str) -> dict[str, int]:
        return {name: _of(int, each[key], key) for name, each in columns.items() if each.get(key) is not None}

    keys = (_of(list, key, "a key") for key in _of(list, found.get("keys") or [], "keys"))
    return Statistics(
        None if found.get("rowCount") is None else _of(int, found["rowCount"], "rowCount"),
        tuple(tuple(_of(str, name, "a key's column") for name in key) for key in keys),
        counts("distinctCount"),
        counts("nullCount"),
    )


def _entry_json(entry: TableEntry) -> dict[str, object]:
    result: dict[str, object] = {"connection": entry.connection, "table": entry.table, "origin": entry.origin}
    result["captured"] = display(entry.captured)
    if entry.heading:
        result["schema"] = [{"name": each.name, "type": _type_json(each.type)} for each in entry.heading.columns]
    if known := entry.statistics:
        columns: dict[str, dict[str, int]] = {}
        for key, counts in (("distinctCount", known.distinct_counts), ("nullCount", known.null_counts)):
            for name, count in counts.items():
                columns.setdefault(name, {})[key] = count
        rows = {} if known.row_count is None else {"rowCount": known.row_count}
        result["statistics"] = {**rows, "keys": known.keys, "columns": columns}
    return result


def _is_in_version_1(type_: Type) -> bool:
    if isinstance(type_, ArrayType):
        return _is_in_version_1(type_.element)
    if isinstance(type_, StructType):
        return all(_is_in_version_1(each) for _, each in type_.fields)
    return type_.name in _VERSION_1_TYPES


def _type_json(type_: Type) -> dict[str, object]:
    if isinstance(type_, ArrayType):
        return {"array": _type_json(type_.element)}
    if isinstance(type_, StructType):
        return {"struct": [{"name": name, "type": _type_json(each)} for name, each in type_.fields]}
    return {"scalar": type_.name}
