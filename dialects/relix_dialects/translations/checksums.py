"""Checksums: the translations by which a backend hashes its rows, so that a diff need not fetch them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from relix_dialects.dialect import Declined, Translations
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, type_of
from relix_dialects.types import Converted, ValueType, kind_of

DIGEST_DIGITS = 15


def translate_checksums(
    parse_hex: Callable[[Expr, int], Expr], texts: Mapping[ValueType, Callable[[Expr], Expr]]
) -> Translations:
    """`parse_hex` reads `DIGEST_DIGITS` from a position. `texts` identify the values of each type that has one."""

    def digest_number(node: Expr, parts: dict[str, Any]) -> Expr:
        return parse_hex(parts["expressions"][0], int(constant_of(node.expressions[1])))

    def identifying_text(node: Expr, parts: dict[str, Any]) -> Expr:
        type_ = type_of(node.expressions[0])
        if (to_text := texts.get(type_.stored if isinstance(type_, Converted) else type_)) is None:
            raise Declined(f"the backend cannot hash these {kind_of(type_)} values")
        return to_text(parts["expressions"][0])

    return {Op.DIGEST_NUMBER: digest_number, Op.IDENTIFYING_TEXT: identifying_text}
