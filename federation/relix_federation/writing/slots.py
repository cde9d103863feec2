"""A target's columns, and the check that each holds its values exactly. Servers would round or cut in silence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.types import MAX_DIGITS, Plain, ValueType, kind_of
from relix_federation.errors import SourceError

NESTED = ("array", "struct", "any")
MICROSECOND_PLACES = 6

# What each kind of column takes beside its own kind.
_ALSO_TAKES = {
    "number": ("boolean",),
    "date": ("string", "timestamp"),
    "timestamp": ("string", "date"),
    "time": ("string",),
}
_TIMES = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "time": pa.time64("us"), "duration": pa.duration("us")}
_ZONE = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"


@dataclass(frozen=True)
class Slot:
    """One column. `kind` is one of KINDS, or one of three more.

    Any value goes into `string` and `json`, as its text. `scalar` takes each as it is, and `unwritable` only NULL.
    """

    name: str
    kind: str
    native: str  # the backend's name for its type
    places: int | None = None  # of a number, or of a second; None is no limit
    float_bits: int | None = None  # a number is held in binary floating point
    length: int | None = None  # in characters
    refused: tuple[str, str] | None = None  # a pattern of text that it would change, and how
    choices: tuple[str, ...] | None = None
    second_kind: str | None = None  # one more that it holds as it is
    nullable: bool = True  # may be left True where the backend refuses a NULL itself

    def holding(self, type_: ValueType) -> Slot:
        """As it is for values of a type, if it takes them."""
        own = kind_of(type_)
        kind = own if own == self.second_kind else self.kind
        if kind == "scalar":
            kind = "string" if own in (*NESTED, "null") else own
        slot = replace(self, kind=kind)
        slot._check_kind(own)
        return slot

    def _check_kind(self, own: str) -> None:
        if self.kind in ("string", "json") or own in ("null", self.kind, *_ALSO_TAKES.get(self.kind, ())):
            return
        if self.kind == "unwritable":
            raise SourceError(
                f"column '{self.name}' is {self.native}, which might change a value, so it is not written"
            )
        given = "values of several types" if own == "any" else f"a {own.upper()}"
        raise SourceError(f"column '{self.name}' is {self.native}, which does not hold {given}; cast the values first")

    def refuse(self, value: object, fate: str) -> NoReturn:
        shown = repr(value) if isinstance(value, str) else str(value)
        shown = shown if len(shown) <= 80 else f"{shown[:80]}…"
        raise SourceError(f"column '{self.name}' is {self.native}, so {shown} {fate}")


def slot_kind(type_: ValueType) -> str:
    """Of a new column, where the backend has no nested types."""
    return "json" if kind_of(type_) in NESTED else "string" if type_ is Plain.NULL else kind_of(type_)


def fitted(values: pa.Array, slot: Slot) -> pa.Array:
    """The values, in a type of the slot's own kind. A timestamp is in UTC, without a zone."""
    if values.null_count and not slot.nullable:
        raise SourceError(f"column '{slot.name}' does not hold NULL; give a value, or drop the column for its default")
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    if slot.kind == "number":
        return _numbers(values.cast(pa.int64()) if pa.types.is_boolean(values.type) else values, slot)
    if slot.kind in _TIMES:
        return _times(values, slot)
    if slot.kind in ("string", "json"):
        _check_text(values, slot)
    return values


def _refuse_any(values: pa.Array, wrong: pa.Array, slot: Slot, fate: str) -> None:
    if wrong.true_count:
        slot.refuse(values.filter(wrong)[0].as_py(), fate)


def _check_text(values: pa.Array, slot: Slot) -> None:
    if slot.length is not None and pc.max(lengths := pc.utf8_length(values)).as_py() > slot.length:
        _refuse_any(values, pc.greater(lengths, slot.length), slot, "would be cut")
    if slot.refused:
        _refuse_any(values, pc.match_substring_regex(values, slot.refused[0]), slot, slot.refused[1])
    if slot.choices is not None:
        present = values.drop_null()
        _refuse_any(present, pc.invert(pc.is_in(present, pa.array(slot.choices))), slot, "is not one of its values")


