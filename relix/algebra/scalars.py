"""Scalar expression nodes: values and predicates."""

from __future__ import annotations

from dataclasses import field
from datetime import datetime, time
from decimal import Decimal

from relix.algebra.node import Node, node
from relix.algebra.symbols import Function, Symbol
from relix.algebra.types import ScalarType, Type
from relix.algebra.values import Value, find_lone_surrogate, type_of_value
from relix.errors import AnalysisError
from relix_dialects.temporal_text import in_utc, show_duration
from relix_dialects.temporal_values import CalendarDuration, Infinity, nanosecond_of, with_nanoseconds


@node
class Scalar(Node):
    """An expression over one row."""


@node
class Predicate(Scalar):
    """A predicate: TRUE, FALSE or UNKNOWN. Only a predicate may be a condition; as a value it is a BOOLEAN."""


@node
class Literal(Scalar):
    """A constant. A number is never negative: that is a `Negate`. `text` is a number as it was written."""

    value: Value
    text: str | None = field(default=None, compare=False, repr=False)
    # Python takes true for 1, so the type is part of equality.
    type: ScalarType = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.__dict__["type"] = type_of_value(self.value)
        super().__post_init__()


@node
class Ref(Scalar):
    """A column, perhaps qualified, perhaps followed by struct fields."""

    parts: tuple[str, ...]


@node
class Parameter(Scalar):
    """`$name`. `value` is the constant that the caller bound."""

    name: str
    value: Scalar | None = None


@node
class Argument(Scalar):
    """A parameter of the `def` called `owner`, in its body. `value` is put in when a call is expanded."""

    name: str
    type: Type
    owner: str
    value: Scalar | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The key under which the argument's value is stored."""
        return self.owner, self.name.lower()


@node
class Arithmetic(Scalar):
    left: Scalar
    operator: str  # + - * /
    right: Scalar


@node
class Negate(Scalar):
    operand: Scalar


@node
class ScalarDef(Symbol):
    parameters: tuple[Argument, ...]
    returns: Type
    body: Scalar = field(repr=False)
    # The calls of other defs that one call of this stands for.
    calls: int = field(default=0, compare=False, repr=False)


@node
class Call(Scalar):
    """A scalar function's call. Analysis sets `function`."""

    parts: tuple[str, ...]
    arguments: tuple[Scalar, ...]
    function: Function | ScalarDef | None = field(default=None, repr=False)


@node
class ArrayValue(Scalar):
    elements: tuple[Scalar, ...]


@node
class StructValue(Scalar):
    names: tuple[str, ...]
    values: tuple[Scalar, ...]


@node
class Collate(Scalar):
    """`operand COLLATE collation`. Binding replaces it, with what compares or groups it, by plain nodes."""

    operand: Scalar
    collation: str  # BINARY, NOCASE, or a locale in quotes


@node
class Compare(Predicate):
    left: Scalar
    operator: str  # = ≠ < ≤ > ≥
    right: Scalar


@node
class IsNull(Predicate):
    operand: Scalar
    negated: bool = False


@node
class In(Predicate):
    """`operand ∈ {members}`."""

    operand: Scalar
    members: tuple[Scalar, ...]
    negated: bool = False


@node
class InArray(Predicate):
    operand: Scalar
    array: Scalar
    negated: bool = False


@node
class Like(Predicate):
    operand: Scalar
    pattern: Scalar
    negated: bool = False
    escape: str | None = None  # one character


@node
class Not(Predicate):
    operand: Scalar


@node
class Connective(Predicate):
    """∧ or ∨ of two operands or more, evaluated left to right. `(a ∧ b) ∧ c` is one node; `a ∧ (b ∧ c)` is two."""

    terms: tuple[Scalar, ...]

    def __post_init__(self) -> None:
        first = self.terms[0]
        if type(first) is type(self):
            self.__dict__["terms"] = (*first.terms, *self.terms[1:])
        super().__post_init__()


@node
class And(Connective):
    pass


@node
class Or(Connective):
    pass


# A bare boolean is no condition, so these stand for the constant predicates.
ALWAYS = Compare(Literal(Decimal(1)), "=", Literal(Decimal(1)))
NEVER = Compare(Literal(Decimal(1)), "=", Literal(Decimal(0)))

MIRRORED = {"=": "=", "≠": "≠", "<": ">", "≤": "≥", ">": "<", "≥": "≤"}


def conjuncts(predicate: Scalar) -> list[Scalar]:
    """The conjuncts of a predicate, however they are nested, left to right."""
    found, pending = [], [predicate]
    while pending:
        term = pending.pop()
        if isinstance(term, And):
            pending.extend(reversed(term.terms))
        else:
            found.append(term)
    return found


def conjunction(terms: list[Scalar]) -> Scalar:
    return And(tuple(terms)) if len(terms) > 1 else terms[0] if terms else ALWAYS


def constant(value: object) -> Scalar:
    """The node for a Python value. A float means its shortest text, and a naive datetime is in UTC."""
    match value:
        case str() if half := find_lone_surrogate(value):
            raise AnalysisError(f"a string may not hold {half[0]!r}, which is only half of a character")
        case None | bool() | str():
            return Literal(value)
        case int() | float() | Decimal():
            number = Decimal(repr(float(value))) if isinstance(value, float) else Decimal(value)
            if not number.is_finite():
                raise AnalysisError(f"{value} is not a number that Relix can write")
            return Negate(Literal(number.copy_abs())) if number < 0 else Literal(number.copy_abs())
        case datetime():
            try:
                return Literal(in_utc(with_nanoseconds(value, nanosecond_of(value))))
            except ValueError as reason:
                raise AnalysisError(f"{value} is not a valid TIMESTAMP: {reason}") from None
        case Infinity():
            return Literal(value.value)
        case CalendarDuration():
            return Call(("to_duration",), (Literal(show_duration(value)),))
        case time() if value.tzinfo:
            raise AnalysisError(f"a TIME has no zone, but {value} has one")
        case bytearray() | memoryview():
            return Literal(bytes(value))
        case set() | frozenset():
            return constant(sorted(value, key=repr))
        case list() | tuple() | range():
            return ArrayValue(tuple(map(constant, value)))
        case dict():
            return StructValue(tuple(map(str, value)), tuple(map(constant, value.values())))
    literal = Literal(value)  # type: ignore[arg-type]
    if literal.type is ScalarType.ANY:
        raise AnalysisError(f"a Python {type(value).__name__} is not a Relix value")
    return literal


def number_of(scalar: Scalar) -> Decimal | None:
    """The value of a number literal, negated or not."""
    match scalar:
        case Literal(Decimal() as number):
            return number
        case Negate(Literal(Decimal() as number)):
            return number.copy_negate()
        case Parameter(value=Scalar() as value) | Argument(value=Scalar() as value):
            return number_of(value)
    return None
