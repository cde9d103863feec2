"""SOLVE's equations: expands them to plain arithmetic, and checks them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from relix.algebra.heading import Heading
from relix.algebra.node import Node, fold, postorder, transform
from relix.algebra.operators.in_engine import Equation, Solve
from relix.algebra.scalars import Argument, Arithmetic, Call, Literal, Negate, Parameter, Ref, Scalar, ScalarDef
from relix.analysis.schema.column_resolution import column_type_of, resolve
from relix.analysis.schema.scalar_types import check_number, first_repeated, type_of
from relix.errors import AnalysisError, did_you_mean
from relix.syntax.render.renderer import render_truncated

# A def that uses its parameter twice doubles its argument, so nested calls grow without bound.
MAX_TERMS_FROM_DEFS = 10_000
_MAX_QUOTE_LENGTH = 80


def operands(node: Node) -> Sequence[Any]:
    """The operands of an arithmetic node. Any other node is a term, whatever it contains."""
    return node.children if isinstance(node, Equation | Arithmetic | Negate) else ()


def terms_of(*parts: Node) -> list[Scalar]:
    """The different terms, left to right."""
    found = (each for part in parts for each in postorder(part, operands) if not operands(each))
    return cast(list[Scalar], list(dict.fromkeys(found)))


def _def_of(node: Node) -> ScalarDef | None:
    return node.function if isinstance(node, Call) and isinstance(node.function, ScalarDef) else None


def inline_defs(equation: Equation) -> Equation:
    """Replaces each call of a def in the equation by the def's body."""

    def below(node: Node) -> Sequence[Any]:
        called = _def_of(node)
        return (*node.children, called.body) if called else operands(node)

    def visit(node: Node, parts: list[Node]) -> Node:
        if function := _def_of(node):
            given: dict[Node, Node] = dict(zip(function.parameters, parts, strict=False))
            return transform(parts[-1], lambda each: given.get(each, each), operands)
        remaining = iter(parts)
        return node.map_children(lambda _: next(remaining)) if parts else node

    return cast(Equation, fold(equation, visit, below))


def _count_terms(equation: Node) -> int:
    return fold(equation, lambda _, counts: sum(counts) or 1, operands)


def check_solve(solve: Solve, source: Heading) -> None:
    columns = [name for equation in solve.equations for name in _check_equation(equation, source)]
    for name in solve.per:
        column_type_of(name, source, solve.span)
    if solve.rounds is not None and solve.rounds < 1:
        raise AnalysisError("SOLVE needs MAX 1 ROUNDS or more", solve.span)
    if repeated := first_repeated([start.column for start in solve.starts]):
        raise AnalysisError(f"START names '{repeated}' twice", solve.span)
    for start in solve.starts:
        what, span = f"START {start.column}", start.span or solve.span
        if start.column.lower() not in map(str.lower, columns):
            message = f"START names '{start.column}', which is not a column of the equations"
            raise AnalysisError(message, span, did_you_mean(start.column, columns))
        check_number(type_of(start.value, source), what, span)
        if solve.per and any(isinstance(part, Ref) for part in postorder(start.value)):
            raise AnalysisError(f"{what} must be a constant, as PER has one start for a whole group", span)


def _check_equation(equation: Equation, source: Heading) -> list[str]:
    plain = inline_defs(equation)
    if _count_terms(plain) > _count_terms(equation) + MAX_TERMS_FROM_DEFS:
        message = f"the defs in this equation stand for more than {MAX_TERMS_FROM_DEFS:,} terms"
        raise AnalysisError(message, equation.span)
    names = []
    for term in terms_of(plain):
        text, span = render_truncated(term, _MAX_QUOTE_LENGTH), term.span or equation.span
        if not isinstance(term, Ref | Literal | Parameter | Argument):
            raise AnalysisError(f"SOLVE takes only columns, numbers, + - * / and defs of those, not {text}", span)
        if isinstance(term, Literal) and term.value is None:
            raise AnalysisError("SOLVE takes no NULL: its unknowns are the columns that are NULL in a row", span)
        check_number(type_of(term, source), f"{text} in SOLVE", span)
        if isinstance(term, Ref):
            found = resolve(term, source)
            if found.path:
                raise AnalysisError(f"SOLVE fills whole columns, but {text} is a field of one", span)
            names.append(term.parts[-1] if found.position is None else source.names[found.position])
    if not names:
        raise AnalysisError("SOLVE's equation names no column", equation.span)
    # What is left to check are the calls of defs.
    for call in terms_of(equation):
        check_number(
            type_of(call, source), f"{render_truncated(call, _MAX_QUOTE_LENGTH)} in SOLVE", call.span or equation.span
        )
    return names
