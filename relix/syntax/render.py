"""Trees to canonical text, which parses back to an equal tree."""

from __future__ import annotations

from relix.algebra.node import Node
from relix.algebra.relations import Rel
from relix.algebra.statements import Statement
from relix.syntax.render_relations import relation_pieces
from relix.syntax.render_scalars import Piece, Style, scalar_pieces
from relix.syntax.render_statements import statement_pieces
from relix.syntax.tokens import MAX_NESTING, tokenize

CANONICAL_STYLE = Style(ascii=False, lean=False)


def render(node: Node, ascii: bool = False) -> str:
    """The text of a relation, a scalar, an item, a sort key, an aggregate or a statement."""
    text = render_pieces(node, Style(ascii, lean=False))
    if sum(map(text.count, "([{")) >= MAX_NESTING:
        tokens = tokenize(text, None, script=isinstance(node, Statement))
        if any(token.kind == "fault" for token in tokens):
            return render_pieces(node, Style(ascii, lean=True))
    return text


def render_pieces(root: Piece, style: Style = CANONICAL_STYLE) -> str:
    written: list[str] = []
    pending: list[Piece] = [root]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
        elif isinstance(piece, list):
            pending += reversed(piece)
        elif isinstance(piece, Rel):
            pending.append(relation_pieces(piece, style))
        elif isinstance(piece, Statement):
            pending.append(statement_pieces(piece))
        else:
            pending.append(scalar_pieces(piece, style))
    return "".join(written)
