"""Guards: run-time errors, and keeping what can fail behind its predicates. Backends reorder ∧ and ∨, but not CASE."""

from __future__ import annotations

from collections.abc import Sequence

from relix.lowering.scalars.display import quote_value
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import Plain, kind_of


def not_true(predicate: Expr) -> Expr:
    return sql.negation(sql.coalesce(Plain.BOOLEAN, predicate, sql.literal(False)))


def fail_if(result: Expr, operands: Sequence[Expr], wrong: Expr | bool, *message: str | Expr) -> Expr:
    """`result`, or an error where `wrong` holds and no operand is NULL. `wrong` may be known already."""
    if wrong is False:
        return result
    predicates = [sql.is_not_null(each) for each in operands if not sql.is_literal(each)]
    predicates += [] if wrong is True else [wrong]
    failure = sql.fail(type_of(result), *message)
    return sql.case(type_of(result), [(sql.all_of(predicates), failure)], result) if predicates else failure


def fail_unless_null(operands: Sequence[Expr], *message: str | Expr) -> Expr:
    """An error on each row where no operand is NULL."""
    return fail_if(sql.null(), operands, True, *message)


def describe_value(value: Expr) -> list[str | Expr]:
    """Parts of a message that give a value and its kind."""
    return [f"the {kind_of(type_of(value))} ", quote_value(value)]


def short_circuit(terms: Sequence[Expr], conjunction: bool) -> Expr:
    """∧ or ∨ as a value. An operand that can fail is only evaluated if those before it leave the answer open."""
    connect = sql.all_of if conjunction else sql.any_of
    done: list[Expr] = []
    for operand in terms:
        if done and facts(operand).can_fail:

            def lazily(before: Expr, operand: Expr = operand) -> Expr:
                decided = sql.negation(before) if conjunction else before
                return sql.case(Plain.BOOLEAN, [(decided, sql.literal(not conjunction))], connect([before, operand]))

            done = [sql.let(connect(done), lazily)]
        else:
            done.append(operand)
    return connect(done)


def guard_conjuncts(predicates: Sequence[Expr]) -> list[Expr]:
    """Stacked filters as conjuncts in any order. The safe ones also stand alone, for an index or a join to use."""
    failing = [index for index, predicate in enumerate(predicates) if facts(predicate).can_fail]
    if not failing or failing == [0]:
        return list(predicates)
    *before, last = predicates[: failing[-1] + 1]
    if len(failing) == 1:
        guard = sql.case(Plain.BOOLEAN, [(sql.all_of(before), last)])
    else:
        guard = sql.case(Plain.BOOLEAN, [(not_true(predicate), sql.literal(False)) for predicate in before], last)
    # A volatile predicate inside the guard must not be drawn a second time outside it.
    alone = [
        t for i, t in enumerate(predicates) if not facts(t).can_fail and (i > failing[-1] or not facts(t).volatile)
    ]
    return [*alone, guard]
