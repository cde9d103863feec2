"""Rows as Python objects: `Row`, or a dataclass or NamedTuple of the caller's."""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar

from relix.algebra.heading import Column, Heading
from relix.algebra.types import ANY, ArrayType, ScalarType, StructType, Type
from relix.algebra.values import display
from relix.errors import AnalysisError, QueryExecutionError, RelixError, a_or_an, did_you_mean, expect
from relix_dialects.temporal_values import nanosecond_of
from relix_dialects.type_records import BY_CLASS
from relix_dialects.types import Plain

RowConstructor = Callable[[Iterable[Any]], Any]


class UnknownColumn(RelixError, KeyError):
    """A Row has no column of that name."""

    __str__ = RelixError.__str__


class Row(tuple[Any, ...]):
    """One row: a tuple in heading order that can also be read by column name, ignoring case."""

    __slots__ = ()
    _heading: ClassVar[Heading]

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        position = self._heading.position(key)
        if position is None:
            hint = did_you_mean(key, self._heading.names)
            raise UnknownColumn(f"the row has no column '{key}'" + (f"; {hint}" if hint else ""))
        return super().__getitem__(position)

    def as_dict(self) -> dict[str, Any]:
        """The values by column name."""
        return dict(zip(self._heading.names, self, strict=True))

    def __repr__(self) -> str:
        return "(" + ", ".join(f"{name}={display(value)}" for name, value in self.as_dict().items()) + ")"

    def __reduce__(self) -> tuple[Any, ...]:
        return _row, (self._heading.names, tuple(self))


@lru_cache(maxsize=256)
def _row_class(names: tuple[str, ...]) -> type[Row]:
    """The Row subclass for these names. The names live on the class, so a row is no larger than a tuple."""
    return type("Row", (Row,), {"__slots__": (), "_heading": Heading(tuple(Column(name, ANY) for name in names))})


def _row(names: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return _row_class(names)(values)


_PYTHON_TYPES: dict[object, tuple[type, ...]] = {
    **{ScalarType[type_.name]: (cls,) for cls, type_ in BY_CLASS.items() if type_ is not Plain.FLOAT},
    ScalarType.TIMESTAMPTZ: (datetime,),
    ScalarType.NUMBER: (int, Decimal, float),
    ArrayType: (list,),
    StructType: (dict,),
}


@dataclasses.dataclass(frozen=True)
class _Field:
    name: str
    owner: str
    classes: tuple[Any, ...]  # none means anything
    optional: bool
    has_default: bool

    def check(self, type_: Type) -> None:
        holders = _PYTHON_TYPES.get(type_ if isinstance(type_, ScalarType) else type(type_))
        if self.classes and holders and not any(each in holders for each in self.classes):
            wanted = " | ".join(getattr(each, "__name__", str(each)) for each in self.classes)
            raise AnalysisError(
                f"the field '{self.name}' of {self.owner} is {a_or_an(wanted)}, but its column is {a_or_an(type_)}"
            )

    def convert(self, value: Any, row: int) -> Any:
        if (value is None and self.optional) or (value is not None and not self.classes) or type(value) in self.classes:
            return value
        if nanosecond_of(value) and (datetime if isinstance(value, datetime) else time) in self.classes:
            return value
        if type(value) in _PYTHON_TYPES[ScalarType.NUMBER]:
            if Decimal in self.classes:
                return Decimal(repr(value))
            if int in self.classes and math.isfinite(value) and value == int(value):
                return int(value)
            if float in self.classes:
                return float(value)
        problem = "is not optional" if value is None else "cannot hold that"
        raise QueryExecutionError(
            f"row {row} has {display(value)} for the field '{self.name}' of {self.owner}, which {problem}"
        )


def _fields(cls: type) -> list[_Field]:
    if dataclasses.is_dataclass(cls):
        unset = dataclasses.MISSING
        defaults = {
            f.name: f.default is not unset or f.default_factory is not unset for f in dataclasses.fields(cls) if f.init
        }
    elif isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields"):
        defaults = {name: name in getattr(cls, "_field_defaults", ()) for name in cls._fields}
    else:
        raise AnalysisError(f"rows can be made into a dataclass or a NamedTuple, not {cls!r}")
    try:
        hints = typing.get_type_hints(cls)
    except NameError as error:
        raise AnalysisError(f"the field types of {cls.__name__} cannot be read: {error}") from None
    fields = []
    for name, has_default in defaults.items():
        hint = hints.get(name, Any)
        choices = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
        anything = Any in choices or object in choices
        classes = tuple(typing.get_origin(each) or each for each in choices if each is not types.NoneType)
        fields.append(
            _Field(name, cls.__name__, () if anything else classes, anything or types.NoneType in choices, has_default)
        )
    return fields


class RowFactory:
    """Makes the rows of one run. A class is checked against the heading at once."""

    def __init__(self, cls: type | None, heading: Heading) -> None:
        expect(isinstance(cls, type | None), "the type of the rows must be a class", cls)
        self._cls = None if cls is Row else cls
        self._fields = _fields(self._cls) if self._cls else []
        self._made = 0
        for field in self._fields:
            if (position := heading.position(field.name)) is not None:
                field.check(heading.columns[position].type)
            elif not field.has_default and not heading.open:
                message = f"there is no column for the field '{field.name}' of {field.owner}"
                raise AnalysisError(message, hint=did_you_mean(field.name, heading.names))

    def maker(self, heading: Heading) -> RowConstructor:
        """The row constructor for the heading that the rows turned out to have."""
        cls = self._cls
        if cls is None:
            return _row_class(heading.names)
        places = [(field, heading.position(field.name)) for field in self._fields]
        places = [(field, position) for field, position in places if position is not None or not field.has_default]

        def make(values: Iterable[Any]) -> Any:
            row: Sequence[Any] = tuple(values)
            self._made += 1
            return cls(**{f.name: f.convert(None if at is None else row[at], self._made) for f, at in places})

        return make
