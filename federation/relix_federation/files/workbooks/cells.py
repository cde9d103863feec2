"""A sheet's column in Arrow. Each cell has its own type, so there is an array for each type met."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.types import Plain
from relix_federation.core.arrow.arrow_types import to_arrow_type

_TYPES: dict[type, Plain] = {
    **dict.fromkeys((float, int), Plain.FLOAT),
    str: Plain.STRING,
    bool: Plain.BOOLEAN,
    date: Plain.DATE,
    datetime: Plain.TIMESTAMP,
    time: Plain.TIME,
    timedelta: Plain.DURATION,
}
_ARROW = {each: to_arrow_type(each) for each in _TYPES.values()} | {
    Plain.TIMESTAMP: pa.timestamp("us"),
    Plain.DURATION: pa.duration("us"),
}
# The key of the cells that hold an error, such as #DIV/0!, which are kept as its text.
ERROR = Plain.NULL


@dataclass(frozen=True)
class Cells:
    """At each position at most one of the `parts` has a value. None of them is all NULL."""

    count: int
    parts: Mapping[Plain, pa.Array]

    @staticmethod
    def of_values(values: Sequence[Any]) -> Cells:
        classes = set(map(type, values)) - {type(None)}
        types = {_TYPES.get(each, ERROR) for each in classes}
        if len(types) == 1 and ERROR not in types:
            return Cells(len(values), {each: _to_arrow(values, each) for each in types})
        objects, parts = np.array(values, object), {}
        class_ids = np.fromiter(map(id, map(type, values)), np.uint64, len(values))
        for each in sorted(types, key=list(Plain).index):
            is_own = np.isin(class_ids, [id(own) for own in classes if _TYPES.get(own, ERROR) is each])
            found = objects[is_own].tolist()
            dense = pa.array([error.value for error in found], pa.string()) if each is ERROR else _to_arrow(found, each)
            parts[each] = dense.take(pa.array(np.cumsum(is_own) - 1, mask=~is_own))
        return Cells(len(values), parts)

    @staticmethod
    def concatenate(columns: Sequence[Cells]) -> Cells:
        if len(columns) == 1:
            return columns[0]
        types = {key: part.type for each in columns for key, part in each.parts.items()}
        parts = {
            key: pa.concat_arrays([each.parts.get(key, pa.nulls(each.count, type_)) for each in columns])
            for key, type_ in types.items()
        }
        return Cells(sum(each.count for each in columns), parts)

    def filter(self, keep: pa.Array) -> Cells:
        return _without_empty_parts(keep.true_count, {key: part.filter(keep) for key, part in self.parts.items()})

    def without(self, nulls: Sequence[str], *, blanks: bool) -> Cells:
        """The cells with NULL for those whose text is one of `nulls`, and with `blanks`, for blank text."""
        parts = dict(self.parts)
        for key, part in self.parts.items():
            if markers := [each.strip() for each in nulls] + [""] * (blanks and key is Plain.STRING):
                is_marker = pc.is_in(pc.utf8_trim_whitespace(to_text(part, key)), pa.array(markers, pa.string()))
                parts[key] = pc.if_else(is_marker, None, part)
        return _without_empty_parts(self.count, parts)

    def texts(self) -> pa.Array:
        texts = [to_text(part, key) for key, part in self.parts.items()]
        return pc.coalesce(*texts) if texts else pa.nulls(self.count, pa.string())


def _without_empty_parts(count: int, parts: Mapping[Plain, pa.Array]) -> Cells:
    return Cells(count, {key: part for key, part in parts.items() if part.null_count < count})


def _to_arrow(values: Sequence[Any], type_: Plain) -> pa.Array:
    return pa.array(values, _ARROW[type_])


def to_text(values: pa.Array, type_: Plain) -> pa.Array:
    """Values of one type in the language's own text. A number has its shortest, without an exponent."""
    if type_ in (Plain.STRING, ERROR):
        return values
    if type_ is Plain.DURATION:
        micros = values.cast(pa.int64()).cast(pa.decimal128(19, 0))
        seconds = pc.abs(micros).view(pa.decimal128(19, 6)).cast(pa.string())
        starts = pc.if_else(pc.less(micros, 0), "-PT", "PT")
        return pc.binary_join_element_wise(starts, _without_zeros(seconds), "S", "")
    texts = values.cast(pa.string())
    if type_ is Plain.TIMESTAMP:
        return pc.replace_substring(_without_zeros(texts), " ", "T")
    if type_ is Plain.TIME:
        return _without_zeros(texts)
    if type_ is Plain.FLOAT and (has_exponent := pc.match_substring(texts, "e").fill_null(False)).true_count:
        plain = [f"{Decimal(each):f}" for each in texts.filter(has_exponent).to_pylist()]
        return pc.replace_with_mask(texts, has_exponent, pa.array(plain, pa.string()))
    return texts


def _without_zeros(texts: pa.Array) -> pa.Array:
    """Texts that end in a fraction, without the zeros that end it."""
    return pc.utf8_rtrim(pc.utf8_rtrim(texts, "0"), ".")
