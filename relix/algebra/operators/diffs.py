"""DIFF BY, and the comparison of two relations by key that it and a sync are made of."""

from __future__ import annotations

from relix.algebra.node import Node, node, postorder
from relix.algebra.relations import BOTH_INPUTS, Binary, ColumnUse, Rel, inputs_of
from relix.algebra.scalars import Ref

# The columns of a diff beside its keys.
CHANGE, COLUMNS, OLD, NEW = "change", "columns", "old", "new"
ADDED, REMOVED, CHANGED = "added", "removed", "changed"


@node
class Diff(Binary):
    """A row for each key whose rows differ between the old relation, on the left, and the new."""

    keys: tuple[str, ...]

    gives_set = True
    materialized_inputs = BOTH_INPUTS


@node
class ColumnPair(Node):
    """A column of each side, and the name by which the user knows both."""

    name: str
    old: Ref
    new: Ref


@node
class Buckets(Node):
    """The rows whose key's hash leaves one of `remainders` when it is divided by `modulus`."""

    modulus: int
    remainders: tuple[int, ...]


@node
class DifferingRows(Binary):
    """The full join of two relations on `keys`, less the pairs whose `values` are equal. It has no syntax.

    The sides share no column name. `labels` name them in the error for a repeated or a NULL key.
    """

    keys: tuple[ColumnPair, ...]
    values: tuple[ColumnPair, ...]
    labels: tuple[str, str]
    # Where checksums have shown the other rows to be equal.
    buckets: Buckets | None = None

    column_use = ColumnUse.COPIED
    materialized_inputs = BOTH_INPUTS

    def side(self, name: str) -> Rel:
        return self.left if name == OLD else self.right


def has_diff(tree: Rel) -> bool:
    return any(isinstance(each, Diff | DifferingRows) for each in postorder(tree, inputs_of))
