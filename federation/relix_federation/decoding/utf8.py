"""The decoder for a file's bytes that are declared as STRING. Older writers do not mark their text as such."""

from __future__ import annotations

from functools import partial

from relix_dialects.duckdb.templates import field
from relix_dialects.templates import fill
from relix_dialects.types import ListOf, Plain, StructOf, ValueType
from relix_federation.decoding.decoders import Decoder, failing_decoder, identity_decoder, list_decoder, struct_decoder


def utf8_decoder(stored: ValueType, declared: ValueType, label: str) -> Decoder | None:
    """Reads as UTF-8 each BINARY part, at any depth, that is declared as STRING. None if there is none."""
    match stored, declared:
        case Plain.BINARY, Plain.STRING:
            refusal = failing_decoder(f"{label} holds binary data that is not UTF-8").read
            return Decoder(Plain.STRING, lambda v: fill("COALESCE(try(decode($v)), $error)", v=v, error=refusal(v)))
        case ListOf(element), ListOf(wanted):
            each = utf8_decoder(element, wanted, label)
            return each and list_decoder(each)
        case StructOf(fields), StructOf(asked):
            types = {name.lower(): type_ for name, type_ in asked}
            found = [utf8_decoder(type_, types.get(name.lower(), Plain.ANY), label) for name, type_ in fields]
            parts = [(name, own or identity_decoder(type_)) for (name, type_), own in zip(fields, found, strict=True)]
            places = [partial(field, name=f"f{i}") for i in range(len(fields))]
            return struct_decoder(parts, places) if any(found) else None
    return None
