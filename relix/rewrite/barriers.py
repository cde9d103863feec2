"""Rewrite barriers: the operators that rules may not enter, and the shared subtrees that no one reader may change."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field

from relix.algebra.node import derive_cached, postorder
from relix.algebra.operators.in_engine import Annotated, Recur
from relix.algebra.relations import Name, Project, Rel, Rename, Select, TableCall, Unary
from relix.algebra.scalars import NEVER
from relix.algebra.symbols import Table
from relix.analysis.schema.properties import is_worth_sharing

# Operators that no rule enters, not even to inline a view.
BARRIERS: tuple[type[Rel], ...] = (TableCall, Annotated)

_LIGHT: tuple[type[Unary], ...] = (Select, Project, Rename)


def rewritable_inputs(relation: Rel) -> tuple[Rel, ...]:
    """The inputs that rules may enter. What is under ∅ is never read, so it is left as it is."""
    if isinstance(relation, Select):
        return () if relation.where == NEVER else (relation.input,)
    return () if isinstance(relation, BARRIERS) else relation.inputs


def rebuild(relation: Rel, inputs: list[Rel]) -> Rel:
    """An operator over new versions of its `rewritable_inputs`."""
    if all(map(operator.is_, inputs, relation.inputs)):
        return relation
    return relation.with_inputs(inputs)


@dataclass(eq=False, slots=True)
class Subtree:
    """One computation of a subtree. With several `readers` it is shared, and nothing of one reader may enter it."""

    relation: Rel
    readers: int = 1
    inputs: list[Subtree] = field(default_factory=list)


def subtrees_of(root: Rel, below: Callable[[Rel], tuple[Rel, ...]] = rewritable_inputs) -> list[Subtree]:
    """Every subtree, after those that it reads. Equal subtrees count as one, bar products and reads of a table."""
    known: dict[Rel, Subtree] = {}

    def subtree_for(relation: Rel) -> Subtree:
        subtree = Subtree(relation)
        if (
            is_worth_sharing(relation)
            and not _is_table_read(relation)
            and (first := known.setdefault(relation, subtree)) is not subtree
        ):
            first.readers += 1
            return first
        return subtree

    def expand(subtree: Subtree) -> list[Subtree]:
        subtree.inputs = [subtree_for(each) for each in below(subtree.relation)]
        return subtree.inputs

    return list(postorder(Subtree(root), expand))


def _is_table_read(root: Rel) -> bool:
    """Whether the tree is only σ, π and ρ over one table: cheaper to read twice, each time narrowly, than to keep."""
    if isinstance(root, Name | Recur):
        return isinstance(root, Recur) or isinstance(root.symbol, Table)
    return isinstance(root, _LIGHT) and derive_cached(root, "_table_read", _reads_a_table, _light_input)


def _reads_a_table(relation: Unary) -> bool:
    return _is_table_read(relation.input)


def _light_input(relation: Unary) -> tuple[Unary, ...]:
    return (relation.input,) if isinstance(relation.input, _LIGHT) else ()
