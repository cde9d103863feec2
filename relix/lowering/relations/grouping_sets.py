"""γ with grouping sets: the ⊎ of one γ for each set, over one reading of the input."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal

from relix.algebra.heading import Heading
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.relations import SetKind
from relix.analysis.schema.grouping_keys import expand_grouping_sets, grouping_positions
from relix.lowering.context import Context, NeedsStage
from relix.lowering.relations.aggregation.aggregates import build_aggregation, prepare_input
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.rows import explode
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars import numbers
from relix.lowering.scalars.dynamic_filters import in_integers
from relix.lowering.scalars.mixed import choose
from relix.lowering.select_builder import SelectBuilder, ensure_plain, share
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import COUNT, ListOf

# With more sets than this, a γ for each takes longer to plan than one over a copy of each row for each set.
_MOST_SEPARATE_SETS = 32


def grouping_sets(
    context: Context, node: GroupingSets, builder: SelectBuilder, heading: Heading, needed: Collection[int]
) -> SelectBuilder:
    columns, sets = expand_grouping_sets(node.keys, builder.heading)
    if len(sets) > _MOST_SEPARATE_SETS and not context.local:
        raise Declined(f"a source is sent {_MOST_SEPARATE_SETS} grouping sets at most")
    items = [item if index in needed else None for index, item in enumerate(node.aggregates, len(columns))]
    # For each GROUPING, by its place among the items, the key of each of its bits.
    bits = {
        index: grouping_positions(item, columns, builder.heading)
        for index, item in enumerate(items)
        if item and item.function == "GROUPING"
    }

    def project_result(
        result: SelectBuilder, keys: Sequence[Expr], grouping: Callable[[Sequence[int]], Expr]
    ) -> SelectBuilder:
        values = result.values[len(result.values) - len(items) :]
        summaries = (grouping(bits[index]) if index in bits else value for index, value in enumerate(values))
        return ensure_plain(context, result.but(heading=heading, values=(*keys, *summaries)))

    def group_one_set(source: SelectBuilder, chosen: frozenset[int]) -> SelectBuilder:
        source, own = prepare_input(context, source, items), sorted(chosen)
        keys = [source.lower(context, columns[i].value) for i in own]
        result = build_aggregation(context, source, keys, items, unnamed_heading(len(own) + len(items)))
        found = dict(zip(own, result.values, strict=False))

        def grouping(asked: Sequence[int]) -> Expr:
            return numbers.number_literal(context, Decimal(int("".join(str(int(i not in chosen)) for i in asked), 2)))

        return project_result(result, [found.get(i, sql.null()) for i in range(len(columns))], grouping)

    def group_many_sets(source: SelectBuilder, chosen: Sequence[frozenset[int]]) -> SelectBuilder:
        def has(number: Expr, key: int) -> Expr:
            return in_integers(number, [n for n, each in enumerate(chosen, 1) if key in each])

        series = sql.call(Op.SERIES, ListOf(COUNT), sql.literal(1), sql.literal(len(chosen)))
        source, (number,), _ = explode(context, prepare_input(context, source, items), [series])
        # Within a group the rows' own position is still all of their order.
        source = source.but(order=source.order[:1])
        values = [source.lower(context, key.value) for key in columns]
        keys = [sql.case(type_of(value), [(has(number, i), value)]) for i, value in enumerate(values)]
        result = build_aggregation(context, source, [*keys, number], items, unnamed_heading(len(keys) + 1 + len(items)))

        def grouping(asked: Sequence[int]) -> Expr:
            weights = (numbers.number_literal(context, Decimal(2**place)) for place in reversed(range(len(asked))))
            present = (has(result.values[len(keys)], key) for key in asked)
            terms = [choose(context, [(p, sql.literal(0))], w) for p, w in zip(present, weights, strict=True)]
            return functools.reduce(lambda a, b: numbers.arithmetic(context, a, "+", b), terms)

        return project_result(result, result.values[: len(keys)], grouping)

    # The empty set gives a row even for no rows, so it always has a γ of its own.
    keyed = [each for each in sets if each] if len(sets) > _MOST_SEPARATE_SETS else []
    apart = [each for each in sets if not (keyed and each)]
    if len(apart) + bool(keyed) == 1:
        return group_many_sets(builder, keyed) if keyed else group_one_set(builder, apart[0])
    can_be_stored = context.has_rows and not builder.correlated
    if can_be_stored and not context.staged:
        raise NeedsStage
    read: Callable[[], SelectBuilder] = (lambda: builder) if can_be_stored else share(context, builder)
    sides = [group_one_set(read(), each) for each in apart] + ([group_many_sets(read(), keyed)] if keyed else [])
    return build_compound(context, SetKind.UNION_ALL, sides, heading)
