"""Static properties of expressions: their dependencies, repeatability and order, and whether they can fail."""

from __future__ import annotations

from collections.abc import Iterable

from relix.algebra.heading import Heading
from relix.algebra.node import Node, derive_cached, fold, postorder
from relix.algebra.operators.subqueries import Subquery, operands_of
from relix.algebra.relations import (
    Join,
    JoinKind,
    Lateral,
    Name,
    Rel,
    TableCall,
    View,
)
from relix.algebra.scalars import (
    Arithmetic,
    Call,
    Compare,
    In,
    InArray,
    IsNull,
    Like,
    Literal,
    Negate,
    Scalar,
    ScalarDef,
    number_of,
)
from relix.algebra.symbols import ConnectionTable, Function, SparkFile, SystemTable
from relix.algebra.table_functions import body_of
from relix.algebra.types import ANY, DURATION, NUMBER, STRING, Type
from relix.analysis.schema.scalar_types import type_from_parts

_MOST_FACTORS = 64


def reads(relation: Rel) -> tuple[Rel, ...]:
    """A node's inputs, then its subqueries or the body of the view or table function that it names."""
    if isinstance(relation, Name) and isinstance(relation.symbol, View):
        return (relation.symbol.body,)
    if isinstance(relation, TableCall) and relation.function:
        return (body_of(relation),)
    if isinstance(relation, Lateral) and relation.function:
        return (*relation.inputs, relation.function.body)
    return operands_of(relation)


def parts_and_bodies(node: Node) -> tuple[Node, ...]:
    """A node's children, then the body of the view or `def` that it names."""
    if isinstance(node, Name) and isinstance(node.symbol, View):
        return (node.symbol.body,)
    if isinstance(node, Call | TableCall | Lateral) and node.function and not isinstance(node.function, Function):
        return (*node.children, node.function.body)
    if isinstance(node, Subquery) and node.is_bound:
        return (*node.children, node.relation)
    return node.children


def clause_parts(operator: Node) -> Iterable[Node]:
    """Every part of an operator's expressions, and of the scalar `def`s that they call."""
    return postorder(operator, lambda each: [part for part in parts_and_bodies(each) if not isinstance(part, Rel)])


def is_repeatable(root: Node) -> bool:
    """Whether an expression gives the same twice: it has no Rand, clock or unseeded sample, even in a body."""

    def compute(node: Node) -> bool:
        if isinstance(node, Call) and isinstance(node.function, Function) and not node.function.repeatable:
            return False
        if isinstance(node, Rel) and not node.is_repeatable:
            return False
        return all(is_repeatable(part) for part in parts_and_bodies(node))

    return derive_cached(root, "_repeatable", compute, parts_and_bodies)


def is_ordered(root: Rel) -> bool:
    """Whether the language defines the order of a relation's rows."""

    def compute(relation: Rel) -> bool:
        if isinstance(relation, Name) and not isinstance(relation.symbol, View):
            is_table = isinstance(relation.symbol, ConnectionTable | SystemTable)
            return not is_table or (isinstance(relation.symbol, SparkFile) and relation.symbol.ordered)
        return relation.defines_order or (relation.preserves_order and is_ordered(reads(relation)[0]))

    return derive_cached(root, "_ordered", compute, reads)


def is_worth_sharing(relation: Rel) -> bool:
    """Whether several readers gain by computing a relation once. Of a product, each wants only what its σ keeps."""

    def factors(part: Rel) -> int:
        return sum(each.__dict__["_factors"] for each in _factors_of(part)) or 1

    # The limit keeps products of products from doubling at each level.
    return not _factors_of(relation) or derive_cached(relation, "_factors", factors, _factors_of) > _MOST_FACTORS


def _factors_of(relation: Rel) -> tuple[Rel, ...]:
    return relation.inputs if isinstance(relation, Join) and relation.kind is JoinKind.PRODUCT else ()


def can_fail(root: Scalar, heading: Heading) -> bool:
    """Whether an expression can fail on some row, overflow aside. Such an expression must stay behind its guards."""

    def compute(scalar: Scalar, parts: list[tuple[Type, bool]]) -> tuple[Type, bool]:
        types = [type_ for type_, _ in parts]
        fails = any(failing for _, failing in parts) or _fails_itself(scalar, types)
        # Arithmetic through ANY is only guessed to be a number.
        guessed = isinstance(scalar, Arithmetic) and ANY in types
        return ANY if guessed else type_from_parts(scalar, types, heading), fails

    return fold(root, compute)[1]


def _fails_itself(scalar: Scalar, types: list[Type]) -> bool:
    match scalar:
        case Arithmetic(operator=operator):
            joins_text = operator == "+" and types == [STRING, STRING]
            reads_text = STRING in types and not joins_text
            # Unlike a number's, the overflow of a duration is not cured by measuring.
            is_constant = all(isinstance(each, Literal) or number_of(each) for each in (scalar.left, scalar.right))
            if operator in "*/" and DURATION in types and NUMBER in types and not is_constant:
                return True
            return ANY in types or reads_text or (operator == "/" and not number_of(scalar.right))
        case Negate():
            return types[0] in (ANY, STRING)
        case Compare(operator=operator):
            return operator not in ("=", "≠") and (ANY in types or types[0] != types[1])
        case Call(function=Function(can_fail=True) as function) if ANY not in types:
            constants = [each.value if isinstance(each, Literal) else number_of(each) for each in scalar.arguments[1:]]
            return None in constants or not function.is_safe_with(constants)
        case Call(function=function):
            return isinstance(function, ScalarDef) or ANY in types
        case Like(pattern=Literal(str(text)), escape=str(escape)):
            return ANY in types or (len(text) - len(text.rstrip(escape))) % 2 == 1
        case Like(escape=str()):
            return True
        case Subquery():
            return True
        case In() | IsNull():
            return False
        case InArray():
            return types[1] is ANY
    return ANY in types
