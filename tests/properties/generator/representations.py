"""Random expressions that pass through sized numbers, months, offsets, nanoseconds, infinities and collations."""

from tests.properties.reference import representations as r
from tests.properties.reference.calendar import ZONES
from tests.properties.reference.values import BOOLEAN, DATE, NUMBER, STRING, TIMESTAMP


def through_representation(scalars, wanted, depth):
    """One of type `wanted`, or None if there is none."""
    random = scalars.random

    def before(make):
        def build(moment):
            bound = scalars.constant(TIMESTAMP).compute({})
            return make(moment, bound) if 1700 < bound.year < 2200 else None

        return build

    makers = {
        (NUMBER, NUMBER): [
            lambda n: r.cast_to_decimal(n, *random.choice([(3, 0), (4, 1), (20, 2)]), scalars.chance(0.3))
        ],
        (NUMBER, TIMESTAMP): [lambda t: r.hour_in_zone(t, random.choice(ZONES))],
        (BOOLEAN, TIMESTAMP): [before(r.before_offset_constant), before(r.before_next_nanosecond), r.before_infinity],
        (BOOLEAN, DATE): [r.before_infinity],
        (BOOLEAN, STRING): [lambda s: r.equal_ignoring_case(s, random.choice(["a", "A", "Ab", "b "]))],
    }
    for day in (DATE, TIMESTAMP):
        makers[TIMESTAMP, day] = [lambda d: r.plus_months(d, random.choice([1, -1, 13]), random.choice([0, -25]))]
    usable = [taken for result, taken in makers if result == wanted and taken in {NUMBER, *scalars.options.types}]
    if not usable or not scalars.allowed("representations"):
        return None
    operand = scalars.value(taken := random.choice(usable), depth)
    return random.choice(makers[wanted, taken])(operand) if operand.type == taken else None
