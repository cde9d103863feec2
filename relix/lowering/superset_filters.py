"""Superset filters: a source that cannot evaluate a predicate exactly still drops some of the rows that fail it."""

from __future__ import annotations

from collections.abc import Collection

from relix.algebra.heading import Heading
from relix.algebra.node import children_of, postorder
from relix.algebra.scalars import Call, Compare, In, IsNull, Like, Ref, Scalar
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.expressions import lower_value
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain, ValueType, is_number


def superset_filter(predicate: Expr) -> Expr:
    return sql.call(Op.SUPERSET_FILTER, Plain.BOOLEAN, predicate)


def path_in_document(ref: Ref, heading: Heading) -> tuple[str, ...]:
    """A name in an open heading, without the relation that qualifies it."""
    splits = range(len(ref.parts) - 1, 0, -1)
    return ref.parts[next((at for at in splits if ".".join(ref.parts[:at]).lower() in heading.open_origins), 0) :]


def lower_document_filter(
    context: ScalarContext, predicate: Scalar, heading: Heading, document: Expr, as_spelled: bool = False
) -> Expr:
    """Lowers `predicate` where each field is NULL or has the type of its constant operand; TRUE elsewhere.

    With `as_spelled` it is also TRUE for a document that has one of the fields in another case.
    """
    # Such a field is NULL if some other document has both spellings, which matters where NULL can pass.
    null_may_pass = any(isinstance(each, IsNull | Call) for each in postorder(predicate))
    find = Op.SPELLED_PATH if as_spelled or null_may_pass else Op.DOCUMENT_PATH
    variables = {ref: sql.variable(type_) for ref, type_ in _assumed_types(context, predicate).items()}
    for index, variable in enumerate(variables.values()):
        sql.VARIABLE_NAME.set(variable, f"f{index}")

    def read(ref: Ref) -> Expr:
        if type_of(variables[ref]) is Plain.ANY:
            return sql.case(Plain.BOOLEAN, [(sql.is_not_null(variables[ref]), sql.literal(True))])
        return variables[ref]

    result = lower_value(context, predicate, read)
    for ref, variable in variables.items():
        found = sql.call(find, Plain.ANY, document, *map(sql.literal, path_in_document(ref, heading)))
        result = sql.binding(Op.ASSUME_TYPE, Plain.BOOLEAN, found, variable, result)
        sql.ASSUMED_TYPE.set(result, type_of(variable))
    return result


def lower_index_filter(
    context: ScalarContext, predicate: Scalar, heading: Heading, document: Expr, indexed: Collection[str]
) -> Expr:
    """A superset filter that indexes serve. A document that lacks a field passes, as it may have it in another case."""
    fields = {}
    types = _assumed_types(context, predicate)
    for ref, type_ in types.items():
        path = path_in_document(ref, heading)
        if ".".join(path) not in indexed or any("." in name for name in path):
            raise Declined("no index starts with the field")
        # An array on the way makes a path NULL, which a filter cannot find, as it looks inside.
        if path[1:] and any(isinstance(each, IsNull) for each in postorder(predicate)):
            raise Declined("no index tells whether a path is NULL")
        assumed = Plain.STRING if type_ is Plain.ANY else type_
        fields[ref] = sql.call(Op.INDEXED_PATH, assumed, document, *map(sql.literal, path))
    return superset_filter(
        sql.any_of([lower_value(context, predicate, fields.__getitem__), *map(sql.is_null, fields.values())])
    )


def _assumed_types(context: ScalarContext, predicate: Scalar) -> dict[Ref, ValueType]:
    """The type assumed for each field. ANY is for a field that is only tested for NULL."""
    types: dict[Ref, ValueType] = {}
    needs_type = {predicate} if isinstance(predicate, Ref) else set()
    for node in postorder(predicate):
        refs = [each for each in children_of(node) if isinstance(each, Ref)]
        types |= {ref: Plain.ANY for ref in refs if ref not in types}
        needs_type.update(() if isinstance(node, IsNull) else refs)
        if refs and isinstance(node, Compare | In | Like):
            constants = (each for each in children_of(node) if not any(isinstance(p, Ref) for p in postorder(each)))
            met = (type_of(lower_value(context, each, lambda _: sql.null())) for each in constants)
            type_ = next((Plain.NUMBER if is_number(each) else each for each in met), Plain.ANY)
            types |= {ref: type_ for ref in refs if types[ref] is Plain.ANY}
    if any(types.get(ref, Plain.ANY) is Plain.ANY for ref in needs_type):
        raise Declined("a field meets no constant")
    return types
