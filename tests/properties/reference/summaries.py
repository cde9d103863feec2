"""The statistical aggregates; DISTINCT, FILTER and ORDER BY; and grouping sets."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from tests.properties.reference.arithmetic import quotient
from tests.properties.reference.expressions import listed
from tests.properties.reference.operators import Aggregate, Item, aggregate
from tests.properties.reference.tables import Row, agreed, in_sequence, sorted_rows, ties
from tests.properties.reference.values import (
    BOOLEAN,
    NUMBER,
    STRING,
    RunError,
    display,
    identity,
    measured,
    require_order,
)

SPREADS = ("VARIANCE", "VAR_POP", "STDDEV", "STDDEV_POP")
OF_NUMBERS = (*SPREADS, "MEDIAN", "PERCENTILE_CONT")
FURTHER = (*OF_NUMBERS, "PERCENTILE_DISC", "MODE", "BOOL_AND", "BOOL_OR", "STRING_AGG")


@dataclass(frozen=True)
class Summary(Aggregate):
    """`setting` is a percentile's fraction or a separator, as a constant."""

    setting: object = None
    distinct: bool = False
    order: tuple = ()
    where: object = None

    def __str__(self):
        parts = [*self.arguments, *filter(None, [self.setting])]
        inside = listed(parts[::-1] if self.function.startswith("PERCENTILE") else parts) or "*"
        order = f" ORDER BY {listed(self.order)}" if self.order else ""
        where = f" FILTER (WHERE {self.where.text})" if self.where else ""
        return f"{self.function}({'DISTINCT ' * self.distinct}{inside}{order}){where}"

    @property
    def type(self):
        fixed = dict.fromkeys(OF_NUMBERS, NUMBER) | {"BOOL_AND": BOOLEAN, "BOOL_OR": BOOLEAN, "STRING_AGG": STRING}
        return fixed.get(self.function) or super().type

    def __call__(self, rows):
        rows = [row for row in rows if not self.where or self.where(row)]
        rows = sorted_rows(rows, self.order) if self.order else rows
        if self.distinct:
            rows = self._first_of_each(rows)
        if self.function not in FURTHER:
            return super().__call__(rows)
        (value,) = self.arguments
        rows = [row for row in rows if value(row) is not None]
        values = [value(row) for row in rows]
        if self.function in OF_NUMBERS and not all(isinstance(each, Fraction) for each in values):
            raise RunError("not a number")
        return self._of(rows, values) if values else None

    def _first_of_each(self, rows):
        first = {}
        for row in rows:
            first.setdefault(identity(self.arguments[0](row)), row)
        return list(first.values())

    def _of(self, rows, values):
        function, size = self.function, len(values)
        if function in SPREADS:
            return _spread(function, values)
        if function in ("BOOL_AND", "BOOL_OR"):
            return (all if function == "BOOL_AND" else any)(values)
        if function == "STRING_AGG":
            return self.setting({}).join(map(display, in_sequence(rows, self.arguments[0])))
        if function == "MODE":
            counts = Counter(map(identity, values))
            best = [row for row, v in zip(rows, values, strict=True) if counts[identity(v)] == max(counts.values())]
            if self.order:
                return agreed(ties(best)[0], self.arguments[0])
            tied = list({identity(each): each for each in map(self.arguments[0], best)}.values())
            require_order(tied if tied[1:] else [])
            return min(tied)
        require_order(values)
        values, share = sorted(values), self.setting({}) if self.setting else Fraction(1, 2)
        if function == "PERCENTILE_DISC":
            return values[max(math.ceil(share * size) - 1, 0)]
        position = share * (size - 1)
        low, high = values[math.floor(position)], values[math.ceil(position)]
        return measured(low + measured(position % 1 * measured(high - low)))


def _spread(function, values):
    mean, freedom = sum(values) / len(values), len(values) - (not function.endswith("_POP"))
    if not freedom:
        return None
    variance = sum((each - mean) ** 2 for each in values) / freedom
    # The answer is held with ten places, whether it needs them or not.
    unit = measured(Fraction(1, 10**10))
    if function.startswith("VAR"):
        return measured(quotient(variance, 1))
    below = math.isqrt(math.floor(variance / unit**2))
    return measured((below + (variance >= ((below + Fraction(1, 2)) * unit) ** 2)) * unit)


def grouping_sets(table, keys, sets, aggregates):
    """The last column is the GROUPING of all the keys. A set is given as their positions."""
    whole = aggregate(table.with_rows([]), keys, [*aggregates, Item(Aggregate("COUNT", ()), "level")])
    rows = []
    for chosen in sets:
        level = Fraction(sum(2**place for place, i in enumerate(reversed(range(len(keys)))) if i not in chosen))
        for row in aggregate(table, [keys[i] for i in chosen], aggregates).rows:
            values = list(row.values())
            shown = [values[chosen.index(i)] if i in chosen else None for i in range(len(keys))]
            rows.append(Row(zip(whole.names, [*shown, *values[len(chosen) :], level], strict=True)))
    return whole.with_rows(rows)
