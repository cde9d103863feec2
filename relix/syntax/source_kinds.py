"""The fields that each kind of source takes. A new kind is one more entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from relix.algebra.symbols import Setting, SettingCall


class SettingType(Enum):
    TEXT = "a string"
    FLAG = "true or false"
    COUNT = "a whole number"
    TEXT_OR_COUNT = "a string or a whole number"
    TEXTS = "a list of strings"
    NAMES = "a list of names"
    STORAGE = 'a block of strings, such as { region: "eu-west-1" }'
    HEADING = "a heading"
    REFERENCES = "references"
    HTTP = "what http_fields.py says"


@dataclass(frozen=True)
class SourceKind:
    fields: Mapping[str, SettingType]
    required: tuple[str, ...] = ()
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    has_path: bool = False
    needs_block: bool = True
    any_text: bool = False  # other fields pass too, as strings


_DECLARED = {"schema": SettingType.HEADING, "references": SettingType.REFERENCES}
_UNITED = {"union_by_name": SettingType.FLAG}
_FILES = {"filename": SettingType.TEXT, "storage_options": SettingType.STORAGE}
_REJECTS = {"rejects": SettingType.TEXT, "max_rejects": SettingType.COUNT}
_ROWS_AND_VALUES = {
    **dict.fromkeys(("skip", "skip_after_header", "footer"), SettingType.COUNT),
    "repeated_headers": SettingType.TEXT,
    "nulls": SettingType.TEXTS,
    "decimal": SettingType.TEXT,
    "date_format": SettingType.TEXT,
}

SOURCE_KINDS = {
    "csv": SourceKind(
        {
            "header": SettingType.FLAG,
            "delimiter": SettingType.TEXT,
            "escapes": SettingType.FLAG,
            **_ROWS_AND_VALUES,
            "encoding": SettingType.TEXT,
            "union_by_name": SettingType.FLAG,
            **_REJECTS,
            **_FILES,
            "columns": SettingType.NAMES,
            **_DECLARED,
        },
        defaults={"header": True},
        has_path=True,
    ),
    "parquet": SourceKind({**_UNITED, **_FILES, **_DECLARED}, has_path=True, needs_block=False),
    "delta": SourceKind({"version": SettingType.COUNT, **_FILES, **_DECLARED}, has_path=True, needs_block=False),
    "iceberg": SourceKind({"snapshot": SettingType.COUNT, **_FILES, **_DECLARED}, has_path=True, needs_block=False),
    "json": SourceKind(
        {"records": SettingType.TEXT, **_UNITED, **_REJECTS, **_FILES, **_DECLARED}, has_path=True, needs_block=False
    ),
    "excel": SourceKind(
        {
            "sheet": SettingType.TEXT_OR_COUNT,
            "header": SettingType.FLAG,
            **_ROWS_AND_VALUES,
            "union_by_name": SettingType.FLAG,
            "columns": SettingType.NAMES,
            **_FILES,
            **_DECLARED,
        },
        has_path=True,
        needs_block=False,
    ),
    "http": SourceKind(
        {
            "url": SettingType.TEXT,
            **dict.fromkeys(("method", "headers", "auth"), SettingType.HTTP),
            "body": SettingType.TEXT,
            **dict.fromkeys(("extract", "paginate", "pages"), SettingType.HTTP),
            **_DECLARED,
        },
        required=("url",),
        defaults={"method": SettingCall("GET")},
    ),
    "generator": SourceKind({"name": SettingType.TEXT}, required=("name",), any_text=True),
    "database": SourceKind(
        {"url": SettingType.TEXT, "table": SettingType.TEXT, **_DECLARED}, required=("url", "table", "schema")
    ),
}

# `source T from conn { … }`
BINDING = SourceKind({"table": SettingType.TEXT, **_DECLARED}, required=("table", "schema"))
RAW_SQL = SourceKind({"query": SettingType.TEXT, **_DECLARED})

# Other kinds of connection take any keys, which their connector checks.
JDBC = SourceKind(
    dict.fromkeys(("url", "user", "password", "dialect", "collation"), SettingType.TEXT), required=("url",)
)
