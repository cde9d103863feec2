"""The types of each backend that can hold a column's values, the narrowest among them."""

from datetime import UTC, datetime, timedelta

from sqlglot import exp

from tests.properties.generator.data import exact, fraction_digits, integer_widths, number_digits
from tests.properties.reference.values import ANY, BINARY, BOOLEAN, DATE, DURATION, NUMBER, STRING, TIME, TIMESTAMP

_INTEGERS = {
    "postgres": {16: "smallint", 32: "integer", 64: "bigint"},
    "mysql": {8: "tinyint", 16: "smallint", 24: "mediumint", 32: "int", 64: "bigint"},
    "sqlite": {8: "tinyint", 32: "integer", 64: "int"},
    "duckdb": {8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint", 128: "hugeint"},
    "spark": {8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint"},
}
_STANDARD = {BOOLEAN: ["boolean"], DATE: ["date"], TIME: ["time"], DURATION: ["interval"], ANY: ["json"]}
_BYTES = {
    "postgres": ["bytea"],
    "mysql": ["varbinary(20)", "blob"],
    "sqlite": ["blob"],
    "duckdb": ["blob"],
    "spark": ["binary"],
}
# Those that hold any value.
_ROOMY = {
    "postgres": {
        **_STANDARD,
        STRING: ["text", "varchar(200)", *["citext", "text COLLATE blind"] * 2, 'text COLLATE "C"'],
        TIMESTAMP: ["timestamp", "timestamptz"],
        ANY: ["json", "jsonb"],
    },
    "sqlite": {**_STANDARD, STRING: ["text", "text COLLATE NOCASE", "text COLLATE RTRIM"], TIMESTAMP: ["datetime"]},
    "duckdb": {
        **_STANDARD,
        STRING: ["varchar", "varchar COLLATE nocase", "varchar COLLATE noaccent.nocase"],
        TIMESTAMP: ["timestamp", "timestamptz"],
    },
    "mysql": {**_STANDARD, BOOLEAN: ["bit(1)"], TIME: ["time(6)"], TIMESTAMP: ["datetime(6)"], DURATION: ["text"]},
    "spark": {
        **_STANDARD,
        STRING: ["string", "string", "string COLLATE UTF8_LCASE", "string COLLATE UNICODE_CI_AI_RTRIM"],
        TIMESTAMP: ["timestamp", "timestamp_ntz"],
        DURATION: ["interval day to second", "interval hour to second"],
    },
}
# Each MySQL collation, by the highest code point that it is given here.
_COLLATIONS = {
    0x7F: ["ascii_general_ci", "ascii_bin"],
    0xFF: ["latin1_swedish_ci", "latin1_swedish_ci", "latin1_general_cs", "latin1_german2_ci", "latin1_bin"],
    0xFFFF: ["utf8mb3_general_ci", "utf8mb3_bin", "ucs2_general_ci", "ucs2_bin"],
    0x10FFFF: ["utf8mb4_bin", "utf8mb4_unicode_ci", "utf16_general_ci", "utf16le_bin", "utf32_general_ci"],
}
_MYSQL_TIMESTAMPS = datetime(1970, 1, 2, tzinfo=UTC), datetime(2038, 1, 1, tzinfo=UTC)


def pick_type(dialect, type_, values, random, floats=False):
    """A type that holds `values` unchanged. With `floats`, it may hold a number as the float of that shortest text."""
    values = [exact(value) for value in values if value is not None]
    if type_ == NUMBER:
        inexact = _float_types(dialect, values) if floats and random.random() < 0.3 else []
        return random.choice(inexact or _number_types(dialect, values, random))
    if type_ == BINARY:
        sizes = {len(value) for value in values}
        fixed = [f"binary({size})" for size in sizes if size and len(sizes) == 1 and dialect == "mysql"]
        return random.choice(_BYTES[dialect] + fixed * 2)
    if type_ == STRING:
        return _text_type(dialect, values, random)
    narrow = _time_types(dialect, type_, values, random) if type_ in (TIME, TIMESTAMP, DURATION) else []
    return random.choice(_ROOMY[dialect][type_] + narrow * 2)


def _number_types(dialect, numbers, random):
    whole, places = number_digits(numbers)
    spare = random.choice([0, 0, 0, 2]) * (whole + places < 30)
    decimals = [f"numeric({whole + places + spare or 1}, {places + spare})"] * 2
    names = _INTEGERS[dialect]
    signed, unsigned = ([names[bits] for bits in integer_widths(numbers, names, each)] for each in (True, False))
    types = signed + signed[:1] + decimals
    match dialect:
        case "postgres":
            return [*types, "numeric"]
        case "sqlite":
            return [*types, *signed, "numeric"]
        case "spark":
            return [*types, f"decimal(38, {max(places, 18 * (whole <= 20))})"]
        case "duckdb":
            return types + [f"u{name}" for name in unsigned + unsigned[:1]]
    types += [f"{name} unsigned" for name in unsigned + unsigned[:1]]
    types += [f"{name} zerofill" for name in unsigned[:1]]
    types += [f"bit({bits})" for bits in integer_widths(numbers, (2, 8, 64), signed=False)[:1]]
    return types + ["year"] * 6 * bool(unsigned and all(1901 <= number <= 2155 for number in numbers))


def _float_types(dialect, numbers):
    digits = max((sum(number_digits([number])) for number in numbers), default=0)
    double = {"postgres": "double precision"}.get(dialect, "double")
    single = {"postgres": "real", "sqlite": "real"}.get(dialect, "float")
    return [double] * 2 * (digits <= 15) + [single] * (digits <= 6)


def _text_type(dialect, texts, random):
    length, highest = max(map(len, texts), default=0) or 1, max(map(ord, "".join(texts)), default=0)
    sized = [f"varchar({length})"]
    # Both lose trailing spaces.
    if not any(text.endswith(" ") for text in texts):
        sized.append(f"char({length + random.choice([0, 3])})")
    enums = [_enum(texts, random)] if texts and sized[1:] and length < 20 and highest <= 0xFFFF else []
    if dialect != "mysql":
        narrow = {"postgres": sized + enums, "sqlite": sized, "duckdb": enums, "spark": []}
        return random.choice(_ROOMY[dialect][STRING] + narrow[dialect])
    chosen = random.choice(["varchar(200)", "varchar(200)", "text", "longtext", *sized, *enums])
    collations = [name for limit, names in _COLLATIONS.items() if highest <= limit for name in names]
    if chosen in enums:
        # Its labels must differ under its collation.
        return f"{chosen} COLLATE {'latin1_bin' if highest <= 0xFF and random.random() < 0.3 else 'utf8mb4_bin'}"
    return chosen if random.random() < 0.25 else f"{chosen} COLLATE {random.choice(collations)}"


def _enum(texts, random):
    """Its labels are not in the order of their text."""
    labels = sorted(set(texts))
    random.shuffle(labels)
    return f"enum({', '.join(exp.Literal.string(label).sql() for label in labels)})"


def _time_types(dialect, type_, values, random):
    needed = fraction_digits(values)
    digits = random.choice([needed, random.randint(needed, 6)])
    match dialect, type_:
        case "postgres", _:
            names = {TIME: ["time"], TIMESTAMP: ["timestamp", "timestamptz"], DURATION: ["interval"]}[type_]
        case "mysql", "TIME":
            names = ["time"]
        case "mysql", "DURATION":
            names = ["time"] * all(abs(value) < timedelta(hours=838) for value in values)
        case "mysql", "TIMESTAMP":
            earliest, latest = _MYSQL_TIMESTAMPS
            names = ["datetime"] + ["timestamp"] * all(earliest <= value <= latest for value in values)
        case "duckdb", "TIMESTAMP":
            units = {"s": needed == 0, "ms": needed <= 3, "ns": all(1700 < value.year < 2200 for value in values)}
            return [f"timestamp_{unit}" for unit, fits in units.items() if fits]
        case _:
            names = []
    return [f"{name}({digits})" for name in names]
