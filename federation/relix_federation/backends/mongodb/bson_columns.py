"""Raw BSON to Arrow with no Python object for each value, where a value is stored in a usual way for its type.

A kernel takes values of one BSON type, and gives NULL for any that it leaves to `to_arrow`, which words the errors.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.stored import SourceDocument
from relix_dialects.types import Converted, Exact, ListOf, Plain, StructOf, ValueType
from relix_federation.backends.mongodb.raw_bson import Elements, Kind, Mask, Positions, elements_of
from relix_federation.backends.mongodb.to_arrow import DECODING
from relix_federation.core.arrow.arrow_types import to_arrow_type, transferred_as
from relix_federation.python import json_encoding

Kernel = Callable[[Elements], pa.Array]
Kernels = Mapping[int, Kernel]

_HEX = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_FIRST_MILLISECOND, _LAST_MILLISECOND = -62_135_596_800_000, 253_402_300_799_999  # of the years 1 to 9999
_UUID_SUBTYPE, _OLD_BINARY_SUBTYPE = 4, 2
_EXPONENT_BIAS, _DECIMAL_DIGITS = 6176, 34
_ESCAPES = (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t"))


def to_column(
    values: Elements, rows: int, type_: ValueType, is_stored: bool, convert: Callable[[list[object]], pa.Array]
) -> pa.Array:
    """A column of `rows` values, NULL where no element is in that row. `convert` does it for Python objects."""
    wire = to_arrow_type(type_)
    values = values[values.kinds != Kind.NULL]
    column = pa.nulls(len(values), wire)
    with suppress(pa.ArrowInvalid):  # text that is not UTF-8, or a number that does not fit
        column = _by_kind(values, _kernels(type_, is_stored), wire)
    if column.null_count:
        is_left = column.is_null()
        left = values[is_left.to_numpy(zero_copy_only=False)].to_python(DECODING)
        column = pc.replace_with_mask(column, is_left, convert(left))
    return _spread(column, values.owners, rows)


def _spread(values: pa.Array, places: Positions, count: int) -> pa.Array:
    """An array of `count` values, with these at their places and NULL elsewhere."""
    sources = np.full(count, -1)
    sources[places] = np.arange(len(places))
    is_as_it_is = len(places) == count and np.array_equal(sources, np.arange(count))
    return values if is_as_it_is else values.take(pa.array(sources, mask=sources < 0))


def _by_kind(values: Elements, kernels: Kernels, type_: pa.DataType) -> pa.Array:
    kinds = values.kinds
    present = [kind for kind in np.flatnonzero(np.bincount(kinds)).tolist() if kind in kernels]
    if not present:
        return pa.nulls(len(values), type_)
    places = [np.flatnonzero(kinds == kind) for kind in present]
    parts = [kernels[kind](values[chosen]).cast(type_) for kind, chosen in zip(present, places, strict=True)]
    return _spread(pa.concat_arrays(parts), np.concatenate(places), len(values))


def _only(keep: Mask, values: pa.Array) -> pa.Array:
    return values if keep.all() else pc.if_else(keep, values, None)


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _numbers(dtype: str, values: Elements) -> pa.Array:
    return pa.array(values.buffer.numbers(dtype, values.starts))


def _strings(values: Elements) -> pa.Array:
    return values.buffer.slices(values.starts + 4, values.ends - 1).cast(pa.string())


def _booleans(values: Elements) -> pa.Array:
    return pa.array(values.buffer.bytes[values.starts] != 0)


def _hex(values: Elements, offset: int, size: int) -> pa.Array:
    digits = _HEX[values.buffer.bytes[values.starts[:, None] + np.arange(offset, offset + size)]]
    return pa.Array.from_buffers(pa.binary(2 * size), len(values), [None, pa.py_buffer(digits)]).cast(pa.string())


def _object_ids(values: Elements) -> pa.Array:
    return _hex(values, 0, 12)


def _uuids(values: Elements) -> pa.Array:
    is_uuid = (values.buffer.bytes[values.starts + 4] == _UUID_SUBTYPE) & (values.ends - values.starts == 21)
    groups = (_hex(values[is_uuid], *each) for each in ((5, 4), (9, 2), (11, 2), (13, 2), (15, 6)))
    return _spread(pc.binary_join_element_wise(*groups, "-"), np.flatnonzero(is_uuid), len(values))


def _bytes(values: Elements) -> pa.Array:
    is_plain = values.buffer.bytes[values.starts + 4] != _OLD_BINARY_SUBTYPE
    return _only(is_plain, values.buffer.slices(values.starts + 5, values.ends))


def _dates(values: Elements) -> pa.Array:
    counts = values.buffer.numbers("<i8", values.starts)
    return pa.array(counts, pa.timestamp("ms"), mask=(counts < _FIRST_MILLISECOND) | (counts > _LAST_MILLISECOND))


def _tagged_dates(values: Elements) -> pa.Array:
    texts = pc.binary_replace_slice(_dates(values).cast(pa.string()), 10, 11, "T")
    return _join("@timestamp:", texts, "Z")


def _tagged_doubles(values: Elements) -> pa.Array:
    return _join(_numbers("<f8", values).cast(pa.string()), "d")


def _decimal_texts(values: Elements) -> pa.Array:
    """A Decimal128 is a sign, 14 bits of exponent and 113 of coefficient. Other forms seem to have a vast exponent."""
    low, high = (values.buffer.numbers("<u8", values.starts + each) for each in (0, 8))
    scales = _EXPONENT_BIAS - (high >> 49 & 0x3FFF).astype(np.int64)
    coefficients = np.stack([low, high & (1 << 49) - 1], axis=1)
    is_usual = (scales >= 0) & (scales <= _DECIMAL_DIGITS) & (coefficients[:, 1] < 10**_DECIMAL_DIGITS >> 64)
    texts, places = [pa.array([], pa.string())], [np.arange(0)]
    for scale in np.unique(scales[is_usual]).tolist():
        places.append(np.flatnonzero(is_usual & (scales == scale)))
        buffers = [None, pa.py_buffer(coefficients[places[-1]])]
        texts.append(pa.Array.from_buffers(pa.decimal128(38, scale), len(places[-1]), buffers).cast(pa.string()))
    digits = _spread(pa.concat_arrays(texts), np.concatenate(places), len(values))
    return _join(pc.if_else(high >> 63 == 1, "-", ""), digits)


def _quote(texts: pa.Array) -> pa.Array:
    characters = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    if ((characters < ord(" ")) | (characters == ord('"')) | (characters == ord("\\"))).any():
        for character, escape in _ESCAPES:
            texts = pc.replace_substring(texts, character, escape)
        texts = pc.if_else(pc.match_substring_regex(texts, r"[\x00-\x1f]"), None, texts)
    return _join('"', texts, '"')


def _quoted(kernel: Kernel) -> Kernel:
    return lambda values: _quote(kernel(values))


def _to_json(values: Elements, type_: ValueType) -> pa.Array:
    return _by_kind(
        values, {**_json_kernels(type_), Kind.NULL: lambda nulls: pa.repeat("null", len(nulls))}, pa.string()
    )


def _enclose(values: Elements, brackets: str, write: Callable[[Elements], pa.Array]) -> pa.Array:
    """The texts of each container's elements, between brackets. One NULL among them makes it NULL."""
    inside, unfinished = elements_of(values.buffer, values.starts, may_leave_long=True)
    offsets = np.searchsorted(inside.owners, np.arange(len(values) + 1)).astype(np.int32)
    texts = write(inside) if len(inside) else pa.array([], pa.string())
    joined = _join(brackets[0], pc.binary_join(pa.ListArray.from_arrays(offsets, texts), ","), brackets[1])
    return _only(~np.isin(np.arange(len(values)), unfinished), joined)


