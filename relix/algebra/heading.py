"""Headings: a relation's columns, and the lookup of names among them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from relix.algebra.types import STRING, TIMESTAMPTZ, Type, with_scalars_as, without_sizes


class FoldedName(str):
    """A name in lower case, as names are compared, that keeps its spelling for messages."""

    spelled: str

    def __new__(cls, name: str) -> FoldedName:
        folded = super().__new__(cls, name.lower())
        folded.spelled = name
        return folded


def spelling(name: str) -> str:
    return name.spelled if isinstance(name, FoldedName) else name


@dataclass(frozen=True)
class Column:
    """A named, typed column."""

    name: str
    type: Type
    # The relation that it came from and its name there, in lower case: what `Q.c` looks for.
    origin: tuple[str, str] | None = field(default=None, repr=False)
    # In a table's own heading: the type as its schema has it, where that states the size of a number.
    sized: Type | None = field(default=None, repr=False)
    # In a table's own heading: its type that no source holds, and that is therefore read as text and then parsed.
    parsed: Type | None = field(default=None, repr=False)

    @staticmethod
    def declared(name: str, type_: Type) -> Column:
        """A column of a schema."""
        plain = without_sizes(type_)
        parsed = None if with_scalars_as(plain, TIMESTAMPTZ, STRING) == plain else TIMESTAMPTZ
        return Column(name, plain, sized=None if plain == type_ else type_, parsed=parsed)


@dataclass(frozen=True)
class Heading:
    """A relation's columns. An `open` heading (schema-on-read) also has whatever fields its rows turn out to hold."""

    columns: tuple[Column, ...] = ()
    open: bool = False
    # The relations, in lower case, that an open heading's undeclared fields come from.
    open_origins: frozenset[str] = field(default=frozenset(), repr=False)

    def __str__(self) -> str:
        columns = [f"{column.name}: {column.type}" for column in self.columns]
        return f"({', '.join([*columns, '…'] if self.open else columns)})"

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, in order."""
        return tuple(column.name for column in self.columns)

    @property
    def code(self) -> str:
        """The short form of reports, such as `{id:N,name:S}`."""
        return "?" if self.open else "{" + ",".join(f"{c.name}:{c.type.code}" for c in self.columns) + "}"

    def position(self, name: str) -> int | None:
        """The position of the column of that name: an exact match, else the first that differs only in case."""
        exact, folded = self._positions
        return exact[name] if name in exact else folded.get(name.lower())

    def positions_from(self, relation: str, column: str) -> list[int]:
        """The columns that `relation.column` can mean."""
        return self._origins.get((relation.lower(), column.lower()), [])

    @property
    def has_origins(self) -> bool:
        """Whether any column answers to a qualified name."""
        return bool(self._origins)

    def qualified(self, relation: str) -> Heading:
        """This heading with every column answering to `relation`."""
        origin = FoldedName(relation)
        columns = tuple(Column(c.name, c.type, (origin, FoldedName(c.name))) for c in self.columns)
        return Heading(columns, self.open, frozenset([origin] if self.open else []))

    def with_columns(self, columns: Iterable[Column]) -> Heading:
        """A heading with other columns, which is open if this one is."""
        return Heading(tuple(columns), self.open, self.open_origins)

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        backwards = list(enumerate(self.names))[::-1]
        return {name: i for i, name in backwards}, {name.lower(): i for i, name in backwards}

    @cached_property
    def _origins(self) -> dict[tuple[str, str], list[int]]:
        found: dict[tuple[str, str], list[int]] = {}
        for position, column in enumerate(self.columns):
            if column.origin:
                found.setdefault(column.origin, []).append(position)
        return found
