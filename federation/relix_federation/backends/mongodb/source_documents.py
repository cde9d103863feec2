"""Source documents: stored BSON that travels as text beside a row, and gives its carried values their types back."""

from __future__ import annotations

import base64
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any

import bson
from bson import Binary, CodecOptions, DBRef
from bson.binary import UUID_SUBTYPE
from bson.codec_options import DatetimeConversion

from relix_federation.backends.mongodb.to_arrow import DECODING, read_as_any

Document = dict[str, Any]

# A UUID stays the binary data that it is.
AS_STORED: CodecOptions[Document] = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
_ABSENT = object()


def to_text(document: Document) -> str:
    return base64.b64encode(bson.encode(document, codec_options=DECODING)).decode()


def restore_row(
    row: Document, sources: list[str], origin_of: Callable[[str], tuple[str, str] | None], keeps_nulls: bool
) -> Document:
    """A row without its `sources`, which are columns of such text. A field that its document lacks is left out."""
    stored = {name: bson.decode(base64.b64decode(text), AS_STORED) for name in sources if (text := row.pop(name, None))}
    restored = {}
    for name, value in row.items():
        source, field = origin_of(name) or ("", "")
        original = _field(stored[source], field) if source in stored else None
        if value is not None or original is not _ABSENT or keeps_nulls:
            restored[name] = _restore(value, original)
    return restored


def _field(document: Document, name: str) -> Any:
    if name in document:
        return document[name]
    return next((value for key, value in document.items() if key.lower() == name.lower()), _ABSENT)


def _restore(value: Any, original: Any) -> Any:
    """The original wherever it reads as just this value. What a schema converted stays so."""
    original = original.as_doc() if isinstance(original, DBRef) else original
    if isinstance(value, dict) and isinstance(original, dict):
        fields = ((name, each, _field(original, name)) for name, each in value.items())
        return {name: _restore(each, was) for name, each, was in fields if each is not None or was is not _ABSENT}
    if isinstance(value, list) and isinstance(original, list) and len(value) == len(original):
        return list(map(_restore, value, original))
    if value is None or original is None or original is _ABSENT or isinstance(original, dict | list):
        return value
    is_uuid = isinstance(original, Binary) and original.subtype == UUID_SUBTYPE
    try:
        read = read_as_any(original.as_uuid() if is_uuid else original)
    except ValueError:
        return value
    return original if _comparable(read) == _comparable(value) else value


def _comparable(value: Any) -> object:
    if isinstance(value, bool):
        return [value]
    if isinstance(value, float):
        return Decimal(repr(value))
    return value.replace(tzinfo=None) if isinstance(value, datetime) and not value.utcoffset() else value
