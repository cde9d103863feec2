"""The scope of loop names: finds, binds and replaces references to FIX and ITERATE."""

from __future__ import annotations

from collections.abc import Callable

from relix.algebra.node import Node, derive_cached, postorder, transform
from relix.algebra.operators.in_engine import Loop, Recur
from relix.algebra.operators.subqueries import operands_of, with_operands
from relix.algebra.relations import Name, Rel


def free_loop_refs(root: Rel) -> frozenset[Recur]:
    """The references in `root` to enclosing loops."""

    def derive(relation: Rel) -> frozenset[Recur]:
        if isinstance(relation, Recur):
            return frozenset([relation])
        if isinstance(relation, Loop):
            outer = (each for each in free_loop_refs(relation.step) if not is_loop_ref(each, relation))
            return free_loop_refs(relation.base).union(outer)
        return frozenset[Recur]().union(*map(free_loop_refs, operands_of(relation)))

    return derive_cached(root, "_free_mentions", derive, operands_of)


def bind_loop_name(name: str, step: Rel) -> Rel:
    """Binds `name` in `step` to its loop. An inner loop was built first, and has bound its own name already."""

    def mention(node: Node) -> Node:
        meant = isinstance(node, Name) and len(node.parts) == 1 and node.parts[0].lower() == name.lower()
        return Recur(name, span=node.span) if meant else node

    return transform(step, mention)


def is_loop_ref(recur: Recur, loop: Loop) -> bool:
    return recur.name.lower() == loop.name.lower()


def references_loop(relation: Rel, loop: Loop) -> bool:
    return any(is_loop_ref(each, loop) for each in free_loop_refs(relation))


def operands_with_loop_ref(relation: Rel, loop: Loop) -> list[Rel]:
    """The inputs and subqueries of a part of the loop's step that contain a reference to the loop."""
    return [
        each for each in operands_of(relation)[: 1 if _shadows(relation, loop) else None] if references_loop(each, loop)
    ]


def replace_loop_refs(
    loop: Loop, change: Callable[[Recur], Rel], rebuilt: Callable[[Rel], Rel] = lambda each: each
) -> Loop:
    """Applies `change` to each reference to `loop`, and `rebuilt` to each operator above one."""
    new: dict[int, Rel] = {}
    for each in postorder(loop.step, lambda relation: operands_with_loop_ref(relation, loop)):
        if isinstance(each, Recur):
            new[id(each)] = change(each) if is_loop_ref(each, loop) else each
        else:
            # Only these: the same object may also stand where another loop hides the name.
            parts = operands_of(each)
            reached = len(parts) if not _shadows(each, loop) else 1
            operands = [new.get(id(part), part) if at < reached else part for at, part in enumerate(parts)]
            new[id(each)] = rebuilt(with_operands(each, operands))
    step = new[id(loop.step)]
    return loop if step is loop.step else loop.replace(step=step)


def _shadows(relation: Rel, loop: Loop) -> bool:
    return isinstance(relation, Loop) and relation.name.lower() == loop.name.lower()
