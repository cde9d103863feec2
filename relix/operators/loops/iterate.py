"""ITERATE: each round's rows replace the last."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from relix.algebra.operators.in_engine import Iterate, Rounds, UntilConverged
from relix.analysis.labels import label_of
from relix.errors import QueryExecutionError
from relix.lowering.relations.aggregation import grouping
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import LoopHost, Stored
from relix.operators.loops.convergence import Convergence
from relix.operators.loops.states import new_rows, prepare_exists, prepare_step, store_base
from relix.planning.plan.nodes import PlanNode


def iterate(host: LoopHost, plan_node: PlanNode) -> SelectBuilder:
    node = plan_node.node
    assert isinstance(node, Iterate)
    convergence = Convergence(host, node, plan_node.heading) if isinstance(node.stop, UntilConverged) else None
    state = store_base(host, plan_node)
    if not node.stop.rounds:
        return state.read()
    if convergence:
        convergence.check(state)
    next_state, same = _prepare_round(host, plan_node), _prepare_comparison(host)
    tested = not isinstance(node.stop, Rounds)
    # Brent's method finds any cycle with one earlier state: that of the last round whose number is a power of two.
    landmark, landmark_round = state, 0
    for number in range(1, node.stop.rounds + 1):
        host.check_rounds(number)
        before, state = state, next_state(state)
        older = [] if landmark is before else [landmark]
        host.check_rows(sum(each.rows for each in (state, before, *older)))
        if convergence:
            convergence.check(state)
        converged = tested and (convergence.has_converged if convergence else same)(state, before)
        if not converged and older and same(state, landmark):
            period = number - landmark_round
            raise QueryExecutionError(f"{label_of(node)} never settles: its rows are in a cycle of period {period}")
        if converged or not tested or number.bit_count() == 1:
            done, landmark, landmark_round = [before, *older], state, number
        else:
            done = [before] if older else []
        for each in done:
            host.drop(each)
        if converged:
            return state.read()
    if tested:
        raise QueryExecutionError(f"{label_of(node)} did not converge within {node.stop.rounds} round(s)")
    return state.read()


def _prepare_round(host: LoopHost, plan_node: PlanNode) -> Callable[[Stored], Stored]:
    derive = prepare_step(host, plan_node)
    run = host.prepare(lambda state: grouping.distinct(host.context, derive(state)))
    return lambda state: host.narrow_types(run(state), state.types)


def _prepare_comparison(host: LoopHost) -> Callable[[Stored, Stored], bool]:
    """Prepares a check that two states are the same set. The later has all the columns of the earlier."""
    context = host.context
    differs = prepare_exists(host, lambda new, old: host.apply(partial(new_rows, context), new.read(), old.read()))
    return lambda new, old: new.rows == old.rows and not differs(new, old)
