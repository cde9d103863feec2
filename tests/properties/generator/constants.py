"""Constants to compare a column with: its own values, their neighbours, and values that its stored type cannot hold."""

from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction

from tests.properties.reference.values import BINARY, DATE, DURATION, NUMBER, STRING, TIME, TIMESTAMP, instant_of, kind

_NUMBER_STEPS = [Fraction(text) for text in ("0.4", "0.5", "0.6", "0.001", "0.004", "0.000001", "1e-17", "1")]
_TIME_STEPS = [timedelta(microseconds=count) for count in (1, 1, 400, 1_000, 400_000, 500_000, 1_000_000)]
_INTEGER_LIMITS = [sign * 2**bits for bits in (7, 8, 15, 16, 23, 24, 31, 32, 63, 64) for sign in (1, -1)]

OUT_OF_RANGE = {
    NUMBER: [Fraction(limit + step) for limit in _INTEGER_LIMITS for step in (-1, 0, 1)]
    + [Fraction(text) for text in ("-1", "-0.4", "10", "24", "100", "99.995", "1000", "1e20")] * 4,
    STRING: ["", " ", "?", "€", "Ω", "\ufffd", "🙂", "😀x", "a" * 300, "0", "1"],
    BINARY: [b"", bytes(300), b"\xff" * 300],
    DATE: [date.min, date(999, 12, 31), date(1582, 10, 10), date.max],
    TIME: [time.min, time.max],
    TIMESTAMP: [
        datetime(*parts, tzinfo=UTC)
        for parts in [
            (1, 1, 1),
            (1600, 1, 1),
            (1970, 1, 1),
            (2038, 1, 19, 3, 14, 8),
            (9999, 12, 31, 23, 59, 59, 999999),
        ]
    ],
    DURATION: [timedelta(hours=839), timedelta(hours=-839), timedelta(days=40_000)],
}


def constant_near(random, value):
    """`value`, one that a server could round or collate to it, or one far outside its column's range."""
    chance = random.random()
    if chance < 0.4 or kind(value) not in OUT_OF_RANGE:
        return value
    return _neighbour(random, value) if chance < 0.85 else random.choice(OUT_OF_RANGE[kind(value)])


def _neighbour(random, value):
    sign = random.choice([1, -1])
    match value:
        case str():
            unaccented = value.translate(str.maketrans({"é": "e", "ë": "e", "ß": "ss", "a": "á", "🙂": "?"}))
            return random.choice([value.swapcase(), value + " ", value.strip(), value[:-1], value + "a", unaccented])
        case bytes():
            return random.choice([value.swapcase(), value + b"\0", value + b" ", value[:-1]])
        case Fraction():
            return value + sign * random.choice(_NUMBER_STEPS)
        case time():
            return (instant_of(value) + sign * random.choice(_TIME_STEPS)).time()
    try:
        return value + sign * (timedelta(days=1) if kind(value) == DATE else random.choice(_TIME_STEPS))
    except OverflowError:
        return value
