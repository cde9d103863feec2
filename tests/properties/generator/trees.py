"""A query as text together with what it means."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.properties.reference.values import RunError, measured, measuring


@dataclass(eq=False)
class Tree:
    """Evaluated as it is made. A run error leaves `table` None."""

    operator: str
    text: str
    apply: Callable
    inputs: tuple = ()
    declaration: str = ""  # a view or def that `text` names

    def __post_init__(self):
        with measuring() as self.digits:
            try:
                self.table = self.apply(*(source.table for source in self.inputs))
            except RunError:
                self.table = None
            for row in self.table.rows if self.table else ():
                for value in row.values():
                    measured(value)
        for source in self.inputs:
            self.digits.include(source.digits.whole, source.digits.places)

    def nodes(self):
        """Each subtree once, inputs first."""
        return list(dict.fromkeys([*(node for source in self.inputs for node in source.nodes()), self]))

    def replaced(self, old, table):
        """The same query if the subtree `old` gave `table`. Raises RunError if an input then fails."""
        new = {old: Tree(old.operator, old.text, lambda: table)}
        for node in self.nodes():
            if any(source in new for source in node.inputs):
                inputs = tuple(new.get(source, source) for source in node.inputs)
                if any(source.table is None for source in inputs):
                    raise RunError("an input fails")
                new[node] = Tree(node.operator, node.text, node.apply, inputs, node.declaration)
        return new[self]


def unary(clause, source, operator, *arguments):
    return Tree(clause.split()[0], f"{clause} ({source.text})", lambda table: operator(table, *arguments), (source,))


def binary(left, clause, right, operator, *arguments):
    text = f"({left.text}) {clause} ({right.text})"
    return Tree(clause.split()[0], text, lambda a, b: operator(a, b, *arguments), (left, right))
