"""Predicates on text. A STRING field reads as the text of whatever it holds, so no value in it is invalid.

A scalar's text is the server's own, and a UUID's the usual one. Anything else is JSON, which the server cannot write.
"""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from relix_dialects.dialect import Declined
from relix_dialects.mongodb import notation
from relix_dialects.mongodb.expressions import Condition, Predicate, Scalar, expression_of, unless_null
from relix_dialects.mongodb.fields import NOT_AN_ARRAY, TEXT_PATTERNS, Field, has_type, is_null
from relix_dialects.mongodb.notation import Json
from relix_dialects.portable import Expr
from relix_dialects.translations.like import like_pieces, subject_of
from relix_dialects.translations.patterns import anchored_prefix, for_backtracking
from relix_dialects.types import Plain

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEXADECIMAL = re.compile(r"(?:\\x|0x)?((?:[0-9a-f]{2})*)")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST_REGEX = 8000  # the server takes 32,764 bytes


def membership(field: Field, texts: Sequence[str]) -> Predicate:
    _require_unlike_json(*texts)
    uuids = [{"$uuid": text} for text in texts if _UUID.fullmatch(text)]
    found = {"$in": [field.text(field.raw), [*map(notation.string, texts), *uuids]]}
    holds, fails = unless_null([field.raw], found, {"$not": [found]})
    if not field.is_path:
        return Predicate(Condition(holds), Condition(fails))
    numbers = [number for text in texts for number in _numbers_written(text)]
    stored = [*texts, *uuids, *(value for text in texts for value in _others_written(text)), *numbers]
    if not field.is_declared:
        return Predicate(Condition(holds, _any_that_equals(field, texts, stored)), Condition(fails))
    # Numbers that are equal may differ in their text.
    return Predicate(Condition(holds, {field.path: {"$in": stored, **NOT_AN_ARRAY}}, not numbers), Condition(fails))


def _any_that_equals(field: Field, texts: Sequence[str], stored: list[Json]) -> Json:
    """A filter for a field of no declared type, which also equals text that spells its boolean, bytes or timestamp."""
    words = [text.strip().lower() for text in texts]
    stored = stored + [word == "true" for word in words if word in ("true", "false")]
    digits = (found[1] for word in words if (found := _HEXADECIMAL.fullmatch(word)))
    stored += [{"$binary": {"base64": b64encode(bytes.fromhex(each)).decode(), "subType": "00"}} for each in digits]
    listed = {field.path: {"$in": stored}}
    return {"$or": [listed, {field.path: {"$type": "date"}}]} if any(map(_MOMENT.match, words)) else listed


def _others_written(text: str) -> list[Json]:
    if re.fullmatch("[0-9a-f]{24}", text):
        return [{"$oid": text}]
    if re.fullmatch(r"[0-9-]{10}T[0-9:]{8}\.[0-9]{3}Z", text):
        with suppress(ValueError):
            return [notation.bson_date(datetime.fromisoformat(text))]
    return [text == "true"] if text in ("true", "false") else []


def _numbers_written(text: str) -> list[Json]:
    if text in ("NaN", "Infinity", "-Infinity"):
        return [{"$numberDouble": text}]
    if not re.match(TEXT_PATTERNS[Plain.NUMBER], text, re.ASCII):
        return []
    exact, double = Decimal(text), float(text)
    numbers = [notation.number(exact)] if len(exact.as_tuple().digits) <= notation.DECIMAL_DIGITS else []
    return [*numbers, double] if Decimal(repr(double)) == exact != Decimal(double) else numbers


def null_test(field: Field) -> Predicate:
    null = is_null(field.raw)
    holds = Condition(null, field.is_absent(), True) if field.is_path else Condition(null)
    return Predicate(holds, Condition({"$not": [null]}))


def _require_unlike_json(*texts: str) -> None:
    if any(text.startswith(("[", "{")) for text in texts):
        raise Declined("MongoDB cannot compare text with the JSON of an array or a document")


def text_against(field: Field, other: str) -> Json:
    """The field's text, as far as it takes to tell it from `other`: of an array or a document, the opening bracket."""
    _require_unlike_json(other)
    document = {"$cond": [has_type(field.raw, "object"), "{", field.failure()]}
    return field.text({"$cond": [has_type(field.raw, "array"), "[", document]})


def like(node: Expr, parts: dict[str, Any]) -> Predicate:
    if (pieces := like_pieces(node)) is None:
        raise Declined("MongoDB takes only a constant pattern for LIKE")
    return _match_regex(subject_of(node, parts)[1], _regex(pieces), pieces[0][0])


def matches(node: Expr, parts: dict[str, Any]) -> Predicate:
    subject, pattern = parts["expressions"][0], node.expressions[1]
    regex = for_backtracking(pattern)
    return _match_regex(subject, regex, anchored_prefix(pattern))


def _match_regex(subject: Scalar, regex: str, prefix: str) -> Predicate:
    """Whatever matches starts with `prefix`."""
    if len(regex) > _LONGEST_REGEX:
        raise Declined("the pattern is too long for MongoDB")
    if isinstance(subject, Field):
        text = text_against(subject, prefix) if prefix else subject.text(subject.failure())
    else:
        text = expression_of(subject)
    found = {"$regexMatch": {"input": text, "regex": regex, "options": "s"}}
    holds, fails = unless_null([subject.raw if isinstance(subject, Field) else text], found, {"$not": [found]})
    if not (isinstance(subject, Field) and subject.is_path and prefix):
        return Predicate(Condition(holds), Condition(fails))
    indexable = {"$or": [{subject.path: {"$regex": f"^{escape_regex(prefix)}"}}, subject.is_unusual()]}
    return Predicate(Condition(holds, indexable), Condition(fails))


def _regex(pieces: list[list[str]]) -> str:
    first, *rest = (".".join(map(escape_regex, piece)) for piece in pieces)
    # The earliest place for each middle piece is as good as any, so the matcher need never go back to it.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1] if piece)
    if rest and not rest[-1]:
        return f"^{first}{middle}"
    return f"^{first}{middle}{'.*' + rest[-1] if rest else ''}\\z"


def escape_regex(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text).replace("\0", r"\x00")
