"""Subqueries, each evaluated afresh for every row around it; and the tests that are short for others."""

from tests.properties.reference import expressions as e
from tests.properties.reference.expressions import Expression, listed
from tests.properties.reference.joins import beside
from tests.properties.reference.tables import Row, Table
from tests.properties.reference.values import RunError


def _any(truths):
    return True if True in truths else None if None in truths else False


def _all(truths):
    return False if False in truths else None if None in truths else True


def _values(table):
    return [row.get(table.names[0]) for row in table.rows]


def only_value(text, type_, table_for):
    def value(row):
        first, *others = _values(table_for(row)) or [None]
        if others:
            raise RunError("more than one row")
        return first

    return Expression(f"({text})", type_, value)


def exists(text, table_for):
    return e.truth_of(f"EXISTS ({text})", lambda row: bool(table_for(row).rows))


def quantified(operand, sign, symbol, every, text, table_for):
    def holds(row):
        value = operand(row)
        return (_all if every else _any)([e.COMPARISONS[symbol](value, each) for each in _values(table_for(row))])

    return e.truth_of(f"{operand} {sign} ({text})", holds)


def lateral(left, heading, outer, table_for):
    right = beside(left, heading)
    padding = [dict.fromkeys(right.names)] * outer
    rows = [Row(row | other) for row in left.rows for other in beside(left, table_for(row)).rows or padding]
    return Table(left.columns + right.columns, rows, left.open)


def between(operand, low, high, negated):
    bounds = [e.compare(operand, sign, end) for sign, end in zip("<>" if negated else "≥≤", (low, high), strict=True)]
    meaning = e.connect("∨" if negated else "∧", *bounds)
    return e.truth_of(f"{operand} {'NOT ' * negated}BETWEEN {low} AND {high}", meaning)


def quantified_list(operand, symbol, every, members):
    tests = [e.compare(operand, symbol, each) for each in members]
    meaning = e.connect("∧" if every else "∨", *tests)
    return e.truth_of(f"{operand} {symbol} {'ALL' if every else 'ANY'} {{{listed(members)}}}", meaning)


def is_truth(test, truth, negated):
    word = {True: "TRUE", False: "FALSE", None: "UNKNOWN"}[truth]
    return e.truth_of(f"{test} IS {'NOT ' * negated}{word}", lambda row: (test(row) is truth) != negated)


def rows_compared(left, symbol, right):
    def from_the(position):
        a, b = left[position], right[position]
        if position == len(left) - 1:
            return e.compare(a, symbol, b)
        rest = e.connect("∧", e.compare(a, "=", b), from_the(position + 1))
        return e.connect("∨", e.compare(a, "<" if symbol in "<≤" else ">", b), rest)

    same = e.connect("∧", *(e.compare(a, "=", b) for a, b in zip(left, right, strict=True)))
    meaning = same if symbol == "=" else e.negation(same) if symbol == "≠" else from_the(0)
    return e.truth_of(f"({listed(left)}) {symbol} ({listed(right)})", meaning)
