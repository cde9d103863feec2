"""Checks on the recursive steps of FIX and ITERATE."""

from __future__ import annotations

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import operands_with_loop_ref, references_loop
from relix.algebra.node import Node, postorder
from relix.algebra.operators.analytics import IntervalJoin, Shuffle, Unpivot
from relix.algebra.operators.in_engine import Closure, Fix, FixAll, Iterate, Loop, Recur, Rounds, UntilConverged
from relix.algebra.relations import Compose, Divide, Rel, Sort, TableCall
from relix.algebra.scalars import Call, ScalarDef
from relix.algebra.types import ANY, NUMBER
from relix.analysis.labels import label_of
from relix.analysis.schema.column_resolution import column_type_of
from relix.analysis.schema.properties import is_repeatable, parts_and_bodies
from relix.analysis.schema.scalar_types import first_repeated
from relix.errors import AnalysisError, a_or_an
from relix.syntax.render.in_engine import keyword_of
from relix.syntax.render.renderer import render


def check_loop(loop: Loop, base: Heading, step: Heading) -> None:
    title = f"{keyword_of(loop)} {loop.name}"
    if not references_loop(loop.step, loop):
        raise AnalysisError(f"the step of {title} never mentions {loop.name}", loop.step.span)
    if isinstance(loop, Iterate):
        _check_repeatable(loop)
        _check_stop(loop, base)
    elif isinstance(loop, Fix):
        _check_linear_and_monotone(loop)
    if base.open or step.open:
        return
    if len(base.columns) != len(step.columns):
        message = f"the base of {title} has {len(base.columns)} column(s), but its step has {len(step.columns)}"
        raise AnalysisError(message, loop.step.span)
    for mine, theirs in zip(base.columns, step.columns, strict=True):
        if mine.type != theirs.type and ANY not in (mine.type, theirs.type):
            ours, other = (f"'{each.name}', {a_or_an(each.type)}" for each in (mine, theirs))
            message = f"{title} pairs {ours}, with its step's {other}"
            raise AnalysisError(message, loop.step.span, "columns pair by position")


def _check_linear_and_monotone(loop: Loop) -> None:
    above = []
    relation = loop.step
    while not isinstance(relation, Recur):
        below, *others = operands_with_loop_ref(relation, loop)
        if others:
            message = f"the step of FIX {loop.name} is not linear: it must mention {loop.name} exactly once"
            raise AnalysisError(message, relation.span, "ITERATE takes any number of mentions")
        above.append((relation, below))
        relation = below
    for relation, below in above:
        if not any(below is each for each in relation.inputs):
            message = f"the step of FIX {loop.name} may not mention {loop.name} in a subquery"
            raise AnalysisError(message, below.span, "write it as a join, or use ITERATE")
        if relation.inputs.index(below) not in relation.monotone_inputs:
            raise _refusal(loop, relation, relation.inputs.index(below))


def _refusal(loop: Loop, relation: Rel, side: int) -> AnalysisError:
    step, label = f"the step of FIX {loop.name}", label_of(relation)
    if isinstance(relation, Sort | Shuffle):
        message = f"{step} may not put its rows in order with {label}: a FIX gives a set, which has none"
        return AnalysisError(message, relation.span, "apply it above the FIX")
    # These are monotone, or may be, but the rounds of a FIX are not run through them.
    is_monotone = isinstance(relation, Closure | Compose | IntervalJoin | Unpivot | FixAll)
    if is_monotone or isinstance(relation, TableCall) or (isinstance(relation, Divide) and side == 0):
        return AnalysisError(f"{step} may not mention {loop.name} below {label}", relation.span, "use ITERATE")
    message = f"{step} is not monotone: more rows in {loop.name} could take rows away from {label}"
    return AnalysisError(message, relation.span, "apply it above the FIX, or use ITERATE")


def _check_repeatable(loop: Iterate) -> None:
    step: Node = loop.step
    for part in postorder(step, parts_and_bodies):
        if (isinstance(part, Call) and isinstance(part.function, ScalarDef)) or not is_repeatable(part):
            what = label_of(part) if isinstance(part, Rel) else render(part)
            message = f"the step of ITERATE {loop.name} must be repeatable, and {what} may differ from round to round"
            raise AnalysisError(message, loop.step.span, "compute it in the base")


def _check_stop(loop: Iterate, base: Heading) -> None:
    stop = loop.stop
    if not isinstance(stop, Rounds) and stop.rounds < 1:
        raise AnalysisError("UNTIL needs MAX 1 ROUNDS or more", stop.span)
    if not isinstance(stop, UntilConverged):
        return
    if repeated := first_repeated([*stop.columns, *stop.per]):
        raise AnalysisError(f"UNTIL and PER name '{repeated}' twice between them", stop.span)
    for name in stop.per:
        column_type_of(name, base, stop.span)
    for name in stop.columns:
        if (type_ := column_type_of(name, base, stop.span)) not in (NUMBER, ANY):
            raise AnalysisError(f"UNTIL … WITHIN needs numbers, but '{name}' is {a_or_an(type_)}", stop.span)
