"""Schema-on-read documents, whose fields have no declared type and whose names ignore case."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Declined, Translations
from relix_dialects.mongodb.expressions import Condition, Predicate, Value, expression_of, predicate_of
from relix_dialects.mongodb.fields import Field, has_type, let, microseconds, within_years
from relix_dialects.mongodb.notation import MIN_KEY, NAN, Json, string
from relix_dialects.mongodb.strings import escape_regex
from relix_dialects.operations import Op
from relix_dialects.portable import ASSUMED_TYPE, VARIABLE_NAME, Expr, constant_of, operation, type_of
from relix_dialects.types import Plain, kind_of

# Stands for a value that only Relix can pick out. A stored one is then merely left to Relix too.
_UNSURE = MIN_KEY
_LONGEST_NAMES = 2000  # together, for one regular expression


def _entries(document: Json, names: list[str]) -> Json:
    """A document's entries, including at least those that Relix takes for one of these names."""
    if sum(map(len, names)) > _LONGEST_NAMES:
        raise Declined("MongoDB cannot look for these names")
    spellings = "|".join(
        escape_regex(name.lower()).replace("i\u0307", "i\u0307?").replace("i", "[iİ]") for name in names
    )
    named = {"$regexMatch": {"input": "$$this.k", "regex": f"^(?:{spellings})\\z", "options": "i"}}
    return {"$filter": {"input": {"$objectToArray": document}, "cond": named}}


def _spells_a_name_twice(document: Json) -> Json:
    """Such a document must be transferred, as it makes the two spellings different fields in all the others."""
    names = {"$map": {"input": {"$objectToArray": document}, "in": {"$toLower": "$$this.k"}}}
    return let("k", names, {"$lt": [{"$size": {"$setUnion": ["$$k"]}}, {"$size": "$$k"}]})


def _project_fields(node: Expr, parts: dict[str, Any]) -> Value:
    names = [constant_of(each) for each in node.expressions[1:]]
    return Value({"$arrayToObject": _entries(parts["expressions"][0].raw, names)} if names else {"$literal": {}})


def _document_path(node: Expr, parts: dict[str, Any]) -> Value:
    def inside(document: Json, name: str, as_spelled: bool = False) -> Json:
        folded = {"$map": {"input": "$$e.k", "in": {"$toLower": "$$this"}}}
        is_alone = {"$eq": ["$$e.k", [string(name)]] if as_spelled else [folded, [string(name.lower())]]}
        otherwise = {"$cond": [{"$size": "$$e"}, _UNSURE, None]}
        return let("e", _entries(document, [name]), {"$cond": [is_alone, {"$first": "$$e.v"}, otherwise]})

    first, *rest = (constant_of(each) for each in node.expressions[1:])
    document = parts["expressions"][0].raw
    value = {
        "$cond": [_spells_a_name_twice(document), _UNSURE, inside(document, first, operation(node) == Op.SPELLED_PATH)]
    }
    for name in rest:
        otherwise = {"$cond": [{"$eq": ["$$d", _UNSURE]}, _UNSURE, None]}
        value = let("d", value, {"$cond": [has_type("$$d", "object"), inside("$$d", name), otherwise]})
    return Value(value)


def _indexed_path(node: Expr, parts: dict[str, Any]) -> Field:
    *parents, name = (constant_of(each) for each in node.expressions[1:])
    parent = None
    for each in parents:
        parent = Field(each, Plain.ANY, parent)
    return Field(name, type_of(node), parent, is_declared=False)


def _assume_type(node: Expr, parts: dict[str, Any]) -> Predicate:
    found, body = parts["expressions"]
    name = VARIABLE_NAME.of(node)
    raw, holds = f"$${name}", predicate_of(body).holds.expression
    match ASSUMED_TYPE.of(node):
        case Plain.STRING:
            fits = {"$in": [{"$type": raw}, ["string", "objectId"]]}
            holds = let(name, {"$toString": raw}, holds)
        case Plain.NUMBER:
            fits = {"$and": [{"$isNumber": raw}, {"$ne": [raw, NAN]}]}
        case Plain.BOOLEAN:
            fits = has_type(raw, "bool")
        case Plain.TIMESTAMP:
            fits, holds = within_years(raw), let(name, microseconds(raw), holds)
        case Plain.ANY:
            fits = {"$ne": [raw, _UNSURE]}
        case other:
            raise Declined(f"MongoDB holds no {kind_of(other).upper()} values")
    judged = {"$cond": [{"$or": [fits, {"$eq": [raw, None]}]}, holds, True]}
    outcome = let(name, expression_of(found), judged)
    return Predicate(Condition(outcome), Condition({"$not": [outcome]}))


DOCUMENTS: Translations = {
    Op.PROJECT_FIELDS: _project_fields,
    Op.DOCUMENT_PATH: _document_path,
    Op.SPELLED_PATH: _document_path,
    Op.INDEXED_PATH: _indexed_path,
    Op.ASSUME_TYPE: _assume_type,
    Op.VARIABLE: lambda node, parts: Value(f"$${VARIABLE_NAME.of(node)}"),
}
