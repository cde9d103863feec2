"""Text in Spark: the string functions, and the display text of each scalar type."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Declined, Translation, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import WHITE_SPACE, Expr, operation, type_of
from relix_dialects.spark.casts_and_constants import apply_template, as_int, lambda_of, unary_template, variable
from relix_dialects.spark.temporal import duration_text, time_text, timestamp_text
from relix_dialects.sql import cast, function, infix, like_escaped, named, string
from relix_dialects.templates import fill
from relix_dialects.translations.patterns import for_backtracking
from relix_dialects.types import Exact, Plain

# Letters that got another case in a later Unicode than the local engine's, which leaves them as they are.
_NEWLY_CASED = r"\x{19B}\x{264}\x{1C89}\x{1C8A}\x{A7CB}-\x{A7CF}\x{A7D2}-\x{A7D5}\x{A7DA}-\x{A7DC}"
_NEWLY_CASED += r"\x{10D40}-\x{10D8F}\x{16EA0}-\x{16EDF}"
_NUMERIC_TEXT = r"\A[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\z"


def _like(node: Expr, parts: dict[str, Any]) -> Expr:
    """Spark's LIKE always has an escape character."""
    pattern, backslash = parts["expression"], "\\"
    if pattern.is_string:
        pattern = string(pattern.this.replace(backslash, 2 * backslash))
    else:
        pattern = function("REPLACE", pattern, string(backslash), string(2 * backslash))
    return infix(exp.Like, parts["this"], pattern)


def _matches(node: Expr, parts: dict[str, Any]) -> Expr:
    return function("RLIKE", parts["expressions"][0], string(for_backtracking(node.expressions[1])))


def _digest(bits: str) -> Translation:
    return unary_template(f"f_SHA2($x, {bits})")


def _with_integer_counts(name: str) -> Translation:
    """A function of texts and counts."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        pairs = zip(node.expressions, parts["expressions"], strict=True)
        return function(name, *(as_int(value) if isinstance(type_of(each), Exact) else value for each, value in pairs))

    return translation


def _trim(side: str) -> Translation:
    characters = exp.Var(this="'" + "".join(f"\\u{code:04X}" for code in WHITE_SPACE) + "'")
    return lambda node, parts: exp.Trim(this=parts["expressions"][0], expression=characters.copy(), position=side)


def _in_case(name: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        is_new = f"f_RLIKE($x, '[{_NEWLY_CASED}]')"
        piece = fill(f"CASE WHEN {is_new} THEN $x ELSE f_{name}($x) END", x=variable("piece"))
        pieces = f"f_REGEXP_EXTRACT_ALL($x, '[{_NEWLY_CASED}]+|[^{_NEWLY_CASED}]+', 0)"
        text = f"CASE WHEN {is_new} THEN f_ARRAY_JOIN(f_TRANSFORM({pieces}, $piece), '') ELSE f_{name}($x) END"
        return apply_template(text, parts["expressions"][0], piece=lambda_of(piece, "piece"))

    return translation


def _display(node: Expr, parts: dict[str, Any]) -> Expr:
    type_, value = type_of(node.expressions[0]), parts["expressions"][0]
    match type_:
        case Exact() if type_.scale:
            return apply_template(r"f_REGEXP_REPLACE(CAST($x AS VARCHAR), '\.?0+$', '')", value)
        case Plain.FLOAT:
            raise Declined("Spark writes floating-point numbers in its own way")
        case Plain.BINARY:
            return function("LOWER", function("HEX", value))
        case Plain.TIMESTAMP:
            return timestamp_text(value)
        case Plain.TIME:
            return time_text(value)
        case Plain.DURATION:
            return duration_text(value)
    return cast(value, "STRING")


def _scale_digits(node: Expr, parts: dict[str, Any]) -> Expr:
    """Only of a display text, which has no exponent and no zeros at its end."""
    if operation(node.expressions[0]) != Op.DISPLAY:
        raise Declined("the digits in use are only known here")
    return apply_template(r"CAST(f_LENGTH(f_REGEXP_EXTRACT($x, '\.(.*)', 1)) AS DOUBLE)", parts["expressions"][0])


TEXT: Translations = {
    exp.Like: _like,
    Op.LIKE_ESCAPED: like_escaped,
    Op.MATCHES: _matches,
    Op.CONCAT_WITH: named("CONCAT_WS"),
    **{name: _digest(name.removeprefix("sha")) for name in (Op.SHA224, Op.SHA256, Op.SHA384, Op.SHA512)},
    Op.DISPLAY: _display,
    Op.BYTE_LENGTH: named("OCTET_LENGTH"),
    Op.JOIN_BYTES: named("CONCAT"),
    Op.TO_UTF8: lambda node, parts: cast(parts["expressions"][0], "BINARY"),
    Op.FROM_UTF8: lambda node, parts: function("TRY_VALIDATE_UTF8", cast(parts["expressions"][0], "STRING")),
    # Spark breaks it into lines.
    Op.TO_BASE64: unary_template("f_TRANSLATE(f_BASE64($x), f_CHR(13) || f_CHR(10), '')"),
    Op.CODE_POINT: named("ASCII"),
    # CHR takes its argument modulo 256. The byte order mark keeps a U+FEFF from being taken for one.
    Op.CHARACTER: unary_template("f_DECODE(f_UNHEX('0000FEFF' || f_LPAD(f_HEX($x), 8, '0')), 'UTF-32')"),
    Op.POSITION: named("INSTR"),
    **{name: named(name.upper()) for name in (Op.LENGTH, Op.REPLACE, Op.REVERSE, Op.MD5, Op.SHA1, Op.LEVENSHTEIN)},
    **{
        name: _with_integer_counts(name.upper())
        for name in (Op.LEFT, Op.RIGHT, Op.SUBSTRING, Op.LPAD, Op.RPAD, Op.REPEAT, Op.SPLIT_PART)
    },
    Op.TRIM: _trim("BOTH"),
    Op.LTRIM: _trim("LEADING"),
    Op.RTRIM: _trim("TRAILING"),
    **{name: _in_case(name.upper()) for name in (Op.UPPER, Op.LOWER)},
    Op.SCALE_DIGITS: _scale_digits,
    Op.IS_NUMERIC_TEXT: unary_template(f"f_RLIKE($x, '{_NUMERIC_TEXT}')"),
}
