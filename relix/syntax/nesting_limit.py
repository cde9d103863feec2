"""The nesting limit for trees that no parser has seen: they may go as deep as their text could."""

from __future__ import annotations

from relix.algebra.node import Node, derive_cached
from relix.algebra.relations import Rel
from relix.algebra.scalars import Negate, Not
from relix.errors import AnalysisError
from relix.syntax.lexer.tokens import MAX_NESTING, tokenize
from relix.syntax.render.relations import relation_pieces
from relix.syntax.render.scalars import Piece, Style, scalar_pieces

_LEAN = Style(ascii=False, lean=True)
_MOST_BRACKETS_IN_A_NODE = 3


def check_nesting(tree: Rel) -> Rel:
    height = derive_cached(tree, "_height", _height)
    if height * _MOST_BRACKETS_IN_A_NODE > MAX_NESTING and _nesting(tree) > MAX_NESTING:
        hint = "give a part of it a name, as a view or with materialize"
        raise AnalysisError(f"this is nested more than {MAX_NESTING} levels deep", hint=hint)
    return tree


def _height(node: Node) -> int:
    return 1 + max((int(child.__dict__["_height"]) for child in node.children), default=0)


def _nesting(tree: Node) -> int:
    found: dict[int, list[tuple[Node, int]]] = {}

    def below(node: Node) -> list[Node]:
        found[id(node)] = _parts(node) if node.children else []
        return [part for part, _ in found[id(node)]]

    def deepest(node: Node) -> int:
        return max((depth + part.__dict__["_nesting"] for part, depth in found[id(node)]), default=0)

    return derive_cached(tree, "_nesting", deepest, below)


def _parts(node: Node) -> list[tuple[Node, int]]:
    """The nodes in this one's text, each with the number of levels around it there."""
    parts, depth = [], 0
    pending: list[Piece] = [relation_pieces(node, _LEAN) if isinstance(node, Rel) else scalar_pieces(node, _LEAN)]
    while pending:
        piece = pending.pop()
        if isinstance(piece, list):
            pending += reversed(piece)
        elif isinstance(piece, Node):
            parts.append((piece, depth or int(isinstance(node, Negate | Not))))
        elif any(bracket in piece for bracket in "()[]{}"):
            kinds = [token.kind for token in tokenize(piece, None, script=False)]
            depth += sum(map(kinds.count, "([{")) - sum(map(kinds.count, ")]}"))
    return parts
