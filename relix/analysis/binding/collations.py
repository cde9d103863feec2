"""COLLATE: a comparison, a sort key or a key of γ over collated text, as the same over the text's collation key."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from relix.algebra.node import Node
from relix.algebra.relations import Aggregate, AggregateItem, Item, Project, Rel, SortKey
from relix.algebra.scalars import Call, Collate, Compare, In, Like, Literal, Ref, Scalar
from relix.analysis.schema.column_names import aggregate_name, item_name
from relix.errors import AnalysisError

Bind = Callable[[Call], Node]


def desugar_collations(node: Node, bind: Bind) -> Node:
    """Replaces the COLLATEs directly in a node, where they are allowed. Type checking refuses any that remain."""
    match node:
        case Compare(left, _, right) if _any_collated(left, right):
            left, right = _keys([left, right], bind)
            return node.replace(left=left, right=right)
        case In(Collate() as operand, members) if not _any_collated(*members):
            key, *keys = _keys([operand, *members], bind)
            return node.replace(operand=key, members=tuple(keys))
        case Like(operand, pattern) if _any_collated(operand, pattern):
            collation = _collation_of([operand, pattern])
            if collation.startswith("'"):
                raise AnalysisError("LIKE takes no locale", node.span, "use COLLATE NOCASE, or none")
            escape = node.escape and (node.escape.lower() if collation == "NOCASE" else node.escape)
            operand, pattern = _keys([operand, pattern], bind)
            return node.replace(operand=operand, pattern=pattern, escape=escape)
        case SortKey(Collate() as value):
            return node.replace(value=_keys([value], bind)[0])
        case Aggregate(keys=items) if _any_collated(*(each.value for each in items)):
            return _group_by_keys(node, bind)
    return node


def _any_collated(*values: Scalar) -> bool:
    return any(isinstance(each, Collate) for each in values)


def _collation_of(values: Sequence[Scalar]) -> str:
    first, *others = (each for each in values if isinstance(each, Collate))
    for other in others:
        if other.collation.lower() != first.collation.lower():
            message = f"the collations {first.collation} and {other.collation} cannot be compared"
            raise AnalysisError(message, other.span, "give one")
    return first.collation


def _keys(values: Sequence[Scalar], bind: Bind) -> list[Scalar]:
    """What each value is compared by, under the collation that one of them has."""
    name, keys = Literal(_collation_of(values).strip("'")), []
    for value in values:
        key = bind(
            Call(("COLLATION_KEY",), (value.operand if isinstance(value, Collate) else value, name), span=value.span)
        )
        assert isinstance(key, Scalar)
        keys.append(key)
    return keys


def _group_by_keys(group: Aggregate, bind: Bind) -> Rel:
    """Each group shows its least member."""
    keys, least, shown = [], [], []
    for position, item in enumerate(group.keys):
        column, value = f"_key{position}", item.value
        if isinstance(value, Collate):
            least.append(AggregateItem("MIN", (value.operand,), column))
            keys.append(Item(_keys([value], bind)[0], f"_collated{position}"))
            item = item.replace(value=value.operand)
        else:
            keys.append(Item(value, column))
        shown.append(Item(Ref((column,)), item_name(item, "group")))
    aggregates = [each.replace(alias=f"_aggregate{position}") for position, each in enumerate(group.aggregates)]
    shown += [Item(Ref((f"_aggregate{at}",)), aggregate_name(each)) for at, each in enumerate(group.aggregates)]
    return Project(group.replace(keys=tuple(keys), aggregates=(*least, *aggregates)), tuple(shown), span=group.span)
