"""Small, awkward tables."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from tests.properties.reference.tables import Column, Row, Table
from tests.properties.reference.values import (
    ANY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    decimal_of,
    spelled,
)

SMALL = [Fraction(n) for n in (0, 1, 1, 2, 2, 3)]
DECIMALS = [Fraction(text) for text in ("0", "1", "2", "-1", "0.5", "2.5", "-2.5", "0.1", "0.625", "10", "99.99", "-7")]
LARGE = [Fraction(text) for text in ("0", "3", "2147483647", "-2147483648", "0.00000000005", "123456.789")]
LONG = [Fraction(text) for text in ("1", "9223372036854775807", "12345678901234567890.123456789", "-0.123456789012345")]
WORDS = ["a", "a", "A", "b", "B", "ab", "é", "Z"]
AWKWARD_TEXT = ["a", "A", "a ", " a", "", "é", "ß", "ΑΣ", "🙂x", "5%", "a_b", "it's", 'q"q', "c\\d", "x\ny", "$n"]
SPELLINGS = ["12", "-2.50", "1e2", "007", "a", "true", "2024-02-29", "09:30", "2024-03-01T10:30:00+01:00", "PT1H"]
TEMPORAL_TEXT = {
    DATE: ["2024-02-29", "2024-03-01", "2024-03-02", "2023-12-31", "1969-12-31"],
    TIME: ["00:00", "09:30", "09:30:15", "09:30:15.5", "23:59:59.999999"],
    TIMESTAMP: [
        "2024-03-01T00:00:00Z",
        "2024-03-01T09:30:00Z",
        "2024-03-01T09:30:00.25Z",
        "2024-03-01T10:30:00Z",
        "2024-02-29T23:59:59.999999Z",
        "1969-12-31T23:30:00Z",
    ],
    DURATION: ["PT0S", "PT1H", "PT90M", "P1D", "PT49H", "-PT1.5S", "-PT25H30M", "PT0.000002S"],
}
VALUES = {
    NUMBER: SMALL + DECIMALS,
    STRING: WORDS + AWKWARD_TEXT + SPELLINGS,
    BOOLEAN: [True, False],
    **{name: [spelled(text) for text in texts] for name, texts in TEMPORAL_TEXT.items()},
}

# Tables draw on the same few names, so that they collide.
COLUMN_NAMES = {
    NUMBER: ["id", "ID", "k", "x", "y", "id_r", "order"],
    STRING: ["s", "S", "w", "up% a.b"],
    BOOLEAN: ["ok"],
    DATE: ["d"],
    TIME: ["tm"],
    TIMESTAMP: ["ts", "ts2"],
    DURATION: ["span"],
}
FIELDS = ["p", "q"]


@dataclass(frozen=True)
class StoredTable:
    """`columns` are (name, type) pairs; `rows` are tuples, numbers in them being Decimals."""

    name: str
    columns: list[tuple[str, str]]
    rows: list[tuple]
    documents: bool = False  # schema-on-read: every type is ANY

    @classmethod
    def of(cls, name, table):
        rows = [tuple(plain(row.get(column)) for column in table.names) for row in table.rows]
        return cls(name, [(column.name, column.type) for column in table.columns], rows, table.open)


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


def typed_table(random, options, name):
    types = [t for t, names in COLUMN_NAMES.items() if t in options.types or t == NUMBER for _ in names]
    columns = {}
    for column_type in [NUMBER, *random.choices(types, k=random.randint(1, 4))]:
        column = random.choice(COLUMN_NAMES[column_type])
        columns.setdefault(column.lower(), Column(column, column_type, (name, column)))
    pools = [_pool(random, options, column.type) for column in columns.values()]
    return _filled(random, options, Table(list(columns.values()), []), pools)


def _pool(random, options, column_type):
    if column_type == NUMBER:
        return random.choice([SMALL] * 5 + [DECIMALS] * 3 + [LARGE] + [LONG] * options.long_numbers)
    if column_type == STRING:
        return random.choice([WORDS, WORDS, AWKWARD_TEXT, AWKWARD_TEXT[:6], SPELLINGS])
    return VALUES[column_type]


def document_table(random, options, name):
    scalars = [SMALL, DECIMALS, WORDS, SPELLINGS, [True, False], [*SMALL, "1", "a", True]]
    scalars += [TEMPORAL_TEXT[DATE], TEMPORAL_TEXT[TIMESTAMP]]

    def pool():
        inner = [*random.choice(scalars), None]
        arrays = [random.choices(inner, k=random.randint(0, 3)) for _ in range(4)]
        structs = [{field: random.choice(inner) for field in FIELDS} for _ in range(3)]
        return random.choice([*scalars, arrays, structs, [structs, structs[:1], []], inner[:3] + arrays + structs])

    columns = [Column(field, ANY, (name, field)) for field in random.sample(["id", "s", "tags", "m", "u", "z"], 3)]
    return _filled(random, options, Table(columns, [], open=True), [pool() for _ in columns])


def _filled(random, options, table, pools):
    nulls = [random.choice([0, 0, 0, 0.2, 0.2, 0.3, 0.3, 0.5] * 3 + [1]) for _ in pools]
    rows = []
    for position in range(random.choice([0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6, 7, 8])):
        values = [None if random.random() < rate else random.choice(p) for p, rate in zip(pools, nulls, strict=True)]
        if rows and random.random() < 0.15:
            values = random.choice(rows).values()
        rows.append(Row(zip(table.names, values, strict=True), position if options.ordered else 0))
    return table.with_rows(rows)
