"""Physical types: how values of the language's types are represented at run time."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

MAX_DIGITS = 38
# A number of up to this many digits is the shortest text of its nearest double.
FLOAT_DIGITS = 15


class Plain(Enum):
    """The scalar types that have no parameter. `type_records` has the facts of each."""

    NULL = "null"  # every value is NULL
    FLOAT = "float"
    STRING = "string"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"  # in UTC, stored without a zone
    DURATION = "duration"
    BINARY = "binary"
    # A TIME and a TIMESTAMP in nanoseconds, only where a source or a literal has them. The latter spans 1678 to 2261.
    TIME_NS = "time_ns"
    TIMESTAMP_NS = "timestamp_ns"
    # These two are DuckDB INTERVALs, whose parts survive while it compares them by length, a month counting 30 days.
    TIMESTAMPTZ = "timestamptz"
    DURATION_MONTHS = "duration_months"  # a DURATION that may have calendar months, only where some value has them
    # Two that only a source has. They are transferred as text, and are typed once all their values are here.
    NUMBER = "number"  # exact, of unknown width and scale
    ANY = "any"  # JSON text


@dataclass(frozen=True)
class Exact:
    """A number with at most `whole` digits before the point and `scale` after it.

    In a pushed query the two may add up to more than 38. An `integer` is represented in 64 bits or fewer.
    """

    whole: int
    scale: int = 0
    integer: bool = False

    @property
    def precision(self) -> int:
        return max(1, self.whole + self.scale)


@dataclass(frozen=True)
class ListOf:
    element: ValueType


@dataclass(frozen=True)
class StructOf:
    """Structs that all have these fields, in this order. In DuckDB the fields are called f0, f1, …"""

    fields: tuple[tuple[str, ValueType], ...]


@dataclass(frozen=True)
class MapOf:
    """Structs whose fields differ from one to the next: a list of (key, value) in field order."""

    value: ValueType


@dataclass(frozen=True)
class Forest:
    """An array of structs that have the fields of `row` and then, as `name`, such an array again, to any depth.

    It is flat, a list of (level, row): each row comes just before those below it, and the top level is 0.
    """

    row: StructOf
    name: str

    @property
    def held(self) -> ListOf:
        return ListOf(StructOf((("level", COUNT), ("row", self.row))))

    @property
    def opened(self) -> ListOf:
        return ListOf(StructOf((*self.row.fields, (self.name, self))))


@dataclass(frozen=True)
class Mixed:
    """Values of several kinds: a struct with a field for each, named by `kind_of`, of which exactly one is set.

    NULL is a NULL struct. There are two members or more, of different kinds, in the order of KINDS.
    """

    members: tuple[ValueType, ...]


@dataclass(frozen=True)
class Converted:
    """A source's column, transferred as `stored` and made `declared` only here, so the source cannot compute on it.

    `label` names the column in an error. If the source can take it apart, `parts` has the types that it then reads a
    struct's fields in, or an array's elements.
    """

    stored: ValueType
    declared: ValueType
    label: str
    parts: tuple[ValueType, ...] = ()


ValueType = Plain | Exact | ListOf | StructOf | MapOf | Forest | Mixed | Converted

IN_NANOSECONDS: dict[ValueType, ValueType] = {Plain.TIME: Plain.TIME_NS, Plain.TIMESTAMP: Plain.TIMESTAMP_NS}
IN_MICROSECONDS = {fine: coarse for coarse, fine in IN_NANOSECONDS.items()}

_NOT_KINDS = (Plain.NULL, Plain.FLOAT, Plain.NUMBER, Plain.ANY, Plain.DURATION_MONTHS, *IN_MICROSECONDS)
# In the order in which a mixed value has them.
KINDS = ("number", *(each.value for each in Plain if each not in _NOT_KINDS), "array", "struct")

INT32 = Exact(10, integer=True)
INT64 = Exact(19, integer=True)
# No relation has 10¹⁵ rows. A tight bound keeps arithmetic on counts in 64 bits.
COUNT = Exact(15, integer=True)


def exact(whole: int, scale: int = 0) -> Exact:
    """The cheapest type for such numbers."""
    return Exact(whole, scale, integer=scale == 0 and whole <= 18)


def is_whole(type_: ValueType) -> bool:
    return isinstance(type_, Exact) and type_.scale == 0


def is_number(type_: ValueType) -> bool:
    return isinstance(type_, Exact) or type_ in (Plain.FLOAT, Plain.NUMBER)


def is_final(type_: ValueType) -> bool:
    """Whether a type is resolved at every depth."""
    match type_:
        case ListOf():
            return is_final(type_.element)
        case MapOf():
            return is_final(type_.value)
        case StructOf():
            return all(is_final(part) for _, part in type_.fields)
    return type_ not in (Plain.NUMBER, Plain.ANY) and not isinstance(type_, Converted)


def kind_of(type_: ValueType) -> str:
    """One of KINDS; `null` or `any` where the values have no one kind."""
    match type_:
        case Exact() | Plain.FLOAT:
            return "number"
        case ListOf() | Forest():
            return "array"
        case StructOf() | MapOf():
            return "struct"
        case Mixed():
            return "any"
        case Converted():
            return kind_of(type_.declared)
        case Plain.TIME_NS | Plain.TIMESTAMP_NS:
            return kind_of(IN_MICROSECONDS[type_])
        case Plain.DURATION_MONTHS:
            return "duration"
    return type_.name.lower()
