"""The functions of bytes: their length, and the encodings between them and text."""

from __future__ import annotations

from relix.algebra.types import BINARY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.functions.text.basic import LENGTH
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.display import display, quote_value
from relix.lowering.scalars.guards import fail_if
from relix.lowering.scalars.times import temporal
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain

FAMILY = Family("binary")
define = FAMILY.define

_DIGIT = "[A-Za-z0-9+/]"
_BASE64 = rf"\A(?:{_DIGIT}{{4}})*(?:{_DIGIT}{{2}}==|{_DIGIT}{{3}}=)?\z"


def _require_decoded(decoded: Expr, given: Expr, name: str, wanted: str) -> Expr:
    """`decoded`, or an error where it is NULL and `given` is not."""
    if is_literal(decoded) and constant_of(decoded) is not None:
        return decoded
    type_ = type_of(decoded)
    failure = fail_if(sql.null(type_), [given], True, f"{name} needs {wanted}, not ", quote_value(given))
    return sql.coalesce(type_, decoded, failure)


@define("TO_UTF8", [STRING], returns=BINARY)
def _to_utf8(context: ScalarContext, text: Expr) -> Expr:
    return sql.literal(constant_of(text).encode()) if is_literal(text) else sql.call(Op.TO_UTF8, Plain.BINARY, text)


@define("FROM_UTF8", [BINARY], returns=STRING, can_fail=True)
def _from_utf8(context: ScalarContext, value: Expr) -> Expr:
    return sql.let(value, lambda v: _require_decoded(sql.call(Op.FROM_UTF8, Plain.STRING, v), v, "FROM_UTF8", "UTF-8"))


@define("OCTET_LENGTH", [(BINARY, STRING)], returns=NUMBER)
def _octet_length(context: ScalarContext, value: Expr) -> Expr:
    return sql.call(Op.BYTE_LENGTH, LENGTH, _to_utf8(context, value) if type_of(value) is Plain.STRING else value)


@define("TO_HEX", [BINARY], returns=STRING)
def _to_hex(context: ScalarContext, value: Expr) -> Expr:
    return display(value)


@define("FROM_HEX", [STRING], returns=BINARY, can_fail=True)
def _from_hex(context: ScalarContext, text: Expr) -> Expr:
    wanted = "two hexadecimal digits for each byte"
    return sql.let(text, lambda t: _require_decoded(temporal.try_parse(t, BINARY), t, "FROM_HEX", wanted))


@define("TO_BASE64", [BINARY], returns=STRING)
def _to_base64(context: ScalarContext, value: Expr) -> Expr:
    return sql.call(Op.TO_BASE64, Plain.STRING, value)


@define("FROM_BASE64", [STRING], returns=BINARY, can_fail=True)
def _from_base64(context: ScalarContext, text: Expr) -> Expr:
    # Mail, PEM, Postgres and MySQL all break it into lines.
    lines = sql.literal(r"[\r\n]")

    def decode(digits: Expr) -> Expr:
        is_valid = sql.call(Op.MATCHES, Plain.BOOLEAN, digits, sql.literal(_BASE64))
        decoded = sql.case(Plain.BINARY, [(is_valid, sql.call(Op.FROM_BASE64, Plain.BINARY, digits))])
        return _require_decoded(decoded, digits, "FROM_BASE64", "padded base64")

    return sql.let(sql.call(Op.REPLACE_MATCHES, Plain.STRING, text, lines, sql.literal(""), sql.literal(True)), decode)
