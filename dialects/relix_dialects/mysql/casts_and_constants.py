"""MySQL's types, constants and errors."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice

from sqlglot import exp

from relix_dialects.dialect import Declined
from relix_dialects.portable import Constant, Expr
from relix_dialects.sql import cast, function, infix, number, string
from relix_dialects.translations.failures import tag_message
from relix_dialects.types import Converted, Exact, Plain, ValueType

MOST_DIGITS, MOST_PLACES = 65, 30
_MOST_REPEATED_NODES = 2000

_TYPE_NAMES: dict[ValueType, str] = {
    Plain.NULL: "SIGNED",
    Plain.BOOLEAN: "SIGNED",
    Plain.DURATION: "SIGNED",
    Plain.FLOAT: "DOUBLE",
    Plain.BINARY: "BINARY",
    Plain.NUMBER: f"DECIMAL({MOST_DIGITS}, {MOST_PLACES})",
    Plain.DATE: "DATE",
    Plain.TIME: "TIME(6)",
    Plain.TIMESTAMP: "DATETIME(6)",
}


def require_precision(type_: ValueType) -> None:
    """Past these limits the server rounds without a word."""
    if isinstance(type_, Exact) and (type_.precision > MOST_DIGITS or type_.scale > MOST_PLACES):
        raise Declined(f"MySQL computes with {MOST_DIGITS} digits and {MOST_PLACES} decimal places at most")


def cast_to(value: Expr, type_: ValueType) -> Expr:
    if isinstance(type_, Converted):
        type_ = type_.stored
    if isinstance(type_, Exact):
        require_precision(type_)
        return cast(value, "SIGNED" if type_.integer else f"DECIMAL({type_.precision}, {type_.scale})")
    if type_ in (Plain.STRING, Plain.ANY):
        return by_code_point(convert_charset(value))
    if type_ not in _TYPE_NAMES:
        raise Declined("MySQL cannot compute with nested or mixed values")
    return cast(value, _TYPE_NAMES[type_])


def convert_charset(value: Expr, character_set: str = "utf8mb4") -> Expr:
    """CONVERT, as MariaDB's CAST garbles UTF-16 in a group. A ColumnDef is how sqlglot prints words after a value."""
    return function("CONVERT", exp.ColumnDef(this=value, kind=exp.Var(this=f"USING {character_set}")))


def by_code_point(text: Expr) -> Expr:
    """The collation's name differs between the servers, and is filled in when the query is printed."""
    return infix(exp.Collate, text, exp.Var(this="binary_no_pad"))


def text_constant(value: str) -> Expr:
    """What a backslash means depends on `sql_mode`, so none is ever written."""
    if "\\" in value or not value.isprintable():
        return exp.Var(this=f"_utf8mb4 X'{value.encode().hex()}'")
    return string(value)


def constant(value: Constant) -> Expr:
    match value:
        case bool():
            return exp.Boolean(this=value)
        case str():
            return by_code_point(text_constant(value))
        case bytes():
            return exp.Var(this=f"_binary X'{value.hex()}'")
        case Decimal():
            digits = format(value, "f")  # trailing zeros would add to the scale of every product
            return number(digits.rstrip("0").removesuffix(".") if "." in digits else digits)
        case datetime():
            return exp.Var(this=f"TIMESTAMP '{value.replace(tzinfo=None).isoformat(' ')}'")
        case date():
            return exp.Var(this=f"DATE '{value.isoformat()}'")
        case time():
            return exp.Var(this=f"TIME '{value.isoformat()}'")
        case timedelta():
            return number(value // timedelta(microseconds=1))
        case None:
            return exp.Null()
    raise Declined("MySQL has no constant of this type")


def without_collation(text: Expr) -> Expr:
    return text.this if type(text) is exp.Collate else text


def overflow(texts: list[Expr]) -> Expr:
    """A cast warns, quoting the texts, and EXP then stops the query. One of the texts must not be a constant."""
    warned = cast(function("CONCAT", *(text_constant(t.this) if t.is_string else t for t in texts)), "SIGNED")
    return function("EXP", infix(exp.Add, number(1000), warned))


def failure(type_: ValueType, message: list[Expr]) -> Expr:
    """RAND stops the optimizer from trying it before any row has come."""
    return cast_to(overflow([*tag_message(list(map(without_collation, message))), function("RAND")]), type_)


def unless(wrong: Expr, refusal: Expr, value: Expr) -> Expr:
    return exp.Case(ifs=[exp.If(this=wrong, true=refusal)], default=value)


def require_repeatable(value: Expr) -> Expr:
    """An operand that a translation writes more than once, which nesting would multiply."""
    if next(islice(value.walk(), _MOST_REPEATED_NODES, None), None) is not None:
        raise Declined("the expression is too large to send")
    return value
