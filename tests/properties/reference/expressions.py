"""Values and tests, each with its Relix text, its static type and its meaning on a row."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tests.properties.reference.arithmetic import OPERATIONS, calculate
from tests.properties.reference.functions import EXACT, FLOATING
from tests.properties.reference.values import (
    ANY,
    BINARY,
    BOOLEAN,
    DURATION,
    NUMBER,
    STRING,
    TEMPORAL,
    ArrayOf,
    RunError,
    StructOf,
    UndeterminedError,
    display,
    equal,
    kind,
    less,
    measured,
    shared_type,
)

_NEEDS_BACKTICKS = {"order", "group", "count", "date"}


def quoted(name):
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _NEEDS_BACKTICKS
    return name if plain and name.lower() not in ("true", "false", "null") else f"`{name.replace('`', '``')}`"


@dataclass(frozen=True)
class Expression:
    text: str
    type: object
    compute: Callable
    label: str | None = None  # what a π without an alias calls it
    column: str | None = None  # set for a plain column
    is_test: bool = False

    def __call__(self, row):
        return measured(self.compute(row))

    def __str__(self):
        """The text where a value is wanted."""
        return f"({self.text})" if self.is_test else self.text


def listed(things):
    return ", ".join(map(str, things))


def _operands(row, *expressions):
    """Their values, for an operation that gives NULL if one is."""
    values = []
    for expression in expressions:
        with suppress(RunError):
            values.append(expression(row))
    if len(values) == len(expressions):
        return values
    if any(value is None for value in values):
        raise UndeterminedError("beside a NULL, the operand that fails may be skipped")
    raise RunError("an operand fails")


def literal(value):
    if value is None:
        return Expression("NULL", ANY, lambda row: None)
    text = display(value)
    if kind(value) == STRING:
        text = json.dumps(value, ensure_ascii=False)
    elif kind(value) == BINARY:
        text = f"X'{text}'"
    elif kind(value) in TEMPORAL:
        text = f"{kind(value)} '{text}'"
    return Expression(text, kind(value), lambda row: value)


def reference(column, *written):
    parts = written or (column.name,)
    return Expression(
        ".".join(map(quoted, parts)), column.type, lambda row: row.get(column.name), parts[-1], column.name
    )


def field(owner, name):
    def read(row):
        value = owner(row)
        fields = value.items() if isinstance(value, dict) else ()
        return next((found for key, found in fields if key.lower() == name.lower()), None)

    known = dict(owner.type.fields)[name] if isinstance(owner.type, StructOf) else ANY
    return Expression(f"{owner}.{quoted(name)}", known, read, name)


def array(elements):
    element_type = shared_type(element.type for element in elements)
    return Expression(f"[{listed(elements)}]", ArrayOf(element_type), lambda row: [e(row) for e in elements])


def struct(fields):
    return Expression(
        "{" + listed(f"{name}: {value}" for name, value in fields.items()) + "}",
        StructOf(tuple((name, value.type) for name, value in fields.items())),
        lambda row: {name: value(row) for name, value in fields.items()},
    )


def arithmetic(left, symbol, right):
    return Expression(
        f"({left} {symbol} {right})",
        _arithmetic_type(left.type, symbol, right.type),
        lambda row: calculate(symbol, *_operands(row, left, right)),
    )


def _arithmetic_type(left, symbol, right):
    if (left, symbol, right) in OPERATIONS:
        return OPERATIONS[left, symbol, right][0]
    if ANY in (left, right):
        other = right if left == ANY else left
        if other == STRING:
            return STRING if symbol == "+" else ANY
        return ANY if other in (BINARY, *TEMPORAL) else NUMBER
    lefts, rights = (TEMPORAL if side == STRING else [side] for side in (left, right))
    return shared_type(OPERATIONS[a, symbol, b][0] for a in lefts for b in rights if (a, symbol, b) in OPERATIONS)


def negative(operand):
    def negate(row):
        value = operand(row)
        if value is not None and kind(value) not in (NUMBER, DURATION):
            raise RunError(f"-{kind(value)}")
        return None if value is None else -value

    return Expression(f"(- {operand})", operand.type, negate)


def call(name, *arguments):
    function = EXACT.get(name) or FLOATING[name]
    result_type = function.gives([argument.type for argument in arguments])
    return _call(name, arguments, result_type, lambda row: function(*_operands(row, *arguments)))


def _call(name, arguments, result_type, compute):
    return Expression(f"{name}({listed(arguments)})", result_type, compute, name)


def _choice_type(choices):
    return shared_type(choice.type for choice in choices if choice.text != "NULL")


def iif(condition, then, otherwise):
    def choose(row):
        holds = condition(row)
        if holds is not None and kind(holds) != BOOLEAN:
            raise RunError("IIf takes a BOOLEAN")
        return None if holds is None else then(row) if holds else otherwise(row)

    return _call("IIf", (condition, then, otherwise), _choice_type((then, otherwise)), choose)


def first_present(name, *arguments):
    """Coalesce and Nz."""
    choices = (*arguments, literal("")) if name == "Nz" and len(arguments) == 1 else arguments

    def choose(row):
        return next((value for choice in choices if (value := choice(row)) is not None), None)

    return _call(name, arguments, _choice_type(choices), choose)


def truth_of(text, compute):
    return Expression(text, BOOLEAN, compute, is_test=True)


def _not(truth):
    return None if truth is None else not truth


COMPARISONS = {
    "=": equal,
    "≠": lambda left, right: _not(equal(left, right)),
    "<": less,
    ">": lambda left, right: less(right, left),
    "≤": lambda left, right: _not(less(right, left)),
    "≥": lambda left, right: _not(less(left, right)),
}


def compare(left, symbol, right):
    return truth_of(f"{left} {symbol} {right}", lambda row: COMPARISONS[symbol](*_operands(row, left, right)))


def is_null(operand, negated=False):
    return truth_of(f"{operand} {'≠' if negated else '='} ⊥", lambda row: (operand(row) is None) != negated)


def member(operand, members, negated=False):
    """`members` is a list of expressions, or one that gives an array."""
    braces = isinstance(members, list)

    def contains(row):
        value, candidates = operand(row), [m(row) for m in members] if braces else members(row)
        if candidates is not None and not isinstance(candidates, list):
            raise RunError("∈ takes an array")
        if candidates is None:
            return None
        answers = [None if value is None else equal(value, candidate) for candidate in candidates]
        return not negated if True in answers else None if None in answers else negated

    return truth_of(
        f"{operand} {'∉' if negated else '∈'} {'{' + listed(members) + '}' if braces else members}", contains
    )


def like(operand, pattern, negated=False, escape=""):
    def matches(row):
        text, wildcards = _operands(row, operand, pattern)
        if text is None or wildcards is None:
            return None
        if kind(text) != STRING or kind(wildcards) != STRING:
            raise RunError("LIKE takes text")
        signs = re.findall(f"{escape}.|." if escape else ".", wildcards, re.DOTALL)
        if escape in signs:
            raise RunError("the pattern ends in its escape character")
        regex = "".join({"%": ".*", "_": "."}.get(sign, re.escape(sign[-1])) for sign in signs)
        return bool(re.fullmatch(regex, text, re.DOTALL)) != negated

    escaping = f" ESCAPE {literal(escape)}" if escape else ""
    return truth_of(f"{operand} {'NOT ' if negated else ''}LIKE {pattern}{escaping}", matches)


def negation(test):
    return truth_of(f"¬{test}", lambda row: _not(test(row)))


def connect(symbol, *terms):
    """∧ or ∨: left to right, stopping at the first term that decides."""
    decisive = symbol == "∨"

    def combine(row):
        answer = not decisive
        for term in terms:
            truth = term(row)
            if truth is decisive:
                return decisive
            if truth is None:
                answer = None
        return answer

    return truth_of(f" {symbol} ".join(map(str, terms)), combine)
