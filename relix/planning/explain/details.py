"""The detail that follows an operator's label in a plan: its condition, columns, keys or aggregates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from relix.algebra import relations as r
from relix.algebra.node import Node, transform
from relix.algebra.operators import analytics as a
from relix.algebra.operators.subqueries import Restored, Widened
from relix.algebra.scalars import Argument, Or, Ref, Scalar, conjuncts
from relix.analysis.schema.join_headings import common_columns
from relix.planning.plan.nodes import PlanNode
from relix.syntax.render.renderer import render_truncated
from relix.syntax.render.scalars import Style, name_text

# The characters that one list or condition may take.
_ROOM = 100
_FEW_BRACKETS = Style(ascii=False, lean=True)


def detail_of(plan_node: PlanNode, op: str) -> str:
    """The detail for the line `op` of a plan node. It is empty where the label says it all."""
    node, names = plan_node.node, plan_node.heading.names
    if op in ("Empty", "SetOp"):
        return ""
    match node:
        case r.Select(where=where):
            return _condition(where)
        case r.Project(items=items):
            return _items(items)
        case r.Rename(name=name, columns=columns, pairs=pairs):
            renamed = _listed([f"{name_text(old)} → {name_text(new)}" for old, new in pairs]) or _names(columns)
            return f"to {name_text(name)}{f' ({renamed})' * bool(renamed)}" if name else renamed
        case r.Distinct():
            return _names(names)
        case r.Grouped(keys=keys, aggregates=aggregates):
            return ": ".join(filter(None, (f"by {_items(keys)}" * bool(keys), _items(aggregates))))
        case r.Sort(keys=order) | a.Top(order=order):
            return f"by {_items(order)}"
        case r.ForAll(where=where):
            return f"if every row has {_condition(where)}"
        case r.Join(condition=condition) | a.AsOfJoin(condition=condition) if condition:
            return f"on {_condition(condition)}"
        case r.Compose() if op == "Project":
            return _names(names)
        case r.NaturalJoin() | r.Compose():
            left, right = (each.heading for each in plan_node.inputs)
            shared = _names(left.names[position] for position, _ in common_columns(left, right))
            return "on the columns that both sides have" if left.open or right.open else shared and f"on {shared}"
        case a.IntervalJoin():
            return "on {} to {} and {} to {}".format(*map(_text, node.children[2:]))
        case r.Divide():
            return (divisor := _names(plan_node.inputs[1].heading.names)) and f"by {divisor}"
        case r.SetOperation():
            return f"by {_names(names)}" if op == "Aggregate" else "the rows that only one side has"
        case r.Lateral(parts=(), arguments=arguments) if arguments:
            return f"for each {_items(arguments)}"
        case Widened(name=name, value=value):
            return f"*, {_text(r.Item(value, name))}" if value else "the rows, to keep their order"
        case Restored():
            return "back into the input's order" if op == "Sort" else _names(names)
    return ""


def _text(part: Node) -> str:
    """An expression, with the values that a call gave a function's parameters."""
    filled = transform(part, lambda each: (each.value or each) if isinstance(each, Argument) else each)
    if isinstance(filled, r.Item) and filled.alias and filled.value == Ref((filled.alias,)):
        filled = filled.value
    return render_truncated(filled, _ROOM, _FEW_BRACKETS)


def _condition(predicate: Scalar) -> str:
    terms = conjuncts(predicate)
    return _listed([f"({_text(t)})" if isinstance(t, Or) and len(terms) > 1 else _text(t) for t in terms], " ∧ ")


def _names(names: Iterable[str]) -> str:
    return _listed(list(map(name_text, names)))


def _items(items: Sequence[Node]) -> str:
    plain = [isinstance(each, r.Item) and isinstance(each.value, Ref) for each in items]
    return _listed(list(map(_text, items)), priority=sorted(range(len(items)), key=plain.__getitem__))


def _listed(texts: Sequence[str], separator: str = ", ", priority: Iterable[int] | None = None) -> str:
    """As many whole texts as there is room for, taken in the order of `priority`, and a count of the others."""
    kept, room = list[int](), _ROOM
    for position in range(len(texts)) if priority is None else priority:
        room -= len(texts[position]) + len(separator)
        if kept and room < 0:
            break
        kept.append(position)
    rest = [f"… {len(texts) - len(kept):,} more"] * (len(kept) < len(texts))
    return separator.join([*(texts[position] for position in sorted(kept)), *rest])
