"""Schema evolution: the wider type that a table's column needs for a load's values, if it needs one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from relix_dialects.stored import StoredType
from relix_dialects.types import INT64, MAX_DIGITS, Exact, Plain, ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.target_columns import MICROSECOND_PLACES, TargetColumn, convert_for_target

# A type as `Writer.new_column` takes it.
NewType = tuple[ValueType, StoredType]

_ANYWHERE = StoredType("", "")
_INTEGER_BITS = (16, 32, 64)


@dataclass
class ColumnFit:
    """Measures the values for an existing column, whose type is `stored`. `source` is their own, if they are carried.

    A column is widened only for values that need it, and then as far as their source's type, so that once is enough.
    """

    column: TargetColumn
    stored: StoredType
    source: StoredType | None
    _least: Decimal = Decimal(0)
    _greatest: Decimal = Decimal(0)
    _places: int = 0
    _length: int = 0
    _is_too_fine: bool = False  # for a 32-bit float, a date or a time

    def add(self, values: pa.Array) -> None:
        column = self.column
        if values.null_count == len(values):
            return
        if column.kind == "number" and column.places is not None and not column.float_bits:
            self._add_numbers(values.cast(pa.int8()) if pa.types.is_boolean(values.type) else values)
        elif column.kind in ("string", "binary") and (column.length or self.stored.length):
            # MySQL's TEXT types count bytes, which are also quicker to count.
            length = pc.max(pc.binary_length(values)).as_py()
            if column.kind == "string" and self.stored.length and length > self.stored.length:
                length = pc.max(pc.utf8_length(values)).as_py()
            self._length = max(self._length, length)
        elif finer := self._finer_column(values):
            self._is_too_fine |= not _takes(column, values) and _takes(finer, values)

    def _add_numbers(self, values: pa.Array) -> None:
        if pa.types.is_floating(values.type):
            texts = values.filter(pc.is_finite(values)).unique().cast(pa.string()).to_pylist()
            numbers = list(map(Decimal, texts))
            self._places = max([self._places, *(-int(each.as_tuple().exponent) for each in numbers)])
        else:
            numbers = [Decimal(each.as_py()) for each in pc.min_max(values).values()]
        if pa.types.is_decimal(values.type) and values.type.scale > max(self._places, self.column.places or 0):
            fractions = pc.replace_substring_regex(pc.abs(values).unique().cast(pa.string()), r"^\d*\.?0*$|^0E.*", "0")
            exponents = (Decimal(each).as_tuple() for each in fractions.drop_null().unique().to_pylist())
            self._places = max([self._places, *(_places_of(each.digits, int(each.exponent)) for each in exponents)])
        self._least, self._greatest = min([self._least, *numbers]), max([self._greatest, *numbers])

    def _finer_column(self, values: pa.Array) -> TargetColumn | None:
        column = self.column
        if column.float_bits == 32:
            return replace(column, float_bits=64)
        if column.kind == "date" and not pa.types.is_date(values.type):
            return replace(column, kind="timestamp", places=None)
        if column.kind in ("time", "timestamp") and column.places is not None and column.places < MICROSECOND_PLACES:
            return replace(column, places=None)
        return None

    def wider_type(self) -> NewType | None:
        column, stored, source = self.column, self.stored, self.source or _ANYWHERE
        if self._is_too_fine and column.float_bits:
            return Plain.FLOAT, replace(_ANYWHERE, float_bits=64)
        if self._is_too_fine:
            type_ = Plain.TIME if column.kind == "time" else Plain.TIMESTAMP
            return type_, replace(_ANYWHERE, places=MICROSECOND_PLACES, zoned=bool(stored.zoned))
        if (length := stored.length or column.length) and self._length > length:
            # Doubling spares a change on each night that a value grows.
            longer = max(self._length, source.length or 2 * length) if stored.length else None
            return Plain.STRING if column.kind == "string" else Plain.BINARY, replace(_ANYWHERE, length=longer)
        return self._wider_number(source) if column.kind == "number" and column.places is not None else None

    def _wider_number(self, source: StoredType) -> NewType | None:
        stored, is_whole = self.stored, not self._places
        if not stored.digits and not stored.integer_bits:  # SQLite's integers
            stored = replace(stored, integer_bits=_INTEGER_BITS[-1])
        if stored.integer_bits and is_whole:
            if self._is_within(stored.integer_bits, stored.unsigned):
                return None
            unsigned = stored.unsigned and self._least >= 0
            for bits in _INTEGER_BITS:
                is_wider = bits > stored.integer_bits and bits >= min(source.integer_bits or 0, _INTEGER_BITS[-1])
                if is_wider and self._is_within(bits, unsigned):
                    return INT64, replace(_ANYWHERE, integer_bits=bits, unsigned=unsigned)
        precision, scale = stored.digits or (len(str(2 ** ((stored.integer_bits or 0) - (not stored.unsigned)))), 0)
        largest = int(max(self._least.copy_abs(), self._greatest))
        whole = max(precision - scale, len(str(largest)) if largest else 0)
        if stored.digits and whole == precision - scale and self._places <= scale:
            return None
        scale = max(scale, self._places)
        if source.digits:
            roomy = max(whole, source.digits[0] - source.digits[1]), max(scale, source.digits[1])
            whole, scale = roomy if sum(roomy) <= MAX_DIGITS else (whole, scale)
        if whole + scale > MAX_DIGITS:
            return None
        return Exact(whole, scale), replace(_ANYWHERE, digits=(whole + scale, scale))

    def _is_within(self, bits: int, unsigned: bool) -> bool:
        least = 0 if unsigned else -(2 ** (bits - 1))
        return bool(least <= self._least and self._greatest < least + 2**bits)

    def describe_misfit(self) -> str:
        """Why the column needs its `wider_type`, where `convert_for_target` leaves that to the server."""
        value = f"a value of {self._length} bytes" if self._length else max(self._least, self._greatest, key=abs)
        return f"column '{self.column.name}' is {self.column.native}, so {value} does not fit"


def _places_of(digits: tuple[int, ...], exponent: int) -> int:
    text = "".join(map(str, digits))
    return -exponent - (len(text) - len(text.rstrip("0"))) if any(digits) else 0


def _takes(column: TargetColumn, values: pa.Array) -> bool:
    try:
        convert_for_target(values, replace(column, nullable=True))
    except SourceError:
        return False
    return True
