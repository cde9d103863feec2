"""τ: $sort on keys that are computed first, since the server puts nulls first and looks inside arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from relix_dialects.dialect import Declined
from relix_dialects.mongodb.expressions import Scalar, decode_scalar, finish_expression, to_comparable
from relix_dialects.mongodb.fields import Field, working_name
from relix_dialects.mongodb.notation import MAX_KEY, Json
from relix_dialects.types import Plain, ValueType

_MOST_KEYS = 32


class SortKey(NamedTuple):
    term: Scalar
    type: ValueType
    descending: bool


def sort(keys: Sequence[SortKey]) -> list[Json]:
    if len(keys) > _MOST_KEYS:
        raise Declined(f"MongoDB sorts by at most {_MOST_KEYS} keys")
    named = {working_name(0, f"key{index}"): key for index, key in enumerate(keys)}
    values = {
        name: finish_expression(
            {"$ifNull": [to_comparable(decode_scalar(key.term), key.type), None if key.descending else MAX_KEY]}
        )
        for name, key in named.items()
    }
    return [{"$set": values}, {"$sort": {name: -1 if key.descending else 1 for name, key in named.items()}}]


def prefilter_top_n(collection: str, filters: list[Json], keys: Sequence[SortKey], count: int) -> list[Json]:
    """`filters`, keeping fewer documents if an index could find them, but among them the first `count` by `keys`.

    Those are the first that hold the key in its type's own way, some where it is NULL, and all the rest.
    Numbers are left out because the server orders a double among decimals by its binary value.
    """
    (field, type_, descending), *others = keys
    if others or not count or not isinstance(field, Field) or not field.is_path or type_ is Plain.NUMBER:
        return filters
    first = [{"$match": field.is_usual()}, {"$sort": {field.path: -1 if descending else 1}}, {"$limit": count}]
    rest = [{"$match": field.is_absent()}, {"$limit": count}], [{"$match": field.is_unusual()}]
    return [*filters, *first, *({"$unionWith": {"coll": collection, "pipeline": [*filters, *each]}} for each in rest)]
