"""The named portable operations. Lowering builds them with `portable.call`, and each dialect's table translates them.

NULL in gives NULL out unless a line says otherwise. A member's value is the word for it in a reason for declining.
"""

from __future__ import annotations

from enum import StrEnum, auto, unique


@unique
class Op(StrEnum):
    """A member is its value, and perhaps DuckDB's translation: a template that uses each of $a, $b and $c at most once.

    Any other translation is in a table of `relix_dialects.duckdb`.
    """

    in_duckdb: str

    def __new__(cls, value: str, in_duckdb: str = "") -> Op:
        member = str.__new__(cls, value)
        member._value_, member.in_duckdb = value, in_duckdb
        return member

    # Types, errors and variables.
    CONVERT = auto()  # (x): x in the node's type, which holds it exactly (or is FLOAT); or a NULL of that type
    PHYSICAL_CAST = auto()  # (x): x in just the physical type of its value type, where an expression's may be wider
    FAIL = auto()  # (text, …): a run error whose message is the texts joined
    TRY = auto()  # (x): NULL where x fails
    LET = auto()  # (x, body): `body` with x evaluated once, as the node's variable
    VARIABLE = auto()  # (): what LET, MAP_ELEMENTS, FILTER_ELEMENTS or ASSUME_TYPE binds

    # Escapes to the local engine.
    NATIVE = auto()  # (): the query or table in `NATIVE_QUERY`, which is in DuckDB's terms already
    DECODE = auto()  # (x): x through the `DECODER`, which is in DuckDB's terms already
    PYTHON = auto()  # (name, …): calls a function that was given to DuckDB

    # Numbers.
    DIVIDE = auto()  # (a, b): b is not 0. An exact quotient is rounded to 10 places, halves away from zero
    REMAINDER = auto()  # (a, b): b is not 0
    ROUND = auto()  # (x, places): halves away from zero. `places` is a constant
    TRUNCATE = auto()  # (x, places): toward zero. `places` is a constant
    ABS = "abs", "abs($a)"
    SIGN = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()  # (x): the whole number toward zero
    DIGITS = auto()  # (x, m, n): the n digits of x that come before its last m, as a whole number with x's sign
    ROOT_OF_QUOTIENT = auto()  # (a, b): √(a / b) for exact a ≥ 0 and whole b > 0, rounded as a quotient is
    SIGNIFICANT_RATIO = auto()  # (a, b): a / b for whole 0 < a ≤ b, to 16 significant digits, halves to even
    ROUNDING_ERROR = auto()  # (x): the sign of an exact x less the shortest text of its nearest double
    CHECKED_DOUBLE = auto()  # (x, checked): `checked`, the double that equals x or an error that calls for measuring
    INTEGER_LIST = auto()  # (): as the only member of an In, the many whole numbers in `INTEGERS`
    IN_TEXTS = auto()  # (x): whether x is one of the many `TEXTS`
    BLOOM_FILTER = auto()  # (x, …): whether whole numbers and MD5 digests pass all of `bloom_filters.PROBES`

    # Doubles. The caller checks the domain, and the result with IS_FINITE.
    SQRT = "sqrt", "sqrt($a)"
    LN = "ln", "ln($a)"
    LOG = auto()  # (base, x)
    LOG10 = "log10", "log10($a)"
    EXP = "exp", "exp($a)"
    POWER = "power", "pow($a, $b)"
    SIN = "sin", "sin($a)"
    COS = "cos", "cos($a)"
    TAN = "tan", "tan($a)"
    ASIN = "asin", "asin($a)"
    ACOS = "acos", "acos($a)"
    ATAN = "atan", "atan($a)"
    ATAN2 = auto()
    DEGREES = "degrees", "degrees($a)"
    RADIANS = "radians", "radians($a)"
    IS_FINITE = "is_finite", "isfinite($a)"
    INFINITY = "infinity", "CAST('inf' AS DOUBLE)"
    UNBOUNDED_SUM = "unbounded_sum", "$a + $b"  # (a, b): where infinity is a value and no error
    UNBOUNDED_PRODUCT = "unbounded_product", "$a * $b"  # (a, b): likewise
    RANDOM = "random", "random()"  # (): uniform in [0, 1)
    SEEDED_RANDOM = auto()  # (position, seed): uniform in [0, 1), and the same for the same two
    SAMPLE_RANDOM = auto()  # (): only as a result of a subquery, a number in [0, 1) for each row of a sample

    # Numbers as text.
    IS_NUMERIC_TEXT = auto()
    WHOLE_DIGITS = auto()  # (text): the digits that a numeric text needs before the point
    SCALE_DIGITS = auto()  # (text): and after it
    PARSE_NUMBER = auto()  # (text): its number, in the node's type
    PRODUCT_TEXT = auto()  # (a, b): the product of two numbers' display texts, as numeric text. Each is used twice
    GROUP_THOUSANDS = auto()  # (text, places): a rounded number's display text with that many decimals, and commas
    FORMAT_NUMBER = auto()  # (text, pattern): a rounded number's display text in a valid pattern of TO_CHAR's
    FORMAT_PLACES = auto()  # (pattern): the decimals that such a pattern has

    # Text, in code points. Counts are integers that are not negative, and positions are 1 or more.
    LENGTH = auto()
    LEFT = auto()  # (s, n)
    RIGHT = auto()  # (s, n)
    SUBSTRING = auto()  # (s, i[, n])
    POSITION = auto()  # (s, t): of t in s
    REPLACE = auto()  # (s, t, u)
    LPAD = auto()  # (s, n, t): t is not empty; a longer s loses its end
    RPAD = auto()  # (s, n, t): likewise
    REPEAT = auto()  # (s, n)
    REVERSE = auto()
    SPLIT_PART = auto()  # (s, t, n): n is not 0, and may be negative; an empty t leaves one piece
    CONCAT_WITH = auto()  # (t, s, …): skips each NULL s, and is NULL only if t is
    LIKE_ESCAPED = auto()  # (s, p): LIKE where `!` stands before a plain `%`, `_` or `!`
    UPPER = auto()  # this and the next four are as the language defines them
    COLLATION_KEY = "collation_key", "icu_sort_key($a, $b)"  # (s, locale): a text that orders as s does in the locale
    LOWER = auto()
    TRIM = auto()
    LTRIM = auto()
    RTRIM = auto()
    CHARACTER = auto()  # (n): the character of a code point
    CODE_POINT = auto()  # (s): of the first character
    DISPLAY = auto()  # (x): the display text of a value that is not nested
    PARSE_TEXT = auto()  # (s): the temporal, BINARY or BOOLEAN value of the node's type that s spells, else NULL

    # Bytes. DISPLAY and PARSE_TEXT go to hexadecimal and back.
    BYTE_LENGTH = "byte_length", "octet_length($a)"
    JOIN_BYTES = "join_bytes", "($a || $b)"
    TO_UTF8 = "to_utf8", "encode($a)"
    FROM_UTF8 = auto()  # (b): NULL if it is not UTF-8
    TO_BASE64 = "to_base64", "to_base64($a)"
    FROM_BASE64 = "from_base64", "from_base64($a)"  # (s): s is valid, and padded

    # Digests of bytes, or of a text's UTF-8 bytes, in lower-case hexadecimal.
    MD5 = auto()
    SHA1 = auto()
    SHA224 = auto()
    SHA256 = auto()
    SHA384 = auto()
    SHA512 = auto()
    DIGEST_NUMBER = auto()  # (digest, i): the 15 hexadecimal digits from the constant position i, as a number
    # (x): for a checksum, a text that no other value of x's type has on any backend: a double's shortest, a date's ISO
    # form, a time's microseconds, or a column's as it is transferred. Backends need not agree on every value's.
    IDENTIFYING_TEXT = auto()

    # Similarity of two texts, and the sound of one. Lowering binds the arguments.
    LEVENSHTEIN = auto()
    EDIT_SIMILARITY = auto()
    JARO_WINKLER = auto()
    TRIGRAM = auto()
    SOUNDEX = auto()

    # Regular expressions: valid RE2 patterns, where `.` takes line breaks; see `patterns`.
    MATCHES = auto()  # (s, p): whether p is found
    FIRST_MATCH = auto()  # (s, p): empty text if there is none
    ALL_MATCHES = auto()  # (s, p)
    REPLACE_MATCHES = auto()  # (s, p, u, every): `every` is a constant, and u is as the language has it
    VALID_PATTERN = auto()  # (text): the pattern, ready for more to be put after it; NULL if it cannot be used
    SPLITS_CHARACTERS = auto()  # (s, p): whether p might match inside a character of s

    # JSON text.
    JSON_STRING = auto()  # (s): the JSON form of a string
    JSON_AT = auto()  # (text, path): the tagged JSON of what is there. Lowering binds `text`
    JSON_SCALAR = auto()  # (tagged): a scalar's own text
    UNTAG_JSON = auto()  # (tagged): plain JSON

    # A source's `Json` values. Each may stop the query, as beyond the server, at a value that it cannot be sure of.
    JSON_PATH = auto()  # (document, name, …): the field there, as spelled or else in another case; NULL for JSON's null
    JSON_MEMBER = auto()  # (x): the value if it is of this operation's type, else NULL
    TO_JSON = auto()  # (x): a number or a string as such a value
    JSON_KEY = auto()  # (x): the value, in a form that equals that of every equal value

    # Dates, times and durations.
    YEAR = auto()
    QUARTER = auto()
    MONTH = auto()
    DAY = auto()
    HOUR = auto()
    MINUTE = auto()
    SECOND = auto()
    DAY_OF_YEAR = auto()
    WEEKDAY = auto()  # from Sunday 0
    ISO_WEEKDAY = auto()  # from Monday 1
    ISO_WEEK = auto()
    ISO_YEAR = auto()
    DATE_TRUNC = auto()  # (unit, ts): the unit is a constant
    LAST_DAY = auto()  # (d): the DATE that ends the month of a DATE or TIMESTAMP
    DAYS_BETWEEN = auto()  # (a, b): b's date less a's, of DATEs or TIMESTAMPs
    ADD_DAYS = auto()  # (d, n): of d's type, and in the years 1 to 9999
    ADD_MONTHS = auto()  # (d, n): likewise; a missing day becomes the month's last
    MICROSECONDS = auto()  # (v): since 1970 or midnight, or a duration's length
    FROM_MICROSECONDS = auto()  # (n): the reverse, in the node's type
    INFINITE_TIME = auto()  # (text): the DATE or TIMESTAMP that the constant `infinity` or `-infinity` spells
    NANOSECOND = auto()  # (v): those past its last microsecond, from 0 to 999
    WITHOUT_NANOSECONDS = auto()  # (v): its last microsecond
    WITH_NANOSECONDS = auto()  # (v, n): the reverse of those two
    TIME_ORDINAL = auto()  # (ts): a number that orders timestamps of either unit, the infinite ones too
    IN_ZONE = auto()  # (ts, zone): what a clock there shows, in a zone that DuckDB knows
    FROM_ZONE = "from_zone", "epoch_us(timezone($b, $a))"  # (ts, zone): the reverse, in microseconds
    WITH_OFFSET = auto()  # (microseconds, seconds): a TIMESTAMPTZ
    OFFSET_PART = auto()  # (v): in seconds
    WITH_MONTHS = auto()  # (months, microseconds): a DURATION
    MONTHS_PART = auto()
    EXACT_PART = auto()  # (v): the microseconds beside its months
    PARSE_TIMESTAMP = auto()  # (s, format, year): by a format of strptime's; NULL if it fails or is before that year

    # Arrays and structs.
    ARRAY = auto()  # (x, …)
    STRUCT = auto()  # (name, x, …): a constant name and a value for each field
    FIELD = auto()  # (s, name): also of a Converted value that has `parts`
    ELEMENT = auto()  # (a, i): from 1
    CARDINALITY = auto()
    SERIES = auto()  # (first, last): the whole numbers from one to the other
    SORT_ELEMENTS = auto()
    FLATTEN = auto()  # (a): an array of arrays as one
    FIRST_ELEMENTS = auto()  # (a, n)
    WITH_PREVIOUS = auto()  # (a): each element in a struct with the one before it
    JOIN_TEXTS = auto()  # (a, separator)
    SPLIT_TEXT = auto()  # (s, separator)
    MAP_ELEMENTS = auto()  # (a, body): `body` with the node's variable as each element
    FILTER_ELEMENTS = auto()  # (a, body): the elements for which it is TRUE
    UNNEST = auto()  # (a): in a SELECT list, a row for each element; several advance together. Also as FIELD is
    UNNEST_POSITIONS = auto()  # (a): likewise, each element's position
    PAD_EMPTY = auto()  # (a): only under those two. For an empty or NULL array, one row where both are NULL

    SERIES_THROUGH = (
        "generate_series",
        "generate_series($a, $b, $c)",
    )  # (first, last, step): of whole numbers or TIMESTAMPs
    SERIES_BEFORE = "range", "range($a, $b, $c)"  # likewise, without `last`

    # Just what DuckDB's function does, for SQL in its dialect.
    SIMPLE_UPPER = "upper by code point", "upper($a)"
    SIMPLE_LOWER = "lower by code point", "lower($a)"
    REVERSE_GRAPHEMES = "reverse by grapheme", "reverse($a)"
    TRIM_SPACES = "trim of spaces", "trim($a)"
    LTRIM_SPACES = "ltrim of spaces", "ltrim($a)"
    RTRIM_SPACES = "rtrim of spaces", "rtrim($a)"
    TRIM_CHARACTERS = "trim of characters", "trim($a, $b)"
    LTRIM_CHARACTERS = "ltrim of characters", "ltrim($a, $b)"
    RTRIM_CHARACTERS = "rtrim of characters", "rtrim($a, $b)"
    TRANSLATE = "translate", "translate($a, $b, $c)"
    SIGNED_REST = "substring from either end", "substring($a, $b)"
    SIGNED_SUBSTRING = "substring in either direction", "substring($a, $b, $c)"
    FIRST_GROUP = "regexp_extract", "regexp_extract($a, $b, CAST($c AS INTEGER))"
    ALL_GROUPS = "regexp_extract_all", "regexp_extract_all($a, $b, CAST($c AS INTEGER))"
    JSON_EXTRACT = "json_extract", "CAST(json_extract($a, $b) AS VARCHAR)"
    JSON_EXTRACT_TEXT = "json_extract_string", "json_extract_string($a, $b)"
    JSON_LENGTH = "json_array_length", "CAST(json_array_length($a) AS BIGINT)"
    STRFTIME = "strftime", "strftime($a, $b)"
    STRPTIME = "strptime", "strptime($a, $b)"
    TRY_STRPTIME = "try_strptime", "try_strptime($a, $b)"
    NEAREST_REAL = "cast to REAL", "CAST(CAST(CAST($a AS FLOAT) AS VARCHAR) AS DOUBLE)"
    NATIVE_TEXT = "DuckDB's text of a value", "CAST($a AS VARCHAR)"
    NATIVE_PARSE = "DuckDB's reading of a text"  # (s): a value of the node's type, or NULL

    # Aggregates. The first four keep NULLs.
    COLLECT = auto()  # (x[, position]): an array
    ANY_VALUE = auto()
    ARG_MAX = auto()  # (x, key): x on the row of the greatest key
    ARG_MIN = auto()  # (x, key)
    APPROX_COUNT_DISTINCT = auto()  # (x, …): about how many different rows the arguments make
    VAR_SAMP = auto()  # this and the next three are of doubles
    VAR_POP = auto()
    STDDEV_SAMP = auto()
    STDDEV_POP = auto()

    # Window functions.
    ROW_NUMBER = auto()
    RANK = auto()
    DENSE_RANK = auto()
    NTILE = auto()  # (n)
    LAG = auto()  # (x, n)
    LEAD = auto()  # (x, n)
    FIRST_VALUE = auto()
    LAST_VALUE = auto()
    FIRST_KNOWN = "FIRST_VALUE with IGNORE NULLS"
    LAST_KNOWN = "LAST_VALUE with IGNORE NULLS"
    NTH_VALUE = auto()  # (x, n)
    RANGE_OFFSET = auto()  # (n): a constant bound of a RANGE frame, whose one key is a number of the same type

    # Schema-on-read documents, and filters that a source can only approximate.
    SUPERSET_FILTER = auto()  # (predicate): only as a filter. TRUE at least where the predicate is TRUE or fails
    DOCUMENT_PATH = auto()  # (document, name, …): the ANY value at that path
    SPELLED_PATH = auto()  # (document, name, …): the same, but the first name in another case is of no assumed type
    INDEXED_PATH = auto()  # (document, name, …): in a SUPERSET_FILTER, the value under just these names, as this type
    ASSUME_TYPE = auto()  # (x, predicate): binds x as LET does, as the `ASSUMED_TYPE`; TRUE where x may be of another
    PROJECT_FIELDS = auto()  # (document, name, …): the document with at least these fields


# The operations of doubles whose last digit depends on the machine.
FLOATING_FUNCTIONS = (
    *(Op.SQRT, Op.LN, Op.LOG, Op.LOG10, Op.EXP, Op.POWER),
    *(Op.SIN, Op.COS, Op.TAN, Op.ASIN, Op.ACOS, Op.ATAN, Op.ATAN2, Op.DEGREES, Op.RADIANS),
)
