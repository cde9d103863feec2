"""A FIX as one recursive query, where its step is one SELECT whose types can be known ahead.

DuckDB then runs the same semi-naive rounds without a statement for each, and keeps its table of seen rows between them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from relix.execution.local.context import LocalContext, NeedsRows
from relix.execution.local.narrowing import narrow_numbers
from relix.execution.local.temporary_tables import Layout, StoredRows
from relix.lowering.representation import unify
from relix.lowering.scalars.comparison import equality_key
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder, ensure_plain
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import type_of
from relix_dialects.types import INT64, MAX_DIGITS, Exact, ValueType

# Types that still change after so many rounds may never settle.
_MOST_ROUNDS = 5


def recursive_query(
    context: LocalContext, base: StoredRows, step: Callable[[StoredRows], SelectBuilder]
) -> StoredRows | None:
    """A number whose bound grows in each round gets a roomy type. If it outgrows that, the query is retried."""
    name, types = context.workspace.fresh_name(), base.types
    roomy: set[int] = set()
    for round_ in range(_MOST_ROUNDS):
        layout = Layout(base.heading, types, (), tuple(range(len(types))), types, ordered=False)
        try:
            with context.without_rows():
                derived = ensure_plain(context, step(StoredRows(context, name, layout, 0)))
        except NeedsRows:
            return None
        if derived.ctes or derived.heading != base.heading or any(equality_key(v) is not v for v in derived.values):
            return None
        wanted = [unify([own, type_of(value)], capped=True) for own, value in zip(types, derived.values, strict=True)]
        for position, (old, new) in enumerate(zip(types, wanted, strict=True)):
            if round_ and isinstance(old, Exact) and isinstance(new, Exact) and old != new and old.scale == new.scale:
                wanted[position] = old if position in roomy else _with_room(new)
                roomy.add(position)
        if tuple(wanted) == types:
            start, more = (_query(context, each, types) for each in (base.read(), derived))
            result = context.create(f"WITH RECURSIVE {name} AS ({start} UNION {more}) SELECT * FROM {name}", layout)
            return narrow_numbers(
                context, result, [base.types[i] if i in roomy else each for i, each in enumerate(types)]
            )
        types = tuple(wanted)
    return None


def _with_room(type_: Exact) -> Exact:
    """A type whose bound DuckDB checks."""
    whole = min(max(type_.whole, INT64.whole), MAX_DIGITS - type_.scale)
    return INT64 if type_.integer else Exact(whole, type_.scale)


def _query(context: LocalContext, builder: SelectBuilder, types: Sequence[ValueType]) -> str:
    """DuckDB would round the step's numbers to the base's types, so both sides are given just the same."""
    pairs = zip(builder.values, types, strict=True)
    return context.prepare_store(
        builder.but(values=tuple(sql.call(Op.PHYSICAL_CAST, t, convert(v, t)) for v, t in pairs))
    )[0]