def _numbers(values: pa.Array, slot: Slot) -> pa.Array:
    """A float stands for its shortest text, on the way in as on the way out."""
    is_float = pa.types.is_floating(values.type)
    if slot.float_bits and not (is_float and slot.float_bits == 64):
        held = values.cast(pa.string()).cast(pa.float32() if slot.float_bits == 32 else pa.float64())
        _require(values, held.cast(pa.string()), slot, lambda a, b: Decimal(a) == Decimal(b) or a == b)
    if slot.places is None or pa.types.is_integer(values.type):
        return values
    if is_float:
        _require(values, values.cast(pa.string()), slot, lambda text, _: _places(Decimal(text)) <= (slot.places or 0))
        return values if slot.float_bits else _as_decimals(values, slot)
    if values.type.scale <= slot.places:
        return values
    _refuse_any(
        values, pc.not_equal(pc.round(_widened(values), slot.places), _widened(values)), slot, "would be rounded"
    )
    return values.cast(pa.decimal128(MAX_DIGITS, slot.places))


def _widened(values: pa.Array) -> pa.Array:
    """Rounding may need one more digit."""
    return values.cast(pa.decimal256(MAX_DIGITS + 1, values.type.scale))


def _places(number: Decimal) -> float:
    """Of a float's shortest text, which has no zeros at its end."""
    return -int(number.as_tuple().exponent) if number.is_finite() else float("inf")


def _require(values: pa.Array, held: pa.Array, slot: Slot, is_kept: Callable[[str, str], bool]) -> None:
    """Compares texts that Arrow cannot compare as numbers. Up to 15 digits, any double keeps them."""
    texts = values.cast(pa.string())
    if slot.float_bits and slot.places is None:
        short = 15 if slot.float_bits == 64 else 6
        digits = pc.replace_substring_regex(texts, r"^[-0.]+|\.|0+$", "")
        doubtful = pc.or_(pc.greater(pc.utf8_length(digits), short), pc.match_substring_regex(texts, "[eE]"))
        texts, held = texts.filter(doubtful), held.filter(doubtful)
    for text, kept in zip(texts.to_pylist(), held.to_pylist(), strict=True):
        if text is not None and not is_kept(text, kept):
            slot.refuse(Decimal(text), "would be rounded")


def _as_decimals(values: pa.Array, slot: Slot) -> pa.Array:
    texts = values.cast(pa.string()).to_pylist()
    try:
        return pa.array([each and Decimal(each) for each in texts], pa.decimal128(MAX_DIGITS, slot.places))
    except pa.ArrowInvalid:
        slot.refuse(pc.max(pc.abs(values)).as_py(), "does not fit")


def _times(values: pa.Array, slot: Slot) -> pa.Array:
    if pa.types.is_string(values.type):
        values = _read_times(values, slot)
    if slot.kind == "date" and pa.types.is_timestamp(values.type):
        days = values.cast(pa.date32())
        _refuse_any(values, pc.not_equal(days.cast(values.type), values), slot, "would lose its time of day")
    values = values.cast(_TIMES[slot.kind])
    if slot.kind != "date" and slot.places is not None and slot.places < MICROSECOND_PLACES:
        counts, tick = values.view(pa.int64()), 10 ** (MICROSECOND_PLACES - slot.places)
        _refuse_any(values, pc.not_equal(pc.multiply(pc.divide(counts, tick), tick), counts), slot, "would be rounded")
    return values


def _read_times(texts: pa.Array, slot: Slot) -> pa.Array:
    """ISO text, as an inline table's dates are."""

    def read(part: pa.Array) -> Any:
        if slot.kind == "time":
            return pc.replace_substring_regex(part, "^", "1970-01-01T").cast(pa.timestamp("us")).cast(pa.time64("us"))
        zoned = pc.match_substring_regex(part, _ZONE)
        with_zone, without = pc.if_else(zoned, part, None), pc.if_else(zoned, None, part)
        moment = pa.timestamp("us")
        return pc.coalesce(with_zone.cast(pa.timestamp("us", "UTC")).cast(moment), without.cast(moment))

    try:
        return read(texts)
    except pa.ArrowInvalid as error:
        raise SourceError(f"column '{slot.name}' is {slot.native}, and takes only ISO text: {error}") from None
