"""The fields that each kind of source takes. A new kind is one more entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from relix.algebra.symbols import Form, Setting


class Takes(Enum):
    TEXT = "a string"
    FLAG = "true or false"
    COUNT = "a whole number"
    TEXTS = "a list of strings"
    NAMES = "a list of names"
    HEADING = "a heading"
    REFERENCES = "references"
    HTTP = "what http_fields.py says"


@dataclass(frozen=True)
class Origin:
    fields: Mapping[str, Takes]
    required: tuple[str, ...] = ()
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    has_path: bool = False
    needs_block: bool = True
    any_text: bool = False  # other fields pass too, as strings


_DECLARED = {"schema": Takes.HEADING, "references": Takes.REFERENCES}

ORIGINS = {
    "csv": Origin(
        {
            "header": Takes.FLAG,
            "delimiter": Takes.TEXT,
            "skip": Takes.COUNT,
            "nulls": Takes.TEXTS,
            "decimal": Takes.TEXT,
            "date_format": Takes.TEXT,
            "encoding": Takes.TEXT,
            "columns": Takes.NAMES,
            **_DECLARED,
        },
        defaults={"header": True},
        has_path=True,
    ),
    "parquet": Origin(_DECLARED, has_path=True, needs_block=False),
    "json": Origin({"records": Takes.TEXT, **_DECLARED}, has_path=True, needs_block=False),
    "http": Origin(
        {
            "url": Takes.TEXT,
            **dict.fromkeys(("method", "headers", "auth"), Takes.HTTP),
            "body": Takes.TEXT,
            **dict.fromkeys(("extract", "paginate", "pages"), Takes.HTTP),
            **_DECLARED,
        },
        required=("url",),
        defaults={"method": Form("GET")},
    ),
    "generator": Origin({"name": Takes.TEXT}, required=("name",), any_text=True),
    "database": Origin({"url": Takes.TEXT, "table": Takes.TEXT, **_DECLARED}, required=("url", "table", "schema")),
}

# `source T from conn { … }`
BINDING = Origin({"table": Takes.TEXT, **_DECLARED}, required=("table", "schema"))
OWN_QUERY = Origin({"query": Takes.TEXT, **_DECLARED})

# Other kinds of connection take any keys, which their connector checks.
JDBC = Origin(dict.fromkeys(("url", "user", "password", "dialect", "collation"), Takes.TEXT), required=("url",))
