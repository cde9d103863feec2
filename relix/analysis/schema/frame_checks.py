"""Checks on the window frame of a ROLLING."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal

from relix.algebra.heading import Heading
from relix.algebra.operators.analytics import Rolling
from relix.algebra.operators.window_frames import FIRST, KINDS, LAST
from relix.algebra.types import ANY, DATE, INSTANTS, NUMBER
from relix.analysis.schema.scalar_types import type_of
from relix.errors import AnalysisError, a_or_an


def check_frame(rolling: Rolling, source: Heading) -> None:
    (unit, start, end), distances, span = rolling.frame, rolling.frame.distances, rolling.span
    if start == LAST or end == FIRST or KINDS.index(start.kind) > KINDS.index(end.kind):
        raise AnalysisError(f"a frame cannot start at {start.kind} and end at {end.kind}", span)
    if any(isinstance(each, timedelta) and each < timedelta(0) for each in distances):
        raise AnalysisError("a frame's DURATION cannot be negative", span, "swap PRECEDING and FOLLOWING")
    if unit == "ROWS" and not all(isinstance(d, Decimal) and d == d.to_integral_value() for d in distances):
        raise AnalysisError("a ROWS frame counts whole rows", span, "to measure along the sort key, write RANGE")
    if unit != "RANGE" or not distances:
        return
    if len(rolling.order) > 1:
        raise AnalysisError(f"a RANGE with a distance needs one sort key, not {len(rolling.order)}", span)
    if len(set(map(type, distances))) > 1:
        raise AnalysisError("a RANGE's distances must both be numbers or both be DURATIONs", span)
    key, in_time = rolling.order[0].value, isinstance(distances[0], timedelta)
    if (type_ := type_of(key, source)) not in ((ANY, DATE, *INSTANTS) if in_time else (ANY, NUMBER)):
        message = f"a RANGE distance that is a {'duration' if in_time else 'number'} cannot measure {a_or_an(type_)}"
        raise AnalysisError(message, key.span or span, "a number measures a NUMBER, and a DURATION a DATE or TIMESTAMP")