def _arrays(element: ValueType, values: Elements) -> pa.Array:
    return _enclose(values, "[]", partial(_to_json, type_=element))


def _documents(values: Elements) -> pa.Array:
    def write(fields: Elements) -> pa.Array:
        return _join(_quote(fields.names().cast(pa.string())), ":", _to_json(fields, Plain.ANY))

    return _enclose(values, "{}", write)


def _structs(type_: StructOf, values: Elements) -> pa.Array:
    inside, _ = elements_of(values.buffer, values.starts)
    parts: list[pa.Array | str] = [pa.repeat("{", len(values))]
    for number, (name, member) in enumerate(type_.fields):
        found = inside.named(name)
        is_there = np.bincount(found.owners, minlength=len(values)) > 0
        texts = pc.if_else(is_there, _spread(_to_json(found, member), found.owners, len(values)), "null")
        parts += f"{',' * bool(number)}{json_encoding.encode(name)}:", texts
    return _join(*parts, "}")


_INTEGERS: Kernels = {
    Kind.INT32: lambda values: _numbers("<i4", values).cast(pa.int64()),
    Kind.INT64: partial(_numbers, "<i8"),
}
_NUMBERS: Kernels = {**_INTEGERS, Kind.DOUBLE: _tagged_doubles, Kind.DECIMAL: _decimal_texts}
_TEXTS: Kernels = {Kind.STRING: _strings, Kind.OBJECT_ID: _object_ids, Kind.BINARY: _uuids}
_SCALARS: dict[ValueType, Kernels] = {
    Plain.STRING: {**_TEXTS, **_INTEGERS},
    Plain.NUMBER: _NUMBERS,
    Plain.BOOLEAN: {Kind.BOOLEAN: _booleans},
    Plain.BINARY: {Kind.BINARY: _bytes},
    Plain.DATE: {Kind.DATE: _dates},
    Plain.TIMESTAMP: {Kind.DATE: _dates},
}
_JSON_SCALARS: dict[ValueType, Kernels] = {
    Plain.STRING: {kind: _quoted(kernel) for kind, kernel in _TEXTS.items()},
    Plain.NUMBER: _NUMBERS,
    Plain.BOOLEAN: {Kind.BOOLEAN: _booleans},
    Plain.TIMESTAMP: {Kind.DATE: _tagged_dates},
}


def _json_kernels(type_: ValueType) -> Kernels:
    """Kernels that write the tagged JSON of `json_encoding`. The server limits a document's depth."""
    if isinstance(type_, ListOf):
        return {Kind.ARRAY: partial(_arrays, type_.element)}
    if isinstance(type_, StructOf):
        return {Kind.DOCUMENT: partial(_structs, type_)}
    if type_ is not Plain.ANY:
        return _JSON_SCALARS.get(type_, {})
    scalars = {kind: kernel for each in _JSON_SCALARS.values() for kind, kernel in each.items()}
    return {**scalars, Kind.ARRAY: partial(_arrays, type_), Kind.DOCUMENT: _documents}


def _kernels(type_: ValueType, is_stored: bool) -> Kernels:
    physical = transferred_as(type_)
    if isinstance(type_, SourceDocument):
        return {}
    if isinstance(type_, Exact) or (type_ is Plain.TIMESTAMP and not is_stored):  # computed by the pipeline
        return _INTEGERS
    if physical is Plain.ANY:
        return _json_kernels(type_.declared if isinstance(type_, Converted) else physical)
    return _SCALARS.get(physical, {})
