"""Stored tables and columns, as a source's catalog describes them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from relix_dialects.types import Converted, ListOf, Plain, StructOf, ValueType, is_final, kind_of

# As a column's collation: the user says that it compares and orders by code point.
CLAIMED_EXACT = "claimed exact"
# As a column's collation: the database has another encoding, whose bytes are not in code point order.
NOT_UTF8 = "not UTF-8"
# As a column's native type: whatever it is, the column is read as the text that the source prints.
SOURCE_TEXT = "source text"


@dataclass(frozen=True)
class StoredType:
    """A column's type in its source, which a column that is only carried keeps in a new table, Arrow and Parquet.

    A writer of the same `backend` uses `native`. Any other reads the remaining fields, which name no backend.
    """

    backend: str  # postgres, mysql, sqlite, duckdb, mongodb, spark; or arrow, for Parquet too
    native: str  # in full, as CREATE TABLE takes it
    integer_bits: int | None = None
    unsigned: bool = False
    float_bits: int | None = None
    digits: tuple[int, int] | None = None  # a decimal's precision and scale
    length: int | None = None  # the most characters of text, or bytes
    places: int | None = None  # of a second
    zoned: bool | None = None  # whether a timestamp is an instant
    is_uuid: bool = False
    is_json: bool = False
    element: StoredType | None = None  # of an array
    fields: tuple[tuple[str, StoredType], ...] = ()  # of a struct
    needs_text: bool = False  # some of its values survive only as the source's own text
    is_text: bool = False  # in a result: the column is delivered as that text
    details: Hashable = None  # whatever else its own backend's writer needs


# A CSV column whose type is only inferred from the day's values. Its own text may say more, as `1.10` does.
INFERRED = StoredType("csv", "")


@dataclass(frozen=True)
class StoredColumn:
    """One column. The defaults are what planning assumes before a catalog has been read."""

    name: str
    type: ValueType  # what it reads as where no heading is declared
    native: str | None = None  # the backend's name for its type; None is the natural one for `type`
    nullable: bool = True
    collation: str | None = None  # None is the database's own
    distinct_count: int | None = None
    null_count: int | None = None
    in_unenforced_key: bool = False  # the server plans as if a key that it is in were unique, which it may not be
    stored_type: StoredType | None = None

    def __deepcopy__(self, memo: object) -> StoredColumn:
        return self  # sqlglot copies a node's `meta` deeply, each time that it copies the node


@dataclass(frozen=True)
class StoredTable:
    """A table, view or collection. `columns` is None where the store has no catalog of them."""

    path: tuple[str, ...]
    columns: tuple[StoredColumn, ...] | None
    keys: tuple[tuple[str, ...], ...] = ()
    row_count: int | None = None  # the server's estimate
    server: str = ""  # for `Dialect.for_server`
    round_trip: float | None = None  # the seconds to its server and back, where that was worth measuring
    indexed: frozenset[str] = frozenset()  # the columns, or dotted paths, that an ordered index starts with
    is_lockable: bool = False  # where a snapshot must lock its tables: whether the user can lock this one
    # For files that a path alone does not give rightly: a query of them, and one that also has their order's keys.
    queries: tuple[str, str] | None = None


@dataclass(frozen=True)
class Single(Converted):
    """A 32-bit float. MySQL prints six digits, so it is transferred widened and takes its shortest text here."""


@dataclass(frozen=True)
class AnyDepth(Converted):
    """JSON text of arrays whose depth their type does not fix, as Postgres's. Each array has one depth throughout."""


@dataclass(frozen=True)
class Json(Converted):
    """JSON that its source can follow paths into. It is transferred as ANY."""

    stored: ValueType = Plain.ANY
    declared: ValueType = Plain.ANY
    label: str = "JSON"
    number: ValueType = Plain.NUMBER  # the type in which the source computes on its numbers
    is_binary: bool = False  # it is stored parsed, with each key once
    has_equality: bool = False  # the source's own equality of what a path finds is Relix's
    is_found: bool = False  # by a path, so JSON's null has become NULL
    is_key: bool = False  # it can be grouped as it is


@dataclass(frozen=True)
class SourceDocument(Converted):
    """A whole document's source text: a STRING by itself, or in a document read as ANY, the further field `label`."""


def read_as_single(declared: ValueType | None, label: str) -> Single:
    is_number = declared in (None, Plain.ANY, Plain.NUMBER)
    return Single(Plain.FLOAT, Plain.FLOAT if is_number or declared is None else declared, label)


def read_as_stored(column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
    """`Dialect.reads_as` for a source that computes on nested values too, if they are stored as declared."""
    if _is_as_declared(column.type, declared or Plain.ANY) and (column.type is Plain.ANY or is_final(column.type)):
        return column.type
    return Converted(column.type, declared or Plain.ANY, label)


def _is_as_declared(stored: ValueType, declared: ValueType) -> bool:
    match stored, declared:
        case _, Plain.ANY:
            return True
        case ListOf(element), ListOf(wanted):
            return _is_as_declared(element, wanted)
        case StructOf(fields), StructOf(asked):
            same_names = [name for name, _ in fields] == [name for name, _ in asked]
            return same_names and all(_is_as_declared(a, b) for (_, a), (_, b) in zip(fields, asked, strict=True))
    return kind_of(stored) == kind_of(declared) != "struct"
