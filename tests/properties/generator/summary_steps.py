"""Further forms of γ, ROLLING, TOP and λ, each taken in place of the plain one now and then."""

import math
from datetime import timedelta
from fractions import Fraction
from itertools import combinations

from tests.properties.generator import unary_steps
from tests.properties.generator.options import AGGREGATES
from tests.properties.generator.scalars import pick
from tests.properties.generator.trees import Tree, unary
from tests.properties.generator.unary_steps import PLAIN_AGGREGATES, cut_of, item_of, per_of
from tests.properties.reference import expressions as e
from tests.properties.reference import frames, operators, summaries
from tests.properties.reference.expressions import listed
from tests.properties.reference.operators import Item
from tests.properties.reference.summaries import FURTHER, OF_NUMBERS, SPREADS, Summary
from tests.properties.reference.values import DATE, NUMBER, SCALARS, TIMESTAMP, UndeterminedError

FRACTIONS = [Fraction(0), Fraction(1, 10), Fraction(1, 2), Fraction(3, 4), Fraction(1)]
DISTANCES = {
    "ROWS": [Fraction(0), Fraction(1), Fraction(2)],
    NUMBER: [Fraction(0), Fraction(1, 2), Fraction(1), Fraction(3)],
    **dict.fromkeys((DATE, TIMESTAMP), (timedelta(0), timedelta(hours=1), timedelta(days=1), timedelta(days=400))),
}


def _summary(scalars, functions):
    function, setting = pick(scalars.random, scalars.allowed(*functions)), None
    if function in AGGREGATES:
        arguments = () if function == "COUNT" and scalars.chance(0.3) else scalars.aggregate([function]).arguments
    elif function in ("BOOL_AND", "BOOL_OR"):
        arguments = (scalars.test(1),)
    else:
        arguments = (scalars.value(NUMBER if function in OF_NUMBERS else scalars.scalar_type(), 1),)
    if function == "STRING_AGG" or function.startswith("PERCENTILE"):
        setting = e.literal(scalars.random.choice(["", ", ", "'"] if function == "STRING_AGG" else FRACTIONS))
    may_repeat = function.startswith(("ARGM", "PERCENTILE", "MODE")) or not arguments
    sorts = function in ("COLLECT", "STRING_AGG", "MODE") and scalars.chance(0.6)
    return Summary(
        function,
        arguments,
        setting,
        distinct=not may_repeat and scalars.chance(0.35),
        order=tuple(scalars.sort_keys()) if sorts else (),
        where=scalars.test(1) if function != "COLLECT" and scalars.chance(0.35) else None,
    )


def aggregate(grower, source, scalars):
    columns = grower.some(source.table.columns, 0, 3)
    keys = [Item(scalars.reference(column)) for column in columns]
    calls = [_summary(scalars, [*sorted(AGGREGATES), *FURTHER]) for _ in range(grower.random.randint(1, 3))]
    aggregates = [item_of(grower, call) for call in calls]
    if not keys or scalars.chance(0.65):
        return unary(f"γ {listed(keys[:2] + aggregates)}", source, operators.aggregate, keys[:2], aggregates)
    places = tuple(range(len(keys)))
    subsets = [each for size in range(len(keys), -1, -1) for each in combinations(places, size)]
    form, sets = grower.random.choice(
        [
            (f"ROLLUP ({listed(keys)})", [places[:size] for size in range(len(keys) + 1)]),
            (f"CUBE ({listed(keys)})", subsets),
            (None, [places, *grower.random.choices(subsets, k=grower.random.randint(0, 2))]),
        ]
    )
    form = form or "GROUPING SETS ({})".format(listed(f"({listed(keys[i] for i in each)})" for each in sets))
    clause = f"γ {form}, {listed(aggregates)}, GROUPING({listed(keys)}) → level"
    return unary(clause, source, summaries.grouping_sets, keys, sets, aggregates)


def _bounds(grower, distances):
    """Two bounds, the earlier kind first, each with its text."""

    def bound(kind):
        if kind in (1, 3):
            distance = grower.random.choice(distances)
            return distance * (kind - 2), f"{e.literal(distance)} {'PRECEDING' if kind == 1 else 'FOLLOWING'}"
        return [(-math.inf, "UNBOUNDED PRECEDING"), (None, "CURRENT ROW"), (math.inf, "UNBOUNDED FOLLOWING")][kind // 2]

    kinds = range(5) if distances else (0, 2, 4)
    start = grower.random.choice(kinds[:-1])
    return bound(start), bound(grower.random.choice([kind for kind in kinds[1:] if kind >= start]))


def rolling(grower, source, scalars):
    function = pick(grower.random, scalars.allowed(*PLAIN_AGGREGATES, *SPREADS))
    arguments = (scalars.value(NUMBER, 1),) if function in SPREADS else scalars.aggregate([function]).arguments
    call, keys = Summary(function, arguments), scalars.sort_keys()
    unit = grower.random.choice(["ROWS", "ROWS", "RANGE", "RANGE", "RANGE", "PARTITION"])
    if unit == "RANGE" and scalars.chance(0.7):
        keys = keys[:1]
    measured_by = "ROWS" if unit == "ROWS" else keys[0].value.type if len(keys) == 1 else None
    bounds, texts = zip(*_bounds(grower, DISTANCES.get(measured_by)), strict=True)
    frame = unit if unit == "PARTITION" else f"{unit} BETWEEN {' AND '.join(texts)} SORT {listed(keys)}"
    (per_text, per), name = per_of(grower, source), grower.fresh("c")
    clause = f"ROLLING {call} OVER {frame}{per_text} AS {name}"
    return unary(clause, source, frames.rolling, call, unit, bounds, keys, per, name)


def top(grower, source, scalars):
    (text, offset, size), keys, (per_text, per) = cut_of(grower), scalars.sort_keys(), per_of(grower, source)
    return unary(
        f"TOP {text} WITH TIES {listed(keys)}{per_text}", source, frames.top_with_ties, offset, size, keys, per
    )


def limit(grower, source, scalars):
    text, offset, size = cut_of(grower)
    if scalars.chance(0.5) or not scalars.columns(*SCALARS):
        if not offset:
            raise UndeterminedError("skips nothing")
        return Tree(
            "λ", f"OFFSET {offset} ({source.text})", lambda t: operators.limit(t, offset, len(t.rows)), (source,)
        )
    keys = scalars.sort_keys()
    text = f"λ {text} WITH TIES (τ {listed(keys)} ({source.text}))"
    return Tree("λ", text, lambda table: frames.top_with_ties(table, offset, size, keys, []), (source,))


def _now_and_then(name, further, share):
    def step(grower, source, scalars):
        return (further if scalars.chance(share) else unary_steps.STEPS[name])(grower, source, scalars)

    return step


STEPS = {
    name: _now_and_then(name, further, share)
    for name, further, share in [("γ", aggregate, 0.5), ("ROLLING", rolling, 0.6), ("TOP", top, 0.4), ("λ", limit, 0.3)]
}
