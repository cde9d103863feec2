"""Digests of a text's UTF-8 bytes, in lower-case hexadecimal."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TypeVar

from relix.algebra.types import NUMBER, STRING
from relix.lowering.context import Context
from relix.lowering.functions.family import Family
from relix.lowering.functions.python import PythonFunction
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_unless_null
from relix.lowering.scalars.mixed import convert
from relix.lowering.scalars.numbers import whole_argument
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import Plain

FAMILY = Family("string")
define = FAMILY.define

Key = TypeVar("Key", str, int)


def _in_python(algorithm: str) -> PythonFunction:
    return PythonFunction(algorithm.upper(), lambda text: hashlib.new(algorithm, text.encode()).hexdigest(), STRING)


_NOT_IN_DUCKDB = {algorithm: _in_python(algorithm) for algorithm in ("sha224", "sha384", "sha512")}


def _digest(context: Context, algorithm: str, text: Expr) -> Expr:
    if context.local and algorithm in _NOT_IN_DUCKDB:
        return context.call_python(_NOT_IN_DUCKDB[algorithm], [text])
    return sql.call(algorithm, Plain.STRING, text)


def _choose_digest(context: Context, name: str, text: Expr, choice: Expr, algorithms: Mapping[Key, str]) -> Expr:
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
        compared = sql.call("upper", Plain.STRING, given) if is_text else given
        return sql.case(Plain.STRING, branches, convert(unknown, Plain.STRING), compared)

    return sql.let_all([text, choice], among)


def _define_digest(algorithm: str) -> None:
    define(algorithm.upper(), [STRING], returns=STRING)(lambda context, text: _digest(context, algorithm, text))


_define_digest("md5")
_define_digest("sha1")
_define_digest("sha256")


@define("SHA2", [STRING, NUMBER], returns=STRING, safe_by_constants=True)
def _by_bits(context: Context, text: Expr, bits: Expr) -> Expr:
    algorithms = {224: "sha224", 256: "sha256", 384: "sha384", 512: "sha512", 0: "sha256"}
    return _choose_digest(context, "SHA2", text, whole_argument("SHA2", bits), algorithms)


@define("HASHBYTES", [STRING, STRING], returns=STRING, can_fail=True)
def _hash_bytes(context: Context, algorithm: Expr, text: Expr) -> Expr:
    algorithms = {"MD5": "md5", "SHA": "sha1", "SHA1": "sha1", "SHA2_256": "sha256", "SHA2_512": "sha512"}
    return _choose_digest(context, "HASHBYTES", text, algorithm, algorithms)


@define("STANDARD_HASH", [STRING], [STRING, STRING], returns=STRING, safe_by_constants=True)
def _standard_hash(context: Context, text: Expr, algorithm: Expr | None = None) -> Expr:
    algorithms = {each.upper(): each for each in ("md5", "sha1", "sha256", "sha384", "sha512")}
    return _choose_digest(context, "STANDARD_HASH", text, algorithm or sql.literal("SHA1"), algorithms)
