"""The COVER operator: from the input, or from the factors of its product, to the cover's rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import Cover
from relix.algebra.relations import JoinKind
from relix.algebra.scalars import Ref
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.properties import is_repeatable
from relix.lowering.relations.aggregation.grouping import min_of
from relix.lowering.relations.joins import build_join
from relix.lowering.relations.rows import add_filter, is_fallible_or_volatile
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.expressions import lower_filters
from relix.lowering.select_builder import OrderKey, SelectBuilder, window
from relix.operators.arrays import Array, numbers_in
from relix.operators.cover.composer import Allowed, Choice, Composer, choices_of, shape_of
from relix.operators.cover.set_cover import choose_rows
from relix.operators.extras import require_solvers
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, equi_join, project_values
from relix.planning.plan.cover_products import Condition, Product, factors_of
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts

# A product of so few rows is simply built.
_SMALL_PRODUCT = 50_000
# Composing holds a flag for each combination, and tries each condition on the whole product of its own factors.
_MOST_COMPOSED = 20_000_000


def cover(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Cover)
    if node.exact:
        require_solvers("COVER EXACT")
    if product := factors_of(plan_node):
        return _Factors(host, product).cover(node).but(heading=plan_node.heading)
    rows, columns = _encode_columns(host, plan_node.inputs[0])
    return rows.take(choose_rows(host, node, columns))[0]


def _encode_columns(host: Host, plan_node: PlanNode) -> tuple[NumberedRows, list[Array]]:
    """The rows, and each column with its values replaced by the position where they first occur."""

    def first_positions(builder: SelectBuilder, position: Expr) -> list[Expr]:
        return [window(min_of(position), [] if facts(v).constant else [equality_key(v)]) for v in builder.values]

    rows = NumberedRows(host, host.lower(plan_node), first_positions)
    return rows, [numbers_in(each) for each in rows.fetch_computed().arrays]


class _Factors:
    def __init__(self, host: Host, product: Product) -> None:
        self._host, self._conditions = host, product.conditions
        self._rows, self._columns = zip(*(_encode_columns(host, each) for each in product.factors), strict=True)
        self._sizes: list[int] = [each.count for each in self._rows]
        self._owners = [factor for factor, own in enumerate(self._columns) for _ in own]

    def cover(self, node: Cover) -> SelectBuilder:
        picked = self._compose(node.strength)
        if picked is None:
            every = self._find_allowed(range(len(self._rows)), self._conditions).rows
            every = every[np.lexsort(every.T[::-1])]
            columns = [each[every[:, factor]] for factor, own in enumerate(self._columns) for each in own]
            picked = every[choose_rows(self._host, node, columns)]
        result = None
        for rows, numbers in zip(self._rows, picked.T, strict=True):
            own, _ = rows.take(numbers)
            own = project_values(own, [*own.values, own.order[0].value])
            if result:
                both = equi_join(self._host.context, result, -1, own, -1)
                own = project_values(both, [*both.values[: len(result.values) - 1], *both.values[len(result.values) :]])
            result = own
        assert result is not None
        return result.but(values=result.values[:-1], order=(OrderKey(result.values[-1], position=True),))

    def _compose(self, strength: int) -> Array | None:
        """Composes the cover. None if the product is better built: it is small, or the conditions leave little."""
        size = math.prod(self._sizes)
        if size <= _SMALL_PRODUCT or not all(is_repeatable(each.test) for each in self._conditions):
            return None
        choices: list[Choice] = []
        combinations = 0
        for choice in choices_of(self._columns, strength):
            choices.append(choice)
            if (combinations := combinations + math.prod(shape_of(choice))) > _MOST_COMPOSED:
                return None
        groups = self._group_conditions()
        spans = [math.prod(self._sizes[factor] for factor in factors) for factors in groups]
        if max(spans, default=0) > _MOST_COMPOSED:
            return None
        allowed = list(itertools.starmap(self._find_allowed, groups.items()))
        if size * math.prod(len(each.rows) for each in allowed) <= combinations * math.prod(spans):
            return None
        return Composer(self._host, self._sizes, choices, allowed).rows()

    def _group_conditions(self) -> dict[tuple[int, ...], list[Condition]]:
        """Groups conditions by the factors read. One that can fail comes with all before it, which may guard it."""
        groups: dict[tuple[int, ...], list[Condition]] = {}
        for index, condition in enumerate(self._conditions):
            own = self._factors_read([condition])
            risky = is_fallible_or_volatile(self._filter_product(own, [condition]).where)
            together = self._conditions[: index + 1] if risky else [condition]
            groups.setdefault(self._factors_read(together), []).extend(together)
        return groups

    def _factors_read(self, conditions: Sequence[Condition]) -> tuple[int, ...]:
        refs = ((each, part) for each in conditions for part in postorder(each.test) if isinstance(part, Ref))
        read = {self._owners[each.first + (resolve(ref, each.heading).position or 0)] for each, ref in refs}
        return tuple(sorted(read)) or (0,)

    def _find_allowed(self, factors: Sequence[int], conditions: Sequence[Condition]) -> Allowed:
        builder = self._filter_product(factors, conditions)
        found = self._host.to_arrow(project_values(builder, builder.values[-len(factors) :]))
        narrow = np.min_scalar_type(max(self._sizes))
        return Allowed(tuple(factors), np.column_stack([(numbers_in(a) - 1).astype(narrow) for a in found.arrays]))

    def _filter_product(self, factors: Sequence[int], conditions: Sequence[Condition]) -> SelectBuilder:
        """Filters the product of some factors. Gives all the whole product's columns, then the rows' positions."""
        context = self._host.context
        builders = [self._rows[factor].with_positions() for factor in factors]
        builder = builders[0]
        for each in builders[1:]:
            builder = build_join(context, JoinKind.PRODUCT, builder, each, lambda *_: [])
        remaining, values, places = iter(builder.values), list[Expr](), []
        for factor, own in enumerate(self._columns):
            values += [next(remaining) if factor in factors else sql.null() for _ in own]
            places += [next(remaining)] if factor in factors else []

        def predicates(source: SelectBuilder) -> list[Expr]:
            views = [source.but(heading=each.heading, values=source.values[each.first :]) for each in conditions]
            pairs = zip(conditions, views, strict=True)
            return [p for each, view in pairs for p in lower_filters(context, each.test, view.read)]

        return self._host.apply(
            lambda source: add_filter(context, source, predicates), project_values(builder, [*values, *places])
        )
