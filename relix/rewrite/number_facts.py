"""Number facts: what is known of a number before any row is read. Most arithmetic rules hold only for some numbers."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from relix.algebra.node import postorder
from relix.algebra.relations import (
    Aggregate,
    Distinct,
    Join,
    JoinKind,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    Sort,
)
from relix.algebra.scalars import Arithmetic, Negate, Scalar, number_of
from relix.algebra.symbols import TYPED_FORMATS, FileTable, GeneratorTable, InlineTable, Table
from relix.algebra.types import NUMBER
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import type_of
from relix.rewrite.column_references import column_of, copied_columns, scope_of

PLACES = 10


class NumberFacts(NamedTuple):
    """The facts that hold of a number on every row. False means unknown."""

    exact: bool = False  # not floating point
    short: bool = False  # exact, and dividing would not round it
    present: bool = False  # not NULL


class NumberAnalysis:
    """Infers number facts for the expressions of one operator."""

    def __init__(self, operator: Rel) -> None:
        self._operator = operator
        self.heading = scope_of(operator)
        self._known: dict[Scalar, NumberFacts | None] = {}

    def __call__(self, root: Scalar) -> NumberFacts | None:
        """The facts of `root`; None unless it is surely a NUMBER: arithmetic through ANY is only guessed to be one."""

        def unknown_operands(scalar: Scalar) -> list[Scalar]:
            return [each for each in _operands(scalar) if each not in self._known]

        for scalar in postorder(root, unknown_operands):
            self._known[scalar] = self._infer(scalar)
        return self._known[root]

    def _infer(self, scalar: Scalar) -> NumberFacts | None:
        if (value := number_of(scalar)) is not None:
            return NumberFacts(True, _is_short(value), True)
        if not (operands := [self._known[each] for each in _operands(scalar)]):
            if type_of(scalar, self.heading) is not NUMBER:
                return None
            position = column_of(scalar, self.heading)
            return NumberFacts() if position is None else _column_facts(self._operator, position)
        if None in operands:
            return None
        exact, short, present = map(all, zip(*filter(None, operands), strict=True))
        match scalar:
            case Arithmetic(operator="*"):
                return NumberFacts(exact, False, present)
            case Arithmetic(operator="/"):
                return NumberFacts(exact, exact, False)
        return NumberFacts(exact, short, present)


def _operands(scalar: Scalar) -> tuple[Scalar, ...]:
    if isinstance(scalar, Arithmetic):
        return scalar.left, scalar.right
    return (scalar.operand,) if isinstance(scalar, Negate) else ()


def _is_short(value: Decimal) -> bool:
    return not 10**PLACES % value.as_integer_ratio()[1]


def _column_facts(operator: Rel, position: int) -> NumberFacts:
    """Follows a column that an operator reads down to where it is made."""
    relation, padded = operator if isinstance(operator, Join) else operator.inputs[0], False
    while len(operator.inputs) == 1 or isinstance(operator, Join):
        match relation:
            case Select() | Sort() | Limit() | Distinct() | Rename():
                relation = relation.input
            case Project(source) if (copied := copied_columns(relation)[position]) is not None:
                relation, position = source, copied
            case Join(left, right, kind) if not heading_of(left).open:
                width = len(heading_of(left).columns)
                relation, position = (left, position) if position < width else (right, position - width)
                padded |= kind not in (JoinKind.PRODUCT, JoinKind.INNER)
            case _:
                made = _source_facts(relation, position)
                return made._replace(present=False) if padded else made
    return NumberFacts()


def _source_facts(relation: Rel, position: int) -> NumberFacts:
    match relation:
        case Aggregate(_, keys, aggregates) if position >= len(keys):
            return NumberFacts(*[aggregates[position - len(keys)].function == "COUNT"] * 3)
        case Name(symbol=InlineTable(rows=rows)):
            values = [value for row in rows if isinstance(value := row[position], Decimal)]
            return NumberFacts(True, all(map(_is_short, values)), len(values) == len(rows))
        case Name(symbol=GeneratorTable()):
            return NumberFacts(True, True, True)
        case Name(symbol=Table() as table):
            return NumberFacts(exact=isinstance(table, FileTable) and table.format not in TYPED_FORMATS)
    return NumberFacts()
