"""The renderer: turns trees into canonical text, which parses back to an equal tree."""

from __future__ import annotations

from relix.algebra.node import Node
from relix.algebra.relations import Rel
from relix.algebra.statements import Statement
from relix.errors import RelixError
from relix.syntax.lexer.tokens import MAX_NESTING, MAX_SCRIPT_LENGTH, tokenize
from relix.syntax.render.relations import relation_pieces
from relix.syntax.render.scalars import Piece, Style, scalar_pieces
from relix.syntax.render.statements import statement_pieces

CANONICAL_STYLE = Style(ascii=False, lean=False)


def render(node: Node, ascii: bool = False) -> str:
    """The text of a relation, a scalar, an item, a sort key, an aggregate or a statement."""
    text = render_pieces(node, Style(ascii, lean=False))
    if sum(map(text.count, "([{")) >= MAX_NESTING:
        tokens = tokenize(text, None, script=isinstance(node, Statement))
        if any(token.kind == "error" for token in tokens):
            return render_pieces(node, Style(ascii, lean=True))
    return text


def render_truncated(node: Node, length: int, style: Style = CANONICAL_STYLE) -> str:
    """The start of the text. The whole can be vast, since a subtree that is used twice is written twice."""
    text = _render_prefix(node, style, length)
    return text if len(text) <= length else text[:length] + "…"


def render_pieces(root: Piece, style: Style = CANONICAL_STYLE) -> str:
    text = _render_prefix(root, style, MAX_SCRIPT_LENGTH)
    if len(text) > MAX_SCRIPT_LENGTH:
        raise RelixError(f"the text would pass {MAX_SCRIPT_LENGTH:,} characters; make a view of what is used twice")
    return text


def _render_prefix(root: Piece, style: Style, length: int) -> str:
    """The text, or a start of it that is longer than `length`."""
    written: list[str] = []
    pending: list[Piece] = [root]
    while pending and length >= 0:
        piece = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
            length -= len(piece)
        elif isinstance(piece, list):
            pending += reversed(piece)
        elif isinstance(piece, Rel):
            pending.append(relation_pieces(piece, style))
        elif isinstance(piece, Statement):
            pending.append(statement_pieces(piece))
        else:
            pending.append(scalar_pieces(piece, style))
    return "".join(written)
