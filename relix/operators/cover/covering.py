"""From the input, or from the factors of its product, to the cover's rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from relix.algebra.in_engine import Cover
from relix.algebra.node import postorder
from relix.algebra.relations import JoinKind
from relix.algebra.scalars import Ref
from relix.analysis.properties import is_repeatable
from relix.analysis.resolution import resolve
from relix.lowering.block import Block, Key, window
from relix.lowering.relations.grouping import least
from relix.lowering.relations.joins import joined
from relix.lowering.relations.rows import filtered, is_risky
from relix.lowering.scalars.comparison import sameness_key
from relix.lowering.scalars.expressions import lower_filters
from relix.operators.arrays import Array, numbers_in
from relix.operators.cover.choosing import chosen_rows
from relix.operators.cover.composing import Allowed, Choice, Composer, choices_of, shape_of
from relix.operators.extras import require_solvers
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, matched, working
from relix.planning.products import Condition, Product, factors_of
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts

# A product of so few rows is simply built.
_SMALL_PRODUCT = 50_000
# Composing holds a flag for each combination, and tries each condition on the whole product of its own factors.
_MOST_COMPOSED = 20_000_000


def cover(host: Host, step: Step) -> Block:
    node = step.node
    assert isinstance(node, Cover)
    if node.exact:
        require_solvers("COVER EXACT")
    if product := factors_of(step):
        return _Factors(host, product).cover(node).but(heading=step.heading)
    rows, columns = _coded(host, step.inputs[0])
    return rows.taken(chosen_rows(host, node, columns))[0]


def _coded(host: Host, step: Step) -> tuple[NumberedRows, list[Array]]:
    """The rows, and each column with its values replaced by the place where they first occur."""

    def first_places(block: Block, place: Expr) -> list[Expr]:
        return [window(least(place), [] if facts(v).constant else [sameness_key(v)]) for v in block.values]

    rows = NumberedRows(host, host.lower(step), first_places)
    return rows, [numbers_in(each) for each in rows.notes().arrays]


class _Factors:
    def __init__(self, host: Host, product: Product) -> None:
        self._host, self._conditions = host, product.conditions
        self._rows, self._columns = zip(*(_coded(host, each) for each in product.factors), strict=True)
        self._sizes: list[int] = [each.count for each in self._rows]
        self._owners = [factor for factor, own in enumerate(self._columns) for _ in own]

    def cover(self, node: Cover) -> Block:
        picked = self._composed(node.strength)
        if picked is None:
            every = self._allowed(range(len(self._rows)), self._conditions).rows
            every = every[np.lexsort(every.T[::-1])]
            columns = [each[every[:, factor]] for factor, own in enumerate(self._columns) for each in own]
            picked = every[chosen_rows(self._host, node, columns)]
        result = None
        for rows, numbers in zip(self._rows, picked.T, strict=True):
            own, _ = rows.taken(numbers)
            own = working(own, [*own.values, own.order[0].value])
            if result:
                both = matched(self._host.context, result, -1, own, -1)
                own = working(both, [*both.values[: len(result.values) - 1], *both.values[len(result.values) :]])
            result = own
        assert result is not None
        return result.but(values=result.values[:-1], order=(Key(result.values[-1], position=True),))

    def _composed(self, strength: int) -> Array | None:
        """None where it is better to build the product: it is small, or the conditions leave little of it."""
        size = math.prod(self._sizes)
        if size <= _SMALL_PRODUCT or not all(is_repeatable(each.test) for each in self._conditions):
            return None
        choices: list[Choice] = []
        combinations = 0
        for choice in choices_of(self._columns, strength):
            choices.append(choice)
            if (combinations := combinations + math.prod(shape_of(choice))) > _MOST_COMPOSED:
                return None
        groups = self._grouped_conditions()
        spans = [math.prod(self._sizes[factor] for factor in factors) for factors in groups]
        if max(spans, default=0) > _MOST_COMPOSED:
            return None
        allowed = list(itertools.starmap(self._allowed, groups.items()))
        if size * math.prod(len(each.rows) for each in allowed) <= combinations * math.prod(spans):
            return None
        return Composer(self._host, self._sizes, choices, allowed).rows()

    def _grouped_conditions(self) -> dict[tuple[int, ...], list[Condition]]:
        """By the factors that they read. One that can fail comes with all those before it, which may guard it."""
        groups: dict[tuple[int, ...], list[Condition]] = {}
        for index, condition in enumerate(self._conditions):
            own = self._factors_read([condition])
            risky = is_risky(self._tested(own, [condition]).where)
            together = self._conditions[: index + 1] if risky else [condition]
            groups.setdefault(self._factors_read(together), []).extend(together)
        return groups

    def _factors_read(self, conditions: Sequence[Condition]) -> tuple[int, ...]:
        refs = ((each, part) for each in conditions for part in postorder(each.test) if isinstance(part, Ref))
        read = {self._owners[each.first + (resolve(ref, each.heading).position or 0)] for each, ref in refs}
        return tuple(sorted(read)) or (0,)

    def _allowed(self, factors: Sequence[int], conditions: Sequence[Condition]) -> Allowed:
        block = self._tested(factors, conditions)
        found = self._host.to_arrow(working(block, block.values[-len(factors) :]))
        narrow = np.min_scalar_type(max(self._sizes))
        return Allowed(tuple(factors), np.column_stack([(numbers_in(a) - 1).astype(narrow) for a in found.arrays]))

    def _tested(self, factors: Sequence[int], conditions: Sequence[Condition]) -> Block:
        """The product of some factors under some conditions: all the whole product's columns, then the rows' places."""
        context = self._host.context
        blocks = [self._rows[factor].with_places() for factor in factors]
        block = blocks[0]
        for each in blocks[1:]:
            block = joined(context, JoinKind.PRODUCT, block, each, lambda *_: [])
        remaining, values, places = iter(block.values), list[Expr](), []
        for factor, own in enumerate(self._columns):
            values += [next(remaining) if factor in factors else sql.null() for _ in own]
            places += [next(remaining)] if factor in factors else []

        def tests(source: Block) -> list[Expr]:
            views = [source.but(heading=each.heading, values=source.values[each.first :]) for each in conditions]
            pairs = zip(conditions, views, strict=True)
            return [test for each, view in pairs for test in lower_filters(context, each.test, view.read)]

        return self._host.apply(lambda source: filtered(context, source, tests), working(block, [*values, *places]))
