"""ROLLING over any frame, and WITH TIES."""

import math
from datetime import timedelta
from fractions import Fraction

from tests.properties.reference.analytics import extended
from tests.properties.reference.tables import in_sequence, partitions, peers, sliced, sorted_rows, unordered
from tests.properties.reference.values import EPOCH, RunError, instant_of, measured, seconds_of


def rolling(table, aggregate, unit, bounds, keys, per, name):
    """Each of the two `bounds` is a signed distance, None for CURRENT ROW, or an infinity."""

    def by_position(group):
        rows = in_sequence(sorted_rows(group, keys))
        start, end = (bound or 0 for bound in bounds)
        return [
            (row, aggregate([r for j, r in enumerate(rows) if start <= j - i <= end])) for i, row in enumerate(rows)
        ]

    def by_range(group):
        placed = [(number, row) for number, run in enumerate(peers(group, keys)) for row in run]

        def reaches(sign, bound, own, other):
            """Whether `other` is on the inner side of a bound of `own`."""
            if bound in (math.inf, -math.inf):
                return True
            if bound is None or None in (keys[0].value(own[1]), keys[0].value(other[1])):
                return sign * (other[0] - own[0]) >= 0
            apart = _measure(keys[0], other[1], bound) - _measure(keys[0], own[1], bound)
            return sign * (apart - (seconds_of(bound) if isinstance(bound, timedelta) else measured(bound))) >= 0

        def frame(own):
            return [o[1] for o in placed if reaches(1, bounds[0], own, o) and reaches(-1, bounds[1], own, o)]

        return [(own[1], aggregate(frame(own))) for own in placed]

    def whole(group):
        return [(row, aggregate(group)) for row in group]

    compute = {"ROWS": by_position, "RANGE": by_range, "PARTITION": whole}[unit]

    def checked(group):
        for row in group:
            aggregate([row])  # it may fail on a row that is in no frame
        return compute(group)

    return extended(table, per, name, aggregate.type, checked)


def _measure(key, row, distance):
    value = key.value(row)
    if isinstance(value, Fraction) == isinstance(distance, timedelta):
        raise RunError("the distance does not suit the key")
    length = measured(value) if isinstance(value, Fraction) else seconds_of(instant_of(value) - EPOCH)
    return -length if key.descending else length


def top_with_ties(table, offset, size, keys, per):
    def kept(group):
        end = 0
        for run in peers(group, keys):
            end += len(run) * (end < offset + size)
        return sliced(sorted_rows(group, keys), offset, max(end - offset, 0) if size else 0)

    rows = [row for group in partitions(table, per) for row in kept(group)]
    return table.with_rows(unordered(rows) if per else rows)
