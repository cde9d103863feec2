"""Target columns, and the check that each stores its values exactly. Servers would round or cut in silence."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.stored import SOURCE_TEXT, StoredType
from relix_dialects.types import MAX_DIGITS, ListOf, Mixed, Plain, ValueType, kind_of
from relix_federation.core.arrow.infinities import convert_finite
from relix_federation.core.errors import SourceError

NESTED = ("array", "struct", "any")
MICROSECOND_PLACES, NANOSECOND_PLACES = 6, 9

# The other kinds of value that each kind of column accepts.
_ALSO_TAKES = {
    "number": ("boolean",),
    "date": ("string", "timestamp"),
    "timestamp": ("string", "date"),
    "time": ("string",),
}
_TIMES = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "time": pa.time64("us"), "duration": pa.duration("us")}
_ZONE = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"


@dataclass(frozen=True)
class TargetColumn:
    """A column of the target table. `kind` is one of KINDS, or one of three more.

    Any value goes into `string` and `json`, as its text. `scalar` takes each as it is, and `unwritable` only NULL.
    """

    name: str
    kind: str
    native: str  # the backend's name for its type
    places: int | None = None  # of a number, or of a second; None is no limit
    float_bits: int | None = None  # a number is stored in binary floating point
    length: int | None = None  # in characters
    refused: tuple[str, str] | None = None  # a pattern of text that it would change, and how
    choices: tuple[str, ...] | None = None
    second_kind: str | None = None  # one more that it holds as it is
    has_hex_elements: bool = False  # it is given arrays of bytes, which JSON has as hexadecimal text
    nullable: bool = True  # may be left True where the backend refuses a NULL itself
    takes_only_null: str | None = None  # why, where it is given text but holds none
    is_generated: bool = False  # the table computes it, so a given value is only checked
    is_identity: bool = False  # it is GENERATED ALWAYS: it can be given for a new row, but never updated
    sequence: str | None = None  # that gives its default, as SQL names it

    @property
    def holds_months(self) -> bool:
        return self.kind == "duration" and self.native.lower() == "interval"

    def for_type(self, type_: ValueType) -> TargetColumn:
        """Specializes the column for values of a type. Raises if it does not accept them."""
        given_kind = kind_of(type_)
        kind = given_kind if given_kind == self.second_kind else self.kind
        if kind == "scalar" and isinstance(type_, Mixed) and not {*map(kind_of, type_.members)} & {*NESTED}:
            return self
        if kind == "scalar":
            kind = "string" if given_kind in (*NESTED, "null") else given_kind
        element = type_
        while isinstance(element, ListOf):
            element = element.element
        column = replace(self, kind=kind, has_hex_elements=kind == "array" and element is Plain.BINARY)
        refusal = column._refusal_of(given_kind)
        if refusal and given_kind != "string":
            raise SourceError(refusal)
        return replace(column, takes_only_null=refusal)  # a file's column with no value in it reads as text

    def with_type_of(self, other: TargetColumn) -> TargetColumn:
        """The column once it has been altered to another's type."""
        return replace(other, nullable=self.nullable, is_identity=self.is_identity, sequence=self.sequence)

    def for_source_text(self, stored: StoredType) -> TargetColumn:
        """Specializes the column for the source text of a stored type, which the server parses."""
        return replace(self, kind=SOURCE_TEXT)

    def _refusal_of(self, given_kind: str) -> str | None:
        if self.kind in ("string", "json") or given_kind in ("null", self.kind, *_ALSO_TAKES.get(self.kind, ())):
            return None
        if self.kind == "unwritable":
            return f"column '{self.name}' is {self.native}, which might change a value, so it is not written"
        given = "values of several types" if given_kind == "any" else f"a {given_kind.upper()}"
        return f"column '{self.name}' is {self.native}, which does not hold {given}; cast the values first"

    def refuse_values_of_another_kind(self, values: pa.Array) -> None:
        if self.takes_only_null and values.null_count < len(values):
            raise SourceError(self.takes_only_null)

    def refuse(self, value: object, fate: str) -> NoReturn:
        shown = (
            repr(value) if isinstance(value, str) else f"X'{value.hex()}'" if isinstance(value, bytes) else str(value)
        )
        shown = shown if len(shown) <= 80 else f"{shown[:80]}…"
        raise SourceError(f"column '{self.name}' is {self.native}, so {shown} {fate}")


def new_column_kind(type_: ValueType) -> str:
    """The kind of a new column, where the backend has no nested types."""
    return "json" if kind_of(type_) in NESTED else "string" if type_ is Plain.NULL else kind_of(type_)


def new_native_type(natives: Mapping[str, str], kind: str, name: str) -> str:
    """The type of a new column, from a backend's table of the kinds that it supports."""
    if kind not in natives:
        raise SourceError(f"column '{name}' is a {kind.upper()}, which this database has no type for; cast it first")
    return natives[kind]


def convert_for_target(values: pa.Array, column: TargetColumn) -> pa.Array:
    """Checks the values and converts them to the target column's kind. A timestamp is in UTC, without a zone."""
    if values.null_count and not column.nullable:
        raise SourceError(
            f"column '{column.name}' does not hold NULL; give a value, or drop the column for its default"
        )
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    if column.kind == "number":
        return _convert_numbers(values.cast(pa.int64()) if pa.types.is_boolean(values.type) else values, column)
    if column.kind in _TIMES:
        return convert_finite(values, lambda finite: _convert_times(finite, column))
    if column.kind in ("string", "json"):
        _check_text(values, column)
    return values


