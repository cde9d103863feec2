"""The language's types. Their physical types are in `relix_dialects.types`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import kind_of


class ScalarType(Enum):
    NUMBER = "N"
    STRING = "S"
    BOOLEAN = "B"
    DATE = "D"
    TIME = "T"
    TIMESTAMP = "TS"
    DURATION = "DUR"
    BINARY = "BIN"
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

    @property
    def code(self) -> str:
        return "{" + ",".join(f"{name}:{type_.code}" for name, type_ in self.fields) + "}"

    def __str__(self) -> str:
        return "struct{" + ", ".join(f"{name}: {type_}" for name, type_ in self.fields) + "}"


Type = ScalarType | ArrayType | StructType

NUMBER = ScalarType.NUMBER
STRING = ScalarType.STRING
BOOLEAN = ScalarType.BOOLEAN
DATE = ScalarType.DATE
TIME = ScalarType.TIME
TIMESTAMP = ScalarType.TIMESTAMP
DURATION = ScalarType.DURATION
BINARY = ScalarType.BINARY
ANY = ScalarType.ANY

TEMPORAL = (DATE, TIME, TIMESTAMP, DURATION)
# The types that compare with a STRING which spells one of their values.
READ_FROM_TEXT = frozenset({BOOLEAN, *(ScalarType[kind_of(each).upper()] for each in TEXT_FORMS)})

# Every legal pairing of operands, with its result.
ARITHMETIC: dict[tuple[Type, str, Type], ScalarType] = {
    **{(NUMBER, operator, NUMBER): NUMBER for operator in "+-*/"},
    (STRING, "+", STRING): STRING,
    (BINARY, "+", BINARY): BINARY,
    (TIMESTAMP, "-", TIMESTAMP): DURATION,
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
