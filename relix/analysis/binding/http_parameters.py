"""HTTP pushdown: moves the filters and limits just above an http source into its request."""

from __future__ import annotations

from relix.algebra.http_tables import HttpTable
from relix.algebra.node import postorder
from relix.algebra.relations import EVERY_ROW, Limit, Name, Project, Rel, Select
from relix.algebra.scalars import Argument, Compare, Literal, Negate, Parameter, Ref, Scalar, conjuncts
from relix.algebra.values import display
from relix.analysis.schema.properties import reads


def push_http_inputs(node: Rel, per_call: bool = False) -> Rel:
    """Pushes the `input = constant` conjuncts of a σ over an http source into the source.

    From then on it is a relation of its own, so no rewrite can take two requests for one. With `per_call`, a
    parameter that has no value is one of a LATERAL, and stands for the value of each call.
    """
    if not (isinstance(node, Select) and isinstance(node.input, Name) and isinstance(node.input.symbol, HttpTable)):
        return node
    table = node.input.symbol
    inputs = {column.name.lower(): column.name for column in table.columns if column.is_input}
    sent = dict(table.sent)
    for conjunct in conjuncts(node.where):
        if isinstance(conjunct, Compare) and conjunct.operator == "=":
            for column, value in ((conjunct.left, conjunct.right), (conjunct.right, conjunct.left)):
                name = inputs.get(_column_name(column, node.input))
                if name and (text := _constant_text(value, per_call)) is not None:
                    sent.setdefault(name, text)
    if len(sent) == len(table.sent):
        return node
    return node.replace(input=node.input.replace(symbol=table.replace(sent=tuple(sent.items()))))


def push_http_limit(node: Rel) -> Rel:
    """Pushes the row count of a λ over an http source, or over a π of one, into the source."""
    if not isinstance(node, Limit) or node.offset or node.count == EVERY_ROW:
        return node
    source = node.input.input if isinstance(node.input, Project) else node.input
    if not (isinstance(source, Name) and isinstance(source.symbol, HttpTable)):
        return node
    limited = source.replace(symbol=source.symbol.replace(most_rows=node.count))
    return node.replace(input=limited if node.input is source else node.input.replace(input=limited))


def takes_page_size(root: Rel) -> bool:
    """Whether a λ could change the rows of a source below: one that is asked for a number of rows, and has no pages."""
    tables = (each.symbol for each in postorder(root, reads) if isinstance(each, Name))
    options = (dict(each.options) for each in tables if isinstance(each, HttpTable))
    return any("paginate" in each and "pages" not in each for each in options)


def _column_name(scalar: Scalar, source: Name) -> str:
    if not isinstance(scalar, Ref):
        return ""
    *qualifier, name = (part.lower() for part in scalar.parts)
    return name if qualifier[-1:] in ([], [source.parts[-1].lower()]) else ""


def _constant_text(scalar: Scalar | None, per_call: bool) -> str | Argument | None:
    negative = False
    while isinstance(scalar, Parameter | Argument | Negate):
        if per_call and isinstance(scalar, Argument) and scalar.value is None and not negative:
            return scalar
        negative ^= isinstance(scalar, Negate)
        scalar = scalar.operand if isinstance(scalar, Negate) else scalar.value
    if not isinstance(scalar, Literal) or scalar.value is None:
        return None
    return "-" * negative + display(scalar.value)
