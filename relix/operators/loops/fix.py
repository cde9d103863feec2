"""FIX, semi-naively: each round's step reads only the rows that the round before added."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from relix.lowering.representation import unify
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import LoopHost, Stored
from relix.operators.loops.states import conform_to_heading, new_rows, prepare_step, store_base
from relix.planning.plan.nodes import PlanNode
from relix_dialects.portable import type_of


def fix(host: LoopHost, plan_node: PlanNode) -> SelectBuilder:
    base = store_base(host, plan_node)
    if not base.rows:
        return base.read()
    derive = prepare_step(host, plan_node)
    return (host.least_fixpoint(base, derive) or run_semi_naive(host, base, derive)).read()


def fix_all(host: LoopHost, plan_node: PlanNode) -> SelectBuilder:
    base = host.narrow_types(host.store(host.lower(plan_node.inputs[0]).unordered().but(hidden={})))
    if not base.rows:
        return base.read()
    derive = prepare_step(host, plan_node)
    return _run_rounds(host, base, lambda latest, so_far: derive(latest)).read()


def run_semi_naive(host: LoopHost, base: Stored, derive: Callable[[Stored], SelectBuilder]) -> Stored:
    def derive_new_rows(latest: Stored, so_far: Stored) -> SelectBuilder:
        return host.apply(partial(new_rows, host.context), derive(latest), so_far.read())

    return _run_rounds(host, base, derive_new_rows)


def _run_rounds(host: LoopHost, base: Stored, derive: Callable[[Stored, Stored], SelectBuilder]) -> Stored:
    """Gathers what `derive` gives from the latest rows and all so far, until that is nothing."""
    added, total = base, host.store(base.read())
    next_round = host.prepare(derive)
    rounds = 0
    while added.rows:
        host.check_rounds(rounds := rounds + 1)
        before, added = added, next_round(added, total)
        host.drop(before)
        if added.rows:
            added = host.narrow_types(added, total.types)
            total = _widen_for(host, total, added)
            host.append(total, added)
    host.drop(added)
    return total


def _widen_for(host: LoopHost, total: Stored, added: Stored) -> Stored:
    """`total`, copied into wider types if it needs them. That is seldom: a number gains a digit at each tenfold."""
    if (added.heading, added.types) == (total.heading, total.types):
        return total
    builder = conform_to_heading(host.context, total.read(), added.heading)
    types = tuple(unify([type_of(old), new], capped=True) for old, new in zip(builder.values, added.types, strict=True))
    if (builder.heading, types) == (total.heading, total.types):
        return total
    wider = host.store(builder.but(values=tuple(map(convert, builder.values, types))))
    host.drop(total)
    return wider
