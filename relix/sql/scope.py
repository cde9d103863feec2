"""Scopes: the tables and columns that a name in a SELECT can mean, and the reference that reads each in the algebra."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from relix.algebra.heading import Heading
from relix.algebra.operators.subqueries import OuterColumn
from relix.algebra.relations import Rel
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.types import ANY, Type
from relix.errors import AnalysisError, Span, did_you_mean
from relix.sql.functions import nested
from relix.sql.scalars.typed import call, is_double, type_of, typed

Parts = tuple[str, ...]


class Result(NamedTuple):
    """A translated query. `doubles` has the positions of the columns that DuckDB would hold in floating point."""

    relation: Rel
    doubles: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Field:
    """A column of a table in FROM. The key of a FULL JOIN … USING is the first of several that is not NULL."""

    name: str
    qualifier: Parts
    type: Type
    is_double: bool = False
    fallbacks: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Source:
    """A table in FROM. SQL knows it by any end of `name`. Its `qualifier` in the algebra is one that nothing hides."""

    name: Parts
    qualifier: Parts
    fields: tuple[Field, ...]
    is_open: bool = False

    def answers_to(self, parts: Sequence[str]) -> bool:
        return [each.lower() for each in self.name[-len(parts) :]] == [each.lower() for each in parts]


@dataclass(frozen=True)
class Scope:
    """The tables of a FROM. `columns` are those that `*` and a bare name reach, and `heading` is that of their join.

    Above a γ, `regroup` maps what a subquery reads of the input to the key that holds it.
    """

    sources: tuple[Source, ...] = ()
    columns: tuple[Field, ...] = ()
    heading: Heading = field(default_factory=Heading)
    outer: Scope | None = None
    regroup: Callable[[Scalar, Span | None], Scalar] | None = None
    reserved: frozenset[str] = frozenset()
    always_qualifies: bool = False
    # The references made so far, which are all that is known of a schema-on-read row.
    read: dict[Ref, None] = field(default_factory=dict)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    @cached_property
    def qualifiers(self) -> frozenset[str]:
        """Those in use here and in the scopes around, in lower case."""
        own = frozenset(".".join(each.qualifier).lower() for each in self.sources) | self.reserved
        return own | self.outer.qualifiers if self.outer else own

    @cached_property
    def _name_counts(self) -> Counter[str]:
        own = Counter(each.name.lower() for source in self.sources for each in source.fields)
        return own + self.outer._name_counts if self.outer else own

    def declares(self, name: str) -> bool:
        return any(each.name.lower() == name.lower() for each in self.columns)

    def resolve(self, parts: Parts, span: Span | None) -> Scalar:
        """What a name reads: a column here, or else in the nearest row around, then the fields of a struct."""
        for scope in self.chain():
            if found := scope.find(parts, span):
                column, path = found
                own = scope is self
                value = self.reference(column, qualified=bool(path)) if own else scope._from_subquery(column, span)
                return nested.field(value, path)
        raise self._unknown(parts, span)

    def find(self, parts: Parts, span: Span | None) -> tuple[Field, Parts] | None:
        for split in range(len(parts) - 1, 0, -1):
            sources = [each for each in self.sources if each.answers_to(parts[:split])]
            fields = [each for source in sources for each in source.fields]
            if column := _only(parts[split], fields, sources, span):
                return column, parts[split + 1 :]
        if len(parts) > 1 and not self.declares(parts[0]) and self._names_a_table(parts):
            return None
        column = _only(parts[0], self.columns, self.sources, span)
        # The one column of UNNEST or of a series goes by its table's alias too.
        lone = (s.fields[0] for s in self.sources if s.answers_to(parts[:1]) and s.fields[:1] and not s.fields[1:])
        column = column or next((each for each in lone if each.name in ("unnest", "range", "generate_series")), None)
        return (column, parts[1:]) if column else None

    def _names_a_table(self, parts: Parts) -> bool:
        sources = [each for scope in self.chain() for each in scope.sources]
        return any(each.answers_to(parts[:end]) for each in sources for end in range(1, len(parts)))

    def reference(self, column: Field, qualified: bool = False) -> Scalar:
        """A column by its bare name, where nothing else in reach has that."""
        if column.fallbacks:
            merged = (Field(column.name, column.qualifier, column.type, column.is_double), *column.fallbacks)
            return call("Coalesce", *(self.reference(each, qualified) for each in merged))
        if self.always_qualifies:
            is_plain = False
        elif self.heading.open:
            is_plain = len(self.sources) == 1 and not self.outer
        else:
            places = self.heading.positions_from(".".join(column.qualifier), column.name)
            is_plain = self._name_counts[column.name.lower()] == 1 and places == [self.heading.position(column.name)]
        parts = (column.name,) if is_plain and not qualified else (*column.qualifier, column.name)
        ref = typed(Ref(parts), column.type, column.is_double)
        self.read[ref] = None
        return ref

    def reach(self, column: Field) -> Scalar:
        """A column of this scope, or of one around it."""
        scope = next(each for each in self.chain() if any(s.qualifier == column.qualifier for s in each.sources))
        return self.reference(column) if scope is self else scope._from_subquery(column, None)

    def _from_subquery(self, column: Field, span: Span | None) -> Scalar:
        if self.regroup:
            return _as_outer(self.regroup(self.reference(column), span))
        return _as_outer(self.reference(column, qualified=True))

    def _unknown(self, parts: Parts, span: Span | None) -> AnalysisError:
        sources = [each for scope in self.chain() for each in scope.sources]
        named = [each for each in sources if len(parts) > 1 and each.answers_to(parts[:-1])]
        if len(parts) > 1 and not named:
            tables = [each.name[-1] for each in sources if each.name]
            hint = did_you_mean(parts[-2], tables) or (f"FROM has {', '.join(tables)}" if tables else None)
            return AnalysisError(f"there is no table '{'.'.join(parts[:-1])}' in FROM", span, hint)
        if len(parts) == 1 and any(each.answers_to(parts) for each in sources):
            return AnalysisError(f"'{parts[0]}' is a table, and a whole row is no value", span, "name its columns")
        hint = did_you_mean(parts[-1], [each.name for source in named or sources for each in source.fields])
        if not hint and len(parts) == 1 and span and span.text[span.start] == '"':
            hint = "double quotes make a name; text goes in single quotes"
        owner = f"{'.'.join(parts[:-1])} has" if named else "there is"
        return AnalysisError(f"{owner} no column '{parts[-1]}'", span, hint)


def _only(name: str, fields: Sequence[Field], sources: Sequence[Source], span: Span | None) -> Field | None:
    """The one column of that name. A schema-on-read table has any that the others lack."""
    found = [each for each in fields if each.name.lower() == name.lower()]
    found = found or [Field(name, each.qualifier, ANY) for each in sources if each.is_open]
    if len(found) > 1:
        names = {each.qualifier: each.name for each in sources}
        choices = dict.fromkeys(f"{names[each.qualifier][-1]}.{name}" for each in found if names.get(each.qualifier))
        hint = f"write {' or '.join(choices)}" if len(choices) > 1 else "give each table its own alias"
        raise AnalysisError(f"'{name}' is ambiguous", span, hint)
    return found[0] if found else None


def _as_outer(value: Scalar) -> Scalar:
    if not isinstance(value, Ref):
        return value.map_children(_as_outer)
    type_, parts = type_of(value), value.parts
    return typed(OuterColumn(parts[-1], type_, ".".join(parts[:-1]).lower(), parts=parts), type_, is_double(value))


def unused_name(stem: str, taken: Collection[str]) -> str:
    """`stem`, with a number after it if it is among the names `taken`, which are in lower case."""
    names = (f"{stem}_{number}" if number else stem for number in range(len(taken) + 1))
    return next(each for each in names if each.lower() not in taken)
