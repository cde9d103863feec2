"""Draws a tree as indented text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def draw_tree(root: T, label: Callable[[T], str], children: Callable[[T], Sequence[T]]) -> str:
    """One line for each node, parents first. `label` and then `children` are asked in that order too."""
    lines = []
    pending = [(root, "", "")]
    while pending:
        node, branch, indent = pending.pop()
        lines.append(f"{branch}{label(node)}\n")
        for from_last, child in enumerate(reversed(children(node))):
            fork, rail = ("├─ ", "│  ") if from_last else ("└─ ", "   ")
            pending.append((child, indent + fork, indent + rail))
    return "".join(lines)