def _refuse_any(values: pa.Array, wrong: pa.Array, column: TargetColumn, fate: str) -> None:
    if wrong.true_count:
        column.refuse(values.filter(wrong)[0].as_py(), fate)


def _check_text(values: pa.Array, column: TargetColumn) -> None:
    if column.length is not None and pc.max(lengths := pc.utf8_length(values)).as_py() > column.length:
        _refuse_any(values, pc.greater(lengths, column.length), column, "would be cut")
    if column.refused:
        _refuse_any(values, pc.match_substring_regex(values, column.refused[0]), column, column.refused[1])
    if column.choices is not None:
        present = values.drop_null()
        _refuse_any(present, pc.invert(pc.is_in(present, pa.array(column.choices))), column, "is not one of its values")


def _convert_numbers(values: pa.Array, column: TargetColumn) -> pa.Array:
    """A float stands for its shortest text, on the way in as on the way out."""
    is_float = pa.types.is_floating(values.type)
    if column.float_bits and not (is_float and column.float_bits == 64):
        stored = values.cast(pa.string()).cast(pa.float32() if column.float_bits == 32 else pa.float64())
        _require_lossless(values, stored.cast(pa.string()), column, lambda a, b: Decimal(a) == Decimal(b) or a == b)
    if column.places is None or pa.types.is_integer(values.type):
        return values
    if is_float:
        _require_lossless(
            values, values.cast(pa.string()), column, lambda text, _: _places(Decimal(text)) <= (column.places or 0)
        )
        return values if column.float_bits else _as_decimals(values, column)
    if values.type.scale <= column.places:
        return values
    _refuse_any(
        values, pc.not_equal(pc.round(_widen(values), column.places), _widen(values)), column, "would be rounded"
    )
    return values.cast(pa.decimal128(MAX_DIGITS, column.places))


def _widen(values: pa.Array) -> pa.Array:
    """Adds one digit of precision, which rounding may need."""
    return values.cast(pa.decimal256(MAX_DIGITS + 1, values.type.scale))


def _places(number: Decimal) -> float:
    """The decimal places of a float's shortest text, which has no zeros at its end."""
    return -int(number.as_tuple().exponent) if number.is_finite() else float("inf")


def _require_lossless(
    values: pa.Array, stored: pa.Array, column: TargetColumn, is_kept: Callable[[str, str], bool]
) -> None:
    """Compares texts that Arrow cannot compare as numbers. Up to 15 digits, any double keeps them."""
    texts = values.cast(pa.string())
    if column.float_bits and column.places is None:
        short = 15 if column.float_bits == 64 else 6
        digits = pc.replace_substring_regex(texts, r"^[-0.]+|\.|0+$", "")
        may_round = pc.or_(pc.greater(pc.utf8_length(digits), short), pc.match_substring_regex(texts, "[eE]"))
        texts, stored = texts.filter(may_round), stored.filter(may_round)
    for text, kept in zip(texts.to_pylist(), stored.to_pylist(), strict=True):
        if text is not None and not is_kept(text, kept):
            column.refuse(Decimal(text), "would be rounded")


def _as_decimals(values: pa.Array, column: TargetColumn) -> pa.Array:
    texts = values.cast(pa.string()).to_pylist()
    try:
        return pa.array([each and Decimal(each) for each in texts], pa.decimal128(MAX_DIGITS, column.places))
    except pa.ArrowInvalid:
        column.refuse(pc.max(pc.abs(values)).as_py(), "does not fit")


def _convert_times(values: pa.Array, column: TargetColumn) -> pa.Array:
    if pa.types.is_string(values.type):
        values = _parse_times(values, column)
    if getattr(values.type, "unit", None) == "ns":
        if column.places == NANOSECOND_PLACES:
            return values
        counts = values.view(pa.int64())
        if (is_fine := pc.not_equal(pc.multiply(pc.divide(counts, 1000), 1000), counts)).true_count:
            shown = values.filter(is_fine).cast(pa.string())[0].as_py()
            column.refuse(shown, "would lose its nanoseconds; DATE_TRUNC('microsecond', t) drops them")
    if column.kind == "date" and pa.types.is_timestamp(values.type):
        days = values.cast(pa.date32())
        _refuse_any(values, pc.not_equal(days.cast(values.type), values), column, "would lose its time of day")
    values = values.cast(_TIMES[column.kind])
    if column.kind != "date" and column.places is not None and column.places < MICROSECOND_PLACES:
        counts, tick = values.view(pa.int64()), 10 ** (MICROSECOND_PLACES - column.places)
        _refuse_any(
            values, pc.not_equal(pc.multiply(pc.divide(counts, tick), tick), counts), column, "would be rounded"
        )
    return values


def _parse_times(texts: pa.Array, column: TargetColumn) -> pa.Array:
    """Parses ISO text, such as an inline table's dates."""

    def read(part: pa.Array) -> Any:
        if column.kind == "time":
            return pc.replace_substring_regex(part, "^", "1970-01-01T").cast(pa.timestamp("us")).cast(pa.time64("us"))
        zoned = pc.match_substring_regex(part, _ZONE)
        with_zone, without = pc.if_else(zoned, part, None), pc.if_else(zoned, None, part)
        moment = pa.timestamp("us")
        return pc.coalesce(with_zone.cast(pa.timestamp("us", "UTC")).cast(moment), without.cast(moment))

    try:
        return read(texts)
    except pa.ArrowInvalid as error:
        raise SourceError(f"column '{column.name}' is {column.native}, and takes only ISO text: {error}") from None
