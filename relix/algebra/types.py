"""The language's types. Their physical types are in `relix_dialects.types`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from relix.errors import ParseError, Span
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import MAX_DIGITS, kind_of


class ScalarType(Enum):
    NUMBER = "N"
    STRING = "S"
    BOOLEAN = "B"
    DATE = "D"
    TIME = "T"
    TIMESTAMP = "TS"
    DURATION = "DUR"
    BINARY = "BIN"
    TIMESTAMPTZ = "TSZ"
    ANY = "?"

    @property
    def code(self) -> str:
        return self.value

    def __str__(self) -> str:
        return self.name.lower()

    __repr__ = __str__


@dataclass(frozen=True)
class ArrayType:
    element: Type

    @property
    def code(self) -> str:
        return f"[{self.element.code}]"

    def __str__(self) -> str:
        return f"array<{self.element}>"


@dataclass(frozen=True)
class StructType:
    fields: tuple[tuple[str, Type], ...]

    @cached_property
    def width(self) -> int:
        return sum(width_of(type_) for _, type_ in self.fields)

    @property
    def code(self) -> str:
        return "{" + ",".join(f"{name}:{type_.code}" for name, type_ in self.fields) + "}"

    def __str__(self) -> str:
        return "struct{" + ", ".join(f"{name}: {type_}" for name, type_ in self.fields) + "}"


@dataclass(frozen=True)
class SizedNumber:
    """A NUMBER with a stated representation, as a schema or a CAST writes it. No heading of an expression has one."""

    name: str  # one of SIZED_NUMBERS
    precision: int = 0
    scale: int = 0

    code = "N"

    def __str__(self) -> str:
        return self.name.lower() + f"({self.precision}, {self.scale})" * (self.name == "DECIMAL")


Type = ScalarType | ArrayType | StructType | SizedNumber

# A product of a view with itself, or a struct of one column twice, doubles a row. Thirty doublings fill any memory.
MAX_WIDTH = 100_000


def width_of(type_: Type) -> int:
    """One for a value, and one for each field inside it, at any depth."""
    while isinstance(type_, ArrayType):
        type_ = type_.element
    return 1 + type_.width if isinstance(type_, StructType) else 1


SIZED_NUMBERS = ("INTEGER", "DECIMAL", "DOUBLE")
_DECIMAL_HINT = f"write DECIMAL(p, s), with 1 to {MAX_DIGITS} digits in all, of which s follow the point"
_SIZED_NUMBER = re.compile(
    rf"(?i)({'|'.join(SIZED_NUMBERS)})\s*(?:\(\s*([0-9]{{1,9}})\s*(?:,\s*([0-9]{{1,9}})\s*)?\))?"
)

NUMBER = ScalarType.NUMBER
STRING = ScalarType.STRING
BOOLEAN = ScalarType.BOOLEAN
DATE = ScalarType.DATE
TIME = ScalarType.TIME
TIMESTAMP = ScalarType.TIMESTAMP
TIMESTAMPTZ = ScalarType.TIMESTAMPTZ
DURATION = ScalarType.DURATION
BINARY = ScalarType.BINARY
ANY = ScalarType.ANY

TEMPORAL = (DATE, TIME, TIMESTAMP, DURATION)
INSTANTS = (TIMESTAMP, TIMESTAMPTZ)
# The types that compare with a STRING which spells one of their values.
READ_FROM_TEXT = frozenset({BOOLEAN, *(ScalarType[kind_of(each).upper()] for each in TEXT_FORMS)})

# Every legal pairing of operands, with its result.
ARITHMETIC: dict[tuple[Type, str, Type], ScalarType] = {
    **{(NUMBER, operator, NUMBER): NUMBER for operator in "+-*/"},
    (STRING, "+", STRING): STRING,
    (BINARY, "+", BINARY): BINARY,
    **{(a, "-", b): DURATION for a in INSTANTS for b in INSTANTS},
    (TIMESTAMPTZ, "+", DURATION): TIMESTAMPTZ,
    (DURATION, "+", TIMESTAMPTZ): TIMESTAMPTZ,
    (TIMESTAMPTZ, "-", DURATION): TIMESTAMPTZ,
    (DATE, "-", DATE): DURATION,
    (TIMESTAMP, "+", DURATION): TIMESTAMP,
    (DURATION, "+", TIMESTAMP): TIMESTAMP,
    (TIMESTAMP, "-", DURATION): TIMESTAMP,
    (DATE, "+", DURATION): TIMESTAMP,
    (DURATION, "+", DATE): TIMESTAMP,
    (DATE, "-", DURATION): TIMESTAMP,
    (TIME, "+", DURATION): TIME,
    (DURATION, "+", TIME): TIME,
    (TIME, "-", DURATION): TIME,
    (DURATION, "+", DURATION): DURATION,
    (DURATION, "-", DURATION): DURATION,
    (DURATION, "*", NUMBER): DURATION,
    (NUMBER, "*", DURATION): DURATION,
    (DURATION, "/", NUMBER): DURATION,
    (DURATION, "/", DURATION): NUMBER,
}


def operand_coercions(left: Type, operator: str, right: Type) -> list[tuple[Type, Type]]:
    """The legal coercions of two operands: none, or text read as the temporal value that it spells."""
    if (left, operator, right) in ARITHMETIC:
        return [(left, right)]
    lefts, rights = (TEMPORAL if side is STRING else (side,) for side in (left, right))
    return [(a, b) for a in lefts for b in rights if (a, operator, b) in ARITHMETIC]


def common_type_or_any(types: Iterable[Type]) -> Type:
    """The type that all have, else ANY."""
    distinct = set(types)
    return distinct.pop() if len(distinct) == 1 else ANY


def read_sized_number(text: str, span: Span | None = None) -> SizedNumber | None:
    """The sized number that a text such as `DECIMAL(9, 2)` names, if any."""
    if text.partition("(")[0].strip().upper() not in SIZED_NUMBERS:
        return None
    found = _SIZED_NUMBER.fullmatch(text.strip())
    if not found:
        raise ParseError(f"{text} is no type", span, _DECIMAL_HINT)
    name, precision, scale = found[1].upper(), int(found[2] or 0), int(found[3] or 0)
    if name != "DECIMAL" and found[2]:
        raise ParseError(f"{name} takes no size", span, _DECIMAL_HINT)
    if name == "DECIMAL" and not (0 < precision <= MAX_DIGITS and scale <= precision):
        raise ParseError(f"{text} needs a size that a number can have", span, _DECIMAL_HINT)
    return SizedNumber(name, precision, scale)


def without_sizes(type_: Type) -> Type:
    """A declared type as expressions see it."""
    match type_:
        case SizedNumber():
            return NUMBER
        case ArrayType(element):
            return ArrayType(without_sizes(element))
        case StructType(fields):
            return StructType(tuple((name, without_sizes(each)) for name, each in fields))
    return type_


def with_scalars_as(type_: Type, old: Type, new: Type) -> Type:
    """A type with one scalar type in the place of another, at any depth."""
    match type_:
        case ArrayType(element):
            return ArrayType(with_scalars_as(element, old, new))
        case StructType(fields):
            return StructType(tuple((name, with_scalars_as(each, old, new)) for name, each in fields))
    return new if type_ == old else type_


def may_have_several_forms(type_: Type) -> bool:
    """Whether equal values of a type may differ: in their offsets, or in how much of their length is months."""
    return any(with_scalars_as(type_, each, ANY) != type_ for each in (TIMESTAMPTZ, DURATION))
