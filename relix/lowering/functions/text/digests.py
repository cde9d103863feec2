"""Digests of bytes, or of a text's UTF-8 bytes, in lower-case hexadecimal."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TypeVar

from relix.algebra.types import BINARY, NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import PythonFunction, ScalarContext
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_unless_null
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.numbers import whole_argument
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain

FAMILY = Family("string")
define = FAMILY.define

_DIGESTED = (STRING, BINARY)
Key = TypeVar("Key", str, int)


def _in_python(algorithm: Op) -> PythonFunction:
    def digest(value: str | bytes) -> str:
        return hashlib.new(algorithm, value.encode() if isinstance(value, str) else value).hexdigest()

    return PythonFunction(algorithm.upper(), digest, STRING)


_NOT_IN_DUCKDB = {algorithm: _in_python(algorithm) for algorithm in (Op.SHA224, Op.SHA384, Op.SHA512)}


def _digest(context: ScalarContext, algorithm: Op, text: Expr) -> Expr:
    if context.local and algorithm in _NOT_IN_DUCKDB:
        return context.call_python(_NOT_IN_DUCKDB[algorithm], [text])
    return sql.call(algorithm, Plain.STRING, text)


def _choose_digest(context: ScalarContext, name: str, text: Expr, choice: Expr, algorithms: Mapping[Key, Op]) -> Expr:
    def among(subject: Expr, given: Expr) -> Expr:
        known = ", ".join(map(str, algorithms))
        unknown = fail_unless_null(
            [subject, given], f"{name} has no algorithm ", quote_value(given), f": it has {known}"
        )
        is_text = type_of(given) is Plain.STRING
        if is_literal(given):
            key = constant_of(given).upper() if is_text else constant_of(given)
            return _digest(context, algorithms[key], subject) if key in algorithms else convert(unknown, Plain.STRING)
        branches = [(sql.literal(key), _digest(context, algorithm, subject)) for key, algorithm in algorithms.items()]
        compared = sql.call(Op.UPPER, Plain.STRING, given) if is_text else given
        return sql.case(Plain.STRING, branches, convert(unknown, Plain.STRING), compared)

    return sql.let_all([text, choice], among)


def _define_digest(algorithm: Op) -> None:
    define(algorithm.upper(), [_DIGESTED], returns=STRING)(lambda context, text: _digest(context, algorithm, text))


_define_digest(Op.MD5)
_define_digest(Op.SHA1)
_define_digest(Op.SHA256)


@define("SHA2", [_DIGESTED, NUMBER], counts_from=1, returns=STRING, safe_by_constants=True)
def _by_bits(context: ScalarContext, text: Expr, bits: Expr) -> Expr:
    algorithms = {224: Op.SHA224, 256: Op.SHA256, 384: Op.SHA384, 512: Op.SHA512, 0: Op.SHA256}
    return _choose_digest(context, "SHA2", text, whole_argument("SHA2", bits), algorithms)


@define("HASHBYTES", [STRING, _DIGESTED], returns=STRING, can_fail=True)
def _hash_bytes(context: ScalarContext, algorithm: Expr, text: Expr) -> Expr:
    algorithms = {"MD5": Op.MD5, "SHA": Op.SHA1, "SHA1": Op.SHA1, "SHA2_256": Op.SHA256, "SHA2_512": Op.SHA512}
    return _choose_digest(context, "HASHBYTES", text, algorithm, algorithms)


@define("STANDARD_HASH", [_DIGESTED], [_DIGESTED, STRING], returns=STRING, safe_by_constants=True)
def _standard_hash(context: ScalarContext, text: Expr, algorithm: Expr | None = None) -> Expr:
    algorithms = {each.upper(): each for each in (Op.MD5, Op.SHA1, Op.SHA256, Op.SHA384, Op.SHA512)}
    return _choose_digest(context, "STANDARD_HASH", text, algorithm or sql.literal("SHA1"), algorithms)
