"""Small, awkward tables."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from tests.properties.reference.tables import Column, Row, Table
from tests.properties.reference.values import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    decimal_of,
    places_of,
    spelled,
)

SMALL = [Fraction(n) for n in (0, 1, 1, 2, 2, 3)]
DECIMALS = [Fraction(text) for text in ("0", "1", "2", "-1", "0.5", "2.5", "-2.5", "0.1", "0.625", "10", "99.99", "-7")]
LARGE = [Fraction(text) for text in ("0", "3", "2147483647", "-2147483648", "0.00000000005", "123456.789")]
LONG = [Fraction(text) for text in ("1", "9223372036854775807", "12345678901234567890.123456789", "-0.123456789012345")]
# The ends of the narrow integer types, and years.
LIMITS = [
    [Fraction(number) for number in numbers]
    for numbers in [
        (-128, -1, 0, 127),
        (0, 1, 128, 255),
        (-32768, 0, 32767, 65535),
        (0, 2, 8388607, 16777215),
        (0, 1, 2147483648, 4294967295),
        (1901, 1999, 2000, 2024, 2155),
    ]
]
LONG_LIMITS = [Fraction(number) for number in (0, 2**53, 2**53 + 1, 2**63, 2**64 - 1)]
ASCII = ["a", "A", "b", "B", "ab", "Z", "?", "1", "2"]
LATIN = ["José", "Jose", "Zoë", "zoe", "é", "É", "ß", "ss", "Å", "a"]
WORDS = ["a", "a", "A", "b", "B", "ab", "é", "Z"]
AWKWARD_TEXT = ["a", "A", "a ", " a", "", "é", "ß", "ΑΣ", "🙂x", "5%", "a_b", "it's", 'q"q', "c\\d", "x\ny", "$n"]
SPELLINGS = ["12", "-2.50", "1e2", "007", "a", "true", "2024-02-29", "09:30", "2024-03-01T10:30:00+01:00", "PT1H"]
TEMPORAL_TEXT = {
    DATE: ["2024-02-29", "2024-03-01", "2024-03-02", "2023-12-31", "1969-12-31"],
    TIME: ["00:00", "09:30", "09:30:15", "09:30:15.5", "10:00", "10:00:00.125", "10:00:00.0001", "23:59:59.999999"],
    TIMESTAMP: [
        "2024-03-01T00:00:00Z",
        "2024-03-01T09:30:00Z",
        "2024-03-01T09:30:00.25Z",
        "2024-03-01T10:30:00Z",
        "2024-03-01T10:30:00.001Z",
        "2024-02-29T23:59:59.999999Z",
        "1969-12-31T23:30:00Z",
    ],
    DURATION: ["PT0S", "PT1H", "PT90M", "P1D", "PT49H", "-PT1.5S", "-PT25H30M", "PT0.000002S"],
}
VALUES = {
    NUMBER: SMALL + DECIMALS,
    STRING: WORDS + AWKWARD_TEXT + SPELLINGS,
    BINARY: [b"", b"\0", b"a", b"a", b"A", b"a\0", b"a ", b"\x12", b"\x80", b"\xff\0", "é".encode()],
    BOOLEAN: [True, False],
    **{name: [spelled(text) for text in texts] for name, texts in TEMPORAL_TEXT.items()},
}

# Tables draw on the same few names, so that they collide.
COLUMN_NAMES = {
    NUMBER: ["id", "ID", "k", "x", "y", "id_r", "order"],
    STRING: ["s", "S", "w", "up% a.b"],
    BINARY: ["bin"],
    BOOLEAN: ["ok"],
    DATE: ["d"],
    TIME: ["tm", "tm2"],
    TIMESTAMP: ["ts", "ts2"],
    DURATION: ["span"],
    ANY: ["m", "j"],
}
FIELDS = ["p", "q"]


@dataclass(frozen=True)
class StoredTable:
    """`columns` are (name, type) pairs; `rows` are tuples, numbers in them being Decimals."""

    name: str
    columns: list[tuple[str, str]]
    rows: list[tuple]
    documents: bool = False  # schema-on-read: every type is ANY
    floats: bool = False  # whether its numbers may be stored as floating point
    data_seed: int = 0  # the same for tables that are queried together

    @classmethod
    def of(cls, name, table, floats, data_seed):
        rows = [tuple(plain(row.get(column)) for column in table.names) for row in table.rows]
        return cls(name, [(column.name, column.type) for column in table.columns], rows, table.open, floats, data_seed)


def plain(value):
    """A value of the reference evaluator as the API would give it."""
    match value:
        case Fraction():
            return decimal_of(value)
        case list():
            return [plain(element) for element in value]
        case dict():
            return {name: plain(field) for name, field in value.items()}
    return value


def exact(value):
    """The reverse of `plain`."""
    match value:
        case bool():
            return value
        case int() | Decimal():
            return Fraction(value)
        case list():
            return [exact(element) for element in value]
        case dict():
            return {name: exact(field) for name, field in value.items()}
    return value


def number_digits(numbers):
    """The most digits before the point, and after it."""
    whole = str(int(max(map(abs, numbers), default=0))).lstrip("0")
    return len(whole), max(map(places_of, numbers), default=0)


def integer_widths(numbers, widths, signed):
    """Those of `widths`, in bits, that hold the numbers."""

    def holds(bits):
        least = -(2 ** (bits - 1)) if signed else 0
        return all(number.denominator == 1 and least <= number < least + 2**bits for number in numbers)

    return list(filter(holds, widths))


def fraction_digits(times):
    """The most digits in a fraction of a second."""
    parts = [each.microseconds if isinstance(each, timedelta) else each.microsecond for each in times]
    return max((len(f"{part:06}".rstrip("0")) for part in parts), default=0)


def typed_table(random, options, name):
    stored = {NUMBER, *options.types} - ({ANY} if random.random() >= options.json_columns else set())
    types = [t for t, names in COLUMN_NAMES.items() if t in stored for _ in names * {ANY: 3, STRING: 2}.get(t, 1)]
    columns = {}
    for column_type in [NUMBER, *random.choices(types, k=random.randint(1, 4))]:
        column = random.choice(COLUMN_NAMES[column_type])
        columns.setdefault(column.lower(), Column(column, column_type, (name, column)))
    pools = [_pool(random, options, column.type) for column in columns.values()]
    return _filled(random, options, Table(list(columns.values()), []), pools)


def _pool(random, options, column_type):
    if column_type == NUMBER:
        rare = [LARGE, random.choice(LIMITS)] * 2 + [LONG, LONG_LIMITS] * options.long_numbers
        return random.choice([SMALL] * 9 + [DECIMALS] * 5 + rare)
    if column_type == STRING:
        return random.choice([WORDS, WORDS, ASCII, LATIN, LATIN, AWKWARD_TEXT, AWKWARD_TEXT[:6], SPELLINGS])
    if column_type == ANY:
        return _json_pool(random, prefers_objects=True)
    if column_type in (TIME, TIMESTAMP, DURATION):
        digits = random.choice([0, 0, 1, 2, 3, 4, 6, 6, 6])
        return [value for value in VALUES[column_type] if fraction_digits([value]) <= digits]
    return VALUES[column_type]


def _json_pool(random, prefers_objects=False):
    """Scalars, arrays or objects. An object's key may be missing or null, and may hold values of several types."""
    scalars = [SMALL, DECIMALS, WORDS, SPELLINGS, [True, False], [*SMALL, "1", "a", True]]
    scalars += [TEMPORAL_TEXT[DATE], TEMPORAL_TEXT[TIMESTAMP]]
    inner = [*random.choice(scalars), None]
    arrays = [random.choices(inner, k=random.randint(0, 3)) for _ in range(4)]
    fields = {field: random.choice([inner, random.choice(scalars)]) for field in FIELDS}
    missing = random.choice([0, 0.3, 0.3])
    structs = [{k: random.choice(pool) for k, pool in fields.items() if random.random() >= missing} for _ in range(4)]
    nested = [arrays, structs, [structs, structs[:1], []], inner[:3] + arrays + structs]
    return random.choice(scalars + nested + [structs] * (10 if prefers_objects else 1))


def document_table(random, options, name):
    columns = [Column(field, ANY, (name, field)) for field in random.sample(["id", "s", "tags", "m", "u", "z"], 3)]
    return _filled(random, options, Table(columns, [], open=True), [_json_pool(random) for _ in columns])


def _filled(random, options, table, pools):
    nulls = [random.choice([0, 0, 0, 0.2, 0.2, 0.3, 0.3, 0.5] * 3 + [1]) for _ in pools]
    rows = []
    for position in range(random.choice([0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6, 7, 8])):
        values = [None if random.random() < rate else random.choice(p) for p, rate in zip(pools, nulls, strict=True)]
        if rows and random.random() < 0.15:
            values = random.choice(rows).values()
        rows.append(Row(zip(table.names, values, strict=True), position if options.ordered else None))
    if not table.open and random.random() < 0.25:
        # The first column could be a key.
        rows = list({row[table.names[0]]: row for row in rows if row[table.names[0]] is not None}.values())
        rows.sort(key=lambda row: row.rank or 0)
    return table.with_rows(rows)
