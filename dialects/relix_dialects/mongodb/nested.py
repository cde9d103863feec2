"""Paths into declared structs, and μ over declared arrays."""

from __future__ import annotations

from collections.abc import Iterable

from relix_dialects.dialect import Declined
from relix_dialects.mongodb.expressions import Scalar, Value
from relix_dialects.mongodb.fields import Field, has_type, is_null, working_name
from relix_dialects.mongodb.notation import Json
from relix_dialects.types import ValueType


def member(struct: Scalar, name: str, type_: ValueType) -> Field:
    if isinstance(struct, Field) and (found := Field(name, type_, struct)).is_path:
        return found
    raise Declined(f"MongoDB has no path to the field '{name}'")


def require_documents(structs: Iterable[Field]) -> list[Json]:
    """Stops at a struct that is something else, as a path would pass through an array and take a scalar for NULL."""
    return [{"$match": {"$expr": {"$cond": [_is_null_or(each, "object"), True, each.failure()]}}} for each in structs]


def unwind(array: Scalar, element: ValueType, padded: bool, number: int) -> tuple[list[Json], Field, Value]:
    """The stages, an element and its position. `number`, from 1, tells this μ from a pipeline's others."""
    if not isinstance(array, Field):
        raise Declined("MongoDB unnests only a stored array")
    name, index = working_name(number, array.label.replace(".", "_")), working_name(number + 1, "index")
    # $unwind would take a scalar for one element.
    checked = {"$cond": [_is_null_or(array, "array"), array.raw, array.failure()]}
    options = {"path": f"${name}", "includeArrayIndex": index, "preserveNullAndEmptyArrays": padded}
    return [{"$set": {name: checked}}, {"$unwind": options}], Field(name, element), Value({"$add": [f"${index}", 1]})


def _is_null_or(field: Field, kind: str) -> Json:
    return {"$or": [has_type(field.raw, kind), is_null(field.raw)]}
