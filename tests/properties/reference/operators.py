"""The operators of one input: σ π ρ δ τ λ γ μ ∀."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count

from tests.properties.reference.arithmetic import quotient
from tests.properties.reference.expressions import listed, quoted
from tests.properties.reference.tables import (
    Column,
    Row,
    SortKey,
    Table,
    agreed,
    expanded,
    free_name,
    grouped,
    in_sequence,
    partitions,
    peers,
    sliced,
    sorted_rows,
    ties,
)
from tests.properties.reference.values import ANY, NUMBER, ArrayOf, identity, measured, require_order


@dataclass(frozen=True)
class Item:
    value: object
    alias: str | None = None

    def __str__(self):
        return f"{self.value} → {quoted(self.alias)}" if self.alias else str(self.value)


@dataclass(frozen=True)
class Aggregate:
    function: str
    arguments: tuple

    def __str__(self):
        return f"{self.function}({listed(self.arguments) or '*'})"

    @property
    def label(self):
        return f"{self.function.lower()}_{(self.arguments and self.arguments[0].label) or 'expr'}"

    @property
    def type(self):
        if self.function in ("COUNT", "SUM", "AVG"):
            return NUMBER
        return ArrayOf(self.arguments[0].type) if self.function == "COLLECT" else self.arguments[-1].type

    def __call__(self, rows):
        if not self.arguments:
            return Fraction(len(rows))
        if self.function == "COLLECT":
            return in_sequence(rows, self.arguments[0])
        if self.function in ("ARGMAX", "ARGMIN"):
            return self._at_extreme(rows)
        values = [value for value in map(self.arguments[0], rows) if value is not None]
        if self.function == "COUNT":
            return Fraction(len(values))
        if self.function in ("MIN", "MAX"):
            require_order(values)
            return (min if self.function == "MIN" else max)(values, default=None)
        numbers = [value for value in values if isinstance(value, Fraction)]
        if not numbers:
            return None
        total = measured(sum(numbers))
        return total if self.function == "SUM" else measured(quotient(total, len(numbers)))

    def _at_extreme(self, rows):
        rank, value = self.arguments
        for row in rows:
            value(row)  # it may fail on a row that does not win
        ranked = peers([row for row in rows if rank(row) is not None], [SortKey(rank, self.function == "ARGMAX")])
        return agreed(ties(ranked[0])[0], value) if ranked else None


def _item_names(items, default):
    names = []
    for position, item in enumerate(items):
        names.append(free_name(item.alias or item.value.label or default(position), names, (f"_{n}" for n in count(1))))
    return names


def select(table, test):
    return table.with_rows(row for row in table.rows if test(row))


def project(table, items):
    named = dict(zip(_item_names(items, "_col{}".format), items, strict=True))
    origins = {column.name: column.origin for column in table.columns}
    return Table(
        [Column(name, i.value.type, None if i.alias else origins.get(i.value.column)) for name, i in named.items()],
        [Row({name: item.value(row) for name, item in named.items()}, row.rank) for row in table.rows],
    )


def rename(table, relation=None, new_names=None):
    new = {name: (new_names or {}).get(name, name) for name in table.names}

    def renamed(column):
        owner = relation or (column.origin and column.origin[0])
        return Column(new[column.name], column.type, owner and (owner, new[column.name]))

    rows = [Row({new[name]: row.get(name) for name in new}, row.rank) for row in table.rows]
    return Table([renamed(column) for column in table.columns], rows, table.open)


def distinct(table):
    return table.with_rows(group[0] for group in partitions(table, table.names))


def sort(table, keys):
    return table.with_rows(sorted_rows(table.rows, keys))


def limit(table, offset, size):
    return table.with_rows(sliced(table.rows, offset, size))


def aggregate(table, keys, aggregates):
    items = [*keys, *aggregates]
    names = _item_names(items, lambda position: "group")
    groups = grouped(table.rows, lambda row: identity([key.value(row) for key in keys])) if keys else [table.rows]
    rows = ([key.value(group[0]) for key in keys] + [item.value(group) for item in aggregates] for group in groups)
    return Table(
        [Column(name, item.value.type) for name, item in zip(names, items, strict=True)],
        [Row(zip(names, values, strict=True)) for values in rows],
    )


def unnest(table, column, ordinality=None, outer=False):
    def elements(row):
        found = row.get(column.name) if isinstance(row.get(column.name), list) else []
        numbered = [(Fraction(n), element) for n, element in enumerate(found, 1)] or [(None, None)] * outer
        return [row | {column.name: element} | ({ordinality: n} if ordinality else {}) for n, element in numbered]

    opened = replace(column, type=column.type.element if isinstance(column.type, ArrayOf) else ANY)
    columns = [opened if other.name == column.name else other for other in table.columns]
    added = [Column(ordinality, NUMBER)] if ordinality else []
    return Table(columns + added, expanded(table.rows, elements), table.open)


def for_all(table, keys, test):
    names = [key.name for key in keys]
    groups = partitions(table, names) if keys else [table.rows]
    passing = [group for group in groups if [test(row) for row in group] == [True] * len(group)]
    rows = [Row({name: group[0].get(name) for name in names}) for group in passing]
    return Table([Column(key.name, key.type) for key in keys], rows)
