"""The translations by which Postgres is sent many keys: as one array of text, or as a Bloom filter."""

from __future__ import annotations

import base64
import re
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.operations import Op
from relix_dialects.portable import TEXTS, Expr
from relix_dialects.postgres.indexes import UUID_TEXT
from relix_dialects.sql import BARE_COLUMN, cast, function, infix, number, string
from relix_dialects.translations.bloom_filters import translate_bloom_filter

_SPECIAL = re.compile(r'["\\]')


def _in_texts(node: Expr, parts: dict[str, Any]) -> Expr:
    """A uuid is compared as it is stored, so that its index serves."""
    (value,), texts, type_name = parts["expressions"], TEXTS.of(node), "TEXT[]"
    if (found := BARE_COLUMN.get(value)) and found[1].native == "uuid":
        value, texts, type_name = found[0].copy(), list(filter(UUID_TEXT.fullmatch, texts)), "UUID[]"
    # No stored text has a NUL.
    elements = ",".join(f'"{_escape(each)}"' for each in texts if "\0" not in each)
    return infix(exp.EQ, value, function("ANY", cast(string(f"{{{elements}}}"), type_name)))


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _seed_of_digest(digest: Expr) -> Expr:
    return cast(cast(infix(exp.DPipe, string("x"), function("LEFT", digest, number(8))), "BIT(32)"), "BIGINT")


def _is_set(bits: bytes, position: Expr) -> Expr:
    array = function("DECODE", exp.Var(this=f"'{base64.b64encode(bits).decode()}'"), string("base64"))
    return infix(exp.EQ, function("GET_BIT", array, cast(position, "INTEGER")), number(1))


KEY_FILTERS: Translations = {Op.IN_TEXTS: _in_texts, Op.BLOOM_FILTER: translate_bloom_filter(_seed_of_digest, _is_set)}
